"""The name of every Redis key. Other releases share these names, so they never change.

Python writes `connection.keys.state(cache, cluster)` and Lua `keys.state(cache, cluster)`, which
`redis/scripts.py` expands when it loads the script. ITEM is a work item, as `controller:cluster/ns/name`.
"""

import re
from collections.abc import Callable


class Pattern:
    """A key's name after the prefix. Each word in capitals stands for one part that the caller gives."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.template = re.sub("[A-Z]+", "%s", text)


class _Key(Pattern):
    def __get__(self, keys: "Keys", _: type) -> str:
        return keys.prefix + self.text


class _Family(Pattern):
    def __get__(self, keys: "Keys", _: type) -> Callable[..., str]:
        return lambda *parts: keys.prefix + self.template % parts


class Keys:
    """The keys of one installation. Times are seconds on Redis's clock."""

    def __init__(self, installation: str, format: int) -> None:
        self.prefix = f"{installation}:v{format}:"
        self.format = f"{installation}:format"  # string: the data's format, where any release can find it

    meta = _Key("meta")  # hash: single facts, such as the home cluster, the scope and the pauses
    clusters = _Key("clusters")  # hash: each cluster's Member
    health = _Key("health")  # hash: each cluster's Health
    tripped = _Key("tripped")  # set: clusters whose circuit breaker has tripped
    paused = _Key("paused")  # set: clusters whose Member is paused
    departed = _Key("departed")  # sorted set: removed clusters, by the end of their grace
    departed_members = _Key("departed-members")  # hash: the Member of each of those
    cleaned = _Family("cleaned:CLUSTER")  # set: controllers that are done with a departing cluster
    purging = _Key("purging")  # set: removed clusters whose data is not all deleted yet
    home_addresses = _Key("home-addresses")  # set: the addresses that the home cluster is known by
    processes = _Key("processes")  # hash: each process's Heartbeat
    alive = _Family("alive:ROLE")  # sorted set: processes, by the time when their heartbeat expires
    lease_keeper = _Family("lease-keeper:LEASE")  # string: the process that renews a Lease, for a few seconds
    full = _Key("full")  # string: exists for some seconds after Redis has refused a call for lack of memory
    threads = _Family("threads:WORKER")  # string: its threads for each slot; it expires with the heartbeat
    coroutines = _Family("coroutines:WORKER")  # string: its Width, if it has async controllers
    profile = _Family("profile:PROCESS")  # string: its Profile, which expires with its heartbeat
    webhook_replicas = _Key("webhooks")  # hash: each WebhookReplica, for as long as `alive:webhook` has it
    cluster_locks = _Key("leases")  # hash: the token of each cluster's ClusterLock
    behind = _Key("behind")  # hash: clusters that are catching up after a failover, and since when
    reviewed = _Key("reviewed")  # string: exists for a second after each review of `behind`
    vouched = _Family("vouched:TOKEN")  # string: written on an old socket, for a new one to find

    caches = _Family("caches:CLUSTER")  # set: the ids of the cluster's caches
    state = _Family("state:CACHE:CLUSTER")  # hash: sync status, last error, and resource version (`position`)
    bodies = _Family("bodies:CACHE:CLUSTER")  # hash: each object's JSON, compressed if it is large
    entries = _Family("entries:CACHE:CLUSTER")  # hash: each object's version, terms and work items
    index = _Family("index:CACHE")  # sorted set: `term \0 cluster \0 name` for each term of each object
    seen = _Family("seen:CACHE:CLUSTER")  # set: the names that the list in progress has shown
    deferred = _Family("deferred:CACHE:CLUSTER")  # set: work items to wake once the cache has synced
    provenance = _Family("provenance:CLUSTER")  # hash: when and from which release each cache was listed
    disputed = _Family("disputed:CACHE:CLUSTER")  # set: versions for which a worker saw another body
    outside = _Family("outside:CACHE:CLUSTER")  # hash: versions of objects read outside the selectors
    unchecked = _Family("unchecked:CACHE:CLUSTER")  # set: those of them that the watcher has yet to check
    unchecked_caches = _Key("unchecked")  # set: `cache|cluster` for each cache that has such objects
    cache_needs = _Key("cache-needs")  # hash: the workers' CacheNeeds, by their digest
    cache_needs_seen = _Key("cache-needs-seen")  # sorted set: those digests, by a worker's last heartbeat
    unmapped = _Key("unmapped")  # hash: by `controller revision`, the changes that no mapper has routed

    controllers = _Key("controllers")  # set: controllers that have had a work item
    sub_queue = _Family("line:CONTROLLER:LANE:CLUSTER")  # sorted set: work items, by when they were woken
    turns = _Family("turns:CONTROLLER:LANE")  # sorted set: clusters with such a sub-queue, by their turn
    turn = _Key("turn")  # string: counts dispatches, so that a scheduler notices those of another
    timers = _Key("timers")  # sorted set: work items, by when they are due
    doorbell = _Key("doorbell")  # list: has an element when schedulers should look at the queue
    offer = _Key("offer")  # string: exists while no key waits, and says which may be dispatched directly
    paces = _Key("paces")  # hash: the seconds that a key of each controller has lately taken
    revisions = _Key("revisions")  # hash: each controller's revisions since its keys were all queued
    ceded = _Key("ceded")  # hash: controllers that another installation leads, and its name
    handovers = _Key("handovers")  # hash: when each controller that is being taken over may start
    batch_leases = _Key("tickets")  # hash: each ticket's BatchLease
    deadlines = _Key("deadlines")  # sorted set: tickets, by when their lease expires
    batch = _Family("batch:TICKET")  # list: the batch's work items that are not settled yet
    waiting = _Family("waiting:TICKET")  # string: exists while the batch's keys only wait, and need no slot
    isolated = _Family("isolated:ITEM")  # string: the size of its next batch, after its process has died
    dispatched = _Key("held")  # hash: the ticket of each work item that is in a batch
    causes = _Family("causes:ITEM")  # set: what has woken a work item since it was dispatched
    readers = _Key("readers")  # sorted set: tracked reads, as `topic \0 filter \0 item`
    reads = _Key("reads")  # sorted set: the same, as `item \0 topic \0 filter`
    sweeps = _Key("sweeps")  # sorted set: the ids of sweeps, by when their next step is due
    sweep_states = _Key("sweep-states")  # hash: each sweep's marks and cursor
    unswept = _Family("unswept:OBJECT")  # set: the many work items that an object's changes are yet to wake
    echo = _Family("echo:CAUSE")  # string: the work item, if any, whose own write a sweep's cause is
    last_failures = _Key("troubles")  # hash: each work item's LastFailure
    suspects = _Key("suspects")  # set: work items that may have made a write which the caches lack
    memos = _Key("memos")  # hash: each work item's memo
    orphans = _Key("orphans")  # sorted set: work items with no object, by when they are forgotten
    placements = _Key("placements")  # hash: the Placement of each delivery key of a fan-out
    fulfilled = _Key("fulfilled")  # hash: the Placement that each one's last run has carried out
    unlisted = _Family("unlisted:ITEM")  # set: clusters with children that a coordinator does not know of
    reports = _Key("reports")  # sorted set: coordinators that have news of their keys, by when they are due
    event_buckets = _Family("event-debts:CLUSTER")  # sorted set: the token buckets for Events
    request_buckets = _Family("request-debts:CLUSTER")  # sorted set: those for requests, and the cooldown
    cooldowns = _Family("request-holds:CLUSTER")  # string: how many cooldowns there have been in a row
    throttle = _Family("throttle:NAME")  # sorted set: a `ctx.throttle`'s next turn, and the keys in line
    celery = _Key("celery:")  # the prefix of Celery's own keys

    trials = _Key("trials")  # hash: the Trial of each `controller:cluster` that a rollout has reached
    untried = _Family("untried:REVISION")  # sorted set: the work items of those that are yet to run on it
    proven = _Family("proven:REVISION")  # set: each `controller:cluster` in which a key has succeeded on it
    failed_on = _Key("failed-on")  # hash: the revision of each work item's last run, if that did not finish
    lost_on = _Family("lost-on:REVISION")  # set: work items that have lately lost a worker of that revision
    staged_edits = _Key("staged-edits")  # hash: the Progress of each coordinator whose later stages wait

    recent_deletions = _Family("recent-deletions:BRAKE:GROUP")  # sorted set: what a brake has counted
    held_deletions = _Key("held-deletions")  # hash: each work item's list of Deletions that are held
    held_keys = _Key("held-keys")  # sorted set: those work items, as `brake \0 group \0 item`
    braked = _Key("braked")  # hash: each work item's member of `held_keys`, which is empty once approved
    approved = _Family("approved:ITEM")  # set: the ids of a work item's Deletions that have been approved
    latches = _Key("latches")  # hash: the note that each latched brake has on the Lease
    restored_latches = _Key("restored-latches")  # set: brakes that may hold more than Redis knows of
    withdrawals = _Key("withdrawals")  # hash: each coordinator's latest Withdrawal

    woken = _Key("woken")  # hash: the first cause of each work item's next run
    last_runs = _Key("last-runs")  # hash: each work item's LastRun
    last_writes = _Key("last-writes")  # hash: each work item's LastWrites
    trail = _Family("trail:ITEM")  # list: its latest runs that wrote, or asked to run again at once
    hot = _Key("hot")  # sorted set: work items with a long trail, by when that expires
    slowed = _Family("slowed:ITEM")  # string: the seconds that a looping work item rests between its runs
    slowing = _Key("slowing")  # string: exists while any work item is slowed
    loop_write = _Family("loop-write:CAUSE")  # string: exists for a recent write of a slowed work item
    unattributed = _Key("unattributed")  # sorted set: `item \0 cause`, by when it counts as a real edit
    counts = _Family("counts:CLUSTER")  # hash: the counters behind the metrics

    metric_definitions = _Key("metric-definitions")  # sorted set: operators' metrics, by their last report
    metric_totals = _Family("metric-totals:METRIC")  # hash: the sums over all processes, by set of labels
    metric_seen = _Family("metric-seen:METRIC")  # sorted set: those sets of labels, by their last report
    metric_progress = _Family("metric-progress:PROCESS")  # string: how many of its rows have been added
    metric_report = _Family("metric-report:PROCESS")  # string: its Report, which has its gauges, and expires
    metric_reporters = _Key("metric-reporters")  # sorted set: processes, by when their Report expires


PATTERNS = {name: value for name, value in vars(Keys).items() if isinstance(value, Pattern)}
