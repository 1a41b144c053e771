"""The Leases in the home cluster that say which installation, on which Redis, runs each controller."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple, Self

from ..api.controllers import ControllerSpec
from ..api.declarations import HOME
from ..fleet.lease_notes import LEASE, lease_namespace
from ..kube.client import KubeClient
from ..model import selectors
from ..model.errors import NotFound, WireloomError
from ..model.names import DOMAIN, digest
from ..model.objects import Object
from ..settings import FleetSettings
from ..store import records
from ..store.workqueue.dispatch_gates import REGISTRATION

RENEWAL_INTERVAL = 2.0
DURATION = 10

_LABEL, _CLAIM = f"{DOMAIN}/lease", f"{DOMAIN}/claim"
_NEVER = datetime.min.replace(tzinfo=UTC)


class Holder(NamedTuple):
    installation: str
    redis: str  # its address
    token: str  # kept in that Redis, and so the same by whichever address it is reached

    def __str__(self) -> str:
        return f"installation {self.installation} with the Redis at {self.redis}"


class FinalizerScope(NamedTuple):
    """Where a controller may have left a finalizer, so that `uninstall` can find it without the code."""

    api_version: str
    kind: str
    namespace: str
    labels: str
    home_only: bool
    finalizer: str
    fields: str = ""
    clusters: str = ""  # a selector
    only: str = ""  # the names of --only-cluster, with commas

    def selects(self, cluster: str, cluster_labels: dict[str, str], obj: Object) -> bool:
        return (
            (not self.only or cluster in self.only.split(","))
            and selectors.labels_match(self.clusters, cluster_labels)
            and selectors.labels_match(self.labels, obj["metadata"].get("labels"))
            and selectors.fields_match(self.fields, obj)
        )


def finalizer_scopes(controller: ControllerSpec, only: Sequence[str]) -> Iterator[FinalizerScope]:
    if not (kind := controller.kind):
        return
    finalizers = [controller.finalizer.name] if controller.finalizer else []
    labels = selectors.both(kind.labels, controller.labels)
    home_only = controller.clusters is HOME
    limits = (
        kind.fields,
        controller.clusters if isinstance(controller.clusters, str) else "",
        ",".join(only),
    )
    for finalizer in (
        [*finalizers, *controller.children_finalizers] if controller.has_children else finalizers
    ):
        for namespace in kind.namespaces or [""]:
            yield FinalizerScope(
                kind.api_version, kind.kind, namespace, labels, home_only, finalizer, *limits
            )


@dataclass(frozen=True)
class _Annotation:
    """The part of a LeaseRecord for which a Lease has no field."""

    controller: str
    holder: Holder | None
    displaced: tuple[Holder, ...]
    traces: Sequence[FinalizerScope]


@dataclass(frozen=True)
class LeaseRecord:
    """What one Lease says."""

    name: str
    controller: str
    scopes: frozenset[FinalizerScope] = frozenset()
    holder: Holder | None = None  # the last one, if it is released
    released: bool = True
    displaced: tuple[Holder, ...] = ()  # those that it was taken from, who may not take it back
    renewed: datetime = _NEVER
    version: str = ""  # empty until the Lease exists
    annotation: str = field(default="", compare=False, repr=False)  # as read, with any later release's fields

    @classmethod
    def for_controller(cls, controller: ControllerSpec, only: Sequence[str] = ()) -> Self:
        """Controllers that share only a name, and not a kind, are different ones."""
        readable = re.sub(r"[^a-z0-9]+", "-", controller.name.lower()).strip("-") or "controller"
        kind = controller.kind and [controller.kind.group, controller.kind.kind]
        name = f"wireloom-{readable}-{digest([controller.name, kind], 8)}"
        return cls(name, controller.name, frozenset(finalizer_scopes(controller, only)))

    @classmethod
    def for_registration(cls, installation: str) -> Self:
        return cls(f"{installation}-registration", REGISTRATION)

    @property
    def age(self) -> float:
        """By two machines' clocks, and so never enough reason to take it."""
        return (datetime.now(UTC) - self.renewed).total_seconds()


class LeaseLock:
    """Reads and writes the controllers' Leases as `LeaseRecord`s, each by compare-and-swap."""

    def __init__(self, home: KubeClient, settings: FleetSettings, *, timeout: float = 10) -> None:
        self.namespace = lease_namespace(settings)
        self.timeout = timeout
        self._home = home

    def read(self, name: str = "") -> dict[str, LeaseRecord]:
        """All of them, or the one of that name."""
        fields = name and f"metadata.name={name}"
        leases = self._home.list(LEASE, self.namespace, labels=_LABEL, fields=fields, timeout=self.timeout)
        return {record.name: record for record in map(self._decode, leases)}

    def write(self, record: LeaseRecord) -> LeaseRecord:
        """Raises Conflict or AlreadyExists unless the Lease is as it was read."""
        body = self._encode(dataclasses.replace(record, renewed=datetime.now(UTC)))
        if not record.version:
            return self._decode(self._home.create_with_namespace(body, manager=DOMAIN, timeout=self.timeout))
        body["metadata"]["resourceVersion"] = record.version
        where = (LEASE, self.namespace, record.name)
        return self._decode(self._home.patch(*where, body, manager=DOMAIN, timeout=self.timeout))

    def delete(self, record: LeaseRecord) -> None:
        with suppress(NotFound):
            self._home.delete(
                LEASE, self.namespace, record.name, version=record.version, timeout=self.timeout
            )

    def _encode(self, record: LeaseRecord) -> Object:
        details = _Annotation(record.controller, record.holder, record.displaced, sorted(record.scopes))
        return {
            "apiVersion": LEASE.api_version,
            "kind": LEASE.kind,
            "metadata": {
                "name": record.name,
                "namespace": self.namespace,
                "labels": {_LABEL: "true"},
                "annotations": {_CLAIM: records.encode(details, over=record.annotation)},
            },
            "spec": {
                "holderIdentity": "" if record.released else str(record.holder),
                "leaseDurationSeconds": DURATION,
                "renewTime": record.renewed.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            },
        }

    def _decode(self, lease: Object) -> LeaseRecord:
        metadata = lease["metadata"]
        try:
            details = records.decode(_Annotation, text := metadata["annotations"][_CLAIM])
            return LeaseRecord(
                metadata["name"],
                details.controller,
                frozenset(details.traces),
                details.holder,
                not lease["spec"].get("holderIdentity"),
                details.displaced,
                datetime.fromisoformat(lease["spec"]["renewTime"]),
                metadata["resourceVersion"],
                text,
            )
        except (KeyError, TypeError, ValueError):
            place = f"{self.namespace}/{metadata['name']}"
            raise WireloomError(f"the Lease {place} has been edited and cannot be read: delete it") from None
