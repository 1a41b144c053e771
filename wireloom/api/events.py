"""A run's Events."""

from datetime import UTC, datetime

import structlog

from ..model.errors import AlreadyExists, ApiError, Unreachable
from ..model.events import event_about
from ..model.names import digest
from ..model.objects import Object
from .run import Run
from .sensitive import redact

log = structlog.get_logger()


def record_event(run: Run, cluster: str, obj: Object, reason: str, message: str, *, warning: bool) -> None:
    """Unless this run or the last has. An Event is only a notice, so failing to send one fails no run."""
    message = redact(message, run.secrets)
    event = event_about(obj, reason, message, warning=warning, source=run.manager, now=datetime.now(UTC))
    slot = digest([cluster, event["metadata"]])
    if slot not in run.memo and slot not in run.assignment.memo:
        try:
            run.call(cluster, lambda api, timeout: api.create(event, manager=run.manager, timeout=timeout))
        except AlreadyExists:
            pass
        except (ApiError, Unreachable) as error:
            log.warning("an Event was not recorded", reason=reason, error=str(error))
            return
    run.memo[slot] = "sent"
