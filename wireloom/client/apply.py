"""The requests of one server-side apply, which first takes over the fields that are meant to be its own."""

import copy
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus
from typing import Any

from ..kube.protocol import KubeWriter
from ..model.errors import ApiError, Conflict
from ..model.kinds import Kind
from ..model.names import DOMAIN
from ..model.objects import Object, trimmed
from ..model.patching import patches
from ..model.patching.edits import difference
from ..model.patching.managed_fields import Managers, applied_fields, emptied, entries_of, without_leftovers
from . import drift

_ATTEMPTS = 10
# How an error says that an object became null: in the server's words, and in ours for a sensitive kind.
_NULL_FOR_OBJECT = ('must be of type object: "null"', "has the wrong type")
_PINS = ("uid", "resourceVersion")


@dataclass(frozen=True)
class Apply:
    """One server-side apply of `body`, which is the manifest with its preconditions.

    Unlike elsewhere, the objects here keep their managedFields.
    """

    api: KubeWriter
    kind: Kind
    body: Object
    managers: Managers
    force: bool
    timeout: float

    def send(self, live: Object | None) -> tuple[Object, bool]:
        """The answer, and whether the object was created. `live` is the object, if it has just been read."""
        if not (live and self.managers.handed_over(live, self.body)):
            try:
                answer, created = self._apply(self.body, force=self.force)
            except Conflict as conflict:
                if not self._may_force(conflict):
                    raise
            else:
                if self.managers.handed_over(answer, self.body):
                    answer = self._pinned_to(answer)._take_over(answer)
                return answer, created
        return self._take_over(live), False

    def dry_run(self) -> Object:
        answer, created = self._apply_over_our_own(self.body, dry_run=True)
        live = None if created else self._get()
        if live and (entries := self.managers.handed_over(live, self.body)):
            return after_hand_over(self.api, self.kind, live, answer, entries, self.managers.own)
        return answer

    def note_rewrite(self, manifest: Object, created: Object) -> Object | None:
        """Annotate an object that admission rewrote as it was created, and would not rewrite again."""
        manager = self.managers.own
        if not (owned := drift.owned_values(created, manager)) or not patches.contradicts(created, manifest):
            return None
        with suppress(ApiError):  # A refusal shows too that the manifest cannot be sent again.
            again, _ = self._apply(self._pinned_to(created).body, force=True, dry_run=True)
            if drift.owned_values(again, manager) == owned:
                return None
        receipt = {drift.APPLIED: drift.lasting_receipt(manifest, created, manager)}
        with suppress(ApiError):  # The receipt in Redis serves all the same.
            return self._patch(created, {"uid": created["metadata"]["uid"], "annotations": receipt}, DOMAIN)
        return None

    def _take_over(self, live: Object | None) -> Object:
        """Each step names the version of the one before, so that forcing takes no third manager's field."""
        metadata = self.body["metadata"]
        for _ in range(_ATTEMPTS):
            live = live or self._get()
            if any(metadata.get(pin) not in (None, live["metadata"].get(pin)) for pin in _PINS):
                break
            try:
                if entries := self.managers.handed_over(live, self.body):
                    live = self._patch(live, _pins(live) | {"managedFields": entries}, self.managers.own)
                return self._apply_over_our_own(self.body | {"metadata": metadata | _pins(live)})[0]
            except Conflict as conflict:
                if conflict.managers:
                    raise
                live = None
        message = f"{self.kind.kind} {metadata['name']} has changed or been replaced: try again"
        raise Conflict(message, code=409, reason="Conflict")

    def _apply_over_our_own(self, body: Object, **options: Any) -> tuple[Object, bool]:
        try:
            return self._apply(body, force=self.force, **options)
        except Conflict as conflict:
            if not self._may_force(conflict):
                raise
        return self._apply(body, force=True, **options)

    def _may_force(self, conflict: Conflict) -> bool:
        return bool(conflict.managers) and conflict.managers <= self.managers.yielding

    def _pinned_to(self, answer: Object) -> "Apply":
        """For a further step, since our own write has used up any version that the body named."""
        metadata = self.body["metadata"] | {"uid": answer["metadata"]["uid"]}
        metadata.pop("resourceVersion", None)
        return replace(self, body=self.body | {"metadata": metadata})

    def _apply(self, body: Object, **options: Any) -> tuple[Object, bool]:
        """When an apply takes the last field of a custom kind's object, a server makes that a null.

        It then refuses the null. A merge patch can empty the object, after which the apply goes through.
        """
        try:
            return self._request(body, **options)
        except ApiError as error:
            if not (error.code == HTTPStatus.UNPROCESSABLE_ENTITY and (patch := self._emptying(body, error))):
                raise
        send = partial(
            self.api.patch, self.kind, *_place(body), manager=self.managers.own, timeout=self.timeout
        )
        if options.get("dry_run"):  # No second step could build on it, so the patch carries the manifest.
            return send(_joined(body, patch), dry_run=True), False
        obj = send(patch)
        return self._request(body | {"metadata": body["metadata"] | _pins(obj)}, **options)

    def _emptying(self, body: Object, error: ApiError) -> Object:
        """The patch that empties the objects that `error` complains of, if there are any."""
        if not any(words in str(error) for words in _NULL_FOR_OBJECT):
            return {}
        live, patch = self._get(), Object()
        for path, removal in emptied(body, applied_fields(entries_of(live), self.managers.own)):
            if path in str(error):
                patch = _joined(patch, removal)
        pins = {pin: body["metadata"].get(pin) or value for pin, value in _pins(live).items()}
        return patch and patch | {"metadata": pins}

    def _request(self, body: Object, **options: Any) -> tuple[Object, bool]:
        return self.api.apply(
            body, manager=self.managers.own, sensitive=self.kind.sensitive, timeout=self.timeout, **options
        )

    def _get(self) -> Object:
        return self.api.get(self.kind, *_place(self.body), timeout=self.timeout)

    def _patch(self, obj: Object, metadata: Object, manager: str) -> Object:
        return self.api.patch(
            self.kind, *_place(obj), {"metadata": metadata}, manager=manager, timeout=self.timeout
        )


def after_hand_over(
    api: KubeWriter, kind: Kind, live: Object, answer: Object, entries: list[Object], manager: str
) -> Object:
    """Correct a dry run's `answer` for a hand-over to `entries`, which a dry run cannot store."""
    wanted = trimmed(without_leftovers(answer, entries, manager))
    patch = difference(trimmed(copy.deepcopy(live)), wanted)
    return api.patch(kind, *_place(live), patch, manager=manager, dry_run=True)


def _joined(one: Object, other: Object) -> Object:
    """Two merge patches as one."""
    both = (name for name, part in other.items() if isinstance(part, dict) and name in one)
    return one | other | {name: _joined(one[name], other[name]) for name in both}


def _place(obj: Object) -> tuple[str, str]:
    return obj["metadata"].get("namespace") or "", obj["metadata"]["name"]


def _pins(obj: Object) -> Object:
    return {pin: obj["metadata"][pin] for pin in _PINS}
