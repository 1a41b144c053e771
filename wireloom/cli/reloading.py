"""`wireloom run --reload`: parsing the command line, and so importing its APPs, again after each save."""

import os
import signal
import time
from collections.abc import Callable, Mapping
from typing import Any

import structlog
import typer
from pydantic import Field

from ..api.app import App
from ..api.cache_plan import AlwaysOn
from ..api.controller_registry import ControllerRegistry
from ..loading.options import read_group
from ..loading.source_files import SourceFiles
from ..model.errors import UsageError, WireloomError
from ..settings import Group
from .operator_flags import WithOperatorFlags
from .outlining import GIVE_UP

RELOADER = "wireloom.reloader"  # in the context's `meta`
_POLL_INTERVAL = 0.1

log = structlog.get_logger()


class ReloadSettings(Group):
    reload: bool = Field(default=False, description="Load the APPs again whenever their source is saved.")


class WithReload(WithOperatorFlags):
    """With --reload, a fault in an APP does not end the command, which waits for the next save instead."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.ignore_unknown_options = True  # The APPs' own flags are not known yet.
        known, _, _ = self.make_parser(ctx).parse_args(list(args))
        if known.get("help") is True or ctx.resilient_parsing or not read_group(ReloadSettings, known).reload:
            return super().parse_args(ctx, args)
        from ..local.process import reaper  # Other commands need none of its imports.
        from ..local.process.forks import STOP_SIGNALS

        parse = super().parse_args
        files = SourceFiles(reaper.make_folder("reload"))
        reloader = ctx.meta[RELOADER] = Reloader(ctx, lambda: parse(ctx, list(args)), files)
        for number in STOP_SIGNALS:
            signal.signal(number, signal.default_int_handler)
        try:
            reloader.load_first()
        except KeyboardInterrupt:
            raise typer.Exit from None
        return []


class Reloader:
    """Gets outlines of the APPs as they are on disk. `parse` puts those into the context's parameters."""

    def __init__(self, ctx: Any, parse: Callable[[], object], files: SourceFiles) -> None:
        self._ctx = ctx
        self._parse = parse
        self._files = files
        # The environment variables that the APPs have set, with the values that they had before.
        self._replaced: dict[str, str | None] = {}
        self.is_due = ctx.meta[GIVE_UP] = files.have_changed

    def load_first(self) -> None:
        while True:
            try:
                self._load()
                break
            except WireloomError as error:
                if not self._files:  # No save could mend it.
                    raise
                self._report("the APPs cannot be loaded: waiting for the next save", str(error))
            while not self.is_due():
                time.sleep(_POLL_INTERVAL)
            self._files.accept_changes()
        if not self._files:
            raise UsageError("--reload has no file to watch: name an APP that is not an installed library")

    def reload(self, start: Callable[[list[App]], object]) -> None:
        """Call `start` with the new APPs. If either step fails, that is logged."""
        self._files.accept_changes()
        log.info("reloading")
        try:
            start(self._load())
        except Exception as error:
            # Typer does not export the class of Click's usage errors, as for a flag that an APP has lost.
            if not (isinstance(error, WireloomError) or hasattr(error, "format_message")):
                raise
            self._report("the APPs cannot be loaded: the earlier code runs until the next save", str(error))

    def _load(self) -> list[App]:
        """Each import begins with the variables that the command was given."""
        in_use = _set_variables(self._replaced)
        before = dict(os.environ)
        self._ctx.params = {}
        try:
            self._parse()
            apps: list[App] = self._ctx.params["apps"]
            ControllerRegistry(apps, AlwaysOn())  # It refuses APPs that do not fit together.
        except BaseException:
            _set_variables(_changes_since(before))
            _set_variables(in_use)
            raise
        self._replaced = _changes_since(before)
        return apps

    def _report(self, event: str, error: str) -> None:
        if not self.is_due():  # If it is, the import may have been abandoned for that save.
            self._files.expect_new_module()
            log.error(event, error=error)


def _changes_since(before: Mapping[str, str]) -> dict[str, str | None]:
    return {name: before.get(name) for name, value in os.environ.items() if before.get(name) != value}


def _set_variables(values: Mapping[str, str | None]) -> dict[str, str | None]:
    """None unsets one. Returns the values that they had."""
    earlier = {name: os.environ.pop(name, None) for name in values}
    os.environ.update({name: value for name, value in values.items() if value is not None})
    return earlier
