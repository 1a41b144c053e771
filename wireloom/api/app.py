"""Where an operator declares its controllers, admission handlers and indexes."""

import dataclasses
import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeVar, Unpack, overload

from ..client.dependency import Dependency
from ..client.indexes import Index, Indexed
from ..fingerprints.functions import unwrapped
from ..model.builtin_kinds import is_cluster_scoped
from ..model.errors import UsageError
from ..model.kinds import Kind, namespace_names
from ..model.objects import Object
from ..model.selectors import selector_text
from ..model.typed.resources import KindLike, R, Resource, as_kind
from .admission.handlers import HandlerOptions, HandlerSpec
from .controllers import Controller, ControllerSpec, Reconciler, Watch
from .declarations import HOME, Home, Mapper, Write
from .fan_out import FanOut, Selector
from .rules import policy_rules

T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[[Any, Any], Any])


class App:
    """A set of controllers, admission handlers and indexes, to be given to `wireloom run`.

    Args:
        rules: RBAC rules to grant beyond those that follow from the controllers, as a Role has them. One
            holds in every cluster and namespace, unless it also has `"clusters": "home"` or `"members"`,
            or `"namespaces": [...]`.
    """

    def __init__(self, *, rules: Iterable[Mapping[str, Any]] = ()) -> None:
        self._rules = policy_rules(rules)
        self._controllers: list[ControllerSpec] = []
        self._handlers: list[HandlerSpec] = []
        self._cluster_scoped: set[tuple[str, str]] = set()  # each group and kind that is known to be so
        self._indexes: list[Index[Any]] = []
        self._dependencies: list[Dependency[Any]] = []

    def controller(
        self,
        kind: KindLike | None = None,
        *,
        name: str | None = None,
        previous_names: Iterable[str] = (),
        owns: Iterable[KindLike] = (),
        reads: Iterable[KindLike] = (),
        writes: Iterable[KindLike | Write] = (),
        watches: Iterable[tuple[KindLike, Mapper]] = (),
        clusters: str | Mapping[str, str] | Home | None = None,
        namespaces: Sequence[str] = (),
        labels: str | Mapping[str, str] | None = None,
        generation_only: bool = False,
        concurrency: int | None = None,
        timeout: float = 60,
        resync: float | None = None,
        singleton: Literal["cluster", "fleet", "departure"] | None = None,
        fan_out: Callable[[Any], Selector] | None = None,
        include_home: bool = False,
        withdraw: bool = True,
        staged: bool = True,
    ) -> Callable[[Reconciler], Controller]:
        """Declare that a function `(ctx, key)` reconciles each object of `kind`.

        Args:
            name: Names its queue, its tasks and its field manager. The default is the function's name.
            previous_names: Its earlier names, whose fields and finalizers it takes over.
            owns: Kinds that it makes with `owner=`. A change to such a child wakes its owner.
                `Kind.ANY` stands for those that are known only at run time.
            reads: Other kinds that it looks at. Whatever a run has read wakes that key.
            writes: Other kinds that it changes.
            watches: Pairs of a kind and a pure function from an object's key and body to the keys to wake.
            clusters: HOME, or a selector on the labels of kubeconfig Secrets. The default is all.
            namespaces: Watch `kind` only in these.
            labels: Reconcile only the objects that match this selector.
            generation_only: Let changes to its own object's status and metadata pass unnoticed.
            concurrency: The most keys that run at once, on all workers together.
            timeout: Seconds after which a run is abandoned, and retried.
            resync: Run each key at least this often, in seconds.
            singleton: Have no `kind`, and one key for each "cluster", for the "fleet", or for each
                "departure" of a cluster, to clean up in it while its Secret is being deleted.
            fan_out: A pure function from an object of the home cluster to a selector of clusters. Each of
                those has a key for that object, and `ctx` is that cluster.
            include_home: Let `fan_out` select the home cluster too.
            withdraw: Remove the children from a cluster that `fan_out` no longer selects.
            staged: Let an edit of a `fan_out` object reach the clusters by the stages of `--rollout-stage`.
        """
        own = None if kind is None else _narrowed(as_kind(kind, where="its first argument"), namespaces)
        owned, read = _listed("owns", owns), _listed("reads", reads)
        owns_any, owned = Kind.ANY in owned, tuple(one for one in owned if one is not Kind.ANY)
        _check_fan_out(fan_out, own, clusters, has_options=include_home or not (withdraw and staged))
        earlier = _listed("previous_names", previous_names)
        written = tuple(map(_as_write, _listed("writes", writes)))
        if singleton and namespaces:
            raise UsageError("a singleton has no object, so namespaces= does not apply: narrow its Kinds")
        if singleton == "fleet" and clusters is not None:
            raise UsageError("a fleet singleton runs in the home cluster, so clusters= does not apply")
        mappers = tuple(watches.items() if isinstance(watches, Mapping) else _listed("watches", watches))
        if not all(isinstance(pair, tuple) and len(pair) == 2 and callable(pair[1]) for pair in mappers):
            raise UsageError("watches= takes pairs, as in watches=[(NODE, keys_for_node)]")
        watched = tuple(Watch(as_kind(one, where="watches="), one, function) for one, function in mappers)
        declared = (
            None if fan_out else kind,
            *owned,
            *read,
            *(one.declared for one in watched),
            *(w._declared for w in written),
        )

        def register(function: Reconciler) -> Controller:
            called, fanned = name or str(getattr(unwrapped(function), "__name__", "")), None
            if fan_out and kind and own:
                fanned = FanOut(
                    controller=called,
                    previous_names=earlier,
                    kind=own,
                    declared=kind,
                    function=fan_out,
                    include_home=include_home,
                    withdraw=withdraw,
                    staged=staged,
                )
            spec = ControllerSpec(
                name=called,
                previous_names=earlier,
                function=function,
                kind=None if fanned else own,
                fan_out=fanned,
                owns_any=owns_any,
                owns=tuple(as_kind(one, where="owns=") for one in owned),
                reads=tuple(as_kind(one, where="reads=") for one in read),
                writes=written,
                watches=watched,
                declared=tuple(filter(None, declared)),
                clusters=HOME if clusters is HOME or singleton == "fleet" else selector_text(clusters),
                labels=selector_text(labels),
                generation_only=generation_only,
                concurrency=concurrency,
                timeout=timeout,
                resync=resync,
                singleton=singleton,
            )
            specs = [spec, spec.coordinator()] if fanned else [spec]
            self._controllers += specs
            self._note_scopes(one for each in specs for one in each.declared)
            return Controller(*specs)

        return register

    def _note_scopes(self, declared: Iterable[KindLike]) -> None:
        for kind in map(as_kind, filter(is_cluster_scoped, declared)):
            self._cluster_scoped.add((kind.group, kind.kind))

    def validate(self, kind: KindLike, **options: Unpack[HandlerOptions]) -> Callable[[Handler], Handler]:
        """Declare that a function `(ctx, request)` judges writes of `kind`. It raises Denied to refuse one.

        Its `ctx` is the cluster that asks, and only reads. The options are those of `HandlerOptions`.
        """
        return self._handler("validate", kind, options)

    def mutate(self, kind: KindLike, **options: Unpack[HandlerOptions]) -> Callable[[Handler], Handler]:
        """Declare that a function `(ctx, request)` may change each object of `kind` before it is stored.

        It returns the changed object, or None. In all else it is like `validate`.
        """
        return self._handler("mutate", kind, options)

    def enforce(self, kind: type[Resource], **options: Unpack[HandlerOptions]) -> None:
        """Refuse each write, also of the status, that would store an object which fails its model."""
        if not (isinstance(kind, type) and issubclass(kind, Resource)):
            raise UsageError(f"app.enforce takes a Resource, whose validators it runs, and not {kind!r}")
        defaults: HandlerOptions = {"name": "model", "subresources": ["status"]}
        # No handler of a Resource is called with an object that fails it.
        self.validate(kind, **defaults | options)(lambda ctx, request: None)

    def _handler(
        self, phase: Literal["validate", "mutate"], kind: KindLike, options: HandlerOptions
    ) -> Callable[[Handler], Handler]:
        if unknown := options.keys() - HandlerOptions.__optional_keys__:
            known = ", ".join(HandlerOptions.__annotations__)
            raise UsageError(f"app.{phase} has no option {min(unknown)}=: choose from {known}")
        own = as_kind(kind, where=f"app.{phase}")
        namespaces = tuple(_narrowed(own, options.get("namespaces", ())).namespaces)
        read, clusters = _listed("reads", options.get("reads", ())), options.get("clusters")

        def register(function: Handler) -> Handler:
            spec = HandlerSpec(
                phase=phase,
                name=options.get("name") or str(getattr(unwrapped(function), "__name__", "")),
                function=function,
                kind=own,
                namespaces=namespaces,
                reads=tuple(as_kind(one, where="reads=") for one in read),
                declared=(kind, *read),
                operations=_listed("operations", options.get("operations", ("CREATE", "UPDATE"))),
                subresources=_listed("subresources", options.get("subresources", ())),
                clusters=HOME if clusters is HOME else selector_text(clusters),
                labels=selector_text(options.get("labels")),
                failure_policy=options.get("failure_policy", "Fail"),
                timeout=options.get("timeout", 5),
                optional=options.get("optional", False),
            )
            self._handlers.append(spec)
            self._note_scopes(spec.declared)
            return function

        return register

    @overload
    def index(self, kind: Kind) -> Callable[[Callable[[Object], Indexed]], Index[Object]]: ...

    @overload
    def index(self, kind: type[R]) -> Callable[[Callable[[R], Indexed]], Index[R]]: ...

    def index(self, kind: KindLike) -> Callable[[Callable[[Any], Indexed]], Index[Any]]:
        """Declare a pure function from an object to the value, or values, that it can be looked up by."""
        as_kind(kind, where="@app.index")

        def register(function: Callable[[Any], Indexed]) -> Index[Any]:
            self._indexes.append(Index(kind, function))
            return self._indexes[-1]

        return register

    @overload
    def dependency(
        self, function: Callable[[], Iterator[T] | AsyncIterator[T] | Coroutine[Any, Any, T]]
    ) -> Dependency[T]: ...

    @overload
    def dependency(self, function: Callable[[], T]) -> Dependency[T]: ...

    def dependency(self, function: Callable[[], Any]) -> Dependency[Any]:
        """Declare a function, plain or async, that yields or returns something for `ctx.use`.

        Each process calls it when a run first needs it. What follows the `yield` runs as that process ends.
        """
        self._dependencies.append(Dependency(function))
        return self._dependencies[-1]


def _check_fan_out(function: object, kind: Kind | None, clusters: object, *, has_options: bool) -> None:
    if function is None:
        if has_options:
            raise UsageError("include_home=, withdraw= and staged= apply only with fan_out=")
    elif not callable(function):
        raise UsageError('fan_out= takes a function of the object, as in fan_out=lambda obj: "region=eu"')
    elif inspect.iscoroutinefunction(unwrapped(function)):
        raise UsageError("fan_out= takes a plain function, and not an async one")
    elif kind is None:
        raise UsageError("fan_out= needs the kind of the object at home, and a singleton has none")
    elif clusters is not None:
        raise UsageError("fan_out= selects the clusters, so clusters= does not apply")


def _listed(option: str, values: Iterable[Any]) -> tuple[Any, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise UsageError(f"{option}= takes a list: put its value in brackets")
    return tuple(values)


def _as_write(declared: KindLike | Write) -> Write:
    return declared if isinstance(declared, Write) else Write(declared, subresources=["status"])


def _narrowed(kind: Kind, namespaces: Sequence[str]) -> Kind:
    wanted = namespace_names(namespaces)
    if kind.namespaces and (outside := set(wanted) - set(kind.namespaces)):
        raise UsageError(f"namespaces= has {min(outside)!r}, which the Kind {kind} leaves out")
    return dataclasses.replace(kind, namespaces=wanted) if wanted else kind
