"""One run of one key: what it has seen and done, and its way to the clusters."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import orjson

from ..api.cache_specs import in_scope
from ..api.controllers import ControllerSpec
from ..client.asynchronous.activity import Activity
from ..client.dependency import Dependency
from ..kube.http.rate_limiter import current_limiter
from ..kube.protocol import KubeApi
from ..model import nesting, sensitive
from ..model.errors import ApiError, Unreachable, UsageError, WireloomError
from ..model.keys import Key
from ..model.kinds import Kind, kind_of, same_type, type_name
from ..model.objects import Object, key_of, name_of, trimmed, version_of
from ..model.redaction.redactor import Redactor
from ..model.versions import is_older
from ..store.cache.writer import Change
from ..store.membership.registry import Member
from ..store.reads import Parked
from ..store.workqueue.placements import Placement
from ..store.workqueue.tickets import Assignment
from . import read_ahead
from .deletions.gate import DeletionGate
from .doubts import Doubts, Write
from .read_ahead import ReadAhead
from .runtime import Batch, Runtime
from .sensitive_bodies import Listing
from .throttling.requests import Spending, Throttle
from .throttling.services import ServiceThrottle

CALL_TIMEOUT = 30.0

T = TypeVar("T")


class RunEnded(WireloomError):
    """The run no longer has its key, so it may start no further call."""


class Run:
    """The state that all of a run's calls share. Each request passes `call`, which checks its lease.

    The calls that an async reconciler gathers are made on several threads at once.
    """

    def __init__(
        self, runtime: Runtime, batch: Batch, controller: ControllerSpec, assignment: Assignment
    ) -> None:
        self.runtime = runtime
        self.batch = batch
        self.controller = controller
        self.assignment = assignment
        self.key = assignment.item.key
        # A delivery key is named after an object at home.
        self.owner_key = replace(self.key, cluster=runtime.home) if controller.is_delivery else self.key
        self.declared_access = runtime.declared_access[controller.name]
        self.reader = runtime.store.tickets.reader(batch.claim.ticket, assignment.item)
        self.started = time.monotonic()
        self.deadline = self.started + controller.timeout
        self.over = False
        self.activity: Activity | None = None  # of its async function
        self.subject: Object | None = None  # the key's object, as the run found it
        self.marking = threading.Lock()  # for the edits that record where a child is about to be
        self.applied_sets: set[str] = set()  # the clusters for which `apply_all` has been called
        self.fulfilled: Placement | None = None  # what a delivery key has carried out
        self.deletions = DeletionGate(runtime, batch.claim.ticket, assignment.item)
        self.doubts = Doubts(assignment, batch.claim)
        self.read_ahead = ReadAhead(assignment.memo.get(read_ahead.SLOT), controller.timeout)
        self.finalizing = False  # the controller's finalizer function has been called
        self.live_owners: set[str] = set()  # UIDs that their API server has shown not to be terminating
        self.writes = 0
        self.wrote: list[str] = []
        self.calls: list[tuple[str, str]] = []  # each with its cluster and how it ended
        self.forgiven: list[str] = []
        self.memo: dict[str, str] = {}
        self.secrets = Redactor(controller.secret_settings)
        self.origins: dict[str, Key] = {}  # by UID
        # Of sensitive kinds, by cluster and cache: each listed UID's version and body, and what gets missed.
        self.listed_bodies: dict[tuple[str, str], dict[str, tuple[str, bytes]]] = {}
        self.missed_stubs: dict[tuple[str, str], list[Object]] = {}
        self._listings: dict[str, Listing] = {}
        self._last_seen: dict[str, bytes | None] = {}
        self._lock = threading.Lock()
        self._spending: dict[str, Spending] = {}
        self._service_throttle: ServiceThrottle | None = None

    @property
    def manager(self) -> str:
        return f"{self.runtime.installation}-{self.controller.name}"

    @property
    def read_only(self) -> bool:
        return self.runtime.withholds_writes

    def use(self, dependency: Dependency[T]) -> T:
        """It serves also a run that has timed out, whose `finally` may have to undo something."""
        return self.runtime.dependencies.get(dependency, self.deadline)

    def await_turn(self, name: str, per_second: float) -> float:
        with self._lock:
            if not self._service_throttle:
                self._service_throttle = ServiceThrottle(
                    self.runtime, self.batch, self.assignment, self.require_key
                )
        return self._service_throttle.await_turn(name, per_second, self.deadline, self.memo)

    def require_own_object(self, owner: Object, child: str) -> None:
        """For a `child` that the runtime, and not Kubernetes, is to collect."""
        kind, uid = self.controller.owner_kind, owner["metadata"]["uid"]
        where = self.origins.get(uid) or key_of(self.owner_key.cluster, owner)
        if not (kind and same_type(kind, kind_of(owner)) and where == self.owner_key):
            raise UsageError(
                f"only the key's own object can own {child}, since no other would be cleaned up after"
            )

    def cut_short(self) -> None:
        """From another thread: refuse the run's calls, and cancel its tasks."""
        self.over = True
        if self.activity:
            self.activity.cancel(RunEnded(f"the run of {self.key} was cancelled"))

    def doubts_object(self, cluster: str, kind: Kind, name: str) -> bool:
        """Whether a write of this key to that object may be missing from the cache."""
        return self._may_doubt(kind) and self.doubts.covers_object(scope_of(cluster, kind), name)

    def doubts_list(self, cluster: str, kind: Kind, query: str) -> bool:
        return self._may_doubt(kind) and self.doubts.covers_list(scope_of(cluster, kind), query)

    def _may_doubt(self, kind: Kind) -> bool:
        return bool(self.doubts) and self.declared_access.may_change(kind)

    def member(self, cluster: str) -> Member:
        """The record of a cluster. If the cluster is not registered, this parks the key or raises
        ClusterGone.
        """
        own = self.batch.claim.member
        if own and own.name == cluster:
            return own
        return self.batch.reachable.get(cluster) or self.reader.member(cluster)[0]

    def call(
        self,
        cluster: str,
        request: Callable[[KubeApi, float], T],
        *,
        write: Write | None = None,
        counted: bool = True,
    ) -> T:
        """Make an API call, given a client and a timeout, if the run and the cluster are fit for it.

        A `write` stays in doubt unless the call shows that it was not carried out.
        One that is nearly always answered from memory is not `counted` in the metrics.
        """
        client, throttle = self._client(cluster), self._throttle(cluster)
        throttle.wait_out_cooldown(self.deadline)  # Exec and port_forward bypass the rate limiter.
        self.require_key()
        if write:
            self.doubts.sending(write)
            self.require_key()  # If the run has just been given up, its note may lack this write.
            self.writes += 1
        outer_limiter = current_limiter.set(throttle)
        ending = "ok"
        try:
            return request(client, min(CALL_TIMEOUT, self.deadline - time.monotonic()))
        except Unreachable:
            ending = "unreachable"
            if time.monotonic() < self.deadline:  # Past its deadline, the run was slow and not the cluster.
                self.batch.reachable.pop(cluster, None)
                self.runtime.store.registry.trip(cluster)
            raise
        except (WireloomError, Parked) as error:
            ending = "throttled" if isinstance(error, Parked) else str(getattr(error, "code", 0) or "error")
            if write and _is_refusal(error) and not throttle.saw_failure:
                self.doubts.answered(write)
            raise
        finally:
            current_limiter.reset(outer_limiter)
            if counted:
                self.calls.append((cluster, ending))

    def require_key(self) -> None:
        if self.over or time.monotonic() >= min(self.deadline, self.batch.lease_end):
            raise RunEnded(f"the run of {self.key} has ended, timed out or lost its lease")

    def _throttle(self, cluster: str) -> Throttle:
        spending = self._spending.setdefault(cluster, Spending())
        return Throttle(self.runtime, self.batch, cluster, spending, self.require_key)

    def _clear(self, cluster: str) -> Member:
        """Ask Redis whether a cluster may be called, unless the claim has just said so."""
        if member := self.batch.take_clearance(cluster):
            return member
        rate_limits = self.runtime.store.rate_limits
        if cleared := rate_limits.clearance(cluster, self.assignment.item, self.batch.claim.ticket):
            member, cooldown = cleared
            self.batch.cooldowns[cluster] = time.monotonic() + cooldown
            return member
        member, tripped = self.reader.member(cluster)  # This tracked read wakes the key on a change.
        if tripped:
            raise Unreachable(f"cluster {cluster} does not answer; this key runs again when it does")
        return member

    def _client(self, cluster: str) -> KubeApi:
        if not (member := self.batch.reachable.get(cluster)):
            member = self.batch.reachable[cluster] = self._clear(cluster)
        # Any other controller could undo the departure's clean-up.
        if member.leaving and self.controller.singleton != "departure":
            self.reader.member(cluster, track=True)
            raise Parked(f"cluster {cluster} is being removed")
        try:
            return self.runtime.clients.client(member)
        except WireloomError:
            self.reader.member(cluster, track=True)  # Mended credentials then wake the key.
            raise

    def note(self, cluster: str, kind: Kind, obj: Object) -> Object:
        """Remember where an object is from, and what of it must stay out of errors."""
        self.origins[obj["metadata"].get("uid", "")] = key_of(cluster, obj)
        if kind.sensitive:
            self.secrets.add(sensitive.payload(obj, kind.secret_fields), obj["metadata"].get("uid", ""))
        return obj

    def listing(self, cluster: str, kind: Kind) -> Listing:
        """What the worker keeps a sensitive kind's bodies under."""
        if (scope := scope_of(cluster, kind)) not in self._listings:
            self._listings[scope] = self.runtime.bodies.listing(cluster, kind)
        return self._listings[scope]

    def saw(self, cluster: str, kind: Kind, name: str, body: bytes | None) -> None:
        """Keep an object as it was read. The operator may change the dict that it was given."""
        place = _place(cluster, kind, name)
        if not self.activity:
            self._last_seen[place] = body
            return
        with self._lock:
            if not _is_overtaken(body, self._last_seen.get(place)):
                self._last_seen[place] = body

    def has_seen(self, cluster: str, kind: Kind, name: str) -> bool:
        return _place(cluster, kind, name) in self._last_seen

    def last_seen(self, cluster: str, kind: Kind, name: str) -> Object | None:
        body = self._last_seen.get(_place(cluster, kind, name))
        return orjson.loads(body) if body else None

    def learn(
        self, cluster: str, kind: Kind, objects: Sequence[Object], *, deleted: bool = False
    ) -> list[Change]:
        """Pass on what an API server has said to the caches, so that no later run knows less."""
        member, changes = self.member(cluster), []
        for obj in map(trimmed, objects):
            self.saw(cluster, kind, name_of(obj), body := None if deleted else nesting.dump(obj))
            if not (version := version_of(obj)):  # No cache could tell whether it is news.
                continue
            if kind.sensitive:
                self.runtime.bodies.put(self.listing(cluster, kind), obj, body)
            for cache in self.runtime.controller_registry.caches_of(
                member, kind, obj["metadata"].get("namespace") or ""
            ):
                belongs = in_scope(cache.kind, obj) and cache.keeps(obj)
                gone = deleted or not belongs
                changes.append(cache.removed(obj, deleted=belongs) if gone else cache.stored(cluster, obj))
                if cache.may_lack(obj["metadata"]["name"]):
                    uid = obj["metadata"].get("uid", "")
                    changes.append(cache.sighted(name_of(obj), "" if deleted else version, uid))
        self.batch.snapshot.learn(cluster, changes)
        for obj in objects if self.doubts else ():
            self.doubts.checked_object(
                scope_of(cluster, kind), name_of(obj), "" if deleted else version_of(obj)
            )
        return changes


def scope_of(cluster: str, kind: Kind) -> str:
    return f"{cluster} {type_name(kind)}"


def _place(cluster: str, kind: Kind, name: str) -> str:
    return f"{scope_of(cluster, kind)} {name}"


def _is_overtaken(body: bytes | None, known: bytes | None) -> bool:
    """The answers to gathered calls come in any order."""
    if not (body and known) or body == known:
        return False
    return is_older(version_of(orjson.loads(body)), version_of(orjson.loads(known)))


def _is_refusal(error: BaseException) -> bool:
    """Any other error may have come after the server had stored the write, or a part of it."""
    return error.code < 500 if isinstance(error, ApiError) else isinstance(error, Parked | UsageError)
