"""An edit of a fan-out object goes through the stages too."""

from contextlib import ExitStack, closing

import pytest
from support.api import CONFIG_MAP, SECRET
from support.parcels import PARCEL, Parcels, leaving_no_inventory, parcel_operator

from wireloom import App, Kind
from wireloom.model.stages import Stages
from wireloom.observability.situation import Situation
from wireloom.store.membership.heartbeats import Heartbeat, Profile
from wireloom.store.rollouts.routes import Routes

BAD = {"not a valid key": ""}


class Staged(Parcels):
    """edge1 is the canary. The second stage has no cluster, and edge2 is in the last."""

    def __init__(self, installation, app=None, **options):
        super().__init__(installation, app, **options)
        self.label("edge1", ring="canary")
        self.catch_up()
        self.set_stages()

    def set_stages(self, bake=0):
        routes = Routes(stages=Stages(("ring=canary", "ring=staging"), bake), is_open=True)
        assert self.store.routing.replace(routes, before=self.store.routing.text())

    def edit(self, n, **more):
        self.put(self.config("a", n=n, **more))
        return sorted(set(self.deliveries()))

    def delivered(self):
        found = (self.installation[name].get(CONFIG_MAP, "a") for name in ("edge1", "edge2"))
        return [one and one["data"]["n"] for one in found]


@pytest.fixture
def start(installation):
    with leaving_no_inventory(installation), ExitStack() as stack:
        yield lambda *app, **options: stack.enter_context(closing(Staged(installation, *app, **options)))


def test_a_bad_edit_stays_in_the_canary_and_a_good_one_reaches_all(start, installation):
    fleet = start()
    assert (fleet.edit("1"), fleet.delivered()) == (["edge1", "edge2"], ["1", "1"])
    assert fleet.edit("2", **BAD) == ["edge1"]
    assert (fleet.ready().reason, fleet.status()["stage"], fleet.status()["stages"]) == ("Halted", 1, 3)
    assert "Edit 2 is halted at stage 1 of 3 (ring=canary): it fails in edge1." in fleet.ready().message
    installation["edge2"].delete(CONFIG_MAP, "a")
    fleet.settle()
    assert fleet.delivered() == ["1", None]  # Only the bad edit could repair it.

    fleet.lose_redis()
    fleet.set_stages()
    fleet.settle()
    assert [one["cluster"] for one in fleet.status()["problems"]] == ["edge1"]
    assert [row["state"] for row in installation.cli_json("rollout", "status")] == ["halted"]
    fleet.edit("3")
    assert (fleet.delivered(), fleet.ready().reason) == (["3", "3"], "Current")
    assert "stage" not in fleet.status()
    assert installation.cli_json("rollout", "status") == []


@pytest.mark.parametrize("labels", [{"ring": None}, {"region": None}], ids=["relabelled", "deselected"])
def test_a_halted_edit_stays_so_when_its_canary_leaves_the_stage(start, labels):
    fleet = start()
    fleet.edit("1", **BAD)
    fleet.label("edge1", **labels)
    assert "edge2" not in fleet.deliveries()
    assert fleet.ready().reason == "Halted"
    assert "it has failed in edge1, and has not succeeded there since" in fleet.ready().message


def test_a_halted_edit_goes_on_once_it_succeeds_where_it_failed(start, edge):
    fleet = start()
    edge.create(CONFIG_MAP, "a")  # It is not the Parcel's, and so is in the way.
    fleet.edit("1")
    assert (fleet.ready().reason, fleet.names("edge2")) == ("Halted", [])
    edge.delete(CONFIG_MAP, "a")
    fleet.catch_up()
    fleet.store.queue.wake([f"deliver:edge1/{fleet.namespace}/p"], "fresh", cause="timer")
    fleet.settle()
    assert fleet.delivered() == ["1", "1"]


def test_status_names_an_empty_stage_and_a_worker_that_lacks_the_limit(start):
    fleet = start()
    for role, limits in ("scheduler", ["5"]), ("worker", []):
        profile = Profile.here(fleet.installation.settings(max_deletes=limits))
        fleet.store.heartbeats.beat(Heartbeat.here(role, 1), profile=profile)
    notes = {one.reason: one.message for one in Situation(fleet.store).blockers}
    assert notes["empty-stage"].startswith("No cluster is in stage 2 of 3 (ring=staging)")
    assert "a worker with no --max-deletes counts and holds nothing" in notes["unlimited-worker"]


def test_an_edit_bakes_and_can_be_promoted_and_then_has_no_stage_to_pass_again(start, home):
    fleet = start()
    fleet.set_stages(bake=3600)
    fleet.put(fleet.config("a", n="1"))
    coordinator = [one for one in fleet.settle() if one.item.key.cluster == "mgmt"][-1]
    assert (fleet.delivered(), fleet.ready().reason) == (["1", None], "Progressing")
    assert "it is healthy, and must stay so until" in fleet.ready().message
    assert coordinator.after <= 3600
    assert fleet.ready().message.endswith("wireloom.io/promote=1 --overwrite")
    home.patch(PARCEL, "p", {"metadata": {"annotations": {"wireloom.io/promote": "1"}}})
    assert (set(fleet.deliveries()), fleet.delivered()) == ({"edge2"}, ["1", "1"])

    assert "wireloom.io/promote" not in home.get(PARCEL, "p")["metadata"]["annotations"]
    fleet.lose_redis()
    fleet.set_stages(bake=3600)
    fleet.settle()
    assert fleet.ready().reason == "Current"
    fleet.edit("2")
    home.patch(PARCEL, "p", {"metadata": {"annotations": {"wireloom.io/promote": "1"}}})
    fleet.settle()  # The annotation is for the edit before.
    assert fleet.delivered() == ["2", "1"]


def test_stages_without_targets_are_skipped_and_one_that_is_paused_proves_nothing(start, installation):
    fleet = start()
    fleet.set_stages(bake=3600)
    fleet.put(fleet.config("a", n="1"), clusters="region=eu,!ring")
    fleet.settle()
    assert fleet.delivered() == [None, "1"]

    fleet.set_stages()
    assert installation.cli("pause", "--cluster", "edge1").returncode == 0
    fleet.edit("2")
    assert fleet.delivered() == [None, "1"]
    assert "all of its clusters there are down or paused" in fleet.ready().message


def test_an_edit_halts_where_its_pruning_is_held(start):
    fleet = start(max_deletes=["0"])
    fleet.edit("1")
    fleet.put(fleet.config("b"))
    fleet.settle()
    assert (fleet.names("edge1"), fleet.names("edge2"), fleet.ready().reason) == (["a", "b"], ["a"], "Halted")
    assert "its deletions in edge1 are held" in fleet.ready().message


def test_a_controller_can_opt_out(start):
    fleet = start(parcel_operator(staged=False))
    fleet.set_stages(bake=3600)
    fleet.edit("1")
    assert fleet.delivered() == ["1", "1"]


def test_a_kind_with_no_generation_is_staged_by_its_content(start, installation, home):
    app, runs = App(), []

    @app.controller(Kind("v1", "Secret", labels="copy"), fan_out=lambda _: "region=eu")
    def deliver(ctx, key):
        runs.append(key.cluster)
        assert ctx.get(SECRET, key)["data"]["v"] != "YmFk"

    fleet = start(app)
    home.create(SECRET, "s", metadata={"labels": {"copy": "yes"}}, stringData={"v": "bad"})
    fleet.settle()
    assert set(runs) == {"edge1"}  # A retry's timer may run it again.
    home.patch(SECRET, "s", {"stringData": {"v": "good"}})
    fleet.settle()
    assert set(runs) == {"edge1", "edge2"}
