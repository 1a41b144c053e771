"""One process's clients for the members, each kept for as long as its cluster is in the fleet."""

import gc
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from ..kube.client import KubeClient
from ..store.errors import StoreUnavailable
from ..store.membership.registry import SecretRef

_SWEEP_INTERVAL = 2.0
_SWEEP_SHARE = 0.02  # At most this share of the time goes to sweeps, however fast clusters come and go.


@dataclass(frozen=True)
class Contents:
    """What a Secret holds: a cluster's name, and either a client or the reason why there is none."""

    name: str = ""
    client: KubeClient | None = None
    error: str = ""
    ref: SecretRef | None = None  # what was read, as the registry names it
    stands_for_home: bool = False


@dataclass
class Slot:
    """What has been read from one Secret. Whoever changes `contents` holds `lock`."""

    contents: Contents = field(default_factory=Contents)
    answers_for: tuple[SecretRef, ...] = ()
    used: float = 0.0
    lock: threading.Lock = field(default_factory=threading.Lock)


class ClientCache:
    """A Slot for each Secret. While it has any, a thread drops those that are no longer `wanted`.

    `wanted` gives Secrets' UIDs, or None if that is not known. Idleness is no reason to drop a slot, since
    the home cluster may be away when it is next needed.
    """

    def __init__(self, wanted: Callable[[], Collection[str] | None] | None) -> None:
        self._wanted = wanted
        self._slots: dict[str, Slot] = {}
        self._lock = threading.Lock()
        self._is_swept = False

    def slot(self, secret: SecretRef) -> Slot:
        with self._lock:
            slot = self._slots.get(secret.uid) or self._slots.setdefault(secret.uid, Slot())
            slot.used = time.monotonic()
            if self._wanted and not self._is_swept:
                threading.Thread(target=self._sweep, args=[self._wanted], name="clients", daemon=True).start()
                self._is_swept = True
            return slot

    def close(self) -> None:
        self._drop(lambda uid, slot: True)

    def _sweep(self, wanted: Callable[[], Collection[str] | None]) -> None:
        effort = 0.0
        while True:
            time.sleep(max(_SWEEP_INTERVAL, effort / _SWEEP_SHARE))
            with self._lock:
                if not self._slots:
                    self._is_swept = False
                    return
            before = time.thread_time()
            if self._drop_unwanted(wanted):
                # Tracebacks and ended tasks refer to a client in cycles, and an idle process collects none.
                gc.collect()
            effort = time.thread_time() - before

    def _drop_unwanted(self, wanted: Callable[[], Collection[str] | None]) -> bool:
        idle_since = time.monotonic() - _SWEEP_INTERVAL
        try:
            uids = wanted()
        except StoreUnavailable:  # The role's own loop reports a Redis outage.
            return False
        return uids is not None and self._drop(
            lambda uid, slot: uid not in uids and slot.used < idle_since and not slot.lock.locked()
        )

    def _drop(self, is_dropped: Callable[[str, Slot], bool]) -> bool:
        with self._lock:
            dropped = [
                self._slots.pop(uid) for uid, slot in list(self._slots.items()) if is_dropped(uid, slot)
            ]
        for slot in dropped:
            if client := slot.contents.client:
                client.close()
        return bool(dropped)
