"""Which parts of a sensitive object are secret, and keeping those out of Redis."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from .kinds import Kind
from .objects import Object
from .typed.models import SECRETS

_SECRET = ("v1", "Secret")
_STUB = "wireloom.io/stub"
_PUBLIC = ("apiVersion", "kind", "metadata", "type")
# Tools such as kopf, kapp and OpenShift copy a payload into an annotation, so only these count as public.
_PUBLIC_ANNOTATION = re.compile(
    r"wireloom\.io/(owner|cluster-scoped-owner|reconcile|kinds|managed-by|member-token|remove|removed|.+-children)"
    r"|set\.wireloom\.io/[0-9a-f]+"
    r"|kubernetes\.io/service-account\.(name|uid)"
    r"|meta\.helm\.sh/release-(name|namespace)"
    r"|argocd\.argoproj\.io/tracking-id"
    r"|cert-manager\.io/(certificate-name|issuer-(name|kind|group))"
)


def is_public_annotation(name: str) -> bool:
    return bool(_PUBLIC_ANNOTATION.fullmatch(name))


def is_always_sensitive(kind: Kind) -> bool:
    return (kind.api_version, kind.kind) == _SECRET


def is_marked_stub(obj: Object) -> bool:
    return _STUB in obj


def unmarked(obj: Object) -> Object:
    return {name: part for name, part in obj.items() if name != _STUB}


def stub_of(obj: Object) -> Object:
    """As much of a sensitive object as Redis may hold.

    It is marked, unless it is a Secret's: a revision that does not call the kind sensitive may read it.
    """
    metadata = dict(obj["metadata"])
    annotations = metadata.pop("annotations", None) or {}
    if public := {name: value for name, value in annotations.items() if is_public_annotation(name)}:
        metadata["annotations"] = public
    stub = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": metadata}
    return stub if (obj["apiVersion"], obj["kind"]) == _SECRET else stub | {_STUB: True}


def payload(obj: Mapping[str, Any], paths: Iterable[str] = ()) -> list[str]:
    """The strings under `paths` or, with none, all that are not public."""
    parts = [_at(obj, path.split(".")) for path in paths]
    return list(strings_in(parts or {name: part for name, part in obj.items() if name not in _PUBLIC}))


def _at(value: Any, steps: list[str]) -> Any:
    if isinstance(value, list):
        return [_at(item, steps) for item in value]
    return _at(value.get(steps[0]), steps[1:]) if steps and isinstance(value, Mapping) else value


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from strings_in(part)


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


def blanked(value: Any) -> Any:
    """The structure alone. Even a hash of a payload would let a weak password be guessed."""
    if isinstance(value, Mapping):
        return {name: blanked(part) for name, part in value.items()}
    return [blanked(part) for part in value] if isinstance(value, list) else None
