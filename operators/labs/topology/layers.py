"""containerlab's precedence: a node, then its group, then its kind, then the defaults."""

from collections.abc import Iterator, Mapping
from typing import Any

from .findings import Findings
from .schema import Body, NodeKind, NodeSettings

_NONE = NodeSettings()
_MERGED = ("env", "labels", "sysctls")
_JOINED = ("exec", "cap_add")


class Layers:
    """The sections that speak of one node, from the most general, each under its key in the file."""

    def __init__(self, body: Body, name: str, kinds: Mapping[str, NodeKind]) -> None:
        self.key = f"topology.nodes.{name}"
        node, defaults = body.nodes[name], body.defaults
        groups = [body.groups.get(one.group, _NONE) for one in (node, defaults)]
        written = next(filter(None, (one.kind for one in (node, *groups, defaults))), "")
        self.written_kind, self.kind = written, kinds.get(written.lower())
        spellings = [written, *(self.kind.names if self.kind else ())]
        kind = next((one for one in spellings if one in body.kinds), written)
        if self.kind and self.kind.passive:
            defaults = _NONE.model_copy(update={"labels": defaults.labels, "group": defaults.group})
        self.group = group = node.group or body.kinds.get(kind, _NONE).group or defaults.group
        self.sections = {
            "topology.defaults": defaults,
            f"topology.kinds.{kind}": body.kinds.get(kind, _NONE),
            f"topology.groups.{group}": body.groups.get(group, _NONE),
            self.key: node,
        }

    def each(self, field: str) -> Iterator[tuple[str, Any]]:
        """The key and the value of `field`, in each section that sets it."""
        for key, section in self.sections.items():
            if field in section.model_fields_set and (value := getattr(section, field)) not in ("", []):
                yield f"{key}.{field.replace('_', '-')}", value

    def key_of(self, field: str) -> str:
        """The key, in the file, of the value that wins."""
        return [f"{self.key}.{field.replace('_', '-')}", *(key for key, _ in self.each(field))][-1]

    def other(self, name: str) -> tuple[str, list[Any]]:
        """Where a key that NodeSettings lacks is last given, and its value or the items of all its lists."""
        key, values = "", list[Any]()
        for prefix, section in self.sections.items():
            if given := (section.model_extra or {}).get(name):
                key, values = f"{prefix}.{name}", [*values, *given] if isinstance(given, list) else [given]
        return key, values

    def flattened(self) -> NodeSettings:
        values: dict[str, Any] = {}
        for field in NodeSettings.model_fields:
            given = [value for _, value in self.each(field)]
            if field in _MERGED:
                values[field] = {name: text for value in given for name, text in value.items()}
            elif field in _JOINED:
                values[field] = [part for value in given for part in value if part]
            elif given:
                values[field] = given[-1]
        return _NONE.model_copy(update=values | {"kind": self.kind.name if self.kind else ""})


class NodeFindings:
    """Notes a finding about a field of one node, under the key of the value that wins."""

    def __init__(self, layers: Layers, findings: Findings) -> None:
        self._layers, self._findings = layers, findings

    def refuse(self, field: str, cause: str) -> None:
        self._findings.refuse(self._layers.key_of(field), cause)

    def refuse_if_new(self, field: str, cause: str) -> None:
        self._findings.refuse_if_new(self._layers.key_of(field), cause)

    def warn(self, field: str, cause: str) -> None:
        self._findings.warn(self._layers.key_of(field), cause)

    def warn_if_given(self, field: str, cause: str) -> None:
        for key, _ in self._layers.each(field):
            self._findings.warn(key, cause)
