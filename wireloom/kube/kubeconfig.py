"""Kubeconfigs: the user's own, which is trusted, and those from Secrets, which are not.

Errors about the untrusted ones are raised outside their handlers. Even `from None` would keep the
parser's exception, which holds the input, as `__context__`.
"""

import base64

import yaml

from ..model.objects import Object
from . import argocd, stanzas
from .access import Access
from .convert import CLUSTER_FILES, USER_FILES, read_file, to_access
from .documents import KubeconfigError, parse_document
from .home import find_home
from .stanzas import Stanza
from .trust import Trust

__all__ = ["KubeconfigError", "Trust", "load_home", "parse_argocd", "parse_untrusted", "self_contained"]


def load_home(kubeconfig: str | None, context: str | None) -> Access:
    """From the first there is of: `kubeconfig`, KUBECONFIG, ~/.kube/config and the Pod's service account."""
    return _trusted_access(*find_home(kubeconfig, context))


def parse_untrusted(data: bytes, trust: Trust) -> Access:
    """The current context of a kubeconfig from a Secret. Runs nothing and connects to nothing."""
    try:
        file = Stanza("", parse_document(data, "the kubeconfig"))
        return to_access(*stanzas.select([file], ""), trust)
    except KubeconfigError as error:
        message = str(error)
    raise KubeconfigError(message)


def parse_argocd(server: str, config: bytes, trust: Trust) -> Access:
    """The `server` and `config` keys of an Argo CD cluster Secret.

    `awsAuthConfig` stands for `aws eks get-token --cluster-name NAME [--role-arn ARN] [--profile NAME]`.
    """
    fields = Stanza("config", {})
    try:
        fields = Stanza("config", parse_document(config, "config"))
        return to_access(*argocd.restate(server, fields), trust)
    except KubeconfigError as error:
        message = argocd.in_argo_terms(str(error), fields)
    raise KubeconfigError(message)


def self_contained(kubeconfig: str | None, context: str | None) -> str:
    """One context of the user's kubeconfig as a kubeconfig of its own, with its files inlined."""
    source, cluster, user = find_home(kubeconfig, context)
    _trusted_access(source, cluster, user)  # so that mistakes are reported here, with their file
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "default",
        "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
        "clusters": [{"name": "default", "cluster": _inlined(cluster, CLUSTER_FILES)}],
        "users": [{"name": "default", "user": _inlined(user, USER_FILES)}],
    }
    return yaml.safe_dump(document, sort_keys=False)


def _trusted_access(source: str, cluster: Stanza, user: Stanza) -> Access:
    try:
        return to_access(cluster, user, None)
    except KubeconfigError as error:
        raise KubeconfigError(f"{source}: {error}") from None


def _inlined(stanza: Stanza, files: tuple[str, ...]) -> Object:
    values = {name: value for name, value in stanza.values.items() if name not in (*files, "extensions")}
    for field in files:
        if field == "tokenFile" and field in stanza:
            values["token"] = read_file(stanza, field).decode(errors="replace").strip()
        elif field in stanza and f"{field}-data" not in stanza:
            values[f"{field}-data"] = base64.b64encode(read_file(stanza, field)).decode()
    return values
