"""All the objects of a lab, wherever its nodes go."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ...kit import manifests
from ...kit.manifests import Manifest, given, manifest
from ...kit.names import is_label_key, is_label_value, json_digest
from ...kit.objects import annotation
from ...kit.platforms import full_image_name
from ..resources import DOMAIN, LAB_LABEL, LINK, NETWORK_POLICY
from ..topology.model import LOGIN_PREFIX, Link, Node, Topology
from . import names, pods, srlinux, startup
from .secrets import NodeSecret

DIGEST = f"{DOMAIN}/digest"  # an annotation. Pods are immutable, so an object with another is replaced
SECRET_NAME = f"{DOMAIN}/secret"  # an annotation, on a node that takes values from a Secret
TOPOLOGY_LABELS = f"{DOMAIN}/labels"  # an annotation that lists the topology's labels, for pruning


@dataclass(frozen=True)
class NodeObjects:
    """The desired objects of one node. `metadata` and `counts` can change without a restart."""

    files: Manifest | None
    defaults: Manifest | None  # an SR Linux node's default config
    secret: Manifest | None
    workload: Manifest  # a Pod or an Srlinux
    metadata: Manifest  # its Pod's labels and annotations
    counts: Manifest  # the fields of an Srlinux's spec that follow its links

    @property
    def manifests(self) -> list[Manifest]:
        return [one for one in (self.files, self.defaults, self.secret, self.workload) if one]


class Renderer:
    """Makes the manifests of one lab: its Namespace, each node's objects, and its Links."""

    def __init__(self, topology: Topology, home_namespace: str, lab: str, *, isolated: bool = False) -> None:
        self.topology, self.isolated = topology, isolated
        self.namespace = names.namespace(home_namespace, lab)
        self.labels = {LAB_LABEL: self.namespace}
        self.links = {names.link(lab, topology, link): link for link in topology.links}
        self._home_namespace = home_namespace
        self._links_of: dict[str, list[str]] = defaultdict(list)
        for name, link in self.links.items():
            for end in link.ends:
                self._links_of[end.node].append(f"{home_namespace}/{name}")

    def manifests(self) -> Iterator[Manifest]:
        yield self.namespace_manifest()
        for objects in map(self.objects_of, self.topology.nodes.values()):
            yield from objects.manifests
        yield from (self.link_manifest(name, link) for name, link in self.links.items())

    def namespace_manifest(self) -> Manifest:
        made = manifests.namespace(self.namespace, privileged=True)
        made["metadata"]["labels"] |= self.labels
        return made

    def objects_of(self, node: Node) -> NodeObjects:
        links = sorted(self._links_of[node.name])
        files = pods.config_map(node, self.namespace)
        defaults = srlinux.default_config(node, self.topology.links, self.namespace)
        workload = (srlinux.workload if node.is_srlinux else pods.pod)(node, self.namespace)
        # Running Pods carry this digest. It is of the values themselves, however they reach the node.
        whole = json_digest([files, workload, startup.Plan.for_node(node, links).commands])
        values = NodeSecret(node)
        values.take_from(workload)
        plan = startup.Plan.for_node(node, links, values)
        if values.data:
            plan.secret = names.secret(node, json_digest([whole, workload, plan.commands]))
        for one in filter(None, (files, defaults)):
            one["metadata"] |= {"labels": self.labels, "annotations": {DIGEST: json_digest(one)}}
        metadata = self._metadata(node, plan)
        workload["metadata"] |= {
            "labels": metadata["labels"],
            "annotations": metadata["annotations"] | {DIGEST: whole},
        }
        counts = {"num-interfaces": len(links)} if node.is_srlinux else {}
        workload["spec"] |= counts
        if not node.is_srlinux:  # CLAB_INTFS is outside the digest, so a new link restarts nothing.
            [container] = workload["spec"]["containers"]
            container["env"] = [{"name": "CLAB_INTFS", "value": str(len(links))}, *container.get("env", ())]
        _name_image_in_full(node, workload)
        if not plan.secret:
            return NodeObjects(files, defaults, None, workload, metadata, counts)
        values.attach_to(workload, plan.secret)
        workload["metadata"]["annotations"][SECRET_NAME] = plan.secret
        own = {"labels": self.labels}
        secret = manifest("v1", "Secret", plan.secret, self.namespace, metadata=own, stringData=values.data)
        return NodeObjects(files, defaults, secret, workload, metadata, counts)

    def isolation_manifest(self) -> Manifest:
        """A NetworkPolicy that admits only the lab's own Pods. Wires, exec and port-forwards bypass it."""
        spec = {"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"from": [{"podSelector": {}}]}]}
        kind, own = NETWORK_POLICY, {"labels": self.labels}
        return manifest(
            kind.api_version, kind.kind, "own-nodes-only", self.namespace, metadata=own, spec=spec
        )

    def link_manifest(self, name: str, link: Link) -> Manifest:
        ends = [
            {
                "topology": self.namespace,
                "nodeName": self.topology.nodes[end.node].pod,
                "interfaceName": end.interface,
                **given(mac=end.mac),
            }
            for end in link.ends
        ]
        spec = {"endpoints": ends, **given(mtu=link.mtu)}
        metadata = {"labels": self.labels, "annotations": {DIGEST: json_digest(spec)}}
        return manifest(LINK.api_version, LINK.kind, name, self._home_namespace, metadata=metadata, spec=spec)

    def _metadata(self, node: Node, plan: startup.Plan) -> Manifest:
        """A label whose value Kubernetes would refuse becomes an annotation."""
        own = {
            name: str(value)
            for name, value in node.settings.labels.items()
            if is_label_key(name) and not name.startswith(LOGIN_PREFIX)  # which may hold passwords
        }
        labels = {name: value for name, value in own.items() if is_label_value(value)}
        annotations = {name: value for name, value in own.items() if name not in labels}
        ours = {"nephio.org/wiring": "true", startup.PLAN: str(plan), TOPOLOGY_LABELS: ",".join(sorted(own))}
        if node.is_srlinux:
            ours |= srlinux.annotations(node)
        return {"labels": labels | self.labels, "annotations": annotations | ours}


def _name_image_in_full(node: Node, workload: Manifest) -> None:
    """The digests are of the name as it was written, so a Pod that runs with that name is not replaced."""
    holder = workload["spec"]["config"] if node.is_srlinux else workload["spec"]["containers"][0]
    if holder.get("imagePullPolicy") != "Never":  # CRI-O keeps an image built on the host under localhost/.
        holder["image"] = full_image_name(holder["image"])


def metadata_patch(obj: Manifest, metadata: Manifest) -> Manifest:
    """A patch that gives `obj` these labels and annotations, and keeps those that others have set."""
    earlier = filter(None, annotation(obj, TOPOLOGY_LABELS).split(","))
    removed = dict.fromkeys(earlier)
    return {"metadata": {part: removed | metadata[part] for part in ("labels", "annotations")}}


def is_made_from(obj: Manifest, manifest: Manifest) -> bool:
    """Whether `obj` is up to date. A node with the same values in its own spec, and no Secret, is too."""
    has_its_secret = annotation(obj, SECRET_NAME) in ("", annotation(manifest, SECRET_NAME))
    return annotation(obj, DIGEST) == annotation(manifest, DIGEST) and has_its_secret
