import pytest

from wireloom import ApiError, Context, Requeue

from .contest import AGENTS_FINALIZER, TOPOLOGY, ago, name, names, state

KEY = "mgmt/netcon/ospf"


def one_pass(contest):
    return contest.fleet.reconcile(KEY, controller="problems-pool")


def test_one_pass_makes_the_whole_shortfall_and_a_repeat_adds_nothing(contest):
    problem = contest.problem(4)
    one_pass(contest)
    labs = contest.labs()
    one_pass(contest)
    assert (len(labs), contest.labs()) == (4, labs)
    [owner] = labs[0]["metadata"]["ownerReferences"]
    assert (owner["uid"], owner["controller"], owner["blockOwnerDeletion"]) == (
        problem["metadata"]["uid"],
        True,
        True,
    )


def test_labs_get_the_templates_labels_and_annotations(contest):
    metadata = {"labels": {"level": "easy", "problemName": "other"}, "annotations": {"by": "ada"}}
    contest.problem(1, template={"metadata": metadata})
    contest.settle()
    [lab] = contest.labs()
    assert name(lab).startswith("ospf-")
    assert lab["metadata"]["labels"] == {"level": "easy", "problemName": "ospf"}
    assert (lab["metadata"]["annotations"], lab["spec"]) == ({"by": "ada"}, TOPOLOGY)


@pytest.mark.system
@pytest.mark.parametrize("meanwhile", ["assigned", "deleted"])
def test_a_scale_down_copes_with_a_lab_that_changes_after_being_counted(contest, monkeypatch, meanwhile):
    problem, delete, raced = contest.ready_pool(3), Context.delete, []

    def delete_a_moment_late(ctx, lab, **options):
        if not raced:
            raced.append(lab.metadata.name)
            contest.mark(lab, Assigned=True) if meanwhile == "assigned" else contest.api.delete(lab)
        delete(ctx, lab, **options)

    monkeypatch.setattr(Context, "delete", delete_a_moment_late)
    contest.resize(problem, 0)
    assert one_pass(contest) == Requeue(after=0)
    contest.settle()
    assert names(contest.labs()) == (raced if meanwhile == "assigned" else [])


def test_a_terminating_lab_is_neither_assignable_nor_picked_again(contest):
    problem = contest.ready_pool(3)
    for lab in contest.labs():
        contest.adopt(lab)
    for size in (2, 1):
        contest.resize(problem, size)
        contest.settle()
        assert sum("deletionTimestamp" not in lab["metadata"] for lab in contest.labs()) == size
        assert contest.replicas(problem) == {"total": 3, "scheduled": 3, "assignable": size, "assigned": 0}
    assert [lab["metadata"]["finalizers"] for lab in contest.labs()] == [[AGENTS_FINALIZER]] * 3


@pytest.mark.parametrize("call", ["list", "create", "patch_status"])
def test_an_api_failure_fails_the_pass_and_is_retried(contest, monkeypatch, call):
    def fail(*_, **__):
        raise ApiError("etcd is busy", code=500)

    contest.problem(1)
    with monkeypatch.context() as patched:
        patched.setattr(Context, call, fail)
        with pytest.raises(AssertionError, match=f"problems-pool {KEY} fails: ApiError: etcd is busy"):
            contest.settle()
    contest.settle()
    assert len(contest.labs()) == 1


def test_a_recreated_problem_leaves_its_predecessors_labs_alone(contest):
    first = contest.problem(2)
    contest.settle()
    inherited = names(contest.labs())
    contest.api.delete(first)  # no garbage collector runs here
    contest.lab("ownerless", metadata={"labels": {"problemName": "ospf"}})
    second = contest.problem(0)
    contest.settle()
    assert (names(contest.labs()), contest.replicas(second)["total"]) == (inherited, 0)


def test_a_terminating_problem_is_only_counted(contest):
    problem = contest.problem(2, finalizers=["example.com/hold"])
    contest.settle()
    contest.api.delete(problem)
    contest.api.delete(contest.labs()[0])
    contest.settle()
    assert len(contest.labs()) == contest.replicas(problem)["total"] == 1


def test_a_spare_that_stays_unready_is_replaced_when_its_time_is_up(start):
    def backdate(lab, seconds):
        lab = contest.fresh(lab)
        conditions = [one | {"lastTransitionTime": ago(seconds)} for one in lab["status"]["conditions"]]
        contest.api.patch_status(lab, {"conditions": conditions})

    contest = start(problems_unready_timeout=600)
    contest.worker()
    problem = contest.problem(2)
    contest.settle()
    stuck, taken = contest.labs()
    backdate(contest.mark(taken, Assigned=True), 9000)
    backdate(stuck, 500)
    contest.settle()
    assert 40 < one_pass(contest).after <= 100

    backdate(stuck, 601)
    contest.settle()
    assert (contest.fresh(stuck), len(contest.labs())) == (None, 3)
    assert state(contest.fresh(taken), "Assigned")[0]
    assert contest.events(problem) == {"Warning SpareStuck": 1}
    assert name(stuck) in contest.messages(problem)[0]
