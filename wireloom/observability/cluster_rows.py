"""The clusters of the fleet, as the commands that read Redis see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from .. import output
from ..model.errors import WireloomError
from ..store import Store
from ..store.inspect.reports import Reports
from ..store.membership.registry import Health
from ..store.workqueue.dispatch_gates import DispatchGates

NO_WATCHER = "no live watcher has this cluster: start `wireloom watcher`"
REDIS_FULL = "Redis is full, so caches fall behind and keys wait: raise its maxmemory"


@dataclass(frozen=True)
class ClusterRow:
    name: str
    ready: bool
    error: str
    secret: str | None  # namespace/name; the home cluster has none
    registered: bool = True
    paused: bool = False
    watcher: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    @property
    def caches_are_followed(self) -> bool:
        """If they are not, their stored states are out of date, and `error` says why."""
        return bool(self.watcher) and self.error != REDIS_FULL

    @property
    def badges(self) -> list[str]:
        """Its state in a word or two."""
        state = "ready" if self.ready else "unready" if self.error else "syncing"
        return [state if self.registered else "refused", *["paused"] * self.paused]

    @property
    def label_words(self) -> list[str]:
        return [f"{name}={value}".lower() for name, value in self.labels.items()]

    def matches(self, word: str) -> bool:
        """Whether a word in lower case begins its state, or is in its name, labels, error or warnings."""
        texts = [self.name, self.error, *self.warnings, *self.label_words]
        return any(badge.startswith(word) for badge in self.badges) or word in "\n".join(texts).lower()


def member_rows(store: Store) -> list[ClusterRow]:
    reports, locks = store.registry.health(), store.locks.exchange().locks
    is_full = Reports(store.connection).redis_is_full()
    rows = []
    for name, member in store.registry.members().items():
        lock = locks.get(name)
        health = reports.get(name, Health()) if lock else Health(error=NO_WATCHER)
        if is_full:  # Whatever the watcher last reported, it can store no change.
            health = Health(error=REDIS_FULL)
        rows.append(
            ClusterRow(
                name,
                health.ready,
                health.error,
                secret=member.secret.place if member.secret else None,
                paused=member.paused,
                watcher=lock.watcher if lock else None,
                labels=member.labels,
                warnings=member.warnings,
            )
        )
    return rows


def rejected_rows(store: Store) -> list[ClusterRow]:
    return [
        ClusterRow(one.name, False, one.error, one.secret, registered=False)
        for one in store.registry.rejections()
    ]


def listed_rows(store: Store, members: Sequence[ClusterRow]) -> list[ClusterRow]:
    """The members and the refused Secrets, by name. Here `paused` also covers `wireloom pause --cluster`."""
    pauses = DispatchGates(store.connection).status().pauses
    rows = (replace(row, paused=True) if f"cluster/{row.name}" in pauses else row for row in members)
    return sorted([*rows, *rejected_rows(store)], key=lambda row: row.name)


def require_cluster(store: Store, name: str) -> None:
    members = store.registry.members()
    if name not in members:
        raise WireloomError(
            f"no cluster named {name!r} is registered: there are {', '.join(members) or 'none yet'}"
        )


def note_if_incomplete(store: Store) -> None:
    if not Reports(store.connection).registry_is_synced():
        output.note("The list of clusters has not synced, so some may be missing: is a watcher running?")
