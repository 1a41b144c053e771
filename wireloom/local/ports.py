"""Ports on loopback."""

import secrets
import socket

from ..model.errors import WireloomError

LOOPBACK = "127.0.0.1"

# Below the range that kernels give to outgoing connections, so that none of those takes the port
# of a server while it restarts.
_PORTS = range(20000, 30000)


def free_port() -> int:
    """A TCP port on loopback that no other call gives out for a while. Bind it with SO_REUSEADDR."""
    for _ in range(200):
        port = secrets.choice(_PORTS)  # Not `random`: processes that seed it alike would collide.
        with socket.socket() as probe:
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
            _reserve(probe)
        return port
    raise WireloomError(f"found no free port on {LOOPBACK} from {_PORTS[0]} to {_PORTS[-1]}")


def _reserve(probe: socket.socket) -> None:
    """Leave the port in TIME_WAIT, which fails every other probe until its server has had time to start."""
    probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    probe.listen()
    with socket.create_connection(probe.getsockname(), timeout=5):
        probe.accept()[0].close()  # The side that closes first is the one that waits.
