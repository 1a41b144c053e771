"""A whole installation in one Pod, for a cluster that runs an operator by itself."""

from . import manifests, platforms

REDIS_IMAGE = "docker.io/library/redis:8"
_HOME = "/home/wireloom"
_UNPRIVILEGED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


def installation(
    app: str,
    name: str,
    namespace: str,
    *flags: str,
    image: str,
    redis_image: str,
    metrics_port: int,
    health_port: int,
) -> list[manifests.Manifest]:
    """A namespace and a Deployment. All that Redis holds can be rebuilt, so it saves nothing.

    The service account, which has the Deployment's name, comes from `wireloom rbac APP --installation APP`.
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
            {"name": "HOME", "value": _HOME},
        ],
        "volumeMounts": [{"name": "home", "mountPath": _HOME}],  # where credential plugins keep their caches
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
            "runAsUser": 1000,  # Redis's image, and ours for pxe, would otherwise run as root.
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [redis, operator],
        "volumes": [{"name": "home", "emptyDir": {}}],
    }
    deployment = manifests.workload(
        "Deployment", name, namespace, pod, replicas=1, strategy={"type": "Recreate"}
    )
    return [
        manifests.namespace(namespace),
        *platforms.constraint_role(name, namespace, "nonroot-v2"),
        deployment,
    ]
