"""Slots, threads and the reserve, on one worker with 4 slots of 16 threads unless a test says otherwise."""

from collections import Counter

import pytest
from wireloom.scheduler import planning

from wireloom.store.membership.heartbeats import ControllerInfo, Heartbeat
from wireloom.store.workqueue.queue import BatchLease, BatchLoad, QueueSnapshot, SubQueue

NOW = 100


def plan(sub_queues, batches=(), *, threads=16, clusters=1, pace=5):
    controllers = {one.controller for one in [*sub_queues, *(lease for lease, _ in batches)]}
    worker = Heartbeat("worker", "w", "host", 1, 4, dict.fromkeys(controllers, ControllerInfo("r")))
    leases, loads = [lease for lease, _ in batches], [load for _, load in batches]
    paces = dict.fromkeys(controllers, pace)
    said = {"w": threads} if threads else {}
    return planning.plan(
        QueueSnapshot(NOW, 0, 0, clusters, sub_queues, [worker], leases, [], paces, {}, None, loads, said)
    )


def sub_queue(controller="slow", lane="fresh", cluster="a", depth=1000):
    return SubQueue(controller, lane, cluster, depth, 0)


def batch(threads, *, waiting=True, reserve=False, age=1, controller="slow", lane="fresh", cluster="a"):
    lease = BatchLease(controller, lane, cluster, worker="w", started=NOW - age)
    return lease, BatchLoad(threads, waiting, reserve)


def started(requests):
    """The batches, once they have turned out to be slow."""
    return [
        batch(one.threads, reserve=one.reserve, controller=one.controller, lane=one.lane, cluster=one.cluster)
        for one in requests
    ]


def fill(sub_queues, batches=(), **options):
    batches = list(batches)
    while requests := plan(sub_queues, batches, **options):
        batches += started(requests)
    return batches


@pytest.mark.parametrize(("lane", "clusters"), [("fresh", 1), ("backlog", 1), ("backlog", 2)])
def test_slow_keys_get_every_thread_and_no_more(lane, clusters):
    assert sum(load.threads for _, load in fill([sub_queue(lane=lane)], clusters=clusters)) == 64


def test_quick_keys_go_in_one_large_batch_for_each_slot_and_leave_the_reserve_alone():
    requests = plan([sub_queue(f"c{number}") for number in range(10)], pace=0.0001)
    assert [(one.size, one.reserve) for one in requests] == [(128, False)] * 4


@pytest.mark.parametrize(("taken", "size"), [(48, 100), (60, 25), (64, 6)])
def test_a_batch_with_few_threads_gets_as_few_keys(taken, size):
    batches = [batch(4)] * (taken // 4)
    assert plan([sub_queue("other")], batches, pace=0.01)[0].size == size


@pytest.mark.parametrize(("age", "reserves"), [(0.1, []), (1, [True])])
def test_batches_that_compute_keep_their_slots_and_open_the_reserve_once_they_are_slow(age, reserves):
    requests = plan([sub_queue("other", depth=1)], [batch(1, waiting=False, age=age)] * 4)
    assert [one.reserve for one in requests] == reserves


@pytest.mark.parametrize(
    ("slow", "instant"),
    [
        ([sub_queue(cluster=f"k{n}") for n in range(100)], sub_queue("other", depth=1)),
        ([sub_queue(f"c{n}") for n in range(100)], sub_queue("c0", cluster="b", depth=1)),
        ([sub_queue(c, cluster=f"k{n}") for c in "xyz" for n in range(100)], sub_queue("other", depth=1)),
        (
            [sub_queue(lane="backlog", cluster=f"k{n}") for n in range(100)],
            sub_queue("other", "backlog", depth=1),
        ),
        (
            [sub_queue(f"c{n}", "backlog", f"k{n}") for n in range(100)],
            sub_queue("c0", cluster="k0", depth=1),
        ),
    ],
    ids=["one controller", "one cluster", "three controllers", "a timer", "the backlog"],
)
def test_slow_keys_in_many_sub_queues_leave_room_for_another(slow, instant):
    batches = fill(slow, clusters=100)
    assert Counter(load.reserve for _, load in batches)[True] <= 16
    assert len(plan([instant], batches, clusters=100)) == 1


@pytest.mark.parametrize("threads", [1, None])
def test_a_worker_with_one_thread_or_that_names_none_gets_a_task_for_each_slot(threads):
    assert not plan([sub_queue("other")], [batch(1, waiting=False)] * 4, threads=threads)
