"""The kinds, and what a Job's controller and its program would write."""

from datetime import UTC, datetime

import yaml
from support.api import crd
from support.deployed import COMPAT, manifest

from wireloom import Kind

NODE, JOB = Kind("v1", "Node"), Kind("batch/v1", "Job")
DISCOVERY = Kind("topology.cninanny.sap.cc/v1alpha1", "LabelDiscovery")
RESULT = Kind("bgp.cninanny.sap.cc/v1alpha1", "BgpPeerDiscovery")
PEER, HOST_ENDPOINT = (Kind("projectcalico.org/v3", kind) for kind in ("BGPPeer", "HostEndpoint"))
ZONE, VALUE, NAMESPACE = "topology.kubernetes.io/zone", "topology.cninanny.sap.cc/value", "cni-nanny"
MANAGED = {"app.kubernetes.io/managed-by": "cni-nanny", "app.kubernetes.io/component": "BgpPeer"}


def _upstream(*patterns):
    return [yaml.safe_load(file.read_text()) for one in patterns for file in COMPAT.glob(f"bgp/{one}")]


UPSTREAM_CRDS = _upstream("*.sap.cc_*.yaml")
CALICO = _upstream("projectcalico.org_*.yaml", "hostendpoints.yaml") or [
    crd(kind, scope="Cluster", status=False) for kind in (PEER, HOST_ENDPOINT)
]


def node(name, rack=None, **labels):
    return manifest(NODE, name, "", labels=labels | ({} if rack is None else {ZONE: rack}))


def discovery(client):
    return client.get(DISCOVERY, "default", namespace=NAMESPACE)


def racks(client):
    found = discovery(client) or {}
    values = found.get("status", {}).get("discovered_topology_values", {})
    return {value: entry["finalized"] for value, entry in values.items()}


def jobs(client):
    return {job["metadata"]["labels"][VALUE]: job for job in client.list(JOB, namespace=NAMESPACE)}


def peers(client):
    return {peer["metadata"]["name"]: peer["spec"] for peer in client.list(PEER)}


def found(client, name, *addresses, namespace=NAMESPACE):
    result = client.apply(manifest(RESULT, name, namespace, spec={}))
    return client.patch_status(result, {"discovered_peers": list(addresses)})


def end(client, job, how="Complete", *, at=None, reason="CompletionsReached"):
    time = (at or datetime.now(UTC)).strftime("%Y-%m-%dT%H:%M:%SZ")
    types = ("SuccessCriteriaMet", how) if how == "Complete" else ("FailureTarget", how)
    conditions = [
        {"type": one, "status": "True", "reason": reason, "lastTransitionTime": time} for one in types
    ]
    status = {"conditions": conditions, "startTime": time} | (
        {"completionTime": time} if how == "Complete" else {}
    )
    return client.patch_status(client.get(JOB, job["metadata"]["name"], namespace=NAMESPACE), status)
