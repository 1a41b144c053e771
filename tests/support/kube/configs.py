"""Kubeconfigs, certificates and exec plugins to test with."""

import base64
import datetime
import json
from dataclasses import dataclass

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

PLANTED = "planted-s3cret"
SERVER = "https://127.0.0.1:6443"  # only ever parsed


def document(cluster=None, user=None, name="one"):
    return {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": SERVER, **(cluster or {})}}],
        "users": [{"name": name, "user": user or {}}],
    }


def kubeconfig(cluster=None, user=None, name="one"):
    return yaml.safe_dump(document(cluster, user, name)).encode()


def b64(data):
    return base64.b64encode(data).decode()


def everything_in(error):
    """The text of an error and of all that is chained to it, even if a traceback would hide that."""
    if error is None:
        return ""
    return f"{error} {error!r} {vars(error)} {everything_in(error.__cause__ or error.__context__)}"


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o700)
    return str(path)


def printing(**status):
    """A shell command that prints an ExecCredential."""
    return f"cat <<END\n{json.dumps({'kind': 'ExecCredential', 'status': status})}\nEND"


@dataclass
class Pair:
    certificate: bytes
    key: bytes

    @property
    def user(self):
        return {"client-certificate-data": b64(self.certificate), "client-key-data": b64(self.key)}


class Authority:
    """A CA without key identifiers, as older clusters have."""

    def __init__(self):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "test-ca")])
        self.pem = self._sign(self._name, self._key, x509.BasicConstraints(ca=True, path_length=None))

    def issue(self, name, *, password=b""):
        """For a host of that name, or an administrator."""
        key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name.from_rfc4514_string(f"CN={name},O=system:masters")
        lock = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
        return Pair(
            self._sign(subject, key, x509.SubjectAlternativeName([x509.DNSName(name)])),
            key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock),
        )

    def _sign(self, subject, key, extension):
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        draft = x509.CertificateBuilder(
            self._name, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        signed = draft.add_extension(extension, critical=False).sign(self._key, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM)
