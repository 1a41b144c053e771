"""Objects of all six operators, as they leave them in a cluster; and putting those into another."""

import json
import re
from datetime import UTC, datetime

from support.api import CONFIG_MAP, NAMESPACE, POD, SECRET
from support.deployed import manifest, printed

from wireloom import Kind

from .interface import OPERATORS

HOST = Kind("v1", "Node")
BGP_PEER = Kind("projectcalico.org/v3", "BGPPeer")
DISCOVERY = Kind("bgp.cninanny.sap.cc/v1alpha1", "BgpPeerDiscovery")

_SERVERS_OWN = ("creationTimestamp", "generation", "resourceVersion")
_TOPOLOGY = """\
topology:
  defaults: {kind: linux, image: "host:${TAG}"}
  nodes:
    PC: {binds: ["config/motd:/motd"], exec: [ip link set eth1 up], labels: {role: host}, memory: 1GB}
    leaf: {kind: nokia_srlinux, image: "srlinux:24.10.1", startup-config: config/motd}
  links: [{endpoints: ["PC:eth1", "leaf:e1-1"], mtu: 1400}]
"""


def kinds():
    specs = (crd["spec"] for crd in printed("crds", *OPERATORS))
    ours = [Kind(f"{one['group']}/{one['versions'][0]['name']}", one["names"]["kind"]) for one in specs]
    return [NAMESPACE, HOST, CONFIG_MAP, SECRET, POD, Kind("apps/v1", "Deployment"), BGP_PEER, *ours]


def seed(client):
    """What users would write."""

    def create(api_version, kind, name, namespace="", status=None, **parts):
        made = client.apply(manifest(Kind(api_version, kind), name, namespace, **parts))
        return client.patch_status(made, status) if status else made

    for name in "netcon", "cni-nanny":
        create("v1", "Namespace", name)
    room = {
        "allocatable": {"cpu": "8", "memory": "32Gi", "pods": "110"},
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    host = create("v1", "Node", "host", labels={"topology.kubernetes.io/zone": "rack1"}, status=room)
    client.patch(host, {"spec": {"taints": None}})
    create(
        DISCOVERY.api_version,
        DISCOVERY.kind,
        "rack1",
        "cni-nanny",
        {"discovered_peers": ["192.0.2.1"]},
        spec={},
    )

    ends = [{"topology": "default", "nodeName": name, "interfaceName": "e1"} for name in "ab"]
    for end in ends:
        spec = {"nodeName": "host", "containers": [{"name": "main", "image": "host"}]}
        create("v1", "Pod", end["nodeName"], "default", annotations={"nephio.org/wiring": "true"}, spec=spec)
    create("inv.nephio.org/v1alpha1", "Link", "a-b", "default", spec={"endpoints": ends})
    files = [{"path": "config/motd", "text": "set / system\n"}]
    lab = {"topology": _TOPOLOGY, "files": files, "variables": {"TAG": "stable"}}
    create("labs.wireloom.io/v1alpha1", "Lab", "pair", "default", spec=lab)

    netcon = "netcon.janog.gr.jp/v1alpha1"
    create(netcon, "Worker", "mgmt", labels={"labs.wireloom.io/cluster": "mgmt"})
    create(
        "v1",
        "ConfigMap",
        "files",
        "netcon",
        data={"lab": "topology: {nodes: {a: {kind: linux, image: host}}}"},
    )
    template = {"workerName": "mgmt", "topologyFile": {"configMapRef": {"name": "files", "key": "lab"}}}
    create(
        netcon, "Problem", "ping", "netcon", spec={"assignableReplicas": 1, "template": {"spec": template}}
    )

    for one in printed(
        "pxe", "manifests", "--host=host", "--interface=boot0", "--image=none", "--no-operator"
    ):
        client.apply(one)
    boot = {
        "server-ip": "192.0.2.10",
        "subnet": "192.0.2.0/24",
        "kernel-url": "/images/k",
        "initrd-url": "/images/i",
    }
    create("v1", "ConfigMap", "boot-options", "pxe", data=boot)
    create("v1", "Secret", "node1", "pxe", stringData={"activation-code": "example"})
    machine = {"macAddress": "52:54:00:12:34:56", "ipAddress": "192.0.2.21"}
    create("dsds.edge.ncr.com/v1", "IENode", "node1", spec=machine)
    create("dsds.edge.ncr.com/v1", "PXE", "node1", spec={})


def dump(client):
    """By kind, namespace and name."""
    found = {}
    for obj in (obj for kind in kinds() for obj in client.list(kind)):
        metadata = obj["metadata"] = {
            name: obj["metadata"][name] for name in obj["metadata"] if name not in _SERVERS_OWN
        }
        found[f"{obj['kind']} {metadata.get('namespace', '')}/{metadata['name']}"] = obj
    return found


def restore(client, objects):
    """Returns them with their new UIDs, for which an object is made after those that it names."""
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"  # or a pool would give up on its unready spare
    objects = json.loads(re.sub(r"\d{4}-\d\d-\d\dT[\d:]{8}Z", now, json.dumps(objects)))
    uids, waiting = {}, dict(objects)

    def renumbered(value):
        text = json.dumps(value)
        for old, new in uids.items():
            text = text.replace(old, new)
        return json.loads(text)

    def can_be_made(name, obj):
        text = json.dumps(obj | {"status": None})
        if f"Namespace /{obj['metadata'].get('namespace')}" in waiting:
            return False
        return not any(other["metadata"]["uid"] in text for title, other in waiting.items() if title != name)

    while waiting:
        name = next(name for name, obj in waiting.items() if can_be_made(name, obj))
        obj = renumbered(waiting.pop(name))
        old = obj["metadata"].pop("uid")
        uids[old] = client.create(obj)["metadata"]["uid"]
    for obj in renumbered(objects).values():
        if obj["kind"] == "Node":
            client.patch(obj, {"spec": {"taints": None}})
        if obj.get("status"):
            client.patch_status(obj, obj["status"])
    return renumbered(objects)
