"""SSL contexts built from PEM in memory."""

import os
import re
import ssl
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .access import Access

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


def ssl_context(access: Access, certificate: bytes, key: bytes) -> ssl.SSLContext:
    context = empty_context()
    if access.skip_tls_verify or access.server.startswith("http://"):
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif access.authority:
        load_authority(context, access.authority)
    else:
        context.load_default_certs()
    if certificate:
        load_identity(context, certificate, key)
    return context


def empty_context() -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 it refuses the CAs of older clusters, which lack key
    # identifiers. Chain and host name are still checked, and as in kubectl an intermediate may be the anchor.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags = (context.verify_flags & ~ssl.VERIFY_X509_STRICT) | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def load_authority(context: ssl.SSLContext, bundle: bytes) -> None:
    """Raises ValueError unless `bundle` holds a certificate. As in kubectl, all else in it is skipped."""
    for certificate in _CERTIFICATE.findall(bundle):
        with suppress(ssl.SSLError):
            context.load_verify_locations(cadata=certificate.decode())
    if not context.cert_store_stats()["x509"]:
        raise ValueError("no certificate")


def load_identity(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    """Raises ssl.SSLError unless the two are a pair."""
    with _private_file(certificate + b"\n" + key) as path:
        # Without a password, OpenSSL would ask on the terminal for that of an encrypted key.
        context.load_cert_chain(path, password=b"")


@contextmanager
def _private_file(content: bytes) -> Iterator[str]:
    """The ssl module reads keys only from a path. On Linux that path need not touch a disk."""
    if sys.platform == "linux" and hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd"):
        with open(os.memfd_create("wireloom-key"), "wb", buffering=0) as memory:
            memory.write(content)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:  # mode 0600
            file.write(content)
            yield file.name
