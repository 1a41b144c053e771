"""The agent's DaemonSet, with the least that it needs of Kubernetes."""

from typing import Any

from ..records import GROUP

Manifest = dict[str, Any]

_NAME = "wireloom-wiring-agent"
_RBAC = "rbac.authorization.k8s.io"


def agent(namespace: str, image: str, *, underlay: str, runtime_socket: str) -> list[Manifest]:
    account = {"name": _NAME, "namespace": namespace}
    rules = [
        {"apiGroups": [GROUP], "resources": ["ports"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": [GROUP], "resources": ["ports/status"], "verbs": ["patch"]},
    ]
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": _NAME},
        "subjects": [{"kind": "ServiceAccount", **account}],
    }
    labels = {"app.kubernetes.io/name": _NAME}
    template = {"metadata": {"labels": {**labels}}, "spec": _pod(image, underlay, runtime_socket)}
    daemon_set = {"selector": {"matchLabels": labels}, "template": template}
    privileged = {"name": namespace, "labels": {"pod-security.kubernetes.io/enforce": "privileged"}}
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": privileged},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {**account}},
        {"apiVersion": f"{_RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": _NAME}, "rules": rules},
        {"apiVersion": f"{_RBAC}/v1", "kind": "ClusterRoleBinding", "metadata": {"name": _NAME}, **binding},
        {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {**account}, "spec": daemon_set},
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
        "priorityClassName": "system-node-critical",
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [
            {"name": name, "hostPath": {"path": path, "type": "DirectoryOrCreate"}}
            for name, path in mounts.items()
        ],
    }
