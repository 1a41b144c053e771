"""Reading YAML or JSON that anybody may have written. No error here quotes the input."""

import re
from dataclasses import dataclass
from typing import Any

import orjson
import webencodings
import yaml

from ...model import bounded_yaml
from ...model.errors import WireloomError
from ...model.objects import Object

MAX_DEPTH = 20

_YAML = "tag:yaml.org,2002:"
_IMPLICIT_TAGS = {_YAML + name for name in ("null", "bool", "merge")}
_WRITTEN_TAGS = {None, *(_YAML + name for name in ("null", "str", "seq", "map"))}
_PASTING_FAULTS = {
    r"^```": "is a Markdown fence: remove it",
    r"^ *\t+ *[\w-]": "is indented with a tab: use spaces",
    "\N{NO-BREAK SPACE}": "has a no-break space: type a plain one",
}


class KubeconfigError(WireloomError):
    """A kubeconfig is malformed or refused. For one from a Secret, the message quotes none of it."""


@dataclass(frozen=True)
class Limits:
    """The most bytes and entries that a document may have. `bounded_yaml` says what an entry is."""

    size: int
    entries: int

    def error(self, what: str, cause: str) -> KubeconfigError:
        """The error for one of the causes of `bounded_yaml.OutOfBounds`."""
        problems = {
            "alias": "has a YAML alias of nothing, or of itself: write the value out",
            "characters": f"is larger than {self.size >> 20} MiB: keep only one context",
            "entries": f"has more than {self.entries:,} entries: keep only one context",
            "depth": f"is nested more than {MAX_DEPTH} deep: export it again",
        }
        return KubeconfigError(f"{what} {problems[cause]}")


IN_SECRET = Limits(size=1 << 20, entries=20_000)
IN_FILE = Limits(size=32 << 20, entries=500_000)


class _Loader(yaml.CSafeLoader):
    """libyaml, which kubectl's parser was ported from: PyYAML's own refuses tabs that kubectl takes.

    A kubeconfig has no numbers or dates, so a name or a password that looks like one stays text.
    """

    yaml_implicit_resolvers = {  # noqa: RUF012 - PyYAML's own class attribute
        first: [resolver for resolver in resolvers if resolver[0] in _IMPLICIT_TAGS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def parse_document(data: bytes, what: str, limits: Limits = IN_SECRET) -> Object:
    if len(data) > limits.size:
        raise limits.error(what, "characters")
    try:
        text, _ = webencodings.decode(data, "utf-8", errors="strict")
        document = _parse(text, what, limits)
    except UnicodeDecodeError:
        raise KubeconfigError(f"{what} is not UTF-8 text: save it as that") from None
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        raise KubeconfigError(f"{what} is not valid YAML or JSON{_diagnosis(text, error)}") from None
    if document is None:
        return {}
    if not isinstance(document, dict):
        raise KubeconfigError(f"{what} is not a mapping of fields: check that it is not base64-encoded twice")
    return document


def _diagnosis(text: str, error: Exception) -> str:
    for pattern, fault in _PASTING_FAULTS.items():
        if found := re.search(pattern, text, re.MULTILINE):
            line = text.count("\n", 0, found.start()) + 1
            return f", and line {line} {fault}"
    mark = getattr(error, "problem_mark", None)
    return f" (line {mark.line + 1}): export it again" if mark else ": export it again"


def _parse(text: str, what: str, limits: Limits) -> Any:
    try:
        document = orjson.loads(text)  # first, because JSON may be indented with tabs and YAML may not
    except orjson.JSONDecodeError:
        _check_yaml(text, what, limits)
        return next(yaml.load_all(text, _Loader), None)  # kubectl too reads only the first document
    _check_json(document, what, limits)
    return document


def _check_yaml(text: str, what: str, limits: Limits) -> None:
    """Refuse a first document that is out of bounds or has tags, before anything is built from it."""
    events = bounded_yaml.parse(
        text, max_entries=limits.entries, max_characters=limits.size, max_depth=MAX_DEPTH
    )
    try:
        for event in events:
            if isinstance(event, yaml.DocumentEndEvent):
                return
            if getattr(event, "tag", None) not in _WRITTEN_TAGS:
                raise KubeconfigError(f"{what} has a YAML tag: write plain values")
    except bounded_yaml.OutOfBounds as error:
        if error.cause == "characters" or (error.cause == "entries" and type(error.event) is yaml.AliasEvent):
            what += ", with its YAML aliases written out,"
        raise limits.error(what, error.cause) from None


def _check_json(document: Any, what: str, limits: Limits) -> None:
    level, depth, entries = [document], 0, 1
    while level := [value for value in level if isinstance(value, dict | list)]:
        level = [part for one in level for part in ((*one, *one.values()) if isinstance(one, dict) else one)]
        depth, entries = depth + 1, entries + len(level)
        if entries > limits.entries or depth > MAX_DEPTH:
            raise limits.error(what, "entries" if entries > limits.entries else "depth")
