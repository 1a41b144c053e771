"""Telling one version of an operator's code from another, alike in every process and on every machine."""

import dataclasses
import functools
import hashlib
import inspect
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Set
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from ..model.names import digest
from ..model.typed.models import SECRETS
from .sources import Module, Project


def unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return unwrapped(function.func) if isinstance(function, functools.partial) else function


def is_async(function: Callable[..., Any]) -> bool:
    function = unwrapped(function)
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def code_fingerprint(function: Callable[..., Any]) -> str:
    """Of the function and the source around it: its package or else its file, and the helpers they import."""
    if not (module := _module_of(function)):
        return function_fingerprint(function)
    root, project = _root(module.file, module.package), Project(module)
    files = [path for path in sorted(root.rglob("*.py")) if path.is_file()] if root.is_dir() else [root]
    around = [Module("", path, _package_of(path, module)) for path in files]
    imported = (helper for one in around for helper in project.imported_by(one))
    helpers = sorted(project.digests(imported, known=files))
    return digest([digest([one.content.hex() for one in around]), function_fingerprint(function), *helpers])


def _module_of(function: Callable[..., Any]) -> Module | None:
    return Module.loaded(getattr(unwrapped(function), "__module__", ""))


def _package_of(file: Path, beside: Module) -> str:
    """From the package of a module nearby, since in a checkout a folder's path need not spell its package."""
    way = os.path.relpath(file.parent, beside.file.parent)
    return ".".join(Path(os.path.normpath(Path(*beside.package.split("."), way))).parts)


def _root(file: Path, package: str) -> Path:
    """The outermost package counts, since a reconciler in `controllers/` uses what lies beside that."""
    steps = re.sub(r"^wireloom\.(operators\.|examples\.)?", "", package).split(".") if package else []
    root = file
    for _ in steps:
        if root == file or (root.parent / "__init__.py").is_file():
            root = root.parent
    return root


def function_fingerprint(function: Callable[..., Any], *models: object) -> str:
    """Of the function alone, with what it uses of its project: data, functions, classes and helper modules.

    `models` are the types of what it is given.
    """
    leads = _Leads()
    description = _describe(function, _project(function), {}, leads)
    for model in models:
        leads.add_definition(model)
    sources = leads.sources(Project(module)) if (module := _module_of(function)) else []
    return digest([description, sources] if sources else description)


@dataclasses.dataclass
class _Leads:
    """What values do not reveal, and must be looked for in the source. The tables are by module."""

    names: dict[str, set[str]] = dataclasses.field(default_factory=lambda: defaultdict(set))
    importing: dict[str, list[CodeType]] = dataclasses.field(default_factory=lambda: defaultdict(list))
    modules: set[str] = dataclasses.field(default_factory=set)
    opaque: int = 0  # Counts the values whose description leaves something out, such as a class's code.

    def add_definition(self, value: object) -> None:
        """The function or class itself, or the class of anything else."""
        definition = value if hasattr(value, "__qualname__") else type(value)
        name = str(getattr(definition, "__qualname__", "")).partition(".")[0]
        self.names[str(getattr(definition, "__module__", ""))].add(name)
        self.opaque += 1
        if isinstance(value, ModuleType):  # as in a closure, if a settings factory has imported it
            self.modules.add(value.__name__)

    def sources(self, project: Project) -> list[str]:
        modules = filter(None, map(Module.loaded, {*self.names, *self.importing}))
        found = (
            project.behind(module, self.names[module.name], self.importing[module.name])
            for module in modules
            if project.owns(module)
        )
        return sorted(project.digests(filter(None, map(project.find, self.modules))).union(*found))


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


def _describe(value: Any, project: str, visited: dict[int, object], leads: _Leads) -> Any:
    """JSON for plain data and the package's own functions. Of anything else, it has only the type."""
    describe = functools.partial(_describe, project=project, visited=visited, leads=leads)
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value)
    if isinstance(value, tuple):
        return list(map(describe, value))
    if isinstance(value, frozenset | set):
        return sorted(digest(describe(part, visited=dict(visited))) for part in value)
    if isinstance(value, functools.partial):
        parts = (value.func, value.args, tuple(sorted(value.keywords.items())))
        return describe(parts, project=_project(value.func))
    if id(value) not in visited:
        visited[id(value)] = value  # Keeping the value stops Python from reusing its id.
        if isinstance(value, list | dict):
            return describe(tuple(value.items() if isinstance(value, dict) else value))
        if isinstance(value, FunctionType) and _project(value) == project:
            return [_text(value), _describe_used(value, describe, leads)]
        if isinstance(value, MethodType):
            leads.add_definition(value.__self__)
            return describe((value.__func__, getattr(value.__self__, "__dict__", None)))
        leads.add_definition(value)
        if callable(value) and _project(type(value)) == project:
            return describe((type(value).__call__, getattr(value, "__dict__", None)))
        if isinstance(value, BaseModel):  # an operator's settings
            return _canonical(value, reveal=False)
        if dataclasses.is_dataclass(value) and type(value).__hash__ is not None and not callable(value):
            return [describe(getattr(value, one.name)) for one in dataclasses.fields(value)]
    return getattr(value, "__qualname__", type(value).__qualname__)


def _describe_used(function: FunctionType, describe: Callable[[Any], Any], leads: _Leads) -> list[Any]:
    module, names = function.__globals__.get("__name__", ""), set(_names(function.__code__))
    cells = [cell.cell_contents for cell in function.__closure__ or () if cell != type(cell)()]
    used = list(
        map(describe, (function.__defaults__, tuple(sorted((function.__kwdefaults__ or {}).items())), *cells))
    )
    leads.importing[module].append(function.__code__)
    for name in sorted(names & function.__globals__.keys()):
        before = leads.opaque
        used.append(describe(function.__globals__[name]))
        if leads.opaque > before and not _is_followed(function.__globals__[name], function):
            leads.names[module].add(name)
    return used


def _is_followed(value: object, user: FunctionType) -> bool:
    """A function of the same package has left leads of its own, which are narrower than its whole module."""
    return isinstance(value, FunctionType) and _project(value) == _project(user)


def _text(function: FunctionType) -> str:
    try:
        return inspect.getsource(function.__code__)
    except OSError:
        code = function.__code__
        return repr((code.co_code, [part for part in code.co_consts if isinstance(part, str | int)]))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
