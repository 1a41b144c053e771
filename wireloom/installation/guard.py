"""A process's place in its installation: it shares the others' home cluster, scope and Leases."""

import os
import re
import signal
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

import structlog

from ..api.controller_registry import ControllerRegistry
from ..fleet.connections import unusable_home
from ..fleet.identity import identity_of
from ..fleet.latches import LatchKeeper
from ..kube.auth.access import Access
from ..kube.client import KubeClient
from ..kube.config.kubeconfig import load_home
from ..model.errors import ApiError, Unreachable, WireloomError
from ..model.names import digest
from ..settings import Settings
from ..store import Store
from ..store.errors import StoreUnavailable
from ..store.membership.heartbeats import AnyRole
from ..store.membership.home_pin import ClusterId
from ..store.redis.connection import Connection
from ..store.workqueue.dispatch_gates import REGISTRATION, SCOPE_LIFETIME, DispatchGates
from .home import WrongHome, cluster_id, require_home
from .leader_election import LeaderElector
from .lease_lock import RENEWAL_INTERVAL, Holder, LeaseLock, LeaseRecord
from .overlap import refuse_overlap
from .pauses import PauseMirror, Pauses

_ON_THIS_MACHINE = re.compile(r"/|(localhost|127(\.\d+){3}|0\.0\.0\.0|\[?::1\]?):")
_FORK_PATIENCE = 0.5
_SHORTEST_REST = 0.1

log = structlog.get_logger()


def this_machine() -> str:
    """Host names alone are too often alike."""
    with suppress(OSError):
        return f"{socket.gethostname()} ({digest(Path('/etc/machine-id').read_text(), 6)})"
    return socket.gethostname()


def redis_address(connection: Connection) -> str:
    """What tells one Redis from another anywhere. It has no password."""
    address = f"{connection.address}/{connection.location.options.get('db', 0)}"
    return f"{address} on {this_machine()}" if _ON_THIS_MACHINE.match(address) else address


class InstallationGuard:
    """Refuses a process that does not fit its installation, and keeps checking while it runs.

    `token` identifies the Redis, if it has no token yet.
    """

    def __init__(
        self,
        role: AnyRole,
        settings: Settings,
        store: Store,
        controller_registry: ControllerRegistry,
        *,
        token: str = "",
    ) -> None:
        self._settings = settings
        self._store = store
        self._scope = controller_registry.scope
        self._controllers = list(controller_registry.controllers)
        self._gates = DispatchGates(store.connection)
        self._token = token or uuid.uuid4().hex
        self._home: ClusterId | None = None
        self._elector: LeaderElector | None = None
        self._pauses: PauseMirror | None = None
        self._latches: LatchKeeper | None = None
        self._role = role
        self._wanted: list[LeaseRecord] = []
        if role in ("watcher", "worker") and not settings.read_only:
            self._wanted += (
                LeaseRecord.for_controller(one, self._scope.only)
                for one in controller_registry.controllers.values()
            )
            self._wanted += [LeaseRecord.for_registration(settings.installation)] * (role == "watcher")
        self._last_error = ""

    def join(self) -> None:
        """Raises if the processes on this Redis have another scope."""
        # An ended process's scope takes this long to expire.
        deadline = time.monotonic() + SCOPE_LIFETIME + 1
        while (in_force := self._enter()) != self._scope.flags:
            others = [one for one in self._store.heartbeats.alive() if one.role != "scheduler"]
            if others or time.monotonic() > deadline:
                raise WireloomError(self._mismatch(in_force))
            time.sleep(0.2)

    def obtain(self, access: Access | None = None) -> None:
        """Raises if this process has another home, would be a second controller, or has another scope.

        `access` is the home cluster as the process will use it, since a kubeconfig can change between reads.
        """
        access = access or load_home(self._settings.kubeconfig, self._settings.context)
        with KubeClient(access) as home:  # Closing the client only drops its idle connections.
            try:
                self._home = cluster_id(access, identity_of(home))
                require_home(self._store, self._home, pin=True)
                self.join()
                if self._scope.read_only:  # Read-only keys run, even if an earlier run ceded their Leases.
                    self._gates.resume([*self._controllers, REGISTRATION])
                if self._wanted:
                    self._take_leases(home)
            except (ApiError, Unreachable) as error:
                raise unusable_home(error) from None

    def _take_leases(self, home: KubeClient) -> None:
        settings = self._settings
        me = Holder(settings.installation, redis_address(self._store.connection), self._token)
        refuse_overlap(home, settings, me, self._wanted)
        self._elector = LeaderElector(LeaseLock(home, settings), self._store.connection, me, self._wanted)
        self._elector.acquire(take_over=settings.take_over)
        if self._role == "watcher":
            self._latches = LatchKeeper(home, settings, self._store)
        if self._role == "watcher":  # Watchers copy the pauses, since nothing is queued without one.
            self._pauses = PauseMirror(Pauses(home, settings, settings.installation), self._gates)
            self._pauses.refresh()

    def give_up(self) -> None:
        if self._elector:
            self._elector.release()

    def keep_in_background(self) -> None:
        busy = _ForkGuard()

        def keep() -> None:
            rest = self._elector.rest if self._elector else time.sleep
            began = time.monotonic()
            while True:
                rest(max(_SHORTEST_REST, began + RENEWAL_INTERVAL - time.monotonic()))
                began = time.monotonic()
                try:
                    with busy.lock:
                        self._keep()
                except Exception:
                    log.exception("keeping the Leases broke, and starts again")

        threading.Thread(target=keep, name="admission", daemon=True).start()
        if self._pauses:
            self._pauses.restore_in_background()

    def _enter(self, *, insist: bool = False) -> str:
        scope = self._scope
        self._token, in_force = self._gates.enter(scope.flags, scope.only, token=self._token, insist=insist)
        return in_force

    def _keep(self) -> None:
        with suppress(StoreUnavailable):  # The role's own loop reports a Redis outage.
            # Two scopes can meet in a Redis that has been emptied. The limited one then gives way.
            if (in_force := self._enter(insist=not self._scope.flags)) != self._scope.flags:
                log.error(self._mismatch(in_force))
                os.kill(os.getpid(), signal.SIGTERM)
            try:
                if self._home:  # An emptied Redis has lost the pin, and another process may set it first.
                    require_home(self._store, self._home, pin=True)
            except WrongHome as error:
                log.error(str(error))
                os.kill(os.getpid(), signal.SIGTERM)
                return
        if not self._elector:
            return
        if self._pauses:
            with suppress(WireloomError):  # Renewing the Leases fails too, and reports it.
                self._pauses.refresh()
        if self._latches:
            with suppress(WireloomError):
                self._latches.review()
        self._elector.go_by(self._token)
        try:
            self._elector.keep()
            self._last_error = ""
        except WireloomError as error:
            if type(error).__name__ != self._last_error:
                log.warning("the Leases cannot be renewed, and keys run on", error=str(error))
            self._last_error = type(error).__name__

    def _mismatch(self, in_force: str) -> str:
        theirs, ours = (
            flags or "no --read-only, --only-cluster or --only-namespace"
            for flags in (in_force, self._scope.flags)
        )
        return (
            f"installation {self._settings.installation} runs on this Redis with {theirs}, and this process "
            f"has {ours}: they would take each other's keys, so stop the others, or use another Redis"
        )


class _ForkGuard:
    """A fork waits for `lock`, so that it copies no lock of the logs or of TLS while that is held.

    It does not wait long: a holder that is slow is waiting for a server, and has none of those.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._forking = threading.local()
        os.register_at_fork(before=self._take, after_in_parent=self._give, after_in_child=self._renew)

    def _take(self) -> None:
        self._forking.has_lock = self.lock.acquire(timeout=_FORK_PATIENCE)

    def _give(self) -> None:
        if self._forking.has_lock:
            self.lock.release()

    def _renew(self) -> None:
        self.lock = threading.Lock()
