"""NetworkPolicies that keep strangers from nodes' eth0. Wires, exec and port-forwards bypass them."""

from ...kit.manifests import Manifest, manifest
from ..resources import NETWORK_POLICY, NODE_LABEL
from ..topology.model import Node

_FROM_THE_LAB: Manifest = {"from": [{"podSelector": {}}]}


def for_whole_lab(namespace: str) -> Manifest:
    return _policy("own-nodes-only", namespace, {}, [_FROM_THE_LAB])


def for_virtual_machine(node: Node, namespace: str) -> Manifest:
    """QEMU's monitor takes no password and runs commands, so only published ports are open to others."""
    ports = [{"port": one.inner, "protocol": one.protocol} for one in node.ports]
    rules = [_FROM_THE_LAB, {"ports": ports}] if ports else [_FROM_THE_LAB]
    return _policy(f"{node.pod}-consoles", namespace, {"matchLabels": {NODE_LABEL: node.pod}}, rules)


def _policy(name: str, namespace: str, selector: Manifest, rules: list[Manifest]) -> Manifest:
    spec = {"podSelector": selector, "policyTypes": ["Ingress"], "ingress": rules}
    return manifest(NETWORK_POLICY.api_version, NETWORK_POLICY.kind, name, namespace, spec=spec)
