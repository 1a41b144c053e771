"""Keeping a cluster that `cluster remove` has marked, until the controllers have cleaned up in it."""

import dataclasses
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import structlog

from ...api.controller_registry import ControllerRegistry
from ...model.objects import Object
from ...reconcile.reconciler import singleton_key
from ...store import Store
from ...store.membership.registry import Member
from ...store.work_items import WorkItem
from ..secret_formats import is_marked_for_removal

PATIENCE = 30.0

log = structlog.get_logger()


@dataclass
class _Departure:
    deadline: float
    cluster: str = ""  # empty if the Secret gave no member
    unfinished: Sequence[str] = ()


class Departures:
    """Tracks the clusters that `cluster remove` has marked, while their departure controllers run.

    A Secret that is merely deleted has no departure, since tools rotate a kubeconfig that way.
    """

    def __init__(self, store: Store, controller_registry: ControllerRegistry) -> None:
        self._store = store
        self._scope = controller_registry.scope
        self._controllers = [
            one for one in controller_registry.controllers.values() if one.singleton == "departure"
        ]
        self._by_secret: dict[str, _Departure] = {}  # by UID

    def lingering(self, leaving: Iterable[Object], present: Mapping[str, Member]) -> dict[str, Member]:
        """By their Secrets' UIDs, the members that must stay for now."""
        marked = {secret["metadata"]["uid"] for secret in leaving if is_marked_for_removal(secret)}
        self._by_secret = {
            uid: self._by_secret.get(uid) or _Departure(time.monotonic() + PATIENCE) for uid in marked
        }
        return {
            member.secret.uid: dataclasses.replace(member, leaving=True)
            for member in present.values()
            if member.secret and member.secret.uid in marked
            if self._must_stay(member, self._by_secret[member.secret.uid])
        }

    def wake(self, member: Member) -> None:
        work_items = (WorkItem(name, singleton_key(name, member.name)) for name in self._awaited(member))
        self._store.queue.wake(work_items, "fresh", cause="departure")

    def keys_have_stopped(self, uid: str) -> bool:
        """A key that is still running could put back a finalizer that `cluster remove` has taken off."""
        if not (departure := self._by_secret.get(uid)) or time.monotonic() > departure.deadline + PATIENCE:
            return True
        return departure.cluster not in self._store.queue.busy_clusters()

    def unfinished(self, uid: str) -> Sequence[str]:
        """The departure controllers that the Secret's cluster has left without."""
        return self._by_secret[uid].unfinished if uid in self._by_secret else ()

    def _must_stay(self, member: Member, departure: _Departure) -> bool:
        departure.cluster, departure.unfinished = member.name, self._awaited(member)
        if not departure.unfinished or member.paused or not self._scope.may_write(member.name):
            return False
        health = self._store.registry.health().get(member.name)
        if (health and health.error) or time.monotonic() > departure.deadline:
            log.warning(
                "the cluster leaves without its clean-up",
                cluster=member.name,
                controllers=departure.unfinished,
            )
            return False
        return True

    def _awaited(self, member: Member) -> list[str]:
        names = {one.name for one in self._controllers if one.runs_in(member)}
        return sorted(names and names - self._store.registry.cleaned_up(member.name))
