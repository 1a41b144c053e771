"""The results: a row for each load and size."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..figures import Target, markdown, short

CALL, LOST, WAIT, WATCHER = "Longest call (ms)", "Leases lost", "Unrelated key (s)", "Watcher (MB)"
LIMITS = {CALL: 100, LOST: 0, WAIT: 1, WATCHER: 400}


@dataclass
class Row:
    name: str
    title: str
    no_tenfold: str
    shared: dict[str, float] = field(default_factory=dict)  # by the names in LIMITS
    own: list[Target] = field(default_factory=list)
    longest_call: str = ""  # the script or command
    failure: str = ""  # why the load did not reach its end
    seconds: float = 0

    @property
    def is_met(self) -> bool:
        is_within_limits = all(value <= LIMITS[name] for name, value in self.shared.items())
        return is_within_limits and all(one.is_met for one in self.own) and not self.failure

    def cells(self) -> list[str]:
        shared = [
            _figure(Target(name, self.shared[name], None, limit)) if name in self.shared else ""
            for name, limit in LIMITS.items()
        ]
        if self.shared.get(CALL, 0) > LIMITS[CALL]:
            shared[0] += f" `{self.longest_call}`"
        own = [f"{one.what}: {_figure(one)}" + ("" if one.is_met else f" ({one.wanted})") for one in self.own]
        own += [f"**{self.failure}**"] if self.failure else []
        return [f"`{self.name}`: {self.title}", *shared, "; ".join(own), "yes" if self.is_met else "**no**"]


def _figure(target: Target) -> str:
    return short(target.measured) if target.is_met else f"**{short(target.measured)}**"


def render(rows: Sequence[Row]) -> str:
    targets = ["Target: at most", *map(short, LIMITS.values()), "", ""]
    text = markdown(["Load", *LIMITS, "Its own figures", "Met"], [targets, *(row.cells() for row in rows)])
    reasons = "; ".join(f"`{row.name}`, since {row.no_tenfold}" for row in rows if row.no_tenfold)
    return f"{text}\n\nNot run at ten times the size: {reasons}." if reasons else text


def save(folder: Path, rows: Sequence[Row], *, machine: str, scale: float) -> None:
    record = {"machine": machine, "scale": scale, "rows": [dataclasses.asdict(row) for row in rows]}
    (folder / "loads.json").write_text(json.dumps(record, indent=2) + "\n")
    (folder / "loads.md").write_text(render(rows) + "\n")
