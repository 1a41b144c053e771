"""Searching tasks by key. Flower's search knows only a task's text, and one state for all its keys."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from flower.events import EventsState
from flower.utils.search import QuerySyntaxError, Term, parse_query

from ...store.broker.run_results import HANDED_BACK, RunResult
from .task_history import TaskHistory, narrowed, runs_of

_WHOLE_KEY = re.compile(r"[^/\s]+/[^/\s]*/[^/]+")


def tasks_for(history: TaskHistory, query: str) -> EventsState:
    """The tasks for Flower to search, each with only the keys that the query's plain words ask for.

    A word that is a whole key leaves that key's own runs, and so not those of a key with a longer name.
    """
    try:
        words = [word.casefold() for word in _plain_words(parse_query(query))]
    except QuerySyntaxError:  # Flower's handler will say what is wrong.
        return history
    if not words:
        return history
    whole_keys = set(filter(_WHOLE_KEY.fullmatch, words))
    state = EventsState(max_tasks_in_memory=history.max_tasks_in_memory)
    for id, task in history.tasks.data.items():
        text = f"{task.args} {getattr(task, 'runs', '')}".casefold()
        present = [word for word in whole_keys or words if word in text]
        runs = runs_of(task) if present else {}
        keys = _own_runs(runs, whole_keys) if whole_keys else _runs_with(runs, present)
        if keys or not whole_keys:
            state.tasks[id] = narrowed(task, runs, keys) if 0 < len(keys) < len(runs) else task
    state.search_engine.rebuild(state.tasks.data.items())
    return state


def _plain_words(expression: Any) -> Iterator[str]:
    if isinstance(expression, Term) and not expression.field:
        yield expression.value
    for child in getattr(expression, "children", ()):
        yield from _plain_words(child)


def _own_runs(runs: Mapping[str, RunResult], keys: set[str]) -> set[str]:
    return {key for key, run in runs.items() if key.casefold() in keys and run != HANDED_BACK}


def _runs_with(runs: Mapping[str, RunResult], words: Sequence[str]) -> set[str]:
    texts = {key: f"{key} {run.error}".casefold() for key, run in runs.items()}
    return {key for key, text in texts.items() if all(word in text for word in words)}
