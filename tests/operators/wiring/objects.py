"""What the wiring tests write, and how they read a Link."""

import functools
import os
import subprocess
from pathlib import Path

import yaml
from support.api import ROOT
from support.installation import WIRELOOM

from wireloom import Condition, Kind

LINK, ENDPOINT, DEVICE = (Kind("inv.nephio.org/v1alpha1", kind) for kind in ("Link", "Endpoint", "Node"))
PORT, VNI_CLAIM = (Kind("wiring.wireloom.io/v1alpha1", kind) for kind in ("Port", "VniClaim"))
HOST = Kind("v1", "Node")
WIRING = {"nephio.org/wiring": "true"}
UPSTREAM = Path(os.environ.get("WIRELOOM_TEST_COMPAT") or ROOT.parent / "shared/compat") / "wiring"


@functools.cache
def printed(*command):
    return list(yaml.safe_load_all(subprocess.check_output([*WIRELOOM, *command])))


def manifest(kind, name, namespace="default", *, labels=None, annotations=None, **parts):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, **parts}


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
