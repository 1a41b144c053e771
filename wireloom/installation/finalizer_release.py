"""Taking an installation's finalizers off a cluster's objects, with no clean-up and no Redis."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from ..api.namespace_limit import within
from ..kube.client import KubeClient
from ..model.errors import Conflict, NotFound, NotServed, WireloomError
from ..model.kinds import Kind, kind_of, without_selectors
from ..model.names import DOMAIN
from ..model.objects import Object, name_of
from ..reconcile.finalizers.clean_up_binding import CleanUpBinding
from .lease_lock import FinalizerScope

_ATTEMPTS = 10


def limited(scope: FinalizerScope, only: Sequence[str]) -> list[FinalizerScope]:
    """The parts of a scope that --only-namespace includes."""
    if not only:
        return [scope]
    declared = [scope.namespace] if scope.namespace else []
    return [scope._replace(namespace=one) for one in within(declared, only)]


def objects_with_finalizer(
    api: KubeClient,
    controller: str,
    scope: FinalizerScope,
    *,
    installation: str,
    cluster: str,
    labels: Mapping[str, str],
) -> Iterator[Object]:
    """Those that have the scope's finalizer, unless an installation with other selectors may own it."""
    kind = without_selectors(Kind(scope.api_version, scope.kind, fields=scope.fields))
    with suppress(NotServed):
        for obj in api.list(kind, scope.namespace, fields=kind.fields):
            metadata = obj["metadata"]
            if scope.namespace and not metadata.get("namespace"):  # The kind is cluster-scoped.
                return
            managers = [entry.get("manager") for entry in metadata.get("managedFields") or ()]
            if scope.finalizer in (metadata.get("finalizers") or ()) and (
                scope.selects(cluster, dict(labels), obj) or f"{installation}-{controller}" in managers
            ):
                yield obj


def release(api: KubeClient, obj: Object, finalizer: str, *, manager: str) -> None:
    """The finalizer for remote children has an annotation of the same name, which goes with it."""
    strip(api, obj, finalizer, [finalizer] if finalizer.startswith(f"{DOMAIN}/") else [], manager=manager)


def release_bindings(
    api: KubeClient, scopes: Iterable[tuple[str, FinalizerScope]], *, installation: str, at_home: bool
) -> None:
    """Once the objects are released, release the clean-up bindings that their controllers protected."""
    for controller, namespace in {(controller, scope.namespace) for controller, scope in scopes}:
        if namespace:
            CleanUpBinding(api, installation, at_home, namespace, (controller,)).release()


def strip(api: KubeClient, obj: Object, finalizer: str, annotations: Sequence[str], *, manager: str) -> None:
    """A patch replaces the whole list of finalizers, so it names the version that it was made from."""
    where = (kind_of(obj), obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
    with suppress(NotFound):
        for _ in range(_ATTEMPTS):
            metadata = obj["metadata"]
            changes = {
                "resourceVersion": metadata["resourceVersion"],
                "finalizers": [one for one in metadata.get("finalizers") or () if one != finalizer],
                "annotations": dict.fromkeys(annotations),
            }
            try:
                api.patch(*where, {"metadata": changes}, manager=manager)
                return
            except Conflict:
                obj = api.get(*where)
        raise WireloomError(f"{obj['kind']} {name_of(obj)} keeps changing")
