"""Flower's list of tasks, its search and its page for one task, with each key's own result."""

import copy
from typing import Any

from flower.api.tasks import ListTasks
from flower.views import BaseHandler
from flower.views.tasks import TasksDataTable, TasksView, TaskView, visible_task_columns

from ...model.text import printable_lines
from ...store.broker.tasks import controller_of
from ..words import abridged
from .page import Page, Problem
from .task_history import Task, runs_of
from .task_search import as_query, plain_words, tasks_for, whole_keys

_KEYS_IN_A_ROW = 3
_ONLY_WHOLE_KEYS = "Only that very key was looked for. To find keys that begin so, put args: before it."


class _SearchesByKey(BaseHandler):  # type: ignore[misc]
    """Flower's handlers take the tasks from their application, so this request gets a copy of it."""

    search_argument: str

    def prepare(self) -> Any:
        self.words = plain_words(self.get_argument(self.search_argument, "", escape=False))
        self.application: Any = copy.copy(self.application)
        events = self.application.events = copy.copy(self.application.events)
        events.state = tasks_for(events.state, self.words)
        return super().prepare()


class TaskList(_SearchesByKey, ListTasks):  # type: ignore[misc]
    search_argument = "search"


class TasksTable(_SearchesByKey, TasksDataTable):  # type: ignore[misc]
    search_argument = "search[value]"

    def prepare(self) -> Any:
        self._history = self.application.events.state
        typed = self.get_argument(self.search_argument, "", escape=False)
        self.request.arguments[self.search_argument] = [as_query(typed).encode()]
        return super().prepare()

    def write(self, answer: Any) -> None:
        if isinstance(answer, dict):
            answer["recordsTotal"] = len(self._history.tasks)  # Flower has counted those of `tasks_for`.
            if not answer["recordsFiltered"] and whole_keys(self._history, self.words):
                answer["searchError"] = _ONLY_WHOLE_KEYS
        super().write(answer)

    def format_task(self, task: tuple[str, Task]) -> tuple[str, Task]:
        """Flower's script escapes HTML, but not a control character or a bidi override."""
        id, row = task[0], copy.copy(task[1])
        keys = sorted(runs_of(row), key=lambda key: -sum(word in key.lower() for word in self.words))
        row.args = "\n".join(abridged(keys, _KEYS_IN_A_ROW))
        row.result = printable_lines(row.result or row.exception or "", "")
        row.traceback = None  # The table has no such column.
        return id, row


class TasksPage(Page, TasksView):  # type: ignore[misc]
    def get(self) -> None:
        columns = [
            (name, "Keys" if name == "args" else heading)
            for name, heading in visible_task_columns(self.application.options.tasks_columns)
        ]
        self.render("task_list.html", columns=columns, time="time")


class TaskPage(Page, TaskView):  # type: ignore[misc]
    def get(self, task_id: str) -> None:
        if not (task := self.history.task(task_id)):
            most = self.history.max_tasks_in_memory
            raise Problem(404, f"Flower has no task {task_id}. It keeps the last {most:,} since it started.")
        runs = sorted(runs_of(task).items(), key=lambda pair: (not pair[1].has_failed, pair[0]))
        self.render("task.html", task=task, runs=runs, controller=controller_of(task.name or ""))
