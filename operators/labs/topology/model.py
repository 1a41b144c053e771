"""A topology that has been read: nothing is inherited any more, and every file is at hand."""

from dataclasses import dataclass
from typing import Final

from ..resources import File
from .schema import NodeSettings

LINUX: Final = "linux"
SRLINUX: Final = "nokia_srlinux"
LOGIN_PREFIX = "netcon.janog.gr.jp/"  # of the labels that the gateway reads
KINDS = {LINUX: LINUX, SRLINUX: SRLINUX, "srl": SRLINUX}  # by each spelling


@dataclass(frozen=True)
class Bind:
    target: str
    files: dict[str, File]  # a single file under the key "", or a folder's files by their paths


@dataclass(frozen=True)
class Node:
    name: str
    pod: str
    settings: NodeSettings
    binds: list[Bind]
    startup_config: str

    @property
    def is_srlinux(self) -> bool:
        return self.settings.kind == SRLINUX


@dataclass(frozen=True, order=True)
class End:
    node: str
    interface: str
    mac: str = ""

    def __str__(self) -> str:
        return f"{self.node}:{self.interface}"


@dataclass(frozen=True)
class Link:
    ends: tuple[End, End]  # in order, so that swapping them in the file changes nothing
    mtu: int | None


@dataclass(frozen=True)
class Topology:
    name: str
    nodes: dict[str, Node]
    links: list[Link]
    warnings: list[str]
