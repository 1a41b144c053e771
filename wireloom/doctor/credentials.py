"""Whether a cluster answers and accepts its credentials, and when those expire."""

import base64
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import orjson
from cryptography import x509

from ..installation.members.roster import Cluster
from ..kube.client import KubeClient
from ..model.errors import ApiError
from .findings import Finding, from_message

_DAY = 86400
_SOON = 30 * _DAY
_LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


class _Expiry(NamedTuple):
    at: float
    what: str
    is_renewed: bool = False  # Whatever issues it replaces it in time, so a short life is no cause to warn.


def check(cluster: Cluster) -> Iterator[Finding]:
    error, expiries = cluster.error, sorted(_expiries(cluster))
    is_refused = isinstance(error, ApiError) and error.code == 401
    if error and not is_refused:
        where = cluster.source or "--kubeconfig and --context"
        check = "tls" if "certificate is not trusted" in str(error) or "TLS failed" in str(error) else "reach"
        remedy = f"Start the cluster or open the way to it, or correct {where}."
        yield from_message("fault", check, str(error), remedy)
    elif not error:
        yield Finding("ok", "reach", f"{cluster.client.access.server} answers.")
    now, renew = time.time(), renewal(cluster)
    due = [one for one in expiries if one.at < now + (0 if one.is_renewed else _SOON)]
    if expired := [one for one in due if one.at <= now]:
        message = f"The {expired[0].what} expired at {_date(expired[0].at)}."
        if not (error and expired[0].what == "CA certificate" and "expired" in str(error)):
            yield Finding("fault", "credentials", message, renew)
    elif is_refused and cluster.client.access.plugin and not cluster.grant:
        remedy = "Run the credential plugin by hand, where and as whom the roles run."
        yield Finding("fault", "credentials", f"{str(error).rstrip('.')}.", remedy)
    elif is_refused:
        yield from_message("fault", "credentials", str(error), renew)
    elif due:
        days = (due[0].at - now) // _DAY
        when = f"in {days:.0f} days" if days > 1 else "within two days"
        message = f"The {due[0].what} expires {when}, at {_date(due[0].at)}."
        yield Finding("warning", "credentials", message, renew)
    elif not error:
        yield Finding("ok", "credentials", f"They are accepted. {_lifetime(cluster.client, expiries)}")


def renewal(cluster: Cluster) -> str:
    if cluster.member.is_home:
        return "Renew the credentials in the home kubeconfig."
    if cluster.client.access.plugin:
        return "Renew the login that the credential plugin uses, and see that the cluster knows that user."
    return f"Renew them in the {cluster.source}, with the tool that made it, such as `wireloom cluster add`."


def _lifetime(client: KubeClient, expiries: list[_Expiry]) -> str:
    if own := [one for one in expiries if not one.is_renewed and one.what != "CA certificate"]:
        return f"The {own[0].what} expires at {_date(own[0].at)}."
    if _is_renewed(client):
        return "They come from a plugin, a provider or a file, which renews them."
    return "They state no expiry, so only the server knows of any."


def _is_renewed(client: KubeClient) -> bool:
    return bool(client.access.plugin or client.access.token_file or client.access.auth_provider)


def _expiries(cluster: Cluster) -> Iterator[_Expiry]:
    access, grant = cluster.client.access, cluster.grant
    if at := _token_expiry(grant.token if grant else access.token):
        yield _Expiry(at, "token", _is_renewed(cluster.client))
    issued = grant.certificate if grant else b""
    if chain := _certificate_expiries(issued or access.certificate):
        yield _Expiry(chain[0], "client certificate", bool(issued))
    if not access.skip_tls_verify and (bundle := _certificate_expiries(access.authority)):
        yield _Expiry(max(bundle), "CA certificate")  # During a rotation the bundle has the old one too.


def _token_expiry(token: str) -> float | None:
    """That of a JWT. Its signature is the server's to check."""
    with suppress(ValueError):
        _, payload, _ = token.split(".")
        match orjson.loads(base64.urlsafe_b64decode(payload + "==")):
            case {"exp": int(at) | float(at)} if math.isfinite(at):
                return min(max(at, 1), _LATEST)
    return None


def _certificate_expiries(pem: bytes) -> list[float]:
    with suppress(ValueError, x509.InvalidVersion):
        return [one.not_valid_after_utc.timestamp() for one in x509.load_pem_x509_certificates(pem)]
    return []


def _date(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC"
