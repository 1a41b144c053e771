"""The kinds of the shared caches, and the indexes that the views find their objects by."""

from ...client.indexes import Index
from ...model.kinds import NAMESPACE, Kind
from ...model.names import digest
from ...model.objects import Object, is_terminating

NODE = Kind("v1", "Node")
POD = Kind("v1", "Pod")
SERVICE = Kind("v1", "Service")
ENDPOINT_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice")
ENDPOINT = Kind("inv.nephio.org/v1alpha1", "Endpoint")
SHARED = {
    "namespaces": NAMESPACE,
    "nodes": NODE,
    "pods": POD,
    "services": SERVICE,
    "endpointslices": ENDPOINT_SLICE,
    "endpoints": ENDPOINT,
}

TOPOLOGY_LABEL = "inv.nephio.org/topology"
WIRING_ANNOTATION = "nephio.org/wiring"
NODE_NAME_LABEL = "inv.nephio.org/node-name"
DAEMON_LABEL = "fn.kptgen.dev/controller"


def is_wired(pod: Object) -> bool:
    return bool((pod["metadata"].get("annotations") or {}).get(WIRING_ANNOTATION) == "true")


def port_key(node: object, interface: object) -> str:
    return digest([node, interface], 16)  # either may contain any separator


def _topology_name(namespace: Object) -> str | None:
    name = namespace["metadata"]["name"]
    return name if _label(namespace, TOPOLOGY_LABEL) == name and not is_terminating(namespace) else None


def _node_names(pod: Object) -> list[str]:
    names = pod["metadata"]["name"], _label(pod, NODE_NAME_LABEL)
    qualifies = is_wired(pod) and not is_terminating(pod)
    return [f"{pod['metadata']['namespace']}/{name}" for name in names if name and qualifies]


def _daemon_host(pod: Object) -> str | None:
    if _label(pod, DAEMON_LABEL) != "wire-connector-daemon" or is_wired(pod) or is_terminating(pod):
        return None
    return pod["spec"].get("nodeName") or None


def _endpoint_port(endpoint: Object) -> str | None:
    spec = endpoint.get("spec") or {}
    return None if is_terminating(endpoint) else port_key(spec.get("nodeName"), spec.get("interfaceName"))


def _label(obj: Object, label: str) -> object:
    return (obj["metadata"].get("labels") or {}).get(label)


TOPOLOGY_BY_NAME = Index(NAMESPACE, _topology_name)
POD_BY_NODE_NAME = Index(POD, _node_names)
DAEMON_BY_HOST = Index(POD, _daemon_host)
ENDPOINT_BY_PORT = Index(ENDPOINT, _endpoint_port)
