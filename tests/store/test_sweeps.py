"""What a sweep keeps of an immediate wake's meaning, and when keys with no object are forgotten."""

from dataclasses import replace

import orjson
import pytest
from support.store.bench import Bench, widget

from wireloom.store.reads import change_cause
from wireloom.store.work_items import WorkItem
from wireloom.store.workqueue.tickets import Outcome

READERS = ["a", "b", "c"]


def item(name):
    return WorkItem.parse(f"c:mgmt/ns/{name}")


def start(bench, name):
    bench.store.queue.wake([item(name)], "fresh", cause="test")
    ticket, _ = bench.dispatch()
    bench.claim(ticket)
    bench.store.tickets.reader(ticket, item(name)).get(bench.source, "ns", "hot")
    return ticket


def end(bench, ticket, name, **outcome):
    bench.store.tickets.settle(ticket, [Outcome(item(name), **outcome)])


@pytest.fixture
def bench(redis_url):
    bench = Bench(redis_url)
    bench.store.connection.budget = 50  # so that three readers are too many to wake at once
    bench.list(1)
    for name in READERS:
        end(bench, start(bench, name), name)
    yield bench
    bench.store.connection.close()


@pytest.mark.parametrize("swept_during_the_run", [True, False])
@pytest.mark.parametrize("also_edited", [True, False])
def test_a_sweep_spares_the_key_whose_own_write_is_its_only_cause(bench, swept_during_the_run, also_edited):
    ticket = start(bench, "a")
    bench.write(widget("hot", 2))
    if also_edited:
        bench.watch(widget("hot", 3))
    if swept_during_the_run:
        bench.store.pacing.finish_sweeps()
    end(bench, ticket, "a", forgiven=[change_cause(bench.cache.id, "mgmt", "ns/hot", "2")])
    assert bench.drain() == ["c:a"] * also_edited + ["c:b", "c:c", "c:hot"]


@pytest.mark.parametrize("edited", [True, False])
def test_a_key_that_is_swept_as_it_runs_returns_to_the_backlog_unless_it_was_edited(bench, edited):
    ticket = start(bench, "a")
    for version in range(2, 100):
        bench.watch(widget("a" if edited and version == 90 else "hot", version))
        bench.store.pacing.finish_sweeps()
    end(bench, ticket, "a")
    assert ("a" in bench.dispatch("fresh")[1], "a" in bench.dispatch("backlog")[1]) == (edited, not edited)


def test_a_change_during_a_round_wakes_again_those_that_the_round_has_passed(bench):
    connection = bench.store.connection
    bench.watch(widget("hot", 2))
    connection.budget = 1
    connection.run("workqueue/sweep", {})
    assert connection.command("ZREM", connection.keys.sub_queue("c", "backlog", "mgmt"), "c:mgmt/ns/a")
    bench.watch(widget("hot", 3))
    assert bench.drain() == ["c:a", "c:b", "c:c", "c:hot"]


@pytest.mark.parametrize("steps_before_the_edit", [None, 0, 1])
def test_a_key_that_an_object_maps_to_is_spared_only_its_own_write(bench, steps_before_the_edit):
    def mapped(version):
        change = bench.change(widget("map", version))
        return replace(change, entry=orjson.dumps(orjson.loads(change.entry) | {"routes": routes}))

    routes, ticket = [str(item(name)) for name in READERS], start(bench, "a")
    bench.store.caches.write_through("mgmt", [mapped(2)])
    end(bench, ticket, "a", forgiven=[change_cause(bench.cache.id, "mgmt", "ns/map", "2")])
    bench.store.connection.budget = 1
    if steps_before_the_edit is not None:
        for _ in range(steps_before_the_edit):
            bench.store.connection.run("workqueue/sweep", {})
        bench.writer.commit([mapped(3)], "3")
    assert bench.drain() == ["c:a"] * (steps_before_the_edit is not None) + ["c:b", "c:c"]


def test_any_process_sweeps_what_no_scheduler_has(bench):
    bench.watch(widget("hot", 2))
    connection = bench.store.connection
    [sweep] = connection.command("ZRANGE", connection.keys.sweeps, 0, -1)
    connection.command("ZINCRBY", connection.keys.sweeps, -60, sweep)
    bench.store.heartbeats.beat(bench.watcher)
    assert connection.command("ZCARD", connection.keys.sub_queue("c", "backlog", "mgmt")) == len(READERS)


def expiry(bench, name):
    return bench.store.connection.command("ZSCORE", bench.store.connection.keys.orphans, str(item(name)))


def set_expiry(bench, name, moment):
    bench.store.connection.command("ZADD", bench.store.connection.keys.orphans, "XX", moment, str(item(name)))


def test_a_wake_does_not_lengthen_an_orphans_life_and_a_new_object_ends_it(bench):
    end(bench, start(bench, "a"), "a", orphan=True)
    set_expiry(bench, "a", soon := expiry(bench, "a") - 1000)
    end(bench, start(bench, "a"), "a", orphan=True)
    assert expiry(bench, "a") == soon
    end(bench, start(bench, "a"), "a")
    assert expiry(bench, "a") is None


@pytest.mark.parametrize("state", ["idle", "queued", "running"])
def test_an_orphan_is_forgotten_when_its_time_is_up(bench, state):
    end(bench, start(bench, "a"), "a", orphan=True)
    if state == "queued":
        bench.store.queue.wake([item("a")], "fresh", cause="test")
    ticket = start(bench, "a") if state == "running" else None
    set_expiry(bench, "a", 1)
    bench.snapshot()
    if state != "idle":
        end(bench, ticket or start(bench, "a"), "a", orphan=True)
    bench.watch(widget("hot", 2))
    assert (bench.drain(), expiry(bench, "a")) == (["c:b", "c:c", "c:hot"], None)
