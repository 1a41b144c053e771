"""`wireloom pause` and `resume`."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from ... import output
from ...installation.private_redis import open_store
from ...model.errors import NotFound, Unreachable, UsageError, WireloomError
from ...settings import FleetSettings, HomeSettings, PauseSettings, PauseTarget, StoreSettings
from ...store import Store
from ...store.workqueue.dispatch_gates import DispatchGates
from .queue import check_filter

_Reasons = dict[str, str]


def pause(*, target: PauseSettings, where: StoreSettings, home: HomeSettings, fleet: FleetSettings) -> None:
    """Start no more keys of a controller, of a cluster, or at all.

    Changes queue up meanwhile. The pause is stored in the home cluster, so it outlasts Redis.
    """
    name, store = _name(target), _store_if_known(where)
    if store:
        check_filter(store, target)
    reason = ", ".join(filter(None, [target.reason, f"since {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"]))
    _change(where, home, fleet, store, lambda reasons: reasons | {name: reason})
    output.say(f"Paused {name.replace('/', ' ')}.")


def resume(*, target: PauseTarget, where: StoreSettings, home: HomeSettings, fleet: FleetSettings) -> None:
    """End a pause. --all ends every one."""
    name = _name(target)

    def without_it(reasons: _Reasons) -> _Reasons:
        if not target.all and name not in reasons:
            paused = ", ".join(reasons).replace("/", " ") or "nothing"
            raise WireloomError(f"{name.replace('/', ' ')} has no pause of its own. Paused are: {paused}")
        return {other: reason for other, reason in reasons.items() if not target.all and other != name}

    left = _change(where, home, fleet, _store_if_known(where), without_it)
    output.say(f"Resumed {name.replace('/', ' ')}.")
    if left:
        output.note(f"Still paused: {', '.join(left).replace('/', ' ')}.")


def _name(target: PauseTarget) -> str:
    given = {
        f"controller/{target.controller}": target.controller,
        f"cluster/{target.cluster}": target.cluster,
    }
    match [name for name, is_given in (given | {"all": target.all}).items() if is_given]:
        case [name]:
            return name
    raise UsageError("give one of --controller NAME, --cluster NAME and --all")


def _store_if_known(where: StoreSettings) -> Store | None:
    """A pause must work when Redis does not."""
    with suppress(WireloomError):
        (store := open_store(where)).connection.check()
        return store
    output.note("Redis cannot be reached, so no name is checked. The watchers will pass the change on.")
    return None


def _change(
    where: StoreSettings,
    home: HomeSettings,
    fleet: FleetSettings,
    store: Store | None,
    edit: Callable[[_Reasons], _Reasons],
) -> _Reasons:
    from ...fleet.connections import identity_of, unusable_home
    from ...installation.home import cluster_id, require_home
    from ...installation.lease_lock import LeaseLock, LeaseRecord
    from ...installation.pauses import PauseMirror, Pauses
    from ...kube.client import KubeClient
    from ...kube.config.kubeconfig import load_home

    if store and "--read-only" in (gates := DispatchGates(store.connection)).status().scope.split():
        # The Lease would be that of the installation which this one is looking on at.
        before, reasons = gates.copy_of_pauses(), edit(dict(gates.status().pauses))
        if not gates.mirror_pauses(reasons, before=before):
            raise WireloomError("the pauses have just been changed: try again")
        return reasons
    if watched := store and DispatchGates(store.connection).lease_namespace():
        fleet = fleet.model_copy(update={"lease_namespace": watched})
    with KubeClient(load_home(home.kubeconfig, home.context)) as client:
        pauses = Pauses(client, fleet, where.installation)
        try:
            if store:
                require_home(store, cluster_id(client.access, identity_of(client)), pin=False)
            # A pause in the wrong place would be reported as done, and stop nothing.
            if (
                not watched
                and LeaseRecord.for_registration(where.installation).name
                not in LeaseLock(client, fleet).read()
            ):
                output.note(
                    f"No watcher of installation {where.installation} has a Lease in {pauses.namespace}. "
                    "If one is running, check --kubeconfig, --installation and --lease-namespace."
                )
            reasons = pauses.change(edit)
        except NotFound:
            raise WireloomError(
                f"the home cluster has no namespace {pauses.namespace}: give the roles' --lease-namespace"
            ) from None
        except Unreachable as error:
            raise unusable_home(error) from None
        if store:
            PauseMirror(pauses, DispatchGates(store.connection)).copy()
    return reasons
