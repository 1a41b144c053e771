"""Finding the App that a command line names."""

import importlib
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Iterable
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from ..model.errors import UsageError, WireloomError
from .app import App

ENTRY_POINTS = "wireloom.operators"
_DOTTED = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*")


def load_apps(names: Iterable[str]) -> list[App]:
    """Each name is a file, `module:attribute` or an installed operator. One App named twice counts once."""
    return list(dict.fromkeys(map(_load, names)))


def _load(name: str) -> App:
    operators = entry_points(group=ENTRY_POINTS)
    target = operators[name].value if name in operators.names else name
    source, _, attribute = (target, "", "") if os.path.isfile(target) else target.partition(":")
    try:
        module = _import(source)
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {name}: {_explain(error)}") from None
    if module is None:
        installed = f" ({', '.join(sorted(operators.names))})" if operators else ""
        raise UsageError(
            f"cannot find {name}: give a Python file, module:attribute or an installed operator{installed}"
        )
    apps = {label: value for label, value in vars(module).items() if isinstance(value, App)}
    if attribute in apps or (not attribute and "app" in apps):
        return apps[attribute or "app"]
    if not attribute and len(set(apps.values())) == 1:
        return apps.popitem()[1]
    fix = f"write {source}:{min(apps)}" if apps else "add `app = App()` to it"
    raise UsageError(f"{source} has no App named {attribute or 'app'!r}: {fix}")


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
    name = f"wireloom_app_{path.stem}"  # so that operator.py does not replace the standard library's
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
    return module


def _search_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that a neighbouring file cannot hide a library


def _explain(error: BaseException) -> str:
    """The error, and the last line of the user's code that led to it."""
    text = str(error) if isinstance(error, WireloomError) else f"{type(error).__name__}: {error}"
    ours = (str(Path(__file__).parents[1]) + os.sep, os.path.dirname(importlib.__file__), "<")
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)
    ]
    return f"{text} (at {frames[-1].filename}, line {frames[-1].lineno})" if frames else text
