"""Searching tasks by key. Flower's search knows only a task's text, and one state for all its keys."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from flower.events import EventsState
from flower.utils.search import SEARCH_FIELDS, QuerySyntaxError, Term, parse_query

from ...model.text import printable
from ...store.broker.run_results import HANDED_BACK
from .task_history import Task, TaskHistory, narrowed, runs_of

_WHOLE_KEY = re.compile(r"[^/\s]+/[^/\s]*/[^/]*[^/.-]")  # A hyphen or a dot at the end makes it a prefix.


def as_phrase(text: str) -> str:
    """The query that finds this very text."""
    return '"{}"'.format(printable(text).replace("\\", "\\\\").replace('"', '\\"'))


def as_query(typed: str) -> str:
    """Text that Flower would refuse, such as an error with a short word in it, is searched as a phrase."""
    try:
        parse_query(typed)
    except QuerySyntaxError:
        if not any(f"{field}:" in typed.lower() for field in SEARCH_FIELDS):
            return as_phrase(typed)
    return typed


def plain_words(query: str) -> list[str]:
    """Its terms that name no field, in lower case. Flower's handlers say what is wrong with a bad query."""
    with suppress(QuerySyntaxError):
        return [word.lower() for word in _plain_terms(parse_query(query))]
    return []


def _plain_terms(expression: Any) -> Iterator[str]:
    if isinstance(expression, Term) and not expression.field:
        yield expression.value
    for child in getattr(expression, "children", ()):
        yield from _plain_terms(child)


def whole_keys(history: TaskHistory, words: list[str]) -> set[str]:
    """A word such as apps/v1/Deployment looks like a key too, but begins with no task's cluster."""
    clusters = {word: f" {word.partition('/')[0]}/" for word in words if _WHOLE_KEY.fullmatch(word)}
    tasks = history.tasks.data.values()
    return {
        word.removesuffix(":")  # as it is in front of an error
        for word, cluster in clusters.items()
        if any(cluster in f" {task.args}".lower() for task in tasks)
    }


def tasks_for(history: TaskHistory, words: list[str]) -> EventsState:
    """The tasks for Flower to search, with the state and result of the keys that the words ask for."""
    if not words:
        return history
    keys = whole_keys(history, words)
    state = EventsState(max_tasks_in_memory=history.max_tasks_in_memory)
    for id, task in history.tasks.data.items():
        if part := _runs_of_keys(task, keys) if keys else _runs_with_words(task, words):
            state.tasks[id] = part
    state.search_engine.rebuild(state.tasks.data.items())
    return state


def _runs_of_keys(task: Task, keys: set[str]) -> Task | None:
    """None unless one of these very keys ran in the task. Flower would also match a longer name."""
    if not any(key in (task.args or "").lower() for key in keys):
        return None
    runs = runs_of(task)
    own = {key for key, run in runs.items() if key.lower() in keys and run != HANDED_BACK}
    return narrowed(task, runs, own) if own else None


def _runs_with_words(task: Task, words: list[str]) -> Task:
    if not getattr(task, "runs", ""):  # All its keys have the task's own result.
        return task
    whole = f"{task.args} {task.runs}".lower()
    if not (present := [word for word in words if word in whole]):
        return task
    runs = runs_of(task)
    matching = set(runs)
    for word in present:
        matching = {key for key in matching if word in key.lower() or word in runs[key].error.lower()}
    return narrowed(task, runs, matching) if 0 < len(matching) < len(runs) else task
