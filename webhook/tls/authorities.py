"""A certificate authority of our own. It signs the replicas' certificates and the clusters' tokens."""

import hmac
import secrets
import time
from datetime import UTC, datetime, timedelta
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from ...kube.auth.issuing import Issuer, certificate_pem, key_pem, new_key

LIFETIME = timedelta(days=365)
_CLOCK_SKEW = timedelta(days=1)


class Authority:
    """`pem` has its certificate and its key. Names sort by age. Raises ValueError for any other text."""

    def __init__(self, name: str, pem: bytes) -> None:
        key = serialization.load_pem_private_key(pem, None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ValueError
        self.name, self.pem = name, pem
        self._issuer = Issuer(certificate := x509.load_pem_x509_certificate(pem), key)
        self._token_key = hmac.digest(key_pem(key), b"tokens", "sha256")
        self.anchor = certificate_pem(certificate).decode()  # the trust anchor that goes into a caBundle
        self.expires = certificate.not_valid_after_utc

    @classmethod
    def generate(cls, *, after: str = "") -> Self:
        """Its name sorts `after` that one, whatever this machine's clock says."""
        born = max(int(time.time()), int(after.partition("-")[0] or 0) + 1)
        name, now = f"{born}-{secrets.token_hex(4)}", datetime.now(UTC)
        issuer = Issuer.generate(f"wireloom-webhook-{name}", since=now - _CLOCK_SKEW, until=now + LIFETIME)
        return cls(name, certificate_pem(issuer.certificate) + key_pem(issuer.key))

    @property
    def has_expired(self) -> bool:
        return self.expires <= datetime.now(UTC)

    @property
    def needs_successor(self) -> bool:
        """The last third of its life is for the clusters to learn of the next."""
        return self.expires - LIFETIME / 3 <= datetime.now(UTC)

    def issue(self, host: str) -> bytes:
        """A serving certificate and its new key, in PEM. It lasts as long as the authority does."""
        key = new_key()
        return self._issuer.issue("wireloom-webhook", key, ExtendedKeyUsageOID.SERVER_AUTH, [host]) + key_pem(
            key
        )

    def token_for(self, subject: str) -> str:
        return hmac.digest(self._token_key, subject.encode(), "sha256")[:20].hex()
