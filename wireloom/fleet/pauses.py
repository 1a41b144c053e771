"""What is paused. It is kept on a Lease in the home cluster, so that it outlasts Redis."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import orjson

from ..kube.client import KubeClient
from ..model.errors import AlreadyExists, Conflict, NotFound, WireloomError
from ..model.names import DOMAIN
from ..settings import FleetSettings
from ..store.standing import Standing
from .lease_book import LEASE, lease_namespace

_ANNOTATION = f"{DOMAIN}/paused"
_TIMEOUT = 5.0
_ATTEMPTS = 10

Reasons = dict[str, str]  # by what is paused: all, controller/NAME or cluster/NAME


class Pauses:
    def __init__(self, home: KubeClient, settings: FleetSettings, installation: str) -> None:
        self._home = home
        self.namespace = lease_namespace(settings)
        self.name = f"{installation}.pauses"

    def read(self) -> tuple[Reasons, str]:
        """With the Lease's version, which is empty if there is none."""
        for lease in self._home.list(
            LEASE, self.namespace, fields=f"metadata.name={self.name}", timeout=_TIMEOUT
        ):
            metadata = lease["metadata"]
            with suppress(orjson.JSONDecodeError, AttributeError):
                reasons = orjson.loads(metadata.get("annotations", {}).get(_ANNOTATION, "{}"))
                return {target: str(reason) for target, reason in reasons.items()}, metadata[
                    "resourceVersion"
                ]
            return {"all": f"the Lease {self.namespace}/{self.name} cannot be read"}, metadata[
                "resourceVersion"
            ]
        return {}, ""

    def change(self, edit: Callable[[Reasons], Reasons]) -> tuple[Reasons, str]:
        """Returns what is then stored."""
        for _ in range(_ATTEMPTS):
            reasons, version = self.read()
            if (edited := edit(reasons)) == reasons:
                return reasons, version
            metadata = {
                "name": self.name,
                "namespace": self.namespace,
                "annotations": {_ANNOTATION: orjson.dumps(edited).decode()},
            }
            with suppress(AlreadyExists, Conflict):
                if version:
                    patch = {"metadata": metadata | {"resourceVersion": version}}
                    lease = self._home.patch(LEASE, self.namespace, self.name, patch, manager=DOMAIN)
                else:
                    body = {"apiVersion": LEASE.api_version, "kind": LEASE.kind, "metadata": metadata}
                    lease = self._home.create(body, manager=DOMAIN)
                return edited, lease["metadata"]["resourceVersion"]
        raise WireloomError(f"the Lease {self.namespace}/{self.name} keeps changing: try again")

    def delete(self) -> None:
        with suppress(NotFound):
            self._home.delete(LEASE, self.namespace, self.name)


class Mirror:
    """Keeps Redis's copy, which is what the schedulers go by."""

    def __init__(self, pauses: Pauses, standing: Standing) -> None:
        self._pauses = pauses
        self._standing = standing
        self._known: tuple[Mapping[str, str], str] | None = None

    def refresh(self) -> None:
        if self._known and self._known[0]:  # first, since Redis may be emptied while the home cluster is away
            self._standing.mirror_pauses(*self._known, remembered=True)
        self._standing.note_lease_namespace(self._pauses.namespace)
        self._known = self._pauses.read()
        self._standing.mirror_pauses(*self._known)
