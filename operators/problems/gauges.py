"""Prometheus gauges, counted at each scrape. Their names are those that existing dashboards use."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily

from wireloom import Client, Resource

from ..apis.netcon.kinds import ASSIGNED, READY, Problem, ProblemEnvironment, Worker
from ..kit.conditions import is_true
from ..kit.unreadable import Unreadable, list_all, text_at
from .decisions.sizing import PoolLab, labs_of
from .http_server import failures, healthz

_PREFIX = "netcon_pms_"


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
        ready = [(lab, is_true(lab, READY)) for lab in labs]
        yield _each("problem_environments_ready", "1 if it is ready.", ready)


def _of_workers(workers: list[Worker | Unreadable], labs: list[PoolLab]) -> Iterator[GaugeMetricFamily]:
    placed = Counter(
        text_at(lab.obj, "spec", "workerName") if isinstance(lab, Unreadable) else lab.spec.worker_name
        for lab in labs
    )
    yield GaugeMetricFamily(f"{_PREFIX}workers_total", "How many Workers there are.", len(workers))
    yield _each("workers_ready", "1 if it is ready.", [(one, is_true(one, READY)) for one in workers])
    schedulable = [(one, isinstance(one, Worker) and one.is_schedulable) for one in workers]
    yield _each("workers_schedulable", "0 if it is disabled or invalid.", schedulable)
    loads = [(one, placed[one.metadata.name]) for one in workers]
    yield _each("workers_scheduled_problem_environments_total", "The labs on it.", loads)


def _of_problems(problems: list[Problem | Unreadable], labs: list[PoolLab]) -> Iterator[GaugeMetricFamily]:
    yield GaugeMetricFamily(f"{_PREFIX}problems_total", "How many Problems there are.", len(problems))
    sizes = [(one, one.spec.assignable_replicas) for one in problems if isinstance(one, Problem)]
    yield _each("problems_assignable_replicas_total", "The spares that it asks for.", sizes)
    pools = [(problem, labs_of(problem, labs)) for problem in problems]
    yield _each("problem_environments_total", "Its labs.", [(problem, len(pool)) for problem, pool in pools])
    for word, condition in ("ready", READY), ("assigned", ASSIGNED):
        counts = [(problem, sum(is_true(lab, condition) for lab in pool)) for problem, pool in pools]
        yield _each(f"problem_environments_{word}_total", f"Its {word} labs.", counts)


def _each(name: str, meaning: str, values: Iterable[tuple[Resource | Unreadable, int]]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(_PREFIX + name, meaning, labels=["namespace", "name"])
    for obj, value in values:
        gauge.add_metric([obj.metadata.namespace, obj.metadata.name], value)
    return gauge
