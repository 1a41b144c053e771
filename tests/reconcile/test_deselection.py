"""What leaves a controller's selectors is left alone, and is cleaned up when it is deleted."""

import dataclasses
import time
from contextlib import closing, suppress

import pytest
from support.api import CONFIG_MAP, SECRET, WIDGET, WIDGET_CRD, Api, manifest
from support.fleet import Fleet
from support.installation import Installation, eventually
from support.rig import Rig
from support.store.redis_servers import TunedRedis

from wireloom import App, Key, Kind
from wireloom.fleet.connections import Connections
from wireloom.fleet.identity import identity_of
from wireloom.local import LocalFleet
from wireloom.reconcile.finalizers import deselection
from wireloom.store.errors import StoreUnavailable
from wireloom.store.work_items import WorkItem

CLEAN = "example.com/clean"
OURS = {"ours": "yes"}
NARROWED = dataclasses.replace(WIDGET, labels="ours")


def operator(kind=WIDGET, *, on_deselection=False, **options):
    """It keeps a claim in namespace default for each object."""
    app, calls = App(), []

    @app.controller(kind, owns=[CONFIG_MAP], **options)
    def keeper(ctx, key):
        if obj := ctx.get(kind, key):
            calls.append(f"run {key.name}")
            ctx.apply(manifest(CONFIG_MAP, f"{key.namespace}-{key.name}", "default"), owner=obj)

    @keeper.finalizer(CLEAN, on_deselection=on_deselection)
    def clean(ctx, key):
        calls.append(f"clean {ctx.get(kind, key)['metadata']['name']}")

    return app, calls


def claim(api, name="w"):
    return api.get(CONFIG_MAP, f"{api.namespace}-{name}", namespace="default")


def relabel(api, labels, kind=WIDGET, name="w"):
    api.patch(kind, name, {"metadata": {"labels": labels}})


def relabel_cluster(installation, labels):
    relabel(installation["mgmt"], labels, SECRET, "edge1-kubeconfig")
    Fleet(installation).member("edge1", lambda member: member.labels == (labels or {}))


@pytest.mark.parametrize("redis_is_lost", [False, True])
@pytest.mark.parametrize(("kind", "options"), [(WIDGET, {"labels": "ours"}), (NARROWED, {})])
def test_an_object_that_loses_its_label_keeps_all_until_it_is_deleted(
    start_rig, installation, home, kind, options, redis_is_lost
):
    app, calls = operator(kind, **options)
    rig = start_rig(app)
    home.widget("w", labels=OURS)
    rig.settle()
    child, finalizers = claim(home), home.get(WIDGET, "w")["metadata"]["finalizers"]
    relabel(home, None)
    home.patch(WIDGET, "w", {"spec": {"size": 2}})
    assert rig.errors() == []
    assert (calls, claim(home), home.get(WIDGET, "w")["metadata"]["finalizers"]) == (
        ["run w"],
        child,
        finalizers,
    )

    if redis_is_lost:
        rig.empty_redis()
    home.delete(WIDGET, "w")
    if redis_is_lost:
        rig.start_watcher()
        installation.wait_ready("mgmt")
    assert rig.errors() == []
    assert (calls, claim(home), home.get(WIDGET, "w")) == (["run w", "clean w"], None, None)


def test_an_object_that_leaves_a_field_selector_does_not_stay_terminating(start_rig, home):
    app, cleaned = App(), []
    active = Kind("v1", "ReplicationController", fields="status.replicas=0")
    controller = app.controller(active, name="active")(lambda ctx, key: None)
    controller.finalizer(CLEAN)(lambda ctx, key: cleaned.append(key.name))
    rig = start_rig(app)
    template = {"metadata": {"labels": OURS}, "spec": {"containers": [{"name": "c", "image": "none"}]}}
    home.create(active, "rc", spec={"template": template})
    rig.settle()
    home.patch(active, "rc", {"status": {"replicas": 1}}, subresource="status")
    rig.settle()
    assert (cleaned, home.get(active, "rc")["metadata"]["finalizers"]) == ([], [CLEAN])
    home.delete(active, "rc")
    rig.settle()
    assert (cleaned, home.get(active, "rc")) == (["rc"], None)


def test_redis_holds_nothing_of_the_live_objects_outside_a_narrowed_kind(start_rig, installation, home):
    rig = start_rig(operator(NARROWED)[0])
    home.widget("a-stranger")
    home.widget("w", labels=OURS)
    rig.settle()
    assert "a-stranger" not in installation.redis_dump()


def test_the_objects_of_a_cluster_that_loses_its_label_keep_all_until_they_are_deleted(
    start_rig, installation
):
    (app, calls), edge = operator(clusters="ours"), installation["edge1"]
    installation.register("edge1", labels=OURS)
    edge.widget("w")
    rig = start_rig(app)
    eventually(lambda: rig.settle() and claim(edge))
    child = claim(edge)
    relabel_cluster(installation, None)
    calls.clear()
    assert rig.errors() == []
    assert (calls, claim(edge)) == ([], child)
    edge.delete(WIDGET, "w")
    assert rig.errors() == []
    assert (calls, claim(edge), edge.get(WIDGET, "w")) == (["clean w"], None, None)


def test_a_finalizer_that_another_installation_put_on_is_left_to_it(start_rig, home):
    app, calls = operator(NARROWED)
    rig = start_rig(app)
    home.widget("w")
    home.client.patch(
        WIDGET, home.namespace, "w", {"metadata": {"finalizers": [CLEAN]}}, manager="staging-keeper"
    )
    home.delete(WIDGET, "w")
    assert rig.errors() == ["it is not selected here, and installation staging put its finalizer on"]
    assert calls == []


class Clock:
    """The clock that the grace is measured by."""

    def __init__(self, monkeypatch):
        self.ahead = 0
        monkeypatch.setattr(deselection, "time", self)

    def time(self):
        return time.time() + self.ahead


@pytest.mark.parametrize(("kind", "options"), [(WIDGET, {"labels": "ours"}), (NARROWED, {})])
def test_clean_up_on_deselection_waits_out_a_whole_grace_and_checks_live(
    start_rig, home, monkeypatch, kind, options
):
    clock, (app, calls) = Clock(monkeypatch), operator(kind, on_deselection=True, **options)
    rig, item = start_rig(app, removal_grace=600), WorkItem("keeper", Key("mgmt", home.namespace, "w"))
    home.widget("w", labels=OURS)
    rig.settle()
    for labels in None, OURS:
        relabel(home, labels)
        rig.settle()
        clock.ahead += 500
    relabel(home, None)
    assert 500 < rig.settle()[-1].after <= 600

    clock.ahead += 600
    rig.stop_watcher()
    relabel(home, OURS)
    rig.run(item)
    assert "clean w" not in calls

    relabel(home, None)
    rig.start_watcher()
    rig.settle()
    clock.ahead += 600
    rig.run(item)
    assert calls[-1] == "clean w"
    assert home.get(WIDGET, "w")["metadata"]["finalizers"] == ["wireloom.io/keeper-children"]


def test_clean_up_on_a_clusters_deselection_asks_the_home_cluster(start_rig, installation, monkeypatch):
    clock, (app, calls) = Clock(monkeypatch), operator(clusters="ours", on_deselection=True)
    installation.register("edge1", labels=OURS)
    installation["edge1"].widget("w")
    rig, item = (
        start_rig(app, removal_grace=600),
        WorkItem("keeper", Key("edge1", installation.namespace, "w")),
    )
    eventually(lambda: rig.settle() and calls)
    relabel_cluster(installation, None)
    rig.settle()
    rig.stop_watcher()
    for labels, is_cleaned in (OURS, False), (None, True):
        relabel(installation["mgmt"], labels, SECRET, "edge1-kubeconfig")
        rig.run(item)
        clock.ahead += 600
        rig.run(item)
        assert ("clean w" in calls) == is_cleaned


@pytest.mark.system
@pytest.mark.parametrize(("in_snapshot", "in_truth"), [(None, OURS), (OURS, None)])
def test_a_restored_registry_is_doubted_while_home_is_away(
    servers_with_crds, tmp_path, monkeypatch, in_snapshot, in_truth
):
    (app, calls), lists = operator(clusters="ours", on_deselection=in_truth is not None), []
    app.controller(singleton="cluster", name="lister")(lambda ctx, key: lists.append(ctx.clusters("ours")))

    held_up = set()

    def step():
        with suppress(StoreUnavailable):
            rig.store.queue.open_now()
            return rig.step()

    def slow_identity_of(client, **options):
        """The member's new labels are published only after its probe, which here ends last of all."""
        if client.access.server == site["edge1"].client.access.server:
            time.sleep(8)
        return identity_of(client, **options)

    def wake_keeper():
        with suppress(StoreUnavailable):
            rig.store.queue.wake(
                [WorkItem("keeper", Key("edge1", site.namespace, "w"))], "fresh", cause="test"
            )
            return True

    def both_are_held_up():
        for one in step() or ():
            if one.last_failure and one.item.key.cluster == "edge1":
                held_up.add(one.item.controller)
        return held_up == {"keeper", "lister"}

    with (
        LocalFleet(["mgmt"]) as own,
        TunedRedis() as redis,
        Installation({"mgmt": own["mgmt"], "edge1": servers_with_crds["edge1"]}, redis.url, tmp_path) as site,
    ):
        Api(own["mgmt"]).install(WIDGET_CRD)
        site.register("edge1", labels=OURS)
        site["edge1"].widget("w")
        with closing(Rig(site, app, removal_grace=600)) as rig:
            eventually(lambda: rig.settle() and calls)
            relabel_cluster(site, in_snapshot)
            rig.settle()
            redis.admin.save()
            rig.runtime.clients = Connections(rig.settings)  # A worker that has the snapshot's credentials.
            rig.runtime.clients.client(Fleet(site).member("edge1"))
            relabel_cluster(site, in_truth)

            own["mgmt"].stop()
            redis.stop()
            redis.start()
            calls.clear()
            lists.clear()
            rig.runtime.removal_grace = 0
            eventually(wake_keeper)
            eventually(both_are_held_up)
            assert (calls, lists) == ([], [])

            monkeypatch.setattr("wireloom.fleet.registration.actions.identity_of", slow_identity_of)
            own["mgmt"].start()
            eventually(lambda: step() and lists)
            assert [one.name for one in lists[0]] == (["edge1"] if in_truth else [])
            assert "clean w" not in calls
