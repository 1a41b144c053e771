"""`ctx.throttle`: one budget for an outside service."""

import time

import pytest
from support.rig import widget_operator

from wireloom import Key
from wireloom.store.work_items import WorkItem


@pytest.fixture
def start(start_rig, home):
    """The engine parks keys as a worker does."""

    def start(body, names, **options):
        app, seen = widget_operator(body, **options)
        for name in names:
            home.widget(name)
        rig = start_rig(app)
        rig.runtime.has_timers = True
        rig.catch_up()
        return rig, seen

    return start


def item(home, name):
    return WorkItem("widget", Key("mgmt", home.namespace, name))


def test_the_turns_of_all_keys_are_spaced_and_a_run_with_several_gets_them_all(start):
    turns = []

    def body(ctx, widget):
        for _ in range(3):
            ctx.throttle("dns", per_second=20)
            turns.append(time.monotonic())

    rig, seen = start(body, "abcdef")
    began = time.monotonic()
    rig.run_until(lambda: len(seen) == 6)
    assert len(turns) == 18
    assert all(at - began >= number / 20 for number, at in enumerate(turns))


def test_a_long_wait_parks_the_keys_in_a_queue_in_which_each_keeps_its_place(start, home):
    rig, seen = start(lambda ctx, widget: ctx.throttle("dns", per_second=0.001), "abcd")
    outcomes = [rig.run(item(home, name)) for name in "abcdbb"]
    assert len(seen) == 1
    assert {one.last_failure.error for one in outcomes[1:]} == {"it waits for its turn at the throttle dns"}
    assert [round(one.after / 1050) for one in outcomes[1:]] == [1, 2, 3, 1, 1]


def test_a_change_does_not_queue_behind_the_backlog(start, home):
    rig, _ = start(lambda ctx, widget: ctx.throttle("dns", per_second=0.001), "abcdef")
    assert max(one.after or 0 for one in rig.settle()) > 5000
    home.widget("new")
    [outcome] = rig.settle()
    assert outcome.after < 1100


@pytest.mark.parametrize(
    ("calls", "error"),
    [
        ([("dns", 0.001), ("dns", 0.001)], "raise timeout="),
        ([("dns", 0)], "above 0"),
        ([("dns", "5")], "above 0"),
        ([("", 5)], "the budget's name"),
    ],
)
def test_a_turn_that_can_never_come_is_an_error(start, calls, error):
    rig, _ = start(lambda ctx, widget: [ctx.throttle(name, per_second=rate) for name, rate in calls], "a")
    assert error in rig.errors()[0]
