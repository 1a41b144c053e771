"""What every role does before it starts."""

import ctypes
import os
import platform
import resource
from collections.abc import Callable, Sequence
from contextlib import suppress

import structlog

from ..api.app import App
from ..api.controller_registry import ControllerRegistry
from ..client.scope import Scope
from ..fleet.connections import Connections
from ..fleet.shared_caches import always_on
from ..model.errors import UsageError
from ..model.names import digest
from ..reconcile.deletions import limits
from ..settings import Settings
from ..store import Store
from ..store.errors import StoreUnavailable
from ..store.membership.heartbeats import Role
from . import private_redis
from .guard import InstallationGuard, this_machine

_MANY_SOCKETS = 65_536
_M_ARENA_MAX = -8

log = structlog.get_logger()


def prepare(
    role: Role, settings: Settings, apps: Sequence[App]
) -> tuple[Store, ControllerRegistry, Connections]:
    """For a watcher or a worker. Raises, before anything is written to a cluster, if it must not run."""
    store, controller_registry = open_installation(settings, apps)
    _check_delete_limits(settings, controller_registry, store if role == "worker" else None)
    connections = Connections(settings, store)
    guard = InstallationGuard(role, settings, store, controller_registry)
    guard.obtain(connections.home.access)
    guard.keep_in_background()
    if role == "worker":  # It may have a higher --max-deletes than the workers before it.
        store.queue.wake(store.deletions.held_keys(), "backlog", cause="")
    return store, controller_registry, connections


def _check_delete_limits(settings: Settings, registry: ControllerRegistry, of_worker: Store | None) -> None:
    """A watcher has every APP. A worker may have only some, so it asks the other processes."""
    if not limits.complaint(settings.max_deletes, registry.controllers):
        return
    others = of_worker.heartbeats.alive() if of_worker else []
    known = set(registry.controllers).union(*(one.controllers for one in others))
    if complaint := limits.complaint(settings.max_deletes, known):
        if not of_worker or any(one.role == "watcher" for one in others):
            raise UsageError(complaint)
        log.warning(complaint)


def prepare_scheduler(settings: Settings, apps: Sequence[App]) -> Store:
    """A scheduler needs no cluster, and serves any scope that it is not given."""
    store, controller_registry = open_installation(settings, apps)
    if controller_registry.scope.flags:
        guard = InstallationGuard("scheduler", settings, store, controller_registry)
        guard.join()
        guard.keep_in_background()
    return store


def open_installation(settings: Settings, apps: Sequence[App]) -> tuple[Store, ControllerRegistry]:
    controller_registry = ControllerRegistry(apps, always_on(settings), Scope.of(settings))
    store = Store(settings.redis, settings.installation, broker=settings.broker)
    store.connection.check()
    return store, controller_registry


def check_for_all_roles(settings: Settings, apps: Sequence[App]) -> str:
    """Raise once what each role of `wireloom run` would. Returns the home cluster's identity."""
    registry = ControllerRegistry(apps, always_on(settings), Scope.of(settings))  # It refuses unfit APPs.
    _check_delete_limits(settings, registry, None)
    connections = Connections(settings)
    with connections.home:
        return connections.check_home()


def enter_for_all_roles(
    settings: Settings, apps: Sequence[App], identity: str, *, is_private: bool
) -> Callable[[], None]:
    """Pass the guard once, so that a refusal is one message. Returns the function that frees the Leases."""
    store, controller_registry = open_installation(settings, apps)
    # A private Redis has a new port each time. Only one run has the state file, so that names it.
    token = digest([this_machine(), str(private_redis.state_file(settings.installation))], 32)
    guard = InstallationGuard(
        "watcher", settings, store, controller_registry, token=token if is_private else ""
    )
    store.registry.register_home(settings.cluster_name, identity)  # This refuses a changed name.
    guard.obtain()
    if is_private:
        store.queue.open_now()
    store.connection.close()

    def leave() -> None:
        with suppress(StoreUnavailable):
            if is_private or not store.heartbeats.alive():
                guard.give_up()

    return leave


def share_one_heap() -> None:
    """glibc gives threads heaps of their own, which stay large. Under the GIL they gain nothing from that."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def allow_many_sockets() -> None:
    """Each watch has a socket, and the usual soft limit of 1,024 would end a fleet at about 150 clusters."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MANY_SOCKETS if hard == resource.RLIM_INFINITY else min(hard, _MANY_SOCKETS)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):  # macOS has a lower limit of its own
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
