"""Which sequences of runs count as loops, on the real Lua."""

import itertools

import pytest
from support.store.bench import Bench

from wireloom.store.inspect.run_history import RunHistory
from wireloom.store.membership.registry import Member
from wireloom.store.work_items import WorkItem
from wireloom.store.workqueue.counts import Usage, read_counts
from wireloom.store.workqueue.queue import DispatchRequest
from wireloom.store.workqueue.tickets import Outcome

ROUNDS = 12


@pytest.fixture
def bench(redis_url):
    bench = Bench(redis_url)
    yield bench
    bench.store.connection.close()


def item(name, cluster):
    return WorkItem.parse(f"c:{cluster}/ns/{name}")


def change(name, version):
    return f"v1/ConfigMap|mgmt|ns/{name}@{version}"


def run(bench, name, cause, *wrote, cluster="mgmt"):
    queue = bench.store.queue
    queue.wake([item(name, cluster)], "fresh", cause=cause)
    [ticket] = queue.dispatch([DispatchRequest("c", "fresh", cluster, 1)], turn=bench.snapshot().turn)
    bench.claim(ticket)
    bench.store.tickets.settle(
        ticket, [Outcome(item(name, cluster), wrote=wrote, usage=Usage(0.001, [(cluster, "ok")]))]
    )


def rivals(bench):
    loops = RunHistory(bench.store.connection).loops()
    return {one.key.name: [rival.key.name for rival in loop.rivals] for one, loop in loops.items()}


def test_a_ring_of_three_keys_is_found_and_runs_that_write_nothing_do_not_hide_it(bench):
    for version in range(ROUNDS):
        run(bench, "a", change("z", version - 1), change("x", version))
        run(bench, "a", change("x", version))
        run(bench, "b", change("x", version), change("y", version))
        run(bench, "c", change("y", version), change("z", version))
    assert rivals(bench) == {"a": ["b", "c"], "b": ["a", "c"], "c": ["a", "b"]}


def test_keys_that_keep_up_with_an_outsiders_changes_to_one_object_do_not_fight(bench):
    versions = itertools.count()
    for _ in range(ROUNDS):
        outsiders = change("x", next(versions))
        for name in "ab":
            run(bench, name, outsiders, change("x", next(versions)))
    assert rivals(bench) == {}


def test_a_key_that_follows_a_loop_is_not_in_one_for_waking_itself_once(bench):
    for version in range(ROUNDS):
        run(bench, "a", change("x", version - 1), change("x", version))
        run(bench, "follower", change("x", version), change("y", version))
    run(bench, "follower", change("y", ROUNDS - 1), change("y", ROUNDS))
    assert rivals(bench) == {"a": []}


def test_a_loop_is_over_once_other_causes_take_its_place(bench):
    for version in range(ROUNDS):
        run(bench, "a", change("x", version - 1), change("x", version))
    assert rivals(bench) == {"a": []}
    for version in range(3):
        run(bench, "a", change("y", version), change("x", ROUNDS + version))
    assert rivals(bench) == {}


def test_a_removed_cluster_leaves_no_run_history_and_no_counts(bench):
    bench.store.registry.register(bench.lock, Member("edge1"))
    for version in range(ROUNDS):
        run(bench, "a", change("x", version - 1), change("x", version), cluster="edge1")
    bench.store.queue.wake([item("b", "edge1")], "fresh", cause="retry")
    connection = bench.store.connection
    assert [one.value for one in read_counts(connection, ["edge1"]) if one.what == "runs"] == [ROUNDS]
    bench.store.registry.unregister(bench.lock, "edge1", grace=0)
    with connection.commands() as redis:
        left = {
            key.decode().split(":")[2] for key in redis.scan_iter(connection.keys.prefix + "*", count=1000)
        }
    assert left.isdisjoint({"last-runs", "last-writes", "woken", "trail", "hot", "counts"})
