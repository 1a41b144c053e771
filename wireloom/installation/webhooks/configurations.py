"""The names of an installation's webhook configurations and Secret, who owns them, and their removal."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from ...fleet.identity import identity_of
from ...fleet.lease_notes import lease_namespace
from ...fleet.secret_formats import SECRET
from ...kube.client import KubeClient
from ...model.errors import Forbidden, NotFound
from ...model.kinds import Kind
from ...model.names import DOMAIN
from ...model.objects import Object
from ...settings import FleetSettings

_GROUP = "admissionregistration.k8s.io/v1"
KINDS = {
    "mutate": Kind(_GROUP, "MutatingWebhookConfiguration"),
    "validate": Kind(_GROUP, "ValidatingWebhookConfiguration"),
}
OWNER = f"{DOMAIN}/webhook-owner"
TIMEOUT = 5.0


def configuration_name(installation: str) -> str:
    return f"{installation}.{DOMAIN}"


def secret_name(installation: str) -> str:
    return f"{installation}-webhook"


class Configurations:
    """One installation's, in any cluster. A cluster may be in two fleets whose installations share a name."""

    def __init__(self, home: KubeClient, fleet: FleetSettings, installation: str) -> None:
        self._home = home
        self.name = configuration_name(installation)
        self.secret = (SECRET, lease_namespace(fleet), secret_name(installation))

    @cached_property
    def owner(self) -> str:
        return f"{identity_of(self._home)}/{self.secret[1]}"

    def find(self, api: KubeClient, kind: Kind) -> Object | None:
        with suppress(NotFound):
            return api.get(kind, "", self.name, timeout=TIMEOUT)
        return None

    def is_ours(self, configuration: Object) -> bool:
        """An account with only Roles cannot see the home cluster's identity, which an administrator can."""
        owner = str((configuration["metadata"].get("annotations") or {}).get(OWNER, ""))
        (its_home, _, its_namespace), (home, _, namespace) = owner.partition("/"), self.owner.partition("/")
        return its_namespace == namespace and (its_home == home or "" in (its_home, home))

    def delete(self, api: KubeClient, kind: Kind, configuration: Object) -> None:
        with suppress(NotFound):
            api.delete(kind, "", self.name, uid=configuration["metadata"]["uid"], timeout=TIMEOUT)

    def remove_from(self, api: KubeClient, *, dry_run: bool = False) -> Iterator[str]:
        """Yields what it has removed. An account that may not look for them has not made them."""
        for kind in KINDS.values():
            try:
                found = self.find(api, kind)
            except Forbidden:
                continue
            if found and self.is_ours(found):
                if not dry_run:
                    self.delete(api, kind, found)
                yield f"the {kind.kind} {self.name}"

    def delete_secret(self) -> None:
        with suppress(NotFound):
            self._home.delete(*self.secret, timeout=TIMEOUT)

    def has_secret(self) -> bool:
        """Whether the webhook role has ever run."""
        with suppress(NotFound, Forbidden):
            secret = self._home.get(*self.secret, timeout=TIMEOUT)
            return OWNER in (secret["metadata"].get("annotations") or {})
        return False
