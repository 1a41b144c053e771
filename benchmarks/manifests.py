"""The objects that the benchmarks work on."""

import hashlib
import uuid

from wireloom import Kind
from wireloom.model.objects import Object

WIDGET = Kind("example.com/v1", "Widget")
CONFIG_MAP = Kind("v1", "ConfigMap")
POD = Kind("v1", "Pod")
NAMESPACE = "default"

_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
_STARTED = "2026-01-01T00:00:00Z"


def widget(name: str, size: int = 1, **annotations: str) -> Object:
    return _manifest(WIDGET, name, annotations=annotations) | {"spec": {"size": size}}


def note(name: str, size: int = 1) -> Object:
    """A ConfigMap that `operators/mirror.py` finds settled."""
    return _manifest(CONFIG_MAP, name) | {"data": {"size": str(size), "copy": str(size)}}


def kubeconfig_secret(cluster: str, kubeconfig: str) -> Object:
    return _manifest(Kind("v1", "Secret"), f"{cluster}-kubeconfig") | {"stringData": {"value": kubeconfig}}


def pod(number: int) -> Object:
    """Like a Deployment's, with labels, variables, a probe, limits and a volume, and running."""
    app = f"app-{number % 50}"
    container = {
        "name": "main",
        "image": f"example.com/{app}:1.0",
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": f"SETTING_{index}", "value": f"value-{index}"} for index in range(5)],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": "128Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/app"}],
    }
    spec = {
        "nodeName": f"node-{number % 100}",
        "containers": [container],
        "volumes": [{"name": "config", "configMap": {"name": app}}],
    }
    labels = {"app": app, "tier": "web", "pod-template-hash": "5d8f7c9b6d"}
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{app}-5d8f7c9b6d", "controller": True}
    owners = [owner | {"uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, app)), "blockOwnerDeletion": True}]
    manifest = _manifest(POD, f"{app}-5d8f7c9b6d-{number}", labels=labels, ownerReferences=owners)
    return manifest | {"spec": spec, "status": _running(number, container)}


def _running(number: int, container: Object) -> Object:
    host, address = f"192.0.2.{number % 100}", f"10.0.{number // 250 % 250}.{number % 250}"
    state = {
        "name": container["name"],
        "image": container["image"],
        "imageID": f"{container['image']}@sha256:{_hash(container['image'])}",
        "containerID": f"containerd://{_hash(str(number))}",
        "state": {"running": {"startedAt": _STARTED}},
        "ready": True,
        "started": True,
        "restartCount": 0,
        "resources": container["resources"],
        "volumeMounts": container["volumeMounts"],
    }
    return {
        "phase": "Running",
        "conditions": [
            {"type": one, "status": "True", "lastTransitionTime": _STARTED} for one in _CONDITIONS
        ],
        "hostIP": host,
        "hostIPs": [{"ip": host}],
        "podIP": address,
        "podIPs": [{"ip": address}],
        "startTime": _STARTED,
        "containerStatuses": [state],
    }


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _manifest(kind: Kind, name: str, **metadata: object) -> Object:
    metadata |= {"name": name, "namespace": NAMESPACE}
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata}
