"""The least that the gateway needs in the home cluster. In members it uses their kubeconfig Secrets."""

from ..apis.netcon.kinds import API_VERSION
from ..kit.manifests import Manifest, account, allow, role
from ..kit.platforms import use_constraint
from .resources import DOMAIN

_NAME = "wireloom-lab-gateway"


def for_gateway(namespace: str, secret_namespace: str, *, labs_at_home: bool) -> list[Manifest]:
    here = [
        allow(API_VERSION.partition("/")[0], ["get"], "problemenvironments"),
        allow(DOMAIN, ["get"], "labs"),
    ]
    secrets = role(
        f"{_NAME}-{namespace}", secret_namespace, [allow("", ["list"], "secrets")], (_NAME, namespace)
    )
    entering = [
        allow("", ["get"], "pods"),
        allow("", ["get", "create"], "pods/exec", "pods/portforward"),
        use_constraint("privileged"),
    ]
    return [*account(_NAME, namespace, here=here, everywhere=entering if labs_at_home else []), *secrets]
