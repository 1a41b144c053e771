"""A small map of texts on a Lease in the home cluster, for what must outlast Redis."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import orjson

from ..kube.client import KubeClient
from ..model.errors import AlreadyExists, Conflict, NotFound, WireloomError
from ..model.kinds import Kind
from ..model.names import DOMAIN
from ..model.objects import Object
from ..settings import FleetSettings

LEASE = Kind("coordination.k8s.io/v1", "Lease")
USUAL_NAMESPACE = "wireloom"
_TIMEOUT = 5.0
_ATTEMPTS = 10

Notes = dict[str, str]


def lease_namespace(settings: FleetSettings) -> str:
    named = (namespace for namespace in settings.secret_namespace if namespace != "*")
    return settings.lease_namespace or next(named, USUAL_NAMESPACE)


class LeaseNotes:
    """A map in one annotation of a Lease, changed by compare-and-swap."""

    def __init__(self, home: KubeClient, namespace: str, name: str, annotation: str) -> None:
        self._home = home
        self._annotation = annotation
        self.namespace = namespace
        self.name = name

    def read(self) -> tuple[Notes, str]:
        """With the Lease's version, which is empty if there is none."""
        stored, version = self._stored()
        return _as_notes(stored), version

    def exists(self) -> bool:
        return bool(self._listed())

    def _listed(self) -> list[Object]:
        return self._home.list(LEASE, self.namespace, fields=f"metadata.name={self.name}", timeout=_TIMEOUT)

    def _stored(self) -> tuple[Mapping[str, object], str]:
        if not (leases := self._listed()):
            return {}, ""
        metadata = leases[0]["metadata"]
        try:
            stored = orjson.loads(metadata.get("annotations", {}).get(self._annotation, "{}")).items()
        except (orjson.JSONDecodeError, AttributeError):
            stored = self._if_unreadable().items()
        return dict(stored), metadata["resourceVersion"]

    def change(self, edit: Callable[[Notes], Notes]) -> Notes:
        """Returns what is then stored."""
        for _ in range(_ATTEMPTS):
            stored, version = self._stored()
            notes = _as_notes(stored)
            if (edited := edit(notes)) == notes:
                return notes
            # A note that stays is written as it was read, since a later release's may be more than a text.
            kept = {subject: stored[subject] for subject, _ in edited.items() & notes.items()}
            metadata = {
                "name": self.name,
                "namespace": self.namespace,
                "annotations": {self._annotation: orjson.dumps(edited | kept).decode()},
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

    def _if_unreadable(self) -> Notes:
        return {}


def _as_notes(stored: Mapping[str, object]) -> Notes:
    return {subject: str(note) for subject, note in stored.items()}
