"""Sends probes through the probe devices, in a thread of its own so that a slow pass delays none."""

import select
import socket
import struct
import threading
import time
from collections.abc import Callable, Set
from contextlib import suppress
from secrets import token_bytes
from typing import NoReturn

from ..decisions import names
from ..decisions.devices import Route
from ..decisions.path_mtu import PathMtuSearch
from .kernel import PROBE_ETHERTYPE

_ROUND = 1.0  # seconds
_ETHERNET = struct.Struct("!6s6sH")
_PAYLOAD = struct.Struct("!4s8sQ")  # the route's tag, the nonce and the round
_SO_SNDBUFFORCE, _SO_RCVBUFFORCE = 32, 33
# Probes for dead hosts wait for ARP in the send buffer, and must leave room for those to other hosts.
_BUFFER = 32 << 20
_MOST_ECHOES = 1000  # at a time, so that a flood does not hold the lock

Target = tuple[Route, int]  # with the MTU to prove


class _Search(PathMtuSearch):
    def __init__(self, route: Route, wanted: int) -> None:
        super().__init__(wanted)
        self.route = route
        self.nonce = token_bytes(8)  # It keeps a stranger's packet from passing for an echo.

    def frame(self, size: int) -> bytes:
        route = self.route
        header = _ETHERNET.pack(names.probe_mac(route.tag), names.probe_mac(route.far_tag), PROBE_ETHERTYPE)
        return header + _PAYLOAD.pack(route.tag, self.nonce, self.round).ljust(size, b"\0")


class Prober:
    """Finds the MTU that passes on each route. `on_change` is called from the thread that runs it."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._lock = threading.Lock()
        self._searches: dict[Target, _Search] = {}
        self._socket = socket.socket(
            socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, socket.htons(PROBE_ETHERTYPE)
        )
        with suppress(PermissionError):  # In a user namespace the usual sizes must do.
            for option in _SO_SNDBUFFORCE, _SO_RCVBUFFORCE:
                self._socket.setsockopt(socket.SOL_SOCKET, option, _BUFFER)

    def follow(self, targets: Set[Target]) -> None:
        """Probes these and no others. A new one is probed at once."""
        with self._lock:
            self._searches = {target: one for target, one in self._searches.items() if target in targets}
            for target in targets - self._searches.keys():
                search = self._searches[target] = _Search(*target)
                self._send(search, search.start_round())

    def path_mtu(self, target: Target) -> int | None:
        search = self._searches.get(target)
        return search.mtu if search else None

    def run(self) -> NoReturn:
        next_round = 0.0
        while True:
            select.select([self._socket], [], [], max(0, next_round - time.monotonic()))
            with self._lock:
                before = [search.mtu for search in self._searches.values()]
                for search in self._take_echoes():
                    self._send(search, search.larger_sizes())
                if time.monotonic() >= next_round:
                    next_round = time.monotonic() + _ROUND
                    for search in self._searches.values():
                        self._send(search, search.start_round())
                if before != [search.mtu for search in self._searches.values()]:
                    self._on_change()

    def _take_echoes(self) -> set[_Search]:
        """Returns the searches that have got further."""
        by_nonce, advanced = {search.nonce: search for search in self._searches.values()}, set()
        with suppress(BlockingIOError):
            for _ in range(_MOST_ECHOES):
                payload = self._socket.recv(1 << 16)[_ETHERNET.size :]
                _, nonce, sent_in = _PAYLOAD.unpack_from(payload.ljust(_PAYLOAD.size))
                if (search := by_nonce.get(nonce)) and search.note_echo(len(payload), sent_in):
                    advanced.add(search)
        return advanced

    def _send(self, search: _Search, sizes: Set[int]) -> None:
        for size in sorted(sizes):
            with suppress(OSError):  # A probe that cannot leave is one more that is lost.
                self._socket.sendto(search.frame(size), (names.probe_device(search.route.udp_port), 0))
