"""Looking at a rig's held deletions, and moving its brakes on."""

from wireloom.fleet.latches import LatchLease


def held(rig):
    """Each as its action and the name of its object, in the cluster of its key."""
    return sorted(
        f"{one.action} {item.key.cluster}/{one.object.rpartition('/')[2]}"
        for item, deletions in rig.store.deletions.held().items()
        for one in deletions
    )


def approve(rig):
    rig.store.deletions.approve(rig.store.deletions.held())


def rerun_held(rig):
    rig.store.queue.wake(rig.store.deletions.held_keys(), "fresh", cause="retry")
    rig.settle()


def let_ten_minutes_pass(rig):
    with rig.store.connection.commands() as redis:
        for key in redis.scan_iter(rig.store.connection.keys.recent_deletions("*", "*"), count=1000):
            for member in redis.zrange(key, 0, -1):
                redis.zincrby(key, -601, member)


def latched(rig):
    """What the Lease has once a watcher has looked twice."""
    rig.latches.review()
    rig.latches.review()
    return on_lease(rig)


def on_lease(rig):
    return sorted(LatchLease(rig.connections.home, rig.settings).read()[0])
