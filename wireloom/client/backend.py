"""What `ClientBase` needs of one cluster. A run and a `Client` each provide it in their own way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

from ..kube.protocol import KubeApi, KubeWriter
from ..kube.resources import ApiResource
from ..model.errors import NotFound
from ..model.keys import Key
from ..model.kinds import Kind
from ..model.objects import Object
from ..store.membership.registry import Health, Member
from .indexes import Index, IndexQuery

T = TypeVar("T")

STREAMS = ("exec", "portforward")  # These subresources can change anything, and have no dry run.


@dataclass(frozen=True, slots=True)
class Written:
    obj: Object  # trimmed
    deleted: bool
    all_ours: bool  # nobody else's change is mixed into it


class Memo(Protocol):
    """Short notes on what was last sent, so that it is not sent again."""

    def get(self, slot: str, /) -> str | None: ...

    def __setitem__(self, slot: str, note: str, /) -> None: ...


class ClusterBackend(Protocol):
    """One cluster's reads and requests, with the checks and notes that surround a write."""

    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str:
        """What tells this cluster from the process's others, and is known without asking any."""

    @property
    def manager(self) -> str: ...

    @property
    def previous_managers(self) -> tuple[str, ...]:
        """Earlier names of `manager`."""

    @property
    def namespace(self) -> str:
        """Where a bare name is looked for."""

    @property
    def deadline(self) -> float:
        """When every call must have ended, on the monotonic clock."""

    def get(self, kind: Kind, namespace: str, name: str, *, live: bool) -> Object | None: ...

    def select(
        self, kind: Kind, namespace: str | None, labels: str, index: IndexQuery, *, live: bool
    ) -> list[Object]:
        """It may include objects that `index` does not give the value, so the caller checks that."""

    def has(self, kind: Kind) -> bool: ...

    def resource(self, kind: Kind) -> ApiResource:
        """What discovery says of a kind."""

    def kind_at(self, api_version: str, plural: str) -> Kind:
        """The kind that a URL's path names, made sensitive if it is so anywhere."""

    def require_namespace(self, namespace: str, action: str) -> None:
        """Raise if `--only-namespace` leaves out a write that `permit` is not asked about."""

    def require_real_writes(self, action: str) -> None:
        """Raise under `plan`, `--read-only` and `--only-cluster`, for what can only be done for real."""

    def permit(self, kind: Kind, verbs: Sequence[str], subresource: str, namespace: str, name: str) -> Kind:
        """Raise if that is not declared. Returns the kind, made sensitive if it is so anywhere."""

    def current(self, kind: Kind, namespace: str, name: str, *, live: bool = False) -> Object | None:
        """An object that is about to be written, as far as it is known."""

    def call(self, request: Callable[[KubeApi, float], T]) -> T:
        """Make a request that changes no object, given a client and a timeout."""

    def write(self, kind: Kind, name: str, request: Callable[[KubeWriter, float], Written]) -> Object:
        """Make a request that does, and pass on what became of the object `namespace/name`."""

    @property
    def memo(self) -> Memo: ...

    def origin(self, uid: str) -> Key | None:
        """Where an object that has been seen lives."""

    def may_add_child(self, owner: Object, *, recheck: bool) -> bool:
        """False if the owner is being deleted, since the child would be collected and made again.

        With `recheck` the child may just have been collected, of which its owner's cache can learn later.
        """

    def is_first_miss(self, kind: Kind, namespace: str, name: str) -> bool:
        """Whether this run has found no such object, and the key's last run did not look for it."""

    @property
    def limits_deletions(self) -> bool: ...

    def may_delete(self, kind: Kind, obj: Object) -> bool:
        """Count an object's deletion against `--max-deletes`. False if it is held, and must not be sent."""

    def can_refer(self, kind: Kind, child: Key, owner: Key) -> bool:
        """Whether an owner reference will do for a child of that kind."""

    def claim_remote_child(self, owner: Object, kind: Kind, namespace: str) -> None:
        """Before a child that Kubernetes will not collect is written here, see to it that we will."""

    def hide(self, values: Sequence[str]) -> None:
        """Keep these out of errors and Events."""

    def redact(self, text: str, *, longest: int | None = None) -> str:
        """A text of over `longest` characters may lose its middle."""

    def may_report(self, subject: str) -> bool:
        """Count an Event about `subject`, unless it has had too many."""


class FleetBackend(ClusterBackend, Protocol):
    """What a `Context` needs beyond that: the way to the other clusters of the fleet."""

    @property
    def home(self) -> str:
        """The home cluster's name."""

    def in_cluster(self, cluster: str) -> Self: ...

    def over_shared_caches(self) -> Self: ...

    def place_of(self, kind: Kind, key: Key) -> Key:
        """Where the object of a key is. That of a fan-out's key is at home."""

    def apply_all(self, manifests: Sequence[Object], owner: Object, *, adopt: bool) -> list[Object]: ...

    def members(self) -> Sequence[tuple[Member, Health]]: ...

    def lookup(self, index: Index[Any], value: str, *, partial: bool) -> dict[Key, Object]: ...


def fetch(backend: ClusterBackend, kind: Kind, namespace: str, name: str) -> Object | None:
    """The live object with its managedFields, if it exists. The read is neither tracked nor cached."""
    try:
        return backend.call(lambda api, timeout: api.get(kind, namespace, name, timeout=timeout))
    except NotFound:
        return None
