"""Cheaper TLS handshakes with the tests' own servers."""

from wireloom.kube.auth import tls


def use_p256():
    """Every watch opens a connection, and a machine that prefers P-384 spends three times as much on each.

    Commands that are started cold, such as the demo, still negotiate as the machine would.
    """
    empty_context = tls.empty_context

    def with_p256():
        context = empty_context()
        context.set_ecdh_curve("prime256v1")
        return context

    tls.empty_context = with_p256
