"""The operator for one cluster, as KNE looks for it: a ready Deployment in srlinux-controller."""

from ...kit import manifests
from ...kit.manifests import Manifest
from ..settings import NAMESPACE

NAME = "srlinux-controller-controller-manager"

_UNPRIVILEGED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


def installation(image: str, redis_image: str) -> list[Manifest]:
    """All that Redis holds can be rebuilt, so it runs beside the operator and saves nothing."""
    redis = {
        "name": "redis",
        "image": redis_image,
        "command": ["redis-server", "--bind", "127.0.0.1", "--save", ""],
        "securityContext": _UNPRIVILEGED,
    }
    operator = {
        "name": "manager",
        "image": image,
        "command": ["wireloom", "run", "srlinux"],
        "args": [
            "--redis=redis://127.0.0.1:6379",
            f"--secret-namespace={NAMESPACE}",
            "--health-probe-bind-address=:8081",
            "--metrics-bind-address=:8080",
            "--take-over",  # from the Pod before, whose Redis went with it
        ],
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": 8081}, "initialDelaySeconds": 15},
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": 8081}, "periodSeconds": 5},
        "securityContext": _UNPRIVILEGED,
    }
    pod = {
        "serviceAccountName": NAME,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 1000,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [redis, operator],
    }
    deployment = manifests.workload(
        "Deployment", NAME, NAMESPACE, pod, replicas=1, strategy={"type": "Recreate"}
    )
    return [manifests.namespace(NAMESPACE), deployment]
