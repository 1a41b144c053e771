"""What a reconciler is given to read and write with."""

import builtins
import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeVar

from ..model import selectors
from ..model.errors import UsageError
from ..model.keys import Key
from ..model.kinds import Kind
from ..model.objects import Object
from ..model.typed.resources import ObjectLike, Resource, as_object
from .backend import FleetBackend
from .base import ClientBase, Labels, SetAside, checked_owner, valid_matches
from .dependency import Dependency
from .indexes import Index

T = TypeVar("T")

# Runs that have stalled past their turns would all call at once, so they take new ones, but not for ever.
TURNS_TRIED = 4


@dataclass(frozen=True, kw_only=True)
class ClusterInfo:
    """A registered cluster. One that is not `ready` is still a member, and keeps its cached objects."""

    name: str
    labels: Mapping[str, str]
    ready: bool


class RunServices(Protocol):
    """What a `Context` needs of its run that concerns no cluster."""

    @property
    def read_only(self) -> bool: ...

    def use(self, dependency: Dependency[T]) -> T: ...

    def await_turn(self, name: str, per_second: float) -> float:
        """Returns until when the turn may be used, on the monotonic clock."""


class Cluster(ClientBase):
    """Reads and writes in one cluster, for one run.

    Whatever is read, found or not, wakes the key when it changes. A read that cannot be answered yet
    ends the run, which starts again when it can be.
    """

    _backend: FleetBackend

    @property
    def name(self) -> str:
        return self._backend.name

    def apply_all(
        self,
        manifests: Iterable[ObjectLike | None],
        *,
        owner: ObjectLike,
        adopt: bool = False,
        allow_empty: bool = False,
    ) -> builtins.list[Object]:
        """Apply a set of objects in a safe order, take back edited fields, and prune what has left the set.

        Returns each object as it is stored, in the order given. If any fails, the others are still applied,
        nothing is pruned, and the call raises. An existing object that is someone else's fails, unless
        `adopt`. An empty set would prune everything, and so raises unless `allow_empty`.
        """
        if not (own := checked_owner(owner)):
            raise UsageError("apply_all needs owner=, the key's own object")
        if not (objects := _flattened(manifests)) and not allow_empty:
            raise UsageError(
                "apply_all was given no manifest, and would prune all: pass allow_empty=True if that is meant"
            )
        return self._backend.apply_all(objects, own, adopt=adopt)

    def _backend_of(self, kind: Kind, key: Key) -> FleetBackend:
        if (place := self._backend.place_of(kind, key)) != key:
            return self._backend.in_cluster(place.cluster)
        if key.cluster != self.name:
            raise UsageError(f"{key} is not in cluster {self.name}: use ctx.cluster({key.cluster!r}).get")
        return self._backend

    def _backend_with(self, obj: Object) -> FleetBackend:
        origin = self._backend.origin(obj.get("metadata", {}).get("uid", ""))
        return self._backend.in_cluster(origin.cluster) if origin else self._backend


class Context(Cluster):
    """The key's own cluster, and the way to the others."""

    def __init__(self, backend: FleetBackend, run: RunServices) -> None:
        super().__init__(backend)
        self._run = run

    def cluster(self, name: str) -> Cluster:
        """Using one that is not registered raises ClusterGone, after a grace period if it just was."""
        if not isinstance(name, str) or not name.strip("*"):
            raise UsageError(f"ctx.cluster takes a cluster's name, not {name!r}")
        return Cluster(self._backend.in_cluster(name))

    @property
    def home(self) -> Cluster:
        return self.cluster(self._backend.home)

    @property
    def read_only(self) -> bool:
        """True under `plan` and `--read-only`. Only the operator can then withhold its outside writes."""
        return self._run.read_only

    def use(self, dependency: Dependency[T]) -> T:
        """What a function with `@app.dependency` yields. All of this process's runs share it."""
        if not isinstance(dependency, Dependency):
            given = getattr(dependency, "__name__", type(dependency).__name__)
            raise UsageError(f"ctx.use takes a function that has @app.dependency, which {given} is not")
        return self._run.use(dependency)

    def throttle(self, name: str, *, per_second: float) -> None:
        """Wait for a turn at a budget that all workers share. Call it just before each call to the service.

        If the run's first turn is far off, the key is parked until then.
        """
        for _ in range(TURNS_TRIED):
            if self._await_turn(name, per_second) > time.monotonic():
                break

    def _await_turn(self, name: str, per_second: float) -> float:
        if not (isinstance(name, str) and name):
            raise UsageError('ctx.throttle takes the budget\'s name, as in ctx.throttle("dns", per_second=5)')
        if not (isinstance(per_second, int | float) and 1e-6 < per_second < math.inf):
            raise UsageError(f"per_second must be a number above 0, not {per_second!r}")
        return self._run.await_turn(name, per_second)

    def remember(self, name: str, value: str) -> None:
        """Note a step that should not be repeated, for the retries of a run that goes on to fail.

        The note is in Redis, so it is no place for a secret, and a worker that dies loses it.
        """
        self._backend.memo[f"note/{name}"] = value

    def recall(self, name: str) -> str | None:
        """What this run has remembered, or the runs since the last that finished."""
        return self._backend.memo.get(f"note/{name}")

    def clusters(self, selector: Labels = None) -> list[ClusterInfo]:
        """Every registered cluster whose Secret's labels match, ready or not, in order of name.

        One whose Secret has just gone is listed as not ready until `--removal-grace` has passed.
        """
        return [
            ClusterInfo(name=member.name, labels=dict(member.labels), ready=health.ready)
            for member, health in self._backend.members()
            if selectors.labels_match(selectors.selector_text(selector), member.labels)
        ]

    def lookup(
        self, index: Index[T], value: str, *, partial: bool = False, set_aside: SetAside = None
    ) -> dict[Key, T]:
        """The objects of the whole fleet that an index gives `value`.

        It waits for every cluster's cache, unless `partial` lets it answer from those that have synced.
        `set_aside` is as for `list`.
        """
        found = self._backend.lookup(index, value, partial=partial)
        located = ((self.cluster(key.cluster)._backend, obj) for key, obj in found.items())
        return valid_matches(located, index._declared, (index, value), set_aside)


def _flattened(manifests: object) -> list[Object]:
    """As YAML gives them: an empty document is None or {}, and a List has its objects in `items`."""
    if isinstance(manifests, str | bytes | Mapping | Resource) or not isinstance(manifests, Iterable):
        raise UsageError(
            f"apply_all takes a list of manifests, not {type(manifests).__name__}: "
            "put one in brackets, or read text with yaml.safe_load_all"
        )
    objects = []
    for manifest in (as_object(one) for one in manifests if one not in (None, {})):
        if not isinstance(manifest, dict):
            raise UsageError(f"a manifest is a dict or a Resource, not {type(manifest).__name__}")
        is_list = str(manifest.get("kind")).endswith("List") and isinstance(manifest.get("items"), list)
        objects += _flattened(manifest["items"]) if is_list else [manifest]
    return objects


def over_shared_caches(ctx: Context) -> Context:
    """The same run, reading the always-on caches instead of the kinds that its controller has declared."""
    if not isinstance(ctx, Context):
        raise UsageError("Views needs a plain Context: use `await ctx.run_sync(lambda ctx: Views(ctx)...)`")
    return Context(ctx._backend.over_shared_caches(), ctx._run)
