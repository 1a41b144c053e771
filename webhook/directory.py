"""What a replica knows of the fleet's clusters. It keeps that through an outage of Redis."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..store import Store
from ..store.errors import StoreUnavailable
from ..store.membership.registry import Health, Member
from ..store.reads import Parked


@dataclass(frozen=True, kw_only=True)
class Listing:
    """The fleet as Redis last listed it. Until Redis first has, it holds the home cluster alone."""

    members: Mapping[str, Member]  # also those whose Secret has gone, and may yet return
    health: Mapping[str, Health] = field(default_factory=dict)
    registered: frozenset[str] = frozenset()
    watched: frozenset[str] = frozenset()  # The others' caches may be stale, or out of reach.
    is_complete: bool = False
    is_current: bool = False

    def has_left(self, member: Member) -> bool:
        """One that `cluster remove` has taken out is listed for its grace too, but will not return."""
        return member.leaving and member.name not in self.registered


class Directory:
    """Any thread may read `listing`, which is replaced as a whole."""

    def __init__(self, store: Store, home: Member) -> None:
        self._store = store
        self.listing = Listing(members={home.name: home})

    def refresh(self) -> None:
        """Raises StoreUnavailable."""
        try:
            listed, watched = self._store.reader().members(), self._watched()
            self.listing = Listing(
                members={member.name: member for member, _ in listed},
                health={member.name: health for member, health in listed},
                registered=self._store.registry.names(),
                watched=watched,
                is_complete=True,
                is_current=True,
            )
        except Parked:  # Redis has lost the list, and a watcher is yet to confirm it.
            self.distrust_redis()
        except StoreUnavailable:
            self.distrust_redis()
            raise

    def distrust_redis(self) -> None:
        """Until the next `refresh` that succeeds, no request waits for Redis."""
        self.listing = replace(self.listing, watched=frozenset(), is_current=False)

    def _watched(self) -> frozenset[str]:
        return frozenset(self._store.locks.exchange().locks)
