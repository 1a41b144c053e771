"""Refusing a process with --only-namespace whose objects a wider installation already reconciles.

The flag moves the Leases into its first namespace, so leader election alone would not find that installation.
"""

from collections.abc import Sequence

from ..fleet.lease_notes import USUAL_NAMESPACE, lease_namespace
from ..kube.client import KubeClient
from ..model.errors import Forbidden, WireloomError
from ..settings import Settings
from ..store.workqueue.dispatch_gates import REGISTRATION
from .finalizer_release import limited
from .lease_lock import DURATION, Holder, LeaseLock, LeaseRecord


def refuse_overlap(home: KubeClient, settings: Settings, me: Holder, wanted: Sequence[LeaseRecord]) -> None:
    """It looks where Leases usually are, if the account may. Naming a --lease-namespace skips the check."""
    ours, only = lease_namespace(settings), settings.only_namespace
    if not only or settings.lease_namespace or ours == USUAL_NAMESPACE:
        return
    try:
        found = LeaseLock(home, settings.model_copy(update={"lease_namespace": USUAL_NAMESPACE})).read()
    except Forbidden:
        return
    for record in (found[one.name] for one in wanted if one.name in found and one.controller != REGISTRATION):
        is_live = not record.released and record.age < DURATION
        # Only the Lease of a controller with finalizers shows its namespaces.
        may_overlap = not record.scopes or any(limited(scope, only) for scope in record.scopes)
        if is_live and may_overlap and record.holder != me:
            raise WireloomError(
                f"controller {record.controller} is run by {record.holder} (Lease {USUAL_NAMESPACE}/"
                f"{record.name}), which may work in {', '.join(only)} too: stop it, pass --read-only to look "
                f"on, or --lease-namespace {ours} if the two work on different objects"
            )
