"""How to reach one API server and prove who we are. Plain data: nothing here connects."""

from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

Pairs: TypeAlias = tuple[tuple[str, str], ...]


@dataclass(frozen=True, repr=False, kw_only=True)
class ExecPlugin:
    """A command that prints an ExecCredential."""

    command: str
    args: tuple[str, ...] = ()
    env: Pairs = ()
    api_version: str = "client.authentication.k8s.io/v1beta1"
    wants_cluster_info: bool = False
    cluster_config: bytes = b""  # the cluster's extension for plugins, as JSON
    private_args: tuple[str, ...] = ()  # those that a Secret chose, which no error may quote
    # Only the user's own plugin may be named in errors and write to our terminal.
    trusted: bool = False


@dataclass(frozen=True, repr=False)
class Access:
    """A server and its credentials. Two are equal when one's connections would serve for the other.

    Certificates and keys are PEM. At most one way of getting an Authorization header is set.
    """

    server: str
    _: KW_ONLY
    authority: bytes = b""  # empty means the system's roots
    skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    compression: bool = True
    certificate: bytes = b""
    key: bytes = b""
    token: str = ""
    token_file: str = ""
    username: str = ""
    password: str = ""
    plugin: ExecPlugin | None = None
    auth_provider: bytes = b""  # the kubeconfig's `auth-provider`, as JSON
    impersonation: Pairs = ()  # request headers

    def __repr__(self) -> str:
        return f"Access({self.server!r})"


def is_header_safe(value: str) -> bool:
    return value.isascii() and value.isprintable()
