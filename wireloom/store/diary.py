"""What is known of single jobs: their last runs, what they read, and whether they go round and round."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import orjson

from .connection import Connection
from .jobs import Job, Lane, Trouble
from .reports import JobReport

_LOOP_LENGTH = 10


@dataclass(frozen=True)
class LastRun:
    at: float
    task: str
    cause: str = ""  # none for a listing or a resync
    wrote: Sequence[str] = ()
    streak: int = 0  # of runs in quick succession that wrote, or asked to run again at once
    own_streak: int = 0  # of those, the latest that the run before had caused
    hasty: bool = False


@dataclass(frozen=True)
class Entry:
    report: JobReport
    last_run: LastRun | None
    woken_by: str  # what its next run is for
    reads: Sequence[str]

    @property
    def is_known(self) -> bool:
        return bool(self.last_run or self.report.activity or self.report.trouble)


class Diary:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._key = connection.key

    def entry(self, job: Job) -> Entry:
        key, name, start = self._key, str(job), f"{job}\0".encode()
        with self._connection.commands() as client, client.pipeline() as batch:
            batch.time().hgetall(key("tickets")).zscore(key("timers"), name)
            batch.zrangebylex(key("reads"), b"[" + start, b"(" + start + b"\xff")
            for field in ("held", "troubles", "last-runs", "woken"):
                batch.hget(key(field), name)
            for lane in get_args(Lane):
                batch.zscore(key("line", job.controller, lane, job.key.cluster), name)
            clock, tickets, due, reads, ticket, trouble, last, woken, *places = batch.execute()
        report = JobReport(job, trouble=Trouble(**orjson.loads(trouble)) if trouble else None)
        if "worker" in orjson.loads(tickets.get(ticket, "{}")):
            report.activity = "running"
        elif ticket or any(places):
            report.activity, report.due_in = "waiting", 0
        elif due:
            report.activity, report.due_in = "scheduled", max(0, due - clock[0] - clock[1] / 1e6)
        topics = dict.fromkeys(read[len(start) :].partition(b"\0")[0].decode() for read in reads)
        return Entry(
            report, LastRun(**orjson.loads(last)) if last else None, (woken or b"").decode(), list(topics)
        )

    def loops(self) -> dict[Job, list[Job]]:
        """Each job that does not come to rest, with those that keep waking it. That may be itself."""
        with self._connection.commands() as client:
            names = client.zrangebyscore(self._key("hot"), client.time()[0], "+inf")
            texts = client.hmget(self._key("last-runs"), names) if names else []
        runs = {
            Job.parse(name): LastRun(**orjson.loads(text))
            for name, text in zip(names, texts, strict=True)
            if text
        }
        writers: dict[str, list[Job]] = {}
        for job, run in runs.items():
            for subject in set(map(_subject, run.wrote)):
                writers.setdefault(subject, []).append(job)

        def wakers(job: Job) -> list[Job]:
            return writers.get(_subject(runs[job].cause), [])

        found = {
            job: [job]
            if run.own_streak >= _LOOP_LENGTH
            else [one for one in wakers(job) if one != job and job in wakers(one)]
            for job, run in runs.items()
            if run.streak >= _LOOP_LENGTH
        }
        return {job: culprits for job, culprits in found.items() if culprits}


def _subject(cause: str) -> str:
    """The object, whichever cache it was seen in and at whichever version."""
    cache, _, rest = cause.partition("|")
    return f"{cache.partition('~')[0]}|{rest.rpartition('@')[0]}"
