"""containerlab's precedence: a node, then its group, then its kind, then the defaults."""

from collections.abc import Iterator
from typing import Any

from .findings import Findings
from .model import SRLINUX
from .schema import Body, NodeSettings

_NONE = NodeSettings()
_OLD_KINDS = {"srl": SRLINUX}
_MERGED = ("env", "labels", "sysctls")
_JOINED = ("exec", "cap_add")


class Layers:
    """The sections that speak of one node, from the most general, each under its key in the file."""

    def __init__(self, body: Body, name: str, findings: Findings) -> None:
        self.key = f"topology.nodes.{name}"
        node, defaults = body.nodes[name], body.defaults
        groups = [body.groups.get(one.group, _NONE) for one in (node, defaults)]
        written = next(filter(None, (one.kind for one in (node, *groups, defaults))), "")
        self.kind = _OLD_KINDS.get(written, written)
        spellings = [written, self.kind, *(old for old, new in _OLD_KINDS.items() if new == self.kind)]
        kind = next((one for one in spellings if one in body.kinds), written)
        group = node.group or body.kinds.get(kind, _NONE).group or defaults.group
        if body.groups and group and group not in body.groups:  # with no groups, it is only a hint for graphs
            findings.warn(f"{self.key}.group", f"there is no group {group} to inherit from")
        self.sections = {
            "topology.defaults": defaults,
            f"topology.kinds.{kind}": body.kinds.get(kind, _NONE),
            f"topology.groups.{group}": body.groups.get(group, _NONE),
            self.key: node,
        }

    def each(self, field: str) -> Iterator[tuple[str, Any]]:
        """The key and the value, wherever it is given."""
        for key, section in self.sections.items():
            if field in section.model_fields_set and (value := getattr(section, field)) not in ("", []):
                yield f"{key}.{field.replace('_', '-')}", value

    def key_of(self, field: str) -> str:
        """Of the value that counts."""
        return [f"{self.key}.{field}", *(key for key, _ in self.each(field))][-1]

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
        return _NONE.model_copy(update=values | {"kind": self.kind})
