"""Asking a cluster who we are, and what an account may do. A review is answered and never stored."""

import orjson

from ..kube.client import KubeClient
from ..kube.failures import decode
from ..kube.raw import JSON, RawRequest
from ..manifests.permissions import NON_RESOURCE, Permission
from ..model.errors import ApiError
from ..model.objects import Object

ANONYMOUS = "system:anonymous"
_ACCOUNT = "system:serviceaccount:"


def account_of(user: str) -> str:
    """NAMESPACE/NAME, or empty if the user is no service account."""
    return user.removeprefix(_ACCOUNT).replace(":", "/") if user.startswith(_ACCOUNT) else ""


class Reviews:
    def __init__(self, client: KubeClient, timeout: float) -> None:
        self._client = client
        self._timeout = timeout

    def user(self) -> str:
        """Empty if the server does not say, as before Kubernetes 1.28."""
        try:
            status = self._ask("authentication.k8s.io/v1/selfsubjectreviews", {})
        except ApiError as error:
            return ANONYMOUS if f'"{ANONYMOUS}"' in str(error) else ""
        return str(status.get("userInfo", {}).get("username", ""))

    def allows(self, permission: Permission, account: str = "") -> bool:
        """For the client's own user, or for the service account NAMESPACE/NAME."""
        spec, path = _attributes(permission), "authorization.k8s.io/v1/selfsubjectaccessreviews"
        if account:
            namespace, _, name = account.partition("/")
            groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}"]
            spec |= {"user": f"{_ACCOUNT}{namespace}:{name}", "groups": groups}
            path = "authorization.k8s.io/v1/subjectaccessreviews"
        return self._ask(path, {"spec": spec}).get("allowed") is True

    def _ask(self, path: str, body: Object) -> Object:
        request = RawRequest.parse("POST", f"/apis/{path}", orjson.dumps(body), JSON, JSON)
        reply = self._client.send(request, timeout=self._timeout)
        return decode(reply.body, self._client.access.server).get("status") or {}


def _attributes(permission: Permission) -> Object:
    if permission.group == NON_RESOURCE:
        return {"nonResourceAttributes": {"path": permission.resource, "verb": permission.verb}}
    resource, _, subresource = permission.resource.partition("/")
    # A server counts a request for a Namespace as one in that namespace, so a Role there can allow it.
    own = permission.name if (permission.group, resource) == ("", "namespaces") else ""
    attributes = {
        "namespace": permission.namespace or own,
        "group": permission.group,
        "resource": resource,
        "subresource": subresource,
        "name": permission.name,
        "verb": permission.verb,
    }
    return {"resourceAttributes": attributes}
