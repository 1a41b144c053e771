"""What is paused. It is kept on a Lease in the home cluster, so that it outlasts Redis."""

import threading
import time
from collections.abc import Callable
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
_RESTORE_INTERVAL = 1.0  # well within the lease for which an emptied Redis dispatches nothing

Reasons = dict[str, str]  # by what is paused: all, controller/NAME or cluster/NAME


class Pauses:
    def __init__(self, home: KubeClient, settings: FleetSettings, installation: str) -> None:
        self._home = home
        self.namespace = lease_namespace(settings)
        self.name = f"{installation}.pauses"

    def read(self) -> tuple[Reasons, str]:
        """With the Lease's version, which is empty if there is none."""
        leases = self._home.list(LEASE, self.namespace, fields=f"metadata.name={self.name}", timeout=_TIMEOUT)
        if not leases:
            return {}, ""
        metadata = leases[0]["metadata"]
        try:
            stored = orjson.loads(metadata.get("annotations", {}).get(_ANNOTATION, "{}")).items()
        except (orjson.JSONDecodeError, AttributeError):  # someone has edited it, and meant to stop something
            stored = [("all", f"the Lease {self.namespace}/{self.name} cannot be read")]
        return {target: str(reason) for target, reason in stored}, metadata["resourceVersion"]

    def change(self, edit: Callable[[Reasons], Reasons]) -> Reasons:
        """Returns what is then stored."""
        for _ in range(_ATTEMPTS):
            reasons, version = self.read()
            if (edited := edit(reasons)) == reasons:
                return reasons
            metadata = {
                "name": self.name,
                "namespace": self.namespace,
                "annotations": {_ANNOTATION: orjson.dumps(edited).decode()},
            }
            with suppress(AlreadyExists, Conflict):
                if version:
                    patch = {"metadata": metadata | {"resourceVersion": version}}
                    self._home.patch(LEASE, self.namespace, self.name, patch, manager=DOMAIN)
                else:
                    body = {"apiVersion": LEASE.api_version, "kind": LEASE.kind, "metadata": metadata}
                    self._home.create(body, manager=DOMAIN)
                return edited
        raise WireloomError(f"the Lease {self.namespace}/{self.name} keeps changing: try again")

    def delete(self) -> None:
        with suppress(NotFound):
            self._home.delete(LEASE, self.namespace, self.name)


class Mirror:
    """Keeps Redis's copy, which is what the schedulers go by."""

    def __init__(self, pauses: Pauses, standing: Standing) -> None:
        self._pauses = pauses
        self._standing = standing
        self._known: Reasons = {}

    def copy(self) -> None:
        """Redis is looked at first, so that a slow reader of the Lease cannot undo a later one's copy."""
        for _ in range(_ATTEMPTS):
            before = self._standing.copy_of_pauses()
            self._known, _ = self._pauses.read()
            if self._standing.mirror_pauses(self._known, before=before):
                return

    def refresh(self) -> None:
        self._standing.note_lease_namespace(self._pauses.namespace)
        self.copy()

    def restore_in_background(self) -> None:
        """Redis may be emptied while `refresh` waits for a home cluster that does not answer."""

        def restore() -> None:
            while True:
                time.sleep(_RESTORE_INTERVAL)
                if self._known:
                    with suppress(WireloomError):  # which the role reports
                        self._standing.mirror_pauses(self._known, before="")

        threading.Thread(target=restore, name="pauses", daemon=True).start()
