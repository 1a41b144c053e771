"""The writes that no handler is asked about. An API server works these out, so they hold with no webhook."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from ..api.admission.handlers import SYSTEM_NAMESPACES
from ..api.controllers import ControllerSpec
from ..fleet.lease_notes import USUAL_NAMESPACE, lease_namespace
from ..fleet.registration.secret_finalizer import FINALIZER
from ..kube.config.home import SERVICE_ACCOUNT
from ..model.kinds import Kind
from ..settings import FleetSettings

# The annotations that go with our finalizers: where an owner's children are, and whose a Secret is.
_IS_BOOKKEEPING = "k.matches('^wireloom[.]io/(.+-children|.+-[0-9a-f]{12}|managed-by|removed)$')"


def spared_namespaces(settings: FleetSettings, *, at_home: bool) -> list[str]:
    """Our own are where our account, our Leases and our Pods are."""
    spared = {*SYSTEM_NAMESPACES, USUAL_NAMESPACE}
    if at_home:
        spared.add(lease_namespace(settings))
        with suppress(OSError):
            spared.add((SERVICE_ACCOUNT / "namespace").read_text().strip())
    return sorted(spared)


def own_finalizers(kind: Kind, controllers: Iterable[ControllerSpec]) -> set[str]:
    """Those that the runtime may put on an object of that kind."""
    wanted = kind.group, kind.kind
    owners = (one for one in controllers if one.kind and (one.kind.group, one.kind.kind) == wanted)
    names = {name for one in owners if one.has_finalizers for name in one.finalizer_names}
    return names | {FINALIZER} if wanted == ("", "Secret") else names


def is_about_finalizers(own: Collection[str]) -> str:
    """CEL for a write that removes any finalizer, or adds one of our `own`, with which a run begins.

    Unless the object is being deleted, the write may change nothing else, or any edit could pass with it.
    """
    old, new = _field("oldObject", "finalizers", "[]"), _field("object", "finalizers", "[]")
    removes_one = f"{old}.exists(f, !(f in {new}))"
    changes_nothing_else = [
        f"({old} != {new} || !{_is_unchanged('annotations', '{}')})",
        f"{new}.all(f, f in {old} || f in {sorted(own) or ['']})",
        _is_unchanged("labels", "{}"),
        _is_unchanged("ownerReferences", "[]"),
        _agree(
            _field("object", "annotations", "{}"), _field("oldObject", "annotations", "{}"), _IS_BOOKKEEPING
        ),
        _agree("object", "oldObject", "k == 'metadata'"),
    ]
    lets_it_go = f"has(oldObject.metadata.deletionTimestamp) && {removes_one}"
    return f"request.operation == 'UPDATE' && (({lets_it_go}) || ({' && '.join(changes_nothing_else)}))"


def _field(obj: str, name: str, empty: str) -> str:
    return f"(has({obj}.metadata.{name}) ? {obj}.metadata.{name} : {empty})"


def _is_unchanged(name: str, empty: str) -> str:
    return f"({_field('object', name, empty)} == {_field('oldObject', name, empty)})"


def _agree(new: str, old: str, unless: str) -> str:
    """CEL for: two maps are the same, apart from the keys `k` for which `unless` holds."""
    loses_none = f"{old}.all(k, {unless} || k in {new})"
    return f"{new}.all(k, {unless} || (k in {old} && {new}[k] == {old}[k])) && {loses_none}"
