"""What a server's refusals and a network's faults mean, in the model's errors."""

import os
import re
import socket
import ssl
from collections.abc import Iterator
from functools import lru_cache
from http.client import responses

import orjson
import structlog

from ..model import nesting
from ..model.errors import (
    AlreadyExists,
    ApiError,
    Conflict,
    Expired,
    Forbidden,
    NotFound,
    NotServed,
    Unreachable,
    UsageError,
)
from ..model.objects import Object
from . import causes, escalation
from .limits import OverLimit, Oversized, check_entries, oversized

CONNECT_TIMEOUT = 5.0
LARGEST_REQUEST = 3 << 20  # fixed in the API server
LONGEST_RETRY_AFTER = 3600.0
_LONGEST_MESSAGE = 2000
_TUNNEL_REFUSAL = re.compile(r"Tunnel connection failed: (\d{3})")  # http.client has no type for it
# A server passes on what etcd, or its own client of etcd, has said.
_STORAGE_REFUSAL = re.compile(r"etcdserver: request is too large|trying to send message larger than max")
_BY_CODE: dict[int, type[ApiError]] = {403: Forbidden, 404: NotFound, 409: Conflict, 410: Expired}


class Throttled(ApiError):
    """A 429 that was not waited out. Whoever tries again must first wait for `retry_after` seconds."""

    retry_after = 0.0


def parse(body: bytes) -> object:
    """None unless it is JSON. Raises OverLimit."""
    check_entries(body)
    try:
        return nesting.load(body)
    except orjson.JSONDecodeError:  # which holds the body, so it must not be chained to anything
        return None


def parse_object(body: bytes) -> Object | None:
    try:
        parsed = parse(body)
    except OverLimit:
        return None
    return parsed if isinstance(parsed, dict) else None


def decode(body: bytes, server: str) -> Object:
    try:
        parsed = parse(body)
    except OverLimit as excess:
        raise oversized(server, excess) from None
    if not isinstance(parsed, dict):
        raise Unreachable(f"{server} did not answer in JSON: check that it is a Kubernetes API server")
    return parsed


def status_of(code: int, body: bytes) -> Object:
    """The Status in a refusal. Proxies and unknown paths answer without one."""
    status = parse_object(causes.without_webhook_token(body))
    return {**status, "code": code} if status and status.get("kind") == "Status" else {"code": code}


def refusal(
    status: Object, subject: str, *, sensitive: bool = False, meaning: type[ApiError] | None = None
) -> ApiError:
    """The error for a Status about `subject`. `sensitive` omits whatever can quote a body."""
    code = status["code"] if isinstance(status.get("code"), int) else 500
    reason = str(status.get("reason") or "")
    if not (reason.isalpha() and len(reason) < 64):
        reason = responses.get(code, "Unknown").replace(" ", "")
    message = f"{subject}: {reason} ({code})"
    if 300 <= code < 400:
        message += ": redirects are not followed, so give the API server's own address"
    elif code == 401:
        message += ": the server does not accept the credentials"
    elif status.get("message") and not sensitive:
        message += escalation.advice(status)  # It goes first, since a long error loses its end.
        message += f": {str(status['message'])[:_LONGEST_MESSAGE]}"
    elif faults := "; ".join(causes.without_values(status)):
        message += f": {faults[:_LONGEST_MESSAGE]}"
    if code == 429:
        throttled = Throttled(message, code=code, reason=reason)
        match status:
            case {"details": {"retryAfterSeconds": int(seconds) | float(seconds)}}:
                throttled.retry_after = min(seconds, LONGEST_RETRY_AFTER)
        return throttled
    meaning = meaning or (AlreadyExists if reason == "AlreadyExists" else _BY_CODE.get(code, ApiError))
    error = meaning(message, code=code, reason=reason)
    if isinstance(error, Conflict):
        error.managers = causes.conflicting_managers(status)
    return error


def is_too_large_to_store(status: Object) -> bool:
    return status["code"] == 500 and bool(_STORAGE_REFUSAL.search(str(status.get("message"))))


def no_status(resource: object) -> UsageError:
    return UsageError(
        f'{resource} has no status subresource: add one to its CRD, or use patch(obj, {{"status": ...}})'
    )


def too_large(subject: str, size: int) -> ApiError:
    """For a write of `size` bytes that a server would not take, or that its storage has refused."""
    if size > LARGEST_REQUEST:
        limit = f"an API server takes at most {LARGEST_REQUEST:,} ({LARGEST_REQUEST >> 20} MiB)"
    else:
        limit = "the whole object would be more than the cluster's etcd stores (1.5 MiB by default)"
    message = f"{subject} is too large: the write has {size:,} bytes, and {limit}: keep the data elsewhere"
    return ApiError(message, code=413, reason="RequestEntityTooLarge")


@lru_cache(maxsize=1024)  # so each is logged once
def report_warning(kind: str, header: bytes, *, sensitive: bool) -> None:
    """A server warns of what it accepts but should not get: above all, of fields that it has dropped."""
    text = causes.warning_text(header)
    if not sensitive or text.startswith("unknown field"):  # a webhook's could quote a value
        structlog.get_logger().warning("the API server warns", kind=kind, warning=text[:_LONGEST_MESSAGE])


def not_served(kind: object) -> NotServed:
    message = f"the cluster does not serve {kind}: check the spelling, or install its CRD"
    return NotServed(message, code=404, reason="NotFound")


def replaced(subject: object) -> Conflict:
    return Conflict(f"{subject} has been replaced by another of that name", code=409, reason="Conflict")


def unauthenticated(message: str) -> ApiError:
    return ApiError(message, code=401, reason="Unauthorized")


def pause_owed(error: BaseException) -> float:
    """The seconds that must pass before a request that has failed is sent again."""
    return error.retry_after if isinstance(error, Throttled | Oversized) else 0


def unreachable(server: str, error: BaseException, *, proxied: bool = False) -> Unreachable:
    """Built from the kind of fault alone: the libraries' messages can quote headers and proxy passwords."""
    route = " through its proxy" if proxied else ""
    cause = next(filter(None, map(_describe, reversed(list(_chain(error))))), None)
    return Unreachable(f"cannot reach {server}{route}: {cause or 'the connection broke or was not accepted'}")


def _chain(error: BaseException, depth: int = 8) -> Iterator[BaseException]:
    """The error and its causes, outermost first. urllib3 wraps a cause in its arguments."""
    yield error
    wrapped = (arg for arg in error.args if isinstance(arg, BaseException))
    if depth > 1 and (cause := error.__cause__ or next(wrapped, None)) is not None:
        yield from _chain(cause, depth - 1)


def _describe(error: BaseException) -> str | None:
    if isinstance(error, ssl.SSLCertVerificationError):
        detail = getattr(error, "verify_message", "verification failed").rstrip(".")
        return f"its certificate is not trusted ({detail}): check the CA and server name in the kubeconfig"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({str(getattr(error, 'reason', None) or 'no reason').lower().replace('_', ' ')})"
    if isinstance(error, socket.gaierror):
        return "the host name does not resolve"
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    if refused := _TUNNEL_REFUSAL.match(str(error)):
        return f"the proxy answered {refused[1]}"
    return None
