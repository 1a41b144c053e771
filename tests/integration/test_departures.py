"""Controllers with singleton="departure"."""

from support.api import CONFIG_MAP, SECRET, WIDGET, manifest
from support.fleet import Fleet
from support.installation import eventually

from wireloom import App, Requeue
from wireloom.fleet import departures


def leave(installation):
    fleet = Fleet(installation)
    eventually(lambda: fleet.metadata("edge1").get("finalizers"))
    fleet.home.delete(SECRET, "edge1-kubeconfig")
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
    eventually(lambda: any(one.trouble and "being removed" in one.trouble.error for one in rig.step()))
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
    eventually(lambda: not fleet.home.get(SECRET, "edge1-kubeconfig"))
