"""A service account in a member, made with an administrator's credentials so that those are not stored."""

import base64
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import orjson
import yaml

from ...fleet.secret_formats import SECRET
from ...kube.client import KubeClient
from ...kube.config.kubeconfig import Trust, load_home, parse_untrusted
from ...model.errors import AlreadyExists, ApiError, Forbidden, NotFound, UsageError, WireloomError
from ...model.kinds import Kind
from ...model.names import DOMAIN
from ...model.objects import Object, namespace_manifest
from ...model.yaml_text import to_yaml
from ...reconcile.finalizers.clean_up_binding import ROLE_BINDING, SUFFIX

T = TypeVar("T")

_MANAGER = "wireloom-cli"
_RBAC = "rbac.authorization.k8s.io/v1"
_ROLE_KINDS = [Kind(_RBAC, name) for name in ("RoleBinding", "Role", "ClusterRoleBinding", "ClusterRole")]
_OURS = f"{DOMAIN}/member-account"  # The label of every object that `cluster add` makes in a member.
_FILLING = 5.0  # How long a token controller, if there is one, gets to fill the Secret.
_TAKING_EFFECT = 30.0
_LIFETIME = timedelta(days=3650)


def with_token(kubeconfig: str, token: str) -> str:
    """`kubeconfig` is self-contained. Nothing of its user is kept."""
    document = yaml.safe_load(kubeconfig)
    document["clusters"][0]["cluster"].pop("extensions", None)  # They configured the old user's plugin.
    document["users"][0]["user"] = {"token": token}
    return to_yaml(document)


def revoke(member: KubeClient, token: str, *, timeout: float = 30) -> bool:
    """Delete a token's Secret, if it is one of ours: the path comes from home, where others may write."""
    namespace, _, name = token.partition("/")
    with suppress(NotFound):
        metadata = member.get(SECRET, namespace, name, timeout=timeout)["metadata"]
        if _OURS in metadata.get("labels", {}):
            member.delete(SECRET, namespace, name, uid=metadata["uid"], timeout=timeout)
            return True
    return False


class MemberAccount:
    """Creates the operator's service account in a member, and makes and revokes its tokens.

    `manifests` are those of `wireloom rbac --for member`. A token is known by its Secret's path.
    """

    def __init__(self, kubeconfig: str | None, context: str | None, manifests: Sequence[Object]) -> None:
        self._admin = KubeClient(load_home(kubeconfig, context))
        self._manifests = manifests
        [account] = (one["metadata"] for one in manifests if one["kind"] == "ServiceAccount")
        self._namespace, self._name = account["namespace"], account["name"]
        if not (roles := [one["metadata"]["name"] for one in manifests if "rules" in one]):
            raise UsageError("the account would have no permission at all: name the APPs that it is for")
        self._role = roles[0]  # The roles of all places have one name, and clean-up roles come after them.

    def __str__(self) -> str:
        return f"{self._namespace}/{self._name}"

    def create(self) -> None:
        """Or bring its roles up to date. An account that they were bound to keeps them until `prune`."""
        with _as_administrator():
            for name in sorted({one["metadata"].get("namespace", "") for one in self._manifests} - {""}):
                with suppress(AlreadyExists):
                    self._admin.create(namespace_manifest(name), manager=_MANAGER)
            for one in self._manifests:
                if one["kind"] != "Namespace":
                    self._apply(self._with_present_subjects(one) if "subjects" in one else one)

    def prune(self) -> None:
        """Once the new token is stored: earlier accounts, and the roles that no APP needs now."""
        role = self._role
        roles = (one["metadata"] for one in self._manifests if "rules" in one)
        needed = {one.get("namespace", "") for one in roles if one["name"] == role}
        with _as_administrator():
            for binding in (one for one in self._manifests if "subjects" in one):
                self._apply(binding)
            for kind in _ROLE_KINDS:
                for one in self._admin.list(kind, labels=_OURS, fields=f"metadata.name={role}"):
                    if (namespace := one["metadata"].get("namespace", "")) not in needed:
                        self._admin.delete(kind, namespace, role)
            self._prune_clean_up_bindings(role + SUFFIX)

    def _prune_clean_up_bindings(self, name: str) -> None:
        needed = {one["metadata"]["namespace"] for one in self._manifests if one["metadata"]["name"] == name}
        for one in self._admin.list(ROLE_BINDING, labels=_OURS, fields=f"metadata.name={name}"):
            if (namespace := one["metadata"]["namespace"]) not in needed:
                with suppress(NotFound):
                    self._admin.delete(Kind(_RBAC, "ClusterRole"), "", one["roleRef"]["name"])
                self._admin.patch(
                    ROLE_BINDING, namespace, name, {"metadata": {"finalizers": None}}, manager=_MANAGER
                )
                with suppress(NotFound):
                    self._admin.delete(ROLE_BINDING, namespace, name)

    @contextmanager
    def new_login(self, kubeconfig: str) -> Iterator[tuple[str, str]]:
        """A kubeconfig like that one which is known to work, and its token. A refusal revokes the token."""
        metadata = {
            "generateName": f"{self._name}-token-",
            "namespace": self._namespace,
            "labels": {_OURS: "true"},
            "annotations": {"kubernetes.io/service-account.name": self._name},
        }
        empty = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token"}
        with _as_administrator():
            secret = self._admin.create(empty | {"metadata": metadata}, manager=_MANAGER)
        name = secret["metadata"]["name"]
        path = f"{self._namespace}/{name}"
        with self._revoking(path, after=lambda _: True), _as_administrator():
            self._allow_revoking(secret)
            token = _await(lambda: self._token_in(name), _FILLING) or self._request_token(name)
            self._try(login := with_token(kubeconfig, token), name)
        # After no answer, or a fault of the server's, it may have been stored.
        with self._revoking(path, after=lambda error: isinstance(error, ApiError) and error.code < 500):
            yield login, path

    def revoke(self, token: str) -> bool:
        return revoke(self._admin, token)

    def _allow_revoking(self, secret: Object) -> None:
        """Let the account delete its own token, so that `cluster remove` needs no administrator."""
        name = secret["metadata"]["name"]
        owner = {"apiVersion": "v1", "kind": "Secret", "name": name, "uid": secret["metadata"]["uid"]}
        common = {
            "apiVersion": _RBAC,
            "metadata": {"name": name, "namespace": self._namespace, "ownerReferences": [owner]},
        }
        rule = {
            "apiGroups": [""],
            "resources": ["secrets"],
            "resourceNames": [name],
            "verbs": ["get", "delete"],
        }
        self._apply(common | {"kind": "Role", "rules": [rule]})
        account = {"kind": "ServiceAccount", "name": self._name, "namespace": self._namespace}
        self._apply(
            common | {"kind": "RoleBinding", "roleRef": {"kind": "Role", "name": name}, "subjects": [account]}
        )

    @contextmanager
    def _revoking(self, token: str, *, after: Callable[[BaseException], bool]) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if after(error):
                with suppress(WireloomError):
                    self.revoke(token)
            raise

    def _apply(self, manifest: Object) -> None:
        marked = manifest | {"metadata": manifest["metadata"] | {"labels": {_OURS: "true"}}}
        self._admin.apply(marked, manager=_MANAGER, force=True)

    def _with_present_subjects(self, binding: Object) -> Object:
        namespace, name = binding["metadata"].get("namespace", ""), binding["metadata"]["name"]
        try:
            present = self._admin.get(Kind(_RBAC, binding["kind"]), namespace, name).get("subjects", [])
        except NotFound:
            return binding
        return binding | {"subjects": present + [one for one in binding["subjects"] if one not in present]}

    def _token_in(self, secret: str) -> str:
        data = self._admin.get(SECRET, self._namespace, secret).get("data", {})
        return base64.b64decode(data.get("token", "")).decode()

    def _request_token(self, secret: str) -> str:
        """For a cluster with no token controller. Deleting the Secret revokes this kind of token too."""
        path = f"/api/v1/namespaces/{self._namespace}/serviceaccounts/{self._name}/token"
        spec = {
            "expirationSeconds": int(_LIFETIME.total_seconds()),
            "boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": secret},
        }
        if not (reply := self._admin.post(path, spec)).ok:
            cause = f"a request for one was refused with {reply.code}"
        else:
            status = orjson.loads(reply.body)["status"]
            expiry = status["expirationTimestamp"]
            if datetime.fromisoformat(expiry) - datetime.now(UTC) > _LIFETIME / 10:
                return str(status["token"])
            cause = f"one from its API server would end at {expiry}"
        raise WireloomError(
            f"the member gave no lasting token for {self}: no controller filled its Secret "
            f"within {_FILLING:g} s, and {cause}. Check its kube-controller-manager, and try again"
        )

    def _try(self, login: str, secret: str) -> None:
        """Its token's Secret is the one object that every account may read, and the last to be allowed."""
        refusals: list[ApiError] = []

        def works() -> bool:
            try:
                return bool(client.get(SECRET, self._namespace, secret))
            except ApiError as error:  # a new token or role takes a moment to be known
                refusals.append(error)
                return False

        with KubeClient(parse_untrusted(login.encode(), Trust(allow_insecure=True))) as client:
            if not _await(works, _TAKING_EFFECT):
                raise WireloomError(
                    f"the member does not accept the token of {self} ({refusals[-1]}): "
                    "use a kubeconfig that leads to its API server, and not to a proxy with its own logins"
                )


@contextmanager
def _as_administrator() -> Iterator[None]:
    try:
        yield
    except Forbidden as error:
        raise WireloomError(
            f"cannot create the account in the member: {error}. Give an administrator's kubeconfig for it"
        ) from None


def _await(check: Callable[[], T], seconds: float) -> T:
    deadline = time.monotonic() + seconds
    while not (result := check()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return result
