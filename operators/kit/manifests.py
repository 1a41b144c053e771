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
        **parts,
        "metadata": metadata | parts.get("metadata", {}),
    }


def namespace(name: str, *, privileged: bool = False) -> Manifest:
    marks = {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}} if privileged else {}
    return manifest("v1", "Namespace", name, metadata=marks)


def allow(group: str, verbs: Sequence[str], *resources: str) -> Manifest:
    return {"apiGroups": [group], "resources": list(resources), "verbs": list(verbs)}


RECORD_EVENTS = allow("", ["create", "get", "patch"], "events")  # a repeat is counted on the first


def account(
    name: str, namespace: str, *, here: Sequence[Manifest] = (), everywhere: Sequence[Manifest] = ()
) -> list[Manifest]:
    """A service account, with some rules for its own namespace and some for the cluster."""
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": namespace}]
    made = [manifest("v1", "ServiceAccount", name, namespace)]
    # Accounts in different namespaces must not replace each other's cluster-wide binding.
    roles = ("Role", name, namespace, here), ("ClusterRole", f"{name}-{namespace}", "", everywhere)
    for kind, role, place, rules in roles:
        if rules:
            reference = {"apiGroup": _RBAC, "kind": kind, "name": role}
            made += [
                manifest(f"{_RBAC}/v1", kind, role, place, rules=list(rules)),
                manifest(f"{_RBAC}/v1", f"{kind}Binding", role, place, roleRef=reference, subjects=subjects),
            ]
    return made


def workload(
    kind: Literal["Deployment", "DaemonSet"], name: str, namespace: str, pod: Manifest, **spec: Any
) -> Manifest:
    labels = {"app.kubernetes.io/name": name}
    spec |= {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    return manifest("apps/v1", kind, name, namespace, spec=spec)
