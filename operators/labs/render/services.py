"""The Services that give nodes their names, and that publish their ports."""

from collections.abc import Iterator

from wireloom.model.objects import Object

from ...kit.manifests import Manifest, manifest
from ..resources import DOMAIN, ENDPOINT_SLICE, MANAGED_BY, NODE_LABEL
from ..topology.model import Node
from ..topology.naming import LOCAL_PORTS, PUBLIC_PORTS


def for_name(name: str, node: Node, namespace: str) -> Manifest:
    """Headless, so that the name resolves to the Pod's own address, at which every port is open."""
    return manifest("v1", "Service", name, namespace, spec={"clusterIP": "None", **_selecting(node)})


def for_remote_name(name: str, address: str, namespace: str) -> Iterator[Manifest]:
    """For a node in another cluster, whose Pod network is routed to this one."""
    family = "IPv6" if ":" in address else "IPv4"
    yield manifest("v1", "Service", name, namespace, spec={"clusterIP": "None", "ipFamilies": [family]})
    metadata = {"labels": {"kubernetes.io/service-name": name, MANAGED_BY: DOMAIN}}
    endpoints = [{"addresses": [address], "conditions": {"ready": True}}]
    kind = ENDPOINT_SLICE
    yield manifest(
        kind.api_version,
        kind.kind,
        name,
        namespace,
        metadata=metadata,
        addressType=family,
        endpoints=endpoints,
    )


def for_ports(node: Node, namespace: str, public_type: str) -> Iterator[Manifest]:
    """A port that the topology ties to an address, such as 127.0.0.1, is published only in the cluster."""
    for is_public, name in zip((True, False), port_services(node), strict=True):
        ports = [
            {"name": f"{one.protocol.lower()}-{one.outer}", "protocol": one.protocol}
            | {"port": one.outer, "targetPort": one.inner}
            for one in node.ports
            if one.is_public == is_public
        ]
        if ports:
            spec = {"type": public_type if is_public else "ClusterIP", "ports": ports, **_selecting(node)}
            yield manifest("v1", "Service", name, namespace, spec=spec)


def port_services(node: Node) -> tuple[str, str]:
    """The names of the Services for the node's public ports, and for the rest."""
    return PUBLIC_PORTS + node.pod, LOCAL_PORTS + node.pod


def published(service: Object, pod: Object) -> Iterator[str]:
    """Where each of the Service's ports is reached, in the form that `docker ps` has."""
    spec, balancers = service["spec"], service.get("status", {}).get("loadBalancer", {}).get("ingress", ())
    balancer = next((one.get("ip") or one.get("hostname") for one in balancers), None)
    for port in spec["ports"]:
        host, number = pod["status"].get("hostIP"), port.get("nodePort")
        if balancer or not (host and number):
            host, number = balancer or spec["clusterIP"], port["port"]
        address = f"[{host}]" if ":" in host else host
        yield f"{address}:{number}->{port['targetPort']}/{port['protocol'].lower()}"


def _selecting(node: Node) -> Manifest:
    """As under Docker, a node is reached while it boots."""
    return {"selector": {NODE_LABEL: node.pod}, "publishNotReadyAddresses": True}
