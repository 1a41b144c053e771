"""Why keys that are due do not run."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from ..client.scope import namespaces_in
from ..store import Store
from ..store.deletions.brakes import APPROVE
from ..store.inspect.reports import Reports
from ..store.membership.heartbeats import Heartbeat, Role, unwatched
from ..store.membership.webhook_replicas import WebhookReplica
from ..store.rollouts.reports import Report
from ..store.workqueue.dispatch_gates import REGISTRATION, DispatchGates, GateStatus
from .cluster_rows import REDIS_FULL, ClusterRow
from .rollouts import Rollouts
from .status_rows import registration_problems, workers_by_controller

DELETIONS_HELD = "deletions-held"
_HARMLESS_TO_THE_QUEUE = (
    *("registration", "read-only", "only-namespace", "no-watcher", "unwatched", DELETIONS_HELD),
    *("rollout", "rollout-halted", "rollout-unmanaged", "unused-revision", "unstaged-worker"),
    *("empty-stage", "unlimited-worker", "webhook-registration"),
)


@dataclass(frozen=True)
class Blocker:
    """One reason why keys do not run. With no controller or cluster, it concerns them all."""

    reason: str
    message: str
    controller: str | None = None
    cluster: str | None = None
    type: str = "hold"  # as JSON output has it
    _only: Callable[[str, str], bool] | None = (
        None  # Says which controllers and clusters it stops. Not in JSON.
    )

    @property
    def stops_keys(self) -> bool:
        return self.reason not in _HARMLESS_TO_THE_QUEUE

    def stops(self, controller: str, cluster: str) -> bool:
        is_there = self.controller in (None, controller) and self.cluster in (None, cluster)
        return self.stops_keys and is_there and (not self._only or self._only(controller, cluster))


def find_blockers(store: Store, clusters: Sequence[ClusterRow], alive: Sequence[Heartbeat]) -> list[Blocker]:
    """What keeps keys back although the installation's processes are alive."""
    status = DispatchGates(store.connection).status()
    if all(one.role == "scheduler" for one in alive):
        # The other gates were set by processes that have ended.
        return [*redis_blockers(store), *pause_blockers(status), *deletion_blockers(store)]
    controllers, rollouts = {name for one in alive for name in one.controllers}, Rollouts(store, alive)
    return [
        *redis_blockers(store),
        *_installation_blockers(status),
        *pause_blockers(status),
        *_controller_blockers(status, controllers),
        *_rollout_blockers(rollouts),
        *_empty_stages(store, rollouts, clusters),
        *_unlimited_workers(store, alive),
        *_cluster_blockers(status, clusters),
        *deletion_blockers(store),
    ]


def missing_roles(alive: Sequence[Heartbeat]) -> Iterator[Blocker]:
    needs_worker = any(one.controllers for one in alive)
    for role in get_args(Role):
        if (role != "worker" or needs_worker) and all(one.role != role for one in alive):
            yield Blocker(f"no-{role}", f"No {role} is running: start `wireloom {role}`.")
    for watcher, controllers in unwatched(alive).items():
        message = (
            f"{watcher} lacks {', '.join(controllers)}, which its clusters do not run: give it every APP."
        )
        yield Blocker("unwatched", message)


def controllers_without_workers(controllers: Iterable[str], alive: Sequence[Heartbeat]) -> Iterator[Blocker]:
    for name in sorted(set(controllers) - set(workers_by_controller(alive))):
        message = (
            f"No worker runs the controller {name}: start `wireloom worker` with its APP, "
            f"or if it has gone for good, `wireloom queue forget {name}`."
        )
        yield Blocker("no-worker", message, name)


def unready_clusters(clusters: Sequence[ClusterRow]) -> Iterator[Blocker]:
    for one in clusters:
        if not one.ready and one.error != REDIS_FULL:  # That is a blocker of its own.
            message = f"Cluster {one.name} is not ready: {one.error or 'syncing'}"
            yield Blocker("unready", message, cluster=one.name)


def webhook_blockers(replicas: Sequence[WebhookReplica]) -> Iterator[Blocker]:
    for cluster, problem in sorted(registration_problems(replicas).items()):
        message = f"Cluster {cluster} may not call the admission handlers: {problem.rstrip('.')}."
        yield Blocker("webhook-registration", message, cluster=cluster)


def redis_blockers(store: Store) -> Iterator[Blocker]:
    if Reports(store.connection).redis_is_full():
        yield Blocker("redis-full", f"{REDIS_FULL}.")


def _installation_blockers(status: GateStatus) -> Iterator[Blocker]:
    if "--read-only" in status.scope.split():
        message = "The installation runs with --read-only, so nothing is written to a cluster."
        yield Blocker("read-only", message)
    if only := ", ".join(namespaces_in(status.scope)):
        yield Blocker("only-namespace", f"--only-namespace leaves out all namespaces but {only}.")
    if wait := math.ceil(status.opens_in):
        message = f"Redis is new or has lost writes, so keys wait {wait} s for earlier runs to end."
        yield Blocker("recovery", message)


def pause_blockers(status: GateStatus) -> Iterator[Blocker]:
    for target, reason in sorted(status.pauses.items()):
        what, _, name = target.partition("/")
        subject = f"{what.title()} {name}" if name else "Everything"
        message = f"{subject} is paused ({reason}) until `wireloom resume --{what}{name and f' {name}'}`."
        controller, cluster = name if what == "controller" else None, name if what == "cluster" else None
        yield Blocker("paused", message, controller, cluster)


def _controller_blockers(status: GateStatus, controllers: set[str]) -> Iterator[Blocker]:
    if holder := status.ceded.get(REGISTRATION):
        yield Blocker("registration", f"The kubeconfig Secrets' finalizers are left to {holder}.")
    for name in sorted(controllers):
        if holder := status.ceded.get(name):
            message = f"Controller {name} does not run here while {holder} holds its Lease."
            yield Blocker("ceded", message, name)
        elif wait := math.ceil(status.handovers.get(name, 0)):
            message = f"Controller {name} was taken over, so its keys wait {wait} s for the old runs to end."
            yield Blocker("handover", message, name)


def _rollout_blockers(rollouts: Rollouts) -> Iterator[Blocker]:
    if rollouts.is_unmanaged:
        message = (
            "No watcher has lately read the rollouts' Lease, so they stand still: see the watchers' logs."
        )
        yield Blocker("rollout-unmanaged", message)
    for row in rollouts.rows:
        if row.state == "halted":
            yield Blocker("rollout-halted", row.notice)
        elif (row.type, row.state) == ("revision", "progressing"):
            yield Blocker("rollout", row.notice)
    for message in rollouts.gaps():
        yield Blocker("no-revision", message, _only=rollouts.is_unserved)
    report = rollouts.report or Report(at=0)
    for name in (one for one in report.unused if report.wanted in ("", one)):  # The chart retires the others.
        message = (
            f"Revision {name} has been replaced or aborted: stop its workers, "
            f"or roll it out again with `wireloom rollout retry {name}`."
        )
        yield Blocker("unused-revision", message)
    if report.problem:
        yield Blocker("unused-revision", report.problem)


def _empty_stages(store: Store, rollouts: Rollouts, clusters: Sequence[ClusterRow]) -> Iterator[Blocker]:
    if rollouts.routes and Reports(store.connection).registry_is_synced():
        stages = rollouts.routes.stages
        filled = {stages.of(one.labels, is_home=not one.secret) for one in clusters}
        for stage in sorted(set(range(stages.last)) - filled):
            message = f"No cluster is in {stages.title(stage)}, so revisions wait there and edits skip it"
            yield Blocker("empty-stage", f"{message}: correct --rollout-stage, or label a cluster.")


def _unlimited_workers(store: Store, alive: Sequence[Heartbeat]) -> Iterator[Blocker]:
    profiles = store.heartbeats.profiles(alive)
    workers = sorted(one.id for one in alive if one.role == "worker")
    earlier = ", ".join(id for id in workers if id not in profiles)
    lacking = ", ".join(id for id in workers if id in profiles and not profiles[id].has_budget)
    if earlier and any(one.has_limits for one in profiles.values()):
        message = (
            f"{earlier}: a worker of an earlier Wireloom claims any key and counts no deletion, "
            "so --rollout-stage and --max-deletes hold only once none is left."
        )
        yield Blocker("unstaged-worker", message)
    if lacking and any(one.has_budget for one in profiles.values()):
        message = f"{lacking}: a worker with no --max-deletes counts and holds nothing: give it the flag."
        yield Blocker("unlimited-worker", message)


def _cluster_blockers(status: GateStatus, clusters: Sequence[ClusterRow]) -> Iterator[Blocker]:
    for name in sorted(set(status.only) - {one.name for one in clusters}):
        yield Blocker("unmatched", f"--only-cluster {name} matches no registered cluster.", cluster=name)
    for one in clusters:
        if status.only and one.name not in status.only:
            message = f"--only-cluster leaves out cluster {one.name}, so its keys stay queued."
            yield Blocker("out-of-scope", message, cluster=one.name)
        elif one.paused:
            message = f"Cluster {one.name} is paused, so its keys stay queued."
            yield Blocker("paused", message, cluster=one.name)


def deletion_blockers(store: Store) -> Iterator[Blocker]:
    for name, count in sorted(Counter(item.controller for item in store.deletions.held_keys()).items()):
        message = (
            f"Controller {name} has deletions held for {count} {'key' if count == 1 else 'keys'}: "
            f"see `wireloom deletes list`, and undo their cause or run `{APPROVE} --controller {name}`."
        )
        yield Blocker(DELETIONS_HELD, message, name)
    yield from restored_latch_blockers(store)


def restored_latch_blockers(store: Store) -> Iterator[Blocker]:
    for name in sorted(store.latches.restored()):
        message = (
            f"Controller {name} had deletions held when Redis was lost, so its brake stays on until all its "
            f"keys have run again. Once none is listed, `{APPROVE} --controller {name}` releases it sooner."
        )
        yield Blocker(DELETIONS_HELD, message, name)
