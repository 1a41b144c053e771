"""`wireloom watcher`, `scheduler` and `worker`: one role in this process."""

import importlib
import resource
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType

from ... import logs
from ...api.app import App
from ...installation.private_redis import redis_url
from ...installation.process_health import ProcessHealth
from ...loading.outlines import loaded
from ...observability.http_server import wanted_servers
from ...settings import Settings
from ...store.membership.heartbeats import Role
from ..flags import Apps

_MODULES = {"watcher": "wireloom.watchers", "scheduler": "wireloom.scheduler", "worker": "wireloom.workers"}
_MANY_SOCKETS = 65_536


def watcher(apps: Apps, *, settings: Settings) -> None:
    """Watch a share of the clusters, and fill the caches.

    Start any number. Give each the same APPs as the workers.
    """
    _serve("watcher", apps, settings)


def scheduler(apps: Apps, *, settings: Settings) -> None:
    """Turn keys that are due into Celery tasks.

    Start any number; all are active.
    """
    _serve("scheduler", apps, settings)


def worker(apps: Apps, *, settings: Settings) -> None:
    """Run the controllers of the APPs.

    Start any number. On SIGTERM, running keys finish, or are handed back within --grace-period.
    """
    _serve("worker", apps, settings)


def import_role(role: Role) -> ModuleType:
    return importlib.import_module(_MODULES[role])


def play(role: Role, settings: Settings, apps: Sequence[App], health: ProcessHealth) -> None:
    health.begin()
    _allow_many_sockets()
    if role == "watcher" or (role == "worker" and settings.pool != "prefork"):
        apps = loaded(apps)
    logs.configure(settings.log_level, settings.log_format, role=role)  # An import may have changed that.
    import_role(role).run(settings, apps, health)


def _allow_many_sockets() -> None:
    """Each watch has one, and the usual soft limit of 1,024 would end a fleet at about 150 clusters."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MANY_SOCKETS if hard == resource.RLIM_INFINITY else min(hard, _MANY_SOCKETS)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):  # macOS has a lower limit of its own
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _serve(role: Role, apps: Sequence[App], settings: Settings) -> None:
    health = ProcessHealth(settings.grace_period)
    logs.configure(settings.log_level, settings.log_format, role=role)
    for endpoint in wanted_servers(settings, [(role, health)]):
        endpoint.start()
    play(role, settings.model_copy(update={"redis": redis_url(settings)}), apps, health)
