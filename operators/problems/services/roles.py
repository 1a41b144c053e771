"""The least that each service needs of Kubernetes. A Client declares nothing, so these are written out."""

from typing import Any

from ..resources import API_VERSION

Manifest = dict[str, Any]

_GROUP = API_VERSION.partition("/")[0]
_RBAC = "rbac.authorization.k8s.io"


def for_gateway(namespace: str) -> list[Manifest]:
    account = {"name": "wireloom-problems-gateway", "namespace": namespace}
    in_its_namespace = [
        _allow(["get"], "problems"),
        _allow(["get", "list", "delete"], "problemenvironments"),
        _allow(["patch"], "problemenvironments/status"),
        _allow(["create", "get", "patch"], "events", group=""),  # a repeat is counted on the first
    ]
    return [
        _service_account(account),
        *_grant(account, "Role", in_its_namespace),
        *_grant(account, "ClusterRole", [_allow(["get"], "workers")]),
    ]


def for_gauges(namespace: str) -> list[Manifest]:
    account = {"name": "wireloom-problems-gauges", "namespace": namespace}
    everywhere = [_allow(["list"], "problems", "problemenvironments", "workers")]
    return [_service_account(account), *_grant(account, "ClusterRole", everywhere)]


def _allow(verbs: list[str], *resources: str, group: str = _GROUP) -> Manifest:
    return {"apiGroups": [group], "resources": list(resources), "verbs": verbs}


def _service_account(account: dict[str, str]) -> Manifest:
    return {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {**account}}


def _grant(account: dict[str, str], kind: str, rules: list[Manifest]) -> list[Manifest]:
    # Accounts in different namespaces must not replace each other's cluster-wide binding.
    metadata = account if kind == "Role" else {"name": f"{account['name']}-{account['namespace']}"}
    return [
        {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": {**metadata}, "rules": rules},
        {
            "apiVersion": f"{_RBAC}/v1",
            "kind": f"{kind}Binding",
            "metadata": {**metadata},
            "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": metadata["name"]},
            "subjects": [{"kind": "ServiceAccount", **account}],
        },
    ]
