"""Telling Typer about the flags that `loading.options` derives from settings."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from ..api.app import App
from ..loading.options import Option, read_group, settings_of
from ..settings import Group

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


def parameter(option: Option, prefix: str = "") -> inspect.Parameter:
    """Typer only collects the text. Pydantic checks it, just as it does a variable's."""
    declared = typer.Option(
        *filter(None, ["/".join(option.spellings), option.hints.short]),
        help=option.help,
        metavar=None if option.shape == "switch" else option.placeholder,
        show_default=False,
    )
    given: Any = {"switch": bool, "list": list[str], "value": str}[option.shape]
    annotation = Annotated[given | None, declared]
    return inspect.Parameter(
        prefix + option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def with_signature(
    function: Callable[..., None], parameters: Sequence[inspect.Parameter]
) -> Callable[..., None]:
    """Typer makes flags only of a function's signature."""
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {one.name: one.annotation for one in parameters}
    return function


def groups_of(function: Callable[..., None]) -> dict[str, type[Group]]:
    annotations = inspect.get_annotations(function).items()
    return {name: one for name, one in annotations if type(one) is type(Group) and issubclass(one, Group)}


def takes_apps(function: Callable[..., None]) -> bool:
    return inspect.get_annotations(function).get("apps") is Apps


def with_flags(function: Callable[..., None]) -> Callable[..., None]:
    """Make a Typer command of a function: each parameter that is a group becomes that group's flags."""
    groups = groups_of(function)
    others = [
        one.replace(annotation=AppNames, default=None) if one.annotation is Apps else one
        for one in inspect.signature(function).parameters.values()
        if one.name not in groups
    ]
    flags = {option.name: parameter(option) for group in groups.values() for option in settings_of(group)}

    @functools.wraps(function)
    def command(**values: Any) -> None:
        loaded = {name: read_group(group, values) for name, group in groups.items()}
        if takes_apps(function):
            values["apps"] = values["apps"] or []  # Typer makes None of an empty list
        function(**loaded, **{one.name: values[one.name] for one in others})

    return with_signature(command, [*others, *flags.values()])
