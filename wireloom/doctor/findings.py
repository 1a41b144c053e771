"""What a check has found."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

Status: TypeAlias = Literal["ok", "warning", "fault", "unchecked"]

# The runtime's messages have the form "cause: what to do".
_ADVICE = re.compile(
    r": (?=(?:add|allow|apply|check|choose|correct|delete|give|install|keep|pass|raise|rename|run|set|start"
    r"|stop|upgrade|use|write)[ ,])"
)


@dataclass(frozen=True)
class Finding:
    """One row of the report. Every one that is not `ok` has a remedy."""

    status: Status
    check: str
    message: str
    remedy: str = ""
    details: tuple[str, ...] = ()
    cluster: str | None = None


def from_message(
    status: Status, check: str, text: str, otherwise: str, cluster: str | None = None
) -> Finding:
    """For one of the runtime's own messages. `otherwise` is the remedy if that has none."""
    cause, *advice = _ADVICE.split(text.rstrip("."), maxsplit=1)
    remedy = f"{advice[0][0].upper()}{advice[0][1:]}." if advice else otherwise
    return Finding(status, check, f"{cause}.", remedy, cluster=cluster)


def has_fault(findings: Iterable[Finding]) -> bool:
    return any(one.status == "fault" for one in findings)
