"""The clusters of the fleet. Only the watcher that has the home cluster's lock adds or removes any."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...model.errors import UsageError
from .. import records
from ..cache.cluster_locks import ClusterLock
from ..redis.connection import Repository
from .purge import purge_cluster

# A ClusterProfile is stored as a Secret whose name begins with this. No real Secret's name has a colon.
PROFILE_PREFIX = "clusterprofile:"


@dataclass(frozen=True)
class SecretRef:
    """Where a member's credentials are. A new version means that they may have changed."""

    namespace: str
    name: str
    uid: str
    version: str

    @property
    def place(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def is_profile(self) -> bool:
        return self.name.startswith(PROFILE_PREFIX)

    @property
    def object_name(self) -> str:
        return self.name.removeprefix(PROFILE_PREFIX)


def title_of(place: str) -> str:
    """The `place` of a SecretRef or a Rejection, with its kind, for messages."""
    kind = "ClusterProfile" if PROFILE_PREFIX in place else "Secret"
    return f"{kind} {place.replace(PROFILE_PREFIX, '')}"


@dataclass(frozen=True)
class Member:
    """A registered cluster."""

    name: str
    secret: SecretRef | None = None  # the home cluster has none
    labels: Mapping[str, str] = field(default_factory=dict)
    identity: str = ""  # the UID of its kube-system, once known; a new one rebuilds its caches
    paused: bool = False
    warnings: tuple[str, ...] = ()
    leaving: bool = False  # `cluster remove` has marked its Secret, and controllers are cleaning up

    @property
    def is_home(self) -> bool:
        return self.secret is None

    @classmethod
    def decode(cls, text: str | bytes) -> "Member":
        return records.decode(cls, text)

    def encode(self) -> str:
        return records.encode(self)


@dataclass(frozen=True)
class Rejection:
    """A Secret that asks for a cluster and gives no member."""

    name: str
    secret: str  # namespace/name
    error: str


@dataclass(frozen=True)
class Health:
    ready: bool = False
    error: str = ""


class Registry(Repository):
    """The members, their health and their circuit breakers. `home` is the home cluster's lock."""

    def members(self) -> dict[str, Member]:
        stored = self._connection.hgetall(self._keys.clusters)
        return {name: Member.decode(text) for name, text in stored.items()}

    def names(self) -> frozenset[str]:
        return frozenset(name.decode() for name in self._connection.command("HKEYS", self._keys.clusters))

    def has(self, name: str) -> bool:
        return bool(self._connection.command("HEXISTS", self._keys.clusters, name))

    def health(self) -> dict[str, Health]:
        """What each cluster's watcher last reported. That watcher may since have died."""
        reports = self._connection.hgetall(self._keys.health)
        return {name: records.decode(Health, text) for name, text in reports.items()}

    def rejections(self) -> list[Rejection]:
        return records.decode(list[Rejection], self._connection.hget(self._keys.meta, "rejections") or "[]")

    def register_home(self, name: str, identity: str) -> None:
        record = Member(name, identity=identity).encode()
        known = self._connection.run("membership/register_home", {"name": name, "record": record}).decode()
        if known != name:
            raise UsageError(
                f"this installation calls its home cluster {known!r}, not {name!r}: "
                f"pass --cluster-name {known}, or use another --installation"
            )

    def register(self, home: ClusterLock, member: Member) -> None:
        record = records.encode(member, over=self._connection.hget(self._keys.clusters, member.name))
        args = {"lock": home, "name": member.name, "record": record}
        while not self._connection.run("membership/register", args):
            purge_cluster(self._connection, home, member.name)

    def unregister(self, home: ClusterLock, name: str, *, grace: float) -> None:
        """End a membership, and remove its caches and work items. Nothing is sent to the cluster."""
        self._connection.run("membership/unregister", {"lock": home, "name": name, "grace": grace})
        self.finish_purges(home)

    def expect_return(self, home: ClusterLock, member: Member, *, grace: float) -> None:
        """Begin the grace of a cluster whose Secret went before this Redis had registered it."""
        args = {"lock": home, "name": member.name, "record": member.encode(), "grace": grace}
        self._connection.run("membership/expect_return", args)

    def note_clean_up(self, name: str, controller: str) -> None:
        self._connection.run("membership/note_clean_up", {"cluster": name, "controller": controller})

    def cleaned_up(self, name: str) -> set[str]:
        """The controllers that are done with a cluster that is leaving."""
        return self._connection.smembers(self._keys.cleaned(name))

    def finish_purges(self, home: ClusterLock) -> None:
        """Complete removals, also those that an earlier watcher began."""
        for name in self._connection.smembers(self._keys.purging):
            purge_cluster(self._connection, home, name)

    def mark_synced(self, home: ClusterLock, rejections: Sequence[Rejection]) -> None:
        text = records.encode(rejections, over=self._connection.hget(self._keys.meta, "rejections"))
        self._connection.run("membership/registry_synced", {"lock": home, "rejections": text})

    def report(self, lock: ClusterLock, health: Health) -> None:
        self._connection.run("membership/health", {"lock": lock, "health": records.encode(health)})

    def trip(self, cluster: str) -> None:
        """Have all workers' calls to a cluster fail at once, until its watcher resets the breaker."""
        self._connection.run("membership/trip", {"cluster": cluster})

    def reset_breaker(self, lock: ClusterLock) -> None:
        self._connection.run("membership/health", {"lock": lock, "answers": True})
