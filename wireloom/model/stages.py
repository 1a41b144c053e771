"""The stages of a rollout, which divide the fleet by its clusters' labels."""

from collections.abc import Mapping
from dataclasses import dataclass

from . import selectors


@dataclass(frozen=True)
class Stages:
    """Stages are counted from 0. The last one has no selector, and takes the clusters that are left."""

    selectors: tuple[str, ...] = ()
    bake: float = 0  # the seconds for which a stage must stay healthy

    @property
    def last(self) -> int:
        return len(self.selectors)

    def of(self, labels: Mapping[str, str], *, is_home: bool) -> int:
        """Home's keys can write to every member, so `tier!=prod` must not make a canary of it by chance."""
        if is_home and not labels:
            return self.last
        matching = (stage for stage, one in enumerate(self.selectors) if selectors.labels_match(one, labels))
        return next(matching, self.last)

    def title(self, stage: int) -> str:
        which = self.selectors[stage] if stage < self.last else "the rest"
        return f"stage {stage + 1} of {self.last + 1} ({which})"
