"""The Pod's side of a veth. These are ioctls, since a netlink client for each Pod would cost far more."""

import ctypes
import fcntl
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager

_CLONE_NEWNET = 0x40000000
_SIOCGIFFLAGS, _SIOCSIFFLAGS = 0x8913, 0x8914
_SIOCSIFMTU, _SIOCSIFHWADDR, _SIOCETHTOOL = 0x8922, 0x8924, 0x8946
_ETHTOOL_STXCSUM = 0x17
_ARPHRD_ETHER = 1
_IFF_UP = 1

_libc = ctypes.CDLL(None, use_errno=True)


@contextmanager
def opened(namespace: str | None) -> Iterator[int]:
    """A descriptor of a network namespace. None stands for the one that this thread is in."""
    with open(namespace or "/proc/thread-self/ns/net", "rb") as file:
        yield file.fileno()


@contextmanager
def entered(namespace: str | None) -> Iterator[None]:
    with opened(None) as outside, opened(namespace) as inside:
        _enter(inside)
        try:
            yield
        finally:
            _enter(outside)


def set_up_interface(index: int, *, mtu: int, mac: str) -> None:
    """Sets the MTU and the MAC, and brings it up. It goes by index, since the Pod may have renamed it."""
    name = socket.if_indextoname(index).encode()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:

        def ask(request: int, layout: str = "", *values: object) -> bytes:
            return fcntl.ioctl(control, request, struct.pack(f"16s{layout}", name, *values).ljust(40, b"\0"))

        ask(_SIOCSIFMTU, "i", mtu)
        if mac:
            ask(_SIOCSIFHWADDR, "H6s", _ARPHRD_ETHER, bytes.fromhex(mac.replace(":", "")))
        # With checksum offload, a router that reads a packet socket would pass on TCP with no checksums.
        no_offload = (ctypes.c_uint32 * 2)(_ETHTOOL_STXCSUM, 0)
        ask(_SIOCETHTOOL, "P", ctypes.addressof(no_offload))
        [flags] = struct.unpack_from("16xH", ask(_SIOCGIFFLAGS))
        ask(_SIOCSIFFLAGS, "H", flags | _IFF_UP)


def _enter(descriptor: int) -> None:
    if _libc.setns(descriptor, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
