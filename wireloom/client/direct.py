"""The operator's calls, straight on one API server: for agents, Jobs and scripts, which have no Redis."""

import math
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from ..kube.auth.access import Access
from ..kube.client import KubeClient
from ..kube.config.kubeconfig import load_home
from ..kube.protocol import KubeApi, KubeWriter
from ..kube.resources import ApiResource
from ..model import ownership, selectors
from ..model.errors import Conflict, NotServed, UsageError
from ..model.events import EVENT_BURST, EVENT_INTERVAL
from ..model.keys import Key
from ..model.kinds import Kind
from ..model.objects import Object, is_terminating, trimmed
from ..model.typed.resources import KindLike, ObjectLike, R, as_kind
from . import write_limits
from .backend import STREAMS, Written, fetch
from .base import ClientBase, Labels, SetAside, check_seconds, check_set_aside, checked_command
from .indexes import IndexQuery
from .read_only import ReadOnlyClient, WriteBlockingClient
from .scope import NotWritten
from .watch import EventType, watch_pairs

if TYPE_CHECKING:
    from ..kube.pods.processes import Process

T = TypeVar("T")

_REMEMBERED = 4096


class Client(ClientBase):
    """A client of one cluster, for code that runs outside a reconciler.

    It is thread-safe. Every read is live, nothing needs declaring, and a Key's cluster is ignored.
    It uses the first there is of `kubeconfig`, KUBECONFIG, ~/.kube/config and the Pod's service account.
    `manager` is its field manager, and `timeout` the seconds that each request may take.
    In a process that runs `wireloom plan` or has `--read-only`, its writes are withheld like a reconciler's.
    """

    _backend: "_DirectBackend"

    def __init__(
        self,
        kubeconfig: str | os.PathLike[str] | None = None,
        *,
        context: str | None = None,
        manager: str = "wireloom-client",
        timeout: float = 30,
    ) -> None:
        self._open(
            load_home(None if kubeconfig is None else os.fspath(kubeconfig), context), manager, timeout
        )

    def _open(self, access: Access, manager: str, timeout: float, cluster: str = "") -> None:
        super().__init__(_DirectBackend(KubeClient(access), manager, timeout, cluster))
        self._closed = False
        self._on_close: set[Callable[[], None]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Also ends the loop of every watch, from any thread."""
        self._closed = True
        for stop in self._on_close.copy():
            stop()
        self._backend.close()

    def spawn(
        self, pod: ObjectLike, command: Sequence[str], *, container: str = "", tty: bool = False
    ) -> "Process":
        """Start a command in a container, and keep its streams open for as long as it runs."""
        from ..kube.pods.processes import Process  # aiohttp is slow to import

        backend, target, words = self._backend, self._pod(pod, "exec"), checked_command(command)
        api = backend.api.for_streams()
        return Process()._start(api, target, words, container=container, tty=tty, timeout=backend.timeout)

    @overload
    def watch(
        self,
        kind: Kind,
        *,
        namespace: str | None = None,
        labels: Labels = None,
        timeout: float | None = None,
        set_aside: SetAside = None,
    ) -> Generator[tuple[EventType, Object | None], None, None]: ...

    @overload
    def watch(
        self,
        kind: type[R],
        *,
        namespace: str | None = None,
        labels: Labels = None,
        timeout: float | None = None,
        set_aside: SetAside = None,
    ) -> Generator[tuple[EventType, R | None], None, None]: ...

    def watch(
        self,
        kind: KindLike,
        *,
        namespace: str | None = None,
        labels: Labels = None,
        timeout: float | None = None,
        set_aside: SetAside = None,
    ) -> Generator[tuple[EventType, Any], None, None]:
        """Pairs: ("ADDED", obj) for all that exists, ("SYNCED", None), then ADDED, MODIFIED and DELETED.

        After each `timeout` seconds of none it yields ("IDLE", None). Once synced, it outlasts any outage.
        An object that fails its model raises InvalidObject, unless `set_aside` is a dict. That then holds
        the objects that are invalid now, and ("INVALID", None) tells of a change that no other pair does.
        """
        from ..kube.watch import ListWatch  # aiohttp is slow to import

        check_seconds(timeout)
        check_set_aside(set_aside)
        narrowed = as_kind(kind, where="watch")
        if namespace and narrowed.namespaces and namespace not in narrowed.namespaces:
            raise UsageError(f"{narrowed} is narrowed to other namespaces than {namespace!r}")
        namespaces = [namespace] if namespace else narrowed.namespaces or [""]
        selector = selectors.both(narrowed.labels, selectors.selector_text(labels))
        list_watch = ListWatch(self._backend.real_api, narrowed, namespaces, selector, self._backend.timeout)
        self._on_close.add(list_watch.stop)
        try:
            if not self._closed:
                for pair in watch_pairs(self._backend, kind, list_watch, timeout, set_aside):
                    if self._closed:  # A list that `close` has cut short must not pass for a whole one.
                        return
                    yield pair
        finally:
            self._on_close.discard(list_watch.stop)
            list_watch.stop()


class _Recent(Generic[T]):
    """The entries that were last set, each for `lifetime` seconds after it was first given its value."""

    def __init__(self, lifetime: float) -> None:
        self._lifetime = lifetime
        self._lock = threading.Lock()
        self._entries: OrderedDict[str, tuple[T, float]] = OrderedDict()

    def get(self, slot: str, /) -> T | None:
        value, expiry = self._entries.get(slot, (None, 0))
        return value if time.monotonic() < expiry else None

    def __setitem__(self, slot: str, value: T, /) -> None:
        with self._lock:
            if self.get(slot) != value:
                self._entries[slot] = value, time.monotonic() + self._lifetime
            self._entries.move_to_end(slot)
            if len(self._entries) > _REMEMBERED:
                self._entries.popitem(last=False)


class _DirectBackend:
    """The `ClusterBackend` of a `Client`: no cache, no declarations, and notes in memory."""

    name = "direct"
    namespace = ""
    previous_managers = ()
    deadline = math.inf
    limits_deletions = False

    def __init__(self, api: KubeClient, manager: str, timeout: float, cluster: str) -> None:
        """`cluster` is the server's name in the fleet, if that is known."""
        self.real_api = api
        self.cluster = cluster
        self.identity = api.access.server
        self._read_only_api = WriteBlockingClient(api.access)
        self.manager = manager
        self.timeout = timeout
        # A Client has no runs, so only time lets an Event be repeated.
        self.memo = _Recent[str](EVENT_INTERVAL)
        self._event_debts = _Recent[float](EVENT_BURST * EVENT_INTERVAL)

    @property
    def api(self) -> KubeApi:
        if dry_run_client := write_limits.current().dry_run_client:
            return dry_run_client(self.real_api)
        return self.real_api if self._may_write() else self._read_only_api

    def close(self) -> None:
        self.real_api.close()
        self._read_only_api.close()

    def _may_write(self) -> bool:
        scope = write_limits.current().scope
        return scope.may_write(self.cluster) if self.cluster else not scope.read_only

    def get(self, kind: Kind, namespace: str, name: str, *, live: bool = True) -> Object | None:
        return (obj := fetch(self, kind, namespace, name)) and trimmed(obj)

    current = get

    def select(
        self, kind: Kind, namespace: str | None, labels: str, index: IndexQuery, *, live: bool
    ) -> list[Object]:
        selector = selectors.both(kind.labels, labels)
        found = [
            trimmed(obj)
            for one in ([namespace] if namespace else kind.namespaces or [""])
            for obj in self.api.list(kind, one, labels=selector, fields=kind.fields, timeout=self.timeout)
        ]
        return sorted(found, key=lambda obj: (obj["metadata"].get("namespace", ""), obj["metadata"]["name"]))

    def has(self, kind: Kind) -> bool:
        with suppress(NotServed):
            return bool(self.api.resource(kind, timeout=self.timeout))
        return False

    def resource(self, kind: Kind) -> ApiResource:
        return self.api.resource(kind, timeout=self.timeout)

    def kind_at(self, api_version: str, plural: str) -> Kind:
        return self.api.kind_at(api_version, plural, timeout=self.timeout)

    def require_namespace(self, namespace: str, action: str) -> None:
        """That flag does not limit a Client."""

    def require_real_writes(self, action: str) -> None:
        if write_limits.current().dry_run_client or not self._may_write():
            raise NotWritten(f"plan, --read-only and --only-cluster allow no {action} here")

    def permit(self, kind: Kind, verbs: Sequence[str], subresource: str, namespace: str, name: str) -> Kind:
        if subresource in STREAMS:
            self.require_real_writes(subresource)
        return kind

    def call(self, request: Callable[[KubeApi, float], T]) -> T:
        return request(self.api, self.timeout)

    def write(self, kind: Kind, name: str, request: Callable[[KubeWriter, float], Written]) -> Object:
        limits = write_limits.current()
        if limits.scope.read_only and not limits.dry_run_client:
            where = self.cluster or self.real_api.access.server
            return request(ReadOnlyClient(where, kind, partial(self.get, kind)), 0).obj
        return self.call(request).obj

    def origin(self, uid: str) -> Key | None:
        return None

    def may_add_child(self, owner: Object, *, recheck: bool) -> bool:
        if is_terminating(owner):  # No later run would put a script right, so it is told.
            message = f"{owner['kind']} {owner['metadata']['name']} is being deleted, and takes no new child"
            raise Conflict(message, code=409, reason="Conflict")
        return True

    def is_first_miss(self, kind: Kind, namespace: str, name: str) -> bool:
        return False

    def may_delete(self, kind: Kind, obj: Object) -> bool:
        return True

    def can_refer(self, kind: Kind, child: Key, owner: Key) -> bool:
        return ownership.can_refer(child, owner)

    def claim_remote_child(self, owner: Object, kind: Kind, namespace: str) -> None:
        raise UsageError(
            f"a Client cannot give a {kind.kind} an owner in another namespace: nothing would clean up"
        )

    def hide(self, values: Sequence[str]) -> None:
        """Its errors about sensitive kinds quote nothing, and it reports no others."""

    def redact(self, text: str, *, longest: int | None = None) -> str:
        return text

    def may_report(self, subject: str) -> bool:
        now = time.monotonic()
        paid_until = max(self._event_debts.get(subject) or now, now) + EVENT_INTERVAL
        if allowed := paid_until - now <= EVENT_BURST * EVENT_INTERVAL:
            self._event_debts[subject] = paid_until
        return allowed
