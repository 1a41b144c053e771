"""Logging in as the service account that `wireloom rbac` describes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import orjson
import yaml

from ..kube.auth.access import Access
from ..kube.client import KubeClient
from ..kube.config.kubeconfig import load_home
from ..local import ApiServer, wait_until
from ..model.objects import Object, namespace_manifest
from ..model.yaml_text import to_yaml
from ..reconcile.finalizers.clean_up_binding import BOUND_IN
from .crds import MANAGER

_TIMEOUT = 30
_TOKEN_LIFETIME = 86400


def install_account(server: ApiServer, manifests: Sequence[Object]) -> str:
    """Apply the manifests, and return a kubeconfig for their account once its roles are in force."""
    admin = load_home(str(server.kubeconfig), None)
    with KubeClient(admin) as api:
        for name in {one["metadata"].get("namespace") for one in manifests} - {None}:
            api.apply(namespace_manifest(name), manager=MANAGER)
        for manifest in manifests:
            api.apply(manifest, manager=MANAGER)
    [account] = (one["metadata"] for one in manifests if one["kind"] == "ServiceAccount")
    path = f"/api/v1/namespaces/{account['namespace']}/serviceaccounts/{account['name']}/token"
    token = wait_until(
        lambda: _post(admin, path, {"expirationSeconds": _TOKEN_LIFETIME}).get("token"),
        timeout=_TIMEOUT,
        what="a service account's token",
    )
    operator, roles = dataclasses.replace(admin, token=token), [one for one in manifests if "rules" in one]
    wait_until(
        lambda: all(_has(operator, role) for role in roles), timeout=_TIMEOUT, what="the roles to apply"
    )
    kubeconfig = yaml.safe_load(server.kubeconfig_for("admin"))
    kubeconfig["users"][0]["user"] = {"token": token}
    return to_yaml(kubeconfig)


def _has(access: Access, role: Object) -> bool:
    metadata, rule = role["metadata"], role["rules"][0]
    resource, _, subresource = rule["resources"][0].partition("/")
    attributes = {
        "namespace": metadata.get("namespace") or metadata.get("labels", {}).get(BOUND_IN, ""),
        "group": rule["apiGroups"][0],
        "resource": resource,
        "subresource": subresource,
        "name": rule.get("resourceNames", [""])[0],
        "verb": rule["verbs"][0],
    }
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    return bool(_post(access, path, {"resourceAttributes": attributes}).get("allowed"))


def _post(access: Access, path: str, spec: Object) -> Any:
    """The status of the answer, which is empty for a refusal."""
    with KubeClient(access) as api:
        reply = api.post(path, spec)
    return orjson.loads(reply.body)["status"] if reply.ok else {}
