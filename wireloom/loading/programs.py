"""An operator's compiled modules, which every process that descends from this one can import by name.

A process that starts later must run the revision that its worker has announced, whatever is on disk by then.
That holds for a replacement in the worker's pool, and for a process that a reconciler spawns.
"""

import marshal
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType

from ..fingerprints.sources import is_installed

APP_FILE_PREFIX = "wireloom_app_"  # of the module that an APP file becomes


@dataclass(frozen=True)
class _CompiledModule:
    file: str
    folders: list[str] | None  # of a package
    code: bytes


@dataclass(frozen=True, eq=False)
class Program:
    """Imported modules as they are now, less the libraries among them, and the path that finds the rest."""

    modules: dict[str, _CompiledModule]
    path: list[str]

    @classmethod
    def of(cls, names: Iterable[str]) -> "Program":
        modules = {name: one for name in names if (one := _compiled(name))}
        return cls(modules, [entry for entry in sys.path if entry != _PATH_ENTRY])

    def install(self) -> None:
        sys.path[:] = [*self.path, _pin(self.modules)]


class _Finder:
    def __init__(self) -> None:
        self.modules: dict[str, _CompiledModule] = {}

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not (module := self.modules.get(name)):
            return None
        loader = _Loader(name, module)
        return spec_from_file_location(
            name, module.file, loader=loader, submodule_search_locations=module.folders
        )


class _Loader(SourceFileLoader):
    def __init__(self, name: str, module: _CompiledModule) -> None:
        super().__init__(name, module.file)
        self._code = module.code

    def get_code(self, fullname: str) -> CodeType:
        code: CodeType = marshal.loads(self._code)
        return code


class _PathEntry(str):
    """An entry of `sys.path` that names no folder, and installs the finder wherever it is unpickled.

    With the start methods spawn and forkserver, multiprocessing sends its `sys.path` to a new process ahead
    of any function or class. It has no other hook that runs so early.
    """

    def __reduce__(self) -> tuple[object, ...]:
        return _pin, (_finder.modules,)


_finder = _Finder()
_PATH_ENTRY = _PathEntry("<wireloom operators>")


def _pin(modules: Mapping[str, _CompiledModule]) -> str:
    _finder.modules = {**_finder.modules, **modules}
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    return _PATH_ENTRY


def _compiled(name: str) -> _CompiledModule | None:
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if not (spec and spec.name == name and type(spec.loader) in (SourceFileLoader, _Loader)):
        return None
    is_library = name.partition(".")[0] in sys.stdlib_module_names or is_installed(Path(spec.origin))
    if is_library and not name.startswith(APP_FILE_PREFIX):  # Only `_Finder` can find an APP file.
        return None
    folders = spec.submodule_search_locations
    return _CompiledModule(spec.origin, folders and list(folders), marshal.dumps(spec.loader.get_code(name)))
