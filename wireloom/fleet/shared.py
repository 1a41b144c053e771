"""The caches that are always on."""

from ..api.catalog import AlwaysOn
from ..model.kinds import Kind
from ..settings import FleetSettings

NAMESPACE = Kind("v1", "Namespace")
NODE = Kind("v1", "Node")
POD = Kind("v1", "Pod")
SERVICE = Kind("v1", "Service")
ENDPOINT_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice")
ENDPOINT = Kind("inv.nephio.org/v1alpha1", "Endpoint")


def always_on(settings: FleetSettings) -> AlwaysOn:
    namespaces = () if "*" in settings.secret_namespace else settings.secret_namespace
    return AlwaysOn(
        shared=[NAMESPACE, NODE, POD, SERVICE, ENDPOINT_SLICE, ENDPOINT],
        at_home=[Kind("v1", "Secret", namespaces=namespaces)],
    )
