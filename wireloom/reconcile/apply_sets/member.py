"""Applying one member of a set: whether the object is ours to write, and what a refusal means."""

import re
from contextlib import suppress
from http import HTTPStatus

from ...client.backend import fetch
from ...client.writer import Writer
from ...kube.causes import WEBHOOK_FAILURE
from ...model import ownership
from ...model.apply_sets import marks
from ...model.apply_sets.marks import ApplySet
from ...model.errors import AlreadyExists, ApiError, Conflict, NotFound, WireloomError
from ...model.names import shorten
from ...model.objects import Object, is_terminating
from ...model.patching.managed_fields import Managers, applied_fields, entries_of
from ..run_backend import RunBackend
from .manifests import Manifest

_IMMUTABLE = re.compile(r"immutable|(may not|cannot|can not) (be )?(change|update)|updates to \w+ spec")
_SET_MANAGER = "/set-"  # between a controller's field manager and a set's id


class NotYet(WireloomError):
    """The cluster will probably take the object in a moment."""


def apply_member(
    backend: RunBackend, apply_set: ApplySet, manifest: Manifest, owner: Object, *, adopt: bool
) -> Object:
    current = None

    def attempt(*, live: bool) -> Object:
        nonlocal current
        current = backend.current(manifest.kind, manifest.namespace, manifest.name, live=live)
        if current and not adopt:
            _require_ours(backend, apply_set, manifest, current, owner)
        if current and is_terminating(current):
            raise NotYet(f"{manifest} is being deleted, and is made again once it has gone")
        is_borrowed = marks.is_shareable(manifest.kind) and not adopt
        body = marks.noting_origin(manifest.body, current) if is_borrowed else manifest.body
        return _send(backend, apply_set, manifest._replace(body=body), current)

    try:
        with suppress(Conflict):  # The cache has not seen the object's creation or replacement.
            return attempt(live=False)
        return attempt(live=True)
    except ApiError as error:
        raise _explained(error, manifest, exists=current is not None) from None


def _require_ours(
    backend: RunBackend, apply_set: ApplySet, manifest: Manifest, current: Object, owner: Object
) -> None:
    if apply_set.has(current) or ownership.is_owned_by(current, owner):
        return
    other, mark = marks.owner_of(current), (current["metadata"].get("annotations") or {}).get(ownership.OWNER)
    if mark == apply_set.owner_mark:
        return
    if not other and (marks.is_shareable(manifest.kind) or _was_applied_by_us(backend, manifest)):
        return
    problem = (
        f"belongs to {other}: leave it out of one of the two" if other else "is someone else's: delete it"
    )
    raise AlreadyExists(
        f"{manifest} exists and {problem}, or pass adopt=True", code=409, reason="AlreadyExists"
    )


def _was_applied_by_us(backend: RunBackend, manifest: Manifest) -> bool:
    """So is an object that we have released, and one whose marks another writer has removed."""
    live = fetch(backend, manifest.kind, manifest.namespace, manifest.name)
    managers = (backend.manager, *backend.previous_managers)
    return not live or any(applied_fields(entries_of(live), manager) for manager in managers)


def _send(backend: RunBackend, apply_set: ApplySet, manifest: Manifest, current: Object | None) -> Object:
    def send(managers: Managers, *, force: bool) -> Object:
        body = apply_set.marked(manifest.body)
        return Writer(backend).apply_over(manifest.kind, body, current, managers, force=force, only_new=True)

    names = (backend.manager, *backend.previous_managers)
    if not marks.is_shareable(manifest.kind):
        return send(Managers(names[0], names[1:]), force=True)
    # Under one field manager, each set would remove the fields of the others.
    own, *earlier = (
        shorten(name, 100) + _SET_MANAGER + id for name, id in zip(names, apply_set.ids, strict=True)
    )
    managers = Managers(own, tuple(earlier))
    try:
        return send(managers, force=False)
    except Conflict as conflict:
        if not (current and conflict.managers):
            raise
        rivals = {one.rpartition(_SET_MANAGER)[2] for one in conflict.managers} & marks.sets_of(current)
        if rivals := rivals - set(apply_set.ids):
            mark = current["metadata"].get("annotations", {}).get(ownership.SET_PREFIX + min(rivals), "")
            advice = f"{manifest} is shared with {mark.partition(':')[2]}, which gives it other values"
            raise WireloomError(f"{advice}: make the two agree. {conflict}") from None
    return send(managers, force=True)


def _explained(error: ApiError, manifest: Manifest, *, exists: bool) -> WireloomError:
    if exists and error.code == HTTPStatus.UNPROCESSABLE_ENTITY and _IMMUTABLE.search(str(error)):
        advice = "undo the edit, give the object a new name, or delete it in the cluster to have it made anew"
        message = f"{manifest} has a field that cannot be changed: {advice}. {error}"
        return ApiError(message, code=error.code, reason=error.reason)
    is_starting = (
        error.code == HTTPStatus.SERVICE_UNAVAILABLE
        or (error.code == HTTPStatus.INTERNAL_SERVER_ERROR and WEBHOOK_FAILURE in str(error))
        or (error.code == HTTPStatus.NOT_FOUND and manifest.has_own_crd and not isinstance(error, NotFound))
    )
    return NotYet(str(error)) if is_starting else error
