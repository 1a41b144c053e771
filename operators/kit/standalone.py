"""A whole installation in one Pod, for a cluster that runs an operator by itself."""

from .manifests import Manifest, workload

REDIS_IMAGE = "redis:8"
_UNPRIVILEGED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


def deployment(
    app: str,
    name: str,
    namespace: str,
    *flags: str,
    image: str,
    redis_image: str,
    metrics_port: int,
    health_port: int,
) -> Manifest:
    """All that Redis holds can be rebuilt, so it runs beside the operator and saves nothing.

    Its service account, of the same name, comes from `wireloom rbac APP --installation APP`.
    """
    redis = {
        "name": "redis",
        "image": redis_image,
        "command": ["redis-server", "--bind", "127.0.0.1", "--save", ""],
        "securityContext": _UNPRIVILEGED,
    }
    operator = {
        "name": "manager",
        "image": image,
        "command": ["wireloom", "run", app],
        "args": [
            f"--secret-namespace={namespace}",
            f"--health-probe-bind-address=:{health_port}",
            f"--metrics-bind-address=:{metrics_port}",
            "--take-over",  # from the Pod before, whose Redis went with it
            *flags,
        ],
        # As variables, so that `kubectl exec ... wireloom status` has them too.
        "env": [
            {"name": "WIRELOOM_REDIS", "value": "redis://127.0.0.1:6379"},
            {"name": "WIRELOOM_INSTALLATION", "value": app},
        ],
        "ports": [
            {"name": "metrics", "containerPort": metrics_port},
            {"name": "health", "containerPort": health_port},
        ],
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": health_port}, "initialDelaySeconds": 15},
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": health_port}, "periodSeconds": 5},
        "securityContext": _UNPRIVILEGED,
    }
    pod = {
        "serviceAccountName": name,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 1000,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [redis, operator],
    }
    return workload("Deployment", name, namespace, pod, replicas=1, strategy={"type": "Recreate"})
