"""Flower's memory of tasks, fed with events by hand."""

import json
import time
from urllib.parse import unquote

import pytest

from wireloom.observability.flower import links
from wireloom.observability.flower.task_history import TaskHistory, runs_of
from wireloom.observability.flower.task_search import plain_words, tasks_for
from wireloom.observability.flower.trends import Trends
from wireloom.store.broker.run_results import HANDED_BACK, RECONCILED, RunResult, event_fields
from wireloom.store.inspect.reports import Backlog

FIRST = RunResult("failing", "ValueError: rack 10", "Traceback: line 7")
SECOND = RunResult("failing", "ValueError: rack 11", same_bug_as="a/ns/qa-10")


@pytest.fixture
def history():
    return TaskHistory(Trends(), max_tasks_in_memory=100)


def hear(history, type, id, **fields):
    now = time.time()
    event = {"type": type, "uuid": id, "hostname": "w", "timestamp": now, "local_received": now, "clock": 1}
    history.event(json.loads(json.dumps(event | fields)))


def begin(history, id, keys):
    hear(history, "task-received", id, name="reconcile.widget", args=" ".join(keys))
    hear(history, "task-started", id)


def run(history, id, runs):
    begin(history, id, runs)
    fields = event_fields(runs)
    hear(history, "task-failed" if fields["exception"] else "task-succeeded", id, **fields)


def found(history, query):
    state = tasks_for(history, plain_words(query))
    ids = state.search_engine.search(state.tasks, query).task_ids
    return {id: (state.tasks[id].state, state.tasks[id].args) for id in ids}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("a/ns/qa-1", {"mixed": ("SUCCESS", "a/ns/qa-1")}),
        ("A/NS/QA-1", {"mixed": ("SUCCESS", "a/ns/qa-1")}),
        ("a/ns/qa-1 state:FAILURE", {}),
        ("a/ns/qa-11", {"mixed": ("FAILURE", "a/ns/qa-11")}),
        ("a/ns/qa-1 OR a/ns/qa-2", {"mixed": ("SUCCESS", "a/ns/qa-1 a/ns/qa-2")}),
        ("a/ns/qa", {}),
        ("aa/ns/qa-", {"other": ("SUCCESS", "aa/ns/qa-1")}),
        ("qa-2", {"mixed": ("SUCCESS", "a/ns/qa-2")}),
        ('"rack 11"', {"mixed": ("FAILURE", "a/ns/qa-11")}),
        ("a/ns/qa-11:", {"mixed": ("FAILURE", "a/ns/qa-11")}),
        ("apps/v1/Deployment", {"other": ("FAILURE", "a/ns/qa-12")}),
        ("args:a/ns/qa-12", {"other": ("FAILURE", "a/ns/qa-12 a/ns/qa-1 aa/ns/qa-1")}),
    ],
)
def test_a_search_gives_the_results_of_the_keys_that_it_asks_for(history, query, expected):
    fine = dict.fromkeys(["a/ns/qa-1", "a/ns/qa-2"], RECONCILED)
    run(history, "mixed", fine | {"a/ns/qa-10": FIRST, "a/ns/qa-11": SECOND})
    about_qa_1 = RunResult("terminal", "the apps/v1/Deployment a/ns/qa-1 is in the way")
    run(history, "other", {"a/ns/qa-12": about_qa_1, "a/ns/qa-1": HANDED_BACK, "aa/ns/qa-1": RECONCILED})
    assert found(history, query) == expected
    assert history.task("mixed").state == "FAILURE"


@pytest.mark.parametrize(
    "name", ["system:node", "a b", 'say "hi" (twice)', "back\\slash", "a OR b", "ü+%20&#"]
)
def test_the_link_to_a_keys_tasks_finds_them_whatever_its_name(history, name):
    key = f"a//{name}"
    run(history, "one", {"a//before": RECONCILED, key: RECONCILED, f"{key}0": FIRST})
    query = "name:" + unquote(links.tasks_of_controller("widget", key).removeprefix("/tasks?name="))
    assert found(history, query) == {"one": ("SUCCESS", key)}


def test_a_key_that_shares_a_traceback_has_it_when_it_is_shown_alone(history):
    run(history, "one", {"a/ns/qa-10": FIRST, "a/ns/qa-11": SECOND})
    assert history.task("one").traceback == "Traceback: line 7"
    alone = tasks_for(history, ["a/ns/qa-11"]).tasks["one"]
    assert alone.traceback == "The same lines failed for a/ns/qa-10:\nTraceback: line 7"


def test_the_failure_of_a_worker_with_one_result_for_a_task_is_put_on_no_key(history):
    begin(history, "one", ["a/ns/x", "a/ns/y"])
    hear(history, "task-failed", "one", exception="ReconcileFailed('a/ns/y: no')")
    assert {run.state for run in runs_of(history.task("one")).values()} == {"unknown"}


def test_a_task_without_a_lease_is_lost_unless_its_last_event_comes(history):
    for id in "leased", "dead", "late":
        begin(history, id, ["a/ns/x"])
    history.close_lost_tasks({"leased"})
    assert len(found(history, "state:STARTED")) == 3
    history.close_lost_tasks({"leased"})
    hear(history, "task-succeeded", "late", **event_fields({"a/ns/x": RECONCILED}))
    states = {id: state for id, (state, _) in found(history, "").items()}
    assert states == {"leased": "STARTED", "dead": "LOST", "late": "SUCCESS"}
    assert list(found(history, "state:LOST")) == ["dead"]


def test_a_trend_has_the_last_ten_minutes_of_one_controller():
    trends = Trends()
    trends.note_runs(1000, "widget", [RECONCILED, FIRST, HANDED_BACK])
    trends.note_runs(1010, "other", [RECONCILED])
    for depths in (30, 10), (5,):
        trends.note_backlog(1010, [Backlog("widget", "fresh", "a", depth, 0) for depth in depths])
    trend = trends.of("widget", 1019)
    assert (trend.runs[-2:], trend.failures[-2:], trend.backlog[-2:]) == ([2, 0], [1, 0], [0, 40])
    trend = trends.of("widget", 1600)
    assert (sum(trend.runs), trend.backlog[0]) == (0, 40)
