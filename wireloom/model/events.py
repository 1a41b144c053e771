"""Kubernetes Events."""

from datetime import datetime

from .kinds import Kind
from .names import digest, shorten
from .objects import Object, timestamp

EVENT = Kind("v1", "Event")
EVENT_BURST = 25  # So many Events of each type are allowed for one object from one source.
EVENT_INTERVAL = 300  # After the burst, one more is allowed in this many seconds.
_LONGEST_MESSAGE = 1024


def event_about(
    obj: Object, reason: str, message: str, *, warning: bool, source: str, now: datetime
) -> Object:
    """The name follows from what the Event says, so a server refuses a repeat for as long as it keeps one."""
    metadata = obj["metadata"]
    subject = {field: metadata[field] for field in ("namespace", "name", "uid") if metadata.get(field)}
    stamp = timestamp(now)
    suffix = digest([subject, obj["kind"], reason, message, warning, source])
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {
            "name": f"{shorten(metadata['name'], 200)}.{suffix}",
            "namespace": metadata.get("namespace") or "default",
        },
        "involvedObject": {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **subject},
        "reason": reason,
        "message": message[:_LONGEST_MESSAGE],
        "type": "Warning" if warning else "Normal",
        "source": {"component": source},
        "firstTimestamp": stamp,
        "lastTimestamp": stamp,
        "count": 1,
    }
