"""The scheduler's steps on the real store. What it would send to Celery is only noted."""

import pytest
from support.installation import eventually
from support.store.bench import Bench, widget
from wireloom.scheduler import loop

from wireloom.store.membership.heartbeats import ControllerInfo, Heartbeat
from wireloom.store.membership.registry import Member
from wireloom.store.rollouts.routes import Detour, Routes
from wireloom.store.workqueue import queue


@pytest.fixture
def bench(redis_url):
    bench = Bench(redis_url)
    bench.list(1)
    bench.store.queue.open_now()
    yield bench
    bench.store.connection.close()


@pytest.fixture
def step(bench, monkeypatch):
    """Takes one step beside a worker with two slots, or none. Gives the names of the keys that were sent."""
    sent = []
    monkeypatch.setattr(loop.Dispatcher, "send", lambda _, ticket, items: sent.extend(items))
    scheduler = loop.Scheduler(bench.store)

    def step(revision="one"):
        if revision:
            controllers = {"c": ControllerInfo(revision, caches=[bench.cache.id])}
            bench.store.heartbeats.beat(Heartbeat("worker", "worker", "host", 1, 2, controllers))
        sent.clear()
        scheduler.step()
        return sorted(item.key.name for item in sent)

    return step


def test_a_key_waits_for_a_worker_and_is_then_sent_once(bench, step):
    bench.watch(widget("a", 2))
    assert [step(revision=None), step(), step()] == [[], ["a"], []]


def test_a_key_whose_message_was_lost_is_sent_again(bench, step, monkeypatch):
    monkeypatch.setattr(queue, "DISPATCH_LEASE", 0.05)
    bench.watch(widget("a", 2))
    assert step() == ["a"]
    assert eventually(step) == ["a"]


def test_a_new_revision_runs_keys_that_have_not_changed(bench, step):
    assert step("one") == []
    bench.watch(widget("a", 2))
    bench.drain()
    assert [step("one"), step("two"), step("two")] == [[], ["a"], []]


def test_clusters_whose_revision_has_no_worker_hide_no_other_from_the_scheduler(bench, step):
    waiting = [f"late-{number}" for number in range(30)]
    for name in waiting:
        bench.store.registry.register(bench.lock, Member(name))
    bench.store.queue.wake([f"c:{name}/ns/late" for name in waiting], "fresh", cause="test")
    bench.store.connection.command("INCR", bench.store.connection.keys.turn)
    bench.watch(widget("a", 2))
    routes = Routes({"c": "old"}, {"v2": Detour({"c": "new"}, {bench.lock.cluster: 0})})
    assert bench.store.routing.replace(routes, before="")
    assert [step("new"), step("new"), step("old")] == [["a"], [], ["late"] * 2]
