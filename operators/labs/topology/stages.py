"""The commands of a node's `stages`, which run before or after its `exec` lines."""

from collections.abc import Iterator

from .findings import Findings
from .layers import Layers
from .schema import Stage, StageName

Line = list[str]


def lines(layers: Layers, findings: Findings, *stages: StageName, phase: str = "") -> Iterator[Line]:
    """In containerlab's order: by stage, then by phase, and from the defaults to the node."""
    for name in stages:
        for when in [phase] if phase else ["on-enter", "on-exit"]:
            for section, given in layers.each("stages"):
                for index, one in enumerate(given.get(name, Stage()).exec):
                    key = f"{section}.{name}.exec[{index}]"
                    if one.target == "host":
                        findings.refuse_if_new(key, "cannot run on the host: a lab here has no one host")
                    elif name == "exit":
                        findings.warn(key, "is ignored: a node that ends is restarted")
                    elif one.phase == when and one.command:
                        yield one.command
