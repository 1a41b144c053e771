"""When a fan-out's children leave a cluster, and when they must stay."""

import shlex
from contextlib import closing

import pytest
from support.api import CONFIG_MAP, SECRET
from support.installation import Installation, eventually
from support.kube.collector import collecting_server
from support.parcels import (
    ACCOUNT,
    CLAIM,
    EU,
    PARCEL,
    Parcels,
    kubectl,
    leaving_no_inventory,
    parcel_operator,
)

from wireloom import App, Key, Kind, Requeue, Unreachable
from wireloom.reconcile.run import Run
from wireloom.store.work_items import WorkItem


def rerun(rig, cluster):
    return rig.run(WorkItem("deliver", Key(cluster, rig.namespace, "p")))


def test_a_deselected_cluster_keeps_its_objects_for_the_grace(start, installation):
    rig = start(removal_grace=3600)
    rig.put(rig.config("a"), rig.account("b"))
    rig.settle()
    before = installation["edge1"].get(CONFIG_MAP, "a")
    rig.put(rig.config("a"), rig.account("b"), clusters="region=ue")
    rig.settle()
    assert (rig.names("edge1"), rig.counts()) == (["a", "b"], (0, 0, 0, 2))
    assert "--removal-grace" in rig.status()["problems"][0]["message"]
    assert rig.ready().message.startswith('No cluster matches "region=ue".')

    rig.put(rig.config("a"), rig.account("b"))
    rig.label("edge2", region="us")
    rig.settle()
    rig.runtime.removal_grace = 0
    rerun(rig, "edge2")
    rig.settle()
    assert installation["edge1"].get(CONFIG_MAP, "a") == before
    assert (rig.names("edge2"), rig.inventories("edge2"), rig.counts()) == ([], [], (1, 1, 0, 0))
    assert rig.home.get(PARCEL, "p")["metadata"]["annotations"] == {"wireloom.io/deliver-children": "edge1"}


@pytest.mark.parametrize("undone", ["label", "selector"])
def test_nothing_is_withdrawn_on_the_word_of_a_cache(start, undone):
    rig = start(members=["edge1"], removal_grace=3600)
    rig.put(rig.config("a"))
    rig.settle()
    rig.label("edge1", region="us")
    rig.settle()
    rig.stop_watcher()
    rig.label("edge1", **EU) if undone == "label" else rig.put(rig.config("a"), clusters="region=us")
    rig.runtime.removal_grace = 0
    assert "the caches are behind" in rerun(rig, "edge1").last_failure.error
    assert rig.names("edge1") == ["a"]


def test_without_withdrawal_a_deselected_cluster_is_left_until_the_object_is_deleted(start):
    rig = start(parcel_operator(withdraw=False))
    rig.put(rig.config("a"))
    rig.settle()
    rig.label("edge2", region="us")
    rig.settle()
    rig.put(rig.config("b"))
    assert (rig.errors(), rig.names("edge1"), rig.names("edge2"), rig.counts()) == (
        [],
        ["b"],
        ["a"],
        (1, 1, 0, 0),
    )
    rig.home.delete(PARCEL, "p")
    assert (rig.errors(), rig.names("edge1"), rig.names("edge2")) == ([], [], [])


def test_a_withdrawal_spares_what_another_controller_has_given_the_same_owner(start):
    app = App()
    for name, selector in ("deliver", lambda obj: obj["data"]["clusters"]), ("other", lambda _: "region=eu"):

        @app.controller(Kind("v1", "ConfigMap", labels="spread"), name=name, fan_out=selector, owns=[ACCOUNT])
        def give(ctx, key, name=name):
            ctx.apply(rig.account(name), owner=ctx.get(CONFIG_MAP, key))

    rig = start(app, members=["edge1"])
    rig.home.create(CONFIG_MAP, "p", metadata={"labels": {"spread": ""}}, data={"clusters": "region=eu"})
    rig.settle()
    before = rig.installation["edge1"].get(ACCOUNT, "other")
    rig.home.patch(CONFIG_MAP, "p", {"data": {"clusters": " "}})
    assert (rig.errors(), rig.installation["edge1"].list(ACCOUNT)) == ([], [before])


def test_an_object_that_leaves_the_controllers_labels_keeps_its_children_until_it_is_deleted(start):
    rig = start(parcel_operator(labels="!ignored"), members=["edge1"])
    rig.put(rig.config("a"))
    rig.settle()
    rig.home.patch(PARCEL, "p", {"metadata": {"labels": {"ignored": "yes"}}, "spec": {"clusters": ""}})
    assert (rig.errors(), rig.names("edge1")) == ([], ["a"])
    rig.home.delete(PARCEL, "p")
    assert (rig.errors(), rig.names("edge1"), rig.home.get(PARCEL, "p")) == ([], [], None)


def test_a_deletion_cleans_up_in_each_cluster_and_spares_what_is_protected(start, installation):
    app, seen = parcel_operator(), []

    @app.deliver.finalizer("example.com/drain")
    def drain(ctx, key):
        seen.append((key.cluster, ctx.get(PARCEL, key)["metadata"]["name"], rig.names(key.cluster)))
        return Requeue(after=0) if len(seen) == 1 else None

    rig = start(app)
    kept = rig.config("kept") | {"metadata": {"name": "kept", "namespace": rig.namespace}}
    kept["metadata"]["annotations"] = {"wireloom.io/keep": "true"}
    scratch = rig.claim("scratch", annotations={"wireloom.io/keep": "false"})
    rig.put(rig.config("a"), kept, rig.claim("data"), scratch)
    rig.settle()
    rig.home.delete(PARCEL, "p")
    rig.run_until(lambda: not rig.home.get(PARCEL, "p"))
    assert {*map(repr, seen)} == {repr((name, "p", ["a", "kept"])) for name in ("edge1", "edge2")}
    assert (rig.names("edge1", CONFIG_MAP, CLAIM), rig.inventories("edge1")) == (["data", "kept"], [])
    assert not installation["edge1"].get(CLAIM, "data")["metadata"].get("labels")
    rig.settle()
    assert list(rig.store.placements.items_of("deliver")) == []

    rig.put(kept, rig.claim("data"))  # A new owner takes up what the old one has left.
    assert (rig.errors(), rig.counts()) == ([], (2, 2, 0, 0))


def test_a_dead_member_holds_up_a_deletion_until_it_is_given_up_as_the_status_says(
    start, installation, monkeypatch
):
    rig, call = start(), Run.call
    rig.put(rig.config("a"))
    rig.settle()

    def unless_dead(run, cluster, *args, **options):
        if cluster == "edge2":
            raise Unreachable("connection refused")
        return call(run, cluster, *args, **options)

    monkeypatch.setattr(Run, "call", unless_dead)
    rig.home.delete(PARCEL, "p")
    rig.settle()
    assert (rig.names("edge1"), rig.counts(), rig.ready().reason) == ([], (0, 0, 1, 1), "Deleting")
    assert "connection refused" in rig.status()["problems"][0]["message"]
    kubectl(installation.servers["mgmt"], *shlex.split(rig.ready().message.partition(": kubectl")[2]))
    rig.settle()
    assert (rig.home.get(PARCEL, "p"), rig.names("edge2")) == (None, ["a"])


def test_an_owner_that_has_lost_its_finalizer_is_cleaned_up_before_its_heir_is_delivered(start):
    rig = start(members=["edge1"])
    rig.put(rig.config("old"), rig.config("both"))
    rig.settle()
    rig.home.patch(PARCEL, "p", {"metadata": {"finalizers": None}})
    rig.home.delete(PARCEL, "p")
    rig.put(rig.config("both"), rig.account("new"))
    assert (rig.errors(), rig.names("edge1"), rig.counts()) == ([], ["both", "new"], (1, 1, 0, 0))


def test_children_are_found_though_the_list_was_replaced_and_redis_was_lost(start):
    rig = start(members=["edge1"])
    rig.put(rig.config("a"))
    rig.settle()
    rig.home.patch(
        PARCEL, "p", {"metadata": {"finalizers": None, "annotations": None}, "spec": {"clusters": ""}}
    )
    rig.lose_redis()
    rig.settle()
    assert (rig.names("edge1"), rig.inventories("edge1")) == ([], [])


@pytest.mark.parametrize(("labels", "left"), [(EU, ["b"]), ({}, [])], ids=["selected", "deselected"])
def test_a_member_that_is_removed_and_registered_again_catches_up(start, installation, labels, left):
    rig = start(members=["edge1"], secret_finalizer=False)
    rig.put(rig.account("a"), rig.config("b"))
    rig.settle()
    rig.home.delete(SECRET, "edge1-kubeconfig")
    rig.settle()
    rig.put(rig.config("b"))
    rig.lose_redis()
    rig.settle()
    assert rig.names("edge1") == ["a", "b"]
    installation.register("edge1", labels=labels)
    rig.settle()
    assert rig.names("edge1") == left


@pytest.mark.system
def test_the_cascade_is_obeyed_also_if_the_collector_was_done_first(
    servers_with_crds, redis_server, tmp_path
):
    with (
        collecting_server(tmp_path) as home,
        Installation({"mgmt": home, "edge1": servers_with_crds["edge1"]}, redis_server.url, tmp_path) as site,
        leaving_no_inventory(site),
        closing(Parcels(site, members=["edge1"])) as rig,
    ):
        cascades = ["orphan", "background", "foreground"]
        for cascade in cascades:
            rig.put(rig.config(cascade), name=cascade)
        rig.settle()
        for cascade in cascades:
            kubectl(
                home, "-n", rig.namespace, "delete", "parcel", cascade, f"--cascade={cascade}", "--wait=false"
            )
        eventually(
            lambda: all(len(one["metadata"]["finalizers"]) == 1 for one in rig.home.list(PARCEL)), timeout=60
        )
        assert (rig.errors(), rig.home.list(PARCEL), rig.inventories("edge1")) == ([], [], [])
        [orphan] = site["edge1"].list(CONFIG_MAP)
        assert (orphan["metadata"]["name"], orphan["metadata"].get("labels")) == ("orphan", None)
