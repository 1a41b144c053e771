"""Keeping a cluster that `cluster remove` has marked, until the controllers have cleaned up in it."""

import dataclasses
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import structlog

from ...api.cache_plan import CachePlan
from ...client.scope import Scope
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

    def __init__(self, store: Store, scope: Scope, plan: Callable[[], CachePlan]) -> None:
        self._store = store
        self._scope = scope
        self._plan = plan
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

    def is_deliberate(self, member: Member) -> bool:
        """Whether `cluster remove` had marked its Secret at the last call of `lingering`."""
        return member.secret is not None and member.secret.uid in self._by_secret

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
        controllers = self._plan().demand.controllers
        names = {one.name for one in controllers if one.singleton == "departure" and one.runs_in(member)}
        if names and (routes := self._store.routing.read()) and routes.stable:
            # A controller that a rollout adds does not run in the clusters that it has yet to reach.
            names = {name for name in names if routes.revision_for(name, member.name)}
        return sorted(names and names - self._store.registry.cleaned_up(member.name))
