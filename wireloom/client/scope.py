"""How far a process may act: `--read-only` and `--only-cluster`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from ..model.errors import UsageError

if TYPE_CHECKING:  # This keeps pydantic-settings out of `import wireloom`.
    from ..settings import ScopeSettings


class NotWritten(UsageError):
    """The scope does not allow a write, and nothing was sent."""


@dataclass(frozen=True)
class Scope:
    """It limits keys and writes. Every cluster is still watched, so that none looks absent."""

    read_only: bool = False
    only: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: "ScopeSettings") -> Self:
        return cls(settings.read_only, tuple(sorted(set(settings.only_cluster))))

    @property
    def flags(self) -> str:
        """Empty if there is no limit."""
        return " ".join(["--read-only"] * self.read_only + [f"--only-cluster {name}" for name in self.only])

    def includes(self, cluster: str) -> bool:
        return not self.only or cluster in self.only

    def may_write(self, cluster: str) -> bool:
        return not self.read_only and self.includes(cluster)
