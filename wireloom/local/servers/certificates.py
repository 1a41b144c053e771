"""Keys and certificates for an API server on loopback."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography.x509.oid import ExtendedKeyUsageOID

from ...kube.auth.issuing import Issuer, certificate_pem, key_pem, new_key
from ..ports import LOOPBACK

SERVICE_ADDRESS = "10.96.0.1"  # of the Service `kubernetes`, which Pods call


@dataclass(frozen=True, repr=False)
class Certificates:
    """All in PEM. The authority's own key is thrown away, so it can vouch for nothing else."""

    authority: bytes
    serving_certificate: bytes
    serving_key: bytes
    service_account_key: bytes
    kubelet_client_certificate: bytes  # for the serving key


def generate() -> Certificates:
    now, key = datetime.now(UTC), new_key()
    issuer = Issuer.generate(
        "wireloom-local-ca", since=now - timedelta(hours=1), until=now + timedelta(days=365)
    )
    hosts = "localhost", LOOPBACK, SERVICE_ADDRESS
    return Certificates(
        authority=certificate_pem(issuer.certificate),
        serving_certificate=issuer.issue("kube-apiserver", key, ExtendedKeyUsageOID.SERVER_AUTH, hosts),
        serving_key=key_pem(key),
        service_account_key=key_pem(new_key()),
        kubelet_client_certificate=issuer.issue("kube-apiserver", key, ExtendedKeyUsageOID.CLIENT_AUTH),
    )
