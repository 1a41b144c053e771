"""The agent's DaemonSet, with the least that it needs of Kubernetes."""

from ..kit import manifests, platforms
from ..kit.manifests import Manifest, allow
from .resources import GROUP

_NAME = "wireloom-wiring-agent"
_PRIORITY = "system-node-critical"


def agent(namespace: str, image: str, *, underlay: str, runtime_socket: str) -> list[Manifest]:
    rules = [allow(GROUP, ["get", "list", "watch"], "ports"), allow(GROUP, ["patch"], "ports/status")]
    return [
        manifests.namespace(namespace, privileged=True),
        *manifests.account(_NAME, namespace, everywhere=rules),
        *platforms.constraint_role(_NAME, namespace, "privileged"),
        platforms.priority_quota(_NAME, namespace, _PRIORITY),
        manifests.workload("DaemonSet", _NAME, namespace, _pod(image, underlay, runtime_socket)),
    ]


def _pod(image: str, underlay: str, runtime_socket: str) -> Manifest:
    # The socket's folder, since the runtime makes a new socket when it restarts.
    mounts = {"runtime": runtime_socket.rpartition("/")[0], "netns": "/var/run/netns"}
    fields = {"WIRELOOM_WIRING_HOST": "spec.nodeName", "WIRELOOM_WIRING_UNDERLAY": "status.hostIP"}
    container = {
        "name": "agent",
        "image": image,
        "command": ["wireloom", "wiring", "agent"],
        "args": [f"--runtime-socket={runtime_socket}", *([f"--underlay={underlay}"] if underlay else [])],
        "env": [
            {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in fields.items()
        ],
        "securityContext": {"privileged": True, "runAsUser": 0},
        "volumeMounts": [
            {"name": name, "mountPath": path, "mountPropagation": "HostToContainer"}
            for name, path in mounts.items()
        ],
    }
    return {
        "serviceAccountName": _NAME,
        "hostNetwork": True,
        "hostPID": True,
        "priorityClassName": _PRIORITY,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [
            {"name": name, "hostPath": {"path": path, "type": "DirectoryOrCreate"}}
            for name, path in mounts.items()
        ],
    }
