"""A reconciler, and all that is declared about it."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, overload

from ..fingerprints.functions import code_fingerprint, function_fingerprint, is_async
from ..model import selectors
from ..model.builtin_kinds import is_built_in
from ..model.errors import UsageError
from ..model.keys import Key
from ..model.kinds import Kind, without_selectors
from ..model.names import children_finalizer, digest
from ..model.typed.resources import KindLike
from ..store.membership.registry import Member
from .declarations import HOME, Home, Mapper, Requeue, Write, why_uncallable
from .fan_out import FanOut, coordinator_of

if TYPE_CHECKING:  # Declaring an App must not import the HTTP client.
    from ..client.asynchronous.context import AsyncContext
    from ..client.context import Context

Reconciler: TypeAlias = (
    Callable[["Context", Key], Requeue | None] | Callable[["AsyncContext", Key], Awaitable[Requeue | None]]
)
CleanUp = TypeVar("CleanUp", bound=Reconciler)

_NAME = re.compile(r"[A-Za-z0-9_][-A-Za-z0-9_.]{0,62}")
_FINALIZER = re.compile(r"([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_KUBERNETES_FINALIZERS = ("foregroundDeletion", "kubernetes", "orphan")
_COORDINATOR_TIMEOUT = 60


def no_code(*_: object) -> Any:
    """In place of a function that only another process has."""
    raise AssertionError("this process lacks the operator's code")


@dataclass(frozen=True)
class Finalizer:
    name: str
    function: Reconciler
    on_deselection: bool = False


@dataclass(frozen=True)
class Watch:
    kind: Kind
    declared: KindLike
    function: Mapper

    @cached_property
    def fingerprint(self) -> str:
        return function_fingerprint(self.function, self.declared)

    @property
    def has_code(self) -> bool:
        return self.function is not no_code


@dataclass(eq=False, kw_only=True)
class ControllerSpec:
    """The arguments of `App.controller`, checked."""

    name: str
    previous_names: tuple[str, ...]
    function: Reconciler
    kind: Kind | None
    owns: tuple[Kind, ...]
    reads: tuple[Kind, ...]
    writes: tuple[Write, ...]
    watches: tuple[Watch, ...]
    declared: tuple[KindLike, ...]  # all those kinds as they were given, its own first
    clusters: str | Home
    labels: str
    generation_only: bool
    concurrency: int | None
    timeout: float
    resync: float | None
    singleton: Literal["cluster", "fleet", "departure"] | None
    owns_any: bool = False  # It has Kind.ANY in `owns=`.
    fan_out: FanOut | None = None
    finalizer: Finalizer | None = None
    is_async: bool = False  # Its reconciler and any finalizer are both async. An outline keeps this.
    settings_fingerprint: str = ""
    secret_settings: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise UsageError(
                f"{self.name!r} cannot name a controller: pass name= with letters, digits or -_."
            )
        _check_reconciler(self.function)
        if problem := self._problem():
            raise UsageError(f"controller {self.name}: {problem}")
        selectors.parse_labels(self.labels)
        if self.clusters is not HOME:
            selectors.parse_labels(self.clusters)

    def _problem(self) -> str | None:
        for name in self.previous_names:
            if not (isinstance(name, str) and _NAME.fullmatch(name)) or name == self.name:
                return f"previous_names= takes the other names that it has had, and {name!r} cannot be one"
        if self.singleton not in (None, "cluster", "fleet", "departure"):
            return f'singleton must be "cluster", "fleet" or "departure", not {self.singleton!r}'
        if (self.owner_kind is None) == (self.singleton is None):
            return "give either the kind that it reconciles or singleton="
        if self.singleton and self.owns_any:
            return "a singleton has no object to own the children of Kind.ANY: name their kinds"
        if self.singleton and (self.labels or self.generation_only):
            return "a singleton has no object, so labels and generation_only do not apply"
        for option in ("concurrency", "timeout", "resync"):
            value = getattr(self, option)
            if (value is not None or option == "timeout") and not (
                isinstance(value, int | float) and value > 0
            ):
                return f"{option} must be a number above 0, not {value!r}"
        return None

    @property
    def is_coordinator(self) -> bool:
        return self.fan_out is not None and self.kind is not None

    @property
    def is_delivery(self) -> bool:
        """Its keys are named after an object at home, so it has no `kind` in their own clusters."""
        return self.fan_out is not None and self.kind is None

    @property
    def owner_kind(self) -> Kind | None:
        """The kind of the object that a key is named after."""
        return self.fan_out.kind if self.fan_out else self.kind

    @property
    def has_children(self) -> bool:
        return bool(self.owns or self.owns_any or self.is_coordinator)

    @property
    def has_finalizers(self) -> bool:
        """Whether the objects of its `kind` may get any."""
        return self.kind is not None and (self.finalizer is not None or self.has_children)

    def coordinator(self) -> "ControllerSpec":
        """For the delivery controller of a fan-out. It never calls `function`, but shares its revisions."""
        assert self.fan_out
        return replace(
            self,
            name=self.fan_out.coordinator,
            previous_names=tuple(map(coordinator_of, self.previous_names)),
            kind=self.fan_out.kind,
            declared=(self.fan_out.declared,),
            clusters=HOME,
            owns=(),
            owns_any=False,
            reads=(),
            writes=(),
            watches=(),
            generation_only=False,
            concurrency=None,
            timeout=_COORDINATOR_TIMEOUT,
            resync=None,
        )

    @property
    def _functions(self) -> list[Reconciler]:
        return [self.function, *([self.finalizer.function] if self.finalizer else [])]

    @cached_property
    def async_functions(self) -> tuple[Reconciler, ...]:
        return tuple(filter(is_async, self._functions))

    @cached_property
    def related(self) -> tuple[Kind, ...]:
        """The kinds, beside its own, that are cached for it."""
        return (*self.owns, *self.reads, *(watch.kind for watch in self.watches))

    @cached_property
    def changes(self) -> tuple[Write, ...]:
        """All that it may write. Making or deleting objects of its own kind must be declared."""
        own = [Write(self.kind, verbs=["patch"], subresources=["status"])] if self.kind else []
        return (*own, *map(Write, self.owns), *self.writes)

    @cached_property
    def revision(self) -> str:
        options = (self.kind, self.related, self.writes, self.clusters, self.labels, self.resync)
        prints = [*map(code_fingerprint, self._functions), repr(options), self.settings_fingerprint]
        if fan_out := self.fan_out:
            choices = (
                fan_out.kind,
                fan_out.include_home,
                fan_out.withdraw,
                fan_out.staged,
                self.generation_only,
            )
            prints += [function_fingerprint(fan_out.function, fan_out.declared), repr(choices)]
        prints += ["Kind.ANY"] * self.owns_any
        return digest([*prints, self.cleans_up_on_deselection, self.previous_names])

    @property
    def cleans_up_on_deselection(self) -> bool:
        return self.finalizer is not None and self.finalizer.on_deselection

    @cached_property
    def widened_kind(self) -> Kind | None:
        """Its kind without the selectors, if an object can leave those with one of its finalizers on."""
        if not (self.kind and self.has_finalizers):
            return None
        widened = without_selectors(self.kind)
        return None if widened == self.kind else widened

    def runs_in(self, member: Member) -> bool:
        if self.clusters is HOME:
            return member.is_home
        if self.fan_out:
            return self.fan_out.include_home or not member.is_home
        return selectors.labels_match(self.clusters, member.labels)

    def selects(self, metadata: Mapping[str, Any]) -> bool:
        return not self.labels or selectors.labels_match(self.labels, metadata.get("labels"))

    def has_finalizer(self, metadata: Mapping[str, Any]) -> bool:
        """Whether the object has this controller's finalizer."""
        return self.finalizer is not None and self.finalizer.name in (metadata.get("finalizers") or ())

    @cached_property
    def children_finalizers(self) -> tuple[str, ...]:
        """The finalizer for its remote children, and then those of its earlier names."""
        return tuple(map(children_finalizer, self.declared_names))

    @property
    def declared_names(self) -> tuple[str, ...]:
        """Its name and its earlier ones. A coordinator has those of its fan-out."""
        if self.fan_out:
            return self.fan_out.controller, *self.fan_out.previous_names
        return self.name, *self.previous_names

    @property
    def finalizer_names(self) -> set[str]:
        return {*self.children_finalizers, *([self.finalizer.name] if self.finalizer else [])}

    def has_any_finalizer(self, metadata: Mapping[str, Any]) -> bool:
        return not self.finalizer_names.isdisjoint(metadata.get("finalizers") or ())

    def marks_on(self, metadata: Mapping[str, Any]) -> list[str]:
        """Its finalizers on an object, and its list of the clusters with children."""
        listed = (metadata.get("annotations") or {}).get(self.children_finalizers[0])
        return [*sorted(self.finalizer_names.intersection(metadata.get("finalizers") or ())), listed or ""]


class Controller:
    """What `@app.controller` makes of a function. Calling it calls the function."""

    def __init__(self, spec: ControllerSpec, coordinator: ControllerSpec | None = None) -> None:
        self._spec = spec
        self._coordinator = coordinator
        spec.is_async = is_async(spec.function)
        self.__doc__ = spec.function.__doc__

    @overload
    def __call__(self, ctx: "Context", key: Key) -> Requeue | None: ...

    @overload
    def __call__(self, ctx: "AsyncContext", key: Key) -> Awaitable[Requeue | None]: ...

    def __call__(self, ctx: Any, key: Key) -> Any:
        return self._spec.function(ctx, key)

    @property
    def name(self) -> str:
        return self._spec.name

    def finalizer(self, name: str, *, on_deselection: bool = False) -> Callable[[CleanUp], CleanUp]:
        """Declare what runs instead of the reconciler once an object is terminating.

        The finalizer is added before the first run. It goes when the function returns None.
        With `on_deselection` the function also runs for a live object, once it or its cluster has been
        outside the controller's selectors for `--removal-grace` seconds.
        With `fan_out=` it runs in each cluster, before the object's children are removed from that.
        """
        spec, kind = self._spec, self._spec.owner_kind
        if not (isinstance(name, str) and _FINALIZER.fullmatch(name)):
            raise UsageError(
                f'a finalizer needs a valid name, as in @{self.name}.finalizer("example.com/clean")'
            )
        if "/" not in name and (name in _KUBERNETES_FINALIZERS or (kind and is_built_in(kind))):
            raise UsageError(f'the finalizer {name} needs a domain, as in "example.com/{name}"')
        if spec.singleton or spec.finalizer:
            reason = "has no object" if spec.singleton else "already has one"
            raise UsageError(f"controller {self.name} cannot take the finalizer {name}: it {reason}")

        def register(function: CleanUp) -> CleanUp:
            _check_reconciler(function)
            spec.finalizer = Finalizer(name, function, on_deselection)
            spec.is_async &= is_async(function)
            if self._coordinator:
                self._coordinator.finalizer = spec.finalizer
            return function

        return register


def _check_reconciler(function: Reconciler) -> None:
    if problem := why_uncallable(function, "ctx", "key"):
        raise UsageError(f"{getattr(function, '__name__', repr(function))} {problem}")
