"""Which Worker gets a lab."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

from ...apis.netcon.kinds import READY, Expression, Selector, Worker
from ...kit.conditions import is_true
from ...kit.names import LABEL_KEY_PATTERN, is_label_value
from ..settings import Settings


def weights(workers: Iterable[Worker], selectors: Sequence[Selector], settings: Settings) -> dict[str, float]:
    """Each candidate's weight in the draw, by name. The best has 1."""
    scores = {
        worker.metadata.name: _score(worker, settings)
        for worker in workers
        if is_true(worker, READY)
        and worker.is_schedulable
        and (not selectors or any(matches(selector, worker.metadata.labels) for selector in selectors))
        and _percent(worker.info.memory_used_percent) <= settings.memory_threshold
    }
    best = max(scores.values(), default=0)  # Subtracting it keeps exp() from overflowing.
    return {name: math.exp((score - best) / settings.temperature) for name, score in scores.items()}


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    """A malformed selector matches nobody."""
    exact = [
        Expression(key=key, operator="In", values=[value]) for key, value in selector.match_labels.items()
    ]
    return all(_is_met(term, labels) for term in exact + selector.match_expressions)


def _is_met(term: Expression, labels: Mapping[str, str]) -> bool:
    found = labels.get(term.key) in term.values if term.values else term.key in labels
    return (
        term.operator in (("In", "NotIn") if term.values else ("Exists", "DoesNotExist"))
        and re.fullmatch(LABEL_KEY_PATTERN, term.key) is not None
        and all(map(is_label_value, term.values))
        and found == (term.operator in ("In", "Exists"))
    )


def _score(worker: Worker, settings: Settings) -> float:
    """From 1 for an idle Worker to 0 for a full one."""
    cpu, memory = _percent(worker.info.cpu_used_percent), _percent(worker.info.memory_used_percent)
    cpu_share = settings.cpu_weight / (settings.cpu_weight + settings.memory_weight)
    return 1 - (cpu * cpu_share + memory * (1 - cpu_share)) / 100


def _percent(text: str) -> float:
    """A Worker whose load makes no sense counts as full."""
    try:
        value = float(text)
    except ValueError:
        return 100
    return value if math.isfinite(value) else 100
