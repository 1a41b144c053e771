"""Many processes with many controllers: they all start, and the Leases' traffic follows the controllers."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.api import WIDGET
from support.installation import eventually
from support.stamps import holders, leases

from wireloom import App
from wireloom.installation.guard import InstallationGuard
from wireloom.installation.lease_lock import LeaseLock
from wireloom.installation.startup import open_installation
from wireloom.local import RedisServer
from wireloom.model.errors import Unreachable, WireloomError
from wireloom.store.workqueue.dispatch_gates import DispatchGates

CONTROLLERS = 100


@pytest.fixture(scope="module")
def other_redis():
    with RedisServer() as server:
        yield server.url


@pytest.fixture
def calls(monkeypatch):
    """The reads and writes of Leases, as (verb, LeaseLock). Each takes the 100 ms of a distant cluster."""
    made = []

    def counted(verb, call):
        def distant(lease_lock, *args):
            made.append((verb, lease_lock))
            time.sleep(0.1)
            return call(lease_lock, *args)

        return distant

    for verb in "read", "write":
        monkeypatch.setattr(LeaseLock, verb, counted(verb, getattr(LeaseLock, verb)))
    return made


def guard_of(installation, role, controllers=CONTROLLERS, **options):
    app = App()
    for number in range(controllers):
        app.controller(WIDGET, name=f"c{number}")(lambda ctx, key: None)
    settings = installation.settings(**options)
    return InstallationGuard(role, settings, *open_installation(settings, [app]))


def start_together(*guards):
    """Returns each one's error, or None."""
    with ThreadPoolExecutor(len(guards)) as pool:
        return [start.exception() for start in [pool.submit(guard.obtain) for guard in guards]]


def test_processes_that_start_together_share_the_writing(installation, calls):
    guards = [guard_of(installation, role) for role in ["watcher"] * 2 + ["worker"] * 4]
    assert start_together(*guards) == [None] * 6
    assert len(leases(installation)) == CONTROLLERS + 1
    assert Counter(verb for verb, _ in calls)["write"] < 3 * CONTROLLERS


def test_of_two_installations_that_start_together_one_gets_every_lease(installation, other_redis, calls):
    errors = start_together(
        guard_of(installation, "worker"), guard_of(installation, "worker", redis=other_redis)
    )
    [refusal] = filter(None, errors)
    assert isinstance(refusal, WireloomError)
    assert "--take-over" in str(refusal)
    assert len(holders(installation)) == 1


def test_a_take_over_gets_every_lease_from_a_holder_that_renews_them(installation, other_redis, calls):
    old, done = guard_of(installation, "worker"), threading.Event()
    old.obtain()
    before = holders(installation)

    def renew():
        while not done.wait(0.5):
            old._keep()

    with ThreadPoolExecutor() as pool:
        renewing = pool.submit(renew)
        errors = start_together(guard_of(installation, "worker", redis=other_redis, take_over=True))
        done.set()
    renewing.result()
    old._keep()
    assert errors == [None]
    assert holders(installation).isdisjoint(before)
    assert len(DispatchGates(installation.store.connection).ceded()) == CONTROLLERS


def test_one_process_keeps_the_leases_and_another_steps_in_when_it_cannot(installation, calls, monkeypatch):
    def keepers(*guards):
        calls.clear()
        for guard in guards:
            guard._keep()
        return {lease_lock for _, lease_lock in calls}

    def away():
        raise Unreachable("the home cluster is away")

    workers = [guard_of(installation, "worker", controllers) for controllers in (3, 5, 5)]
    watcher = guard_of(installation, "watcher", 5)
    start_together(watcher, *workers)
    keepers(*workers)
    eventually(lambda: keepers(watcher, *workers) == {watcher._elector._lease_lock})
    assert Counter(verb for verb, _ in calls)["write"] <= 6

    monkeypatch.setattr(watcher._elector._lease_lock, "read", away)
    eventually(lambda: keepers(watcher, *workers) and any(verb == "write" for verb, _ in calls))
