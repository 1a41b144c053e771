"""A key that fails tells its object's owner."""

import base64
import itertools
import threading

from support.api import SECRET, WIDGET
from support.rig import widget_operator, writes_served

from wireloom import Key, Kind
from wireloom.model.events import EVENT, EVENT_BURST
from wireloom.store.work_items import WorkItem


def start(start_rig, home, body, **options):
    home.widget("a")
    rig = start_rig(widget_operator(body, **options)[0])
    rig.catch_up()
    return lambda: rig.run(WorkItem("widget", Key("mgmt", home.namespace, "a")))


def events(home):
    return [one for one in home.list(EVENT) if one["involvedObject"]["kind"] == WIDGET.kind]


def test_the_warning_has_the_redacted_cause_and_retries_send_nothing(start_rig, home, monkeypatch):
    monkeypatch.setattr("wireloom.reconcile.failure_log._EVENT_RENEWAL", 1e12)
    home.create(SECRET, "login", stringData={"password": "correct horse battery"})

    def body(ctx, widget):
        raise ValueError(f"refused {base64.b64decode(ctx.get(SECRET, 'login')['data']['password']).decode()}")

    run = start(start_rig, home, body, reads=[SECRET])
    run()
    [event] = events(home)
    assert (event["type"], event["reason"]) == ("Warning", "ReconcileFailed")
    assert event["message"] == "ValueError: refused [redacted]"
    assert event["involvedObject"]["uid"] == home.get(WIDGET, "a")["metadata"]["uid"]
    before = writes_served(home, ["events"])
    assert run().last_failure.failures == 2
    assert writes_served(home, ["events"]) == before

    monkeypatch.setattr("wireloom.reconcile.failure_log._EVENT_RENEWAL", 1)
    run()
    assert [one["count"] for one in events(home)] == [2]


def test_errors_that_differ_each_time_stay_within_the_limit(start_rig, home):
    numbers = itertools.count()
    run = start(start_rig, home, lambda ctx, widget: {}[next(numbers)])
    for _ in range(EVENT_BURST + 5):
        run()
    assert len(events(home)) == EVENT_BURST


def test_a_timeout_is_told_by_the_retry(start_rig, home):
    released = threading.Event()
    run = start(start_rig, home, lambda ctx, widget: released.wait(), timeout=1)
    run()
    released.set()
    assert run().last_failure is None
    assert [one["message"] for one in events(home)] == ["timed out after 1 s"]


def test_a_parked_key_has_not_failed(start_rig, home):
    unserved = Kind("example.com/v1", "Unserved")
    run = start(start_rig, home, lambda ctx, widget: ctx.get(unserved, "x"), reads=[unserved])
    assert run().last_failure.state == run().last_failure.state == "parked"
    assert events(home) == []
