"""Checking the manifests of a set before any is applied, since a mistake in one must not prune another."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ...client import payloads
from ...model.apply_sets.marks import identity_of
from ...model.errors import NotServed, UsageError
from ...model.kinds import CRD, Kind, kind_of, same_type
from ...model.names import is_children_finalizer
from ...model.objects import Object, trimmed
from ..run_backend import RunBackend

_SERVER_FIELDS = (
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "selfLink",
)
# On a copy of a stored object, these would have it collected, or never let it go.
_OF_THE_ORIGINAL = ("ownerReferences", "finalizers")
_WITH_CA_BUNDLES = ("admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io")


class Manifest(NamedTuple):
    kind: Kind  # sensitive if it is so anywhere
    body: Object
    has_own_crd: bool  # The set defines its kind, which the cluster may not serve yet.

    @property
    def namespace(self) -> str:
        return str(self.body["metadata"].get("namespace") or "")

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])

    def __str__(self) -> str:
        return f"{self.kind.kind} {f'{self.namespace}/{self.name}'.lstrip('/')}"


def checked_manifests(backend: RunBackend, given: Sequence[Object]) -> list[Manifest]:
    """Copies, as they are to be sent. Raises UsageError if any can never be applied."""
    bodies = [_body(backend, one, number) for number, one in enumerate(given)]
    crds = (one.get("spec") or {} for one in bodies if same_type(kind_of(one), CRD))
    scopes = {(spec.get("group"), (spec.get("names") or {}).get("kind")): spec.get("scope") for spec in crds}
    manifests = [_placed(backend, body, scopes.get(identity_of(body)[:2])) for body in bodies]
    counts = Counter(identity_of(one.body) for one in manifests)
    if repeated := next((one for one in manifests if counts[identity_of(one.body)] > 1), None):
        raise UsageError(f"apply_all was given {repeated} more than once: keep one")
    return manifests


def _body(backend: RunBackend, given: Object, number: int) -> Object:
    match given:
        case {"apiVersion": str(), "kind": str(), "metadata": {"name": str(name)}} if name:
            kind = backend.run.runtime.controller_registry.guarded(kind_of(given))
        case _:
            what = f", a {given['kind']}," if isinstance(given.get("kind"), str) else ""
            raise UsageError(f"manifest {number + 1}{what} needs apiVersion, kind and metadata.name, as text")
    body = trimmed(payloads.as_json(backend, kind, given, keep_nulls=False))
    metadata = body["metadata"]
    for field in "labels", "annotations":
        texts = metadata.get(field) or {}
        if not (isinstance(texts, dict) and all(isinstance(text, str) for text in texts.values())):
            raise UsageError(
                f"the {field} of {kind.kind} {name} must be names with text: put values in quotes"
            )
    for field in (*_SERVER_FIELDS, *(_OF_THE_ORIGINAL if metadata.get("uid") else ())):
        metadata.pop(field, None)
    for annotation in list(filter(is_children_finalizer, metadata.get("annotations") or ())):
        del metadata["annotations"][annotation]
    _drop_placeholders(kind, body)
    return body


def _drop_placeholders(kind: Kind, body: Object) -> None:
    """Published manifests have these for a controller to fill in. Taking them back would undo its work."""
    if kind.group == "rbac.authorization.k8s.io" and body.get("aggregationRule"):
        body.pop("rules", None)
    if kind.group in _WITH_CA_BUNDLES:
        match body:
            case {"webhooks": list(hooks)}:
                configs = [hook.get("clientConfig") for hook in hooks if isinstance(hook, dict)]
            case {"spec": {"conversion": {"webhook": {"clientConfig": config}}}} | {"spec": config}:
                configs = [config]
            case _:
                configs = []
        for config in configs:
            if isinstance(config, dict) and config.get("caBundle") in (None, "", "Cg=="):
                config.pop("caBundle", None)


def _placed(backend: RunBackend, body: Object, own_scope: str | None) -> Manifest:
    kind, metadata = kind_of(body), body["metadata"]
    is_namespaced = own_scope == "Namespaced" if own_scope else bool(metadata.get("namespace"))
    with suppress(NotServed):  # That is only this object's failure, once it is applied.
        resource = backend.resource(kind)
        is_namespaced = resource.namespaced
        if resource.has_status:
            body.pop("status", None)
    if not is_namespaced:
        metadata.pop("namespace", None)
    elif not (metadata.get("namespace") and isinstance(metadata["namespace"], str)):
        raise UsageError(f"{kind.kind} {metadata['name']} is namespaced: give it metadata.namespace")
    namespace, name = metadata.get("namespace", ""), metadata["name"]
    backend.run.declared_access.require_owned(kind, namespace)
    return Manifest(backend.permit(kind, ["create", "patch"], "", namespace, name), body, bool(own_scope))
