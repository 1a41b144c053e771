"""Keeping a cluster whose Secret is being deleted, until the controllers have cleaned up in it."""

import dataclasses
import time
from collections.abc import Iterable, Mapping

import structlog

from ..api.catalog import Catalog
from ..api.reconcile import singleton_key
from ..model.objects import Object, is_terminating
from ..store import Store
from ..store.jobs import Job
from ..store.registry import Member

PATIENCE = 30.0

log = structlog.get_logger()


class Departures:
    def __init__(self, store: Store, catalog: Catalog) -> None:
        self._store = store
        self._scope = catalog.scope
        self._controllers = [one for one in catalog.controllers.values() if one.singleton == "departure"]
        self._deadlines: dict[str, float] = {}

    def lingering(self, leaving: Iterable[Object], present: Mapping[str, Member]) -> dict[str, Member]:
        """By their Secrets' UIDs, the members that must stay for now."""
        going = {secret["metadata"]["uid"] for secret in leaving if is_terminating(secret)}
        self._deadlines = {uid: self._deadlines.get(uid, time.monotonic() + PATIENCE) for uid in going}
        return {
            member.secret.uid: dataclasses.replace(member, leaving=True)
            for member in present.values()
            if member.secret and member.secret.uid in going and self._must_stay(member, member.secret.uid)
        }

    def wake(self, member: Member) -> None:
        jobs = (Job(name, singleton_key(name, member.name)) for name in self._awaited(member))
        self._store.queue.wake(jobs, "fresh", cause="departure")

    def _must_stay(self, member: Member, uid: str) -> bool:
        if not (awaited := self._awaited(member)):
            return False
        health = self._store.registry.health().get(member.name)
        if (health and health.error) or time.monotonic() > self._deadlines[uid]:
            log.warning("the cluster leaves without its clean-up", cluster=member.name, controllers=awaited)
            return False
        return True

    def _awaited(self, member: Member) -> list[str]:
        if member.paused or not self._scope.may_write(member.name):
            return []
        names = {one.name for one in self._controllers if one.runs_in(member)}
        return sorted(names and names - self._store.registry.cleaned_up(member.name))
