"""Changing what is paused, from outside the roles."""

from collections.abc import Callable

from .. import output
from ..model.errors import NotFound, WireloomError
from ..settings import FleetSettings, HomeSettings
from ..store import Store
from ..store.workqueue.dispatch_gates import DispatchGates
from .home import home_of
from .lease_lock import LeaseLock, LeaseRecord
from .pauses import PauseMirror, Pauses, Reasons


def change_pauses(
    installation: str,
    home: HomeSettings,
    fleet: FleetSettings,
    store: Store | None,
    edit: Callable[[Reasons], Reasons],
) -> Reasons:
    """Edit the pauses on their Lease, copy them to Redis if there is a `store`, and return them."""
    if store and "--read-only" in (gates := DispatchGates(store.connection)).status().scope.split():
        # A read-only installation keeps its pauses in Redis alone: the Lease is the writing installation's.
        before, reasons = gates.copy_of_pauses(), edit(dict(gates.status().pauses))
        if not gates.mirror_pauses(reasons, before=before):
            raise WireloomError("the pauses have just been changed: try again")
        return reasons
    watched = store and DispatchGates(store.connection).lease_namespace()
    with home_of(store, home, fleet) as (client, fleet):
        pauses = Pauses(client, fleet, installation)
        try:
            # A pause in the wrong place would be reported as done, and stop nothing.
            if (
                not watched
                and LeaseRecord.for_registration(installation).name not in LeaseLock(client, fleet).read()
            ):
                output.note(
                    f"No watcher of installation {installation} has a Lease in {pauses.namespace}. "
                    "If one is running, check --kubeconfig, --installation and --lease-namespace."
                )
            reasons = pauses.change(edit)
        except NotFound:
            raise WireloomError(
                f"the home cluster has no namespace {pauses.namespace}: give the roles' --lease-namespace"
            ) from None
        if store:
            PauseMirror(pauses, DispatchGates(store.connection)).copy()
    return reasons
