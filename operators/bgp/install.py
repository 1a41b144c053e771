"""The discovery Jobs' namespace and service account, with the least that they need to store a result."""

from ..kit import manifests

_GROUP = "bgp.cninanny.sap.cc"


def account(name: str, namespace: str) -> list[manifests.Manifest]:
    rules = [
        manifests.allow(_GROUP, ["get", "create"], "bgppeerdiscoveries"),
        manifests.allow(_GROUP, ["patch"], "bgppeerdiscoveries/status"),
    ]
    return [manifests.namespace(namespace, privileged=True), *manifests.account(name, namespace, here=rules)]
