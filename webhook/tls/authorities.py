"""A certificate authority of our own. It signs the replicas' certificates and the clusters' tokens."""

import hmac
import ipaddress
import secrets
import time
from datetime import UTC, datetime, timedelta
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

LIFETIME = timedelta(days=365)
_CLOCK_SKEW = timedelta(days=1)
_PEM = serialization.Encoding.PEM
_SIGNS_CERTIFICATES = x509.KeyUsage(True, False, False, False, False, True, False, False, False)


class Authority:
    """`pem` has its certificate and its key. Names sort by age. Raises ValueError for any other text."""

    def __init__(self, name: str, pem: bytes) -> None:
        key = serialization.load_pem_private_key(pem, None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ValueError
        self.name, self.pem, self._key = name, pem, key
        self._certificate = x509.load_pem_x509_certificate(pem)
        self._token_key = hmac.digest(_pem_of(key), b"tokens", "sha256")
        self.anchor = self._certificate.public_bytes(_PEM).decode()
        self.expires = self._certificate.not_valid_after_utc

    @classmethod
    def generate(cls, *, after: str = "") -> Self:
        """Its name sorts `after` that one, whatever this machine's clock says."""
        born = max(int(time.time()), int(after.partition("-")[0] or 0) + 1)
        name, key = f"{born}-{secrets.token_hex(4)}", ec.generate_private_key(ec.SECP256R1())
        subject = _named(f"wireloom-webhook-{name}")
        certificate = (
            _draft(subject, key, subject, key, datetime.now(UTC) + LIFETIME)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(_SIGNS_CERTIFICATES, critical=True)
            .sign(key, hashes.SHA256())
        )
        return cls(name, certificate.public_bytes(_PEM) + _pem_of(key))

    @property
    def has_expired(self) -> bool:
        return self.expires <= datetime.now(UTC)

    @property
    def needs_successor(self) -> bool:
        """The last third of its life is for the clusters to learn of the next."""
        return self.expires - LIFETIME / 3 <= datetime.now(UTC)

    def issue(self, host: str) -> bytes:
        """A serving certificate and its new key, in PEM. It lasts as long as the authority does."""
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = (
            _draft(_named("wireloom-webhook"), key, self._certificate.subject, self._key, self.expires)
            .add_extension(x509.SubjectAlternativeName([general_name(host)]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .sign(self._key, hashes.SHA256())
        )
        return certificate.public_bytes(_PEM) + _pem_of(key)

    def token_for(self, subject: str) -> str:
        return hmac.digest(self._token_key, subject.encode(), "sha256")[:20].hex()


def general_name(host: str) -> x509.IPAddress | x509.DNSName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.removesuffix("."))


def _draft(
    subject: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    issuer: x509.Name,
    signer: ec.EllipticCurvePrivateKey,
    expires: datetime,
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.now(UTC) - _CLOCK_SKEW)
        .not_valid_after(expires)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
    )


def _named(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _pem_of(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
