"""Which parts of a sensitive object are secret, and keeping those out of Redis and of errors."""

import base64
import binascii
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import orjson
from pydantic import BaseModel

from .objects import Object
from .typed.models import SECRETS

_SHORTEST_SECRET = 4  # hiding "1" or "on" would garble a message and protect nothing
_SHORTEST_PIECE = 12
_PUBLIC = ("apiVersion", "kind", "metadata", "type")
# Tools such as kopf, kapp and OpenShift copy a payload into an annotation, so only these count as public.
_PUBLIC_ANNOTATION = re.compile(
    r"wireloom\.io/(owner|cluster-scoped-owner|reconcile|managed-by|member-token|remove|removed|.+-children)"
    r"|kubernetes\.io/service-account\.(name|uid)"
    r"|meta\.helm\.sh/release-(name|namespace)"
    r"|argocd\.argoproj\.io/tracking-id"
    r"|cert-manager\.io/(certificate-name|issuer-(name|kind|group))"
)


def is_public_annotation(name: str) -> bool:
    return bool(_PUBLIC_ANNOTATION.fullmatch(name))


def stub_of(obj: Object) -> Object:
    """As much of a sensitive object as Redis may hold."""
    metadata = dict(obj["metadata"])
    annotations = metadata.pop("annotations", None) or {}
    if public := {name: value for name, value in annotations.items() if is_public_annotation(name)}:
        metadata["annotations"] = public
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": metadata}


def payload(obj: Mapping[str, Any], paths: Iterable[str] = ()) -> list[str]:
    """The strings under `paths` or, with none, all that are not public."""
    parts = [_at(obj, path.split(".")) for path in paths]
    return list(_strings(parts or {name: part for name, part in obj.items() if name not in _PUBLIC}))


def _at(value: Any, steps: list[str]) -> Any:
    if isinstance(value, list):
        return [_at(item, steps) for item in value]
    return _at(value.get(steps[0]), steps[1:]) if steps and isinstance(value, Mapping) else value


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(part)


def secrets_in(settings: Any) -> Iterator[str]:
    """The values of SecretStr and its like, at any depth."""
    if isinstance(settings, SECRETS):
        value = settings.get_secret_value()
        yield value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    elif isinstance(settings, BaseModel | Mapping):
        yield from secrets_in(list(dict(settings).values()))
    elif isinstance(settings, list | tuple | set | frozenset):
        for part in settings:
            yield from secrets_in(part)


def quotes(text: str, values: Collection[str]) -> bool:
    """Whether `text` holds any of those values, even if it is itself in base64."""
    readings = [text]
    with suppress(ValueError):
        readings.append(base64.b64decode(text, validate=True).decode())
    return any(redact(reading, values) != reading for reading in readings)


def redact(text: str, values: Iterable[str]) -> str:
    """`text` without those values, their lines and JSON strings, or any long piece of one.

    It knows them as they are, in and out of base64 (also of a longer text), and as Python quotes them.
    """
    forms = {form for value in values for form in _forms(value) if len(form) >= _SHORTEST_SECRET}
    if not forms:
        return text
    hidden, everything = [False] * len(text), "\0".join(forms)
    for start in range(len(text) - _SHORTEST_PIECE + 1):
        piece = text[start : start + _SHORTEST_PIECE]
        if len(piece.strip()) == _SHORTEST_PIECE and piece in everything:
            hidden[start : start + _SHORTEST_PIECE] = [True] * _SHORTEST_PIECE
    for form in (form for form in forms if form in text):
        for found in re.finditer(re.escape(form), text):
            hidden[found.start() : found.end()] = [True] * len(form)
    stretches = itertools.groupby(zip(hidden, text, strict=True), key=lambda pair: pair[0])
    return "".join("[redacted]" if hide else "".join(char for _, char in pairs) for hide, pairs in stretches)


def _forms(value: str) -> Iterator[str]:
    raw = value.encode(errors="replace")
    yield base64.b64encode(raw).decode()
    spellings = [raw]
    with suppress(binascii.Error):
        spellings.append(base64.b64decode(raw, validate=True))
    for spelling in spellings:
        parts = {spelling.strip(), *(line.strip() for line in spelling.splitlines())}
        with suppress(orjson.JSONDecodeError, RecursionError):
            parts.update(text.encode() for text in _strings(orjson.loads(spelling)))
        for part in parts:
            text = part.decode(errors="replace")
            yield from (text, repr(text)[1:-1], repr(part)[2:-1])
            if len(part) >= _SHORTEST_SECRET:
                yield from _within_base64(part)


def _within_base64(part: bytes) -> Iterator[str]:
    """The characters that `part` alone decides, wherever it starts: as the password in `user:password`."""
    for shift, mixed in enumerate((0, 2, 3)):
        encoded = base64.b64encode(bytes(shift) + part).decode()[mixed : (shift + len(part)) * 4 // 3]
        yield from (encoded, encoded.replace("+", "-").replace("/", "_"))


def blanked(value: Any) -> Any:
    """The structure alone. Even a hash of a payload would let a weak password be guessed."""
    if isinstance(value, Mapping):
        return {name: blanked(part) for name, part in value.items()}
    return [blanked(part) for part in value] if isinstance(value, list) else None
