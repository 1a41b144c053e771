"""Work items, each of which is one key of one controller, and how their runs fail."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias, get_args

from ..model.backoff import backoff
from ..model.errors import Unreachable
from ..model.keys import Key
from . import records

Lane: TypeAlias = Literal["fresh", "backlog"]
FailureState: TypeAlias = Literal["failing", "terminal", "parked"]

RUN_LEASE = 6.0  # how long a run keeps its keys after it last said that it is alive


class WorkItem(NamedTuple):
    controller: str
    key: Key

    def __str__(self) -> str:
        return f"{self.controller}:{self.key!s}"

    @classmethod
    def parse(cls, text: str | bytes) -> "WorkItem":
        controller, _, key = (text.decode() if isinstance(text, bytes) else text).partition(":")
        return cls(controller, Key.parse(key))


@dataclass(frozen=True, slots=True)
class LastFailure:
    """Why a work item's last run did not finish. It is retried, or waits for a change or for a cache."""

    state: FailureState
    error: str
    failures: int

    @property
    def is_unreachable(self) -> bool:
        """Whether a cluster has not answered, which is no fault of the operator's."""
        return self.error.startswith(f"{Unreachable.__name__}:")

    @classmethod
    def decode(cls, text: str | bytes) -> "LastFailure":
        """A state that only a later release has counts as failing."""
        stored = records.decode(cls, text)
        return stored if stored.state in get_args(FailureState) else replace(stored, state="failing")


def retry_delay(failures: int) -> float:
    return backoff(failures, first=0.5, cap=300)
