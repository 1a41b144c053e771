"""The key of a fan-out's home object. It decides what each cluster should do, and tells that cluster's key.

A cluster is listed on the object before its key may write there, and until that key has removed the
children again. So Redis can be lost at any step.
"""

import copy
import time
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, partial

from ...api.declarations import Requeue
from ...model import selectors
from ...model.errors import TerminalError
from ...model.objects import Object, finalizers_of, is_terminating
from ...store.membership.registry import Health, Member
from ...store.workqueue.placements import Action, Placement
from ..finalizers import child_marks, deselection
from ..run_backend import RunBackend
from . import cluster_list, status
from .placer import Placer
from .staging import Staging, Target, stage_edit
from .stamps import stamp_of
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
        self._placer = Placer(run, self._delivery.name, obj)
        self._placement = partial(Placement, coordinator=str(run.assignment.item), withheld=run.read_only)
        # What a cluster must finish for an earlier object of this name, before it gets the present one.
        self._owed: dict[str, Placement] = {}
        self._staging = Staging()
        self.has_work = False  # Whether anything of the key is worth keeping.

    def run(self) -> Requeue | None:
        for vanished in child_marks.vanished_owners(self._run, self._obj):
            self._owed |= self._owed_for(vanished)
        summary = self._see_to(self._obj) if self._obj else None
        self.has_work = bool(summary or self._owed)
        self._run.runtime.store.rollout_reports.note_edit(self._run.assignment.item, self._staging.progress)
        if not summary:
            self._placer.place(self._owed)
            return Requeue(after=_RECHECK) if self._owed else None
        rest = status.report(self._backend, summary)
        if summary.error:
            raise TerminalError(summary.message) from summary.error
        delays = [rest, self._staging.recheck, _RECHECK if self._owed or summary.is_under_way else None]
        return Requeue(after=after) if (after := min(filter(None, delays), default=None)) else None

    def _see_to(self, obj: Object) -> Summary | None:
        """None for an object that is left alone, or has been let go."""
        controller, item, store = self._run.controller, self._run.assignment.item, self._run.runtime.store
        unlisted = store.placements.unlisted(item)
        listed = dict.fromkeys(unlisted, False) | cluster_list.read(self._run, obj)
        self._placer.read(listed)
        is_selected = deselection.selects_object(controller, obj)
        if not (is_selected or controller.has_any_finalizer(obj["metadata"])):
            return None
        if is_terminating(obj):
            if not is_selected:
                deselection.leave_to_other_installation(self._backend)
            return self._remove_everywhere(obj, listed)
        if not (is_selected or controller.cleans_up_on_deselection):
            return None
        summary = self._deliver(obj, listed, is_selected=is_selected)
        store.placements.forget_unlisted(item, unlisted)
        return summary

    def _deliver(self, obj: Object, listed: dict[str, bool], *, is_selected: bool) -> Summary:
        selector, error = None, None
        try:
            selector = self._fan_out.selector_of(copy.deepcopy(obj)) if is_selected else None
        except Exception as raised:
            error = raised
        if not error:
            listed = dict.fromkeys(listed, False) | dict.fromkeys(self._selected_by(selector), True)
            self._placer.read(listed)
        abandoned = cluster_list.abandoned_by(obj)
        listed = self._still_listed(obj, listed)
        # An abandoned cluster stays listed, so that it is withdrawn from if the annotation is taken off.
        tended = {name: is_target for name, is_target in listed.items() if is_target or name not in abandoned}
        wanted = self._placements(obj, tended, has_selector=not error) if tended else {}
        self._placer.keep_only({*wanted, *self._owed})
        cluster_list.write(self._backend, obj, listed)
        self._staging = staging = stage_edit(self._backend, obj, self._targets(wanted))
        self._placer.place(wanted | self._owed, staging.waiting - self._owed.keys())
        states = self._states(wanted)
        return Summary(obj, states, abandoned, selector=selector, error=error, rollout=staging.progress)

    def _targets(self, wanted: Mapping[str, Placement]) -> dict[str, Target]:
        return {
            cluster: Target(*self._members[cluster], placement, self._placer.progress[cluster])
            for cluster, placement in wanted.items()
            if placement.action == "deliver"
        }

    def _selected_by(self, selector: str | None) -> list[str]:
        if selector is None:
            return []
        members = (member for member, _ in self._members.values() if self._delivery.runs_in(member))
        return [member.name for member in members if selectors.labels_match(selector, member.labels)]

    def _still_listed(self, obj: Object, listed: Mapping[str, bool]) -> dict[str, bool]:
        def is_withdrawn(cluster: str) -> bool:
            earlier = self._earlier(obj, cluster)
            is_real = bool(earlier and earlier.action == "withdraw" and not earlier.withheld)
            return is_real and self._placer.progress[cluster].is_fulfilled

        forgotten = set(sorted(one for one in listed if one not in self._members)[_MOST_UNREGISTERED:])
        return {
            cluster: is_target
            for cluster, is_target in listed.items()
            if cluster not in forgotten and (is_target or not is_withdrawn(cluster))
        }

    def _placements(
        self, obj: Object, listed: Mapping[str, bool], *, has_selector: bool
    ) -> dict[str, Placement]:
        about = partial(self._placement, uid=obj["metadata"]["uid"], stamp=stamp_of(self._run, obj))
        delivery, now, wanted = about(action="deliver"), time.time(), {}
        for cluster in listed.keys() & self._members.keys():
            earlier = self._earlier(obj, cluster)
            if listed[cluster]:
                # Whoever may edit the object may edit its list, which must not stand in for the selector.
                if has_selector or (earlier and earlier.action == "deliver"):
                    wanted[cluster] = delivery
            elif self._fan_out.withdraw:
                wanted[cluster] = about(action="withdraw", since=(earlier and earlier.since) or now)
        return wanted

    def _earlier(self, obj: Object, cluster: str) -> Placement | None:
        placement = self._placer.progress[cluster].placement
        return placement if placement and placement.uid == obj["metadata"]["uid"] else None

    def _remove_everywhere(self, obj: Object, listed: Collection[str]) -> Summary | None:
        abandoned = cluster_list.abandoned_by(obj)
        wanted = self._removals(obj, set(listed) - abandoned)
        self._placer.place(wanted | self._owed)
        if states := [one for one in self._states(wanted) if not one.is_done]:
            child_marks.note(self._run, obj, set(listed) - abandoned)
            return Summary(obj, states, abandoned)
        if self._run.read_only:  # The object stays as it is, and would have them placed again and again.
            return Summary(obj, [], abandoned)
        self._placer.keep_only(self._owed)
        is_held_by_another = bool(set(finalizers_of(obj)) - self._run.controller.finalizer_names)
        if listed and is_held_by_another:
            status.report(self._backend, Summary(obj, [], abandoned))
        cluster_list.write(self._backend, obj, {})
        return None

    def _owed_for(self, vanished: Object) -> dict[str, Placement]:
        listed, owed = cluster_list.read(self._run, vanished), {}
        self._placer.read(listed)
        if child_marks.was_deleted(self._backend, vanished):
            removals = self._removals(vanished, listed).items()
            owed = {cluster: one for cluster, one in removals if not self._placer.has_done(cluster, one)}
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

    def _states(self, wanted: Mapping[str, Placement]) -> list[ClusterState]:
        return [
            ClusterState.of(*self._members[cluster], wanted[cluster], self._placer.progress[cluster])
            for cluster in sorted(wanted)
        ]
