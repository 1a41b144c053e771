"""`wireloom run`: every role on this machine."""

import gc
import signal
from contextlib import ExitStack, suppress
from functools import partial

import structlog

from ...installation import private_redis
from ...installation.process_health import ProcessHealth
from ...settings import RunSettings, Settings
from ...store.membership.heartbeats import Role
from ..flags import Apps
from .roles import import_role, run_role

log = structlog.get_logger()


def run(apps: Apps, *, options: RunSettings, settings: Settings) -> None:
    """Run all roles on this machine, and restart any that dies.

    Without --redis it starts a private Redis, which the other commands then find. With no APP it only
    registers clusters and fills the shared caches.
    """
    from ...installation.startup import check_for_all_roles, enter_for_all_roles
    from ...local import RedisServer
    from ...local.process.forks import STOP_SIGNALS
    from ...local.process.supervisor import Supervisor
    from ...observability.http_server import wanted_servers

    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        publish = (
            None if settings.redis else stack.enter_context(private_redis.reserved(settings.installation))
        )
        has_controllers, identity = check_for_all_roles(settings, apps)
        workers = options.workers if has_controllers else 0
        counts: dict[Role, int] = {"watcher": 1, "worker": workers, "scheduler": 1}
        roles = [(role, ProcessHealth(settings.grace_period)) for role in counts for _ in range(counts[role])]
        http_servers = wanted_servers(settings, roles)
        redis = stack.enter_context(RedisServer()) if publish else None
        after_the_roles = stack.enter_context(ExitStack())
        supervisor = stack.enter_context(Supervisor(settings.grace_period))
        if redis and publish:
            supervisor.keep("Redis", redis.start)
            settings = settings.model_copy(update={"redis": redis.url})
            publish(redis.url)
        after_the_roles.callback(enter_for_all_roles(settings, apps, identity, is_private=bool(redis)))
        for role, health in roles:
            if role != "watcher":  # The watcher is already at work while Celery is imported for the others.
                import_role(role)
            gc.freeze()  # so that collections do not copy the pages that the forks share
            supervisor.fork(role, partial(run_role, role, settings, apps, health))
        log.info("started", installation=settings.installation, workers=workers)
        for server in http_servers:  # in forks, since a process that forks must have no threads
            supervisor.fork(f"server of {server.name}", server.serve_forever)
        supervisor.watch()
