"""Taking turns, and reporting the median and range."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

Sample: TypeAlias = dict[str, float]


@dataclass
class Figures:
    title: str
    samples: dict[str, list[Sample]]  # by contender

    def table(self) -> str:
        """Each later contender's median is also given as a multiple of the first's."""
        first, *others = self.samples.values()
        rows = [[self.title, *self.samples], ["---"] * (len(self.samples) + 1)]
        for measure in first[0]:
            base, *rest = ([sample[measure] for sample in samples] for samples in (first, *others))
            rows.append(
                [measure, _spread(base), *(_spread(values) + _ratio(values, base) for values in rest)]
            )
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def alternate(title: str, runs: int, contenders: Mapping[str, Callable[[], Sample]]) -> Figures:
    """Who goes first changes each round, so that neither always gets the warmer machine."""
    figures = Figures(title, {name: [] for name in contenders})
    for number in range(runs):
        for name in reversed(list(contenders)) if number % 2 else contenders:
            figures.samples[name].append(sample := contenders[name]())
            print(f"  {name}: " + ", ".join(f"{what} {_short(sample[what])}" for what in sample), flush=True)
    return figures


def _spread(values: list[float]) -> str:
    return f"{_short(statistics.median(values))} ({_short(min(values))}-{_short(max(values))})"


def _ratio(values: list[float], base: list[float]) -> str:
    return f", {statistics.median(values) / statistics.median(base):.2f}x" if statistics.median(base) else ""


def _short(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"
