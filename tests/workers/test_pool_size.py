"""A pool has as many processes as can be of use."""

from types import SimpleNamespace

import pytest
from wireloom.workers import pool

from wireloom.settings import WorkerSettings


@pytest.mark.parametrize(
    ("cores", "options", "sizes"),
    [
        (16, {}, (2, 4)),
        (3, {}, (2, 3)),
        (1, {}, (2, 2)),
        (None, {}, (2, 2)),
        (16, {"concurrency": 1}, (1, 1)),
        (1, {"threads": 1}, (4, 4)),
        (16, {"pool": "threads"}, (1, 1)),
    ],
)
def test_its_first_and_largest_size(monkeypatch, cores, options, sizes):
    monkeypatch.setattr(pool.os, "cpu_count", lambda: cores)
    assert pool._sizes(WorkerSettings(**options)) == sizes


class ReadyProcess:
    is_ready, is_ending, is_isolating, has_stuck_run, clusters = True, False, False, False, ()

    def __init__(self, _worker, _siblings):
        self.tasks, self.pid = {}, id(self)

    def frozen_for(self, _now):
        return 0

    def start(self, task):
        self.tasks[task.ticket] = task


def test_it_grows_only_once_a_batch_must_share_a_process_with_one_in_a_slot(monkeypatch):
    monkeypatch.setattr(pool.os, "cpu_count", lambda: 3)
    monkeypatch.setattr(pool, "PoolProcess", ReadyProcess)
    worker = SimpleNamespace(id="worker", settings=WorkerSettings(concurrency=8), health=None, store=None)
    growing, sizes = pool.Pool(worker, {"c": False}), []
    for number in range(7):
        growing._resize(0)
        sizes.append(len(growing.pids))
        growing.submit(f"ticket-{number}.1", "c", "mgmt", print)
    assert sizes == [2, 2, 2, 3, 3, 3, 3]
