"""How keys fare on the revision that runs them. `lua/lib/rollouts/trials.lua` notes it as they end."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .. import records
from ..redis.connection import Repository
from ..work_items import LastFailure, WorkItem

_STEP = 1000


class Place(NamedTuple):
    controller: str
    cluster: str

    @classmethod
    def of(cls, item: WorkItem) -> "Place":
        return cls(item.controller, item.key.cluster)

    def __str__(self) -> str:
        return f"{self.controller}:{self.cluster}"


@dataclass(frozen=True)
class Trial:
    """All keys of one controller in one cluster have been queued for a new revision."""

    revision: str
    began: float  # when its rollout did
    keys: int


class Trials(Repository):
    def begun(self) -> dict[Place, Trial]:
        found = self._connection.hscan(self._keys.trials)
        return {Place(*name.split(":", 1)): records.decode(Trial, text) for name, text in found}

    def expect(self, revision: str, items: Sequence[str]) -> None:
        """Each work item is untried until a run of it on that revision has ended other than parked."""
        for first in range(0, len(items), _STEP):
            scored = (part for item in items[first : first + _STEP] for part in (0, item))
            self._connection.command("ZADD", self._keys.untried(revision), *scored)

    def begin(self, place: Place, trial: Trial) -> None:
        self._connection.command("HSET", self._keys.trials, str(place), records.encode(trial))

    def end(self, place: Place, trial: Trial) -> None:
        """Its loops are forgotten too, or the next revision would be blamed for them."""
        start = f"{place}/".encode()
        with self._connection.commands() as client:
            client.zremrangebylex(self._keys.untried(trial.revision), *_beginning(start))
            for item in (one for one in client.zrange(self._keys.hot, 0, -1) if one.startswith(start)):
                client.delete(self._keys.trail(item.decode()), self._keys.slowed(item.decode()))
            client.srem(self._keys.proven(trial.revision), str(place))
            client.hdel(self._keys.trials, str(place))

    def untried(self, places: Iterable[tuple[Place, Trial]]) -> int:
        with self._connection.commands() as client, client.pipeline(transaction=False) as batch:
            for place, trial in places:
                if trial.keys:
                    batch.zlexcount(self._keys.untried(trial.revision), *_beginning(f"{place}/".encode()))
            return sum(batch.execute())

    def proven(self, revision: str) -> set[Place]:
        """Where a key has run the operator's code of that revision without an error."""
        return {Place(*one.split(":", 1)) for one in self._connection.smembers(self._keys.proven(revision))}

    def forget_failures(self, items: Sequence[WorkItem]) -> None:
        for first in range(0, len(items), _STEP):
            self._connection.command(
                "HDEL", self._keys.last_failures, *map(str, items[first : first + _STEP])
            )

    def failed_on(self) -> dict[WorkItem, str]:
        """The revision of each work item's last run, if that did not finish."""
        found = self._connection.hscan(self._keys.failed_on)
        return {WorkItem.parse(item): revision.decode() for item, revision in found}

    def last_failures(self, items: Sequence[WorkItem]) -> dict[WorkItem, LastFailure]:
        found: dict[WorkItem, LastFailure] = {}
        for first in range(0, len(items), _STEP):
            some = items[first : first + _STEP]
            texts = self._connection.command("HMGET", self._keys.last_failures, *map(str, some))
            found |= {item: LastFailure.decode(text) for item, text in zip(some, texts, strict=True) if text}
        return found

    def lost_on(self, revisions: Collection[str]) -> set[WorkItem]:
        """The work items that have lately lost a worker of one of those."""
        lost = (self._connection.smembers(self._keys.lost_on(revision)) for revision in set(revisions))
        return {WorkItem.parse(item) for some in lost for item in some}

    def begin_anew(self, revisions: Collection[str]) -> None:
        """Forget the losses and the proofs of an earlier attempt."""
        self._connection.command(
            "DEL", *map(self._keys.lost_on, revisions), *map(self._keys.proven, revisions)
        )


def _beginning(start: bytes) -> tuple[bytes, bytes]:
    return b"[" + start, b"(" + start + b"\xff"
