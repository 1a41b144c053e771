"""Writes to one cluster: pinned to a UID, and skipped if needless."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from ..kube.failures import no_status
from ..kube.protocol import KubeWriter
from ..model import ownership
from ..model.errors import AlreadyExists, Conflict, NotFound, UsageError
from ..model.kinds import Kind, kind_of
from ..model.objects import (
    Object,
    Patch,
    is_finished,
    is_terminating,
    name_of,
    trimmed,
    version_of,
)
from ..model.patching import patches
from ..model.patching.managed_fields import Managers, creator
from ..model.typed import conditions
from ..model.typed.models import Model, to_json
from ..model.typed.official import OfficialModel
from . import drift, dropped_fields, payloads, write_limits
from .apply import Apply
from .backend import ClusterBackend, Written
from .dropped_fields import Loss

# No stored object has this version, and a server ignores the version of one that an apply creates.
_ONLY_IF_ABSENT = "1"
_ATTEMPTS = 10
_STATUS_ALONE = {"apiVersion", "kind", "metadata", "status"}


class Writer:
    """Carries out each kind of write on a backend, with its ownership checks and preconditions."""

    def __init__(self, backend: ClusterBackend) -> None:
        self._backend = backend

    def apply(
        self, manifest: Object, owner: Object | None, *, adopt: bool, force: bool, supersede: Sequence[str]
    ) -> Object:
        kind, namespace, name = self._target(manifest, ["patch"])
        if not (current := self._backend.current(kind, namespace, name)):
            self._target(manifest, ["create"])
        manifest, managers = (
            payloads.manifest_of(self._backend, kind, manifest, current),
            self._managers(supersede),
        )
        if owner and not (current and ownership.is_owned_by(current, owner)):
            memo, slot = self._backend.memo, drift.memo_slot(self._backend, kind, manifest)
            if not self._backend.may_add_child(owner, recheck=bool(current or memo.get(slot))):
                memo[slot] = "withheld"  # The next run then checks the owner again.
                return payloads.stand_in(manifest)
        manifest = payloads.with_owner(self._backend, kind, manifest, owner)
        attempt = partial(self._apply, kind, manifest, owner, managers, adopt=adopt, force=force)
        try:
            return attempt(current)
        except Conflict:
            # If the cache has not yet seen an object that exists, decide again with that object.
            if current or adopt or not owner:
                raise
            if not (current := self._backend.current(kind, namespace, name, live=True)):
                raise
        return attempt(current)

    def _apply(
        self,
        kind: Kind,
        manifest: Object,
        owner: Object | None,
        managers: Managers,
        current: Object | None,
        *,
        adopt: bool,
        force: bool,
    ) -> Object:
        guard = None if adopt else owner
        if current and guard and not ownership.is_owned_by(current, guard):
            raise AlreadyExists(
                f"{kind.kind} {name_of(current).lstrip('/')} exists and does not belong to {guard['kind']} "
                f"{guard['metadata']['name']}: delete it, or pass adopt=True",
                code=409,
                reason="AlreadyExists",
            )
        # The collector may just have orphaned the child of a terminating owner.
        if_unchanged = bool(owner and is_terminating(owner))
        return self.apply_over(
            kind, manifest, current, managers, force=force, only_new=bool(guard), if_unchanged=if_unchanged
        )

    def apply_over(
        self,
        kind: Kind,
        manifest: Object,
        current: Object | None,
        managers: Managers,
        *,
        force: bool,
        only_new: bool,
        if_unchanged: bool = False,
    ) -> Object:
        """For a caller that has checked the manifest, and that `current` is its to change."""
        check = drift.DriftCheck(self._backend, kind, manifest, managers, force=force)
        if current and check.is_applied(current):
            return current
        body = _pinned_manifest(manifest, current, only_new=only_new)
        if current and if_unchanged:
            body["metadata"].setdefault("resourceVersion", version_of(current))

        def send(api: KubeWriter, timeout: float) -> Written:
            request = Apply(api, kind, body, managers, force, timeout)
            obj, created = request.send(check.live)
            annotated = created and request.note_rewrite(manifest, obj)
            check.record(annotated or obj)
            if annotated:
                return _written(annotated, all_ours=False)
            return _written(obj, all_ours=created or _explained(manifest, current, trimmed(obj)))

        stored = self._backend.write(kind, name_of(manifest), send)
        if manifest.keys() == _STATUS_ALONE:  # In a whole manifest a status is only noise.
            dropped_fields.check_status(self._backend, stored, manifest, before=None)
        return stored

    def _managers(self, supersede: Sequence[str]) -> Managers:
        names = [supersede] if isinstance(supersede, str) else supersede
        if not isinstance(names, Collection) or not all(isinstance(name, str) and name for name in names):
            raise UsageError('supersede= takes the names of field managers, as in ["kubectl-create"]')
        return Managers(self._backend.manager, self._backend.previous_managers, tuple(sorted(names)))

    def dry_run(
        self, manifest: Object, owner: Object | None, *, force: bool, supersede: Sequence[str]
    ) -> Object:
        kind, _, _ = self._target(manifest, ["patch"])
        body = payloads.with_owner(
            self._backend, kind, payloads.manifest_of(self._backend, kind, manifest), owner, for_real=False
        )
        managers = self._managers(supersede)
        return trimmed(
            self._backend.call(
                lambda api, timeout: Apply(api, kind, body, managers, force, timeout).dry_run()
            )
        )

    def create(self, manifest: Object, owner: Object | None, *, allow_loss: bool) -> Object:
        kind, namespace, name = self._target(manifest, ["create"], needs_name=False)
        manifest = payloads.manifest_of(self._backend, kind, manifest)
        may_have_existed = not self._backend.is_first_miss(kind, namespace, name)
        if owner and not self._backend.may_add_child(owner, recheck=may_have_existed):
            return payloads.stand_in(manifest)
        manager, body = (
            creator(self._backend.manager),
            payloads.with_owner(self._backend, kind, manifest, owner),
        )

        def send(api: KubeWriter, timeout: float) -> Written:
            obj = api.create(
                body, manager=manager, strict=not allow_loss, sensitive=kind.sensitive, timeout=timeout
            )
            return _written(obj, all_ours=True)

        return self._backend.write(kind, f"{namespace}/{name}", send)

    def patch(
        self,
        obj: Object,
        patch: Patch | Model | OfficialModel,
        *,
        version: str,
        subresource: str = "",
        allow_loss: Loss = False,
    ) -> Object:
        kind, namespace, name = self._target(obj, ["patch"], subresource)
        if payloads.is_stand_in(obj):
            return obj
        plain: Patch = payloads.as_json(self._backend, kind, patch, keep_nulls=True)
        current = self._backend.current(kind, namespace, name)
        manager, uid = self._backend.manager, _uid(obj) or _uid(current)
        if current and patches.changes_nothing(current, _pinned(plain, uid, version)):
            return current
        known = version_of(current) if current and uid == _uid(current) else None

        def send_at(version: str) -> Object:
            dropped: set[str] = set()

            def send(api: KubeWriter, timeout: float) -> Written:
                body = _pinned(plain, uid, version)
                result = api.patch(
                    kind,
                    namespace,
                    name,
                    body,
                    manager=manager,
                    subresource=subresource,
                    dropped=dropped,
                    timeout=timeout,
                )
                return _written(
                    result, all_ours=version == known or _explained(plain, current, trimmed(result))
                )

            stored = self._backend.write(kind, f"{namespace}/{name}", send)
            if allow_loss is not True:
                dropped_fields.check(self._backend, stored, plain, dropped, allowed=allow_loss or ())
                if not subresource:
                    dropped_fields.check_status(self._backend, stored, plain, before=current)
            return stored

        if known and not version and (subresource or isinstance(plain, list)):
            # Only a version shows that a JSON Patch met no other change. And a custom kind's status ignores
            # the UID, so without a version the client must fetch one first.
            with suppress(Conflict):
                return send_at(known)
        return send_at(version)

    def patch_status(
        self,
        obj: Object,
        status: Object | Model | OfficialModel,
        updates: Sequence[conditions.Condition],
        *,
        version: str,
        allow_loss: bool,
    ) -> Object:
        kind, _, _ = self._target(obj, ["patch"], "status")
        # A status that is already right is not sent, and a plan would miss that no other ever could be.
        if (
            write_limits.current().dry_run_client
            and not (resource := self._backend.resource(kind)).has_status
        ):
            raise no_status(resource)
        fields = payloads.as_json(self._backend, kind, {"status": status}, keep_nulls=True)["status"]
        if not updates and not conditions.are_standard(fields.get("conditions")):
            return self.patch(
                obj, {"status": fields}, version=version, subresource="status", allow_loss=allow_loss
            )

        def with_conditions(current: Object) -> Object:
            generation = obj["metadata"].get("generation") or current["metadata"].get("generation", 0)
            present, now = conditions.conditions_in(current), datetime.now(UTC)
            if updates:
                result = conditions.merged(present, updates, generation=generation, now=now)
            else:
                result = conditions.completed(fields["conditions"], present, generation=generation, now=now)
            for entry in result:  # A condition's message often quotes an error, which may quote a secret.
                if entry not in present:
                    entry["message"] = self._backend.redact(entry["message"])
            return {"status": {**fields, "conditions": result}}

        if not updates:  # A whole list of conditions may replace only the one that it was made from.
            version = version or obj["metadata"].get("resourceVersion", "")
        given = [to_json(one, keep_nulls=False) for one in updates if isinstance(one, Model)]
        allowed = allow_loss or dropped_fields.filled_in(given or fields.get("conditions") or ())
        return self.revise(obj, with_conditions, version=version, subresource="status", allow_loss=allowed)

    def revise(
        self,
        obj: Object,
        patch_for: Callable[[Object], Object],
        *,
        version: str = "",
        subresource: str = "",
        allow_loss: Loss = False,
    ) -> Object:
        """Patch a list that others write too. It is replaced whole, so a conflict means a new patch."""
        kind, namespace, name = self._target(obj, ["patch"], subresource)
        if payloads.is_stand_in(obj):
            return obj
        for attempt in range(_ATTEMPTS):
            current = self._backend.current(kind, namespace, name, live=attempt > 0)
            if current is None or _uid(obj) not in ("", _uid(current)):
                raise Conflict(
                    f"{kind.kind} {name} has been deleted or replaced", code=409, reason="Conflict"
                )
            try:
                at = version or version_of(current)
                return self.patch(
                    current, patch_for(current), version=at, subresource=subresource, allow_loss=allow_loss
                )
            except Conflict:
                if version:
                    raise
        raise Conflict(f"{kind.kind} {name} keeps changing: try again later", code=409, reason="Conflict")

    def delete(self, obj: Object, *, version: str, propagation: str, counted: bool = False) -> None:
        """One that is `counted` against `--max-deletes` may be held, and is then not sent."""
        kind, namespace, name = self._target(obj, ["delete"])
        current = self._backend.current(kind, namespace, name)
        uid = _uid(obj) or _uid(current)
        if current is None or payloads.is_stand_in(obj) or (is_terminating(current) and uid == _uid(current)):
            return
        if counted and not self._backend.may_delete(kind, current if uid == _uid(current) else obj):
            return

        def send(api: KubeWriter, timeout: float) -> Written:
            with suppress(NotFound):
                left = api.delete(
                    kind, namespace, name, uid=uid, version=version, propagation=propagation, timeout=timeout
                )
                if left and is_terminating(left) and not is_finished(left):
                    return _written(left, all_ours=False)
            return Written(current, deleted=True, all_ours=True)

        self._backend.write(kind, f"{namespace}/{name}", send)

    def _target(
        self, obj: Object, verbs: Sequence[str], subresource: str = "", *, needs_name: bool = True
    ) -> tuple[Kind, str, str]:
        kind, metadata = kind_of(obj), obj.get("metadata")
        if not isinstance(metadata, Mapping) or (needs_name and not metadata.get("name")):
            raise UsageError(f"the {kind.kind} needs metadata.name")
        if (origin := self._backend.origin(_uid(obj))) and origin.cluster != self._backend.name:
            raise UsageError(
                f"{kind.kind} {origin} is not in cluster {self._backend.name}: "
                f"use ctx.cluster({origin.cluster!r}) to change it, or leave out its UID to make a copy"
            )
        namespace, name = metadata.get("namespace") or "", metadata.get("name") or ""
        return self._backend.permit(kind, verbs, subresource, namespace, name), namespace, name


def _written(obj: Object, *, all_ours: bool) -> Written:
    deleted = is_finished(obj)
    return Written(trimmed(obj), deleted=deleted, all_ours=all_ours or deleted)


def _uid(obj: Object | None) -> str:
    return str((obj or {}).get("metadata", {}).get("uid") or "")


def _pinned_manifest(manifest: Object, current: Object | None, *, only_new: bool) -> Object:
    """With `only_new`, an object that `current` does not show is left alone."""
    pin = {"resourceVersion": _ONLY_IF_ABSENT} if only_new else {}
    return manifest | {"metadata": ({"uid": _uid(current)} if current else pin) | manifest["metadata"]}


def _pinned(patch: Patch, uid: str, version: str) -> Patch:
    pins = {field: value for field, value in (("uid", uid), ("resourceVersion", version)) if value}
    if isinstance(patch, list):
        return [*({"op": "replace", "path": f"/metadata/{f}", "value": pins[f]} for f in pins), *patch]
    return {**patch, "metadata": pins | (patch.get("metadata") or {})}


def _explained(written: Patch, before: Object | None, after: Object) -> bool:
    return before is not None and isinstance(written, dict) and patches.explains(written, before, after)
