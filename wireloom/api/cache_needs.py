"""What a revision needs of the caches, as data, so that a watcher with other code can keep them for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..model.kinds import Kind, same_type
from .cache_plan import CachePlan
from .controllers import ControllerSpec, Finalizer, Watch, no_code
from .declarations import HOME
from .fan_out import FanOut


@dataclass(frozen=True)
class WatchNeeds:
    kind: Kind
    fingerprint: str

    def stand_in(self, at_hand: Sequence[Watch]) -> Watch:
        same = (
            one for one in at_hand if one.fingerprint == self.fingerprint and same_type(one.kind, self.kind)
        )
        watch = replace(next(same, Watch(self.kind, self.kind, no_code)), kind=self.kind)
        vars(watch)["fingerprint"] = self.fingerprint
        return watch


@dataclass(frozen=True)
class FanOutNeeds:
    controller: str
    previous_names: tuple[str, ...]
    kind: Kind
    include_home: bool

    @classmethod
    def of(cls, fan_out: FanOut) -> "FanOutNeeds":
        return cls(fan_out.controller, fan_out.previous_names, fan_out.kind, fan_out.include_home)

    def stand_in(self) -> FanOut:
        return FanOut(**vars(self), declared=self.kind, function=no_code, withdraw=False, staged=False)


@dataclass(frozen=True, kw_only=True)
class ControllerNeeds:
    """The parts of a ControllerSpec that say what is cached for it, and what wakes its keys."""

    name: str
    revision: str
    previous_names: tuple[str, ...] = ()
    kind: Kind | None = None
    owns: tuple[Kind, ...] = ()
    owns_any: bool = False
    reads: tuple[Kind, ...] = ()
    watches: tuple[WatchNeeds, ...] = ()
    clusters: str | None = None  # None stands for HOME.
    labels: str = ""
    generation_only: bool = False
    singleton: Literal["cluster", "fleet", "departure"] | None = None
    fan_out: FanOutNeeds | None = None
    finalizer: str = ""
    on_deselection: bool = False

    @classmethod
    def of(cls, spec: ControllerSpec, revision: str) -> "ControllerNeeds":
        return cls(
            name=spec.name,
            revision=revision,
            previous_names=spec.previous_names,
            kind=spec.kind,
            owns=spec.owns,
            owns_any=spec.owns_any,
            reads=spec.reads,
            watches=tuple(WatchNeeds(watch.kind, watch.fingerprint) for watch in spec.watches),
            clusters=None if spec.clusters is HOME else spec.clusters,
            labels=spec.labels,
            generation_only=spec.generation_only,
            singleton=spec.singleton,
            fan_out=FanOutNeeds.of(spec.fan_out) if spec.fan_out else None,
            finalizer=spec.finalizer.name if spec.finalizer else "",
            on_deselection=spec.cleans_up_on_deselection,
        )

    def stand_in(self, at_hand: Sequence[Watch]) -> ControllerSpec:
        """A controller that can be routed and not run. It has only the mappers that are `at_hand`."""
        spec = ControllerSpec(
            name=self.name,
            previous_names=self.previous_names,
            function=no_code,
            kind=self.kind,
            owns=self.owns,
            owns_any=self.owns_any,
            reads=self.reads,
            writes=(),
            watches=tuple(one.stand_in(at_hand) for one in self.watches),
            declared=(),
            clusters=HOME if self.clusters is None else self.clusters,
            labels=self.labels,
            generation_only=self.generation_only,
            concurrency=None,
            timeout=1,
            resync=None,
            singleton=self.singleton,
            fan_out=self.fan_out.stand_in() if self.fan_out else None,
            finalizer=Finalizer(self.finalizer, no_code, self.on_deselection) if self.finalizer else None,
        )
        vars(spec)["revision"] = self.revision
        return spec


@dataclass(frozen=True, kw_only=True)
class CacheNeeds:
    """A worker's Demand without its code. It is a record, which watchers of other releases read."""

    controllers: tuple[ControllerNeeds, ...] = ()
    sensitive: tuple[Kind, ...] = ()
    shared: tuple[Kind, ...] = ()
    children_by_namespace: tuple[bool, ...] = ()

    @classmethod
    def of(cls, plan: CachePlan, revisions: Mapping[str, str]) -> "CacheNeeds":
        """`revisions` are those of the worker's heartbeat, by controller. A watcher has none."""
        demand = plan.demand
        return cls(
            controllers=tuple(ControllerNeeds.of(c, revisions.get(c.name, "")) for c in demand.controllers),
            sensitive=tuple(demand.sensitive),
            shared=tuple(demand.always_on.shared),
            children_by_namespace=tuple(demand.children_by_namespace),
        )


def joint_plan(own: CachePlan, others: Sequence[CacheNeeds]) -> CachePlan:
    """The caches that serve a process's `own` controllers and those of all the `others` at once."""
    demand = own.demand
    sensitive = [*demand.sensitive, *(kind for needs in others for kind in needs.sensitive)]
    # Functions that were written for whole objects would go wrong on their metadata.
    withheld = set(map(_type_of, sensitive)) - set(map(_type_of, demand.sensitive))
    mappers = [one for c in demand.controllers for one in c.watches if _type_of(one.kind) not in withheld]
    needs = [controller for one in (CacheNeeds.of(own, {}), *others) for controller in one.controllers]
    layouts = [*demand.children_by_namespace, *(way for one in others for way in one.children_by_namespace)]
    return CachePlan(
        replace(
            demand,
            controllers=[one.stand_in(mappers) for one in dict.fromkeys(needs)],
            indexes=[index for index in demand.indexes if _type_of(index._kind) not in withheld],
            sensitive=sensitive,
            children_by_namespace=list(dict.fromkeys(layouts)),
            shared_by_others=[kind for one in others for kind in one.shared],
        )
    )


def _type_of(kind: Kind) -> tuple[str, str]:
    return kind.group, kind.kind
