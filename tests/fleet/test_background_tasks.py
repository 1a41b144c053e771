import threading

import pytest
from support.installation import eventually

from wireloom import Unreachable
from wireloom.fleet.registration.background_tasks import BackgroundTasks, TaskResult


@pytest.fixture
def gate():
    gate = threading.Event()
    yield gate
    gate.set()


def test_a_failure_is_retried_and_keeps_the_last_value():
    tasks, answers = BackgroundTasks(2, lambda: None), ["first", Unreachable("down"), "second"]

    def work():
        if isinstance(answer := answers.pop(0) if answers else "second", Exception):
            raise answer
        return answer

    def ask():
        return tasks.ask("a", "probe", None, work, every=0) or TaskResult()

    assert eventually(lambda: (outcome := ask()).error and outcome).value == "first"
    eventually(lambda: ask() == TaskResult("second"))


def test_new_inputs_wait_for_the_old_attempt_and_never_get_its_outcome(gate):
    tasks = BackgroundTasks(2, lambda: None)
    assert tasks.ask("a", "read", 1, gate.wait) is None
    assert tasks.ask("a", "read", 2, lambda: "new") is None
    gate.set()
    assert eventually(lambda: tasks.ask("a", "read", 2, lambda: "new")) == TaskResult("new")


def test_repeats_leave_room_for_a_first_attempt(gate):
    ended = threading.Semaphore(0)
    tasks = BackgroundTasks(2, ended.release)
    for subject in "ab":
        tasks.ask(subject, "probe", None, str, every=0)
        assert ended.acquire(timeout=10)
    for subject in "ab":
        tasks.ask(subject, "probe", None, gate.wait)
    assert eventually(lambda: tasks.ask("c", "probe", None, lambda: "new"), timeout=5)


def test_an_unexpected_error_is_reported_without_its_text():
    tasks = BackgroundTasks(2, lambda: None)
    outcome = eventually(lambda: tasks.ask("a", "read", None, lambda: {}["planted"]))
    assert str(outcome.error) == "an unexpected KeyError"
