"""The brake that a fan-out has with no flag, and what `--max-deletes` adds to it."""

from types import SimpleNamespace

import pytest
from support.parcels import EU, PARCEL, parcel_operator
from support.store.brakes import approve, held, latched, let_ten_minutes_pass, rerun_held

from wireloom import Key
from wireloom.inprocess.plan import make_plan
from wireloom.reconcile.fan_out import withdrawals
from wireloom.settings import PlanSettings
from wireloom.store.work_items import WorkItem
from wireloom.store.workqueue.placements import Placement, Progress

BOTH = ["withdraw edge1/p", "withdraw edge2/p"]


def present(rig):
    return [cluster for cluster in ("edge1", "edge2") if rig.names(cluster)]


def delivered(start, *app, **options):
    rig = start(*app, **options)
    rig.put(rig.config("a"), rig.account("b"))
    rig.settle()
    return rig


def test_a_mistyped_selector_withdraws_nothing_until_it_is_approved(start, installation):
    app, drained = parcel_operator(), []

    @app.deliver.finalizer("example.com/drain")
    def drain(ctx, key):
        drained.append(key.cluster)

    rig = delivered(start, app)
    rig.put(rig.config("a"), rig.account("b"), clusters="region=ue")
    rig.settle()
    assert (present(rig), drained, held(rig)) == (["edge1", "edge2"], [], BOTH)
    command = ["deletes", "approve", f"mgmt/{rig.namespace}/p", "--controller", "deliver"]
    assert f"`wireloom {' '.join(command)}`" in rig.ready().message
    assert "Deletions are held in edge1, edge2." in rig.ready().message

    rig.put(rig.config("a"), rig.account("b"))
    assert (rig.errors(), held(rig), latched(rig), rig.ready().status) == ([], [], [], True)

    rig.put(rig.config("a"), rig.account("b"), clusters="")
    rig.settle()
    assert installation.cli(*command).stdout == "Approved 2 deletions.\n"
    assert (rig.errors(), present(rig), sorted(drained)) == ([], [], ["edge1", "edge2"])


def test_a_plan_shows_what_is_held(start):
    rig = delivered(start, max_deletes="0")
    rig.put(rig.config("a"), rig.account("b"), clusters="region=ue")
    rig.settle()
    plan = make_plan(rig.settings, [parcel_operator()], PlanSettings())
    deleted = [one for one in plan.changes if one.action == "delete"]
    assert (plan.last_failures, len(deleted), held(rig)) == ({}, 6, BOTH)  # with the two inventories


def test_labels_that_change_within_the_grace_count_together(start):
    rig = delivered(start, removal_grace=3600)
    for cluster in "edge1", "edge2":
        rig.label(cluster, region="us")
        rig.settle()
    rig.runtime.removal_grace = 0
    rig.run(WorkItem("deliver", Key("edge1", rig.namespace, "p")))
    assert (present(rig), held(rig)) == (["edge1", "edge2"], BOTH[:1])


def test_a_slow_drip_is_held_and_stays_so_without_redis(start):
    rig = delivered(start)
    for cluster in "edge1", "edge2":
        rig.label(cluster, region="us")
        rig.settle()
    let_ten_minutes_pass(rig)
    rerun_held(rig)
    assert (present(rig), held(rig)) == (["edge2"], BOTH[1:])

    rig.lose_redis()
    rig.run_until(lambda: held(rig))
    assert (present(rig), latched(rig)) == (["edge2"], ["deliver/withdrawals"])
    rig.label("edge2", **EU)
    rig.run_until(lambda: not latched(rig))


def test_one_cluster_at_a_time_and_a_deletion_are_not_braked(start):
    rig = delivered(start)
    rig.label("edge1", region="us")
    rig.settle()
    let_ten_minutes_pass(rig)
    rig.label("edge2", region="us")
    assert (rig.errors(), present(rig)) == ([], [])
    for cluster in "edge1", "edge2":
        rig.label(cluster, **EU)
    rig.settle()
    assert present(rig) == ["edge1", "edge2"]
    rig.home.delete(PARCEL, "p")
    assert (rig.errors(), present(rig)) == ([], [])


def test_the_flag_holds_pruning_and_removal_but_no_inventory_or_witness(start):
    rig = delivered(start, members=["edge1"], max_deletes="0")
    inventory = rig.inventories("edge1")
    rig.put(rig.config("a"), rig.config("c"))
    rig.settle()
    assert (rig.names("edge1"), held(rig)) == (["a", "b", "c"], ["delete edge1/b"])
    assert (rig.inventories("edge1"), rig.counts()) == (inventory, (1, 0, 0, 0))
    approve(rig)
    assert (rig.errors(), rig.names("edge1"), rig.counts()) == ([], ["a", "c"], (1, 1, 0, 0))

    rig.home.delete(PARCEL, "p")
    rig.settle()
    assert held(rig) == ["clean-up edge1/p", "delete edge1/a", "delete edge1/c"]
    assert (rig.counts(), len(rig.inventories("edge1"))) == ((0, 0, 0, 1), 1)
    approve(rig)
    assert (rig.errors(), rig.inventories("edge1"), rig.home.get(PARCEL, "p")) == ([], [], None)


@pytest.mark.parametrize(
    ("had", "leaving", "added", "is_held"),
    [
        (2, 1, 0, False),
        (19, 2, 0, True),
        (20, 2, 0, False),
        (100, 10, 0, False),
        (100, 11, 0, True),
        (2, 2, 50, True),
    ],
)
def test_over_a_tenth_is_of_the_clusters_that_had_the_object(installation, had, leaving, added, is_held):
    store = installation.store
    item = WorkItem("deliver.fan-out", Key("mgmt", "default", "p"))
    run = SimpleNamespace(
        controller=SimpleNamespace(fan_out=SimpleNamespace(controller="deliver")),
        runtime=SimpleNamespace(store=store),
        assignment=SimpleNamespace(item=item),
        key=item.key,
    )
    stay, leave = (Placement(coordinator=str(item), action=one, uid="u") for one in ("deliver", "withdraw"))
    wanted = {f"c{n}": leave if n < leaving else stay for n in range(had + added)}
    withdrawals.announce(
        run, wanted, {f"c{n}": Progress(stay if n < had else None) for n in range(had + added)}
    )
    withdrawals.announce(run, wanted, {cluster: Progress(one) for cluster, one in wanted.items()})
    assert (leaving > store.deletions.withdrawal(str(item)).limit) == is_held


def test_withdrawals_that_were_abandoned_are_held_together_again_once_that_is_taken_back(start, home):
    def abandon(clusters):
        home.patch(PARCEL, "p", {"metadata": {"annotations": {"wireloom.io/abandon": clusters}}})
        rig.settle()
        return held(rig), present(rig)

    rig = delivered(start)
    rig.put(rig.config("a"), rig.account("b"), clusters="region=ue")
    rig.settle()
    assert abandon("edge1,edge2") == ([], ["edge1", "edge2"])
    assert abandon(None) == (BOTH, ["edge1", "edge2"])
    abandon("edge1,edge2")
    home.delete(PARCEL, "p")
    rig.settle()
    assert (home.get(PARCEL, "p"), present(rig)) == (None, ["edge1", "edge2"])


def test_an_object_is_not_ready_while_a_withdrawal_is_held(start):
    rig = delivered(start, max_deletes=["0"])
    rig.label("edge1", region=None)
    rig.settle()
    assert (rig.counts(), rig.ready().status, rig.ready().reason) == ((1, 1, 0, 1), False, "DeletionsHeld")
