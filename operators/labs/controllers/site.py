"""What one lab has in one cluster."""

from collections.abc import Iterator, Mapping
from typing import Any

from wireloom import AlreadyExists, ApiError, Cluster, WireloomError

from ..decisions import status
from ..decisions.objects import Blueprint, Parts, digest_of, marks_patch
from ..resources import CONFIG_MAP, LAB_LABEL, NAMESPACE, POD, SRLINUX, NodeStatus
from ..topology.model import Node

Object = dict[str, Any]

OWNER_LABEL = "wireloom.io/owner-uid"  # which `owner=` puts on a child in another cluster


class Site:
    """The lab owns the namespace, and through it what is labelled there."""

    def __init__(self, cluster: Cluster, namespace: str, owner: Object, *, reachable: bool) -> None:
        self.cluster, self.reachable = cluster, reachable
        self.failures: dict[str, WireloomError] = {}  # by Pod name
        self.has_deleted = False
        self._owner = owner
        labels = {LAB_LABEL: namespace}
        self._namespace = next(iter(cluster.list(NAMESPACE, labels=labels)), None)
        self._objects: dict[tuple[str, str], Object] = {}
        if self._is_ours():
            for kind in *([SRLINUX] if cluster.has(SRLINUX) else []), POD, CONFIG_MAP:
                for obj in cluster.list(kind, namespace=namespace, labels=labels):
                    self._objects[kind.kind, obj["metadata"]["name"]] = obj

    @property
    def is_empty(self) -> bool:
        """Kubernetes sees to the rest of a namespace that is being deleted."""
        return not self._objects and not (self._namespace and self._is_ours() and _stays(self._namespace))

    def pod(self, name: str) -> Object | None:
        return self._objects.get(("Pod", name))

    def converge(self, blueprint: Blueprint, wanted: Mapping[str, Parts]) -> None:
        """One node's refusal holds up no other. What has just been deleted is made by a later run."""
        if not wanted:
            self.clear()
            return
        try:
            for obj in self._outdated(wanted):
                self._delete(obj)
            if self._ensure_namespace(blueprint):
                for name, parts in wanted.items():
                    try:
                        self._build(name, parts)
                    except ApiError as refusal:
                        self.failures[name] = refusal
        except WireloomError as error:
            self.failures = dict.fromkeys(wanted, error)

    def clear(self) -> None:
        for obj in self._objects.values():
            self._delete(obj)
        if self._namespace and self._is_ours():
            self._delete(self._namespace)

    def status_of(self, node: Node, parts: Parts) -> NodeStatus:
        name, pod = self.cluster.name, self.pod(node.pod)
        if not self.reachable:
            return status.of_absent_node(node, name, "Unreachable", f"Cluster {name} does not answer")
        body = self._objects.get((parts.body["kind"], node.pod))
        if pod and body and _stays(pod) and digest_of(body) == digest_of(parts.body):
            return status.of_node(node, name, pod, body if node.is_srlinux else None)
        if failure := self.failures.get(node.pod):
            return status.of_absent_node(node, name, "Failed", str(failure))
        if self._namespace and not _stays(self._namespace):
            wait = f"An earlier namespace of that name is still being deleted in cluster {name}"
        elif body and node.is_srlinux and not pod:
            wait = "The srlinux operator has not made its Pod: see the Events of its Srlinux"
        else:
            wait = "Its Pod is being made"
        return status.of_absent_node(node, name, "Pending", wait)

    def _is_ours(self) -> bool:
        labels = self._namespace["metadata"]["labels"] if self._namespace else {}
        return labels.get(OWNER_LABEL) == str(self._owner["metadata"]["uid"])

    def _ensure_namespace(self, blueprint: Blueprint) -> bool:
        if self._namespace and (self._is_ours() or not _stays(self._namespace)):
            return _stays(self._namespace)
        try:
            self._namespace = self.cluster.create(blueprint.namespace_manifest(), owner=self._owner)
        except AlreadyExists:
            place = f"Namespace {blueprint.namespace} in cluster {self.cluster.name}"
            raise WireloomError(f"{place} is not this lab's: delete it, or rename the lab") from None
        return True

    def _outdated(self, wanted: Mapping[str, Parts]) -> Iterator[Object]:
        manifests = (one for parts in wanted.values() for one in (parts.files, parts.body) if one)
        digests = {(one["kind"], one["metadata"]["name"]): digest_of(one) for one in manifests}
        for (kind, name), obj in self._objects.items():
            if kind == "Pod" and (SRLINUX.kind, name) in digests:  # the srlinux operator's, made of that
                maker = self._objects.get((SRLINUX.kind, name))
                if not maker or digest_of(maker) != digests[SRLINUX.kind, name]:
                    yield obj
            elif digest_of(obj) != digests.get((kind, name)) or _has_ended(obj):
                yield obj

    def _build(self, name: str, parts: Parts) -> None:
        """A Pod must not start on the files, or beside the Pod, that it replaces."""
        if parts.files and not self._ensure(parts.files):
            return
        if self.pod(name) and (parts.body["kind"], name) not in self._objects:
            return
        if not (body := self._ensure(parts.body)):
            return
        self.cluster.patch(
            body, marks_patch(body, parts.marks) | ({"spec": parts.counts} if parts.counts else {})
        )
        if parts.counts and (pod := self.pod(name)):
            self.cluster.patch(pod, marks_patch(pod, parts.marks))

    def _ensure(self, manifest: Object) -> Object | None:
        """None while an outdated one is in the way."""
        slot = manifest["kind"], manifest["metadata"]["name"]
        if slot not in self._objects:
            self._objects[slot] = self.cluster.create(manifest)
        obj = self._objects[slot]
        return obj if _stays(obj) and digest_of(obj) == digest_of(manifest) else None

    def _delete(self, obj: Object) -> None:
        if _stays(obj):
            self.cluster.delete(obj)
            obj["metadata"]["deletionTimestamp"], self.has_deleted = "now", True


def _stays(obj: Object) -> bool:
    return "deletionTimestamp" not in obj["metadata"]


def _has_ended(obj: Object) -> bool:
    """As an evicted Pod has."""
    return obj["kind"] == "Pod" and obj["status"].get("phase") in ("Failed", "Succeeded")
