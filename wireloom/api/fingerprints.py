"""Telling one version of an operator's code from another, alike in every process and on every machine."""

import dataclasses
import functools
import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Set
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from ..model.names import digest
from .options import SECRETS


def unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return unwrapped(function.func) if isinstance(function, functools.partial) else function


def code_fingerprint(function: Callable[..., Any]) -> str:
    """Of the function and all the source around it: its package or, if it has none, its file."""
    module = sys.modules.get(getattr(unwrapped(function), "__module__", ""))
    file = getattr(module, "__file__", None)
    source = _source_digest(_root(Path(file), getattr(module, "__package__", "") or "")) if file else ""
    return digest([source, function_fingerprint(function)])


def _root(file: Path, package: str) -> Path:
    """The outermost package counts, since a reconciler in `controllers/` uses what lies beside that."""
    steps = re.sub(r"^wireloom\.(operators\.|examples\.)?", "", package).split(".") if package else []
    root = file
    for _ in steps:
        if root == file or (root.parent / "__init__.py").is_file():
            root = root.parent
    return root


@functools.cache
def _source_digest(root: Path) -> str:
    files = sorted(root.rglob("*.py")) if root.is_dir() else [root]
    return digest([path.read_bytes().hex() for path in files if path.is_file()])


def function_fingerprint(function: Callable[..., Any]) -> str:
    """Of the function alone, with the constants and its own project's functions that it names."""
    return digest(_describe(function, _project(function), {}))


def settings_fingerprint(settings: BaseModel) -> str:
    """It covers secrets and reaches Redis, so each guess at one is made costly."""
    salt = f"wireloom settings {type(settings).__name__}".encode()
    content = _canonical(settings, reveal=True).encode()
    return hashlib.scrypt(content, salt=salt, n=2**15, r=8, p=1, maxmem=2**26, dklen=16).hex()


def _canonical(value: Any, *, reveal: bool) -> str:
    """Unlike a model's JSON, it is the same in every process even if it holds a set."""
    text = functools.partial(_canonical, reveal=reveal)
    if isinstance(value, SECRETS):
        return text(value.get_secret_value()) if reveal else ""
    if isinstance(value, BaseModel | Mapping):
        return text({(name, text(part)) for name, part in dict(value).items()})
    if isinstance(value, Set | list | tuple):
        return repr((sorted if isinstance(value, Set) else list)(map(text, value)))
    return to_json(value, bytes_mode="hex", fallback=lambda other: type(other).__qualname__).decode()


def _project(value: object) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _describe(value: Any, project: str, visited: dict[int, object]) -> Any:
    """JSON for plain data and the project's own functions. Of anything else, only the type counts."""
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value)
    if isinstance(value, tuple):
        return [_describe(part, project, visited) for part in value]
    if isinstance(value, frozenset | set):
        return sorted(digest(_describe(part, project, dict(visited))) for part in value)
    if isinstance(value, functools.partial):
        parts = (value.func, value.args, tuple(sorted(value.keywords.items())))
        return _describe(parts, _project(value.func), visited)
    if id(value) not in visited:
        visited[id(value)] = value  # kept, so that its id is not used again
        if isinstance(value, list | dict):
            return _describe(tuple(value.items() if isinstance(value, dict) else value), project, visited)
        if isinstance(value, MethodType):
            return _describe((value.__func__, getattr(value.__self__, "__dict__", None)), project, visited)
        if callable(value) and _project(type(value)) == project:
            return _describe((type(value).__call__, getattr(value, "__dict__", None)), project, visited)
        if isinstance(value, FunctionType) and _project(value) == project:
            return [_text(value), [_describe(used, project, visited) for used in _values_used(value)]]
        if isinstance(value, BaseModel):  # an operator's settings
            return _canonical(value, reveal=False)
        if dataclasses.is_dataclass(value) and type(value).__hash__ is not None and not callable(value):
            return [
                _describe(getattr(value, one.name), project, visited) for one in dataclasses.fields(value)
            ]
    return getattr(value, "__qualname__", type(value).__qualname__)


def _text(function: FunctionType) -> str:
    try:
        return inspect.getsource(function.__code__)
    except OSError:
        code = function.__code__
        return repr((code.co_code, [part for part in code.co_consts if isinstance(part, str | int)]))


def _values_used(function: FunctionType) -> Iterator[Any]:
    yield function.__defaults__
    yield tuple(sorted((function.__kwdefaults__ or {}).items()))
    yield from (cell.cell_contents for cell in function.__closure__ or () if cell != type(cell)())
    names = sorted(set(_names(function.__code__)) & function.__globals__.keys())
    yield from (function.__globals__[name] for name in names)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
