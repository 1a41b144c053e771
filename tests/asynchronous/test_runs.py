"""Async reconcilers have the guarantees of plain ones, also when they gather their calls."""

import asyncio
import sys
import threading
import time

import pytest
import structlog
from support.api import CONFIG_MAP, SECRET, WIDGET, manifest
from support.installation import eventually

from wireloom import App, Key, Kind, Requeue, TerminalError, Views
from wireloom.store.work_items import WorkItem

UNSERVED = Kind("example.com/v1", "Unserved")


@pytest.fixture
def run_once(installation, start_rig, home):
    """Run `await body(ctx, widget)` for one Widget, and return the outcome."""

    def run(body, *, members=(), **options):
        app = App()

        @app.controller(WIDGET, **options)
        async def widget(ctx, key):
            return await body(ctx, await ctx.get(WIDGET, key))

        home.widget("a")
        run.rig = start_rig(app, members=members)
        run.rig.catch_up()
        return run.rig.run(WorkItem("widget", Key("mgmt", home.namespace, "a")))

    return run


async def until_cancelled(ended):
    try:
        await asyncio.Event().wait()
    finally:
        await asyncio.sleep(0)
        ended.append("cancelled")


def test_gathered_writes_to_several_clusters_all_land(run_once, home, edge):
    async def body(ctx, widget):
        assert structlog.contextvars.get_contextvars()["controller"] == "widget"
        children = [manifest(CONFIG_MAP, f"child-{n}", home.namespace, data={"n": str(n)}) for n in range(12)]
        await asyncio.gather(
            ctx.patch_status(widget, {"observedGeneration": 1}),
            *(there.apply(one, owner=widget) for one in children for there in (ctx, ctx.cluster("edge1"))),
        )
        return Requeue(after=30)

    outcome = run_once(body, members=["edge1"], owns=[CONFIG_MAP])
    assert (outcome.last_failure, outcome.after) == (None, 30)
    for api in (home, edge):
        assert sum(one["metadata"]["name"].startswith("child") for one in api.list(CONFIG_MAP)) == 12
    stored = home.get(WIDGET, "a")
    assert stored["status"] == {"observedGeneration": 1}
    assert stored["metadata"]["annotations"] == {"wireloom.io/widget-children": "edge1"}


def test_gathered_calls_are_made_side_by_side(run_once):
    everyone = threading.Barrier(20, timeout=30)

    async def body(ctx, widget):
        await asyncio.gather(*(ctx.run_sync(lambda _: everyone.wait()) for _ in range(20)))

    assert run_once(body).last_failure is None


async def _gathering(read, other):
    await asyncio.gather(other, read, return_exceptions=True)


async def _in_a_group(read, other):
    async with asyncio.TaskGroup() as group:
        group.create_task(other)
        group.create_task(read)


async def _catching_everything(read, other):
    task = asyncio.create_task(other)
    try:
        await read
    except Exception:
        task.cancel()


@pytest.mark.parametrize("wait", [_gathering, _in_a_group, _catching_everything])
def test_an_unknown_read_parks_the_key_however_it_is_awaited(run_once, wait):
    steps = []

    async def body(ctx, widget):
        await wait(ctx.get(UNSERVED, "x"), until_cancelled(steps))
        steps.append("went on")

    assert run_once(body, reads=[UNSERVED]).last_failure.state == "parked"
    assert steps == ["cancelled"]


def test_a_call_on_one_of_the_operators_threads_parks_the_key_too(run_once):
    steps = []

    async def body(ctx, widget):
        plain = await ctx.run_sync(lambda plain: plain)
        await _gathering(asyncio.to_thread(plain.get, UNSERVED, "x"), until_cancelled(steps))
        steps.append("went on")

    assert run_once(body, reads=[UNSERVED]).last_failure.state == "parked"
    assert steps == ["cancelled"]


def test_an_error_cancels_the_other_tasks_and_waits_for_them_and_for_threads(run_once):
    steps, began, cancelled = [], threading.Event(), threading.Event()

    def blocking():
        began.set()
        cancelled.wait(30)
        steps.append("thread ended")

    async def on_thread():
        try:
            await asyncio.to_thread(blocking)
        finally:
            cancelled.set()

    async def fail():
        await asyncio.to_thread(began.wait)
        raise ValueError("no")

    async def body(ctx, widget):
        await asyncio.gather(on_thread(), until_cancelled(steps), fail())

    assert run_once(body).last_failure.error == "ValueError: no"
    assert sorted(steps) == ["cancelled", "thread ended"]


def test_a_run_lasts_until_its_tasks_have_ended_and_fails_with_them(run_once, home):
    tasks = []

    async def later(ctx, widget):
        await ctx.patch_status(widget, {"observedGeneration": 1})
        raise ValueError("late")

    async def body(ctx, widget):
        tasks.append(asyncio.create_task(later(ctx, widget)))

    assert run_once(body).last_failure.error == "ValueError: late"
    assert home.get(WIDGET, "a")["status"] == {"observedGeneration": 1}


@pytest.mark.parametrize("looks", [False, True])
def test_an_error_of_a_task_fails_the_run_unless_the_reconciler_has_looked_at_it(run_once, looks):
    async def fail():
        raise ValueError("no")

    async def body(ctx, widget):
        [task], _ = await asyncio.wait([asyncio.create_task(fail())])
        if looks:
            task.exception()

    failure = run_once(body).last_failure
    assert (failure and failure.error) == (None if looks else "ValueError: no")


def test_the_task_of_a_library_outlives_the_run_that_happened_to_start_it(run_once):
    library = {"__name__": "a_client", "asyncio": asyncio}
    source = "def connect(): return asyncio.create_task(asyncio.Event().wait())"
    exec(compile(source, "/venv/site-packages/a_client.py", "exec"), library)
    readers = []

    async def body(ctx, widget):
        readers.append(library["connect"]())
        raise ValueError("no")

    assert run_once(body).last_failure.error == "ValueError: no"
    assert not readers[0].done()
    readers[0].get_loop().call_soon_threadsafe(readers[0].cancel)


def test_a_timeout_cancels_the_task_and_says_where_it_waited(run_once):
    steps = []

    async def body(ctx, widget):
        await until_cancelled(steps)

    error = run_once(body, timeout=1.5).last_failure.error
    assert error == f"timed out after 1.5 s, at test_runs.py:{until_cancelled.__code__.co_firstlineno + 2}"
    eventually(lambda: steps == ["cancelled"])


def test_the_clean_up_of_a_run_that_has_timed_out_can_use_a_dependency(run_once):
    steps = []
    service = App().dependency(lambda: steps)

    async def body(ctx, widget):
        await ctx.use(service)
        try:
            await asyncio.Event().wait()
        finally:
            (await ctx.use(service)).append("unlocked")

    run_once(body, timeout=1.5)
    eventually(lambda: steps == ["unlocked"])


def test_turns_that_were_missed_while_the_loop_stalled_do_not_come_at_once(run_once):
    turns = []

    async def call(ctx):
        await ctx.throttle("service", per_second=5)
        turns.append(time.monotonic())
        if len(turns) == 1:
            time.sleep(1.1)

    async def body(ctx, widget):
        await asyncio.gather(*(call(ctx) for _ in range(5)))

    assert run_once(body).last_failure is None
    assert turns[-1] - turns[1] > 0.4


async def _terminal_in_a_group(ctx, widget):
    async def refuse():
        raise TerminalError("too large")

    async with asyncio.TaskGroup() as group:
        group.create_task(refuse())


async def _exit(ctx, widget):
    sys.exit(3)


async def _forget_a_write(ctx, widget):
    ctx.patch_status(widget, {"observedGeneration": 1})


async def _forget_a_read(ctx, widget):
    ctx.get(WIDGET, "a")["spec"]


async def _plain_with(ctx, widget):
    with ctx.kubeconfig():
        pass


async def _called_dependency(ctx, widget):
    await ctx.use(App().dependency(list)())


async def _views(ctx, widget):
    Views(ctx)


async def _stop_iteration(ctx, widget):
    await ctx.run_sync(lambda _: next(iter([])))


def test_each_mistake_fails_only_its_own_key_and_is_named(start_rig, home):
    app = App()
    expected = {
        _terminal_in_a_group: ("terminal", "TerminalError: too large"),
        _exit: ("failing", "SystemExit: 3"),
        _forget_a_write: ("failing", "ctx.patch_status was called but not awaited"),
        _forget_a_read: ("failing", "ctx.get was called but not awaited"),
        _plain_with: ("failing", "async with ctx.kubeconfig"),
        _called_dependency: ("failing", "write ctx.use(list)"),
        _views: ("failing", "ctx.run_sync"),
        _stop_iteration: ("failing", "StopIteration"),
    }

    @app.controller(WIDGET)
    async def widget(ctx, key):
        await [*expected][int(key.name)](ctx, await ctx.get(WIDGET, key))

    for number in range(len(expected)):
        home.widget(str(number))
    failures = {int(one.item.key.name): one.last_failure for one in start_rig(app).settle()}
    for number, (state, text) in enumerate(expected.values()):
        assert failures[number].state == state
        assert text in failures[number].error


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_a_clean_up_whose_helper_is_not_awaited_keeps_its_finalizer(start_rig, home):
    app = App()

    async def unpublish():
        pass

    @app.controller(WIDGET)
    async def widget(ctx, key):
        unused = [unpublish()]  # Only a statement that drops its coroutine is surely a mistake.
        unused.clear()

    @widget.finalizer("example.com/clean")
    async def clean(ctx, key):
        unpublish()

    home.widget("a")
    rig = start_rig(app)
    assert rig.errors() == []
    home.delete(WIDGET, "a")
    assert "unpublish was called but not awaited, at test_runs.py:" in rig.errors()[0]
    assert home.get(WIDGET, "a")["metadata"]["finalizers"] == ["example.com/clean"]


def test_an_error_is_redacted(run_once, home):
    home.create(SECRET, "login", stringData={"password": "correct horse battery"})

    async def body(ctx, widget):
        raise ValueError((await ctx.get(SECRET, "login"))["data"])

    assert run_once(body, reads=[SECRET]).last_failure.error == "ValueError: {'password': '[redacted]'}"


@pytest.mark.parametrize("async_ones", ["reconciler finalizer", "reconciler", "finalizer"])
def test_reconcilers_and_finalizers_mix(start_rig, home, async_ones):
    app, calls = App(), []

    def function(name):
        async def awaiting(ctx, key):
            if await ctx.get(WIDGET, key):
                calls.append(name)

        def plain(ctx, key):
            if ctx.get(WIDGET, key):
                calls.append(name)

        return awaiting if name in async_ones else plain

    widget = app.controller(WIDGET, name="widget")(function("reconciler"))
    widget.finalizer("example.com/clean")(function("finalizer"))
    home.widget("a")
    rig = start_rig(app)
    assert rig.errors() == []
    home.delete(WIDGET, "a")
    assert rig.errors() == []
    assert calls == ["reconciler", "finalizer"]
    assert home.get(WIDGET, "a") is None
