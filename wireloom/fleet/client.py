"""A Client that can follow the kubeconfig Secrets to the other clusters."""

import os
import threading
import time
from weakref import WeakSet

from pydantic import ValidationError

from ..client.direct import Client
from ..kube.auth.access import Access
from ..kube.config.kubeconfig import KubeconfigError
from ..model.errors import ClusterGone, UsageError
from ..model.objects import Object
from ..settings import FleetSettings, HomeSettings
from .secret_formats import access_of, name_asked_by
from .shared_caches import list_secrets_and_profiles

_FRESH_FOR = 10.0


class FleetClient(Client):
    """A Client of the home cluster, and the way to the members. It needs to list their Secrets.

    Where those are, and what they may ask for, it takes from the roles' own variables, such as
    WIRELOOM_SECRET_NAMESPACE.
    """

    def __init__(
        self,
        kubeconfig: str | os.PathLike[str] | None = None,
        *,
        context: str | None = None,
        manager: str = "wireloom-client",
        timeout: float = 30,
    ) -> None:
        try:
            self._home_name, self._settings = HomeSettings().cluster_name, FleetSettings()
        except ValidationError as error:
            problem = error.errors()[0]
            raise UsageError(f"bad WIRELOOM_{str(problem['loc'][0]).upper()}: {problem['msg']}") from None
        super().__init__(kubeconfig, context=context, manager=manager, timeout=timeout)
        self._backend.cluster = self._home_name
        self._lock = threading.Lock()
        self._listed: tuple[float, dict[str, Object]] | None = None
        self._members: dict[str, tuple[Access, Client]] = {}
        self._handed_out = WeakSet[Client]()  # A caller may still use one whose Secret has changed or gone.

    def close(self) -> None:
        super().close()
        for member in list(self._handed_out):
            member.close()

    def cluster_names(self) -> list[str]:
        """The home cluster's, and then the others in order."""
        return [self._home_name, *sorted(self._secrets().keys() - {self._home_name})]

    def cluster(self, name: str) -> Client:
        """Raises ClusterGone if no Secret names it. What it returns is closed with this one."""
        if name == self._home_name:
            return self
        if (secret := self._secrets().get(name)) is None:
            known = ", ".join(self.cluster_names())
            raise ClusterGone(f"no cluster named {name!r} is registered: there are {known}")
        try:
            access = access_of(secret, self._settings)
        except KubeconfigError as error:
            raise KubeconfigError(f"the {secret['kind']} of cluster {name} cannot be used: {error}") from None
        with self._lock:
            if name not in self._members or self._members[name][0] != access:
                member = Client.__new__(Client)
                member._open(access, self._backend.manager, self._backend.timeout, name)
                self._handed_out.add(member)
                self._let_go(name)
                self._members[name] = access, member
            return self._members[name][1]

    def _secrets(self) -> dict[str, Object]:
        """As for the roles, a name goes to the oldest Secret that asks for it."""
        with self._lock:
            if not self._listed or time.monotonic() - self._listed[0] > _FRESH_FOR:
                backend, settings = self._backend, self._settings
                found = list_secrets_and_profiles(backend.real_api, settings, timeout=backend.timeout)
                newest_first = sorted(
                    found, key=lambda one: one["metadata"]["creationTimestamp"], reverse=True
                )
                named = {name: one for one in newest_first if (name := name_asked_by(one, settings))}
                self._listed = time.monotonic(), named
                for name in self._members.keys() - self._listed[1].keys():
                    self._let_go(name)
            return self._listed[1]

    def _let_go(self, name: str) -> None:
        if known := self._members.pop(name, None):
            known[1]._backend.close()  # Only its idle connections.
