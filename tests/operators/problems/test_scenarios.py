"""What the original does, on our CRDs and on its own."""

import re

import pytest

from . import upstream
from .contest import LAB, PROBLEM, TOPOLOGY, WORKER, names, state

BAR = [{"matchLabels": {"class": "bar"}}]

# For the scenarios that between them make every kind of write.
on_published_crds_too = pytest.mark.parametrize("crds", ["ours", *upstream.CRDS], indirect=True)

pytestmark = pytest.mark.system


@pytest.fixture(scope="module", params=["ours", "stated"])
def crds(request):
    return request.param


@pytest.fixture
def contest(start, crds):
    return start(crds)


def settled(contest, obj):
    contest.settle()
    return contest.fresh(obj)


def test_p1_a_pool_follows_its_size(contest):
    problem = contest.problem(1)
    for size in (1, 5, 0, 3):
        contest.resize(problem, size)
        contest.settle()
        assert len(contest.labs()) == contest.replicas(problem)["total"] == size
    contest.fleet.assert_idempotent()


@pytest.mark.system
@on_published_crds_too
def test_p2_assigned_labs_are_replaced_and_outlive_a_scale_down(contest):
    def spare_and_assigned():
        contest.settle()
        assigned = [state(lab, "Assigned")[0] for lab in contest.labs()]
        return assigned.count(False), assigned.count(True)

    problem = contest.ready_pool(3)
    assert spare_and_assigned() == (3, 0)
    for lab in contest.labs():
        contest.mark(lab, Assigned=True)
    assert spare_and_assigned() == (3, 3)
    contest.resize(problem, 1)
    assert spare_and_assigned() == (1, 3)
    assert contest.replicas(problem) == {"total": 4, "scheduled": 4, "assignable": 0, "assigned": 3}


def test_e1_a_pinned_worker_need_only_exist(contest):
    contest.create(WORKER, "bare")
    lab = settled(contest, contest.lab(workerName="bare"))
    assert [state(lab, type) for type in ("Scheduled", "Deployed", "Ready", "Assigned")] == [
        (True, "Scheduled"),
        (False, "NotDeployed"),
        (False, "NotReady"),
        (False, "NotAssigned"),
    ]
    assert re.fullmatch("[A-Za-z0-9]{24}", lab["status"]["password"])
    assert contest.events(lab) == {"Normal Scheduled": 1}
    assert contest.messages(lab) == ["Placed on Worker bare"]


def test_e2_a_lab_waits_for_the_worker_that_it_is_pinned_to(contest):
    lab = contest.lab(workerName="late")
    assert state(settled(contest, lab), "Scheduled") == (False, "WorkersMissing")
    contest.create(WORKER, "late")
    assert state(settled(contest, lab), "Scheduled") == (True, "Scheduled")


def test_e3_a_disabled_worker_gets_nothing_until_it_is_enabled(contest):
    worker, lab = contest.worker("a", "50", "90", disabled=True), contest.lab()
    assert state(settled(contest, lab), "Scheduled") == (False, "ScheduleFailed")
    contest.api.patch(worker, {"spec": {"disableSchedule": False}})
    assert state(settled(contest, lab), "Scheduled") == (True, "Scheduled")


def test_e4_a_worker_at_the_memory_threshold_beats_a_disabled_one(contest):
    contest.worker("a", "50", "90")
    contest.worker("b", "10", "30", disabled=True)
    lab = settled(contest, contest.lab())
    assert (lab["spec"]["workerName"], state(lab, "Scheduled")[0]) == ("a", True)


@on_published_crds_too
def test_e5_a_lab_is_ready_when_all_its_containers_are(contest):
    contest.worker("a")
    lab = settled(contest, contest.lab())
    assert (lab["spec"]["workerName"], state(lab, "Scheduled")[0]) == ("a", True)
    contest.adopt(lab)
    assert state(settled(contest, contest.report_containers(lab, False, True)), "Ready") == (
        False,
        "NotReady",
    )
    assert state(settled(contest, contest.report_containers(lab, True, True)), "Ready") == (True, "Ready")
    assert contest.fresh(lab)["status"]["password"] == lab["status"]["password"]
    contest.fleet.assert_idempotent()


def test_e6_a_selector_picks_its_worker(contest):
    contest.worker("foo", "10", "30", labels={"class": "foo"})
    contest.worker("bar", "5", "10", labels={"class": "bar"})
    lab = settled(contest, contest.lab(workerSelectors=BAR))
    assert (lab["spec"]["workerName"], state(lab, "Scheduled")[0]) == ("bar", True)


def test_e7_a_selector_that_matches_nobody_leaves_the_lab_unplaced(contest):
    contest.worker("foo", labels={"class": "foo"})
    lab = settled(contest, contest.lab(workerSelectors=BAR))
    assert ("workerName" in lab["spec"], state(lab, "Scheduled")) == (False, (False, "ScheduleFailed"))
    contest.fleet.assert_idempotent()


@on_published_crds_too
def test_a_first_heartbeat_makes_a_worker_ready_before_its_agent_has_reported(contest):
    worker = contest.create(WORKER, "new")
    assert "status" not in settled(contest, worker)
    contest.heartbeat("new")
    assert state(settled(contest, worker), "Ready") == (True, "HealthCheck")
    assert contest.events(worker) == {"Normal Ready": 1}


@pytest.mark.system
@pytest.mark.parametrize("flavour", upstream.CRDS)
def test_an_object_that_fails_its_model_is_told_which_field_and_holds_up_no_other(start, flavour):
    contest = start(flavour)
    spec = {"assignableReplicas": 1, "template": {}}
    faults = {
        "spec.assignableReplicas": contest.problem(-1, "negative"),
        "metadata.name": contest.problem(1, "x" * 64),
        "spec.template.spec": contest.create(PROBLEM, "blank", spec=spec),
        "spec": contest.create(LAB, "empty"),
    }
    contest.problem(2, "sound")
    contest.settle(check=False)
    assert [lab[:6] for lab in names(contest.labs())] == ["empty", "sound-", "sound-"]
    for field, obj in faults.items():
        [message] = contest.messages(obj)
        assert (f"is invalid: {field}: " in message, list(contest.events(obj))) == (True, ["Warning Invalid"])

    contest.resize(faults.pop("spec.assignableReplicas"), 1)
    for obj in faults.values():
        contest.api.delete(obj)
    contest.settle()
    assert [lab["spec"] for lab in contest.labs()] == [TOPOLOGY] * 3
