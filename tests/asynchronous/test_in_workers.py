"""Async keys, dependencies and throttles in real workers."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.api import CONFIG_MAP, ROOT
from support.installation import eventually
from support.runs import records

from wireloom.store.inspect.reports import Reports

APP = ROOT / "tests/asynchronous/awaiting.py"

pytestmark = pytest.mark.system


def queued(installation):
    return sum(sub_queue.depth for sub_queue in installation.store.queue.snapshot().sub_queues)


def last_failures(installation):
    return {
        item.key.name: one for item, one in Reports(installation.store.connection).last_failures().items()
    }


def test_a_default_worker_carries_a_thousand_waiting_keys_without_a_thread_for_each(installation, home):
    *_, worker = installation.start_all(APP)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(home.widget, (f"wait-{number}" for number in range(1000))))
    started = eventually(lambda: len(found := records(installation, "start")) == 1000 and found)
    processes = {one.worker for one in started}
    assert sum(len(list(Path("/proc", pid, "task").iterdir())) for pid in processes) < 800
    home.create(CONFIG_MAP, "plain")
    eventually(lambda: records(installation, "end", "plain"))
    (installation.folder / "go").touch()
    eventually(lambda: len(records(installation, "end")) == 1001)
    assert len(records(installation, "start")) == 1000

    worker.stop()
    for event in ("opened", "closed"):
        assert sorted(one.worker for one in records(installation, event)) == sorted(processes)


def test_coroutines_are_limited_and_leave_the_threads_free(installation, home):
    for number in range(12):
        home.widget(f"wait-{number}")
    installation.start_all(APP, concurrency=1, threads=2, coroutines=8)
    eventually(lambda: (len(records(installation, "start")), queued(installation)) == (8, 4))
    home.create(CONFIG_MAP, "plain")
    eventually(lambda: records(installation, "end", "plain"))
    assert len(records(installation, "start")) == 8


def test_a_retry_meets_nothing_of_the_run_that_timed_out(installation, home):
    installation.start_all(APP, concurrency=1, test_timeout=1)
    for names, processes in ((["child", "thread"], 1), (["stubborn"], 2)):
        for name in names:
            home.widget(name)
            eventually(lambda name=name: len(records(installation, "start", name)) > 1)
            assert records(installation, "spawned", name)
            assert "timed out" in last_failures(installation)[name].error
        starts = records(installation, "start")
        assert {one.seen for one in starts} == {"0"}
        assert len({one.worker for one in starts}) == processes


@pytest.mark.parametrize(("seconds", "closes"), [(1.6, True), (600, False)])
def test_a_worker_that_stops_while_keys_wait_closes_its_dependencies_or_says_so(
    installation, home, seconds, closes
):
    *_, worker = installation.start_all(APP, concurrency=1, grace_period=8, test_closing=seconds)
    home.widget("wait")
    eventually(lambda: records(installation, "start"))
    worker.stop()
    assert bool(records(installation, "closed")) == closes
    assert ("a dependency has not closed in time" in worker.output()) != closes


def test_the_many_keys_of_a_process_that_has_died_run_in_groups_and_the_culprit_is_found(installation, home):
    for number in range(80):
        home.widget(f"wait-{number}")
    installation.start_all(APP, concurrency=1)
    eventually(lambda: len(records(installation, "start")) == 80)
    home.widget("crash")
    eventually(lambda: len(records(installation, "start")) >= 81 + 20)  # Only four would, each alone.
    (installation.folder / "go").touch()
    eventually(lambda: len(records(installation, "end")) == 80 and last_failures(installation))
    assert last_failures(installation).keys() == {"crash"}


def test_new_keys_pass_over_a_blocked_event_loop_and_the_log_names_the_line(installation, home):
    *_, worker = installation.start_all(APP, concurrency=1)
    home.widget("block")
    eventually(lambda: "async code blocks the event loop" in worker.output())
    assert "awaiting.py:" in worker.output()
    home.widget("instant")
    [ended] = eventually(lambda: records(installation, "end"))
    assert ended.worker != records(installation, "start", "block")[0].worker


def test_keys_that_wait_for_a_throttle_are_parked_on_all_workers(installation, home):
    installation.start_all(APP, workers=2, concurrency=1)
    for number in range(5):
        home.widget(f"throttled-{number}")
        home.create(CONFIG_MAP, f"throttled-{os.urandom(4).hex()}")
    eventually(lambda: len(last_failures(installation)) == 9 and not installation.store.queue.tickets())
    assert {one.state for one in last_failures(installation).values()} == {"parked"}
    assert len(records(installation, "end")) == 1
