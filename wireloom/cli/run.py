"""`wireloom run`: every role on this machine."""

import gc
import signal
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial

import structlog

from ..api.app import App
from ..api.catalog import Catalog
from ..local import Process, RedisServer
from ..settings import RunSettings, Settings
from ..store import Store
from . import private_redis
from .flags import Apps
from .forks import STOP_SIGNALS
from .roles import import_role, play
from .supervisor import Supervisor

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
        server = stack.enter_context(RedisServer()) if publish else None
        supervisor = stack.enter_context(Supervisor())
        if server and publish:
            supervisor.keep("Redis", partial(_start_again, server))
            settings = settings.model_copy(update={"redis": server.url})
            publish(server.url)
        _prepare_store(settings, identity, is_new=bool(server))
        _start_roles(supervisor, settings, apps, options.workers if has_controllers else 0)
        supervisor.watch()


def _check(settings: Settings, apps: Sequence[App]) -> tuple[bool, str]:
    """Raise once what each role would. Returns whether there are controllers, and the home's identity."""
    from ..fleet.connections import Connections
    from ..fleet.shared import always_on

    catalog = Catalog(apps, always_on(settings))
    connections = Connections(settings)
    with connections.home:
        return bool(catalog.controllers), connections.check_home()


def _prepare_store(settings: Settings, identity: str, *, is_new: bool) -> None:
    store = Store(settings.redis, settings.installation)
    store.connection.check()
    store.registry.register_home(settings.cluster_name, identity)  # which refuses a changed name
    if is_new:
        store.queue.open_now()
    store.connection.close()


def _start_again(server: RedisServer) -> Process:
    server.start()
    return server.process


def _start_roles(supervisor: Supervisor, settings: Settings, apps: Sequence[App], workers: int) -> None:
    gc.freeze()  # so that collections do not copy the pages that the forks share
    supervisor.fork("watcher", partial(play, "watcher", settings, apps))
    # The watcher is at work while Celery is imported, once for all the others.
    import_role("worker" if workers else "scheduler")
    gc.freeze()
    for _ in range(workers):
        supervisor.fork("worker", partial(play, "worker", settings, apps))
    supervisor.fork("scheduler", partial(play, "scheduler", settings, apps))
    log.info("started", installation=settings.installation, workers=workers)
