"""The format of what is in Redis, and what the commands and /metrics make of it."""

import json
import re
import sys
import uuid
from typing import get_type_hints

import pytest
from support.installation import eventually
from support.store.bench import Bench, widget

from wireloom import cli
from wireloom.installation.lease_lock import FinalizerScope, Holder
from wireloom.observability.flower.overview import Overview
from wireloom.observability.metrics import Exporter
from wireloom.observability.situation import Situation
from wireloom.settings import StoreSettings
from wireloom.store import Store
from wireloom.store.inspect.run_history import LastRun, LastWrites
from wireloom.store.membership import heartbeats
from wireloom.store.membership.heartbeats import ControllerInfo, Heartbeat
from wireloom.store.membership.registry import Health, Member, Rejection, SecretRef
from wireloom.store.redis.connection import FORMAT
from wireloom.store.work_items import LastFailure
from wireloom.store.workqueue.queue import BatchLease, DispatchRequest
from wireloom.store.workqueue.tickets import Outcome

from . import later, redis_state
from .promises import IS_RECORDING, RECORDED, fields, keep

SNAPSHOT = RECORDED / f"redis-{FORMAT}.json"
ADVICE = "The first release refuses a field that it does not know: put new data under a new key or annotation"
RELEASED_FIELDS = {
    Heartbeat: "role id host pid slots controllers",
    ControllerInfo: "revision caches singleton concurrency",
    Member: "name secret labels identity paused warnings leaving",
    SecretRef: "namespace name uid version",
    Rejection: "name secret error",
    Health: "ready error",
    BatchLease: "controller lane cluster since worker started",
    LastFailure: "state error failures",
    LastRun: "at task cause",
    LastWrites: "at objects",
    Holder: "installation redis token",
    FinalizerScope: "api_version kind namespace labels home_only finalizer fields clusters only",
}


@pytest.fixture
def played(redis_server, monkeypatch):
    monkeypatch.setattr(heartbeats, "LIFETIME", 3600)
    return redis_state.play(redis_server.url).store


@pytest.fixture
def ask(redis_server, monkeypatch, capsys):
    def ask(store, line):
        place = f"--redis={redis_server.url}", f"--installation={name_of(store)}"
        monkeypatch.setattr(sys, "argv", ["wireloom", *line.split(), *place, "-o", "json"])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # which Typer replaces
        with pytest.raises(SystemExit) as end:
            cli.main()
        printed = capsys.readouterr()
        assert not end.value.code, printed.err
        return json.loads(printed.out)

    return ask


def name_of(store):
    return store.connection.installation


def test_what_is_written_has_the_recorded_format(played):
    written = redis_state.dump(played)
    if IS_RECORDING and not SNAPSHOT.exists():
        SNAPSHOT.write_text(json.dumps(written, indent=1) + "\n")
    assert_recorded_format(written)


def assert_recorded_format(written):
    recorded = json.loads(SNAPSHOT.read_text())
    known_keys = set(map(redis_state.form, recorded))  # No earlier release reads a key that is new.
    written = {key: value for key, value in written.items() if redis_state.form(key) in known_keys}
    assert redis_state.form(written) == redis_state.form(recorded), ADVICE


def test_the_snapshot_allows_a_new_key(played):
    with played.connection.commands() as redis:
        redis.hset(played.connection.keys.prefix + "of-a-later-release", "mgmt", '{"anything": 1}')
    assert_recorded_format(redis_state.dump(played))


@pytest.mark.parametrize("record", later.PLACES)
def test_the_snapshot_refuses_a_field_added_to(played, record):
    later.add_field(played, record)
    with pytest.raises(AssertionError, match=ADVICE):
        assert_recorded_format(redis_state.dump(played))


def test_the_steps_of_a_trail_have_only_the_released_fields(redis_url):
    """The snapshot's history leaves no trail."""
    bench = Bench(redis_url)
    bench.list(1)
    bench.watch(widget("w", 2))
    ticket, _ = bench.dispatch()
    [assignment] = bench.claim(ticket).assignments
    bench.store.tickets.settle(ticket, [Outcome(assignment.item, after=0, wrote=["something"])])
    [step] = redis_state.dump(bench.store)["v1:trail:c:mgmt/ns/w"]["list"]
    assert sorted(json.loads(step)) == ["cause", "hasty", "wrote"]


@pytest.mark.parametrize("record", RELEASED_FIELDS, ids=lambda record: record.__name__)
def test_a_released_record_has_the_released_fields(record):
    """This also catches a field that the snapshot's history would leave out."""
    assert " ".join(get_type_hints(record)) == RELEASED_FIELDS[record], ADVICE


def test_commands_and_metrics_ignore_what_a_later_release_has_added(played, ask, redis_server):
    def answers():
        lines = "cluster list", "status", "queue", "queue list", "why mgmt/ns/failing", "why mgmt/ns/reading"
        metrics = Exporter(StoreSettings(redis=redis_server.url, installation=name_of(played)))()
        shown = [
            [ask(played, line) for line in lines],
            sorted(metrics.splitlines()),
            Overview(Situation(played), "").keys,
        ]
        return re.sub(r"\d+(\.\d+)?(e-\d+)?", "0", str(shown))  # Times move on.

    before = answers()
    for record in later.PLACES:
        later.add_field(played, record)
    later.add_values(played)
    assert answers() == before


@pytest.mark.parametrize(
    "snapshot", sorted({SNAPSHOT, *RECORDED.glob("redis-*.json")}), ids=lambda path: path.name
)
def test_each_released_format_opens_whole(redis_server, ask, snapshot):
    store = Store(redis_server.url, f"test-{uuid.uuid4().hex[:8]}")
    redis_state.restore(store, json.loads(snapshot.read_text()))

    widgets = {one["metadata"]["name"]: one for one in ask(store, "get widgets --cluster mgmt")}
    assert sorted(widgets) == sorted([*redis_state.NAMES, "waiting"])
    assert widgets["large"]["spec"]["text"].count("compressed") == 200
    clusters = {one["name"]: one for one in ask(store, "cluster list")}
    assert (clusters["edge1"]["labels"], clusters["edge2"]["error"]) == ({"region": "eu"}, "it is empty")
    assert "maintenance" in str(ask(store, "status"))
    states = {one["key"].rpartition("/")[2]: (one["state"], one["error"]) for one in ask(store, "queue list")}
    assert states == {
        "failing": ("failing", "it broke"),
        "parked": ("parked", "it waits"),
        "running": ("waiting", ""),  # Its lease has expired.
        "timed": ("scheduled", ""),
        "waiting": ("waiting", ""),
    }
    assert store.queue.revisions("c") == ["old", "r"]
    assert "ns/absent" in str(ask(store, "why mgmt/ns/reading"))

    # Its workers are long gone, and new ones carry on.
    [ticket] = eventually(lambda: store.queue.snapshot().expired)
    store.connection.command("ZADD", store.connection.keys.deadlines, 2**40, ticket)
    assert [one["key"] for one in ask(store, "queue list --state running")] == ["mgmt/ns/running"]
    store.connection.command("ZADD", store.connection.keys.deadlines, 1, ticket)
    assert [item.key.name for item in store.queue.expire(ticket, error="its worker has gone")] == ["running"]
    store.queue.open_now()
    offered = store.queue.dispatch(
        [DispatchRequest("c", "fresh", "mgmt", 9)], turn=store.queue.snapshot().turn
    )
    assert "waiting" in [item.key.name for work_items in offered.values() for item in work_items]


def test_json_fields(played, ask):
    lines = "cluster list", "status", "queue", "queue list", "why mgmt/ns/failing", "why mgmt/ns/reading"
    found = [field for line in lines for field in fields(ask(played, line), line.partition(" mgmt")[0])]
    found += (f"get[].{name}" for name in ask(played, "get widgets --cluster mgmt")[0])
    keep("json", (line for line in found if ".labels." not in line))


def test_metrics(played, redis_server):
    text = Exporter(StoreSettings(redis=redis_server.url, installation=name_of(played)))()
    labelled = re.findall(r"^(\w+)\{(.*)\}", text, re.MULTILINE)
    labels = (f"{name} by {label}" for name, pairs in labelled for label in re.findall(r'(\w+)="', pairs))
    keep("metrics", [*re.findall(r"^# TYPE (.*)", text, re.MULTILINE), *labels])
