"""A run's writes to one cluster: declared, pinned to a UID, skipped if needless, and written through."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import orjson

from ..kube.client import KubeClient
from ..model import patches
from ..model.errors import AlreadyExists, Conflict, NotFound, UsageError
from ..model.keys import Key
from ..model.kinds import Kind, kind_of
from ..model.names import digest
from ..model.objects import Object, Patch, is_finished, is_terminating, trimmed
from ..store.reads import change_cause
from . import ownership, sensitive
from .caches import name_of
from .reading import Reading
from .run import Run, place

# No stored object has this version, and a server ignores the version of one that an apply creates.
_ONLY_IF_ABSENT = "1"


class Writing:
    def __init__(self, run: Run, cluster: str) -> None:
        self._run = run
        self._cluster = cluster
        self._reading = Reading(run, run.grants, cluster)

    def apply(self, manifest: Object, owner: Object | None, *, adopt: bool, force: bool) -> Object:
        kind, namespace, name = self._target(manifest, ["create", "patch"])
        manifest = self._prepared(kind, manifest, owner)
        guard = None if adopt else owner
        current = self._current(kind, namespace, name)
        try:
            return self._apply(kind, manifest, current, guard, force)
        except Conflict:
            # If the cache has not yet seen an object that exists, decide again with that object.
            if current or not guard or not (current := self._reading.get_live(kind, namespace, name)):
                raise
        return self._apply(kind, manifest, current, guard, force)

    def _apply(
        self, kind: Kind, manifest: Object, current: Object | None, guard: Object | None, force: bool
    ) -> Object:
        run, metadata = self._run, manifest["metadata"]
        if current and guard and not ownership.is_owned_by(current, guard):
            raise AlreadyExists(
                f"{kind.kind} {name_of(current).lstrip('/')} exists and does not belong to {guard['kind']} "
                f"{guard['metadata']['name']}: delete it, or pass adopt=True",
                code=409,
                reason="AlreadyExists",
            )
        slot = digest(place(self._cluster, kind, name_of(manifest)))
        intent = digest([sensitive.blanked(manifest) if kind.sensitive else manifest, metadata, force])
        last = run.memo.get(slot) or run.assignment.memo.get(slot)
        unchanged = current and last == f"{intent}@{current['metadata']['resourceVersion']}"
        if current and unchanged and (not kind.sensitive or sensitive.has_payload(current, manifest)):
            result = current
        else:
            result = self._send_apply(kind, manifest, current, only_new=bool(guard), force=force)
        run.memo[slot] = f"{intent}@{result['metadata']['resourceVersion']}"
        return result

    def _send_apply(
        self, kind: Kind, manifest: Object, current: Object | None, *, only_new: bool, force: bool
    ) -> Object:
        """With `only_new`, an object that `current` does not show is left alone."""
        pin = {"resourceVersion": _ONLY_IF_ABSENT} if only_new else {}
        body = {**manifest, "metadata": ({"uid": _uid(current)} if current else pin) | manifest["metadata"]}
        created = False

        def send(api: KubeClient, timeout: float) -> Object:
            nonlocal created
            obj, created = api.apply(
                body, manager=self._run.manager, force=force, sensitive=kind.sensitive, timeout=timeout
            )
            return obj

        return self._write(kind, send, lambda obj: created or _explained(manifest, current, obj))

    def dry_run(self, manifest: Object, owner: Object | None, *, force: bool) -> Object:
        kind, _, _ = self._target(manifest, ["create", "patch"])
        run, body = self._run, self._prepared(kind, manifest, owner)
        obj, _ = run.call(
            self._cluster,
            lambda api, timeout: api.apply(
                body,
                manager=run.manager,
                force=force,
                dry_run=True,
                sensitive=kind.sensitive,
                timeout=timeout,
            ),
        )
        return trimmed(obj)

    def create(self, manifest: Object, owner: Object | None) -> Object:
        kind, _, _ = self._target(manifest, ["create"], needs_name=False)
        manager, body = self._run.manager, self._prepared(kind, manifest, owner)
        return self._write(
            kind,
            lambda api, timeout: api.create(body, manager=manager, sensitive=kind.sensitive, timeout=timeout),
            lambda _: True,
        )

    def patch(self, obj: Object, patch: Patch, *, version: str, subresource: str = "") -> Object:
        kind, namespace, name = self._target(obj, ["patch"], subresource)
        patch = self._plain(kind, patch)
        current = self._current(kind, namespace, name)
        manager, uid = self._run.manager, _uid(obj) or _uid(current)
        if current and patches.changes_nothing(current, _pinned(patch, uid, version)):
            return current
        known = current["metadata"]["resourceVersion"] if current and uid == _uid(current) else None

        def send(version: str) -> Object:
            body = _pinned(patch, uid, version)
            return self._write(
                kind,
                lambda api, timeout: api.patch(
                    kind, namespace, name, body, manager=manager, subresource=subresource, timeout=timeout
                ),
                lambda result: version == known or _explained(patch, current, result),
            )

        if subresource and known and not version:
            # A custom kind's status ignores the UID. Without a version, the client must fetch one first.
            with suppress(Conflict):
                return send(known)
        return send(version)

    def delete(self, obj: Object, *, version: str, propagation: str) -> None:
        kind, namespace, name = self._target(obj, ["delete"])
        current = self._current(kind, namespace, name)
        uid = _uid(obj) or _uid(current)
        if current is None or (is_terminating(current) and uid == _uid(current)):
            return
        run, cluster, was_doubtful = self._run, self._cluster, self._run.doubtful
        left = None
        with suppress(NotFound):
            left = run.call(
                cluster,
                lambda api, timeout: api.delete(
                    kind, namespace, name, uid=uid, version=version, propagation=propagation, timeout=timeout
                ),
                writing=True,
            )
        if left and is_terminating(left) and not is_finished(left):
            run.learn(cluster, kind, [left])
        elif uid == _uid(current):
            self._pass_on(kind, current, deleted=True, forgive=True)
        run.doubtful = was_doubtful

    def _write(
        self, kind: Kind, send: Callable[[KubeClient, float], Object], is_all_ours: Callable[[Object], bool]
    ) -> Object:
        run, was_doubtful = self._run, self._run.doubtful
        result = trimmed(run.call(self._cluster, send, writing=True))
        deleted = is_finished(result)
        self._pass_on(kind, result, deleted=deleted, forgive=deleted or is_all_ours(result))
        run.doubtful = was_doubtful
        return run.note(self._cluster, kind, result)

    def _pass_on(self, kind: Kind, obj: Object, *, deleted: bool, forgive: bool) -> None:
        """Write through. If nobody else's change is mixed into this one, its echo need not wake the run."""
        for change in self._run.learn(self._cluster, kind, [obj], deleted=deleted):
            version = obj["metadata"]["resourceVersion"] if change.body else f"gone:{_uid(obj)}"
            if forgive:
                self._run.forgiven.append(change_cause(change.cache, self._cluster, change.name, version))

    def _target(
        self, obj: Object, verbs: Sequence[str], subresource: str = "", *, needs_name: bool = True
    ) -> tuple[Kind, str, str]:
        kind, metadata = kind_of(obj), obj.get("metadata")
        if not isinstance(metadata, Mapping) or (needs_name and not metadata.get("name")):
            raise UsageError(f"the {kind.kind} needs metadata.name")
        namespace, name = metadata.get("namespace") or "", metadata.get("name") or ""
        self._run.grants.check_write(kind, verbs, subresource, namespace, name)
        return self._run.runtime.catalog.guarded(kind), namespace, name

    def _current(self, kind: Kind, namespace: str, name: str) -> Object | None:
        """The object as this run knows it. Looking counts as a read."""
        run = self._run
        with suppress(KeyError):
            return run.last_seen(self._cluster, kind, f"{namespace}/{name}")
        if readable := run.grants.find(kind, namespace, at_home=self._cluster == run.runtime.home):
            return self._reading.get_declared(readable, namespace, name)[1]
        return self._reading.get_live(kind, namespace, name)

    def _prepared(self, kind: Kind, manifest: Object, owner: Object | None) -> Object:
        origins = self._run.origins
        body: Object = self._plain(kind, manifest)
        child = Key(self._cluster, body["metadata"].get("namespace") or "", "child")
        for reference in body["metadata"].get("ownerReferences") or ():
            if (origin := origins.get(reference.get("uid"))) and not ownership.can_refer(child, origin):
                raise UsageError(
                    f"an owner reference to {origin} would get the {kind.kind} deleted, since references "
                    "cannot cross namespaces or clusters: pass owner= instead"
                )
        if owner is None:
            return body
        owner_cluster = origins.get(_uid(owner), self._run.key).cluster
        return ownership.with_owner(body, self._cluster, owner, owner_cluster)

    def _plain(self, kind: Kind, body: Any) -> Any:
        """A copy in JSON's own types, so that it compares with what servers send."""
        try:
            plain = orjson.loads(orjson.dumps(body))
        except orjson.JSONEncodeError as error:
            raise UsageError(f"the {kind.kind} cannot be sent as JSON: {error}") from None
        if not isinstance(plain, dict | list):
            raise UsageError("a patch is a dict, to merge, or a list of JSON Patch operations")
        if kind.sensitive:
            parts = [plain] if isinstance(plain, dict) else [{"value": step.get("value")} for step in plain]
            self._run.secrets.update(value for part in parts for value in sensitive.payload(part))
        return plain


def _uid(obj: Object | None) -> str:
    return str((obj or {}).get("metadata", {}).get("uid") or "")


def _pinned(patch: Patch, uid: str, version: str) -> Patch:
    pins = {field: value for field, value in (("uid", uid), ("resourceVersion", version)) if value}
    if isinstance(patch, list):
        return [*({"op": "replace", "path": f"/metadata/{f}", "value": pins[f]} for f in pins), *patch]
    return {**patch, "metadata": pins | (patch.get("metadata") or {})}


def _explained(written: Patch, before: Object | None, after: Object) -> bool:
    return before is not None and isinstance(written, dict) and patches.explains(written, before, after)
