"""The certificate that a replica presents: of one of our authorities, or from `--webhook-cert-dir`."""

import ssl
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import structlog
from cryptography import x509

from ...kube.auth.issuing import certificate_pem, general_name
from ...kube.config.private_file import private_file
from ...model.errors import UsageError
from ...model.names import digest
from .authorities import Authority

log = structlog.get_logger()


@dataclass(frozen=True)
class Certificate:
    context: ssl.SSLContext = field(repr=False)
    anchor: str  # what a cluster must trust, in PEM
    expires: datetime

    @property
    def has_expired(self) -> bool:
        return self.expires <= datetime.now(UTC)


class Presenter:
    """Keeps to one certificate while that is on offer, and moves on only once clusters trust the next."""

    def __init__(self, offered: Sequence[Certificate]) -> None:
        self.current, self._offered = offered[0], offered

    @property
    def anchors(self) -> list[str]:
        return list(dict.fromkeys(one.anchor for one in (self.current, *self._offered)))

    def follow(self, offered: Sequence[Certificate], trusted: Collection[str]) -> None:
        """`trusted` has the digests of anchors."""
        self._offered, successor = offered, offered[0]
        is_trusted = successor.anchor == self.current.anchor or digest(successor.anchor) in trusted
        if self.current not in offered and (is_trusted or self.current.has_expired):
            self.current = successor
            log.info("the webhook presents a new certificate", expires=successor.expires.isoformat())


@lru_cache(maxsize=64)
def issued_by(authority: Authority, host: str) -> Certificate:
    return Certificate(_context_of(authority.issue(host)), authority.anchor, authority.expires)


def found_in(folder: str, host: str) -> Certificate:
    """The very same one for as long as the files are the same."""
    try:
        chain, key = (Path(folder, name).read_bytes() for name in ("tls.crt", "tls.key"))
        anchors = Path(folder, "ca.crt").read_bytes() if Path(folder, "ca.crt").exists() else b""
    except OSError as error:
        raise UsageError(f"--webhook-cert-dir: cannot read {error.filename}: {error.strerror}") from None
    try:
        certificate = _users_own(chain, key, anchors, host)
    except UsageError as error:
        raise UsageError(f"--webhook-cert-dir {folder}: {error}") from None
    if certificate.has_expired:
        raise UsageError(f"--webhook-cert-dir {folder}: tls.crt expired on {certificate.expires:%Y-%m-%d}")
    return certificate


@lru_cache(maxsize=8)
def _users_own(chain: bytes, key: bytes, anchors: bytes, host: str) -> Certificate:
    """A certificate that clusters do not trust would fail every write, so a handshake is tried first."""
    presented = _certificates_in("tls.crt", chain)
    # An API server takes any certificate of the chain as an anchor, so it needs no root of its system's.
    anchor = _pem_of(_certificates_in("ca.crt", anchors) if anchors.strip() else presented[-1:])
    try:
        context = _context_of(_pem_of(presented).encode() + _from_first_marker(key))
    except ssl.SSLError:
        raise UsageError("tls.key is not the key of tls.crt, in PEM and with no passphrase") from None
    if not _is_for(presented[0], host):
        raise UsageError(f"tls.crt has no subjectAltName for {host}, which --webhook-url names")
    expires = presented[0].not_valid_after_utc
    if expires > datetime.now(UTC):
        _shake_hands(context, anchor)
    return Certificate(context, anchor, expires)


def _certificates_in(name: str, text: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(text)
    except ValueError:
        raise UsageError(f"{name} has no certificate in PEM") from None


def _pem_of(certificates: Sequence[x509.Certificate]) -> str:
    """Only these are passed on to clusters, since a file may hold a key too."""
    return b"".join(map(certificate_pem, certificates)).decode()


def _from_first_marker(pem: bytes) -> bytes:
    """OpenSSL finds a marker only at the start of a line, where an editor may have put a byte order mark."""
    return pem[max(0, pem.find(b"-----BEGIN")) :]


def _is_for(certificate: x509.Certificate, host: str) -> bool:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return False
    if isinstance(wanted := general_name(host), x509.IPAddress):
        return wanted in names
    spellings = {wanted.value, f"*.{wanted.value.partition('.')[2]}"}
    return any(name.lower() in spellings for name in names.get_values_for_type(x509.DNSName))


def _shake_hands(context: ssl.SSLContext, anchor: str) -> None:
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trusting.check_hostname = False
    trusting.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    trusting.load_verify_locations(cadata=anchor)
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client, server = trusting.wrap_bio(down, up), context.wrap_bio(up, down, server_side=True)
    for side in client, server, client:
        try:
            side.do_handshake()
        except ssl.SSLWantReadError:
            continue
        except ssl.SSLError as error:
            cause = getattr(error, "verify_message", error.reason)
            raise UsageError(f"ca.crt does not vouch for tls.crt ({cause})") from None


def _context_of(pem: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with private_file(pem) as path:
        context.load_cert_chain(path, password=b"")  # With none, OpenSSL would ask the terminal for one.
    return context
