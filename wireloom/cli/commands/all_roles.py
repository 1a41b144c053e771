"""The processes of `wireloom run`: a private Redis if need be, the roles, and their HTTP servers."""

import gc
import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

import structlog

from ...api.app import App
from ...installation import private_redis
from ...installation.process_health import ProcessHealth
from ...installation.startup import check_for_all_roles, enter_for_all_roles
from ...local import RedisServer
from ...local.process.supervisor import Supervisor
from ...observability.http_server import wanted_servers
from ...settings import Settings
from ...store.membership.heartbeats import AnyRole
from .roles import import_role, run_role

log = structlog.get_logger()


class AllRoles:
    """Starts the processes at once. They end with `stack`."""

    def __init__(self, stack: ExitStack, settings: Settings, workers: int, apps: Sequence[App]) -> None:
        self._settings, self._workers = settings, workers
        self._roles: list[tuple[AnyRole, ProcessHealth]] = []  # The health checks read this very list.
        self._entered: set[frozenset[str]] = set()
        publish: Callable[[str], object] | None = None
        if not settings.redis:
            publish = stack.enter_context(private_redis.reserved(settings.installation))
        self._is_private = bool(publish)
        self._identity = check_for_all_roles(settings, apps)
        self._listener: socket.socket | None = None  # While a webhook restarts, its callers wait in this.
        if settings.webhook_url and not settings.read_only:
            self._listener = stack.enter_context(import_role("webhook").prepare(settings, apps))
        elif unasked := [one.name for app in apps for one in app._handlers if not one.optional]:
            cause = "with --read-only" if settings.read_only else "without --webhook-url"
            log.warning(f"no handler is registered or served {cause}", handlers=unasked)
        self._http_servers = wanted_servers(settings, self._roles)
        redis = stack.enter_context(RedisServer()) if publish else None
        self._after_the_roles = stack.enter_context(ExitStack())
        self.supervisor = stack.enter_context(Supervisor(settings.grace_period))
        if redis and publish:
            self.supervisor.keep("Redis", redis.start)
            self._settings = settings.model_copy(update={"redis": redis.url})
            publish(redis.url)
        self.replace(apps)

    def replace(self, apps: Sequence[App]) -> None:
        """Start roles with these APPs. Earlier ones finish their keys meanwhile, as in a rolling upgrade."""
        settings, supervisor = self._settings, self.supervisor
        controllers = frozenset(controller.name for app in apps for controller in app._controllers)
        if controllers not in self._entered:  # A refusal must come while the earlier roles still run.
            leave = enter_for_all_roles(settings, apps, self._identity, is_private=self._is_private)
            self._after_the_roles.callback(leave)
            self._entered.add(controllers)
        supervisor.retire_forks()
        workers = self._workers if controllers else 0
        counts: dict[AnyRole, int] = {
            "watcher": 1,
            "webhook": bool(self._listener),
            "worker": workers,
            "scheduler": 1,
        }
        self._roles[:] = [
            (role, ProcessHealth(settings.grace_period)) for role in counts for _ in range(counts[role])
        ]
        # An import between two forks would copy pages that they could share, and so would a collection.
        for role in ("worker", "scheduler") if workers else ("scheduler",):
            import_role(role)
        gc.freeze()
        for role, health in self._roles:
            given = {"listener": self._listener} if role == "webhook" else {}
            supervisor.fork(role, partial(run_role, role, settings, apps, health, **given))
        log.info("started", installation=settings.installation, workers=workers)
        for server in self._http_servers:  # in forks, since a process that forks must have no threads
            supervisor.fork(f"server of {server.name}", server.serve_forever)
