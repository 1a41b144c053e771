"""Commands that installed operators add. Each is imported only when it is called."""

from importlib.metadata import EntryPoint, entry_points
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from .. import logs
from ..loading.operators import explain
from ..loading.options import read_group
from ..model.errors import WireloomError
from ..settings import LogSettings

ENTRY_POINTS = "wireloom.commands"
_COMPLETION = ("install_completion", "show_completion")  # `wireloom` itself has these flags.


class WithOperatorCommands(TyperGroup):
    """Wireloom's own commands win over any of the same name."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(dict.fromkeys([*self.commands, *sorted(entry_points(group=ENTRY_POINTS).names)]))

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        return next(map(_LazyCommand, entry_points(group=ENTRY_POINTS, name=cmd_name)), None)


class _LazyCommand(TyperCommand):
    """Enough to be listed. The real command takes over when there are arguments to parse."""

    def __init__(self, entry: EntryPoint) -> None:
        super().__init__(entry.name, help=f"An operator's command: see `wireloom {entry.name} --help`.")
        self._entry = entry

    def make_context(self, info_name: str | None, args: list[str], parent: Any = None, **extra: Any) -> Any:
        settings = read_group(LogSettings, {})
        logs.configure(settings.log_level, settings.log_format, role=self._entry.name)
        try:
            command = typer.main.get_command(_as_typer(self._entry.load()))
        except Exception as error:
            raise WireloomError(
                f"cannot load the command {self.name} from {self._entry.value}: {explain(error)}"
            ) from None
        command.params = [one for one in command.params if one.name not in _COMPLETION]
        return command.make_context(info_name, args, parent, **extra)


def _as_typer(target: Any) -> typer.Typer:
    if isinstance(target, typer.Typer):
        return target
    wrapper = typer.Typer(rich_markup_mode=None)
    wrapper.command()(target)
    return wrapper
