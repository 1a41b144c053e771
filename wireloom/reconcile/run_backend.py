"""What the runtime's own work on a key needs of a cluster, and how that work calls the operator."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from types import CoroutineType
from typing import Any, Protocol, TypeAlias, TypeVar

from ..api.declarations import Requeue
from ..client.asynchronous.activity import Activity
from ..client.asynchronous.bridge import Bridge
from ..client.asynchronous.context import AsyncContext
from ..client.asynchronous.event_loop import shared_loop
from ..client.backend import FleetBackend
from ..client.context import Context
from ..fingerprints.functions import unwrapped
from ..model.errors import UsageError
from ..model.kinds import Kind
from ..model.objects import Object
from .run import Run

T = TypeVar("T")

# Blocking work that pauses while an async function runs. Whoever drives it waits for each future it yields.
Steps: TypeAlias = Generator[Future[Any], None, T]


class RunBackend(FleetBackend, Protocol):
    """One cluster within a run. `CachedBackend` is the only one, and itself uses the code that takes this."""

    run: Run

    @property
    def may_write(self) -> bool: ...

    def list_live(self, kind: Kind, namespace: str, labels: str) -> list[Object]: ...

    def select_children(self, kind: Kind, namespace: str, selectors: Sequence[str]) -> list[Object]:
        """Of `Kind.ANY`, from their cache. This parks until the watcher has filled that."""

    def expect_children(self, owner: Object) -> None:
        """See to it that the children which are about to be written here are collected."""

    def clusters_with(self, kind: Kind, labels: str, *, partial: bool) -> set[str]:
        """Those whose cache has a match. Unless `partial`, it waits until all have synced."""


def invoke(function: Callable[..., Any], backend: RunBackend) -> Steps[Requeue | None]:
    """Call an operator's reconciler or finalizer for the run's key."""
    run, ctx = backend.run, Context(backend, backend.run)
    if function in run.controller.async_functions:
        result = yield from _invoke_on_loop(function, ctx, run)
    else:
        run.require_key()  # The process may have been frozen since its claim, and lost the key.
        result = function(ctx, run.key)
    if isinstance(result, CoroutineType):
        result.close()
        raise UsageError("a reconciler has returned a coroutine: await it, in an `async def`")
    if result is not None and not isinstance(result, Requeue):
        raise UsageError(f"a reconciler returns None or Requeue(after=seconds), not {type(result).__name__}")
    return result


def _invoke_on_loop(function: Callable[..., Any], ctx: Context, run: Run) -> Steps[Any]:
    loop, package = shared_loop(), str(unwrapped(function).__module__).partition(".")[0]
    run.activity = activity = Activity(loop, package)
    bridge = Bridge(activity, run.batch.helper_threads)

    async def call() -> Any:
        run.require_key()  # The loop may have been blocked for so long that the run has lost the key.
        return await activity.run(function(AsyncContext(ctx, bridge), run.key))

    yield (ended := loop.submit(call()))
    bridge.close(cause=ended.exception())
    return ended.result()
