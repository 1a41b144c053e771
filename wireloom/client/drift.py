"""Telling whether an apply must be sent again: its manifest has changed, or its fields have drifted.

Drift is measured from what the server answered, and never from the manifest, since a webhook may have
rewritten that.
"""

import hashlib
from functools import lru_cache
from typing import NamedTuple, Self

from ..model import sensitive
from ..model.kinds import Kind, type_name
from ..model.names import DOMAIN, digest
from ..model.objects import Object, key_of, name_of, version_of
from ..model.patching.managed_fields import Managers, applied_fields, entries_of, values_at
from ..model.patching.patches import contradicts
from .backend import ClusterBackend, fetch

# An annotation that stands in for a Receipt where sending the manifest again would undo a webhook's work.
APPLIED = f"{DOMAIN}/applied"


class Receipt(NamedTuple):
    """Digests of an apply and its answer. They go to Redis, so only `payload` covers secret values."""

    author: str = ""  # the object's UID, and the managers that wrote to it
    intent: str = ""  # the manifest
    content: str = ""  # all of the answer that an apply can change, for comparing with a cached object
    owned: str = ""  # just our fields of the answer, for comparing with one that has its managedFields
    payload: str = ""  # a sensitive manifest, if the answer differs from it and so cannot show it

    def __str__(self) -> str:
        return " ".join(self)

    @classmethod
    def parse(cls, note: str | None) -> Self:
        parts = (note or "").split(" ")
        return cls(*parts) if len(parts) == len(cls._fields) else cls()


def memo_slot(backend: ClusterBackend, kind: Kind, manifest: Object) -> str:
    return digest([backend.name, type_name(kind), name_of(manifest)])


class DriftCheck:
    """Compares one manifest and its object with the receipt of their last apply.

    `live` is the object with its managedFields, if the check has had to read that.
    """

    def __init__(
        self, backend: ClusterBackend, kind: Kind, manifest: Object, managers: Managers, *, force: bool
    ) -> None:
        self._backend = backend
        self._kind = kind
        self._manifest = manifest
        self._managers = managers
        self._force = force
        self._slot = memo_slot(backend, kind, manifest)
        self.live: Object | None = None

    def is_applied(self, cached: Object) -> bool:
        """Whether our fields are as the server answered when it was last given this manifest."""
        last, now = Receipt.parse(self._backend.memo.get(self._slot)), self._receipt(cached)
        if now._replace(owned="") == last._replace(owned=""):  # Nothing but the status has changed.
            self._backend.memo[self._slot] = str(last)
            return True
        if now.intent == last.intent or now.author != last.author or self._managers.superseded:
            self.live = self._read(cached)
        if not self.live or self._managers.handed_over(self.live, self._manifest):
            return False
        now = self._receipt(self.live)
        is_unmoved = bool(now.owned) and now._replace(content="") == last._replace(content="")
        if is_applied := is_unmoved or self._has_lasting_receipt(self.live):
            self.record(self.live)
        return is_applied

    def record(self, answer: Object) -> None:
        self._backend.memo[self._slot] = str(self._receipt(answer))

    def _has_lasting_receipt(self, live: Object) -> bool:
        stored = (live["metadata"].get("annotations") or {}).get(APPLIED)
        return bool(stored) and stored == lasting_receipt(self._manifest, live, self._managers.own)

    def _read(self, cached: Object) -> Object | None:
        """None if the object has since been deleted or replaced."""
        key = key_of(self._backend.name, cached)
        live = fetch(self._backend, self._kind, key.namespace, key.name)
        return live if live and live["metadata"].get("uid") == cached["metadata"].get("uid") else None

    def _receipt(self, obj: Object) -> Receipt:
        manifest, managers, metadata, payload = self._manifest, self._managers, obj["metadata"], ""
        owned: object = owned_values(obj, managers.own)
        if self._kind.sensitive:
            if contradicts(obj, manifest | {"metadata": {}}):
                payload = costly_digest(digest([manifest, metadata.get("uid")], 64))
            manifest = sensitive.blanked(manifest) | {"metadata": manifest["metadata"]}
            content: object = version_of(obj)
            owned = _outline(owned)
        else:
            parts = {name: part for name, part in obj.items() if name != "status" or name in manifest}
            content = parts | {"metadata": metadata | {"resourceVersion": None, "managedFields": None}}
        author = digest([metadata.get("uid"), managers.previous, managers.superseded], 6)
        return Receipt(
            author, digest([manifest, self._force]), digest(content), digest(owned) if owned else "", payload
        )


def owned_values(obj: Object, manager: str) -> Object:
    """Empty if `obj` has no managedFields."""
    fields = applied_fields(entries_of(obj), manager)
    values: Object = values_at(obj, fields) if fields else {}
    return values


def lasting_receipt(manifest: Object, obj: Object, manager: str) -> str:
    """The value of APPLIED, which `kubectl describe` shows even of a Secret."""
    return costly_digest(digest([manifest, obj["metadata"].get("uid"), owned_values(obj, manager)], 64))


@lru_cache(maxsize=4096)
def costly_digest(text: str) -> str:
    """It covers secrets, so each guess at one is made costly."""
    return hashlib.scrypt(text.encode(), salt=b"wireloom apply", n=2**12, r=8, p=1, dklen=10).hex()


def _outline(owned: object) -> list[object]:
    """The names of the fields alone. A step into a list holds its item's key or value."""
    parts = sorted(owned.items()) if isinstance(owned, dict) else ()
    return [[step if step.startswith("f:") else "", _outline(part)] for step, part in parts]
