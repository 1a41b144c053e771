"""A topology that has been read: nothing is inherited any more, and every file is at hand."""

from dataclasses import dataclass, field
from typing import Final

from ...kit.quantities import Amount
from ..resources import File
from .schema import NodeKind, NodeSettings

SRLINUX: Final = "nokia_srlinux"
LOGIN_PREFIX = "netcon.janog.gr.jp/"  # of the labels that the gateway reads


@dataclass(frozen=True)
class Bind:
    target: str
    files: dict[str, File]  # a single file under the key "", or a folder's files by their paths
    read_only: bool = False
    of_the_host: bool = False  # It is the host's own device or folder at that path, and has no files.


@dataclass(frozen=True)
class PublishedPort:
    outer: int
    inner: int
    protocol: str
    is_public: bool  # It is not if the topology gives it an address to listen on.


@dataclass(frozen=True)
class Node:
    name: str
    pod: str
    long_name: str
    kind: NodeKind
    settings: NodeSettings
    labels: dict[str, str]  # with those that containerlab adds
    needs: Amount
    binds: list[Bind] = field(default_factory=list)
    startup_config: str = ""  # Only SR Linux's. Any other kind has it among its binds.
    ports: list[PublishedPort] = field(default_factory=list)
    lines_before_health: int = 0  # The rest of its exec lines wait until it is healthy.

    @property
    def is_srlinux(self) -> bool:
        return self.kind.name == SRLINUX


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
