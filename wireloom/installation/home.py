"""Refusing a process whose kubeconfig leads to another home cluster than the installation's."""

from ..kube.auth.access import Access
from ..model.errors import WireloomError
from ..model.names import digest
from ..store import Store
from ..store.membership.home_pin import ClusterId, HomePin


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
