"""How a release goes through the stages, on real API servers and Redis."""

import pytest
from support.api import CONFIG_MAP, SECRET, WIDGET
from support.installation import eventually

from wireloom import Kind, Requeue, TerminalError
from wireloom.installation.rollouts import manager
from wireloom.store.membership.heartbeats import Heartbeat
from wireloom.store.reads import Parked

from .releases import STAGING

ALL = {"edge1", "edge2", "mgmt"}


def broken(ctx, widget):
    raise TerminalError("a wrong default")


def test_a_good_release_reaches_the_clusters_in_order_and_the_old_one_then_gets_nothing(fleet):
    assert fleet.store.rollout_reports.read().rollouts == {}  # The first had no stages to pass.
    fleet.deploy("v2")
    fleet.proceed()
    assert list(dict.fromkeys(fleet.runs)) == [("v2", "edge1"), ("v2", "edge2"), ("v2", "mgmt")]
    assert fleet.standing("v2") == ("done", 3)
    assert "Revision v1 has been replaced or aborted: stop its workers" in fleet.notes()


def test_a_bad_release_stays_in_its_canary_until_a_good_one_replaces_it(fleet):
    fleet.deploy("v2", broken)
    fleet.proceed()
    for cluster in ALL:
        fleet.edit(cluster)
    fleet.proceed()
    assert fleet.where_ran() == {"v2": {"edge1"}, "v1": {"edge2", "mgmt"}}
    assert "halted at stage 1 of 3 (ring=canary): edge1/" in fleet.notes()
    assert "fails: TerminalError: a wrong default" in fleet.notes()

    fleet.deploy("v3", broken)  # The failure that v2 has left must not excuse this one's.
    fleet.proceed()
    assert (fleet.standing("v3"), fleet.where_ran()["v3"]) == (("halted", 1), {"edge1"})
    fleet.deploy("v4")
    fleet.proceed()
    ran = fleet.where_ran()
    assert (fleet.standing("v4"), ran["v4"], ran["v2"], ran["v3"]) == (("done", 3), ALL, set(), set())


def test_a_key_halts_a_rollout_at_its_third_failure_in_a_row_and_holds_it_until_then(fleet):
    fleet.deploy("v2", lambda *_: 1 / 0)
    fleet.proceed(1)
    fleet.manager.step()
    assert fleet.standing("v2") == ("progressing", 1)
    assert "fails: ZeroDivisionError" in fleet.progress("v2").message
    fleet.retry_now()
    fleet.retry_now()
    fleet.proceed(2)
    assert fleet.standing("v2") == ("halted", 1)

    del fleet.code["v2"]  # A halted rollout stays so, although its cause has gone.
    fleet.retry_now()
    fleet.proceed()
    assert fleet.standing("v2") == ("halted", 1)
    assert fleet.command("retry") == (0, "The keys of revision v2 run again.\n")
    fleet.proceed()
    assert fleet.standing("v2") == ("done", 3)


def test_what_failed_or_was_parked_before_stops_no_release_even_after_a_loss_of_redis(start, edge):
    def ailing(ctx, widget):
        if widget["metadata"]["name"] == "parked":
            raise Parked("a CRD is missing")
        if widget["metadata"]["name"] == "failing":
            broken(ctx, widget)

    fleet = start(rollout_bake=3600)
    fleet.code["v1"] = ailing
    for name in "parked", "failing":
        edge.widget(name)
    fleet.work()
    fleet.deploy("v2", ailing)
    fleet.proceed(2)
    assert "is healthy, and must stay so for 3600 s more" in fleet.progress("v2").message

    fleet.empty_redis()
    fleet.start_watcher()
    fleet.installation.wait_ready(*ALL)
    fleet.where_ran()
    fleet.work()
    assert fleet.where_ran() == {}  # No key runs until the Lease has been read.
    fleet.proceed(3)
    assert fleet.where_ran() == {"v2": {"edge1"}, "v1": {"edge2", "mgmt"}}
    assert "is healthy" in fleet.progress("v2").message


def test_only_the_same_failure_is_excused_and_an_excused_key_proves_nothing(fleet):
    fleet.code["v1"] = broken
    fleet.edit("edge1")
    fleet.work()
    fleet.deploy("v2", broken)
    fleet.proceed()
    assert fleet.standing("v2") == ("progressing", 1)
    assert "no key has succeeded in it, so it proves nothing" in fleet.progress("v2").message
    fleet.deploy("v3", lambda *_: 1 / 0)
    fleet.proceed(1)
    fleet.retry_now()
    fleet.retry_now()
    fleet.proceed(2)
    assert fleet.standing("v3") == ("halted", 1)

    fleet.deploy("v4", lambda *_: 1 / 0)  # The failures of v3 must not count towards this one's three.
    fleet.proceed(2)
    assert fleet.standing("v4") == ("progressing", 1)
    del fleet.code["v4"]
    fleet.retry_now()
    fleet.proceed()
    assert fleet.standing("v4") == ("done", 3)


def test_keys_that_the_new_release_does_not_select_prove_nothing(fleet):
    fleet.controller("widget").labels = "x=y"
    fleet.deploy("v2")
    fleet.proceed()
    assert (fleet.standing("v2"), fleet.where_ran()) == (("progressing", 1), {})


def test_other_stages_do_not_move_a_halted_release(fleet):
    fleet.deploy("v2", broken)
    fleet.proceed()
    fleet.stop("v2")
    fleet.deploy("v2", rollout_stage=("ring!=canary",))
    fleet.proceed()
    assert (fleet.standing("v2"), fleet.where_ran()) == (("halted", 1), {"v2": {"edge1"}})


def test_a_key_that_only_the_new_release_parks_has_not_run(fleet):
    def parked(*_):
        raise Parked("a CRD is missing")

    fleet.deploy("v2", parked)
    fleet.proceed()
    assert fleet.standing("v2") == ("progressing", 1)
    assert "1 of 1 keys are yet to run; edge1/" in fleet.progress("v2").message
    assert "is parked: a CRD is missing" in fleet.progress("v2").message


def test_a_hot_loop_halts_a_rollout_and_is_not_held_against_the_next(start):
    fleet = start(rollout_bake=3600)
    fleet.deploy("v2", lambda *_: Requeue(after=0) if len(fleet.runs) < 15 else None)
    fleet.proceed(1)
    eventually(lambda: fleet.proceed(1) or fleet.standing("v2") == ("halted", 1))
    assert "of widget is in a hot loop" in fleet.progress("v2").message
    fleet.deploy("v3", rollout_bake=0)
    fleet.proceed()
    assert fleet.standing("v3") == ("done", 3)


def test_a_lost_worker_halts_a_rollout_although_the_key_then_succeeds(fleet):
    fleet.deploy("v2")
    fleet.beat()
    fleet.manager.step()
    [ticket] = fleet.dispatch()
    assert not fleet.runtime.claim(fleet.controller("widget"), ticket, fleet.workers["v1"][0].id)
    assert fleet.runtime.claim(fleet.controller("widget"), ticket, fleet.workers["v2"][0].id)
    fleet.store.queue.expire(ticket, error="its worker died", known_dead=True)
    fleet.retry_now()
    fleet.proceed()
    assert (fleet.standing("v2"), fleet.where_ran()) == (("halted", 1), {"v2": {"edge1"}})
    assert "has lost its worker" in fleet.progress("v2").message


def test_held_deletions_halt_a_rollout_and_go_with_the_release_that_asked_for_them(start, edge):
    edge.create(CONFIG_MAP, "w")
    fleet = start(max_deletes=["0"])
    fleet.deploy("v2", lambda ctx, _: ctx.delete(ctx.get(CONFIG_MAP, "w")))
    fleet.proceed()
    assert fleet.standing("v2") == ("halted", 1)
    assert "/w of widget are held" in fleet.progress("v2").message
    fleet.deploy("v3")
    fleet.proceed()
    assert (fleet.standing("v3"), fleet.store.deletions.held()) == (("done", 3), {})
    assert edge.get(CONFIG_MAP, "w")


def test_a_stage_with_no_cluster_no_key_or_none_that_is_up_proves_nothing(start, installation, edge):
    def remark():
        fleet.proceed(3)
        assert fleet.standing("v2") == ("progressing", 1)
        return fleet.progress("v2").message

    fleet = start(stages=["ring=cnary"])
    fleet.deploy("v2")
    assert "(ring=cnary): it has no cluster, and so proves nothing" in remark()

    edge.delete(WIDGET, "w")
    fleet.work()
    fleet.stop("v2")
    fleet.deploy("v2", rollout_stage=("ring=canary",))
    assert "(ring=canary): its clusters have no key of widget" in remark()

    assert installation.cli("pause", "--cluster", "edge1").returncode == 0
    edge.widget("w")
    assert "all of its clusters are down or paused" in remark()
    assert installation.cli("resume", "--all").returncode == 0
    fleet.proceed()
    assert fleet.standing("v2") == ("done", 2)


def test_with_no_old_worker_later_stages_wait_and_say_why_until_promoted(fleet, installation):
    fleet.deploy("v2", broken)
    fleet.proceed(1)
    fleet.stop("v1")
    fleet.edit("edge2")
    fleet.proceed()
    assert fleet.where_ran() == {"v2": {"edge1"}}
    [why] = installation.cli_json("why", f"edge2/{installation.namespace}/w")
    assert any("No worker of the old revision of widget is left" in one for one in why["waits_for"])
    assert why["rollout"] == ["The old revision has this key's cluster.", fleet.progress("v2").message]
    [why] = installation.cli_json("why", f"edge1/{installation.namespace}/w")
    assert not any("old revision" in one for one in why["waits_for"])

    assert "goes on to stage 2 of 3 (ring=staging)" in fleet.command("promote")[1]
    fleet.proceed()
    assert (fleet.standing("v2"), fleet.where_ran()) == (("halted", 2), {"v2": {"edge2"}})
    assert fleet.command("promote", "--all") == (0, "Revision v2 has every cluster.\n")
    fleet.proceed(1)
    assert "mgmt" in fleet.where_ran()["v2"]


def test_abort_gives_the_clusters_back_and_reconciles_them_also_after_the_end(fleet):
    fleet.deploy("v2", broken)
    fleet.proceed()
    fleet.where_ran()
    assert fleet.command("abort", "v9")[0] == 1
    assert fleet.command("abort")[0] == 0
    fleet.proceed()
    assert (fleet.standing("v2"), fleet.where_ran()) == (("aborted", 1), {"v1": ALL})

    del fleet.code["v2"]
    assert fleet.command("retry")[0] == 0
    fleet.proceed()
    assert fleet.standing("v2") == ("done", 3)
    fleet.where_ran()
    assert fleet.command("abort")[0] == 0
    fleet.proceed()
    assert fleet.where_ran() == {"v1": ALL}
    assert fleet.command("promote") == (
        1,
        "Error: no revision is being rolled out: see `wireloom rollout status`\n",
    )


def test_a_cluster_changes_its_revision_with_its_labels(fleet, home):
    def label(cluster, labels):
        home.patch(SECRET, f"{cluster}-kubeconfig", {"metadata": {"labels": labels}})
        eventually(lambda: labels.items() <= fleet.store.registry.members()[cluster].labels.items())
        fleet.proceed(2)

    fleet.deploy("v2", broken)
    fleet.proceed()
    fleet.where_ran()
    label("edge1", STAGING)
    assert fleet.where_ran() == {"v1": {"edge1"}}
    label("edge2", {"ring": "canary"})
    assert fleet.where_ran() == {"v2": {"edge2"}}


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_an_old_release_is_rolled_out_again_only_once_it_has_been_gone(fleet, monkeypatch, is_forgotten):
    fleet.deploy("v2")
    fleet.proceed()
    fleet.stop("v1")
    monkeypatch.setattr(manager, "_MEMORY", 0 if is_forgotten else 600)
    fleet.proceed(2)
    fleet.where_ran()
    fleet.deploy("v1")
    fleet.proceed()
    assert fleet.where_ran()["v1"] == (ALL if is_forgotten else set())


def test_the_old_release_takes_back_the_canary_of_one_whose_workers_have_gone(fleet, monkeypatch):
    fleet.deploy("v2", broken)
    fleet.proceed()
    fleet.stop("v2")
    fleet.proceed(2)
    assert "No worker has revision v2 of widget, so the clusters that it has reached wait" in fleet.notes()
    fleet.where_ran()
    monkeypatch.setattr(manager, "_PATIENCE", 0)
    fleet.proceed(2)
    assert "aborted at stage 1 of 3 (ring=canary): its workers have gone" in fleet.progress("v2").message
    assert "edge1" in fleet.where_ran()["v1"]


def test_a_renamed_controller_takes_over_stage_by_stage_while_the_old_workers_run(start):
    fleet = start(first="old")
    fleet.deploy("v2")
    fleet.proceed()
    assert list(dict.fromkeys(fleet.runs)) == [("v2", "edge1"), ("v2", "edge2"), ("v2", "mgmt")]
    assert fleet.store.routing.read().stable == {"widget": "v2"}


def test_the_lease_and_the_routes_go_once_no_process_has_stages(fleet, home):
    def leases():
        return [one["metadata"]["name"] for one in home.list(Kind("coordination.k8s.io/v1", "Lease"))]

    assert leases() == [f"{fleet.installation.name}.rollouts"]
    fleet.stop("v1")
    fleet.deploy("v2", rollout_stage=())
    fleet.store.heartbeats.beat(Heartbeat.here("scheduler"))
    fleet.proceed(2)
    assert (leases(), fleet.store.routing.read(), fleet.where_ran()) == ([], None, {"v2": ALL})
