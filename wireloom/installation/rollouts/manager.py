"""Moving rollouts on. Every watcher has a manager, and one of them acts at a time."""

import threading
import time
from collections.abc import Mapping
from dataclasses import replace

import structlog

from ...kube.client import KubeClient
from ...model.errors import WireloomError
from ...model.stages import Stages
from ...settings import Settings
from ...store import Store
from ...store.errors import StoreUnavailable
from ...store.membership.lease_keepers import LeaseKeepers
from ...store.rollouts.reports import Report
from ...store.rollouts.routes import Detour, Routes
from ...store.rollouts.trials import Place, Trial
from ...store.workqueue.dispatch_gates import DispatchGates
from . import reporting, transitions
from .census import Census
from .deployments import WorkerDeployments
from .fleet import Fleet
from .ledger import Ledger, LedgerLease
from .stopwatch import Stopwatch
from .trial import StageTrial, end_trials

_INTERVAL = 0.5
_IDLE_FACTOR = 10  # The thread shares the GIL with the watches, so it works for a tenth of the time at most.
_TURN = 5.0  # how long a manager stays the one that acts
_PATIENCE = 60.0  # for the return of a new revision's workers, whose clusters go unserved meanwhile
_MEMORY = 600.0  # for a release that has no workers. It outlasts the kubelet's longest back-off.
# Unused workers are retired only after this long, since a tool may apply a Deployment before it names that.
_LINGER = 10.0

log = structlog.get_logger()


class RolloutManager:
    def __init__(self, store: Store, home: KubeClient, settings: Settings, process: str) -> None:
        self._store = store
        self._home = home
        self._process = process
        self._lease = LedgerLease(home, settings, settings.installation)
        self._is_read_only = settings.read_only
        self._may_have_lease = True  # An emptied Redis does not show that stages have been set before.
        self._stopwatch = Stopwatch()
        self._told: dict[str, tuple[str, int]] = {}
        self._told_problem = ""

    def keep_in_background(self) -> None:
        threading.Thread(target=self._keep, name="rollouts", daemon=True).start()

    def _keep(self) -> None:
        last_error = ""
        while True:
            began = time.thread_time()
            try:
                self.step()
                last_error = ""
            except StoreUnavailable:  # The watcher's own loop reports a Redis outage.
                pass
            except WireloomError as error:
                if type(error).__name__ != last_error:
                    log.warning("rollouts stand still", error=str(error))
                last_error = type(error).__name__
            except Exception:
                log.exception("managing the rollouts broke, and starts again")
            time.sleep(max(_INTERVAL, _IDLE_FACTOR * (time.thread_time() - began)))

    def step(self) -> None:
        """Redis is looked at first, so that a slow reader of the Lease cannot undo a later one's routes."""
        self._stopwatch.begin_lap()
        if not ((before := self._store.routing.text()) or self._may_have_lease):
            return
        if not LeaseKeepers(self._store.connection).assign(self._process, [self._lease.name], lifetime=_TURN):
            self._may_have_lease = False
            return
        began, census = self._store.connection.now(), Census.take(self._store)
        if stages := census.stages:
            self._manage(census, stages, before, began)
        elif census.has_all_roles:
            self._stand_down(census, before)

    def _stand_down(self, census: Census, before: str) -> None:
        """A ledger that was not kept up would name a revision as stable that has long gone."""
        if not self._is_read_only and self._lease.exists():
            self._lease.delete()
        self._may_have_lease = False
        if before and self._store.routing.replace(None, before=before):
            end_trials(self._store, Routes(), census, Fleet(self._store))
            self._store.rollout_reports.clear()

    def _manage(self, census: Census, stages: Stages, before: str, began: float) -> None:
        store, deployments = self._store, WorkerDeployments(self._home, census.configmap)
        DispatchGates(store.connection).note_lease_namespace(self._lease.namespace)
        earlier, fleet = Routes.decode(before or "{}"), Fleet(store)

        def prepared(ledger: Ledger) -> Ledger:
            ledger = transitions.admit_all(ledger, census, deployments.deployed, time.time())
            return self._with_excuses(self._tidied(ledger, census), earlier, census, fleet)

        ledger = self._lease.revise(prepared)
        detours = {
            name: Detour(rollout.revisions, fleet.reached_by(rollout), rollout.began)
            for name, rollout in ledger.under_way.items()
        }
        for name, detour in detours.items():
            if name not in earlier.detours or earlier.detours[name].began != detour.began:
                store.trials.begin_anew(detour.revisions.values())
        routes = Routes(ledger.stable, detours, stages, is_open=not ledger.stable and bool(census.workers))
        if store.routing.replace(routes, before=before):
            remarks = self._judge_all(ledger, census, fleet, end_trials(store, routes, census, fleet))
            self._tend(deployments, ledger)
            report = reporting.report_of(ledger, census, deployments.deployed, remarks, at=began)
            self._publish(replace(report, problem=deployments.problem))

    def _with_excuses(self, ledger: Ledger, earlier: Routes, census: Census, fleet: Fleet) -> Ledger:
        """Note what is wrong in the clusters that are about to leave the old revision."""
        for name, rollout in ledger.under_way.items():
            detour = earlier.detours.get(name)
            had = detour.clusters if detour and detour.revisions == rollout.revisions else {}
            if joining := fleet.reached_by(rollout).keys() - had.keys():
                excused = StageTrial(self._store, rollout, census, fleet).excuses(joining)
                ledger = ledger.with_rollout(name, replace(rollout, excused=excused))
        return ledger

    def _tend(self, deployments: WorkerDeployments, ledger: Ledger) -> None:
        """`ledger` is the one that the routes follow, so no key is sent to the workers that go."""
        deployments.adopt()
        for name in sorted(transitions.retirable(ledger, deployments.deployed)):
            if self._stopwatch.lasted("retirable", name) >= _LINGER and deployments.retire(name):
                log.info(f"Revision {name} gets no keys, so its Deployment has been deleted.")
        if deployments.problem not in ("", self._told_problem):
            log.warning(deployments.problem)
        self._told_problem = deployments.problem

    def _judge_all(
        self, ledger: Ledger, census: Census, fleet: Fleet, begun: dict[Place, Trial]
    ) -> dict[str, str]:
        """Returns a remark on each stage. What is decided here reaches the routes at the next step."""
        judged, remarks = ledger, {}
        for name, rollout in ledger.under_way.items():
            trial = StageTrial(self._store, rollout, census, fleet)
            trial.queue_keys(begun)
            if rollout.state == "progressing":
                judged, remarks[name] = self._judge(judged, name, trial, begun)
        if judged != ledger:  # A command that has come meanwhile goes first.
            self._lease.revise(lambda stored: judged if stored == ledger else stored)
        return remarks

    def _publish(self, report: Report) -> None:
        self._store.rollout_reports.write(report)
        for name, progress in report.rollouts.items():
            if self._told.get(name) != (progress.state, progress.stage):
                (log.warning if progress.state == "halted" else log.info)(progress.message)
        self._told = {name: (progress.state, progress.stage) for name, progress in report.rollouts.items()}

    def _judge(
        self, ledger: Ledger, name: str, trial: StageTrial, begun: Mapping[Place, Trial]
    ) -> tuple[Ledger, str]:
        """With a remark on how the stage stands."""
        rollout, verdict = ledger.rollouts[name], trial.verdict(begun)
        if verdict.fault:
            return transitions.halt(ledger, name, verdict.fault), verdict.fault
        if verdict.unproven:
            return ledger, verdict.unproven
        healthy_for = self._stopwatch.lasted("healthy", name, rollout.began, rollout.stage)
        if healthy_for < rollout.stages.bake:
            return ledger, reporting.baking(rollout.stages.bake - healthy_for, verdict.untested)
        if verdict.unsettled:
            return ledger, verdict.unsettled
        return transitions.advance(ledger, name), "it has passed"

    def _tidied(self, ledger: Ledger, census: Census) -> Ledger:
        """Give up on what has lost its workers, so that it counts as new if it is deployed again."""
        for name, rollout in ledger.under_way.items():
            has_only_old = census.unserved(rollout.revisions) and not census.unserved(rollout.previous)
            if has_only_old and self._stopwatch.lasted("unserved", name) > _PATIENCE:
                ledger = transitions.abort(ledger, name, "its workers have gone")
                ledger = transitions.forget(ledger, ledger.named(name))
        alive = {arrival.release.id for arrival in census.arrivals}
        absent = [id for id, release in ledger.known.items() if not (id in alive or ledger.uses(release))]
        gone = [id for id in absent if self._stopwatch.lasted("absent", id) > _MEMORY]
        return transitions.forget(ledger, gone)
