"""How each key of a task ended, as a worker tells Flower in the task's last event."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

_FAILED = ("failing", "terminal", "interrupted")
_MOST_NAMED = 3


class RunResult(NamedTuple):
    """`state` is that of a LastFailure or of one of the constants below. The texts have been redacted."""

    state: str
    error: str = ""
    traceback: str = ""
    same_bug_as: str = ""  # the key of this task whose traceback has the same lines

    @property
    def has_failed(self) -> bool:
        return self.state in _FAILED


RECONCILED = RunResult("reconciled")
HANDED_BACK = RunResult("handed back")  # The key did not start, and has gone to another task.


def interrupted(why: str) -> RunResult:
    """For a key whose result has gone with its process."""
    return RunResult("interrupted", f"it runs again unless it had finished: {why}")


def event_fields(runs: Mapping[str, RunResult]) -> dict[str, Any]:
    """Celery's own fields for a task with these keys, and `runs`, which leaves out the reconciled ones.

    That is one text, which takes far less of Flower's memory than objects would, and is quick to search.
    """
    counts = ", ".join(f"{count} {state}" for state, count in Counter(r.state for r in runs.values()).items())
    unusual = {key: run for key, run in runs.items() if run != RECONCILED}
    failed = {key: run for key, run in unusual.items() if run.has_failed}
    errors = [f"{key}: {run.error}" for key, run in (failed or unusual).items() if run.error][:_MOST_NAMED]
    return {
        "result": "\n".join([counts, *errors]),
        "exception": "; ".join(errors) if failed else None,
        "traceback": "\n\n".join(run.traceback for run in failed.values() if run.traceback) or None,
        "runs": json.dumps(unusual, ensure_ascii=False) if unusual else "",
    }


def decode_runs(text: str) -> dict[str, RunResult]:
    """A later release may append to a RunResult."""
    return {key: RunResult(*run[: len(RunResult._fields)]) for key, run in json.loads(text or "{}").items()}
