"""Recording Events, without flooding a cluster with them."""

import logging
from datetime import UTC, datetime

import structlog

from ..kube.protocol import KubeApi
from ..logs import repeats
from ..model.errors import AlreadyExists, ApiError, Unreachable
from ..model.events import EVENT, event_about
from ..model.names import digest
from ..model.objects import Object
from .backend import ClusterBackend
from .scope import NotWritten

_LONGEST_REDACTED = 4096  # An Event shows only the start of its message.

log = structlog.get_logger()


def record_event(backend: ClusterBackend, obj: Object, reason: str, message: str, *, warning: bool) -> None:
    """Unless it has just been. An Event is only a notice, so failing to send one is no error."""
    event = event_for(
        backend, obj, reason, backend.redact(message, longest=_LONGEST_REDACTED), warning=warning
    )
    memo, slot = backend.memo, digest([backend.name, event["metadata"]])
    if memo.get(slot) or send_event(backend, event):
        memo[slot] = "sent"


def event_for(backend: ClusterBackend, obj: Object, reason: str, message: str, *, warning: bool) -> Object:
    """`message` has been redacted."""
    return event_about(obj, reason, message, warning=warning, source=backend.manager, now=datetime.now(UTC))


def send_event(backend: ClusterBackend, event: Object) -> bool:
    """Returns whether it was stored."""
    reason, is_warning = event["reason"], event["type"] == "Warning"
    if not backend.may_report(digest([event["involvedObject"], backend.manager, is_warning])):
        log.debug("an Event was dropped, as its object has had too many", reason=reason)
        return False
    try:
        backend.call(lambda api, timeout: _send(api, event, backend.manager, timeout))
    except NotWritten:
        log.info("read-only: would record an Event", reason=reason, message=event["message"])
        return False
    except (ApiError, Unreachable) as error:
        cause = backend.manager, type(error)
        repeats.log(cause, logging.WARNING, "an Event was not recorded", reason=reason, error=str(error))
        return False
    return True


def _send(api: KubeApi, event: Object, manager: str, timeout: float) -> None:
    """A repeat is counted on the first."""
    try:
        api.create(event, manager=manager, timeout=timeout)
    except AlreadyExists:
        where = (EVENT, event["metadata"]["namespace"], event["metadata"]["name"])
        count = api.get(*where, timeout=timeout).get("count", 1) + 1
        api.patch(
            *where,
            {"count": count, "lastTimestamp": event["lastTimestamp"]},
            manager=manager,
            timeout=timeout,
        )
