"""Label and field selectors, in the syntax of `kubectl`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from .errors import UsageError

_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DOMAIN_PART = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_LABEL = rf"(?:(?=[^/]{{1,253}}/){_DOMAIN_PART}(?:\.{_DOMAIN_PART})*/)?{_WORD}"
_VALUE = rf"\s*(?:{_WORD}\s*)?"
_EXISTS = re.compile(rf"(?P<op>!?)\s*(?P<key>{_LABEL})")
_EQUALS = re.compile(rf"(?P<key>{_LABEL})\s*(?P<op>==?|!=)(?P<values>{_VALUE})")
_IN_SET = re.compile(rf"(?P<key>{_LABEL})\s+(?P<op>in|notin)\s*\((?P<values>{_VALUE}(?:,{_VALUE})*)\)")
_COMPARES = re.compile(rf"(?P<key>{_LABEL})\s*(?P<op>[<>])\s*(?P<bound>[0-9]{{1,63}})")
_PARTS = ("matchLabels", "matchExpressions")
_OPERATORS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
}
_INTEGER_LIMIT = 2**63
_TERM = re.compile(r"(?:^|,)((?:[^,(]+|\([^()]*\)|\()*+)")  # up to the next comma outside brackets
_FIELD_TERM = re.compile(r"(?:\\.?|[^\\,])+")  # a backslash escapes a comma, an equals sign or itself
_FIELD = re.compile(r"\s*(?P<path>[\w.]+)\s*(?P<op>==?|!=)\s*(?P<value>(?:\\[\\,=]|[^\\=])*?)\s*")


@dataclass(frozen=True, slots=True)
class Requirement:
    """The label `key` has one of `values` (any value, if None), or it does not."""

    key: str
    values: frozenset[str] | None
    wanted: bool
    within: range | None = None  # for `<` and `>`, which only whole numbers pass

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.within is not None:
            value = labels.get(self.key, "")
            return value.isdecimal() and int(value) in self.within
        found = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return found == self.wanted


def selector_text(labels: str | Mapping[str, str] | None) -> str:
    """A selector string from either way of writing one."""
    if labels is None or isinstance(labels, str):
        return labels or ""
    if not isinstance(labels, Mapping):
        raise UsageError(f'a selector is on labels, as in "tier=gold" or a dict, and cannot be {labels!r}')
    return ",".join(f"{key}={value}" for key, value in sorted(labels.items()))


def text_of_label_selector(selector: Mapping[str, Any]) -> str:
    """From a LabelSelector, or from plain labels. As in Kubernetes, an empty one matches everything."""
    given = {name: part for name, part in selector.items() if part is not None}
    if selector.keys().isdisjoint(_PARTS) and not any(
        isinstance(one, Mapping | list) for one in given.values()
    ):
        given = {"matchLabels": selector}
    labels, expressions = given.pop("matchLabels", {}), given.pop("matchExpressions", [])
    if given or not (isinstance(labels, Mapping) and isinstance(expressions, list)):
        found = f", and not {min(map(str, given))!r}" if given else ""
        raise UsageError(f"a LabelSelector has a dict in matchLabels and a list in matchExpressions{found}")
    equalities = [{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()]
    return ",".join(map(_text_of_expression, [*equalities, *expressions]))


def _text_of_expression(expression: object) -> str:
    """Each part is checked by itself, so that none can change the meaning of the others."""
    fields = expression if isinstance(expression, Mapping) else {}
    key, operator, values = fields.get("key"), fields.get("operator"), fields.get("values") or []
    if not (isinstance(key, str) and re.fullmatch(_LABEL, key)):
        raise UsageError(f"{key!r} in a LabelSelector is not the key of a label")
    if not (isinstance(operator, str) and operator in _OPERATORS):
        raise UsageError(f"the operator for {key} is {operator!r}: choose from {', '.join(_OPERATORS)}")
    if not isinstance(values, list) or bool(values) != ("{values}" in _OPERATORS[operator]):
        raise UsageError(
            f"{operator} for {key}: In and NotIn need a list of values, and the others take none"
        )
    for value in values:
        if not (isinstance(value, str) and re.fullmatch(f"({_WORD})?", value)):
            advice = "" if isinstance(value, str) else ": put it in quotes"
            raise UsageError(f"{value!r} cannot be a value of the label {key}{advice}")
    return _OPERATORS[operator].format(key=key, values=",".join(values))


def both(selector: str, other: str) -> str:
    """The selector of what matches the two. Either may be empty."""
    return ",".join(filter(None, (selector, other)))


@lru_cache(maxsize=4096)
def parse_labels(selector: str) -> tuple[Requirement, ...]:
    if not selector.strip():
        return ()
    return tuple(_requirement(part.strip(), selector) for part in _TERM.findall(selector))


def labels_match(selector: str, labels: Mapping[str, str] | None) -> bool:
    return all(requirement.matches(labels or {}) for requirement in parse_labels(selector))


def _requirement(text: str, selector: str) -> Requirement:
    if found := _EXISTS.fullmatch(text):
        return Requirement(found["key"], None, wanted=not found["op"])
    if found := _EQUALS.fullmatch(text) or _IN_SET.fullmatch(text):
        values = frozenset(value.strip() for value in found["values"].split(","))
        return Requirement(found["key"], values, wanted=found["op"] not in ("!=", "notin"))
    if (found := _COMPARES.fullmatch(text)) and (bound := int(found["bound"])) < _INTEGER_LIMIT:
        within = range(bound) if found["op"] == "<" else range(bound + 1, _INTEGER_LIMIT)
        return Requirement(found["key"], None, wanted=True, within=within)
    raise UsageError(
        f"cannot read {text!r} in the label selector {selector!r}: "
        "write key=value, key!=value, key in (a,b), key notin (a,b), key or !key"
    )


@lru_cache(maxsize=256)
def parse_fields(selector: str) -> tuple[Requirement, ...]:
    requirements = []
    for part in filter(str.strip, _FIELD_TERM.findall(selector)):
        if not (found := _FIELD.fullmatch(part)):
            raise UsageError(
                f"cannot read {part!r} in the field selector {selector!r}: write path=value or path!=value"
            )
        value = re.sub(r"\\(.)", r"\1", found["value"])
        requirements.append(Requirement(found["path"], frozenset([value]), found["op"] != "!="))
    return tuple(requirements)


def fields_match(selector: str, obj: Mapping[str, Any]) -> bool:
    return all(
        bool(_spellings(obj, requirement.key) & (requirement.values or set())) == requirement.wanted
        for requirement in parse_fields(selector)
    )


def _spellings(obj: Mapping[str, Any], path: str) -> set[str]:
    value: Any = obj
    for step in path.split("."):
        value = value.get(step) if isinstance(value, Mapping) else None
    if value is None:  # JSON omits zero values, which selectors still see
        return {"", "false", "0"}
    return {str(value).lower() if isinstance(value, bool) else str(value)}
