"""A controller's name is in its field manager and its finalizers, so a new name must take those over."""

import re
import time
from collections.abc import Iterable, Mapping
from functools import lru_cache

from ..api.declarations import Requeue
from ..client.backend import fetch
from ..model.errors import Conflict, TerminalError
from ..model.names import children_finalizer, is_children_finalizer
from ..model.objects import Object, finalizers_of
from ..model.patching.managed_fields import creator, finalizer_managers
from ..store import Store
from ..store.membership.heartbeats import Heartbeat
from ..store.reads import Parked
from ..store.work_items import LastFailure, WorkItem
from .run import Run
from .run_backend import RunBackend

_ADVICE = 'If {new} was called {old}, give it previous_names=["{old}"]'
_ADVISED = re.compile(r"If \S+ was called \S+, give it previous_names=\[\S+\]")
_WAITING = "a worker still runs this controller as"
_RECHECK = 2.0
_CLIENT = "client"  # A Client's default field manager looks like that of a controller.


def wait_for_earlier_names(run: Run) -> None:
    """Under two names the same object is two keys, which would run at once and undo each other."""
    for name in run.controller.previous_names:
        if any(one.role == "worker" and name in one.controllers for one in _alive(run)) and _gets_keys(
            run, name
        ):
            raise Parked(f"{_WAITING} {name}, and it starts once that has stopped", after=_RECHECK)


def _gets_keys(run: Run, controller: str) -> bool:
    """A rollout takes each cluster that it reaches from a controller's earlier name."""
    store, cluster = run.runtime.store, run.key.cluster
    if not (routes := store.routing.read()) or routes.is_open or routes.revision_for(controller, cluster):
        return True
    return any(
        (one.controller, one.cluster) == (controller, cluster) for one in store.queue.tickets().values()
    )


def explained(run: Run, conflict: Conflict) -> Conflict:
    """`conflict`, with advice if it is with a controller that is no more."""
    for old in _controllers_among(run, conflict.managers):
        if old != _CLIENT and not _exists(run, old):
            advice = _ADVICE.format(new=run.controller.name, old=old)
            message = f"no process has the controller {old}, which set these fields. {advice}. {conflict}"
            better = Conflict(message, code=conflict.code, reason=conflict.reason)
            better.managers = conflict.managers
            return better
    return conflict


def report_abandoned_finalizer(backend: RunBackend, obj: Object) -> Requeue | None:
    """Fail if a terminating object waits for a controller of this installation that is no more."""
    run, key, kind = backend.run, backend.run.key, backend.run.controller.kind
    known = {
        name
        for one in run.runtime.controller_registry.controllers.values()
        for name in one.children_finalizers
    }
    if not (kind and any(is_children_finalizer(one) and one not in known for one in finalizers_of(obj))):
        return None
    if whole := fetch(backend, kind, key.namespace, key.name):
        for old in _controllers_among(run, finalizer_managers(whole, set(finalizers_of(whole)) - known)):
            if children_finalizer(old) not in finalizers_of(whole):
                continue
            if _exists(run, old):  # Its processes may be those of the revision that is being replaced.
                return Requeue(after=_RECHECK * 5)
            raise TerminalError(
                f"{kind.kind} {key} is held by the finalizer {children_finalizer(old)}, and no process has "
                f"the controller {old}. {_ADVICE.format(new=run.controller.name, old=old)}"
            )
    return None


def advice_in(last_failures: Mapping[WorkItem, LastFailure]) -> list[str]:
    """For `wireloom status`: each rename that blocks keys."""
    notes = set()
    for item, last_failure in last_failures.items():
        if last_failure.error.startswith(_WAITING):
            notes.add(f"Keys of {item.controller} wait: {last_failure.error}.")
        elif found := _ADVISED.search(last_failure.error):
            notes.add(f"Keys of {item.controller} fail over what another controller has left. {found[0]}.")
    return sorted(notes)


def _controllers_among(run: Run, managers: Iterable[str]) -> list[str]:
    prefix, suffix = f"{run.runtime.installation}-", creator("")
    return sorted(one.removeprefix(prefix).removesuffix(suffix) for one in managers if one.startswith(prefix))


def _exists(run: Run, controller: str) -> bool:
    ours = run.runtime.controller_registry.controllers.values()
    is_declared = any(controller in (one.name, *one.previous_names) for one in ours)
    has_process = any(controller in one.controllers for one in _alive(run))
    return is_declared or (has_process and _gets_keys(run, controller))


def _alive(run: Run) -> list[Heartbeat]:
    return _alive_at(run.runtime.store, int(time.monotonic()))


@lru_cache(maxsize=1)
def _alive_at(store: Store, _second: int) -> list[Heartbeat]:
    """However many keys ask, Redis is read once a second."""
    return store.heartbeats.alive()
