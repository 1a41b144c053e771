"""All the objects of a lab, wherever its nodes go."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from ...apis.nephio import PREFERRED_MTU
from ...kit import manifests
from ...kit.manifests import Manifest, given, manifest
from ...kit.names import is_label_key, is_label_value, json_digest
from ...kit.objects import annotation
from ...kit.platforms import full_image_name
from ..resources import DOMAIN, LAB_LABEL, LINK, NODE_LABEL
from ..settings import HELPER_IMAGE, Settings
from ..topology import naming
from ..topology.model import LOGIN_PREFIX, Link, Node, Topology
from . import environment, init_containers, names, pods, policies, services, srlinux, startup
from .secrets import NodeSecret

DIGEST = f"{DOMAIN}/digest"  # an annotation. Pods are immutable, so an object with another is replaced
SET_UP_DIGEST = f"{DOMAIN}/set-up-digest"  # an annotation: the same, for what its init containers go by
SECRET_NAME = f"{DOMAIN}/secret"  # an annotation, on a node that takes values from a Secret
# An annotation that a node gets when it is made. One that was started with `ports` ignored lacks it.
MAY_PUBLISH = f"{DOMAIN}/may-publish"
TOPOLOGY_LABELS = f"{DOMAIN}/labels"  # an annotation that lists the topology's labels, for pruning

_CONTAINERLAB_MTU = 9500


@dataclass(frozen=True)
class NodeObjects:
    """The desired objects of one node. `metadata` and `counts` can change without a restart."""

    files: Manifest | None
    extras: list[Manifest]  # what can change under a running node: a default config, or a NetworkPolicy
    secret: Manifest | None
    workload: Manifest  # a Pod or an Srlinux
    metadata: Manifest  # its Pod's labels and annotations
    counts: Manifest  # the fields of an Srlinux's spec that follow its links

    @property
    def prerequisites(self) -> list[Manifest]:
        return [one for one in (self.files, *self.extras, self.secret) if one]

    @property
    def manifests(self) -> list[Manifest]:
        return [*self.prerequisites, self.workload]


class Renderer:
    """Makes the manifests of one lab: its Namespace, each node's objects, and its Links."""

    def __init__(
        self,
        topology: Topology,
        home_namespace: str,
        lab: str,
        settings: Settings | None = None,
        *,
        isolated: bool = False,
    ) -> None:
        self.topology, self.isolated, self._settings = topology, isolated, settings or Settings()
        self.namespace = names.namespace(home_namespace, lab)
        self.labels = {LAB_LABEL: self.namespace}
        self.links = {names.link(lab, topology, link): link for link in topology.links}
        self._home_namespace = home_namespace
        self._names = naming.owners(topology.nodes)
        self._ends_of: dict[str, list[tuple[str, str]]] = defaultdict(list)  # each one's Link and interface
        for name, link in self.links.items():
            for end in link.ends:
                self._ends_of[end.node].append((f"{home_namespace}/{name}", end.interface))

    def manifests(self) -> Iterator[Manifest]:
        yield self.namespace_manifest()
        yield from self.services(self.topology.nodes, {})
        for objects in map(self.objects_of, self.topology.nodes.values()):
            yield from objects.manifests
        yield from (self.link_manifest(name, link) for name, link in self.links.items())

    def namespace_manifest(self) -> Manifest:
        made = manifests.namespace(self.namespace, privileged=True)
        made["metadata"]["labels"] |= self.labels
        return made

    def objects_of(self, node: Node) -> NodeObjects:
        links = sorted(link for link, _ in self._ends_of[node.name])
        files = pods.config_map(node, self.namespace)
        workload = (srlinux.workload if node.is_srlinux else pods.pod)(node, self.namespace)
        # Running Pods carry this digest. It is of the values themselves, however they reach the node.
        whole = json_digest([files, workload, startup.Plan.for_node(node, links).commands])
        values = NodeSecret(node)
        values.take_from(workload)
        plan, secret = startup.Plan.for_node(node, links, values), None
        if values.data:
            plan.secret = names.secret(node, json_digest([whole, workload, plan.commands]))
        metadata = self._metadata(node, plan, links)
        workload["metadata"] |= {
            "labels": metadata["labels"],
            "annotations": metadata["annotations"] | {DIGEST: whole, MAY_PUBLISH: "true"},
        }
        if plan.secret:
            values.attach_to(workload, plan.secret)
            workload["metadata"]["annotations"][SECRET_NAME] = plan.secret
            own = {"labels": self.labels}
            secret = manifest(
                "v1", "Secret", plan.secret, self.namespace, metadata=own, stringData=values.data
            )
        counts = {"num-interfaces": len(links)} if node.is_srlinux else {}
        workload["spec"] |= counts
        self._complete(node, workload, values)
        extras = list(map(self._marked, self._extras(node)))
        return NodeObjects(files and self._marked(files), extras, secret, workload, metadata, counts)

    def services(
        self, local: Collection[str], remote: Mapping[str, str], unexposed: Collection[str] = ()
    ) -> Iterator[Manifest]:
        """Those of one cluster, given its own nodes and the addresses of the others that it reaches.

        The ports of the `unexposed` nodes stay inside the cluster.
        """
        for name, node in self._names.items():
            if node.name in local:
                yield self._marked(services.for_name(name, node, self.namespace))
            elif address := remote.get(node.name):
                yield from map(self._marked, services.for_remote_name(name, address, self.namespace))
        for node in map(self.topology.nodes.__getitem__, sorted(local)):
            stays_inside = self.isolated or node.name in unexposed
            public_type = "ClusterIP" if stays_inside else self._settings.lab_service_type
            yield from map(self._marked, services.for_ports(node, self.namespace, public_type))

    def isolation_manifest(self) -> Manifest:
        made = policies.for_whole_lab(self.namespace)
        made["metadata"]["labels"] = self.labels
        return made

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
        annotations = {DIGEST: json_digest(spec), PREFERRED_MTU: str(link.mtu or _CONTAINERLAB_MTU)}
        metadata = {"labels": self.labels, "annotations": annotations}
        return manifest(LINK.api_version, LINK.kind, name, self._home_namespace, metadata=metadata, spec=spec)

    def _metadata(self, node: Node, plan: startup.Plan, links: list[str]) -> Manifest:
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
        else:
            ours[init_containers.INTERFACES] = " ".join(sorted(name for _, name in self._ends_of[node.name]))
            ours[SET_UP_DIGEST] = json_digest(
                [init_containers.inputs(node), [] if node.kind.hot_plug else links]
            )
        return {"labels": labels | self.labels | {NODE_LABEL: node.pod}, "annotations": annotations | ours}

    def _extras(self, node: Node) -> Iterator[Manifest]:
        if defaults := srlinux.default_config(node, self.topology.links, self.namespace):
            yield defaults
        if node.kind.vm_memory and not self.isolated:  # Policies add up, so this one would open a pool's lab.
            yield policies.for_virtual_machine(node, self.namespace)

    def _complete(self, node: Node, workload: Manifest, values: NodeSecret) -> None:
        """Adds what is outside the digest, so that a Pod which runs without it is not replaced."""
        added = environment.of(node, len(self._ends_of[node.name]), self.topology.nodes)
        added = {name: pods.literal(value) for name, value in added.items()}
        holder = workload["spec"]["config"] if node.is_srlinux else workload["spec"]["containers"][0]
        if holder["image"] == HELPER_IMAGE == node.kind.image:
            holder["image"] = self._settings.lab_helper_image
        # CRI-O keeps an image that was built on the host under localhost/.
        if holder.get("imagePullPolicy") != "Never":
            holder["image"] = full_image_name(holder["image"])
        if node.is_srlinux:
            holder["env"] = holder.get("env", {}) | added
            return
        own = [one for one in holder.get("env", ()) if one["name"] not in added]
        holder["env"] = [*({"name": name, "value": value} for name, value in added.items()), *own]
        sysctls = node.settings.sysctls if node.settings.privileged else {}
        init_containers.add(workload, node, values.command(startup.paths_and_values(sysctls)))

    def _marked(self, made: Manifest) -> Manifest:
        metadata, digest = made["metadata"], json_digest(made)
        metadata |= {"labels": metadata.get("labels", {}) | self.labels, "annotations": {DIGEST: digest}}
        return made


def metadata_patch(obj: Manifest, metadata: Manifest) -> Manifest:
    """A patch that gives `obj` these labels and annotations, and keeps those that others have set."""
    earlier = filter(None, annotation(obj, TOPOLOGY_LABELS).split(","))
    removed = dict.fromkeys(earlier)
    return {"metadata": {part: removed | metadata[part] for part in ("labels", "annotations")}}


def is_made_from(obj: Manifest, manifest: Manifest) -> bool:
    """Whether `obj` is up to date. A node that has the same settings and no Secret or set-up is too."""
    return annotation(obj, DIGEST) == annotation(manifest, DIGEST) and all(
        annotation(obj, name) in ("", annotation(manifest, name)) for name in (SECRET_NAME, SET_UP_DIGEST)
    )
