"""Why keys that are due do not run, although the installation's processes are alive."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..store.membership.heartbeats import Presence
from ..store.workqueue.dispatch_gates import REGISTRATION, Restraints
from .cluster_rows import ClusterRow


@dataclass(frozen=True)
class Hold:
    """With no controller or cluster, it concerns them all."""

    reason: str
    message: str
    controller: str | None = None
    cluster: str | None = None
    type: str = "hold"

    @property
    def stops_keys(self) -> bool:
        return self.reason not in ("registration", "read-only")

    def stops(self, controller: str, cluster: str) -> bool:
        return self.stops_keys and self.controller in (None, controller) and self.cluster in (None, cluster)


def holds(restraints: Restraints, clusters: Sequence[ClusterRow], alive: Sequence[Presence]) -> list[Hold]:
    if all(one.role == "scheduler" for one in alive):
        return list(pause_holds(restraints))  # the rest is of processes that have ended
    controllers = {name for one in alive for name in one.controllers}
    return [
        *_of_all(restraints),
        *pause_holds(restraints),
        *_of_controllers(restraints, controllers),
        *_of_clusters(restraints, clusters),
    ]


def _of_all(restraints: Restraints) -> Iterator[Hold]:
    if "--read-only" in restraints.scope.split():
        yield Hold("read-only", "The installation runs with --read-only, so nothing is written to a cluster.")
    if wait := math.ceil(restraints.opens_in):
        yield Hold(
            "recovery", f"Redis is new or has lost writes, so keys wait {wait} s for earlier runs to end."
        )


def pause_holds(restraints: Restraints) -> Iterator[Hold]:
    for target, reason in sorted(restraints.pauses.items()):
        what, _, name = target.partition("/")
        subject = f"{what.title()} {name}" if name else "Everything"
        message = f"{subject} is paused ({reason}) until `wireloom resume --{what}{name and f' {name}'}`."
        yield Hold(
            "paused", message, name if what == "controller" else None, name if what == "cluster" else None
        )


def _of_controllers(restraints: Restraints, controllers: set[str]) -> Iterator[Hold]:
    if holder := restraints.ceded.get(REGISTRATION):
        yield Hold("registration", f"The kubeconfig Secrets' finalizers are left to {holder}.")
    for name in sorted(controllers):
        if holder := restraints.ceded.get(name):
            yield Hold("ceded", f"Controller {name} does not run here while {holder} holds its Lease.", name)
        elif wait := math.ceil(restraints.handovers.get(name, 0)):
            message = f"Controller {name} was taken over, so its keys wait {wait} s for the old runs to end."
            yield Hold("handover", message, name)


def _of_clusters(restraints: Restraints, clusters: Sequence[ClusterRow]) -> Iterator[Hold]:
    for name in sorted(set(restraints.only) - {one.name for one in clusters}):
        yield Hold("unmatched", f"--only-cluster {name} matches no registered cluster.", cluster=name)
    for one in clusters:
        if restraints.only and one.name not in restraints.only:
            message = f"--only-cluster leaves out cluster {one.name}, so its keys stay queued."
            yield Hold("out-of-scope", message, cluster=one.name)
        elif one.paused:
            yield Hold("paused", f"Cluster {one.name} is paused, so its keys stay queued.", cluster=one.name)
