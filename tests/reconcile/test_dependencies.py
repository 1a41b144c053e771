"""What `ctx.use` gives, and when that is made and closed."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from structlog.testing import capture_logs
from support.installation import eventually

from wireloom import App, UsageError, WireloomError
from wireloom.reconcile.dependencies import Dependencies


@pytest.fixture
def dependencies():
    made = Dependencies(str)
    yield made
    made.close()


def get(dependencies, dependency, timeout=30):
    return dependencies.get(dependency, time.monotonic() + timeout)


def test_each_form_is_made_once_for_all_threads_and_closed_in_reverse_order(dependencies):
    app, steps = App(), []

    def yielding():
        steps.append("open plain")
        thread = threading.current_thread()
        yield 1
        steps.append(f"close plain {threading.current_thread() is thread}")

    async def yielding_async():
        steps.append("open async")
        task = asyncio.current_task()
        yield 2
        steps.append(f"close async {asyncio.current_task() is task}")

    async def returning_async():
        return 3

    for value, function in enumerate([yielding, yielding_async, returning_async, lambda: 4], 1):
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(get, [dependencies] * 8, [app.dependency(function)] * 8)) == {value}
    dependencies.close()
    assert steps == ["open plain", "open async", "close async True", "close plain True"]


def test_a_set_up_that_fails_gives_its_cause_and_is_tried_again(dependencies):
    answers = [ConnectionError("refused"), "client"]

    @App().dependency
    def service():
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        yield answer

    with pytest.raises(ConnectionError, match="refused"):
        get(dependencies, service)
    assert get(dependencies, service) == get(dependencies, service) == "client"


def test_a_set_up_that_hangs_is_tried_again_once_its_run_has_timed_out(dependencies):
    first, released = iter([True, False]), threading.Event()

    @App().dependency
    def service():
        if next(first):
            released.wait()
        return "client"

    with pytest.raises(WireloomError, match="service was not set up"):
        get(dependencies, service, timeout=0.05)
    assert get(dependencies, service) == "client"
    released.set()


def test_one_whose_own_task_crashes_is_logged_and_made_anew(dependencies):
    crash, numbers = threading.Event(), iter(range(2))

    async def reader():
        await asyncio.to_thread(crash.wait)
        raise OSError("lost")

    @App().dependency
    async def connection():
        async with asyncio.TaskGroup() as group:
            if (number := next(numbers)) == 0:
                group.create_task(reader())
            yield number

    assert get(dependencies, connection) == 0
    with capture_logs() as logged:
        crash.set()
        assert "OSError: lost" in eventually(lambda: logged)[0]["exception"]
    assert get(dependencies, connection) == 1


def test_mistakes_are_named(dependencies):
    app = App()
    with pytest.raises(UsageError, match="no arguments"):
        app.dependency(lambda ctx: None)

    @app.dependency
    @contextmanager
    def doubled():
        yield

    with pytest.raises(UsageError, match="remove its other decorator"):
        get(dependencies, doubled)
