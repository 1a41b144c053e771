"""How far a process may act: `--read-only`, `--only-cluster` and `--only-namespace`."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from ..model.errors import UsageError

if TYPE_CHECKING:  # This keeps pydantic-settings out of `import wireloom`.
    from ..settings import ScopeSettings


class NotWritten(UsageError):
    """The scope does not allow a write, and nothing was sent."""


@dataclass(frozen=True)
class Scope:
    """It limits keys and writes. Every cluster is still watched, so that none looks absent.

    Other namespaces are not watched, so a run that reads one is parked.
    """

    read_only: bool = False
    only: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()  # in the given order, since the first has the Leases

    @classmethod
    def of(cls, settings: "ScopeSettings") -> Self:
        clusters, namespaces = sorted(set(settings.only_cluster)), dict.fromkeys(settings.only_namespace)
        return cls(settings.read_only, tuple(clusters), tuple(namespaces))

    @property
    def flags(self) -> str:
        """Empty if there is no limit."""
        clusters = (f"--only-cluster {name}" for name in self.only)
        namespaces = (f"--only-namespace {name}" for name in self.namespaces)
        return " ".join([*["--read-only"] * self.read_only, *clusters, *namespaces])

    def includes(self, cluster: str) -> bool:
        return not self.only or cluster in self.only

    def may_write(self, cluster: str) -> bool:
        return not self.read_only and self.includes(cluster)


def namespaces_in(flags: str) -> list[str]:
    """Those of a scope that Redis has as its `flags`."""
    return re.findall(r"--only-namespace (\S+)", flags)
