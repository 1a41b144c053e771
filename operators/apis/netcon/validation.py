"""What the API server refuses. These are rules in the CRDs, so they hold without the webhook role."""

from typing import Any

from pydantic import Field

from wireloom import Rule

from ...kit.names import LABEL_KEY_PATTERN

LONGEST_LABEL = 63


def in_crd(**keywords: Any) -> Any:
    """Limits that the model itself does not check, so that it can read what a laxer CRD has let in."""
    return Field(json_schema_extra=keywords)


NAME_FITS_A_LABEL = Rule(
    f"size(self.metadata.name) <= {LONGEST_LABEL}",
    message=f"metadata.name becomes a label, so it can have at most {LONGEST_LABEL} characters",
)

KEYS_ARE_LABEL_KEYS = Rule(
    f"self.all(key, key.matches('{LABEL_KEY_PATTERN}'))", message="each key must be a label key"
)

VALUES_SUIT_THE_OPERATOR = Rule(
    "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    message="In and NotIn need values, and the other operators take none",
    field_path=".values",
)

WORKER_IS_FINAL = Rule(
    "!has(oldSelf.workerName) || oldSelf.workerName == ''"
    " || (has(self.workerName) && self.workerName == oldSelf.workerName)",
    message="workerName cannot be changed or cleared once it is set",
    field_path=".workerName",
)

TOPOLOGY_IS_FINAL = Rule(
    "self.topologyFile == oldSelf.topologyFile",
    message="topologyFile cannot be changed",
    field_path=".topologyFile",
)


def _selectors_keep(part: str) -> Rule:
    """Empty counts as absent, because the agent leaves out what is empty when it writes an object back."""
    new, old = (
        f"(has({spec}.workerSelectors) ? {spec}.workerSelectors.map(s, {part}) : [])"
        for spec in ("self", "oldSelf")
    )
    return Rule(f"{new} == {old}", message="workerSelectors cannot be changed", field_path=".workerSelectors")


SELECTED_LABELS_ARE_FINAL = _selectors_keep("has(s.matchLabels) ? s.matchLabels : {}")
SELECTED_EXPRESSIONS_ARE_FINAL = _selectors_keep(
    "has(s.matchExpressions)"
    " ? s.matchExpressions.map(e, [[e.key, e.operator], has(e.values) ? e.values : []]) : []"
)
