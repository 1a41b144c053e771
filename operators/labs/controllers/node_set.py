"""The objects that one lab has in one cluster."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from wireloom import AlreadyExists, ApiError, Cluster, WireloomError
from wireloom.model.objects import Object, is_terminating
from wireloom.model.ownership import is_owned_by

from ...kit.objects import annotation
from ..decisions import status
from ..render import names, services
from ..render.renderer import DIGEST, MAY_PUBLISH, NodeObjects, Renderer, is_made_from, metadata_patch
from ..render.startup import PLAN, Plan
from ..resources import LAB_LABEL, NAMESPACE, NETWORK_POLICY, PARTS, SERVICE, SRLINUX, NodeStatus
from ..topology.model import Node

# An ended Pod is kept until it is this old, or one that its kubelet rejects would be recreated in a loop.
_SHORTEST_LIFE = timedelta(seconds=30)
# `kubectl expose` copies a Pod's labels, so of these kinds we manage only what has our digest too.
_OTHERS_MAKE_TOO = (SERVICE, NETWORK_POLICY)
_RANCHERS_WEBHOOK = "rancher.cattle.io.namespaces"


class NodeSet:
    """A lab's namespace in one cluster and the nodes in it, as read and then changed by one run.

    The Lab owns the namespace, and through it every object there that has the lab's label.
    """

    def __init__(self, cluster: Cluster, namespace: str, owner: Object, *, reachable: bool) -> None:
        self.cluster, self.reachable = cluster, reachable
        self.failure: WireloomError | None = None  # one that concerns all the nodes
        self.refusals: dict[str, ApiError] = {}  # by Pod name
        self.refused_services: list[ApiError] = []
        self.has_deleted = False
        self._owner = owner
        self._objects: dict[tuple[str, str], Object] = {}
        labels = {LAB_LABEL: namespace}
        # Nothing is read of a cluster that is down, since the wait for an answer would hold up the others.
        self._namespace = next(iter(cluster.list(NAMESPACE, labels=labels)), None) if reachable else None
        self._has_srlinux = self.is_ours and cluster.has(SRLINUX)
        if self.is_ours:
            for kind in [SRLINUX, *PARTS] if self._has_srlinux else PARTS:
                for obj in cluster.list(kind, namespace=namespace, labels=labels):
                    if kind not in _OTHERS_MAKE_TOO or annotation(obj, DIGEST):
                        self._objects[kind.kind, obj["metadata"]["name"]] = obj

    @property
    def is_ours(self) -> bool:
        return self._namespace is not None and is_owned_by(self._namespace, self._owner)

    @property
    def is_empty(self) -> bool:
        """Whether nothing is left to delete. Kubernetes itself empties a terminating namespace."""
        has_namespace = self._namespace and self.is_ours and not is_terminating(self._namespace)
        return self.reachable and not self._objects and not has_namespace

    def pod(self, name: str) -> Object | None:
        return self._objects.get(("Pod", name))

    def may_run(self, node: Node) -> bool:
        """Whether the node has a Pod here, or might have one in a cluster that does not answer."""
        return not self.reachable or self.pod(node.pod) is not None

    def may_publish(self, node: Node) -> bool:
        """An upgrade must not open the ports of a node that was started while they were closed."""
        workload = self._objects.get((SRLINUX.kind if node.is_srlinux else "Pod", node.pod))
        return not workload or bool(annotation(workload, MAY_PUBLISH))

    def as_it_runs(self, node: Node, desired: NodeObjects) -> NodeObjects:
        """`desired`, with the running workload, files and commands in place of theirs, so that they stay."""
        workload = self._objects.get((desired.workload["kind"], node.pod))
        if not workload or is_terminating(workload) or is_made_from(workload, desired.workload):
            return desired
        files = self._objects.get(("ConfigMap", names.config_map(node)))
        annotations, plan = desired.metadata["annotations"], Plan.of(workload)
        plan.links = plan.links and Plan.of(desired.workload).links
        metadata = desired.metadata | {"annotations": annotations | {PLAN: str(plan)}}
        secret = self._objects.get(("Secret", plan.secret), desired.secret)
        return replace(desired, workload=workload, files=files, secret=secret, metadata=metadata)

    def converge(
        self, renderer: Renderer, wanted: Mapping[str, NodeObjects], shared: Sequence[Object]
    ) -> None:
        """One node's refusal holds up no other. What has just been deleted is made by a later run."""
        if not wanted:
            self.clear()
            return
        with self._attempt():
            for obj in self._outdated(wanted, shared):
                self._delete(obj)
            if self._ensure_namespace(renderer):
                if renderer.isolated:  # If this is refused, no Pod is made.
                    self.cluster.apply(renderer.isolation_manifest(), force=True)
                for service in shared:
                    self._serve(service)
                for name, desired in wanted.items():
                    try:
                        self._build(name, desired)
                    except ApiError as refusal:
                        self.refusals[name] = refusal

    def clear(self) -> None:
        with self._attempt():
            for obj in self._objects.values():
                self._delete(obj)
            if self._namespace and self.is_ours:
                self._delete(self._namespace)

    def status_of(self, node: Node, desired: NodeObjects, links: Sequence[Object]) -> NodeStatus:
        name, pod = self.cluster.name, self.pod(node.pod)
        if not self.reachable:
            return status.of_absent_node(node, name, "Unreachable", f"Cluster {name} does not answer")
        workload = self._objects.get((desired.workload["kind"], node.pod))
        if pod and workload and not is_terminating(pod) and is_made_from(workload, desired.workload):
            found = status.of_node(node, name, pod, workload if node.is_srlinux else None, links)
            if ports := list(self._published_ports(node, pod)):
                found.ports = ports
            return found
        if failure := self.refusals.get(node.pod) or self.failure:
            return status.of_absent_node(node, name, "Failed", str(failure))
        if self._namespace and is_terminating(self._namespace):
            wait = f"An earlier namespace of that name is still being deleted in cluster {name}"
        elif workload and node.is_srlinux and not pod:
            wait = "The srlinux operator has not made its Pod: see the Events of its Srlinux"
        else:
            wait = "Its Pod is being made"
        return status.of_absent_node(node, name, "Pending", wait)

    def _published_ports(self, node: Node, pod: Object) -> Iterator[str]:
        for name in services.port_services(node):
            if service := self._objects.get((SERVICE.kind, name)):
                yield from services.published(service, pod)

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        try:
            yield
        except WireloomError as error:
            self.failure = error

    def _ensure_namespace(self, renderer: Renderer) -> bool:
        if self._namespace and (self.is_ours or is_terminating(self._namespace)):
            return not is_terminating(self._namespace)
        try:
            self._namespace = self.cluster.create(renderer.namespace_manifest(), owner=self._owner)
        except AlreadyExists:
            place = f"Namespace {renderer.namespace} in cluster {self.cluster.name}"
            raise WireloomError(f"{place} is not this lab's: delete it, or rename the lab") from None
        except ApiError as refusal:
            if _RANCHERS_WEBHOOK not in str(refusal):  # whose own message says only "Unauthorized"
                raise
            raise WireloomError(  # The remedy comes first, since a node's message is cut short.
                "Rancher wants the verb updatepsa on projects.management.cattle.io for a namespace's "
                f"Pod Security label: apply what `wireloom rbac labs` prints. {refusal}"
            ) from None
        return True

    def _outdated(self, wanted: Mapping[str, NodeObjects], shared: Sequence[Object]) -> Iterator[Object]:
        each = [*shared, *(one for desired in wanted.values() for one in desired.manifests)]
        manifests = {(one["kind"], one["metadata"]["name"]): one for one in each}
        for (kind, name), obj in self._objects.items():
            if kind == "Pod" and (SRLINUX.kind, name) in manifests:  # made by the srlinux operator
                if not self._has_srlinux:  # Its Srlinux cannot be read, which does not make it outdated.
                    continue
                maker = self._objects.get((SRLINUX.kind, name))
                is_current = maker and is_made_from(maker, manifests[SRLINUX.kind, name])
                if not is_current or _waits_for_too_many(obj, wanted[name]):
                    yield obj
            elif (
                (kind, name) not in manifests
                or not is_made_from(obj, manifests[kind, name])
                or _has_ended(obj)
            ):
                yield obj

    def _serve(self, manifest: Object) -> None:
        try:
            with suppress(AlreadyExists):  # Someone's own Service of that name is left to serve it.
                self._ensure(manifest)
        except ApiError as refusal:
            self.refused_services.append(refusal)

    def _build(self, name: str, desired: NodeObjects) -> None:
        """A Pod must not start on the files, or beside the Pod, that it replaces."""
        if not all(map(self._ensure, desired.prerequisites)):
            return
        if self.pod(name) and (desired.workload["kind"], name) not in self._objects:
            return
        if not (workload := self._ensure(desired.workload)):
            return
        counts = {"spec": desired.counts} if desired.counts else {}
        self.cluster.patch(workload, metadata_patch(workload, desired.metadata) | counts)
        if counts and (pod := self.pod(name)) and not is_terminating(pod):
            self.cluster.patch(pod, metadata_patch(pod, desired.metadata))

    def _ensure(self, manifest: Object) -> Object | None:
        """The object, created if it is missing. None while an outdated one has its name."""
        slot = manifest["kind"], manifest["metadata"]["name"]
        if slot not in self._objects:
            self._objects[slot] = self.cluster.create(manifest)
        obj = self._objects[slot]
        return obj if not is_terminating(obj) and is_made_from(obj, manifest) else None

    def _delete(self, obj: Object) -> None:
        if not is_terminating(obj):
            self.cluster.delete(obj)
            obj["metadata"]["deletionTimestamp"], self.has_deleted = "now", True


def _has_ended(obj: Object) -> bool:
    """Whether it is a Pod that will not run again, such as an evicted one, and is due to be replaced."""
    if obj["kind"] != "Pod" or obj["status"].get("phase") not in status.ENDED:
        return False
    return datetime.now(UTC) - datetime.fromisoformat(obj["metadata"]["creationTimestamp"]) > _SHORTEST_LIFE


def _waits_for_too_many(pod: Object, desired: NodeObjects) -> bool:
    """Whether an SR Linux Pod is still waiting to boot for interfaces whose links have been removed."""
    is_waiting = any(
        "terminated" not in one["state"] for one in pod["status"].get("initContainerStatuses", ())
    )
    awaited = (one["args"][0] for one in pod["spec"]["initContainers"] if one["name"].startswith("init-"))
    return is_waiting and int(next(awaited, 0)) > int(desired.counts["num-interfaces"]) + 1
