"""Turning the groups of `settings` into flags, and flags and variables back into groups."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import typer
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from ..api.app import App
from ..model.errors import UsageError
from ..settings import Flag, Group

G = TypeVar("G", bound=Group)

AppNames = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="APP",
        help="A Python file, module:attribute, or the name of an installed operator.",
        show_default=False,
    ),
]
# A command with the parameter `apps: Apps` takes APPs and their flags, and is given the finished Apps.
Apps = Annotated[list[App], "APP"]

_PLACEHOLDERS: dict[object, str] = {int: "N", float: "SECONDS"}
_FIXES = {
    "bool_parsing": "true or false",
    "finite_number": "a finite number",
    "float_parsing": "a number",
    "greater_than_equal": "{ge:g} or more",
    "int_parsing": "a whole number",
    "less_than_equal": "{le:g} or less",
    "literal_error": "{expected}",
    "string_too_short": "a value that is not empty",
    "too_short": "at least one value",
}


@dataclass(frozen=True)
class Setting:
    """One field of a group, as the command line shows it."""

    name: str
    field: FieldInfo

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    @property
    def variable(self) -> str:
        return f"WIRELOOM_{self.name.upper()}"

    @property
    def is_repeatable(self) -> bool:
        return get_origin(self.field.annotation) is tuple

    @property
    def default(self) -> str:
        """As one would type it, or empty if there is none to show."""
        value = self.field.default
        if isinstance(value, bool):
            return "on" if value else "off"
        return ",".join(value) if self.is_repeatable else "" if value is None else str(value)

    @property
    def description(self) -> str:
        return f"{self.field.description}{' Repeatable.' if self.is_repeatable else ''}"

    @property
    def _looks(self) -> Flag:
        return next((extra for extra in self.field.metadata if isinstance(extra, Flag)), Flag(""))

    @property
    def _placeholder(self) -> str:
        annotation = self.field.annotation
        for option in (annotation, *get_args(annotation)):
            if get_origin(option) is Literal:
                return "|".join(get_args(option))
        return self._looks.placeholder or _PLACEHOLDERS.get(annotation, "TEXT")

    def parameter(self) -> inspect.Parameter:
        """Typer only collects the text. Pydantic checks it, just as it does a variable's."""
        is_switch = self.field.annotation is bool
        names = [f"{self.flag}/--no-{self.flag[2:]}" if is_switch else self.flag, self._looks.short]
        default = f"; default: {self.default}" if self.default else ""
        option = typer.Option(
            *filter(None, names),
            help=f"{self.description}  [{self.variable}{default}]",
            metavar=None if is_switch else self._placeholder,
            show_default=False,
        )
        given: Any = bool if is_switch else list[str] if self.is_repeatable else str
        return inspect.Parameter(
            self.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[given | None, option],
        )

    def complaint(self, problem: Mapping[str, Any], *, from_flag: bool) -> str:
        source = self.flag if from_flag else f"{self.variable} (the variable of {self.flag})"
        value = f" {problem['input']!r}" if self.field.repr else ""
        expected = _FIXES.get(problem["type"], self._looks.expects).format(**problem.get("ctx", {}))
        return f"bad value{value} for {source}: {f'give {expected}' if expected else problem['msg']}"


def settings_of(group: type[Group]) -> Iterator[Setting]:
    """In the order in which the groups are written; pydantic's own is the reverse."""
    for name in dict.fromkeys(name for base in group.__mro__ for name in inspect.get_annotations(base)):
        if name in group.model_fields:
            yield Setting(name, group.model_fields[name])


def groups_of(function: Callable[..., None]) -> dict[str, type[Group]]:
    annotations = inspect.get_annotations(function).items()
    return {name: one for name, one in annotations if type(one) is type(Group) and issubclass(one, Group)}


def takes_apps(function: Callable[..., None]) -> bool:
    return inspect.get_annotations(function).get("apps") is Apps


def load(group: type[G], flags: Mapping[str, Any]) -> G:
    """A flag that is given beats its variable."""
    given = {name: flags[name] for name in group.model_fields if flags.get(name) not in (None, [])}
    try:
        return group(**given)
    except ValidationError as error:
        problem = error.errors()[0]
    name = str(problem["loc"][0])
    raise UsageError(Setting(name, group.model_fields[name]).complaint(problem, from_flag=name in given))


def with_flags(function: Callable[..., None]) -> Callable[..., None]:
    """Make a Typer command of a function: each parameter that is a group becomes that group's flags."""
    groups = groups_of(function)
    others = [
        one.replace(annotation=AppNames, default=None) if one.annotation is Apps else one
        for one in inspect.signature(function).parameters.values()
        if one.name not in groups
    ]
    flags = {setting.name: setting.parameter() for group in groups.values() for setting in settings_of(group)}

    @functools.wraps(function)
    def command(**values: Any) -> None:
        loaded = {name: load(group, values) for name, group in groups.items()}
        if takes_apps(function):
            values["apps"] = values["apps"] or []  # Typer makes None of an empty list
        function(**loaded, **{one.name: values[one.name] for one in others})

    parameters = [*others, *flags.values()]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {one.name: one.annotation for one in parameters}
    return command
