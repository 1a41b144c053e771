"""`wireloom watcher`, `scheduler` and `worker`: one role in this process."""

import importlib
from collections.abc import Sequence
from types import ModuleType
from typing import Annotated

import typer

from .. import logs
from ..api.app import App
from ..api.loading import load_apps
from ..settings import Settings
from ..store.processes import Role
from .private_redis import redis_url

AppNames = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="APP",
        help="A Python file, module:attribute, or the name of an installed operator.",
        show_default=False,
    ),
]

_MODULES = {"watcher": "wireloom.watchers", "scheduler": "wireloom.scheduler", "worker": "wireloom.workers"}


def watcher(apps: AppNames = None, *, settings: Settings) -> None:
    """Watch a share of the clusters, and fill the caches.

    Start any number. Give each the same APPs as the workers.
    """
    _serve("watcher", apps or [], settings)


def scheduler(apps: AppNames = None, *, settings: Settings) -> None:
    """Turn keys that are due into Celery tasks.

    Start any number; all are active.
    """
    _serve("scheduler", apps or [], settings)


def worker(apps: AppNames = None, *, settings: Settings) -> None:
    """Run the controllers of the APPs.

    Start any number. On SIGTERM, the keys that are running finish first.
    """
    _serve("worker", apps or [], settings)


def import_role(role: Role) -> ModuleType:
    return importlib.import_module(_MODULES[role])


def play(role: Role, settings: Settings, apps: Sequence[App]) -> None:
    logs.configure(settings.log_level, settings.log_format, role=role)
    import_role(role).run(settings, apps)


def _serve(role: Role, names: Sequence[str], settings: Settings) -> None:
    logs.configure(settings.log_level, settings.log_format, role=role)  # an APP may log as it is imported
    apps = load_apps(names)
    play(role, settings.model_copy(update={"redis": redis_url(settings)}), apps)
