"""The discovery Jobs' namespace and service account, with the least that they need to store a result."""

from ..kit import manifests, platforms

_GROUP = "bgp.cninanny.sap.cc"


def account(name: str, namespace: str) -> list[manifests.Manifest]:
    rules = [
        manifests.allow(_GROUP, ["get", "create"], "bgppeerdiscoveries"),
        manifests.allow(_GROUP, ["patch"], "bgppeerdiscoveries/status"),
    ]
    return [
        manifests.namespace(namespace, privileged=True),
        *manifests.account(name, namespace, here=rules),
        # No lesser constraint allows root with NET_RAW on the host's network.
        *platforms.constraint_role(name, namespace, "privileged"),
    ]
