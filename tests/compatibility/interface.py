"""The interface as lines of text, so worded that a compatible change only adds lines."""

import dataclasses
import enum
import inspect
import json
from importlib.metadata import entry_points

import typer
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from wireloom.cli import flags
from wireloom.cli.app import app
from wireloom.loading.operators import find_operators, shared_options
from wireloom.loading.options import settings_of

OPERATORS = sorted(entry_points(group="wireloom.operators").names)

_NEVER_BUILT_BY_USERS = (
    *("AsyncCluster", "AsyncContext", "Cluster", "Context", "Controller"),
    *("Dependency", "Fleet", "Index", "InvalidObject"),
)
_SPECIAL = ("__init__", "__init_subclass__", "__call__", "__enter__")


def of_module(module):
    for name in module.__all__:
        yield from _of_value(f"{module.__name__}.{name}", getattr(module, name))


def _of_value(path, value):
    yield path
    if inspect.isclass(value):
        yield from _of_class(path, value)
    elif inspect.isroutine(value):
        yield from _of_function(path, value)


def _of_class(path, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("wireloom")]
    for base in cls.__mro__[1:]:
        if issubclass(base, BaseException | BaseModel):
            yield f"{path} is a {base.__name__}"
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    if issubclass(cls, BaseModel):
        names = (names - set(dir(BaseModel)) - {"model_post_init"}) | (names & {"__init_subclass__"})
    if cls.__name__ in _NEVER_BUILT_BY_USERS:
        names.discard("__init__")
    names.discard("metadata_only")  # an argument of Kind, and no attribute
    for name in names:
        if not name.startswith("_") or name in _SPECIAL:
            yield from _of_value(f"{path}.{name}", getattr(cls, name, None))
    if dataclasses.is_dataclass(cls) and cls.__dataclass_params__.frozen:
        yield f"{path} is frozen"


def _of_function(path, function):
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    yield f"{path} needs ({', '.join(one.name for one in named if one.default is one.empty)})"
    for position, one in enumerate(parameters, 1):
        if one.kind is one.VAR_POSITIONAL:
            yield f"{path} takes any number from {position}"
        elif one in named and one.kind is not one.KEYWORD_ONLY:
            yield f"{path} takes {one.name} at {position}"
        if one in named and one.kind is not one.POSITIONAL_ONLY:
            is_plain = isinstance(one.default, str | int | float | tuple | enum.Enum | None)
            yield f"{path} takes {one.name}={repr(one.default) if is_plain else ''}"


def commands(group=None, path="wireloom"):
    """Ours and the operators', by what is typed to reach each."""
    if group is None:
        group = typer.main.get_command(app)
        for entry in entry_points(group="wireloom.commands"):
            yield from commands(typer.main.get_command(entry.load()), f"{path} {entry.name}")
    yield path, group
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, f"{path} {name}")


def flags_of(command):
    return {
        flag for one in command.params for flag in (*one.opts, *one.secondary_opts) if flag.startswith("-")
    }


def of_commands():
    for path, command in commands():
        yield f"{path} needs ({', '.join(one.opts[0] for one in command.params if one.required)})"
        yield from (
            f"{path} {flag}" for flag in flags_of(command) if "-completion" not in flag or path == "wireloom"
        )
        for position, one in enumerate(one for one in command.params if not one.opts[0].startswith("-")):
            yield f"{path} takes {one.name} at {position + 1}"
        for group in flags.groups_of(inspect.unwrap(command.callback or (lambda: None))).values():
            for one in settings_of(group):
                yield f"{path} {one.flag} is ${one.variable}" + (f", or {one.default}" if one.default else "")
        for one in command.params:
            if one.envvar:
                yield f"{path} {one.opts[0]} is ${one.envvar}"
            if isinstance(one.default, str | int | float) and one.default:
                yield f"{path} {one.opts[0]} is {one.default} by default"


def operator_options(name):
    return shared_options(find_operators([name]))


def of_settings(owner, options):
    for option in options:
        yield from (f"{owner} {flag}" for flag in option.spellings)
        yield f"{owner} {option.flag} is ${option.variable}"
        if not option.is_secret:
            default = to_jsonable_python(option.field.get_default(call_default_factory=True), fallback=str)
            yield f"{owner} {option.flag} is {json.dumps(default)} by default"


def of_crd(crd):
    name, spec = crd["metadata"]["name"], crd["spec"]
    yield f"{name} is {spec['scope']} and called {spec['names']['kind']}"
    yield from (f"{name} is also {short}" for short in spec["names"].get("shortNames", ()))
    for version in spec["versions"]:
        yield from _of_schema(f"{name} {version['name']} ", version["schema"]["openAPIV3Schema"])


def _of_schema(path, schema):
    needs = f" needs ({', '.join(sorted(schema.get('required', ())))})" if "properties" in schema else ""
    yield f"{path}: {schema.get('type', 'any')}{needs}"
    yield from (f"{path} may be {value}" for value in schema.get("enum", ()))
    for name, part in schema.get("properties", {}).items():
        yield from _of_schema(f"{path}.{name}", part)
    for key, mark in ("items", "[]"), ("additionalProperties", "{}"):
        if isinstance(schema.get(key), dict):
            yield from _of_schema(path + mark, schema[key])
