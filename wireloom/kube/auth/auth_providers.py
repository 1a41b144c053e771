"""Tokens from a kubeconfig's `auth-provider`, by way of the official `kubernetes` package.

That package is slow to import, so this module is imported on first need.
"""

import ssl
import threading
from types import SimpleNamespace

from kubernetes.config.kube_config import KubeConfigLoader

from ...model.objects import Object
from ..failures import unauthenticated


def provider_token(provider: Object, timeout: float) -> str:
    """The token of a trusted `auth-provider` mapping, which is updated in place when it is refreshed."""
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
            KubeConfigLoader(document).load_and_set(settings)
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
