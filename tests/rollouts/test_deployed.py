"""How the ledger follows what the chart has deployed."""

from wireloom.installation.rollouts import transitions
from wireloom.installation.rollouts.census import Census, Deployed
from wireloom.installation.rollouts.ledger import Ledger
from wireloom.model.stages import Stages
from wireloom.store.membership.heartbeats import ControllerInfo, Heartbeat, Profile


def worker(name, *controllers, code="", **profile):
    """Its controllers' revision is its name, and `code` tells two images of one tag apart."""
    infos = {one: ControllerInfo(name + code or "unnamed", []) for one in controllers or ["a"]}
    return Heartbeat.here("worker", 1, infos), {"revision_name": name, **profile}


def census_of(*workers):
    """The first has run longest."""
    profiles = {
        heartbeat.id: Profile(started=number, stages=Stages(("ring=canary",)), **fields)
        for number, (heartbeat, fields) in enumerate(workers)
    }
    return Census([heartbeat for heartbeat, _ in workers], profiles)


def deployed(wanted, *superseded):
    return Deployed(wanted, frozenset(superseded))


def step(ledger, chart, *workers):
    return transitions.admit_all(ledger, census_of(*workers), chart, now=0)


V1, V2, V3 = worker("v1"), worker("v2"), worker("v3")
INSTALLED = step(Ledger(), deployed("v1"), V1)
HALTED = transitions.halt(step(INSTALLED, deployed("v2", "v1"), V1, V2), "v2", "a fault")


def test_the_workers_from_before_the_stages_do_not_become_stable_since_helm_deletes_them():
    earlier, first = worker(""), worker("v1", configmap="ns/chart")
    assert census_of(earlier, first).configmap == "ns/chart"
    assert step(Ledger(), deployed("v1"), earlier) == Ledger()
    ledger = step(Ledger(), deployed("v1"), earlier, first)
    assert (ledger.stable, ledger.rollouts) == ({"a": "v1"}, {})


def test_nothing_is_retired_until_a_revision_is_stable_and_a_lost_ledger_takes_the_oldest():
    chart = deployed("v3", "v1", "v2")
    assert transitions.retirable(Ledger(), chart) == set()
    ledger = step(Ledger(), chart, V1, V2, V3)
    assert (ledger.stable, list(ledger.under_way)) == ({"a": "v1"}, ["v3"])
    assert transitions.retirable(ledger, chart) == {"v2"}


def test_a_fix_replaces_a_halted_revision_and_the_stable_one_stays_until_the_end():
    chart = deployed("v3", "v1", "v2")
    assert transitions.retirable(HALTED, chart) == set()  # The routes still name v2.
    ledger = step(HALTED, chart, V1, V2, V3)
    assert {name: (one.state, one.stage) for name, one in ledger.rollouts.items()} == {
        "v3": ("progressing", 0)
    }
    assert transitions.retirable(ledger, chart) == {"v2"}
    assert transitions.retirable(transitions.finish(ledger, "v3"), chart) == {"v1", "v2"}


def test_a_roll_back_ends_a_rollout_whose_deployment_was_deleted_by_hand():
    assert step(HALTED, deployed("v1"), V1).rollouts == {}


def test_a_worker_that_starts_as_its_deployment_is_deleted_begins_no_rollout():
    assert step(HALTED, deployed("v2", "v1"), V1, V2, V3) == HALTED


def test_a_dropped_controller_goes_stage_by_stage_and_comes_back_with_an_abort():
    old, new, chart = worker("v1", "a", "b"), worker("v2", "c"), deployed("v2", "v1")
    ledger = step(step(Ledger(), deployed("v1"), old), chart, old, new)
    assert ledger.rollouts["v2"].revisions == {"a": "", "b": "", "c": "v2"}
    assert transitions.retirable(ledger, chart) == set()
    done = step(transitions.finish(ledger, "v2"), chart, old, new)
    assert (done.stable, transitions.retirable(done, chart)) == ({"c": "v2"}, {"v1"})
    assert transitions.abort(done, "v2", "").stable == {"a": "v1", "b": "v1"}


def test_two_images_of_one_tag_do_not_take_turns():
    moved = worker("v1", code="+")
    done = transitions.finish(step(INSTALLED, deployed("v1"), V1, moved), "v1")
    assert done.stable == {"a": "v1+"}
    assert step(done, deployed("v1"), V1, moved) == done
