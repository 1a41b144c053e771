"""From a topology file on this machine to a Lab that carries all that the file refers to."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import webencodings

from wireloom import WireloomError

from ..resources import File
from ..topology import documents, variables
from ..topology.findings import BadTopology
from ..topology.model import Topology
from ..topology.reader import read
from ..topology.sources import LARGEST, TOO_LARGE, EmbeddedSources, UnreadableFile

_MOST_FILES = 2_000


def find(given: Path | None) -> Path:
    """The topology file: `given` itself or, as in containerlab, the only *.clab.yml in that folder."""
    if given and not given.is_dir():
        return given
    folder = given or Path()
    if not (found := sorted([*folder.glob("*.clab.yml"), *folder.glob("*.clab.yaml")])):
        raise WireloomError(f"{folder.absolute()} has no *.clab.yml: name a topology file")
    if len(found) > 1:
        raise WireloomError(f"name one of {', '.join(map(str, found))}")
    return found[0]


class LocalSources:
    """Reads a topology from this machine, and keeps each file and variable that it uses, for the Lab."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = ""
        self.variables: dict[str, str] = {}
        self.taken: dict[str, File] = {}
        self._room = LARGEST

    def read(self, *, name: str = "") -> Topology:
        """The topology, with `name` in place of its own. Raises BadTopology."""
        topology = read(self._load(), self, name=name)
        self._drop_idle_variables(topology, name)
        return topology

    def name(self) -> str:
        """The name in the file, even if the rest of it is wrong. Raises BadTopology."""
        match documents.load(variables.expand(self._load(), self)):
            case {"name": str(name)} if name:
                return str(name)
        raise BadTopology(["name: is missing"])

    def variable(self, name: str) -> str | None:
        if name in os.environ:
            self.variables[name] = os.environ[name]
        return self.variables.get(name)

    def files(self, path: str) -> dict[str, File]:
        place = self.path.parent / os.path.expanduser(path)
        if not os.path.isdir(place):
            return {"": self._take(path, place)}
        prefix = "" if path == "." else f"{path}/"
        found = {name: self._take(prefix + name, place / name) for name in _inside(place, path)}
        if not found:
            self.taken[f"{path}/"] = File(path=f"{path}/")
        return found

    def _drop_idle_variables(self, topology: Topology, name: str) -> None:
        """A variable that changes nothing, as in a comment, may be a secret, so the Lab does not get it."""
        for idle in list(self.variables):
            others = {other: value for other, value in self.variables.items() if other != idle}
            with suppress(BadTopology):
                if read(self.text, EmbeddedSources(self.taken.values(), others), name=name) == topology:
                    self.variables = others

    def _load(self) -> str:
        try:
            text, _ = webencodings.decode(self._bytes(self.path, "it"), "utf-8", errors="strict")
            self.text = text.replace("\r\n", "\n")
            self._use(len(self.text))
        except UnreadableFile as cause:
            raise BadTopology([str(cause)]) from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise BadTopology([f"line {line}: is not UTF-8: save the file as that"]) from None
        return self.text

    def _take(self, name: str, place: Path) -> File:
        if name not in self.taken:
            content = self._bytes(place, name)
            file = File.of(name, content, place.stat().st_mode)
            self._use(file.size)
            self.taken[name] = file
        return self.taken[name]

    def _bytes(self, place: Path, name: str) -> bytes:
        try:
            if place != self.path and not stat.S_ISREG(place.stat().st_mode):
                raise UnreadableFile(f"{name} is a device or a socket, and only files can go to a cluster")
            with place.open("rb") as file:
                content = file.read(2 * LARGEST + 1)
        except FileNotFoundError:
            raise UnreadableFile(f"{name} does not exist") from None
        except (OSError, ValueError) as error:
            raise UnreadableFile(f"{name} cannot be read: {getattr(error, 'strerror', error)}") from None
        if len(content) > 2 * LARGEST:
            raise UnreadableFile(TOO_LARGE)
        return content

    def _use(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise UnreadableFile(TOO_LARGE)


def _inside(folder: Path, name: str) -> Iterator[str]:
    count = 0
    for parent, _, files in os.walk(folder, followlinks=True):
        if (count := count + 1 + len(files)) > _MOST_FILES:
            raise UnreadableFile(f"{name} has more than {_MOST_FILES:,} files and folders")
        yield from (Path(parent, file).relative_to(folder).as_posix() for file in sorted(files))
