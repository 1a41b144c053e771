"""Flower's pages of workers. Its own have controls and figures that mean nothing for our pool."""

import asyncio
import time
from typing import Any

from flower.views.workers import WorkersView, WorkerView

from .page import Page, Problem
from .worker_rows import Processes, running_tasks, worker_row, worker_rows

_LONGEST_INSPECTION = 2.0


class WorkersPage(Page, WorkersView):  # type: ignore[misc]
    async def get(self) -> None:
        if self.get_argument("json", False, type=bool):
            await WorkersView.get(self)
            return
        processes = await self.look(Processes)
        self.render("workers.html", workers=worker_rows(processes, self.history), others=processes.others)


class WorkerPage(Page, WorkerView):  # type: ignore[misc]
    async def get(self, name: str) -> None:
        stats = await self._stats(name)
        processes = await self.look(Processes)
        if name not in processes.names and name not in self.history.workers:
            raise Problem(404, f"No worker {name} is running, and Flower has heard of none since it started.")
        worker = worker_row(name, processes, self.history)
        tasks = await self.look(lambda situation: running_tasks(situation, processes, worker))
        self.render("worker.html", worker=worker, tasks=tasks, stats=stats)

    async def _stats(self, name: str) -> dict[str, Any]:
        """The worker's answer to this very request. Flower's own page shows the previous answer."""
        heard, asked = self.history.workers.data.get(name), time.time()
        if heard and heard.alive:
            await asyncio.wait([self.application.update_workers(name)], timeout=_LONGEST_INSPECTION)
        answers = self.application.workers.get(name, {})
        return answers.get("stats", {}) if answers.get("timestamp", 0) >= asked else {}
