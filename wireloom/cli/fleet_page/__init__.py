"""The fleet's page, which Flower serves behind its own login. It has no script, and loads nothing."""

import asyncio
from collections import Counter
from collections.abc import Callable
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from flower.views import BaseHandler
from tornado import template, web

from ...model.errors import UsageError, WireloomError
from ...model.keys import Key
from ...store import Store
from ...store.diary import Diary
from ...store.jobs import Job
from ...store.reports import Reports
from ...store.standing import Standing
from .. import members, output
from ..explanations import explain, loop_in_words
from ..holds import holds

MOST_ROWS = 50
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
_TEMPLATES = template.DictLoader(
    {one.name: one.read_text("utf-8") for one in files(__name__).iterdir() if one.name.endswith(".html")}
)


def routes(store: Store) -> list[tuple[str, type, dict[str, Store]]]:
    return [("/fleet", _Overview, {"store": store}), ("/fleet/why", _Why, {"store": store})]


class _Page(BaseHandler):  # type: ignore[misc]
    def initialize(self, store: Store) -> None:
        self.store = store

    async def show(self, name: str, gather: Callable[[], dict[str, Any]]) -> None:
        try:
            values = await asyncio.to_thread(gather)
        except WireloomError as error:
            self.set_status(400 if isinstance(error, UsageError) else 503)
            name, values = "problem.html", {"problem": str(error)}
        self.set_header("Content-Security-Policy", _POLICY)
        self.finish(
            _TEMPLATES.load(name).generate(why=_why_link, duration=output.duration, most=MOST_ROWS, **values)
        )


class _Overview(_Page):
    @web.authenticated
    async def get(self) -> None:
        await self.show("overview.html", lambda: _overview(self.store, self.get_query_argument("q", "")))


class _Why(_Page):
    @web.authenticated
    async def get(self) -> None:
        key, controller = self.get_query_argument("key", ""), self.get_query_argument("controller", "")
        await self.show(
            "why.html", lambda: {"key": key, "found": explain(self.store, Key.parse(key), controller)}
        )


def _why_link(job: Job) -> str:
    return f"/fleet/why?{urlencode({'key': str(job.key), 'controller': job.controller})}"


def _overview(store: Store, query: str) -> dict[str, Any]:
    """What is unwell comes first, since only the first rows are shown."""
    reports, alive, clusters = Reports(store.connection), store.processes.alive(), members.member_rows(store)
    troubles, lines = reports.troubles(), reports.backlog()
    workers = Counter(name for one in alive if one.role == "worker" for name in one.controllers)
    states = Counter((job.controller, trouble.state) for job, trouble in troubles.items())
    controllers = [
        {
            "name": name,
            "workers": workers[name],
            "waiting": sum(one.depth for one in lines if one.controller == name),
            "age": max((one.age for one in lines if one.controller == name), default=None),
            "failing": states[name, "failing"] + states[name, "terminal"],
            "parked": states[name, "parked"],
        }
        for name in sorted({*reports.controllers(), *workers})
    ]
    keys = [
        (job, "looping", loop_in_words(job, culprits))
        for job, culprits in Diary(store.connection).loops().items()
    ]
    keys += ((job, trouble.state, trouble.error) for job, trouble in troubles.items())
    every = sorted([*clusters, *members.rejected_rows(store)], key=lambda one: (one.ready, one.name))
    matching = [one for one in every if query in one.name]
    notices = [hold.message for hold in holds(Standing(store.connection).restraints(), clusters, alive)]
    notices += (
        f"No {role} is running."
        for role in ("watcher", "scheduler")
        if all(one.role != role for one in alive)
    )
    return {
        "query": query,
        "notices": notices,
        "ready": sum(one.ready for one in every),
        "total": len(every),
        "controllers": controllers,
        "keys": sorted(
            (one for one in keys if query in str(one[0])), key=lambda one: (one[1] == "parked", one[0])
        ),
        "clusters": matching,
        "caches": {one.name: store.caches.states(one.name) for one in matching[:MOST_ROWS] if one.registered},
    }
