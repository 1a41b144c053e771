"""Taking turns, and reporting the median and range."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

Sample: TypeAlias = dict[str, float]
Contenders: TypeAlias = Mapping[str, Callable[[], Sample]]


@dataclass(frozen=True)
class Target:
    what: str
    measured: float
    at_least: float | None
    at_most: float | None

    @property
    def wanted(self) -> str:
        return f"at most {self.at_most:g}" if self.at_least is None else f"at least {self.at_least:g}"

    @property
    def is_met(self) -> bool:
        return (
            (self.at_least or -math.inf)
            <= self.measured
            <= (math.inf if self.at_most is None else self.at_most)
        )


@dataclass
class Figures:
    """One benchmark's samples for each contender, and the targets that they are judged by."""

    title: str
    samples: dict[str, list[Sample]]  # by contender
    targets: list[Target] = field(default_factory=list)

    @property
    def measures(self) -> list[str]:
        return list(dict.fromkeys(name for samples in self.samples.values() for name in samples[0]))

    def values(self, contender: str, measure: str) -> list[float]:
        """None, if that was not measured for the contender."""
        return [sample[measure] for sample in self.samples[contender] if measure in sample]

    def median(self, contender: str, measure: str) -> float:
        return statistics.median(self.values(contender, measure))

    def ratio(self, measure: str, contender: str = "") -> float:
        """The second contender's median, or that of the one named, as a multiple of the first's."""
        first, second, *_ = self.samples
        return self.median(contender or second, measure) / self.median(first, measure)

    def expect(
        self, what: str, measured: float, *, at_least: float | None = None, at_most: float | None = None
    ) -> None:
        """A target that is missed is reported, and fails nothing."""
        self.targets.append(Target(what, measured, at_least, at_most))

    def table(self) -> str:
        """Each later contender's median is also given as a multiple of the first's."""
        rows = []
        for measure in self.measures:
            base, *rest = (self.values(contender, measure) for contender in self.samples)
            rows.append(
                [measure, _spread(base), *(_spread(values) + _ratio(values, base) for values in rest)]
            )
        return markdown([self.title, *self.samples], rows)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def alternate(title: str, runs: int, contenders: Contenders) -> Figures:
    """Who goes first changes each round, so that neither always gets the warmer machine."""
    figures = Figures(title, {name: [] for name in contenders})
    for number in range(runs):
        for name in reversed(list(contenders)) if number % 2 else contenders:
            figures.samples[name].append(sample := contenders[name]())
            print(f"  {name}: " + ", ".join(f"{what} {short(sample[what])}" for what in sample), flush=True)
    return figures


def _spread(values: list[float]) -> str:
    if not values:
        return ""
    return f"{short(statistics.median(values))} ({short(min(values))}-{short(max(values))})"


def _ratio(values: list[float], base: list[float]) -> str:
    if not (values and base and statistics.median(base)):
        return ""
    return f", {statistics.median(values) / statistics.median(base):.2f}x"


def short(value: float) -> str:
    return (
        f"{value:,.0f}"
        if value >= 100 or value == round(value)
        else f"{value:.1f}"
        if value >= 1
        else f"{value:.2f}"
    )
