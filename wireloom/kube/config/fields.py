"""Typed reading of a kubeconfig's mappings. Errors name fields, never values."""

import base64
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ...model.objects import Object
from .documents import KubeconfigError


@dataclass(frozen=True, repr=False)
class Fields:
    """Reads typed fields from one mapping of a kubeconfig. An empty or null field counts as absent."""

    title: str
    values: Object

    def __contains__(self, field: str) -> bool:
        return bool(self.values.get(field))

    def error(self, field: str, problem: str) -> KubeconfigError:
        return KubeconfigError(f"{self._name(field)} {problem}")

    def allow_only(self, fields: Collection[str]) -> None:
        if any(field not in fields and field in self for field in self.values):
            allowed = ", ".join(sorted(fields))
            raise KubeconfigError(f"{self.title} has an unknown field: keep only {allowed}")

    def only(self, fields: Collection[str]) -> Object:
        return {field: value for field, value in self.values.items() if field in fields and value}

    def text(self, field: str) -> str:
        return self._text(field, self.values.get(field) or "")

    def texts(self, field: str) -> tuple[str, ...]:
        return tuple(self._text(field, "" if value is None else value) for value in self._list(field))

    def flag(self, field: str) -> bool:
        value = self.values.get(field) or False
        if not isinstance(value, bool):
            raise self.error(field, "must be true or false, without quotes")
        return value

    def decoded(self, field: str) -> bytes:
        try:
            return base64.b64decode("".join(self.text(field).split()), validate=True)
        except ValueError:
            raise self.error(field, "is not base64: encode the PEM text") from None

    def child(self, field: str) -> "Fields":
        return self._child(field, self.values.get(field) or {})

    def children(self, field: str) -> list["Fields"]:
        return [self._child(f"{field}[]", value) for value in self._list(field) if value is not None]

    def _name(self, field: str) -> str:
        return f"{self.title}.{field}" if self.title else field

    def _text(self, field: str, value: Any) -> str:
        if not isinstance(value, str) or "\0" in value or value.encode(errors="replace").decode() != value:
            raise self.error(field, "must be text")
        return value

    def _list(self, field: str) -> list[Any]:
        values = self.values.get(field) or []
        if not isinstance(values, list):
            raise self.error(field, "must be a list")
        return values

    def _child(self, field: str, value: Any) -> "Fields":
        if not isinstance(value, dict):
            raise self.error(field, "must be a mapping")
        return Fields(self._name(field), value)


def select(files: list[Fields], context: str) -> tuple[Fields, Fields]:
    """The cluster and user of `context`, or of the current one. As in kubectl, the first of a name wins."""
    contexts = entries(files, "context")
    context = context or current_context(files)
    if context not in contexts:
        raise KubeconfigError("current-context names none of the contexts: set it to one of them")
    chosen, clusters, users = contexts[context], entries(files, "cluster"), entries(files, "user")
    if chosen.text("cluster") not in clusters:
        raise chosen.error("cluster", "names none of the clusters: add that cluster")
    if "user" in chosen and chosen.text("user") not in users:
        raise chosen.error("user", "names none of the users: add that user")
    return clusters[chosen.text("cluster")], users.get(chosen.text("user"), Fields("user", {}))


def current_context(files: list[Fields]) -> str:
    for file in files:
        if "current-context" in file:
            return file.text("current-context")
    names = list(entries(files, "context"))
    if not names:
        raise KubeconfigError("contexts is empty: give a whole kubeconfig, with a cluster, user and context")
    if len(names) > 1:
        raise KubeconfigError("current-context is not set and there are several contexts: set it")
    return names[0]


def entries(files: list[Fields], section: str) -> dict[str, Fields]:
    found: dict[str, Fields] = {}
    for file in files:
        for entry in file.children(f"{section}s"):
            found.setdefault(entry.text("name"), Fields(section, entry.child(section).values))
    return found
