"""`wireloom run`: every role on this machine."""

import signal
from contextlib import ExitStack, suppress

import typer

from ...settings import RunSettings, Settings
from ..flags import Apps
from ..reloading import RELOADER, Reloader, ReloadSettings


def run(
    ctx: typer.Context, apps: Apps, *, options: RunSettings, reloading: ReloadSettings, settings: Settings
) -> None:
    """Run all roles on this machine, and restart any that dies.

    Without --redis it starts a private Redis, which the other commands then find. With no APP it only
    registers clusters and fills the shared caches.
    """
    from ...local.process.forks import STOP_SIGNALS
    from .all_roles import AllRoles

    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        roles = AllRoles(stack, settings, options.workers, apps)
        reloader: Reloader | None = ctx.meta.get(RELOADER)  # `WithReload` has acted on `reloading`.
        while reloader:
            roles.supervisor.watch(until=reloader.is_due)
            reloader.reload(roles.replace)
        roles.supervisor.watch()
