"""Of Workers, and of the labs on them."""

import pytest
from support.installation import eventually
from wireloom.operators.problems.controllers import environment

from wireloom import ApiError, Context

from .contest import LEASE, NAMESPACE, WORKER, ago, state


def ready_lab(contest):
    worker, lab = contest.worker(), contest.lab()
    contest.settle()
    contest.report_containers(lab, True)
    contest.settle()
    assert state(contest.fresh(lab), "Ready") == (True, "Ready")
    return worker, contest.fresh(lab)


def test_a_worker_is_looked_at_again_when_its_lease_runs_out(contest):
    worker = contest.worker()
    assert 3500 < contest.fleet.reconcile("mgmt//w1", controller="problems-worker").after <= 3600
    contest.heartbeat("w1", duration=2)

    def noticed():
        contest.settle()
        return state(contest.fresh(worker), "Ready") == (False, "HealthCheckFail")

    eventually(noticed)
    assert contest.events(worker) == {"Normal Ready": 1, "Normal NotReady": 1}
    assert contest.fresh(worker)["status"]["workerInfo"] == worker["status"]["workerInfo"]


@pytest.mark.parametrize("loss", ["deleted", "never renewed"])
def test_a_worker_without_a_lease_is_not_alive(contest, loss):
    worker = contest.worker()
    contest.settle()
    lease = contest.api.get(LEASE, "w1", namespace=NAMESPACE)
    contest.api.delete(lease) if loss == "deleted" else contest.api.patch(
        lease, {"spec": {"renewTime": None}}
    )
    contest.settle()
    assert state(contest.fresh(worker), "Ready") == (False, "HealthCheckFail")


def test_a_lease_that_is_old_only_in_the_cache_takes_no_worker_down(contest, monkeypatch):
    worker, get = contest.worker(), Context.get
    contest.settle()

    def lagging(ctx, kind, *args, live=False, **options):
        found = get(ctx, kind, *args, live=live, **options)
        if kind.__name__ == "Lease" and not live:
            return type(found)(metadata=found.metadata, spec={"renewTime": ago(60)})
        return found

    monkeypatch.setattr(Context, "get", lagging)
    contest.fleet.reconcile("mgmt//w1", controller="problems-worker")
    assert state(contest.fresh(worker), "Ready") == (True, "HealthCheck")


def test_leases_are_looked_for_in_the_namespace_that_is_set(start):
    contest = start(problems_heartbeat_namespace="default")
    elsewhere, here = contest.worker("elsewhere"), contest.create(WORKER, "here")
    contest.heartbeat("here", namespace="default")
    contest.settle()
    assert [state(contest.fresh(one), "Ready")[0] for one in (elsewhere, here)] == [None, True]


def test_a_heartbeat_wakes_no_lab(start, monkeypatch):
    runs, reconcile = [], environment.reconcile
    monkeypatch.setattr(environment, "reconcile", lambda *args: runs.append(1) or reconcile(*args))
    contest = start()
    ready_lab(contest)
    contest.lab("unplaced", workerSelectors=[{"matchLabels": {"class": "none"}}])
    contest.settle()
    before = len(runs)
    for _ in range(3):
        contest.heartbeat("w1")
        contest.settle()
    assert len(runs) == before > 0


def test_labs_are_not_ready_while_their_worker_is_dead_or_gone(contest):
    def readiness():
        contest.settle()
        return state(contest.fresh(lab), "Ready")

    worker, lab = ready_lab(contest)
    contest.heartbeat("w1", age=10, duration=5)
    assert readiness() == (False, "WorkerNotReady")
    contest.heartbeat("w1")
    assert readiness() == (True, "Ready")
    contest.api.delete(worker)
    assert readiness() == (False, "WorkerNotReady")
    assert contest.events(lab) == {"Normal Scheduled": 1, "Normal Ready": 2, "Warning NotReady": 2}


def test_every_loss_of_ready_is_a_warning_and_only_containers_count(contest):
    _, lab = ready_lab(contest)
    contest.mark(lab, Deployed=True)
    for containers in ([False], [True], []):
        contest.report_containers(lab, *containers)
        contest.settle()
    assert state(contest.fresh(lab), "Ready") == (False, "NotReady")
    assert contest.events(lab)["Warning NotReady"] == 2


def test_confirming_a_placement_keeps_an_assignment_that_lands_meanwhile(contest, monkeypatch):
    contest.create(WORKER, "w1")
    lab, patch_status = contest.lab(workerName="w1"), Context.patch_status

    def a_moment_late(*args, **options):
        contest.api.patch_status(contest.mark(lab, Assigned=True), {"password": "by hand"})
        return patch_status(*args, **options)

    monkeypatch.setattr(Context, "patch_status", a_moment_late)
    contest.settle()
    lab = contest.fresh(lab)
    assert (state(lab, "Scheduled")[0], state(lab, "Assigned")) == (True, (True, "AdminUpdated"))
    assert lab["status"]["password"] == "by hand"


def test_a_placement_is_announced_only_once_it_is_written(contest, monkeypatch):
    def fail(*_, **__):
        raise ApiError("etcd is busy", code=500)

    contest.create(WORKER, "w1")
    lab = contest.lab(workerName="w1")
    with monkeypatch.context() as patched:
        patched.setattr(Context, "patch_status", fail)
        contest.settle(check=False)
    assert contest.events(lab).keys() == {"Warning ReconcileFailed"}
    contest.settle()
    assert contest.events(lab)["Normal Scheduled"] == 1


def test_a_terminating_lab_is_left_to_the_agent(contest):
    _, lab = ready_lab(contest)
    contest.api.delete(contest.adopt(lab))
    failed = contest.mark(lab, Ready=False)
    contest.settle()
    assert contest.fresh(lab) == failed
