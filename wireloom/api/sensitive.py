"""The bodies of sensitive objects: kept in a worker's memory only, and out of its errors."""

import base64
import binascii
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import orjson

from ..model.objects import Object
from ..model.patches import changes_nothing

_CAPACITY = 1024
_SHORTEST_SECRET = 4  # hiding "1" or "on" would garble a message and protect nothing
_PUBLIC = ("apiVersion", "kind", "metadata", "type")


class Bodies:
    """The sensitive objects that were last used, each good for one version."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bodies: OrderedDict[tuple[str, str, str], tuple[str, bytes]] = OrderedDict()

    def get(self, cluster: str, stub: Object) -> Object | None:
        """The whole of an object whose metadata is known."""
        with self._lock:
            version, body = self._bodies.get(place := _place(cluster, stub), ("", b""))
            if version != stub["metadata"]["resourceVersion"]:
                return None
            self._bodies.move_to_end(place)
        whole: Object = orjson.loads(body)
        return whole

    def put(self, cluster: str, obj: Object) -> None:
        with self._lock:
            self._bodies[_place(cluster, obj)] = obj["metadata"]["resourceVersion"], orjson.dumps(obj)
            if len(self._bodies) > _CAPACITY:
                self._bodies.popitem(last=False)


def _place(cluster: str, obj: Object) -> tuple[str, str, str]:
    return cluster, obj["apiVersion"], obj["metadata"]["uid"]


def payload(obj: Mapping[str, Any]) -> list[str]:
    return list(_strings({name: part for name, part in obj.items() if name not in _PUBLIC}))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(part)


def redact(text: str, values: Iterable[str]) -> str:
    """`text` without those values: as they are, in or out of base64, quoted by Python, or line by line."""
    forms = {form for value in values for form in _forms(value) if len(form) >= _SHORTEST_SECRET}
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, "[redacted]")
    return text


def _forms(value: str) -> Iterator[str]:
    raw = value.encode(errors="replace")
    yield base64.b64encode(raw).decode()
    try:
        spellings = [raw, base64.b64decode(raw, validate=True)]
    except binascii.Error:
        spellings = [raw]
    for spelling in spellings:
        for part in (spelling.strip(), *(line.strip() for line in spelling.splitlines())):
            text = part.decode(errors="replace")
            yield from (text, repr(text)[1:-1], repr(part)[2:-1])


def blanked(value: Any) -> Any:
    """The structure alone. Even a hash of a payload would let a weak password be guessed."""
    if isinstance(value, Mapping):
        return {name: blanked(part) for name, part in value.items()}
    return [blanked(part) for part in value] if isinstance(value, list) else None


def has_payload(obj: Object, manifest: Object) -> bool:
    wanted = {name: part for name, part in manifest.items() if name not in ("metadata", "stringData")}
    if plain := manifest.get("stringData"):
        encoded = {name: base64.b64encode(str(text).encode()).decode() for name, text in plain.items()}
        wanted["data"] = {**(wanted.get("data") or {}), **encoded}
    return changes_nothing(obj, wanted)
