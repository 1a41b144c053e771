"""`wireloom watcher`, `scheduler`, `worker` and `webhook`: one role in this process."""

import importlib
from collections.abc import Sequence
from types import ModuleType

from ... import logs
from ...api.app import App
from ...installation.private_redis import redis_url
from ...installation.process_health import ProcessHealth
from ...loading.outlines import loaded
from ...settings import Settings
from ...store.membership.heartbeats import AnyRole
from ..flags import Apps

_MODULES = {"watcher": "watchers", "scheduler": "scheduler", "worker": "workers", "webhook": "webhook"}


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


def webhook(apps: Apps, *, settings: Settings) -> None:
    """Serve the APPs' admission handlers, and register them in the clusters.

    Start any number, behind --webhook-url. Give the watchers the same APPs.
    """
    _serve("webhook", apps, settings)


def import_role(role: AnyRole) -> ModuleType:
    return importlib.import_module(f"wireloom.{_MODULES[role]}")


def run_role(
    role: AnyRole, settings: Settings, apps: Sequence[App], health: ProcessHealth, **given: object
) -> None:
    """What is `given` goes on to the role's own `run`."""
    from ...installation.startup import allow_many_sockets, share_one_heap

    health.begin()
    allow_many_sockets()
    share_one_heap()
    if role in ("watcher", "webhook"):
        apps = loaded(apps)
    logs.configure(settings.log_level, settings.log_format, role=role)  # An import may have changed that.
    import_role(role).run(settings, apps, health, **given)


def _serve(role: AnyRole, apps: Sequence[App], settings: Settings) -> None:
    from ...observability.http_server import wanted_servers

    health = ProcessHealth(settings.grace_period)
    logs.configure(settings.log_level, settings.log_format, role=role)
    for server in wanted_servers(settings, [(role, health)]):
        server.start()
    run_role(role, settings.model_copy(update={"redis": redis_url(settings)}), apps, health)
