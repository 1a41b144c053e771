"""What the wiring tests write, and how they read a Link."""

from support.deployed import COMPAT, manifest

from wireloom import Condition, Kind

LINK, ENDPOINT, DEVICE = (Kind("inv.nephio.org/v1alpha1", kind) for kind in ("Link", "Endpoint", "Node"))
PORT, VNI_CLAIM = (Kind("wiring.wireloom.io/v1alpha1", kind) for kind in ("Port", "VniClaim"))
HOST = Kind("v1", "Node")
WIRING = {"nephio.org/wiring": "true"}
UPSTREAM = COMPAT / "wiring"


def end(text, **more):
    """From `node:interface`, or `topology/node:interface`."""
    place, _, interface = text.partition(":")
    topology, _, node = place.rpartition("/")
    return {"topology": topology or "default", "nodeName": node, "interfaceName": interface, **more}


def link(name, *ends, **spec):
    endpoints = [end(one) if isinstance(one, str) else one for one in ends]
    return manifest(LINK, name, spec={"endpoints": endpoints, **spec})


def condition(client, name, type="Wired"):
    """As of the Link's present spec, or else unknown."""
    obj = client.get(LINK, name, namespace="default")
    found = Condition.of(obj, type)
    return (
        found
        if found.observed_generation == obj["metadata"]["generation"]
        else Condition(type=type, status=None)
    )
