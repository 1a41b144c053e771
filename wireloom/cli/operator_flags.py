"""The flags of the APPs on a command line, which are known only once those have been imported."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import typer
from typer.core import TyperCommand

from .. import logs
from ..client.scope import Scope
from ..client.write_limits import ClientLimits, limited
from ..loading.operators import Operator, find_operators, load_apps, shared_options
from ..loading.options import Flags, Option, read_group
from ..model.errors import UsageError
from ..settings import LogSettings, ScopeSettings
from .flags import parameter, with_signature
from .outlining import parse_in_fork

_PREFIX = "operator_"  # so that no field's name clashes with a parameter's, or is a Python keyword
_ROLES = ("run", "watcher", "scheduler", "worker", "webhook")


class WithOperatorFlags(TyperCommand):
    """A command that takes APPs. It parses twice: leniently to find them, and then with their flags too."""

    _limits = ClientLimits()

    def invoke(self, ctx: Any) -> Any:
        with limited(self._limits):
            return super().invoke(ctx)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.ignore_unknown_options = True
        known, _, _ = self.make_parser(ctx).parse_args(list(args))
        ctx.ignore_unknown_options = False
        settings = read_group(LogSettings, known)
        logs.configure(settings.log_level, settings.log_format, role=str(self.name))  # an import may log
        is_role = self.name in _ROLES  # Other commands only look at the APPs.
        self._limits = ClientLimits(
            Scope.of(read_group(ScopeSettings, known)) if is_role else Scope(read_only=True)
        )
        with limited(self._limits):  # An import may write through a Client, too.
            words = known["apps"] if isinstance(known.get("apps"), Sequence) else ()
            parse = partial(self._parse_with_apps, ctx, args, words)
            if words and self._forks() and not (known.get("help") is True or ctx.resilient_parsing):
                return parse_in_fork(ctx, parse)
            rest, flags = parse()
            ctx.params["apps"] = load_apps(ctx.params["apps"] or (), flags)
            return rest

    def _forks(self) -> bool:
        """Whether the command runs operators in forks of this process."""
        return self.name in ("run", "worker")

    def _parse_with_apps(self, ctx: Any, args: list[str], words: Sequence[str]) -> tuple[list[str], Flags]:
        """The arguments that are left over, and the values of the APPs' flags."""
        taken = {flag for one in self.params for flag in (*one.opts, *one.secondary_opts)}
        options = shared_options(_operators_among(words), taken)
        self.params = [*self.params, *_click_parameters(options)]
        rest = super().parse_args(ctx, list(_with_plain_switches(args, options)))

        values = {option.name: ctx.params.pop(_PREFIX + option.name) for option in options}
        return rest, {name: value for name, value in values.items() if value not in (None, (), [])}


def _with_plain_switches(words: Sequence[str], options: Sequence[Option]) -> Iterator[str]:
    """Manifests that were written for Go programs say `--switch=true`."""
    plain = {
        f"{option.flag}={value}": spelling
        for option in options
        if option.shape == "switch"
        for value, spelling in zip(("true", "false"), option.spellings, strict=True)
    }
    return (plain.get(word, word) for word in words)


def _operators_among(words: Sequence[str]) -> list[Operator]:
    """A word after a flag may be its value, so it is imported only if an APP declares that flag a switch."""
    names: list[str] = []
    while True:
        operators = find_operators(names)
        options = shared_options(operators)
        switches = {flag for option in options if option.shape == "switch" for flag in option.spellings}
        if (found := list(_arguments(words, switches))) == names:
            break
        names = found
    if not names and len(words) > 1:
        raise UsageError(f"No such option: {words[0].partition('=')[0]}. If it is an APP's, name that first")
    return operators


def _arguments(words: Sequence[str], switches: set[str]) -> Iterator[str]:
    for before, word in zip(["", *words], words, strict=False):
        is_value = before.startswith("--") and "=" not in before and before not in switches
        if not (is_value or word.startswith("-")):
            yield word


def _click_parameters(options: Sequence[Option]) -> list[Any]:
    scratch = typer.Typer(add_completion=False, rich_markup_mode=None)
    scratch.command()(with_signature(lambda: None, [parameter(option, _PREFIX) for option in options]))
    return typer.main.get_command(scratch).params
