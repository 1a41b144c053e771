"""Reading YAML or JSON that anybody may have written. No error here quotes the input."""

import codecs
from typing import Any

import orjson
import yaml

from ..model.errors import WireloomError
from ..model.objects import Object

MAX_BYTES = 256 << 10
MAX_DEPTH = 20
MAX_NODES = 10_000
MAX_ALIASES = 12  # merge keys copy what an alias names, so aliases of aliases grow exponentially

_KEPT_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "merge")}


class KubeconfigError(WireloomError):
    """A kubeconfig is malformed or refused. For one from a Secret, the message quotes none of it."""


class _Loader(yaml.SafeLoader):
    """A kubeconfig has no numbers or dates, so a name or a password that looks like one stays text."""

    yaml_implicit_resolvers = {  # noqa: RUF012 - PyYAML's own class attribute
        first: [resolver for resolver in resolvers if resolver[0] in _KEPT_TAGS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def parse_document(data: bytes, what: str, *, limited: bool = True) -> Object:
    if limited and len(data) > MAX_BYTES:
        raise KubeconfigError(f"{what} is larger than {MAX_BYTES >> 10} KiB: keep only one context")
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell writes
    try:
        document = _parse(data.decode("utf-16" if utf16 else "utf-8-sig"), what, limited)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" (line {mark.line + 1})" if mark else ""
        raise KubeconfigError(f"{what} is not valid YAML or JSON{place}: export it again") from None
    if document is None:
        return {}
    if not isinstance(document, dict):
        raise KubeconfigError(f"{what} is not a mapping of fields: check that it is not base64-encoded twice")
    return document


def _parse(text: str, what: str, limited: bool) -> Any:
    try:
        document = orjson.loads(text)  # first, because JSON may be indented with tabs and YAML may not
    except orjson.JSONDecodeError:
        if limited:
            _check_yaml(text, what)
        return yaml.load(text, _Loader)
    if limited:
        _check_json(document, what)
    return document


def _check_yaml(text: str, what: str) -> None:
    """Measure the document from the parser's events, before anything is built from it."""
    depth = aliases = 0
    for nodes, event in enumerate(yaml.parse(text, _Loader)):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        if getattr(event, "tag", None):
            raise KubeconfigError(f"{what} has a YAML tag: write plain values")
        if aliases > MAX_ALIASES:
            raise KubeconfigError(f"{what} has more than {MAX_ALIASES} YAML aliases: write the values out")
        _check_size(depth, nodes, what)


def _check_json(document: Any, what: str) -> None:
    level, depth, nodes = [document], 0, 0
    while level := [value for value in level if isinstance(value, dict | list)]:
        level = [child for value in level for child in (value.values() if isinstance(value, dict) else value)]
        depth, nodes = depth + 1, nodes + len(level)
        _check_size(depth, nodes, what)


def _check_size(depth: int, nodes: int, what: str) -> None:
    if depth > MAX_DEPTH:
        raise KubeconfigError(f"{what} is nested more than {MAX_DEPTH} deep: export it again")
    if nodes > MAX_NODES:
        raise KubeconfigError(f"{what} has too many entries: keep only one context")
