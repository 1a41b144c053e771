"""Finding the App that a command line names, or making it from its settings."""

import importlib
import importlib.util
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from pydantic import BaseModel

from ..api.app import App
from ..fingerprints.functions import settings_fingerprint
from ..model.errors import UsageError, WireloomError
from ..model.sensitive import secrets_in
from ..settings import RunSettings, Settings
from .options import Flags, Option, options_of, read_settings
from .programs import APP_FILE_PREFIX, Program
from .source_files import is_library

ENTRY_POINTS = "wireloom.operators"
_DOTTED = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*")


@dataclass(frozen=True)
class Operator:
    """An App, or a function that makes one from a model of settings."""

    name: str = field(compare=False)
    source: App | Callable[..., object]
    settings: type[BaseModel] | None = None
    place: tuple[str, str] = field(default=("", ""), compare=False)  # its module's name, and any attribute

    def app(self, flags: Flags, *, fingerprinted: bool = True) -> App:
        """Make the App. Only a revision needs its settings `fingerprinted`, which is slow on purpose."""
        if isinstance(self.source, App):
            return self.source
        arguments = [read_settings(self.settings, flags)] if self.settings else []
        fingerprint = "".join(map(settings_fingerprint, arguments)) if fingerprinted else ""
        try:
            app = self.source(*arguments)
        except (Exception, SystemExit) as error:
            raise UsageError(f"cannot make the App of {self.name}: {explain(error)}") from None
        if not isinstance(app, App):
            raise UsageError(f"the function of {self.name} must return an App, not {type(app).__name__}")
        secrets = tuple(secrets_in(arguments))
        for controller in app._controllers:
            controller.settings_fingerprint, controller.secret_settings = fingerprint, secrets
        for handler in app._handlers:
            handler.secret_settings = secrets
        return app


def load_apps(names: Iterable[str], flags: Flags | None = None) -> list[App]:
    """Each name is a file, `module:attribute` or an installed operator. One App named twice counts once.

    Settings come from `flags`, then from variables, then from their defaults.
    """
    operators = find_operators(names)
    shared_options(operators)
    return [operator.app(flags or {}) for operator in operators]


def find_operators(names: Iterable[str]) -> list[Operator]:
    return list(dict.fromkeys(map(_find, names)))


def shared_options(operators: Iterable[Operator], taken: Collection[str] = ()) -> list[Option]:
    """The operators' options, one for each flag. None may be the runtime's, or one that is `taken`."""
    runtime = [*options_of(Settings), *options_of(RunSettings)]
    reserved = {"--help", *taken, *(flag for option in runtime for flag in option.spellings)}
    found: dict[str, Option] = {}
    for operator in operators:
        for option in options_of(operator.settings):
            setting = f"the setting {option.name} of {operator.name}"
            for flag in option.spellings:
                if flag in reserved:
                    raise UsageError(f"{setting} clashes with Wireloom's own {flag}: rename the field")
                first = found.setdefault(flag, option)
                if (first.name, first.shape) != (option.name, option.shape):
                    raise UsageError(
                        f"{setting} cannot share {flag} with another that is given differently: rename one"
                    )
    return [option for flag, option in found.items() if flag == option.flag]


def _find(name: str) -> Operator:
    operators = entry_points(group=ENTRY_POINTS)
    target = operators[name].value if name in operators.names else name
    source, _, attribute = (target, "", "") if os.path.isfile(target) else target.partition(":")
    try:
        module = _import(source)
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {name}: {explain(error)}") from None
    if module is None:
        installed = f" ({', '.join(sorted(operators.names))})" if operators else ""
        raise UsageError(
            f"cannot find {name}: give a Python file, module:attribute or an installed operator{installed}"
        )
    return operator_in(module, attribute, name=name, source=source)


def operator_in(module: ModuleType, attribute: str, *, name: str, source: str) -> Operator:
    """`name` and `source` are what the command line calls the operator and its module."""
    place = module.__name__, attribute
    if inspect.isfunction(function := vars(module).get(attribute or "app")):
        return Operator(name, function, _settings_taken_by(function, name), place)
    apps = {label: value for label, value in vars(module).items() if isinstance(value, App)}
    if attribute in apps or (not attribute and "app" in apps):
        return Operator(name, apps[attribute or "app"], place=place)
    if not attribute and len(set(apps.values())) == 1:
        return Operator(name, apps.popitem()[1], place=place)
    fix = f"write {source}:{min(apps)}" if apps else "add `app = App()` to it"
    raise UsageError(f"{source} has no App named {attribute or 'app'!r}: {fix}")


def _settings_taken_by(function: Callable[..., object], name: str) -> type[BaseModel] | None:
    try:
        parameters = inspect.signature(function, eval_str=True).parameters.values()
    except NameError as error:
        raise UsageError(f"cannot read the annotations of {name}: {error}") from None
    match [parameter.annotation for parameter in parameters]:
        case []:
            return None
        case [type() as model] if issubclass(model, BaseModel):
            return model
    raise UsageError(
        f"the function of {name} must take one pydantic model: write def app(settings: MySettings) -> App"
    )


def _import(source: str) -> ModuleType | None:
    if os.path.isfile(source):
        return _import_file(Path(source).resolve())
    if source.endswith(".py") or not _DOTTED.fullmatch(source):
        return None
    _search_in(Path.cwd())
    try:
        return importlib.import_module(source)
    except ModuleNotFoundError as error:
        if f"{source}.".startswith(f"{error.name}."):
            return None
        raise


def _import_file(path: Path) -> ModuleType | None:
    # The prefix keeps operator.py from replacing the standard library's, and a dot would imply a package.
    name = f"{APP_FILE_PREFIX}{path.stem.replace('.', '_')}"
    while (loaded := sys.modules.get(name)) and loaded.__file__ != str(path):
        name += "_"
    if loaded:
        return loaded
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        return None
    _search_in(path.parent)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    Program.of([name]).install()  # A process that the operator spawns could not find that name otherwise.
    return module


def _search_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that a neighbouring file cannot hide a library


def explain(error: BaseException) -> str:
    """The error, and the last line of the user's code that led to it."""
    text = str(error) if isinstance(error, WireloomError) else f"{type(error).__name__}: {error}"
    ours = (str(Path(__file__).parents[1]) + os.sep, os.path.dirname(importlib.__file__), "<")
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)
    ]
    frames = [frame for frame in frames if not is_library(frame.filename)] or frames
    return f"{text} (at {frames[-1].filename}, line {frames[-1].lineno})" if frames else text
