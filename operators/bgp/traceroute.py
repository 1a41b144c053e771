"""Finding the first-hop routers, with echo requests that expire there."""

import secrets
import socket
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address

from wireloom import WireloomError

_ECHO_REQUEST, _TIME_EXCEEDED_IN_TRANSIT = 8, b"\x0b\x00"
_WAIT = 1.0  # seconds for each answer. Routers limit their rate, so the probes go one by one.


def first_hops(targets: Sequence[IPv4Address]) -> list[IPv4Address]:
    """Different targets take different routes of equal cost, and so show all the routers."""
    identifier = secrets.randbits(16)
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP) as raw:
            raw.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, 1)
            answers = {
                _probe(raw, target, _echo(identifier, number)) for number, target in enumerate(targets)
            }
    except PermissionError as error:
        raise WireloomError(f"cannot send probes ({error.strerror}): run as root, with NET_RAW") from None
    except OSError as error:
        raise WireloomError(f"cannot send probes to {targets[0]} and onwards: {error.strerror}") from None
    return sorted(filter(None, answers))


def _probe(raw: socket.socket, target: IPv4Address, echo: bytes) -> IPv4Address | None:
    raw.sendto(echo, (str(target), 0))
    deadline = time.monotonic() + _WAIT
    with suppress(TimeoutError):
        while (left := deadline - time.monotonic()) > 0:
            raw.settimeout(left)
            packet, (sender, _) = raw.recvfrom(1500)
            if reports_expiry(packet, target, echo):
                return IPv4Address(sender)
    return None


def reports_expiry(packet: bytes, target: IPv4Address, echo: bytes) -> bool:
    """A raw socket gets all of the host's ICMP. A router's report quotes the start of what expired."""
    message = _payload(packet)
    quoted = message[8:]
    return (
        message[:2] == _TIME_EXCEEDED_IN_TRANSIT
        and quoted[16:20] == target.packed
        and _payload(quoted)[:8] == echo
    )


def _payload(packet: bytes) -> bytes:
    return packet[(packet[0] & 0x0F) * 4 :] if packet else b""


def _echo(identifier: int, number: int) -> bytes:
    total = (_ECHO_REQUEST << 8) + identifier + number
    checksum = ~((total & 0xFFFF) + (total >> 16)) & 0xFFFF
    return struct.pack("!BBHHH", _ECHO_REQUEST, 0, checksum, identifier, number)
