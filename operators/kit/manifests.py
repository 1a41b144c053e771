"""Manifests for the programs that run beside an operator. A Client declares nothing, so roles are written."""

from collections.abc import Sequence
from typing import Any, Literal

Manifest = dict[str, Any]

_RBAC = "rbac.authorization.k8s.io"


def manifest(api_version: str, kind: str, name: str, namespace: str = "", **parts: Any) -> Manifest:
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": metadata | parts.pop("metadata", {}),
        **parts,
    }


def given(**fields: Any) -> Manifest:
    """The fields, less those that are empty, zero or false."""
    return {name: value for name, value in fields.items() if value}


def namespace(name: str, *, privileged: bool = False) -> Manifest:
    metadata = {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}} if privileged else {}
    return manifest("v1", "Namespace", name, metadata=metadata)


def allow(group: str, verbs: Sequence[str], *resources: str) -> Manifest:
    return {"apiGroups": [group], "resources": list(resources), "verbs": list(verbs)}


RECORD_EVENTS = allow("", ["create", "get", "patch"], "events")  # to count a repeat in the first Event


def account(
    name: str, namespace: str, *, here: Sequence[Manifest] = (), everywhere: Sequence[Manifest] = ()
) -> list[Manifest]:
    """A service account, with some rules for its own namespace and some for the cluster."""
    return [
        manifest("v1", "ServiceAccount", name, namespace),
        *role(name, namespace, here, (name, namespace)),
        # Accounts in different namespaces must not replace each other's cluster-wide binding.
        *role(f"{name}-{namespace}", "", everywhere, (name, namespace)),
    ]


def role(name: str, namespace: str, rules: Sequence[Manifest], account: tuple[str, str]) -> list[Manifest]:
    """A Role and its binding to `account`, a name and a namespace. With no `namespace`, a ClusterRole."""
    if not rules:
        return []
    kind = "Role" if namespace else "ClusterRole"
    subjects = [{"kind": "ServiceAccount", "name": account[0], "namespace": account[1]}]
    reference = {"apiGroup": _RBAC, "kind": kind, "name": name}
    return [
        manifest(f"{_RBAC}/v1", kind, name, namespace, rules=list(rules)),
        manifest(f"{_RBAC}/v1", f"{kind}Binding", name, namespace, roleRef=reference, subjects=subjects),
    ]


def workload(
    kind: Literal["Deployment", "DaemonSet"], name: str, namespace: str, pod: Manifest, **spec: Any
) -> Manifest:
    labels = {"app.kubernetes.io/name": name}
    spec |= {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    return manifest("apps/v1", kind, name, namespace, spec=spec)
