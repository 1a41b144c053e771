"""Where a topology's files and variables come from."""

import posixpath
from collections.abc import Iterable, Mapping
from typing import Protocol

from ..resources import File

LARGEST = 512 << 10  # a topology with its files. A Lab must fit in etcd with its status
TOO_LARGE = f"a topology and its files may have {LARGEST >> 10} KiB together"


class UnreadableFile(Exception):
    pass


class Sources(Protocol):
    def variable(self, name: str) -> str | None: ...

    def files(self, path: str) -> dict[str, File]:
        """A file under the key "", or a folder's files under their paths in it. Raises UnreadableFile."""


class EmbeddedSources:
    """The files and variables in a Lab's spec. Nothing is read from the operator's own machine."""

    def __init__(self, files: Iterable[File], variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._files = {posixpath.normpath(file.path): file for file in files}

    def variable(self, name: str) -> str | None:
        return self._variables.get(name)

    def files(self, path: str) -> dict[str, File]:
        if file := self._files.get(path):
            return {} if file.path.endswith("/") else {"": file}
        prefix = "" if path == "." else f"{path}/"
        inside = {
            name.removeprefix(prefix): file
            for name, file in self._files.items()
            if name.startswith(prefix) and not name.removeprefix(prefix).startswith(("/", "../"))
        }
        if not inside:
            raise UnreadableFile(f"{path} is not among the lab's files")
        return {name: file for name, file in inside.items() if not file.path.endswith("/")}
