"""A key that waits takes a thread, and one that computes takes a slot."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.api import CONFIG_MAP, ROOT
from support.installation import eventually
from support.rig import widget_operator
from support.runs import records
from wireloom.workers.batch import BatchRun
from wireloom.workers.cpu_watch import CpuWatch

from wireloom.store.workqueue.queue import DispatchRequest

APP = ROOT / "tests/apps/demanding.py"


def started(installation, action):
    return [one for one in records(installation, "start") if one.name.startswith(action)]


def queued(installation):
    return sum(sub_queue.depth for sub_queue in installation.store.queue.snapshot().sub_queues)


def assert_instant_keys_run(installation, home):
    home.widget("instant-widget")
    home.create(CONFIG_MAP, "instant-map")
    eventually(lambda: len(records(installation, "end")) == 2)


@pytest.mark.parametrize(
    ("options", "at_once"),
    [
        ({}, 64),
        ({"concurrency": 1}, 16),
        ({"concurrency": 2, "threads": 4, "pool": "threads"}, 8),
        ({"concurrency": 1, "threads": 4, "workers": 2}, 8),
    ],
)
def test_a_list_of_slow_keys_fills_every_thread_and_others_still_run(installation, home, options, at_once):
    for number in range(at_once + 6):
        home.widget(f"wait-{number}")
    installation.start_all(APP, **options)
    eventually(lambda: (len(started(installation, "wait")), queued(installation)) == (at_once, 6))
    assert_instant_keys_run(installation, home)
    assert len(started(installation, "wait")) == at_once
    (installation.folder / "go").touch()
    eventually(lambda: len(records(installation, "end")) == at_once + 8)
    assert len(started(installation, "wait")) == at_once + 6


@pytest.mark.parametrize(("limit", "at_once"), [(0, 8), (5, 5)])
def test_slow_keys_that_come_one_by_one_do_so_too_within_their_limit(installation, home, limit, at_once):
    installation.start_all(APP, concurrency=2, threads=4, test_limit=limit)
    for number in range(10):
        home.widget(f"wait-{number}")
        eventually(lambda number=number: len(started(installation, "wait")) == min(number + 1, at_once))
    eventually(lambda: queued(installation) == 10 - at_once)
    home.create(CONFIG_MAP, "instant")
    eventually(lambda: records(installation, "end"))
    assert len(started(installation, "wait")) == at_once


def test_keys_that_compute_in_every_slot_shut_no_other_out(installation, home):
    for number in range(3):
        home.widget(f"spin-{number}")
    installation.start_all(APP, concurrency=1)
    eventually(lambda: len(started(installation, "spin")) >= 2)  # One has the slot, and one the reserve.
    assert_instant_keys_run(installation, home)


def test_a_thread_that_computes_is_told_from_one_that_waits():
    watch, computed, over = CpuWatch(), threading.Event(), threading.Event()

    def key():
        watch.add_this_thread()
        while not computed.is_set():
            sum(range(100_000))
        over.wait()

    def is_computing():
        watch.look(ended=0)
        return watch.is_computing

    threading.Thread(target=key).start()
    try:
        eventually(is_computing)
        computed.set()
        eventually(lambda: not is_computing())
    finally:
        computed.set()
        over.set()


def test_a_batch_in_a_crowd_takes_its_slot_again_once_it_computes(start_rig, home):
    reports, may_compute, may_end = [], threading.Event(), threading.Event()

    def body(ctx, widget):
        may_compute.wait()
        while not may_end.is_set():
            sum(range(100_000))

    rig = start_rig(widget_operator(body)[0])
    home.widget("a")
    rig.catch_up()
    [waiting] = (snapshot := rig._survey()).sub_queues
    request = DispatchRequest("widget", waiting.lane, "mgmt", 1, threads=1, crowded=True)
    [ticket] = rig.store.queue.dispatch([request], turn=snapshot.turn)
    controller = rig.controller("widget")
    batch = BatchRun(rig.runtime, controller, rig._claim(controller, ticket), report=reports.append)

    def is_counted_as_waiting():
        is_waiting = bool(reports) and reports[-1].is_waiting
        rig.store.renewals.renew(rig._me.id, [ticket], waiting=[ticket] * is_waiting)
        return rig.store.queue.snapshot().loads[0].waiting

    with ThreadPoolExecutor() as pool:
        pool.submit(batch.run)
        try:
            eventually(is_counted_as_waiting)
            may_compute.set()
            eventually(lambda: not is_counted_as_waiting())
        finally:
            may_compute.set()
            may_end.set()


def test_a_run_can_use_a_process_pool(installation, home):
    home.widget("fork")
    installation.start_all(APP, concurrency=1)
    eventually(lambda: records(installation, "end"))
