"""Changes that are dispatched in the call that stores them, and those that must be left to a scheduler."""

import base64
import json

import pytest
from support.store.bench import Bench, widget
from wireloom.scheduler import loop

from wireloom import Key
from wireloom.store import Store
from wireloom.store.broker import offers
from wireloom.store.broker.celery_app import celery_app
from wireloom.store.broker.tasks import Dispatcher
from wireloom.store.membership.heartbeats import ControllerInfo, Heartbeat
from wireloom.store.rollouts.routes import Routes
from wireloom.store.work_items import WorkItem
from wireloom.store.workqueue import queue
from wireloom.store.workqueue.dispatch_gates import DispatchGates
from wireloom.store.workqueue.tickets import Outcome


def worker(concurrency=None):
    return Heartbeat("worker", "worker", "host", 1, 4, {"c": ControllerInfo("r", concurrency=concurrency)})


def item(name):
    return WorkItem("c", Key("mgmt", "ns", name))


class Idle(Bench):
    def __init__(self, redis_url):
        super().__init__(redis_url)
        self.keys, self.command = self.store.connection.keys, self.store.connection.command
        self.gates = DispatchGates(self.store.connection)
        self.list(1)
        self.store.queue.open_now()

    def schedule(self, **limits):
        self.store.heartbeats.beat(worker(**limits))
        loop.Scheduler(self.store, makes_offers=True).step()
        self.command("DEL", self.keys.doorbell)

    def messages(self):
        return [json.loads(one) for one in reversed(self.command("LRANGE", self.keys.celery + "c", 0, -1))]

    def sent(self):
        return [one["headers"]["argsrepr"].removeprefix("mgmt/ns/") for one in self.messages()]

    def finish(self, number, name, **outcome):
        ticket = self.messages()[number]["headers"]["id"]
        assert [one.item for one in self.claim(ticket).assignments] == [item(name)]
        self.store.tickets.settle(ticket, [Outcome(item(name), **outcome)])

    def has_rung(self):
        return bool(self.command("EXISTS", self.keys.doorbell))


@pytest.fixture
def idle(redis_url, monkeypatch):
    for module in (offers, queue):
        monkeypatch.setattr(module, "OFFER_LIFETIME", 600)
    idle = Idle(redis_url)
    idle.schedule()
    yield idle
    idle.store.connection.close()


def test_quiet_changes_run_with_no_scheduler(idle):
    for number in range(5):
        (idle.watch if number % 2 else idle.write)(widget("a", 2 + number))
        idle.finish(number, "a", after=60)
    assert (idle.sent(), idle.has_rung(), idle.drain()) == (["a"] * 5, False, [])
    assert len({one["headers"]["id"] for one in idle.messages()}) == 5


@pytest.mark.servers
@pytest.mark.parametrize("redis_url", ["redis"], indirect=True)
def test_the_task_is_the_one_that_celery_would_send(idle):
    idle.watch(widget("a.b:c", 2))
    ticket, key = idle.messages()[0]["headers"]["id"], "mgmt/ns/a.b:c"
    Dispatcher(idle.store.connection).send(ticket, [item("a.b:c")])
    app = celery_app(idle.store.connection)
    app.send_task("reconcile.c", [key], argsrepr=key, task_id=ticket, queue="c", ignore_result=True)
    ours, schedulers, celerys = idle.messages()
    assert ours == schedulers
    assert ours["headers"].items() <= celerys["headers"].items()
    assert ours["properties"]["delivery_info"] == celerys["properties"]["delivery_info"]
    assert json.loads(ours["body"])[:2] == json.loads(base64.b64decode(celerys["body"]))[:2]


@pytest.mark.parametrize(("concurrency", "room"), [(None, "abc"), (1, "a"), (2, "ab"), (9, "abc")])
def test_no_change_overtakes_one_that_has_found_no_room(idle, concurrency, room):
    idle.schedule(concurrency=concurrency)
    for version, name in enumerate("abcd", 2):
        idle.watch(widget(name, version))
    idle.command("DEL", idle.keys.doorbell)
    idle.finish(0, "a")
    assert idle.has_rung()
    idle.watch(widget("e", 9))
    assert (idle.sent(), idle.drain()) == (list(room), [f"c:{name}" for name in "abcde" if name not in room])


def test_a_late_offer_counts_for_nothing_once_a_key_waits(idle):
    idle.store.queue.snapshot(for_offer=True)
    idle.store.queue.wake(["other:mgmt/ns/x"], "backlog", cause="test")
    idle.store.offers.make({"c": 3})
    idle.watch(widget("a", 2))
    assert idle.sent() == []


def test_a_plan_from_before_a_direct_dispatch_is_refused(idle):
    turn = idle.snapshot().turn
    idle.schedule()
    idle.watch(widget("a", 2))
    idle.store.queue.wake([item("b")], "fresh", cause="test")
    assert idle.store.queue.dispatch([queue.DispatchRequest("c", "fresh", "mgmt", 1)], turn=turn) == {}


def test_a_timer_that_is_due_before_the_next_snapshot_rings(idle):
    idle.watch(widget("a", 2))
    idle.finish(0, "a", after=0.1)
    assert idle.has_rung()


OBSTACLES = {
    "all paused": lambda idle: idle.command("HSET", idle.keys.meta, "pauses", '{"all": ""}'),
    "controller paused": lambda idle: idle.command("HSET", idle.keys.meta, "pauses", '{"controller/c": ""}'),
    "cluster paused": lambda idle: idle.command("HSET", idle.keys.meta, "pauses", '{"cluster/mgmt": ""}'),
    "member paused": lambda idle: idle.command("SADD", idle.keys.paused, "mgmt"),
    "left out": lambda idle: idle.gates.enter("--only-cluster edge", ["edge"], token="t"),
    "ceded": lambda idle: idle.gates.cede("c", "another"),
    "handed over": lambda idle: idle.gates.delay("c", 600),
    "stages": lambda idle: idle.store.routing.replace(Routes({"c": "r"}, {}), before=""),
    "recovery": lambda idle: idle.command("HSET", idle.keys.meta, "opens_at", 1e12),
    "suspect": lambda idle: idle.command("SADD", idle.keys.suspects, str(item("a"))),
    "worker gone": lambda idle: idle.store.heartbeats.leave(worker()),
    "already waits": lambda idle: idle.command(
        "ZADD", idle.keys.sub_queue("c", "backlog", "mgmt"), 1, str(item("a"))
    ),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_a_change_is_queued_if_anything_stands_in_its_way(idle, obstacle):
    OBSTACLES[obstacle](idle)
    idle.watch(widget("a", 2))
    assert (idle.sent(), idle.has_rung(), idle.drain()) == ([], True, ["c:a"])


@pytest.mark.parametrize("name", ["a\x1b[2J", 'a"b', "a\\", "<ticket>", "\u00e9"])
def test_a_list_and_a_name_that_is_not_plain_are_left_to_the_scheduler(idle, name):
    idle.watch(widget(name, 2))
    assert (idle.sent(), len(idle.drain())) == ([], 1)
    idle.schedule()
    assert json.loads(idle.command("GET", idle.keys.offer))["most_batches"] == {"c": 3}
    idle.list(3, widget(name, 2), widget("b", 3))
    assert (idle.sent(), idle.drain()) == ([], ["c:b"])


def test_a_broker_of_its_own_gets_no_offer():
    assert Store("redis://localhost:1", "test").offers.are_possible
    assert not Store("redis://localhost:1", "test", broker="redis://localhost:2").offers.are_possible
