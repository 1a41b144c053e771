"""What the wiring tests write, and how they read a Link."""

from contextlib import contextmanager, suppress

from support.deployed import COMPAT, manifest
from support.installation import eventually

from wireloom import ApiError, Condition, Kind

LINK, ENDPOINT, DEVICE = (Kind("inv.nephio.org/v1alpha1", kind) for kind in ("Link", "Endpoint", "Node"))
PORT, VNI_CLAIM = (Kind("wiring.wireloom.io/v1alpha1", kind) for kind in ("Port", "VniClaim"))
HOST = Kind("v1", "Node")
DEFINITION = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
WIRING = {"nephio.org/wiring": "true"}
PREFERRED_MTU, UDP_PORT = "wiring.wireloom.io/preferred-mtu", "wiring.wireloom.io/udp-port"
JUMBO = {PREFERRED_MTU: "9500"}
UPSTREAM = COMPAT / "wiring"


def end(text, **more):
    """From `node:interface`, or `topology/node:interface`."""
    place, _, interface = text.partition(":")
    topology, _, node = place.rpartition("/")
    return {"topology": topology or "default", "nodeName": node, "interfaceName": interface, **more}


def link(name, *ends, annotations=None, **spec):
    endpoints = [end(one) if isinstance(one, str) else one for one in ends]
    return manifest(LINK, name, annotations=annotations, spec={"endpoints": endpoints, **spec})


def condition(client, name, type="Wired"):
    """As of the Link's present spec, or else unknown."""
    obj = client.get(LINK, name, namespace="default")
    found = Condition.of(obj, type)
    return (
        found
        if found.observed_generation == obj["metadata"]["generation"]
        else Condition(type=type, status=None)
    )


def play_agent(client, port):
    """Report what the Port's agent would, and return whether that was news."""
    spec = port["spec"]
    status = {
        "state": "Removed" if not spec["built"] else "Up" if spec["peer"] else "Down",
        "message": "",
        "host": spec["host"],
        "podUid": spec["podUid"],
        "address": f"192.0.2.{spec['host'][-1]}",
        "observedGeneration": port["metadata"]["generation"],
        "details": {
            "observedGeneration": port["metadata"]["generation"],
            "interfaceId": spec["podUid"][:10] if spec["built"] else "",
            "pathMtu": spec.get("probe", {}).get("mtu"),
            "probeError": "",
        },
    }
    return client.patch_status(port, status)["status"] != port.get("status")


@contextmanager
def unserved(client, kind):
    """The objects of a kind that is not served still exist."""
    [definition] = (
        one
        for one in client.list(DEFINITION)
        if (one["spec"]["group"], one["spec"]["names"]["kind"]) == (kind.group, kind.kind)
    )

    def is_served():
        try:
            return client.list(kind) is not None
        except ApiError:
            return False

    def serve(wanted):
        client.patch(definition, [{"op": "replace", "path": "/spec/versions/0/served", "value": wanted}])
        eventually(lambda: is_served() == wanted)

    serve(False)
    try:
        yield
    finally:
        serve(True)


def spoil_status(client, port):
    """Give a Port a state that its model lacks, as a later release with a later CRD might."""
    states = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/state/enum/-"
    definition = client.get(DEFINITION, f"ports.{PORT.group}")
    client.patch(definition, [{"op": "add", "path": states, "value": "Novel"}])

    def is_accepted():
        with suppress(ApiError):
            return client.patch_status(port, {"state": "Novel"})
        return False

    eventually(is_accepted)
