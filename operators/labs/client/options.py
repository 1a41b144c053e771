"""What the commands share: their options, and finding the file or the lab that those name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from wireloom import WireloomError, output
from wireloom.model.text import printable

from ...kit.options import namespace_option
from ..topology import naming
from ..topology.findings import BadTopology
from ..topology.model import Topology
from .local_sources import LocalSources, find

FileArgument = Annotated[
    Path | None, typer.Argument(metavar="[FILE]", help="A topology. Default: this folder's only *.clab.yml.")
]
Topo = Annotated[
    Path | None, typer.Option("--topo", "-t", metavar="FILE", help="The same, as containerlab takes it.")
]
Name = Annotated[str, typer.Option(help="The lab's name, in place of the file's.")]
Namespace = Annotated[str, namespace_option("WIRELOOM_LAB_NAMESPACE", "Of the Lab, in the home cluster.")]
Timeout = Annotated[float, typer.Option(min=1, max=86_400, metavar="SECONDS", help="How long to wait.")]


def read(file: Path | None, topo: Path | None, name: str) -> tuple[LocalSources, Topology]:
    """Reads the topology file, and prints every warning and error under the file's name."""
    with _sources(file, topo) as sources:
        topology = sources.read(name=name and naming.lab_name(name))
    _warn(sources, topology.warnings)
    return sources, topology


def lab_name(file: Path | None, topo: Path | None, name: str) -> str:
    """Only `name:` is read from the file, so that a lab can be destroyed after the rest has gone wrong."""
    if name:
        return naming.lab_name(name)
    with _sources(file, topo) as sources:
        return naming.lab_name(sources.name())


def pairs(texts: list[str] | None, flag: str) -> dict[str, str]:
    parts = [text.partition("=") for text in texts or ()]
    if not all(name and equals for name, equals, _ in parts):
        raise typer.BadParameter("it takes two words with = between them", param_hint=flag)
    return {name: value for name, _, value in parts}


@contextmanager
def _sources(file: Path | None, topo: Path | None) -> Iterator[LocalSources]:
    if file and topo:
        raise typer.BadParameter("a FILE is given too: choose one", param_hint="--topo")
    sources = LocalSources(find(file or topo))
    try:
        yield sources
    except BadTopology as bad:
        _warn(sources, bad.warnings)
        raise WireloomError("\n".join(f"{sources.path}: {printable(one)}" for one in bad.errors)) from None


def _warn(sources: LocalSources, warnings: list[str]) -> None:
    for warning in warnings:
        output.note(f"Warning: {sources.path}: {warning}")
