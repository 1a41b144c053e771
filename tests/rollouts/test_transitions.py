"""Which workers begin, join or replace a rollout."""

import pytest

from wireloom import UsageError
from wireloom.installation.rollouts import commands, transitions
from wireloom.installation.rollouts.census import Census, Deployed
from wireloom.installation.rollouts.ledger import Ledger
from wireloom.loading.options import read_group
from wireloom.model.stages import Stages
from wireloom.settings import RolloutSettings
from wireloom.store import records
from wireloom.store.membership.heartbeats import ControllerInfo, Heartbeat, Profile

STAGES = Stages(("ring=canary",), 60)


def worker(name, renamed=(), **revisions):
    return name, renamed, {controller: ControllerInfo(one) for controller, one in revisions.items()}


def admitted(*workers, ledger=None):
    """The workers start one after the other, and all stay."""
    alive, profiles, ledger = [], {}, ledger or Ledger()
    for number, (name, renamed, controllers) in enumerate(workers):
        alive.append(Heartbeat("worker", str(number), "host", number, 1, controllers))
        profiles[str(number)] = Profile(
            started=number, revision_name=name, stages=STAGES, previous_names=renamed
        )
        ledger = transitions.admit_all(ledger, Census(alive, profiles), Deployed(), now=number)
    assert records.decode(Ledger, records.encode(ledger)) == ledger
    return ledger


def on_trial(ledger):
    return {name: rollout.revisions for name, rollout in ledger.under_way.items()}


V1 = worker("v1", a="a1", b="b1")


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        pytest.param([worker("v1", a="a1")], {}, id="a part of the stable release"),
        pytest.param([worker("v2", c="c1")], {"v2": {"c": "c1"}}, id="another APP, or a silent rename"),
        pytest.param([worker("v2", a="a2", b="b1")], {"v2": {"a": "a2"}}, id="only what has changed"),
        pytest.param([worker("v2", a="a1", c="c1")], {"v2": {"c": "c1"}}, id="an added controller"),
        pytest.param([worker("v2", ["a"], c="c1")], {"v2": {"a": "", "c": "c1"}}, id="a renamed controller"),
        pytest.param(
            [worker("v2", a="a2"), worker("v2", b="b2")],
            {"v2": {"a": "a2", "b": "b2"}},
            id="one name, two APPs",
        ),
        pytest.param(
            [worker("x2", a="a2"), worker("y2", b="b2")],
            {"x2": {"a": "a2"}, "y2": {"b": "b2"}},
            id="two at once",
        ),
        pytest.param(
            [worker("v2", a="a2", b="b2"), worker("part", b="b2")],
            {"v2": {"a": "a2", "b": "b2"}},
            id="a part of the new release",
        ),
        pytest.param(
            [worker("v2", a="a2", b="b2"), worker("v3", a="a1", b="b2")],
            {"v3": {"b": "b2"}},
            id="a half of it is reverted",
        ),
    ],
)
def test_what_goes_on_trial(later, expected):
    assert on_trial(admitted(V1, *later)) == expected


def test_all_apps_that_start_together_are_the_first_installation():
    alive = [Heartbeat.here("worker", 1, one[2]) for one in (V1, worker("other", c="c1"))]
    census = Census(alive, {one.id: Profile(started=0, stages=STAGES) for one in alive})
    first = transitions.admit_all(
        Ledger(), Census(alive[:1], {alive[0].id: census.arrivals[0].profile}), Deployed(), 1
    )
    ledger = transitions.admit_all(first, census, Deployed(), 2)
    assert (ledger.stable, ledger.rollouts) == ({"a": "a1", "b": "b1", "c": "c1"}, {})


def test_the_workers_of_a_replaced_release_begin_no_rollout_however_they_are_grouped():
    old = V1, worker("part", b="b1")
    done = transitions.finish(admitted(*old, worker("v2", a="a2", b="b2")), "v2")
    assert admitted(*old, ledger=done) == done
    assert done.stable == {"a": "a2", "b": "b2"}


def test_an_abort_after_a_rename_brings_back_the_old_name():
    done = transitions.finish(admitted(V1, worker("v2", ["a"], b="b1", c="c1")), "v2")
    assert done.stable == {"b": "b1", "c": "c1"}
    assert transitions.abort(done, "v2", "").stable == {"a": "a1", "b": "b1"}


def test_a_command_must_name_one_of_several_rollouts():
    ledger = admitted(V1, worker("x2", a="a2"), worker("y2", b="b2"))
    with pytest.raises(UsageError, match="name one of the revisions x2, y2"):
        commands.promote(ledger, name="", fully=True)
    assert commands.promote(ledger, name="y2", fully=True)[0].stable == {"a": "a1", "b": "b2"}


@pytest.mark.parametrize(
    ("labels", "is_home", "stage"),
    [
        ({"ring": "a", "tier": "dev"}, False, 0),
        ({}, False, 1),
        ({"tier": "prod"}, False, 2),
        ({}, True, 2),
        ({"ring": "a"}, True, 0),
    ],
)
def test_a_cluster_is_in_the_first_stage_that_selects_it_and_an_unlabelled_home_in_the_last(
    labels, is_home, stage
):
    assert Stages(("ring=a", "tier!=prod")).of(labels, is_home=is_home) == stage


@pytest.mark.parametrize(("selector", "cause"), [("a b", "cannot read 'a b'"), (" ", "an empty selector")])
def test_a_bad_stage_is_refused_with_its_cause(selector, cause):
    with pytest.raises(UsageError, match=f"for --rollout-stage: {cause}"):
        read_group(RolloutSettings, {"rollout_stage": [selector]})
