"""Runs whose calls are refused, limited or left unanswered. Two rigs stand for two workers."""

import threading
import time
from itertools import pairwise

import pytest
from support.api import CONFIG_MAP, WIDGET, manifest
from support.installation import eventually
from support.kube import fault_proxy as faults
from support.kube.fault_proxy import ALWAYS
from support.kube.mock import status

from wireloom import App, Key
from wireloom.inprocess.engine import Engine
from wireloom.store.redis.connection import Connection
from wireloom.store.work_items import WorkItem

WRITE = "^PATCH .*/widgets/"


def too_many(seconds):
    return status(429, "TooManyRequests", {"Retry-After": str(seconds)})


def mark(ctx, obj):
    ctx.patch_status(obj, {"observedGeneration": 1})


def is_marked(api, *names):
    return all("status" in api.get(WIDGET, name) for name in names)


def item(api, name):
    return WorkItem("c", Key(api.server.name, api.namespace, name))


@pytest.fixture
def start_workers(installation, start_rig, proxy):
    """Two engines that share nothing but Redis, and call `body(ctx, widget)`."""
    others = []

    def start(body=mark, *, rate=0):
        app = App()

        @app.controller(WIDGET, owns=[CONFIG_MAP])
        def c(ctx, key):
            if key.namespace == installation.namespace and (obj := ctx.get(WIDGET, key)):
                body(ctx, obj)

        proxy.register(installation)
        first = start_rig(app)
        installation.wait_ready("edge1")
        others.append(Engine(installation.settings(), [app]))
        first.runtime.request_rate = others[-1].runtime.request_rate = rate
        return first, others[-1]

    yield start
    for engine in others:
        engine.close()


def test_a_429_seen_by_one_worker_parks_the_keys_of_all_and_of_no_other_cluster(
    start_workers, proxy, edge, home
):
    for api, name in [(edge, "a"), (edge, "b"), (home, "c")]:
        api.widget(name)
    one, other = start_workers()
    proxy.spoil(WRITE, too_many(600))
    refused, spared = one.run(item(edge, "a")), other.run(item(edge, "b"))
    for outcome in (refused, spared):
        assert (outcome.last_failure.state, outcome.last_failure.failures, outcome.suspect) == (
            "parked",
            0,
            False,
        )
        assert outcome.last_failure.error == "cluster edge1 has asked for a pause (429)"
        assert 500 < outcome.after < 601
    assert len(proxy.requests(WRITE)) == 1
    assert other.run(item(home, "c")).last_failure is None
    assert is_marked(home, "c")


def test_writes_finish_after_a_429_and_none_is_sent_early(start_workers, proxy, edge):
    edge.widget("a")
    edge.widget("b")
    workers = start_workers()
    proxy.spoil(WRITE, too_many(1))
    eventually(lambda: [one.step() for one in workers] and is_marked(edge, "a", "b"))
    refused, *later = proxy.requests(WRITE)
    assert len(later) == 2
    assert later[0].at - refused.at >= 1


def test_a_429_without_retry_after_fails_its_key_and_holds_no_other(start_workers, proxy, edge):
    edge.widget("a")
    edge.widget("b")
    one, other = start_workers()
    proxy.spoil(f"{WRITE}a/", status(429, "TooManyRequests"), ALWAYS)
    assert "TooManyRequests (429)" in one.run(item(edge, "a")).last_failure.error
    assert other.run(item(edge, "b")).last_failure is None


def test_cooldowns_that_follow_each_other_grow_and_refusals_within_one_do_not(installation):
    def hold(asked=0):
        return installation.store.rate_limits.begin_cooldown("edge1", asked, [0.001, 100, 200])

    assert hold() < 1
    assert 99 < eventually(lambda: (seconds := hold()) > 1 and seconds) <= 100
    assert hold() <= 100
    assert hold(asked=500) == pytest.approx(600)


def test_a_run_that_loses_its_lease_while_it_waits_out_a_429_sends_nothing_more(
    start_workers, proxy, edge, monkeypatch
):
    edge.widget("a")
    one, _ = start_workers()
    batches, claim = [], one.runtime.claim
    monkeypatch.setattr(one.runtime, "claim", lambda *args: batches.append(claim(*args)) or batches[-1])

    def refuse_and_end_the_lease(handler):
        monkeypatch.setattr(type(batches[0]), "lease_end", property(lambda _: 0, lambda *_: None), False)
        status(429, "TooManyRequests")(handler)

    proxy.spoil(WRITE, refuse_and_end_the_lease)
    assert "lost its lease" in one.run(item(edge, "a")).last_failure.error
    assert len(proxy.requests(WRITE)) == 1


def test_the_request_rate_caps_all_workers_together_and_long_runs_finish(start_workers, proxy, edge):
    def read_thrice_and_mark(ctx, obj):
        for _ in range(3):
            ctx.get(CONFIG_MAP, "rated", live=True)
        mark(ctx, obj)

    names = [f"w{number}" for number in range(5)]
    for name in names:
        edge.widget(name)
    workers, done = start_workers(read_thrice_and_mark, rate=10), threading.Event()

    def work(engine):
        while not done.wait(0.01):
            engine.step()

    began = time.monotonic()
    threads = [threading.Thread(target=work, args=[engine]) for engine in workers]
    try:
        for thread in threads:
            thread.start()
        eventually(lambda: is_marked(edge, *names))
    finally:
        done.set()
        for thread in threads:
            thread.join()
    requests = proxy.requests(f"{WRITE}|/rated")
    assert len(requests) >= 20
    assert all(one.at - began >= number / 10 - 0.01 for number, one in enumerate(requests))


def test_keys_over_the_request_rate_give_up_their_slots_and_return_one_by_one(start_workers, edge, home):
    for name in "abc":
        edge.widget(name)
    one, _ = start_workers(rate=0.01)
    assert one.store.rate_limits.take_request("edge1", 0.01, patience=0).state == "booked"
    outcomes = [one.run(item(edge, name)) for name in "abc"]
    assert {outcome.last_failure.error for outcome in outcomes} == {"cluster edge1 is at its --request-rate"}
    assert all(later.after - earlier.after > 50 for earlier, later in pairwise(outcomes))
    assert one.store.rate_limits.take_request("mgmt", 0.01, patience=0).state == "booked"


@pytest.mark.parametrize(("claim_counts_for", "expected"), [(0, ["workqueue/clearance"]), (600, [])])
def test_healthy_calls_ask_redis_once_for_a_whole_batch(
    start_workers, edge, monkeypatch, claim_counts_for, expected
):
    monkeypatch.setattr("wireloom.reconcile.runtime._CLEARANCE_LIFETIME", claim_counts_for)
    scripts, run = [], Connection.run

    def record(connection, script, *args):
        if threading.current_thread().name == "reconcile":
            scripts.append(script)
        return run(connection, script, *args)

    edge.widget("a")
    one, _ = start_workers(lambda ctx, obj: [ctx.dry_run(child(obj)) for _ in range(5)])
    monkeypatch.setattr(Connection, "run", record)
    assert one.run(item(edge, "a")).last_failure is None
    assert [name for name in scripts if not name.startswith("reads/object")] == expected


def child(obj, **metadata):
    return manifest(CONFIG_MAP, obj["metadata"]["name"], obj["metadata"]["namespace"], metadata=metadata)


@pytest.mark.parametrize("reply_is_lost", [False, True])
def test_two_workers_create_one_child_while_the_watch_is_delayed(start_workers, proxy, edge, reply_is_lost):
    def create_unless_there(ctx, obj):
        if not ctx.list(CONFIG_MAP, namespace=edge.namespace):
            ctx.create(child(obj, name="", generateName="child-"), owner=obj)

    edge.widget("a")
    proxy.spoil(r"/configmaps\?.*watch=true", faults.withhold_lines(released := threading.Event()), ALWAYS)
    if reply_is_lost:
        proxy.spoil(f"^POST .*/{edge.namespace}/configmaps", faults.lose_reply)
    one, other = start_workers(create_unless_there)
    assert bool(one.run(item(edge, "a")).last_failure) == reply_is_lost
    eventually(lambda: other.run(item(edge, "a")).last_failure is None)
    assert len(edge.list(CONFIG_MAP)) == 1
    released.set()
    one.settle()
    assert len(edge.list(CONFIG_MAP)) == 1
