"""Kubeconfigs: the user's own, which is trusted, and those from Secrets, which are not.

Errors about the untrusted ones are raised outside their handlers. Even `from None` would keep the
parser's exception, which holds the input, as `__context__`.
"""

from ..auth.access import Access
from . import argocd, fields
from .convert import inlined, to_access
from .documents import KubeconfigError, parse_document
from .export import one_context
from .fields import Fields
from .home import find_home
from .trust import Trust

__all__ = ["KubeconfigError", "Trust", "load_home", "parse_argocd", "parse_untrusted", "self_contained"]


def load_home(kubeconfig: str | None, context: str | None) -> Access:
    """From the first there is of: `kubeconfig`, KUBECONFIG, ~/.kube/config and the Pod's service account."""
    return _trusted_access(*find_home(kubeconfig, context))


def parse_untrusted(data: bytes, trust: Trust) -> Access:
    """The current context of a kubeconfig from a Secret. Runs nothing and connects to nothing."""
    try:
        file = Fields("", parse_document(data, "the kubeconfig"))
        return to_access(*fields.select([file], ""), trust)
    except KubeconfigError as error:
        message = str(error)
    raise KubeconfigError(message)


def parse_argocd(server: str, config: bytes, trust: Trust) -> Access:
    """The `server` and `config` keys of an Argo CD cluster Secret. `config` may be empty.

    `awsAuthConfig` stands for `aws eks get-token --cluster-name NAME [--role-arn ARN] [--profile NAME]`.
    """
    parsed = Fields("config", {})
    try:
        parsed = Fields("config", parse_document(config, "config"))
        return to_access(*argocd.restate(server, parsed), trust)
    except KubeconfigError as error:
        message = argocd.in_argo_terms(str(error), parsed)
    raise KubeconfigError(message)


def self_contained(kubeconfig: str | None, context: str | None) -> str:
    """One context of the user's kubeconfig as a kubeconfig of its own, with its files inlined."""
    source, cluster, user = find_home(kubeconfig, context)
    _trusted_access(source, cluster, user)  # so that mistakes are reported here, with their file
    return one_context(*inlined(cluster, user))


def _trusted_access(source: str, cluster: Fields, user: Fields) -> Access:
    try:
        return to_access(cluster, user, None)
    except KubeconfigError as error:
        raise KubeconfigError(f"{source}: {error}") from None
