"""Many keys that fail alike give a few records in full, and then counts."""

import logging
import threading

import pytest
from structlog.testing import capture_logs
from support.installation import eventually
from support.rig import widget_operator

from wireloom import TerminalError, logs

NAMES = [f"w{number}" for number in range(8)]


@pytest.fixture
def records():
    logs.repeats.flush()
    with capture_logs() as captured:
        yield captured
        logs.repeats.flush()


def failures(records):
    """For each record of a failed run, how many it stands for if it is a count."""
    logs.repeats.flush()
    return [one.get("repeats") for one in records if one["event"].startswith("reconcile ")]


def run_all(rig, home):
    for name in NAMES:
        home.widget(name)
    rig.catch_up()
    return [rig.run(item) for item in rig.take_due()]


@pytest.mark.parametrize(("error", "tracebacks"), [(KeyError, 3), (TerminalError, 0)])
def test_one_bug_is_logged_thrice_and_then_counted(start_rig, home, records, monkeypatch, error, tracebacks):
    def body(ctx, obj):
        raise error(obj["metadata"]["name"])

    monkeypatch.setattr(logs, "_COUNT_INTERVAL", 600)
    outcomes = run_all(start_rig(widget_operator(body)[0]), home)
    assert failures(records) == [None, None, None, 5]
    assert sum("exception" in one for one in records) == tracebacks
    assert all(one.item.key.name in one.last_failure.error for one in outcomes)


def test_the_keys_of_a_batch_that_meet_one_bug_share_a_traceback(start_rig, home, monkeypatch):
    def body(ctx, obj):
        raise TerminalError(obj["metadata"]["name"])

    for limit in "SLOW_KEY", "SLOW_BATCH":  # or a slow machine would split the batch
        monkeypatch.setattr(f"wireloom.workers.batch.{limit}", 600)
    rig = start_rig(widget_operator(body)[0])
    for name in NAMES:
        home.widget(name)
    rig.catch_up()
    [(key, text)] = {outcome.traceback for outcome in rig.settle()}
    assert text.endswith(f"TerminalError: {key.name}")


def test_another_bug_shows_at_once(start_rig, home, records):
    def body(ctx, obj):
        if obj["metadata"]["name"] == NAMES[-1]:
            raise KeyError("rare")
        raise KeyError("common")

    run_all(start_rig(widget_operator(body)[0]), home)
    shown = [one["error"] for one in records if "exception" in one]
    assert shown == ["KeyError: 'common'"] * 3 + ["KeyError: 'rare'"]


def test_timeouts_are_counted_too(start_rig, home, records, monkeypatch):
    monkeypatch.setattr(logs, "_COUNT_INTERVAL", 600)
    released = threading.Event()
    try:
        run_all(start_rig(widget_operator(lambda ctx, obj: released.wait(), timeout=0.2)[0]), home)
        assert failures(one for one in records if "abandoned" in one["event"]) == [None, None, None, 5]
    finally:
        released.set()


def test_the_last_count_comes_by_itself(records, monkeypatch):
    monkeypatch.setattr(logs, "_COUNT_INTERVAL", 0.01)
    repeats = logs.Repeats()
    for _ in range(50):
        repeats.log("cause", logging.ERROR, "it broke")
    eventually(lambda: sum(one.get("repeats", 1) for one in records) == 50)


def test_a_cause_that_makes_way_for_others_logs_its_count(records, monkeypatch):
    monkeypatch.setattr(logs, "_MOST_CAUSES", 2)
    repeats = logs.Repeats()
    for cause in "aaaabca":
        repeats.log(cause, logging.ERROR, "it broke")
    assert [one.get("repeats") for one in records] == [None] * 4 + [1, None, None]
    repeats.flush()
