"""The key of a fan-out's home object. It decides what each cluster should do, and tells that cluster's key.

A cluster is listed on the object before its key may write there, and until that key has removed the
children again. So Redis can be lost at any step.
"""

import copy
import re
import time
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, partial

from ...api.declarations import Requeue
from ...client.writer import Writer
from ...model import selectors
from ...model.errors import TerminalError
from ...model.keys import Key
from ...model.objects import Object, finalizers_of, is_terminating, name_of, version_of
from ...store.membership.registry import Health, Member
from ...store.reads import change_cause
from ...store.work_items import WorkItem
from ...store.workqueue.placements import Action, Placement, Progress
from ..finalizers import child_marks, deselection, namespace_access
from ..finalizers.patches import add_finalizer
from ..run_backend import RunBackend
from . import status
from .stamps import DESELECTED, abandoned_by, stamp_of
from .summary import ClusterState, Summary

_MOST_UNREGISTERED = 1000  # So many clusters that have left the fleet stay listed, in case they return.
_RECHECK = 60.0  # A worker of a release without fan-out reports nothing.


class Coordinator:
    """One run. `obj` is the home object, unless that has gone."""

    def __init__(self, backend: RunBackend, obj: Object | None) -> None:
        assert backend.run.controller.fan_out
        self._backend = backend
        self._run = run = backend.run
        self._obj = obj
        self._fan_out = backend.run.controller.fan_out
        self._delivery = run.runtime.controller_registry.controllers[self._fan_out.controller]
        self._placement = partial(Placement, coordinator=str(run.assignment.item), withheld=run.read_only)
        self._progress: dict[str, Progress] = {}  # of every cluster that may have a placement
        self.has_work = False  # Whether anything of the key is worth keeping.

    def run(self) -> Requeue | None:
        owed = {cluster: one for owner in self._vanished() for cluster, one in self._owed_for(owner).items()}
        obj, controller, summary = self._obj, self._run.controller, None
        placements, item = self._run.runtime.store.placements, self._run.assignment.item
        unlisted = placements.unlisted(item) if obj else set()
        listed = dict.fromkeys(unlisted, False) | self._listed(obj) if obj else {}
        self._read_progress(unlisted)
        is_selected = obj is not None and deselection.selects_object(controller, obj)
        has_finalizer = obj is not None and controller.has_any_finalizer(obj["metadata"])
        if obj and is_terminating(obj) and (is_selected or has_finalizer):
            if not is_selected:
                deselection.leave_to_other_installation(self._backend)
            summary = self._remove_everywhere(obj, listed, owed)
        elif obj and (is_selected or (has_finalizer and controller.cleans_up_on_deselection)):
            summary = self._deliver(obj, listed, owed, is_selected=is_selected)
        else:
            self._place(owed)
        if not (obj and is_terminating(obj) and summary):  # A terminating object's list is not written.
            placements.forget_unlisted(item, unlisted)
        self.has_work = bool(summary or owed)
        if obj and summary:
            rest = status.report(self._backend, obj, summary)
            if summary.error:
                raise TerminalError(summary.message) from summary.error
            if rest:
                return Requeue(after=rest)
        return Requeue(after=_RECHECK) if owed or (summary and summary.is_under_way) else None

    def _deliver(
        self, obj: Object, listed: dict[str, bool], owed: Mapping[str, Placement], *, is_selected: bool
    ) -> Summary:
        selector, error = None, None
        try:
            selector = self._fan_out.selector_of(copy.deepcopy(obj)) if is_selected else None
        except Exception as raised:
            error = raised
        if not error:
            listed = dict.fromkeys(listed, False) | dict.fromkeys(self._selected_by(selector), True)
        self._read_progress(listed)
        abandoned, wanted = abandoned_by(obj), dict[str, Placement]()
        stamp = stamp_of(self._run, obj) if listed else ""
        about = partial(self._placement, uid=obj["metadata"]["uid"], stamp=stamp)
        delivery, now = about(action="deliver"), time.time()
        for cluster, is_target in list(listed.items()):
            earlier, is_fulfilled, _ = self._progress[cluster]
            if earlier and earlier.uid != delivery.uid:
                earlier = None
            if is_target:
                # Whoever may edit the object may edit its list, which must not stand in for the selector.
                if not error or (earlier and earlier.action == "deliver"):
                    wanted[cluster] = delivery
            elif cluster in abandoned or (earlier and is_fulfilled and _has_removed_all(earlier)):
                del listed[cluster]
            elif self._fan_out.withdraw:
                wanted[cluster] = about(action="withdraw", since=(earlier and earlier.since) or now)
        wanted = {cluster: one for cluster, one in wanted.items() if cluster in self._members}
        for cluster in sorted(one for one in listed if one not in self._members)[_MOST_UNREGISTERED:]:
            del listed[cluster]
        self._remove_placements(keep={*wanted, *owed})
        self._list(obj, listed)
        self._place(wanted | dict(owed))
        return Summary(obj, self._states(wanted), abandoned, selector=selector, error=error)

    def _remove_everywhere(
        self, obj: Object, listed: Collection[str], owed: Mapping[str, Placement]
    ) -> Summary | None:
        """None once the object has been let go."""
        abandoned = abandoned_by(obj)
        wanted = self._removals(obj, set(listed) - abandoned)
        self._place(wanted | dict(owed))
        if states := [one for one in self._states(wanted) if not one.is_done]:
            child_marks.note(self._run, obj, set(listed) - abandoned)
            return Summary(obj, states, abandoned)
        if not self._run.read_only:  # The object stays as it is, and would have them placed again.
            self._remove_placements(keep=owed)
        if listed and set(finalizers_of(obj)) - self._run.controller.finalizer_names:
            status.report(
                self._backend, obj, Summary(obj, [], abandoned)
            )  # Another finalizer keeps it in sight.
        self._list(obj, {})
        return None

    def _vanished(self) -> list[Object]:
        return list(child_marks.vanished_owners(self._run, self._obj))

    def _owed_for(self, vanished: Object) -> dict[str, Placement]:
        """The removals that a cluster must finish before it gets a new object of the same name."""
        clusters, owed = self._listed(vanished), {}
        if child_marks.was_deleted(self._backend, vanished):
            removals = self._removals(vanished, clusters)
            owed = {cluster: one for cluster, one in removals.items() if not self._has_done(cluster, one)}
            if not owed:
                child_marks.delete_witnesses(self._backend, vanished)
        child_marks.note(self._run, vanished, owed)
        return owed

    def _removals(self, owner: Object, clusters: Iterable[str]) -> dict[str, Placement]:
        """A cluster that has left the fleet keeps its children."""
        if not (registered := [cluster for cluster in clusters if cluster in self._members]):
            return {}
        action: Action = "orphan" if child_marks.was_orphaned(self._backend, owner) else "delete"
        return dict.fromkeys(registered, self._placement(action=action, uid=owner["metadata"]["uid"]))

    @cached_property
    def _members(self) -> dict[str, tuple[Member, Health]]:
        """The read is tracked, so an object that selects nothing must not make it."""
        return {member.name: (member, health) for member, health in self._backend.members()}

    def _selected_by(self, selector: str | None) -> list[str]:
        return [
            name
            for name, (member, _) in (self._members.items() if selector is not None else ())
            if self._delivery.runs_in(member) and selectors.labels_match(selector or "", member.labels)
        ]

    def _listed(self, owner: Object) -> dict[str, bool]:
        """The clusters that may have children, and whether each was selected."""
        entries = (*child_marks.noted(self._run, owner), *child_marks.annotated(self._run, owner))
        listed = {entry.removeprefix(DESELECTED): not entry.startswith(DESELECTED) for entry in entries}
        listed = {cluster: was for cluster, was in listed.items() if re.fullmatch(r"[^/\0\s]+", cluster)}
        self._read_progress(listed)
        return listed

    def _list(self, obj: Object, listed: Mapping[str, bool]) -> None:
        """An object has our finalizers only while some cluster may have its children."""
        backend, controller = self._backend, self._run.controller
        if listed:
            entries = {name if is_target else DESELECTED + name for name, is_target in listed.items()}
            child_marks.put(backend, obj, lambda _: entries)
            if controller.finalizer and not controller.has_finalizer(obj["metadata"]):
                add_finalizer(backend, obj, controller.finalizer.name)
            namespace_access.keep(backend)
            child_marks.note(self._run, obj, entries)  # With --read-only, this is all the record there is.
            return
        if controller.has_any_finalizer(obj["metadata"]) or child_marks.annotated(self._run, obj):
            child_marks.delete_witnesses(backend, obj)
            Writer(backend).revise(obj, self._without_marks)
            namespace_access.release_if_unused(backend)
        child_marks.note(self._run, obj, ())

    def _without_marks(self, current: Object) -> Object:
        controller = self._run.controller
        others = [name for name in finalizers_of(current) if name not in controller.finalizer_names]
        annotations = dict.fromkeys(controller.children_finalizers)
        return {"metadata": {"finalizers": others or None, "annotations": annotations}}

    def _item(self, cluster: str) -> WorkItem:
        return WorkItem(self._delivery.name, Key(cluster, self._run.key.namespace, self._run.key.name))

    def _read_progress(self, clusters: Iterable[str]) -> None:
        unread = [cluster for cluster in clusters if cluster not in self._progress]
        progress = self._run.runtime.store.placements.progress(list(map(self._item, unread)))
        self._progress.update(zip(unread, progress, strict=True))

    def _has_done(self, cluster: str, placement: Placement) -> bool:
        return self._progress[cluster][:2] == (placement, True)

    def _remove_placements(self, *, keep: Collection[str]) -> None:
        gone = [cluster for cluster, one in self._progress.items() if one.placement and cluster not in keep]
        self._send(dict.fromkeys(gone))
        self._progress.update(dict.fromkeys(gone, Progress()))

    def _place(self, wanted: Mapping[str, Placement]) -> None:
        """Make these the only placements. An unfulfilled one is sent again, in case its key is idle."""
        self._remove_placements(keep=wanted)
        self._send({cluster: one for cluster, one in wanted.items() if not self._has_done(cluster, one)})

    def _send(self, placements: Mapping[str, Placement | None]) -> None:
        run, claim = self._run, self._run.batch.claim
        if placements:
            run.batch.snapshot.write_through()  # The keys must find the object as this run has seen it.
            by_item = {self._item(cluster): one for cluster, one in placements.items()}
            run.runtime.store.placements.place(
                claim.ticket, run.assignment.item, by_item, claim.lane, cause=self._cause()
            )

    def _cause(self) -> str:
        """Naming the change to the object lets keys that keep editing it be found as a hot loop."""
        obj, key, stamps = (
            self._obj,
            self._run.key,
            {one.placement.stamp for one in self._progress.values() if one.placement},
        )
        if not (obj and stamps - {stamp_of(self._run, obj)}):
            return "placement"
        cache = self._run.declared_access.readable[0].cache_for(key.namespace) or ""
        return change_cause(cache, key.cluster, name_of(obj), version_of(obj))

    def _states(self, wanted: Mapping[str, Placement]) -> list[ClusterState]:
        return [
            ClusterState.of(*self._members[cluster], wanted[cluster], self._progress[cluster])
            for cluster in sorted(wanted)
        ]


def _has_removed_all(fulfilled: Placement) -> bool:
    return fulfilled.action == "withdraw" and not fulfilled.withheld
