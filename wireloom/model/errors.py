"""Every error that Wireloom raises on purpose."""

from collections.abc import Sequence
from typing import Any


class WireloomError(Exception):
    """The root of Wireloom's errors. The message names the cause and, where there is one, the fix."""


class UsageError(WireloomError):
    """A declaration, call or setting that can never work as written."""


class TerminalError(WireloomError):
    """Raise this from a reconciler when retrying is pointless: the key waits for its next change."""


class InvalidObject(TerminalError):
    """An object does not fit its model. The message names the field, and `obj` is the object as a dict."""

    def __init__(self, message: str, *, obj: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.obj = obj or {}


class FieldsDropped(TerminalError):
    """A patch was stored without `fields`, which its kind's schema lacks. `obj` is what was stored."""

    def __init__(
        self,
        message: str,
        *,
        fields: Sequence[str] = (),
        obj: dict[str, Any] | None = None,
        cluster: str = "",
    ) -> None:
        super().__init__(message)
        self.fields = tuple(fields)
        self.cluster = cluster
        self.obj = obj or {}


class Denied(WireloomError):
    """Raise this from an admission handler to refuse the request. Whoever made that sees the message."""


class ClusterGone(WireloomError):
    """No cluster of that name is registered."""


class Unreachable(WireloomError):
    """An API server gave no answer. If the request was a write, it may have landed."""


class ApiError(WireloomError):
    """An API server refused a request."""

    def __init__(self, message: str, *, code: int = 0, reason: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason


class NotFound(ApiError):
    """The object does not exist."""


class AlreadyExists(ApiError):
    """An object of that name exists, and is not ours to take."""


class Conflict(ApiError):
    """The object has changed or been replaced, or another manager owns the field."""

    managers: frozenset[str] = frozenset()  # the field managers that an apply is in conflict with


class Forbidden(ApiError):
    """The cluster's credentials do not allow the request."""


class NotServed(ApiError):
    """The cluster does not serve the kind, usually because its CRD is not installed."""


class Expired(ApiError):
    """The version or continue token has left the server's history (410)."""
