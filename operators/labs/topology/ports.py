"""A node's `ports`, in Docker's syntax: [ADDRESS:][OUTER[-LAST]:]INNER[-LAST][/PROTOCOL]."""

import re
from collections.abc import Sequence

from .findings import Findings
from .model import PublishedPort

MOST = 200

_RANGE = "[0-9]{1,5}(?:-[0-9]{1,5})?"
_LINE = re.compile(
    rf"(?:(?:(?P<address>[0-9.]*|\[[0-9a-f:.]+\]):)?(?P<outer>{_RANGE})?:)?"
    rf"(?P<inner>{_RANGE})(?:/(?P<protocol>tcp|udp|sctp))?",
    re.IGNORECASE,
)
_EVERYWHERE = (None, "", "0.0.0.0", "[::]")


def read(key: str, lines: Sequence[str], findings: Findings) -> list[PublishedPort]:
    found: dict[tuple[int, str], PublishedPort] = {}
    for index, line in enumerate(lines):
        try:
            for port in _ports(line):
                if found.setdefault((port.outer, port.protocol), port).inner != port.inner:
                    raise ValueError(f"port {port.outer} is published twice")
        except ValueError as cause:
            findings.refuse_if_new(f"{key}[{index}]", str(cause))
        if len(found) > MOST:
            findings.refuse_if_new(key, f"a node may publish {MOST} ports")
            return []
    return [port for _, port in sorted(found.items())]


def _ports(line: str) -> list[PublishedPort]:
    if not (parts := _LINE.fullmatch(line.strip())):
        raise ValueError(f"write {line} as 8080:80, 8080:80/udp or 127.0.0.1:8080:80")
    inner = _numbers(parts["inner"])
    outer = inner if parts["outer"] in (None, "0") else _numbers(parts["outer"])
    if len(outer) != len(inner) > 1:
        raise ValueError("its two ranges differ in length")
    protocol, is_public = (parts["protocol"] or "tcp").upper(), parts["address"] in _EVERYWHERE
    return [PublishedPort(*pair, protocol, is_public) for pair in zip(outer, inner, strict=False)]


def _numbers(text: str) -> range:
    first, _, last = text.partition("-")
    if not 1 <= int(first) <= int(last or first) <= 65_535:
        raise ValueError(f"{text} is not within the ports 1 to 65535")
    return range(int(first), int(last or first) + 1)
