"""The RBAC rules that an App declares beyond its derived roles."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from ..model.errors import UsageError
from ..model.kinds import namespace_names
from .declarations import HOME

_EXAMPLE = '{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["update"]}'
# By key: the pattern of each value in its list, and that pattern in words.
_LISTS = {
    "apiGroups": (r"\*|(?!v\d+((alpha|beta)\d+)?$)[-a-z0-9.]*", 'a group with no version, or "" for core'),
    "resources": (r"(\*|[-a-z0-9]+)(/[-\w:]+)?", 'a plural in lower case, such as "pods" or "pods/log"'),
    "resourceNames": (r"(?!\*$).+", "an object's name; leave resourceNames out to allow any"),
    "nonResourceURLs": (r"\*|/[^*\s]*\*?", 'a path, such as "/metrics" or "/logs/*"'),
    "verbs": (r"\*|[-a-z:]+", 'a verb in lower case, such as "update"'),
    "namespaces": (r"(?!\*$).+", "a namespace's name; leave namespaces out to allow all"),
}
_KEYS = (*_LISTS, "clusters")
STANDARD_VERBS = ("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")
_LOOK_ALIKES = ("updatepsa",)  # other projects' verbs that would pass for a misspelling: this is Rancher's
_VERBS = (*STANDARD_VERBS, "bind", "escalate", "impersonate", "use", "approve", "sign", "attest", "proxy")


@dataclass(frozen=True, kw_only=True)
class PolicyRule:
    """One of `App(rules=)`, checked. It has either `urls`, or `groups` and `resources`."""

    verbs: tuple[str, ...]
    groups: tuple[str, ...]
    resources: tuple[str, ...]
    names: tuple[str, ...]  # empty for any
    urls: tuple[str, ...]
    namespaces: tuple[str, ...]  # empty for the whole cluster
    at_home: bool
    in_members: bool


def policy_rules(rules: Iterable[Mapping[str, Any]]) -> tuple[PolicyRule, ...]:
    """An API server stores a misspelt rule without complaint, and it then grants nothing. So this refuses."""
    if isinstance(rules, str | Mapping) or not isinstance(rules, Iterable):
        raise UsageError(f"rules= takes a list of dicts, as in rules=[{_EXAMPLE}]")
    checked = []
    for number, rule in enumerate(rules):
        try:
            checked.append(_policy_rule(rule))
        except UsageError as error:
            raise UsageError(f"rules[{number}] of the App: {error}") from None
    return tuple(checked)


def _policy_rule(rule: object) -> PolicyRule:
    if not isinstance(rule, Mapping):
        raise UsageError(f"a rule is a dict such as {_EXAMPLE}, not {type(rule).__name__}")
    for key in rule:
        if key not in _KEYS:
            raise UsageError(f"it has the unknown key {key!r}: {_advice(str(key), _KEYS)}")
    lists = {key: _values(key, rule[key]) for key in _LISTS if key in rule}
    if "nonResourceURLs" in lists and (others := lists.keys() - {"nonResourceURLs", "verbs"}):
        raise UsageError(f"nonResourceURLs cannot go with {min(others)}: write two rules")
    for key in ("verbs",) if "nonResourceURLs" in lists else ("apiGroups", "resources", "verbs"):
        if key not in lists:
            raise UsageError(f"it has no {key}: write it like {_EXAMPLE}")
    for verb in lists["verbs"] if "resources" in lists else ():
        _check_verb(verb, lists["apiGroups"])
    clusters = "home" if rule.get("clusters") is HOME else rule.get("clusters")
    if clusters not in (None, "home", "members"):
        raise UsageError(f'clusters is "home" or "members", not {clusters!r}: leave it out for both')
    return PolicyRule(
        verbs=lists["verbs"],
        groups=lists.get("apiGroups", ()),
        resources=lists.get("resources", ()),
        names=lists.get("resourceNames", ()),
        urls=lists.get("nonResourceURLs", ()),
        namespaces=namespace_names(lists.get("namespaces", ())),
        at_home=clusters != "members",
        in_members=clusters != "home",
    )


def _values(key: str, given: object) -> tuple[str, ...]:
    if isinstance(given, str | Mapping) or not isinstance(given, Collection):
        raise UsageError(f"{key} takes a list: write [{given!r}]")
    if not given:  # To RBAC, an empty list of names means every name.
        raise UsageError(f"{key} is empty: give it a value")
    pattern, in_words = _LISTS[key]
    for value in given:
        if not (isinstance(value, str) and re.fullmatch(pattern, value)):
            raise UsageError(f"{key} has {value!r}, which is not {in_words}")
    return tuple(given)


def _check_verb(verb: str, groups: Iterable[str]) -> None:
    """Other projects check verbs of their own, and Kubernetes gives its rare ones a '-' or a ':'."""
    if verb in _VERBS or not verb.isalpha():
        return
    is_built_in = all(one != "*" and ("." not in one or one.endswith(".k8s.io")) for one in groups)
    if is_built_in or (verb not in _LOOK_ALIKES and get_close_matches(verb, STANDARD_VERBS, cutoff=0.75)):
        raise UsageError(f"{verb!r} is not a verb: {_advice(verb, _VERBS)}")


def _advice(word: str, known: Collection[str]) -> str:
    close = get_close_matches(word, known, n=1, cutoff=0.65)
    return f"write {close[0]!r}" if close else f"choose from {', '.join(known)}"
