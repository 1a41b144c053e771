"""The order of a node's commands: its kind's, those of its `stages`, and its `exec` lines."""

from collections.abc import Iterator

from .findings import Findings
from .layers import Layers
from .schema import Stage, StageName

Lines = list[list[str]]

_PHASES = "on-enter", "on-exit"


def in_order(
    layers: Layers, of_its_kind: Lines, own: Lines, findings: Findings, *, boots_first: bool
) -> tuple[Lines, Lines]:
    """The commands that run at once, and those that wait until the node is healthy."""

    def of(stage: StageName, *phases: str) -> Lines:
        return [line for phase in phases or _PHASES for line in _commands(layers, stage, phase, findings)]

    first = of("create") + of("create-links")
    then = of_its_kind + of("configure") + own + of("healthy", "on-enter")
    last = of("healthy", "on-exit") + of("exit")
    return (first, then + last) if boots_first else (first + then, last)


def _commands(layers: Layers, stage: StageName, phase: str, findings: Findings) -> Iterator[list[str]]:
    for section, given in layers.each("stages"):
        for index, one in enumerate(given.get(stage, Stage()).exec):
            key = f"{section}.{stage}.exec[{index}]"
            if one.target == "host":
                findings.refuse_if_new(key, "cannot run on the host: a lab here has no one host")
            elif stage == "exit":
                findings.warn(key, "is ignored: a node that ends is restarted")
            elif one.phase == phase and one.command:
                yield one.command
