"""The only module that touches the `kubernetes` package.

Importing that takes a third of a second, so this module is imported on first need. A process that forks
workers can import it beforehand. The package's default configuration and typed models are never used.
"""

import ssl
import threading
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import urllib3
from kubernetes.client.rest import RESTClientObject
from kubernetes.config.kube_config import KubeConfigLoader

from ..model.objects import Object
from .access import Access
from .credentials import basic_auth
from .failures import unauthenticated

KEPT_CONNECTIONS = 64


def connection_pools(access: Access, context: ssl.SSLContext) -> urllib3.PoolManager:
    """The pools of the client's REST layer, on our SSL context.

    Callers use them directly, because the layer's own `request` cannot send JSON that is already encoded
    and cannot be told to leave redirects alone.
    """
    proxy = urlsplit(access.proxy_url)
    proxy_headers = {}
    if proxy.username:
        login = basic_auth(unquote(proxy.username), unquote(proxy.password or ""))
        proxy_headers["Proxy-Authorization"] = login
    # Not a `Configuration`: making one reads the proxy variables and changes the level of urllib3's logger.
    settings = SimpleNamespace(
        host=access.server,
        verify_ssl=context.verify_mode != ssl.CERT_NONE,
        ssl_ca_cert=None,
        ca_cert_data=None,
        cert_file=None,
        key_file=None,
        assert_hostname=None,
        tls_server_name=access.tls_server_name,
        retries=False,
        socket_options=None,
        keep_alive=True,
        connection_pool_maxsize=KEPT_CONNECTIONS,
        proxy=access.proxy_url and f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}",
        no_proxy="",
        proxy_headers=proxy_headers,
        proxy_ssl_context=context if proxy.scheme == "https" else None,
    )
    pools: urllib3.PoolManager = RESTClientObject(settings).pool_manager
    pools.connection_pool_kw["ssl_context"] = context
    return pools


def provider_token(provider: Object, timeout: float) -> str:
    """The token of a trusted `auth-provider` stanza, which is updated in place when it is refreshed."""
    if provider["name"] == "oidc":
        # Given no CA, the loader would not check the issuer's certificate at all.
        roots = ssl.get_default_verify_paths()
        provider["config"].setdefault("idp-certificate-authority", roots.cafile or roots.openssl_cafile)
    document = {
        "current-context": "home",
        "contexts": [{"name": "home", "context": {"cluster": "home", "user": "home"}}],
        "clusters": [{"name": "home", "cluster": {}}],
        "users": [{"name": "home", "user": {"auth-provider": provider}}],
    }
    settings = SimpleNamespace(api_key={}, problem="it gave no token")

    def load() -> None:
        try:
            KubeConfigLoader(document).load_and_set(settings)  # type: ignore[no-untyped-call]
        except Exception as error:  # whose text may quote a token
            settings.problem = type(error).__name__

    loader = threading.Thread(target=load, daemon=True)  # the loader has no timeout of its own
    loader.start()
    loader.join(timeout)
    if token := settings.api_key.get("BearerToken"):
        return str(token).removeprefix("Bearer ")
    problem = "it timed out" if loader.is_alive() else settings.problem
    raise unauthenticated(
        f"the auth-provider {provider['name']!r} failed ({problem}): log in again with kubectl"
    )
