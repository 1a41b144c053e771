"""One cluster, as a run sees it: read through the caches, and written only as declared."""

import time
from collections import ChainMap
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TypeVar

import structlog

from ..client import write_limits
from ..client.backend import STREAMS, Memo, Written, fetch
from ..client.read_only import ReadOnlyClient
from ..kube.protocol import KubeApi, KubeWriter
from ..kube.resources import ApiResource
from ..model import nesting, ownership
from ..model.errors import Conflict, UsageError
from ..model.keys import Key
from ..model.kinds import Kind, kind_of, same_type, type_name
from ..model.objects import Object, finalizers_of, is_terminating, name_of, version_of
from ..store.reads import Parked, change_cause, object_topic
from . import renaming
from .apply_sets import applying
from .apply_sets.stored_inventory import record_child
from .declared_access import DeclaredAccess
from .doubts import Write
from .finalizers import namespace_access, remote_children
from .read_ahead import Place
from .reader import CachedReader
from .run import Run, scope_of

_OWNER_TRUSTED_FOR = 1.0  # In a run that has lasted longer, the owner may have been deleted since its read.

T = TypeVar("T")

log = structlog.get_logger()


class CachedBackend(CachedReader):
    """The backend of a `Context`. It checks each write, and passes the reply on to the caches."""

    def __init__(self, run: Run, cluster: str, declared_access: DeclaredAccess) -> None:
        super().__init__(run, cluster, declared_access)
        self.home = run.runtime.home
        self.manager = run.manager
        self.namespace = run.key.namespace
        self.deadline = run.deadline
        self._scope = run.runtime.scope

    @property
    def identity(self) -> str:
        return f"{self.run.runtime.installation}/{self.name}"

    @property
    def previous_managers(self) -> tuple[str, ...]:
        return tuple(f"{self.run.runtime.installation}-{name}" for name in self.run.controller.previous_names)

    @property
    def may_write(self) -> bool:
        return self._scope.may_write(self.name)

    @property
    def memo(self) -> Memo:
        """Only what this run notes is kept for the next."""
        if self._scope.read_only:
            return {}  # A note of what was never sent would keep a later run from sending it.
        return ChainMap(self.run.memo, self.run.assignment.memo)

    def resource(self, kind: Kind) -> ApiResource:
        return self.run.call(
            self.name, lambda api, timeout: api.resource(kind, timeout=timeout), counted=False
        )

    def kind_at(self, api_version: str, plural: str) -> Kind:
        kind = self.run.call(
            self.name, lambda api, timeout: api.kind_at(api_version, plural, timeout=timeout), counted=False
        )
        return self.run.runtime.controller_registry.guarded(kind)

    def require_namespace(self, namespace: str, action: str) -> None:
        if self._scope.namespaces and namespace not in self._scope.namespaces:
            raise Parked(f"it would {action}, which --only-namespace leaves out")

    def require_real_writes(self, action: str) -> None:
        self._park_unless_writable(action, cluster=self.name)
        if write_limits.current().dry_run_client:
            raise UsageError(f"a plan allows no {action}, since it could not show what that would change")

    def _park_unless_writable(self, action: str, **details: str) -> None:
        if not self.may_write:
            self._require_scope()
            log.info(f"read-only: would {action}", **details)
            raise Parked(f"--read-only allows no {action}")

    def permit(self, kind: Kind, verbs: Sequence[str], subresource: str, namespace: str, name: str) -> Kind:
        if self._scope.namespaces and not self.resource(kind).namespaced:
            namespace = ""  # A server ignores the namespace of a cluster-scoped manifest.
        self.declared_access.check_write(kind, verbs, subresource, namespace, name)
        if subresource in STREAMS:
            self._park_unless_writable(subresource, kind=kind.kind, object=f"{self.name}/{namespace}/{name}")
        return self.run.runtime.controller_registry.guarded(kind)

    def call(self, request: Callable[[KubeApi, float], T]) -> T:
        return self.run.call(self.name, request)

    def write(self, kind: Kind, name: str, request: Callable[[KubeWriter, float], Written]) -> Object:
        self._require_scope()
        if self._scope.read_only:
            return self._withhold(kind, request)
        self.run.deletions.park_if_object_is_held(self.name, kind, name)
        run, place = self.run, Place(type_name(kind), self.name, *name.split("/", 1))
        before = run.last_seen(self.name, kind, name)
        write = Write(scope_of(self.name, kind), name, version_of(before) if before else "", time.time())
        run.read_ahead.spoil(place)
        try:
            with (
                run.runtime.write_turns.turn(place, run.deadline) if place.name else nullcontext(),
                run.read_ahead.timing(place) if kind.sensitive and place.name else nullcontext(),
            ):
                written = run.call(self.name, request, write=write)
        except Conflict as conflict:
            raise renaming.explained(run, conflict) from None
        metadata = written.obj["metadata"]
        stamp = f"gone:{metadata.get('uid', '')}" if written.deleted else version_of(written.obj)
        if name_of(written.obj) != name:
            before = run.last_seen(self.name, kind, name_of(written.obj))
        # An unchanged version means that the write changed nothing.
        if not before or before["metadata"].get("resourceVersion") != stamp:
            run.wrote.append(change_cause(type_name(kind), self.name, name_of(written.obj), stamp))
        for change in run.learn(self.name, kind, [written.obj], deleted=written.deleted):
            if written.all_ours:  # The watch event for a write that is all ours need not wake this key.
                version = version_of(written.obj) if change.body else f"gone:{metadata.get('uid', '')}"
                run.forgiven.append(change_cause(change.cache, self.name, change.name, version))
        run.doubts.answered(write)
        return run.note(self.name, kind, written.obj)

    def _require_scope(self) -> None:
        """The run ends here. Going on could release a finalizer whose clean-up was never done."""
        if not self._scope.includes(self.name):
            raise Parked(f"it would write to cluster {self.name}, which --only-cluster leaves out")

    def _withhold(self, kind: Kind, request: Callable[[KubeWriter, float], Written]) -> Object:
        """Only this run's later writes learn of the result, and no cache does."""
        read_only = ReadOnlyClient(self.name, kind, partial(self.current, kind))
        written = request(read_only, 0)
        self.run.writes += read_only.changed
        body = None if written.deleted else nesting.dump(written.obj)
        self.run.saw(self.name, kind, name_of(written.obj), body)
        return self.run.note(self.name, kind, written.obj)

    def origin(self, uid: str) -> Key | None:
        return self.run.origins.get(uid) if uid else None

    def may_add_child(self, owner: Object, *, recheck: bool) -> bool:
        run, uid = self.run, owner["metadata"]["uid"]
        where = self.origin(uid)
        if run.finalizing and where == run.owner_key:  # A clean-up may need a child, such as a Job.
            if {"foregroundDeletion", "orphan"} & set(finalizers_of(owner)):
                raise Parked("its clean-up makes a child once the garbage collector has finished", after=2)
            return True
        is_going = is_terminating(owner)
        recheck = recheck or time.monotonic() - run.started > _OWNER_TRUSTED_FOR
        if recheck and not is_going and where and where.cluster == self.name and self.may_write:
            is_going = uid not in run.live_owners and not self._is_live(kind_of(owner), where, uid)
        if is_going:
            log.info("no child is made, since its owner is being deleted", owner=name_of(owner))
        return not is_going

    def is_first_miss(self, kind: Kind, namespace: str, name: str) -> bool:
        if not (readable := self.declared_access.find(kind, namespace, at_home=self._at_home)):
            return False
        run, stored_as = self.run, f"{namespace}/{name}"
        topic = object_topic(readable.cache_for(namespace) or "", self.name, stored_as)
        is_new_read = run.reader.has_added(topic, run.assignment.reads)
        return is_new_read and not run.last_seen(self.name, kind, stored_as)

    def _is_live(self, kind: Kind, key: Key, uid: str) -> bool:
        """The caches are not told, since the reconciler has not seen this version and must run for it."""
        live = fetch(self, kind, key.namespace, key.name)
        if live and live["metadata"]["uid"] == uid and not is_terminating(live):
            self.run.live_owners.add(uid)
        return uid in self.run.live_owners

    @property
    def limits_deletions(self) -> bool:
        return self.run.deletions.is_limited

    def may_delete(self, kind: Kind, obj: Object) -> bool:
        is_admitted = self.run.deletions.admit_object(self.name, kind, obj)
        self.run.deletions.park_if_clean_up_is_held()
        return is_admitted

    def can_refer(self, kind: Kind, child: Key, owner: Key) -> bool:
        """Only marks let a fan-out be withdrawn from the home cluster, and `Kind.ANY` find a child."""
        run, access = self.run, self.declared_access
        is_delivered = run.controller.is_delivery and self.name == run.key.cluster
        is_undeclared = access.child_caches is not None and not access.names_owned(kind, child.namespace)
        needs_marks = owner == run.owner_key and (is_delivered or is_undeclared)
        return ownership.can_refer(child, owner) and not needs_marks

    def claim_remote_child(self, owner: Object, kind: Kind, namespace: str) -> None:
        self.run.require_own_object(owner, f"a {kind.kind} in another namespace or cluster")
        self.declared_access.require_owned(kind, namespace)
        self.expect_children(owner)
        if not self.declared_access.names_owned(kind, namespace):
            record_child(self, owner["metadata"]["uid"], kind, namespace)

    def expect_children(self, owner: Object) -> None:
        own_cluster = self.run.key.cluster
        if not self.run.controller.is_delivery:
            remote_children.expect(own_backend := self.in_cluster(own_cluster), owner, self.name)
            namespace_access.keep(own_backend)
        elif self.name != own_cluster:  # The coordinator has listed the key's own cluster on the owner.
            raise UsageError(
                f"the key of cluster {own_cluster} cannot give its object a child in cluster {self.name}, "
                "which nothing would withdraw: let fan_out= select that cluster"
            )

    def apply_all(self, manifests: Sequence[Object], owner: Object, *, adopt: bool) -> list[Object]:
        return applying.apply_all(self, manifests, owner, adopt=adopt)

    def place_of(self, kind: Kind, key: Key) -> Key:
        run, own = self.run, self.run.controller.owner_kind
        if not (own and key == run.key and run.controller.is_delivery and same_type(kind, own)):
            return key
        spec = run.runtime.controller_registry.declared[run.controller.name]
        is_copy = kind != spec.owner_kind and kind in spec.related and self.name == key.cluster
        return key if is_copy else run.owner_key

    def in_cluster(self, cluster: str) -> "CachedBackend":
        return CachedBackend(self.run, cluster, self.declared_access)

    def over_shared_caches(self) -> "CachedBackend":
        return CachedBackend(self.run, self.name, self.run.runtime.view_access)

    def hide(self, values: Sequence[str]) -> None:
        self.run.secrets.add(values)

    def redact(self, text: str, *, longest: int | None = None) -> str:
        return self.run.secrets.redact(text, longest=longest)

    def may_report(self, subject: str) -> bool:
        return self.run.runtime.store.rate_limits.take_event(self.name, subject)
