"""`wireloom cluster remove`, and controllers with singleton="departure"."""

import pytest
from support.api import CONFIG_MAP, ROOT, SECRET, WIDGET, manifest
from support.fleet import Fleet
from support.installation import eventually
from support.kube.fault_proxy import ALWAYS, FaultProxy, reset

from wireloom import HOME, App, Requeue
from wireloom.fleet.registration import departures
from wireloom.fleet.registration.secret_finalizer import FINALIZER, MANAGED_BY

DEPARTING = ROOT / "tests/apps/departing.py"


def leave(installation):
    fleet = Fleet(installation)
    eventually(lambda: fleet.metadata("edge1").get("finalizers"))
    mark = {"wireloom.io/remove": fleet.metadata("edge1")["uid"]}
    fleet.home.patch(SECRET, "edge1-kubeconfig", {"metadata": {"annotations": mark}})
    fleet.member("edge1", lambda member: member.leaving)
    return fleet


def test_a_cluster_stays_until_it_is_cleaned_up_and_other_controllers_keep_out(installation, start_rig):
    app, may_finish = App(), []

    @app.controller(singleton="departure", writes=[CONFIG_MAP])
    def farewell(ctx, key):
        ctx.apply(manifest(CONFIG_MAP, "farewell", installation.namespace))
        return None if may_finish else Requeue(after=300)

    @app.controller(WIDGET, writes=[CONFIG_MAP])
    def meddle(ctx, key):
        ctx.cluster("edge1").apply(manifest(CONFIG_MAP, "meddling", installation.namespace))

    rig, edge = start_rig(app, members=["edge1"]), installation["edge1"]
    rig.settle()
    assert not edge.list(CONFIG_MAP)

    fleet = leave(installation)
    fleet.home.widget("w")
    eventually(
        lambda: any(one.last_failure and "being removed" in one.last_failure.error for one in rig.step())
    )
    eventually(lambda: rig.step() and edge.get(CONFIG_MAP, "farewell"))
    assert "edge1" in fleet.names()

    may_finish.append(True)
    eventually(lambda: not rig.step() and "edge1" not in fleet.names())
    assert not edge.get(CONFIG_MAP, "meddling")


def test_a_clean_up_that_never_ends_does_not_keep_the_secret(installation, start_rig, monkeypatch):
    monkeypatch.setattr(departures, "PATIENCE", 2)
    app = App()
    app.controller(singleton="departure", name="never")(lambda ctx, key: None)
    start_rig(app, members=["edge1"])  # whose keys run only when they are told to
    fleet = leave(installation)
    assert eventually(lambda: fleet.metadata("edge1")["annotations"].get("wireloom.io/removed")) == "never"
    assert "finalizers" not in fleet.metadata("edge1")


def test_a_secret_that_is_deleted_and_made_again_changes_nothing(installation, start_rig):
    app, home, edge = App(), installation["mgmt"], installation["edge1"]

    @app.controller(singleton="departure", writes=[CONFIG_MAP])
    def farewell(ctx, key):
        ctx.apply(manifest(CONFIG_MAP, "farewell", installation.namespace))

    @app.controller(singleton="fleet", writes=[CONFIG_MAP])
    def roster(ctx, key):
        names = " ".join(one.name for one in ctx.clusters("tier=gold"))
        ctx.apply(manifest(CONFIG_MAP, "roster", installation.namespace, data={"names": names}))

    fleet = Fleet(installation)
    installation.register("edge1", labels={"tier": "gold"})
    rig = start_rig(app, removal_grace=3600)
    eventually(lambda: rig.settle() and home.get(CONFIG_MAP, "roster"))
    before = home.get(CONFIG_MAP, "roster")
    eventually(lambda: fleet.metadata("edge1").get("finalizers"))
    fleet.remove("edge1")  # No key runs meanwhile, so no departure controller has held it up.
    assert rig.ran() == ["roster"]
    installation.register("edge1", labels={"tier": "gold"})
    installation.wait_ready("edge1")
    rig.settle()
    assert (home.get(CONFIG_MAP, "roster"), edge.list(CONFIG_MAP)) == (before, [])
    assert before["data"] == {"names": "edge1"}


def test_a_secret_that_was_deleted_with_no_watcher_running_has_a_grace_that_ends(installation, start_rig):
    app, seen = App(), []
    app.controller(singleton="fleet", name="c")(
        lambda ctx, key: seen.append([one.name for one in ctx.clusters()])
    )
    marks = {"finalizers": [FINALIZER], "annotations": {MANAGED_BY: installation.name}}
    installation.register("edge1")
    installation["mgmt"].patch(SECRET, "edge1-kubeconfig", {"metadata": marks})
    installation["mgmt"].delete(SECRET, "edge1-kubeconfig")
    rig = start_rig(app, removal_grace=3600)
    eventually(lambda: rig.settle() and seen)
    assert seen[0] == ["edge1", "mgmt"]
    with rig.store.connection.commands() as redis:
        redis.zadd(rig.store.connection.keys.departed, {"edge1": 0})
    rig.settle()
    assert seen[-1] == ["mgmt"]


def test_a_grace_outlasts_redis(installation, start_rig, home):
    app, seen = App(), []

    @app.controller(WIDGET, owns=[CONFIG_MAP], clusters=HOME)
    def spread(ctx, key):
        if obj := ctx.get(WIDGET, key):
            ctx.cluster("edge1").apply(manifest(CONFIG_MAP, key.name, key.namespace), owner=obj)

    app.controller(singleton="fleet", name="c")(lambda ctx, key: seen.append(len(ctx.clusters())))
    rig = start_rig(app, members=["edge1"], removal_grace=3600)
    home.widget("w")
    rig.settle()
    Fleet(installation).remove("edge1")
    home.delete(WIDGET, "w")
    rig.empty_redis()
    rig.start_watcher()
    eventually(Fleet(installation).is_synced)
    assert "may yet return" in rig.errors()[-1]

    installation.register("edge1")
    eventually(lambda: rig.settle() and not home.get(WIDGET, "w"))
    assert (installation["edge1"].list(CONFIG_MAP), set(seen)) == ([], {2})


def running_in_edge1(installation):
    """Returns once edge1 has a Widget with both kinds of finalizer."""
    installation.register("edge1")
    installation.start_all(DEPARTING, concurrency=1)
    installation["edge1"].widget("w", finalizers=["example.com/other"])
    eventually(lambda: installation["mgmt"].get(CONFIG_MAP, "w"))
    assert len(installation["edge1"].get(WIDGET, "w")["metadata"]["finalizers"]) == 3


def test_remove_sees_the_cluster_off_and_leaves_none_of_our_finalizers(installation):
    home, edge = installation["mgmt"], installation["edge1"]
    running_in_edge1(installation)

    wrong = installation.cli(
        "cluster", "remove", "edge1", "--from-kubeconfig", installation.servers["edge2"].kubeconfig
    )
    assert (wrong.returncode, "cannot be shown to be cluster edge1" in wrong.stderr) == (2, True)
    for number, cluster in enumerate(["edge1", "mgmt"]):
        Fleet(installation).add(f"twin{number}", installation.servers[cluster].kubeconfig_for("admin2"))
        assert "still in the fleet" in installation.cli("cluster", "remove", f"twin{number}").stdout
    assert len(edge.get(WIDGET, "w")["metadata"]["finalizers"]) == 3
    assert not edge.get(CONFIG_MAP, "farewell")

    done = installation.cli("cluster", "remove", "edge1", redis="")
    assert (done.returncode, done.stderr) == (0, "")
    assert edge.get(CONFIG_MAP, "farewell")
    assert edge.get(WIDGET, "w")["metadata"]["finalizers"] == ["example.com/other"]
    assert (home.list(SECRET), list(installation.store.registry.members())) == ([], ["mgmt"])
    assert home.get(CONFIG_MAP, "w")


def test_remove_finishes_for_a_dead_member_and_says_what_it_could_not_do(installation):
    with FaultProxy(installation.servers["edge1"]) as proxy:
        proxy.register(installation)
        installation.start_all(DEPARTING, concurrency=1)
        installation["edge1"].widget("w")
        eventually(lambda: installation["mgmt"].get(CONFIG_MAP, "w"))
        proxy.spoil("", reset, ALWAYS)
        proxy.cut("")
        Fleet(installation).error("edge1")
        done = installation.cli("cluster", "remove", "edge1")
    assert (done.returncode, installation["mgmt"].list(SECRET)) == (0, [])
    assert "departure controllers did not finish: farewell" in done.stderr
    assert "finalizers may be left in the cluster" in done.stderr

    assert installation["edge1"].get(WIDGET, "w")["metadata"]["finalizers"]
    again = ["cluster", "remove", "edge1", f"--from-kubeconfig={installation.servers['edge1'].kubeconfig}"]
    assert "--lease-namespace" in installation.cli(*again, lease_namespace="elsewhere").stderr
    assert installation.cli(*again).returncode == 0
    assert "finalizers" not in installation["edge1"].get(WIDGET, "w")["metadata"]


@pytest.mark.system
def test_remove_needs_no_running_installation(installation):
    running_in_edge1(installation)
    for process in installation.processes:
        process.kill()
    done = installation.cli("cluster", "remove", "edge1")
    assert (done.returncode, installation["mgmt"].list(SECRET)) == (0, [])
    assert "no watcher has confirmed" in done.stderr
    assert installation["edge1"].get(WIDGET, "w")["metadata"]["finalizers"] == ["example.com/other"]
