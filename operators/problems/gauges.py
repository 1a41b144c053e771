"""Prometheus gauges, counted at each scrape. Their names are those that existing dashboards use."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily

from wireloom import Client, Resource

from ..apis.netcon.kinds import ASSIGNED, READY, Problem, ProblemEnvironment, Worker
from ..kit.conditions import is_true
from ..kit.unreadable import Unreadable, list_all, text_at
from .decisions import sizing
from .http_server import failures, healthz

_PREFIX = "netcon_pms_"
R = TypeVar("R", bound=Resource | Unreadable)


def application(client: Client) -> web.Application:
    async def metrics(_: web.Request) -> web.Response:
        text = await asyncio.to_thread(generate_latest, _Collector(client))
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application(middlewares=[failures])
    app.router.add_get("/healthz", healthz)
    app.router.add_get("/metrics", metrics)
    return app


@dataclass(frozen=True)
class _Collector:
    client: Client

    def collect(self) -> Iterator[GaugeMetricFamily]:
        labs = list_all(self.client, ProblemEnvironment)
        yield from _of_workers(list_all(self.client, Worker), labs)
        yield from _of_problems(list_all(self.client, Problem), labs)
        yield _each(labs, "problem_environments_ready", "1 if it is ready.", lambda lab: is_true(lab, READY))


def _of_workers(
    workers: list[Worker | Unreadable], labs: list[sizing.PoolLab]
) -> Iterator[GaugeMetricFamily]:
    placed = Counter(
        text_at(lab.obj, "spec", "workerName") if isinstance(lab, Unreadable) else lab.spec.worker_name
        for lab in labs
    )
    yield GaugeMetricFamily(f"{_PREFIX}workers_total", "How many Workers there are.", len(workers))
    yield _each(workers, "workers_ready", "1 if it is ready.", lambda worker: is_true(worker, READY))
    yield _each(
        workers,
        "workers_schedulable",
        "0 if it is disabled or invalid.",
        lambda worker: isinstance(worker, Worker) and worker.is_schedulable,
    )
    yield _each(
        workers,
        "workers_scheduled_problem_environments_total",
        "The labs on it.",
        lambda worker: placed[worker.metadata.name],
    )


def _of_problems(
    problems: list[Problem | Unreadable], labs: list[sizing.PoolLab]
) -> Iterator[GaugeMetricFamily]:
    pools = {problem.metadata.uid: sizing.labs_of(problem, labs) for problem in problems}

    def labs_that_are(*conditions: str) -> Callable[[Problem | Unreadable], int]:
        return lambda problem: sum(
            all(is_true(lab, condition) for condition in conditions) for lab in pools[problem.metadata.uid]
        )

    yield GaugeMetricFamily(f"{_PREFIX}problems_total", "How many Problems there are.", len(problems))
    yield _each(
        [problem for problem in problems if isinstance(problem, Problem)],
        "problems_assignable_replicas_total",
        "The spares that it asks for.",
        lambda problem: problem.spec.assignable_replicas,
    )
    yield _each(problems, "problem_environments_total", "Its labs.", labs_that_are())
    yield _each(problems, "problem_environments_ready_total", "Its ready labs.", labs_that_are(READY))
    yield _each(
        problems, "problem_environments_assigned_total", "Its assigned labs.", labs_that_are(ASSIGNED)
    )


def _each(objects: Sequence[R], name: str, meaning: str, measure: Callable[[R], int]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(_PREFIX + name, meaning, labels=["namespace", "name"])
    for obj in objects:
        gauge.add_metric([obj.metadata.namespace, obj.metadata.name], measure(obj))
    return gauge
