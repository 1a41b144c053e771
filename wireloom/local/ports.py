"""Ports on loopback."""

import secrets
import socket

from ..model.errors import WireloomError

LOOPBACK = "127.0.0.1"

# Below the range that kernels give to outgoing connections, so that none of those takes the port
# of a server while it restarts.
_PORTS = range(20000, 30000)


def free_port() -> int:
    """A TCP port that is free on loopback now. Another process may still get there first."""
    for _ in range(200):
        port = secrets.choice(_PORTS)  # Not `random`: processes that seed it alike would collide.
        with socket.socket() as probe:
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
        return port
    raise WireloomError(f"found no free port on {LOOPBACK} from {_PORTS[0]} to {_PORTS[-1]}")
