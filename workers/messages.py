"""What a worker's main process and the processes of its pool tell each other."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..store.broker.run_results import HANDED_BACK, RECONCILED, RunResult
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
    # How its keys have ended so far, since a process with a stuck run is killed before it can send `Done`.
    results: Mapping[str, RunResult] | None = None


class Report(NamedTuple):
    ticket: str
    progress: Progress


class Done(NamedTuple):
    """A task has ended. Flower shows each key's result, which is `rest` for a key that `results` lacks."""

    ticket: str
    results: Mapping[str, RunResult] = {}
    rest: RunResult = HANDED_BACK


class LoopBlocked(NamedTuple):
    """The process's event loop has stopped turning, or turns again."""

    is_blocked: bool


class LeaseLost(NamedTuple):
    """A batch's code or subprocesses run without a lease, so its process must be ended at once."""

    ticket: str


def results_of(outcomes: Sequence[Outcome]) -> dict[str, RunResult]:
    return {str(one.item.key): _result_of(one) for one in outcomes}


def _result_of(outcome: Outcome) -> RunResult:
    if not (failure := outcome.last_failure):
        return RECONCILED
    result, traceback = RunResult(failure.state, failure.error), outcome.traceback
    if traceback and traceback.key != outcome.item.key:
        return result._replace(same_bug_as=str(traceback.key))
    return result._replace(traceback=traceback.text) if traceback else result
