import dataclasses
from collections import Counter

import pytest
from wireloom.scheduler import planning

from wireloom.store.membership.heartbeats import ControllerInfo, Heartbeat
from wireloom.store.workqueue.queue import BatchLease, QueueSnapshot, SubQueue


def worker(slots, *controllers, id="w", revision="r", concurrency=None):
    service = ControllerInfo(revision, concurrency=concurrency)
    return Heartbeat("worker", id, "host", 1, slots, dict.fromkeys(controllers or ["c"], service))


def snapshot(lines=(), workers=(), **fields):
    quiet = QueueSnapshot(100, 0, 0, 1, lines, workers or [worker(4)], [], [], {}, {})
    return dataclasses.replace(quiet, **fields)


def line(depth, cluster="a", lane="fresh", controller="c", turn=0):
    return SubQueue(controller, lane, cluster, depth, turn)


@pytest.mark.parametrize(
    ("depth", "pace", "sizes"),
    [(3, 0.001, [1, 1, 1]), (10_000, 0.0001, [128] * 4), (10_000, 0.2, [5] * 4), (10_000, 2, [1] * 4)],
)
def test_a_task_has_one_key_when_quiet_and_under_backlog_as_many_as_run_quickly(depth, pace, sizes):
    assert [dispatch.size for dispatch in planning.plan(snapshot([line(depth)], paces={"c": pace}))] == sizes


def test_only_free_slots_are_filled():
    tickets = [BatchLease("c", "fresh", "a", worker="w"), BatchLease("other", "fresh", "a")]
    assert len(planning.plan(snapshot([line(100)], [worker(4, "c", "other")], tickets=tickets))) == 2


def test_workers_of_another_controller_are_not_counted():
    tickets = [BatchLease("other", "fresh", "a", worker="v"), BatchLease("other", "fresh", "a")]
    workers = [worker(1), worker(8, "other", id="v")]
    assert len(planning.plan(snapshot([line(100)], workers, tickets=tickets))) == 1


def test_fresh_keys_go_first_and_the_backlog_keeps_a_share():
    lines = [line(10_000, lane="backlog"), line(10_000, turn=7)]
    lanes = [planning.plan(snapshot(lines, [worker(1)], turn=turn))[0].lane for turn in range(10)]
    assert lanes == [*["fresh"] * 4, "backlog"] * 2


@pytest.mark.parametrize(("clusters", "is_crowded"), [(4, False), (5, True)])
def test_batches_are_told_when_more_clusters_wait_than_there_are_slots(clusters, is_crowded):
    lines = [line(1, f"c{number}") for number in range(clusters)]
    assert {one.crowded for one in planning.plan(snapshot(lines, cluster_count=clusters))} == {is_crowded}


def test_a_controller_with_nothing_running_does_not_wait_for_another_in_every_cluster():
    lines = [*(line(1, f"c{number}") for number in range(20)), line(1, controller="other", turn=9)]
    tickets = [BatchLease("c", "fresh", f"d{number}", worker="w") for number in range(3)]
    state = snapshot(lines, [worker(4, "c", "other")], tickets=tickets, turn=10, cluster_count=24)
    assert [dispatch.controller for dispatch in planning.plan(state)] == ["other"]


def test_clusters_take_turns_however_long_their_sub_queues():
    lines = [line(100_000, "busy"), line(500, "b"), line(500, "c")]
    offers = planning.plan(snapshot(lines, [worker(6)], cluster_count=3))
    assert Counter(dispatch.cluster for dispatch in offers) == {"busy": 2, "b": 2, "c": 2}


@pytest.mark.parametrize(("slots", "taken"), [(1, 1), (2, 1), (4, 3), (16, 12)])
def test_one_cluster_of_several_leaves_slots_for_the_others(slots, taken):
    assert len(planning.plan(snapshot([line(10_000)], [worker(slots)], cluster_count=2))) == taken


@pytest.mark.parametrize(("slots", "taken"), [(1, 1), (2, 2), (4, 3), (16, 12)])
def test_a_backlog_leaves_a_quarter_of_the_slots_for_changes(slots, taken):
    assert len(planning.plan(snapshot([line(10_000, lane="backlog")], [worker(slots)]))) == taken


def test_the_last_keys_of_a_sub_queue_do_not_all_go_to_the_one_slot_that_is_free():
    tickets = [BatchLease("c", "fresh", "a", worker="w")] * 3
    [dispatch] = planning.plan(snapshot([line(8)], tickets=tickets, paces={"c": 0.1}))
    assert dispatch.size == 2


def test_concurrency_limits_a_controller_across_workers():
    workers = [worker(4, id=id, concurrency=3) for id in "vw"]
    tickets = [BatchLease("c", "fresh", "a", worker="v")]
    assert len(planning.plan(snapshot([line(100)], workers, tickets=tickets))) == 2


def test_nothing_is_sent_before_dispatch_opens():
    closed = snapshot([line(1)], opens_at=100.25)
    assert (planning.plan(closed), planning.poll_interval(closed)) == ([], 0.25)


@pytest.mark.parametrize(
    ("known", "live", "resyncs"),
    [
        ("", "a", [False]),
        ("a", "a", []),
        ("a", "ab", [False]),
        ("ab", "b", [True]),
        ("ab", "a", [True]),
        ("ab", "bc", [True]),
    ],
)
def test_keys_are_queued_again_when_a_revision_that_ran_them_has_gone(known, live, resyncs):
    workers = [worker(1, id=revision, revision=revision) for revision in live]
    changes = planning.revision_changes(snapshot(workers=workers, revisions={"c": frozenset(known)}))
    assert [bool(change.resync) for change in changes] == resyncs
