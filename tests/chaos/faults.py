"""What goes wrong. Each fault begins on entering its block, and is over on leaving it."""

import os
import signal
from contextlib import contextmanager
from functools import partial

import psutil
from support.api import SECRET, WIDGET
from support.installation import eventually
from support.kube.fault_proxy import answering_404

GUARDED = {"guarded": "yes"}  # The members and these Widgets have this label, which `guarded` selects by.
GUARDED_NAMES = ["w0", "w1"]


@contextmanager
def kill(role, world, dice):
    world.any_process(role, dice).kill()
    yield


@contextmanager
def stop(role, world, dice):
    process = world.any_process(role, dice)
    process.send_signal(signal.SIGTERM)
    yield
    eventually(lambda: not process.running, f"{process.name} to end")
    if process.returncode == 0:
        world.forget(role, process)


@contextmanager
def freeze(role, world, dice):
    """For longer than any lease."""
    process = world.any_process(role, dice)
    process.send_signal(signal.SIGSTOP, to_group=True)
    # A worker's subreapers would end its runs, which would hide a missing lease check.
    subreapers = psutil.Process(process.pid).children() if os.environ.get("CHAOS_SABOTAGE") == "lease" else []
    try:
        for one in subreapers:
            one.suspend()
        world.linger(8)
        yield
    finally:
        process.send_signal(signal.SIGCONT, to_group=True)
        if subreapers:
            world.linger(1)
        for one in subreapers:
            one.resume()


@contextmanager
def restart_api_server(world, dice):
    server = world.servers[dice.choice(world.servers.names)]
    server.stop()
    yield
    server.start()


@contextmanager
def restart_redis(world, dice):
    """It saves first, and so comes back with its data."""
    with world.installation.store.connection.commands() as redis:
        redis.shutdown(save=True)
    world.redis.stop()
    yield
    world.redis.start()
    (world.redis.folder / "dump.rdb").unlink()


@contextmanager
def roll_back_redis(world, dice):
    """It crashes, and comes back with a snapshot that lacks its last writes."""
    with world.installation.store.connection.commands() as redis:
        redis.save()
    yield
    world.redis.process.kill()
    world.redis.start()
    (world.redis.folder / "dump.rdb").unlink()


@contextmanager
def empty_redis(world, dice):
    with world.installation.store.connection.commands() as redis:
        redis.flushall()
    yield


@contextmanager
def cut_redis_connections(world, dice):
    with world.installation.store.connection.commands() as redis:
        redis.client_kill_filter(_type="normal")
    yield


@contextmanager
def rotate_credentials(world, dice):
    cluster = dice.choice(["edge1", "edge2"])
    world.users[cluster] = "admin" if world.users.get(cluster) == "admin2" else "admin2"
    data = {"value": world.kubeconfig(cluster)}
    world.installation["mgmt"].patch(SECRET, f"{cluster}-kubeconfig", {"stringData": data})
    yield


@contextmanager
def _unlabelled(api, kind, name):
    api.patch(kind, name, {"metadata": {"labels": dict.fromkeys(GUARDED)}})
    yield
    api.patch(kind, name, {"metadata": {"labels": GUARDED}})


def _unguarded(world, cluster):
    world.parcels.excuse_guarded_in(cluster)
    return _unlabelled(world.installation["mgmt"], SECRET, f"{cluster}-kubeconfig")


@contextmanager
def flip_object_label(world, dice):
    with _unlabelled(world.installation[dice.choice(["edge1", "edge2"])], WIDGET, dice.choice(GUARDED_NAMES)):
        world.linger(2)
        yield


@contextmanager
def flip_cluster_label(world, dice):
    with _unguarded(world, dice.choice(["edge1", "edge2"])):
        world.linger(3)
        yield


@contextmanager
def remake_secret(world, dice):
    cluster, home = dice.choice(["edge1", "edge2"]), world.installation["mgmt"]
    home.delete(SECRET, f"{cluster}-kubeconfig")
    eventually(lambda: not home.get(SECRET, f"{cluster}-kubeconfig"), "the Secret to be released")
    yield
    world.register(cluster)


@contextmanager
def answer_404(world, dice):
    with answering_404(world.proxy):
        world.linger(5)
        yield


@contextmanager
def restore_old_snapshot(world, dice):
    """Redis comes back from before a cluster had its label, while the home cluster is away."""
    cluster, store = dice.choice(["edge1", "edge2"]), world.installation.store
    with _unguarded(world, cluster):
        eventually(
            lambda: (one := store.registry.members().get(cluster)) and "guarded" not in one.labels,
            "the label to go",
        )
        with store.connection.commands() as redis:
            redis.save()
    yield
    world.servers["mgmt"].stop()
    world.redis.process.kill()
    world.redis.start()
    (world.redis.folder / "dump.rdb").unlink()
    world.linger(9)  # Keys are dispatched again after 6 s.
    world.servers["mgmt"].start()


FAULTS = {
    **{
        f"{fault.__name__}-{role}": partial(fault, role)
        for fault in (kill, stop, freeze)
        for role in ("watcher", "scheduler", "worker")
    },
    "restart-api-server": restart_api_server,
    "restart-redis": restart_redis,
    "roll-back-redis": roll_back_redis,
    "empty-redis": empty_redis,
    "cut-redis-connections": cut_redis_connections,
    "rotate-credentials": rotate_credentials,
    "flip-object-label": flip_object_label,
    "flip-cluster-label": flip_cluster_label,
    "remake-secret": remake_secret,
    "answer-404": answer_404,
    "restore-old-snapshot": restore_old_snapshot,
}
