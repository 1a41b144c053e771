"""A large lab, on real API servers whose hosts have no kubelets. Only the labs operator runs."""

import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial

import yaml
from wireloom.operators.labs.resources import LINK, POD, Lab

from wireloom import Client, Kind
from wireloom.local import LocalFleet, wait_until
from wireloom.model.objects import Object

from ..cluster import Cluster
from ..figures import Figures, Sample, alternate
from ..growth import LINEAR
from ..manifests import NAMESPACE
from ..roles import installed

_TIME = "Placed and created (s)"
_MEMBERS = ("edge1", "edge2")


def deploy(runs: int, scale: float) -> Figures:
    most = max(50, round(200 * scale))
    sizes = {f"{count} nodes, {2 * count} links": partial(_measure, count) for count in (most // 10, most)}
    figures = alternate("Deploy a lab", runs, sizes)
    figures.expect("Ten times a lab's nodes and links: time (x)", figures.ratio(_TIME), at_most=LINEAR)
    return figures


def _measure(count: int) -> Sample:
    with ExitStack() as stack:
        servers = stack.enter_context(LocalFleet(["mgmt", *_MEMBERS]))
        clients = {server.name: stack.enter_context(Client(server.kubeconfig)) for server in servers}
        home, cluster = clients["mgmt"], Cluster(servers["mgmt"])
        crds = subprocess.check_output([sys.executable, "-m", "wireloom", "crds", "labs", "wiring"])
        cluster.create(yaml.safe_load_all(crds))
        for name in _MEMBERS:
            _add_host(clients[name], pods=count * 3 // 5 + 1)  # so that the lab must be split
            secret = {"stringData": {"value": servers[name].kubeconfig.read_text()}}
            home.create(_object("v1", "Secret", f"{name}-kubeconfig") | secret)
        wait_until(lambda: home.has(Lab) and home.has(LINK), timeout=30, what="the CRDs")
        roles = stack.enter_context(installed(cluster, "labs"))
        roles.launch("run")
        for name in _MEMBERS:  # a first lab in each, so that no start-up is counted
            home.create(_lab(name, {"nodes": {"a": None}}, placements=[{"nodes": "*", "cluster": name}]))
            roles.wait_until(partial(clients[name].list, POD), "a first Pod")
        roles.wait_until_idle()

        with cluster.observer(LINK, lambda link: link["metadata"]["name"]) as links:
            lab, began = _lab("large", _ring(count)), time.monotonic()
            home.create(lab)
            roles.wait_until(lambda: len(links.seen) == 2 * count, "every Link")  # which are made last
            seconds = max(links.seen.values()) - began
        pods = [len(clients[name].list(POD, namespace="clab-large")) for name in _MEMBERS]
        if sum(pods) != count or not all(pods):
            raise RuntimeError(f"the clusters have {pods} of {count} Pods")
        return {_TIME: seconds, "An object (ms)": 1000 * seconds / (3 * count)}


def _ring(count: int) -> Object:
    """Each node has four neighbours."""
    links = [
        {"endpoints": [f"n{number}:to{step}", f"n{(number + step) % count}:from{step}"]}
        for number in range(count)
        for step in (1, 2)
    ]
    return {"nodes": dict.fromkeys(f"n{number}" for number in range(count)), "links": links}


def _lab(name: str, body: Object, **spec: object) -> Object:
    text = yaml.safe_dump({"topology": {"defaults": {"kind": "linux", "image": "none"}, **body}})
    return _object("labs.wireloom.io/v1alpha1", "Lab", name) | {"spec": {"topology": text, **spec}}


def _add_host(client: Client, *, pods: int) -> None:
    status = {
        "allocatable": {"cpu": "64", "memory": "256Gi", "pods": str(pods)},
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    client.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "host"}, "status": status})
    for host in client.list(Kind("v1", "Node")):
        client.patch(host, {"spec": {"taints": None}})  # which admission gives a new one


def _object(api_version: str, kind: str, name: str) -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": NAMESPACE}}
