"""What registration tells the clusters: a member its name, and a Secret's owner what is wrong with it."""

from contextlib import suppress
from datetime import UTC, datetime

from ...kube.client import KubeClient
from ...model.errors import AlreadyExists, Forbidden, NotFound, WireloomError
from ...model.events import EVENT, event_about
from ...model.kinds import Kind
from ...model.objects import Object
from ..connections import HOME_TIMEOUT

_CONFIG_MAP = Kind("v1", "ConfigMap")
_NAMESPACE, _NAME, _KEY = "default", "clustername", "clusterName"


class NamedOtherwise(WireloomError):
    """A cluster's own ConfigMap gives it another name."""


def write_name(member: KubeClient, name: str, *, manager: str, timeout: float) -> None:
    data = {_KEY: name}
    try:
        present = member.get(_CONFIG_MAP, _NAMESPACE, _NAME, timeout=timeout)
    except NotFound:
        metadata = {"namespace": _NAMESPACE, "name": _NAME}
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
        member.create(manifest, manager=manager, timeout=timeout)
        return
    if not (called := (present.get("data") or {}).get(_KEY)):
        patch = {"metadata": {"resourceVersion": present["metadata"]["resourceVersion"]}, "data": data}
        member.patch(_CONFIG_MAP, _NAMESPACE, _NAME, patch, manager=manager, timeout=timeout)
    elif called != name:
        raise NamedOtherwise(f"it calls the cluster {called[:253]!r}: delete it to have it say {name!r}")


def warn(home: KubeClient, secret: Object, reason: str, message: str, *, source: str) -> None:
    """Record an Event on the Secret, unless it has that one already."""
    event = event_about(secret, reason, message, warning=True, source=source, now=datetime.now(UTC))
    try:
        home.get(EVENT, event["metadata"]["namespace"], event["metadata"]["name"], timeout=HOME_TIMEOUT)
    except (NotFound, Forbidden):
        with suppress(AlreadyExists):
            home.create(event, manager=source, timeout=HOME_TIMEOUT)
