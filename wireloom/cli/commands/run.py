"""`wireloom run`: every role on this machine."""

import gc
import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial

import structlog

from ...api.app import App
from ...api.controller_registry import ControllerRegistry
from ...installation import private_redis
from ...installation.process_health import ProcessHealth
from ...local import Process, RedisServer
from ...local.process.forks import STOP_SIGNALS
from ...local.process.supervisor import Supervisor
from ...model.names import digest
from ...observability.http_server import wanted_servers
from ...settings import RunSettings, Settings
from ...store.membership.heartbeats import Role
from ...store.redis.connection import StoreUnavailable
from ..flags import Apps
from .roles import import_role, play

log = structlog.get_logger()


def run(apps: Apps, *, options: RunSettings, settings: Settings) -> None:
    """Run all roles on this machine, and restart any that dies.

    Without --redis it starts a private Redis, which the other commands then find. With no APP it only
    registers clusters and fills the shared caches.
    """
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        publish = (
            None if settings.redis else stack.enter_context(private_redis.reserved(settings.installation))
        )
        has_controllers, identity = _check(settings, apps)
        roles = _cast(settings, options.workers if has_controllers else 0)
        endpoints = wanted_servers(settings, roles)
        server = stack.enter_context(RedisServer()) if publish else None
        at_the_end = stack.enter_context(ExitStack())  # once the roles have stopped
        supervisor = stack.enter_context(Supervisor(settings.grace_period))
        if server and publish:
            supervisor.keep("Redis", partial(_start_again, server))
            settings = settings.model_copy(update={"redis": server.url})
            publish(server.url)
        at_the_end.callback(_enter_installation(settings, apps, identity, is_private=bool(server)))
        _start_roles(supervisor, settings, apps, roles)
        for endpoint in endpoints:  # in forks, since a process that forks must have no threads
            supervisor.fork(f"server of {endpoint.name}", endpoint.serve_forever)
        supervisor.watch()


def _check(settings: Settings, apps: Sequence[App]) -> tuple[bool, str]:
    """Raise once what each role would. Returns whether there are controllers, and the home's identity."""
    from ...fleet.connections import Connections
    from ...fleet.shared_caches import always_on

    controller_registry = ControllerRegistry(apps, always_on(settings))
    connections = Connections(settings)
    with connections.home:
        return bool(controller_registry.controllers), connections.check_home()


def _enter_installation(
    settings: Settings, apps: Sequence[App], identity: str, *, is_private: bool
) -> Callable[[], None]:
    """Be refused once, and not in every role. Returns the function that frees the Leases."""
    from ...installation.guard import InstallationGuard, this_machine
    from ...installation.startup import open_installation

    store, controller_registry = open_installation(settings, apps)
    # A private Redis has a new port each time. Only one run has the state file, so that names it.
    token = digest([this_machine(), str(private_redis.state_file(settings.installation))], 32)
    guard = InstallationGuard(
        "watcher", settings, store, controller_registry, token=token if is_private else ""
    )
    store.registry.register_home(settings.cluster_name, identity)  # which refuses a changed name
    guard.obtain()
    if is_private:
        store.queue.open_now()
    store.connection.close()

    def leave() -> None:
        with suppress(StoreUnavailable):
            if is_private or not store.heartbeats.alive():
                guard.give_up()

    return leave


def _start_again(server: RedisServer) -> Process:
    server.start()
    return server.process


def _cast(settings: Settings, workers: int) -> list[tuple[Role, ProcessHealth]]:
    counts: dict[Role, int] = {"watcher": 1, "worker": workers, "scheduler": 1}
    return [
        (role, ProcessHealth(settings.grace_period)) for role, count in counts.items() for _ in range(count)
    ]


def _start_roles(
    supervisor: Supervisor,
    settings: Settings,
    apps: Sequence[App],
    roles: Sequence[tuple[Role, ProcessHealth]],
) -> None:
    for role, health in roles:
        if role != "watcher":  # which is at work while Celery is imported, once for all the others
            import_role(role)
        gc.freeze()  # so that collections do not copy the pages that the forks share
        supervisor.fork(role, partial(play, role, settings, apps, health))
    workers = sum(role == "worker" for role, _ in roles)
    log.info("started", installation=settings.installation, workers=workers)
