"""Refusing a process whose kubeconfig leads to another home cluster than the installation's."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..fleet.connections import unusable_home
from ..fleet.identity import identity_of
from ..kube.auth.access import Access
from ..kube.client import KubeClient
from ..kube.config.kubeconfig import load_home
from ..model.errors import Unreachable, WireloomError
from ..model.names import digest
from ..settings import FleetSettings, HomeSettings
from ..store import Store
from ..store.membership.home_pin import ClusterId, HomePin
from ..store.workqueue.dispatch_gates import DispatchGates


class WrongHome(WireloomError):
    """The caches and keys in Redis are another cluster's, and would be applied to this one."""


def cluster_id(access: Access, identity: str) -> ClusterId:
    return ClusterId(identity, f"{access.server} (CA {digest(access.authority.strip().hex(), 8)})")


def require_home(store: Store, home: ClusterId, *, pin: bool) -> None:
    """With `pin`, an installation that has no home yet gets this one."""
    if (addresses := HomePin(store.connection).other_home(home, pin=pin)) is None:
        return
    name = "".join(f"{one.name}, " for one in store.registry.members().values() if one.is_home)
    known = f" at {' or '.join(addresses)}" if addresses else ""
    raise WrongHome(
        f"this kubeconfig does not lead to {name}the installation's home cluster{known}, but to another at "
        f"{home.address}: correct --kubeconfig and --context. To move the installation on purpose, or if its "
        "home cluster has been rebuilt, stop its processes and run `wireloom cluster move-home`"
    )


@contextmanager
def home_of(
    store: Store | None, home: HomeSettings, fleet: FleetSettings
) -> Iterator[tuple[KubeClient, FleetSettings]]:
    """For a command that edits a Lease: the home cluster, and `fleet` with the watchers' --lease-namespace.

    With no `store`, nothing is checked.
    """
    if watched := store and DispatchGates(store.connection).lease_namespace():
        fleet = fleet.model_copy(update={"lease_namespace": watched})
    with KubeClient(load_home(home.kubeconfig, home.context)) as client:
        try:
            if store:
                require_home(store, cluster_id(client.access, identity_of(client)), pin=False)
            yield client, fleet
        except Unreachable as error:
            raise unusable_home(error) from None
