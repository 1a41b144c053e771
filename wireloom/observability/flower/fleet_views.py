"""The pages of the fleet: the first screen, its keys and clusters, and one key explained."""

import time

from ...model.keys import Key
from ...settings import KeyFilter
from ...store.work_items import WorkItem
from ..explanations import explain, is_gone, why_unknown
from ..key_search import STATES, TROUBLED, KeyQuery
from ..queue_rows import check_filter
from .overview import Overview, list_clusters, list_keys
from .page import Page, Problem

_RECENT_RUNS = 10
_AT_REST = ("idle", "scheduled")


class FleetView(Page):
    async def get(self) -> None:
        text = self.text_argument("q")
        fleet = await self.look(lambda situation: Overview(situation, text))
        self.application.trends.note_backlog(time.time(), self.situation.queue.backlog)
        trends = {one.name: self.application.trends.of(one.name, time.time()) for one in fleet.controllers}
        self.render("fleet.html", fleet=fleet, trends=trends, text=text)


class KeysView(Page):
    async def get(self) -> None:
        only = {name: self.text_argument(name) for name in ("q", "state", "controller", "cluster")}
        start = self.get_argument("start", 0, type=int)
        keys = await self.look(lambda situation: list_keys(situation, KeyQuery(*only.values()), start=start))
        self.render("keys.html", keys=keys, only=only, states=(TROUBLED, *STATES))


class ClustersView(Page):
    async def get(self) -> None:
        text, start = self.text_argument("q"), self.get_argument("start", 0, type=int)
        clusters = await self.look(lambda situation: list_clusters(situation, text, start=start))
        self.render("clusters.html", clusters=clusters, text=text)


class WhyView(Page):
    async def get(self) -> None:
        controller = self.text_argument("controller")
        key = await self.look(lambda _: Key.parse(self.text_argument("key")))
        found = await self.look(lambda situation: explain(situation, key, controller))
        names = [controller] if controller else self.situation.controllers
        runs = {name: self.history.runs_of_key(name, str(key), _RECENT_RUNS) for name in names}
        if found:
            self.render("why.html", found=sorted(found, key=lambda one: one.state in _AT_REST), runs=runs)
        elif ran := [WorkItem(name, key) for name in names if runs[name]]:
            gone = await self.look(lambda situation: {item: is_gone(situation, item) for item in ran})
            self.render("forgotten.html", key=str(key), gone=gone, runs=runs)
        else:
            only = KeyFilter(controller=controller, cluster=key.cluster)
            await self.look(lambda situation: check_filter(situation, only))
            raise Problem(404, await self.look(lambda situation: why_unknown(situation, key)))
