"""The names of a lab's objects."""

from ...kit.names import digest, fitted
from ..topology.model import Link, Node, Topology

DEFAULT_NAMESPACE = "default"


def namespace(home_namespace: str, lab: str) -> str:
    """The namespace of a lab's nodes. Labs of one name in different home namespaces stay apart."""
    return fitted(f"clab-{lab}" if home_namespace == DEFAULT_NAMESPACE else f"clab-{lab}/{home_namespace}")


def config_map(node: Node) -> str:
    """The srlinux operator looks for this name."""
    return f"{node.pod}-config"


def secret(node: Node, content_digest: str) -> str:
    """The name follows the values, so that no Pod can start with those of the Pod that it replaces."""
    return f"{node.pod}-env-{content_digest}"


def link(lab: str, topology: Topology, link: Link) -> str:
    pods = "-".join(topology.nodes[end.node].pod for end in link.ends)
    return f"{lab}-{pods}"[:200].rstrip("-.") + f"-{digest(repr([lab, *map(str, link.ends)]))}"
