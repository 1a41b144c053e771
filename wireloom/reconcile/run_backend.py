"""What the runtime's own work on a key, such as its finalizers, needs of a cluster."""

from typing import Protocol

from ..api.controllers import Reconciler
from ..api.declarations import Requeue
from ..client.backend import FleetBackend
from ..client.context import Context
from ..model.errors import UsageError
from ..model.kinds import Kind
from ..model.objects import Object
from .run import Run


class RunBackend(FleetBackend, Protocol):
    """One cluster within a run. `CachedBackend` is the only one, and itself uses the code that takes this."""

    run: Run

    @property
    def may_write(self) -> bool: ...

    def list_live(self, kind: Kind, namespace: str, labels: str) -> list[Object]: ...

    def clusters_with(self, kind: Kind, labels: str, *, partial: bool) -> set[str]:
        """Those whose cache has a match. Unless `partial`, it waits until all have synced."""


def invoke(function: Reconciler, backend: RunBackend) -> Requeue | None:
    """Call an operator's reconciler or finalizer for the run's key."""
    backend.run.require_key()  # The process may have been frozen since its claim, and lost the key.
    result = function(Context(backend), backend.run.key)
    if result is not None and not isinstance(result, Requeue):
        raise UsageError(f"a reconciler returns None or Requeue(after=seconds), not {type(result).__name__}")
    return result
