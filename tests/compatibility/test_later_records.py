"""Records in Redis with fields of a later release: each reader ignores them, and each writer keeps them."""

import dataclasses

import pytest
from support.api import ROOT, WIDGET
from support.installation import eventually

from wireloom.store.broker.celery_app import celery_app
from wireloom.store.broker.tasks import queue_name, task_name
from wireloom.store.inspect.reports import Reports
from wireloom.store.inspect.run_history import RunHistory
from wireloom.store.membership import heartbeats
from wireloom.store.membership.registry import Health, Rejection
from wireloom.store.work_items import LastFailure, WorkItem
from wireloom.store.workqueue.dispatch_gates import DispatchGates
from wireloom.store.workqueue.queue import DispatchRequest
from wireloom.store.workqueue.tickets import Outcome

from . import later, redis_state

APP = ROOT / "tests/apps/cli_widgets.py"
FAILING = WorkItem.parse("c:mgmt/ns/failing")


@pytest.fixture
def bench(redis_server, monkeypatch):
    monkeypatch.setattr(heartbeats, "LIFETIME", 3600)
    return redis_state.play(redis_server.url)


def offer_failing(bench):
    bench.drain()
    bench.store.queue.wake([FAILING], "fresh", cause="test")
    return bench.dispatch()[0]


def test_the_roles_read_the_same(bench):
    store = bench.store

    def read():
        snapshot, registry = store.queue.snapshot(), store.registry
        return [
            (store.heartbeats.alive(), snapshot.workers, snapshot.tickets, store.queue.busy_clusters()),
            (registry.members(), registry.health(), registry.rejections()),
            (
                store.reader().member("edge1"),
                store.reader().members(),
                Reports(store.connection).last_failures(),
            ),
        ]

    before = read()
    for record in later.PLACES:
        later.add_field(store, record)
    later.add_values(store)
    assert read() == before
    DispatchGates(store.connection).cede("c", "another installation")
    assert not store.queue.tickets()


def test_a_member_keeps_them_through_a_change_and_into_its_grace(bench):
    store, registry = bench.store, bench.store.registry
    for record in "Member", "SecretRef":
        later.add_field(store, record)
    member = registry.members()["edge1"]
    secret = dataclasses.replace(member.secret, version="2")
    registry.register(bench.lock, changed := dataclasses.replace(member, secret=secret, labels={"a": "b"}))
    assert registry.members()["edge1"] == changed
    assert later.has_field(store, "Member")
    assert later.has_field(store, "SecretRef")

    registry.unregister(bench.lock, "edge1", grace=600)
    assert later.edit(store, "departed-members", "edge1")["later"] == later.VALUE
    assert changed in [member for member, _ in store.reader().members()]


def test_health_and_rejections_keep_them(bench):
    store, registry = bench.store, bench.store.registry
    for record in "Health", "Rejection":
        later.add_field(store, record)
    registry.report(bench.lock, Health(error="it is down"))
    rejections = [*registry.rejections(), Rejection("edge3", "wireloom/edge3-kubeconfig", "it is empty")]
    registry.mark_synced(bench.lock, rejections)
    assert (registry.health()["mgmt"], registry.rejections()) == (Health(error="it is down"), rejections)
    assert later.has_field(store, "Health")
    assert later.has_field(store, "Rejection")


@pytest.mark.parametrize("ending", ["fails", "dies"])
def test_a_batch_lease_and_a_last_failure_keep_them(bench, ending):
    store, ticket = bench.store, offer_failing(bench)
    later.add_field(store, "LastFailure")
    later.edit(store, "tickets", ticket, later=later.VALUE)
    [assignment] = bench.claim(ticket).assignments
    assert assignment.last_failure == LastFailure("failing", "it broke", 2)
    assert later.edit(store, "tickets", ticket)["later"] == later.VALUE

    again = LastFailure("failing", "again", 3)
    if ending == "fails":
        store.tickets.settle(ticket, [Outcome(FAILING, last_failure=again)])
    else:
        store.queue.expire(ticket, error=again.error, known_dead=True)
    assert Reports(store.connection).last_failures()[FAILING] == again
    assert later.has_field(store, "LastFailure")


def test_the_keys_of_a_ticket_in_an_unknown_lane_are_not_lost(bench):
    ticket = offer_failing(bench)
    later.edit(bench.store, "tickets", ticket, lane="urgent")
    bench.store.queue.expire(ticket, error="", known_dead=True)
    assert bench.dispatch("backlog")[1] == ["failing"]


def test_a_trail_with_them_is_read(bench):
    prefix = bench.store.connection.keys.prefix
    with bench.store.connection.commands() as redis:
        redis.lpush(f"{prefix}trail:{FAILING}", *['{"cause": "timer", "hasty": true, "later": 1}'] * 12)
        redis.zadd(f"{prefix}hot", {str(FAILING): 2**40})
    assert list(RunHistory(bench.store.connection).loops()) == [FAILING]


def test_a_task_with_more_arguments_runs(installation, home):
    installation.wait_alive(*(installation.start(role, APP, concurrency=1) for role in ("watcher", "worker")))
    home.widget("w")
    queue = installation.store.queue
    [line] = eventually(lambda: queue.snapshot().sub_queues)
    [ticket] = queue.dispatch([DispatchRequest("widget", line.lane, "mgmt", 1)], turn=queue.snapshot().turn)
    celery_app(installation.store.connection).send_task(
        task_name("widget"),
        args=["a key", 1],
        kwargs={"later": 1},
        task_id=ticket,
        queue=queue_name("widget"),
    )
    eventually(lambda: "status" in home.get(WIDGET, "w"))
