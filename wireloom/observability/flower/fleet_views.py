"""The pages of the fleet: the first screen, its keys and clusters, and one key explained."""

import time

from ...model.keys import Key
from ...settings import KeyFilter
from ..explanations import Explanation, explain, why_unknown
from ..key_search import STATES, TROUBLED, KeyQuery
from ..queue_rows import check_filter
from ..situation import Situation
from .overview import Overview, list_clusters, list_keys
from .page import Page, Problem

_RECENT_RUNS = 10


class FleetView(Page):
    async def get(self) -> None:
        text = self.text_argument("q")
        fleet = await self.look(lambda situation: Overview(situation, text))
        self.application.trends.note_backlog(time.time(), self.situation.queue.backlog)
        trends = {one.name: self.application.trends.of(one.name, time.time()) for one in fleet.controllers}
        await self.show("fleet.html", fleet=fleet, trends=trends, text=text)


class KeysView(Page):
    async def get(self) -> None:
        only = {name: self.text_argument(name) for name in ("q", "state", "controller", "cluster")}
        start = self.get_argument("start", 0, type=int)
        keys = await self.look(lambda situation: list_keys(situation, KeyQuery(*only.values()), start=start))
        await self.show("keys.html", keys=keys, only=only, states=(TROUBLED, *STATES))


class ClustersView(Page):
    async def get(self) -> None:
        text, start = self.text_argument("q"), self.get_argument("start", 0, type=int)
        clusters = await self.look(lambda situation: list_clusters(situation, text, start=start))
        await self.show("clusters.html", clusters=clusters, text=text)


class WhyView(Page):
    async def get(self) -> None:
        found = await self.look(self._explain)
        runs = {
            one.controller: self.history.runs_of_key(one.controller, one.key, _RECENT_RUNS) for one in found
        }
        await self.show("why.html", found=found, runs=runs)

    def _explain(self, situation: Situation) -> list[Explanation]:
        key, controller = Key.parse(self.text_argument("key")), self.text_argument("controller")
        if not (found := explain(situation, key, controller)):
            check_filter(situation.store, KeyFilter(controller=controller, cluster=key.cluster))
            raise Problem(404, why_unknown(situation.store, key))
        return sorted(found, key=lambda one: one.state in ("idle", "scheduled"))
