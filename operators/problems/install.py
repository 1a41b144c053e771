"""The service accounts of the gateway and the gauges, with the least that each needs."""

from ..apis.netcon.kinds import API_VERSION
from ..kit.manifests import RECORD_EVENTS, Manifest, account, allow
from .revisions import LAB

_GROUP = API_VERSION.partition("/")[0]


def for_gateway(namespace: str) -> list[Manifest]:
    here = [
        allow(_GROUP, ["get"], "problems"),
        allow(_GROUP, ["get", "list", "delete"], "problemenvironments"),
        allow(_GROUP, ["patch"], "problemenvironments/status"),
        allow("", ["get"], "configmaps"),
        allow(LAB.group, ["get"], "labs"),
        RECORD_EVENTS,
    ]
    everywhere = [allow(_GROUP, ["get"], "workers")]
    return account("wireloom-problems-gateway", namespace, here=here, everywhere=everywhere)


def for_gauges(namespace: str) -> list[Manifest]:
    everywhere = [allow(_GROUP, ["list"], "problems", "problemenvironments", "workers")]
    return account("wireloom-problems-gauges", namespace, everywhere=everywhere)
