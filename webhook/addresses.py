"""Where the webhook listens, and the URL by which each cluster asks each handler.

An API server sends a webhook no credentials unless its administrator sets that up, and its URL may have
neither a user nor a query. So a token in the path tells which cluster asks.
"""

import hmac
import re
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from ..api.admission.handlers import HandlerSpec
from ..model.errors import WireloomError
from ..model.names import digest
from ..settings import Settings
from ..store.membership.registry import Member
from .tls.authorities import Authority

_USUAL_PORT = 9443
_UNKNOWN = "-"
# A proxy may or may not have taken off the path of --webhook-url.
_PATH = re.compile(r".*/(mutate|validate)/([-a-z0-9.]+)/([-\w.]+)/([-0-9a-f]+)/([0-9a-f]+)", re.ASCII)


@dataclass(frozen=True)
class Caller:
    """What a path with a good token says."""

    phase: str
    handler_id: str
    cluster: str
    identity: str  # a digest, so that another cluster which gets the name does not get the token too

    def is_from(self, member: Member) -> bool:
        identities = {self.identity, _identity_of(member)}
        return len(identities) == 1 or _UNKNOWN in identities


def url_of(base: str, handler: HandlerSpec, member: Member, authority: Authority) -> str:
    subject = f"{member.name}/{_identity_of(member)}"
    return f"{base}/{handler.phase}/{handler.id}/{subject}/{authority.token_for(subject)}"


def caller_of(path: str, authorities: Iterable[Authority]) -> Caller | None:
    """None for a stranger."""
    if not (found := _PATH.fullmatch(path)):
        return None
    phase, handler_id, cluster, identity, token = found.groups()
    is_known = any(hmac.compare_digest(one.token_for(f"{cluster}/{identity}"), token) for one in authorities)
    return Caller(phase, handler_id, cluster, identity) if is_known else None


def _identity_of(member: Member) -> str:
    return digest(member.identity) if member.identity else _UNKNOWN


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def listen(settings: Settings) -> socket.socket:
    """By default it listens on the loopback alone if the URL names that, and otherwise everywhere."""
    named, port = host_of(settings.webhook_url), urlsplit(settings.webhook_url).port or _USUAL_PORT
    is_loopback = bool(re.fullmatch(r"localhost|127(\.\d+){3}|::1", named))
    where = settings.webhook_bind_address or f"{named if is_loopback else ''}:{port}"
    host, _, number = where.rpartition(":")
    host = host.strip("[]")
    has_both = host in ("", "::") and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if has_both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, int(number)), family=family, dualstack_ipv6=has_both, backlog=1024)
    except (OSError, TypeError) as error:  # the latter for an address that IDNA cannot encode
        cause = getattr(error, "strerror", None) or error
        raise WireloomError(
            f"cannot serve the webhook at {where} ({cause}): set --webhook-bind-address"
        ) from None
