"""The requests that an operator's declarations let it make."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from ..api.app import App
from ..api.controllers import ControllerSpec
from ..api.declarations import HOME, Write
from ..api.namespace_limit import NamespaceLimit, within
from ..api.rules import PolicyRule
from ..model.apply_sets.inventory import inventory_kind
from ..model.builtin_kinds import is_cluster_scoped, plural_of
from ..model.events import EVENT
from ..model.kinds import NAMESPACE, Kind, only_name
from ..model.typed.resources import KindLike, as_kind
from ..reconcile.finalizers.clean_up_binding import ROLE_BINDING, binding_name
from ..reconcile.finalizers.orphaning import WITNESS

READ = ("get", "list", "watch")
NON_RESOURCE = "/"  # The group of a Permission whose resource is a URL. No API group has this name.
# A websocket opens with a GET, and since Kubernetes 1.35 needs create as well.
_SUBRESOURCE_VERBS = {
    "status": ["patch"],
    "finalizers": ["update"],
    "log": ["get"],
    "exec": ["get", "create"],
    "portforward": ["get", "create"],
}


@dataclass(frozen=True, order=True)
class Permission:
    namespace: str  # empty for all, and for what has none
    group: str
    resource: str
    name: str  # empty for any
    verb: str


def allow(
    kind: Kind, verbs: Iterable[str], *, subresource: str = "", names: Sequence[str] = ()
) -> Iterator[Permission]:
    """As far as the kind is narrowed to namespaces."""
    resource = "/".join(filter(None, [plural_of(kind), subresource]))
    for namespace, verb, name in product(kind.namespaces or [""], verbs, names or [""]):
        is_nameless = verb == "create" and not subresource  # the name is in the body, which RBAC does not see
        yield Permission(namespace, kind.group, resource, "" if is_nameless else name, verb)


def in_namespaces(kind: Kind, namespaces: Sequence[str]) -> Kind:
    return Kind(kind.api_version, kind.kind, namespaces=namespaces, plural=kind.plural)


def of_operators(
    apps: Sequence[App], *, at_home: bool, installation: str, only: Sequence[str] = ()
) -> Iterator[Permission]:
    """`clusters=` places only a controller's keys: it may use its other kinds in any cluster.

    `only` has the namespaces of --only-namespace.
    """
    limit = NamespaceLimit(apps, only)
    controllers = [limit.controller(one) for app in apps for one in app._controllers]
    known = _Knowledge([kind for controller in controllers for kind in controller.declared])
    for controller in controllers:
        runs_here = at_home or controller.clusters is not HOME
        needed = _of_controller(controller, known, runs_here=runs_here)
        yield from (one for one in needed if not only or one.namespace in only)
        if controller.owns_any:
            yield from allow(inventory_kind(only), [*READ, "create", "patch", "delete"])
        if only:  # Outside those namespaces a controller only reads, and only what lies wholly there.
            for kind in controller.related:
                yield from allow(known.complete(kind), READ, names=only_name(kind))
        elif runs_here and controller.kind and controller.has_finalizers:
            yield from to_outlast_namespaces(known.complete(controller.kind), installation, at_home=at_home)
    for rule in (rule for app in apps for rule in app._rules):
        if rule.at_home if at_home else rule.in_members:
            yield from _of_rule(rule, only)


def of_handlers(
    apps: Sequence[App], *, with_optional: bool, only: Sequence[str] = ()
) -> Iterator[Permission]:
    """What admission handlers read. One may read in any cluster, wherever it is asked."""
    handlers = list(NamespaceLimit(apps, only).handlers(one for app in apps for one in app._handlers))
    declared = [kind for app in apps for one in app._controllers for kind in one.declared]
    known = _Knowledge([*declared, *(kind for one in handlers for kind in one.declared)])
    indexes = [index for app in apps for index in app._indexes]
    for handler in handlers:
        for kind in handler.cached(indexes):  # Watchers fill these whether or not the webhook role runs.
            yield from allow(known.complete(kind), READ, names=only_name(kind))
        if with_optional or not handler.optional:
            yield from allow(known.complete(handler.kind), ["get", "list"], names=only_name(handler.kind))


def _of_rule(rule: PolicyRule, only: Sequence[str]) -> Iterator[Permission]:
    namespaces = within(rule.namespaces, only) or rule.namespaces or [""]
    for parts in product(namespaces, rule.groups, rule.resources, rule.names or [""], rule.verbs):
        yield Permission(*parts)
    for url, verb in product(rule.urls, rule.verbs):
        yield Permission("", NON_RESOURCE, url, "", verb)


def to_outlast_namespaces(kind: Kind, installation: str, *, at_home: bool) -> Iterator[Permission]:
    """For a kind that gets our finalizers. Where a Role has this, `rbac.manifests` adds the binding."""
    if kind.namespaces:
        names = [binding_name(installation, at_home=at_home)]
        yield from allow(in_namespaces(ROLE_BINDING, kind.namespaces), ["get"], names=names)


class _Knowledge:
    """What one declaration says of a kind holds for the others too."""

    def __init__(self, declared: Sequence[KindLike]) -> None:
        kinds = list(map(as_kind, declared))
        self._plurals = {(kind.group, kind.kind): kind.plural for kind in kinds if kind.plural}
        self._unspaced = {(k.group, k.kind) for k in map(as_kind, filter(is_cluster_scoped, declared))}

    def complete(self, kind: Kind) -> Kind:
        plural = self._plurals.get((kind.group, kind.kind), "")
        namespaces = () if (kind.group, kind.kind) in self._unspaced else kind.namespaces
        return Kind(kind.api_version, kind.kind, namespaces=namespaces, plural=plural)

    def beside(self, kind: Kind, companion: Kind) -> Kind:
        """`companion`, in the namespaces where objects of `kind` have their Events and witnesses."""
        is_unspaced = (kind.group, kind.kind) in self._unspaced
        return in_namespaces(companion, ["default"] if is_unspaced else kind.namespaces)


def _of_controller(controller: ControllerSpec, known: _Knowledge, *, runs_here: bool) -> Iterator[Permission]:
    own = [controller.kind] if controller.kind and runs_here else []
    # The first of the changes is that of its own kind.
    changes = controller.changes[1:] if controller.kind and not runs_here else controller.changes
    read = [*own, *controller.related]
    for kind in read:
        yield from allow(known.complete(kind), READ, names=only_name(kind))
        # This tells a deleted namespace from a missing Role.
        if namespaces := known.complete(kind).namespaces:
            yield from allow(NAMESPACE, ["get"], names=namespaces)
    for write in changes:
        yield from _of_write(write, known.complete(write.kind), write.names or only_name(write.kind))
    for kind in [*read, *(write.kind for write in changes)]:
        yield from allow(known.beside(kind, EVENT), ["get", "create", "patch"])
    for kind in own if controller.has_children else ():
        yield from allow(known.beside(kind, WITNESS), ["get", "create", "delete"])
    if controller.has_children or any("create" in write.verbs for write in controller.writes):
        # For blockOwnerDeletion. A singleton has no object, so its children's owner is one that it reads.
        for owner in controller.reads if controller.singleton and controller.owns else own:
            yield from allow(known.complete(owner), ["update"], subresource="finalizers")


def _of_write(write: Write, kind: Kind, names: Sequence[str]) -> Iterator[Permission]:
    yield from allow(kind, write.verbs, names=names)
    if write.verbs or set(write.subresources) - {"log"}:
        yield from allow(kind, ["get"], names=names)  # A write or a stream reads its object first.
    for subresource in write.subresources:
        yield from allow(kind, _SUBRESOURCE_VERBS[subresource], subresource=subresource, names=names)
