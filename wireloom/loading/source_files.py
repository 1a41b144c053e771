"""Which files the operators' code has come from, and whether one of them has been saved since."""

import json
import os
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType
from typing import Any

from ..fingerprints.sources import is_installed

_NOT_AN_OPERATORS = tuple(
    f"{folder}{os.sep}" for folder in (sysconfig.get_path("stdlib"), Path(__file__).parents[1])
)
_QUIET = 0.05  # An editor may save in several steps, and several files at once.

_Version = list[int] | None  # None for a file that is absent


def is_library(file: str) -> bool:
    return file.startswith(_NOT_AN_OPERATORS) or is_installed(Path(file))


class SourceFiles:
    """Notes each file, but for libraries, that this process or any later fork of it compiles or runs.

    So it also knows a module whose import has failed or hangs, and one that a reconciler imports late. The
    files are few, and so are polled by their paths, which works for any editor and any file system.
    """

    def __init__(self, folder: Path) -> None:
        self._journal = folder / "sources"
        self._journal.touch()
        self._read_up_to = 0
        self._versions: dict[str, _Version] = {}
        self._neighbours: set[Path] | None = None
        sys.addaudithook(self._audit)

    def __len__(self) -> int:
        self._read_journal()
        return len(self._versions)

    def have_changed(self) -> bool:
        self._read_journal()
        has_new_module = self._neighbours is not None and not self._neighbours.issuperset(self._nearby())
        return has_new_module or self._current() != self._versions

    def expect_new_module(self) -> None:
        """After a failed import, a module that appears beside the others counts as a change too."""
        self._read_journal()
        self._neighbours = set(self._nearby())

    def accept_changes(self) -> None:
        """Call this before the files are imported again."""
        self._read_journal()
        latest, current = None, self._current()
        while latest != current:
            time.sleep(_QUIET)
            latest, current = current, self._current()
        for file, version in current.items():
            if version != self._versions[file]:
                # Python would trust old bytecode after an edit that keeps the size, within the same second.
                with suppress(OSError):
                    os.unlink(cache_from_source(file))
        self._versions, self._neighbours = current, None

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "compile":
            self._note(arguments[1])
        elif event == "exec" and isinstance(arguments[0], CodeType):
            self._note(arguments[0].co_filename)

    def _note(self, file: object) -> None:
        if not isinstance(file, str) or not file.endswith(".py") or is_library(file):
            return
        if version := _version_of(file):
            with suppress(OSError), self._journal.open("a") as journal:
                journal.write(json.dumps([os.path.abspath(file), version]) + "\n")

    def _read_journal(self) -> None:
        with self._journal.open("rb") as journal:
            journal.seek(self._read_up_to)
            for line in journal:
                if line.endswith(b"\n"):
                    self._read_up_to += len(line)
                    self._versions.setdefault(*json.loads(line))

    def _current(self) -> dict[str, _Version]:
        return {file: _version_of(file) for file in self._versions}

    def _nearby(self) -> Iterator[Path]:
        for folder in {Path(file).parent for file in self._versions}:
            with suppress(OSError):
                yield from folder.glob("[!.]*.py")
                yield from folder.glob("[!.]*/[!.]*.py")


def _version_of(file: str) -> _Version:
    with suppress(OSError, ValueError):
        found = os.stat(file)
        return [found.st_ino, found.st_size, found.st_mtime_ns]
    return None
