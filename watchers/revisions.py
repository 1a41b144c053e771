"""Which revisions a watcher keeps caches for. With stages, old and new workers run side by side for long."""

import time

import structlog

from ..api.cache_needs import CacheNeeds, joint_plan
from ..api.cache_plan import CachePlan
from ..model.errors import UsageError
from ..store import records
from ..store.membership.heartbeats import ControllerInfo, Profile
from ..store.membership.registry import Member
from .context import WatcherContext

INTERVAL = 0.5

log = structlog.get_logger()


class Revisions:
    """Follows the needs that workers publish. Without stages, `plan` is the watcher's own.

    It remembers them for their whole lifetime, so that losing Redis does not make it forget a revision.
    """

    def __init__(self, context: WatcherContext) -> None:
        self._context = context
        # The first process that has stages looks before its heartbeat has put any routes into Redis.
        self._has_stages = bool(Profile.here(context.settings).stages.selectors)
        self._needs: dict[str, CacheNeeds] = {}  # by id, as is the next
        self._expiries: dict[str, float] = {}
        self._next_look = 0.0
        self._adopt(context.controller_registry)

    def refresh(self) -> bool:
        """Returns whether the plan has changed."""
        if (now := time.monotonic()) < self._next_look:
            return False
        store, own = self._context.store, self._context.controller_registry
        if self._has_stages or store.routing.text():
            self._expiries |= {id: now + left for id, left in store.cache_needs.times_left().items()}
        self._expiries = {id: expiry for id, expiry in sorted(self._expiries.items()) if expiry > now}
        needs = {id: found for id in self._expiries if (found := self._needs.get(id) or self._read(id))}
        self._next_look = now + INTERVAL
        if needs.keys() == self._needs.keys():
            return False
        self._needs = needs
        self._adopt(joint_plan(own, list(needs.values())) if needs else own)
        log.info("keeping caches for the workers' revisions", revisions=len(needs))
        return True

    def _read(self, id: str) -> CacheNeeds | None:
        return _decoded(text) if (text := self._context.store.cache_needs.text(id)) else None

    def _adopt(self, plan: CachePlan) -> None:
        self.plan = plan
        self.controllers = {one.name: ControllerInfo("") for one in plan.demand.controllers}
        at_home = plan.caches(Member(self._context.settings.cluster_name))  # Home has every cache.
        self.has_narrowed_caches = any(cache.has_selectors for cache in at_home.values())


def _decoded(text: str) -> CacheNeeds:
    """A later release may declare what this one cannot, and that must not stop the watcher."""
    try:
        needs = records.decode(CacheNeeds, text)
        for controller in needs.controllers:
            controller.stand_in(())
    except (UsageError, TypeError, ValueError) as error:
        log.warning("a worker needs caches that this release cannot keep: upgrade it", error=str(error))
        return CacheNeeds()
    return needs
