"""What a run leaves: a table of the targets, JSON, and a plot of each benchmark."""

import dataclasses
import json
import math
import os
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from matplotlib.figure import Figure

from .figures import Figures, markdown, short

_COLUMNS = 2


def machine() -> str:
    return f"{os.cpu_count()} cores, Python {platform.python_version()}, kopf {version('kopf')}"


def targets_table(results: Mapping[str, Figures]) -> str:
    rows = [
        [target.what, f"{target.measured:.3g}", target.wanted, "yes" if target.is_met else "**no**"]
        for figures in results.values()
        for target in figures.targets
    ]
    return markdown(["Target", "Measured", "Wanted", "Met"], rows)


def save(folder: Path, name: str, figures: Figures, *, scale: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    record = {"machine": machine(), "scale": scale, **dataclasses.asdict(figures)}
    (folder / f"{name}.json").write_text(json.dumps(record, indent=2) + "\n")
    _plot(figures).savefig(folder / f"{name}.svg")


def _plot(figures: Figures) -> Figure:
    """A panel for each measure. A bar is a median, and its dots are the runs."""
    rows = math.ceil(len(figures.measures) / _COLUMNS)
    plot = Figure(
        figsize=(5 * _COLUMNS, 0.4 + rows * (0.8 + 0.35 * len(figures.samples))), layout="constrained"
    )
    plot.suptitle(figures.title)
    for number, measure in enumerate(figures.measures, 1):
        panel, names = (
            plot.add_subplot(rows, _COLUMNS, number),
            [name for name in figures.samples if figures.values(name, measure)],
        )
        medians = [figures.median(name, measure) for name in names]
        labels = [f"{name}: {short(median)}" for name, median in zip(names, medians, strict=True)]
        panel.barh(
            labels, medians, color=["lightgrey" if "kopf" in name else "lightsteelblue" for name in names]
        )
        for row, values in enumerate(figures.values(name, measure) for name in names):
            panel.plot(values, [row] * len(values), "k.")
        panel.set_title(measure, fontsize="medium")
        panel.invert_yaxis()
    return plot
