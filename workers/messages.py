"""What a worker's main process and the processes of its pool tell each other."""

from collections.abc import Sequence
from typing import NamedTuple

from ..store.workqueue.tickets import Outcome


class Start(NamedTuple):
    """To a process of the pool: claim this ticket, and run its keys."""

    ticket: str
    controller: str
    threads: int
    share: float  # of the threads that the batch was sized for, and so of its keys that are to run
    clock: int  # the index of the batch's clock in the process's shared memory


class Ready(NamedTuple):
    """The process has imported the operators."""

    pid: int


class Progress(NamedTuple):
    """How a batch stands that is not quick."""

    threads: int  # in use
    is_waiting: bool = False  # Its keys have all started and need no CPU.
    # Of runs that are over, while their code or subprocesses go on. They are settled once the process dies.
    stuck: Sequence[Outcome] = ()
    is_only_stuck: bool = False  # Every other key is settled.


class Report(NamedTuple):
    ticket: str
    progress: Progress


class Done(NamedTuple):
    """A task has ended. `text` is what Flower shows."""

    ticket: str
    text: str
    failed: bool = False


class LoopBlocked(NamedTuple):
    """The process's event loop has stopped turning, or turns again."""

    is_blocked: bool


class LeaseLost(NamedTuple):
    """A batch's code or subprocesses run without a lease, so its process must be ended at once."""

    ticket: str


def failures_of(outcomes: Sequence[Outcome]) -> str:
    return "; ".join(
        f"{o.item.key}: {o.last_failure.error}"
        for o in outcomes
        if o.last_failure and o.last_failure.state != "parked"
    )
