"""What `rollout status --wait` makes of the reports that follow each other."""

from types import SimpleNamespace

import pytest

from wireloom import WireloomError
from wireloom.observability import rollout_wait
from wireloom.store.rollouts.reports import Progress, Report


def report(state=None, *, stable="v1", unused=(), message=""):
    rollouts = {"v2": Progress(state=state, stage=1, stages=2, message=message or state)} if state else {}
    return Report(at=1, rollouts=rollouts, stable=(stable,), unused=unused)


@pytest.fixture
def wait(monkeypatch):
    """Each look takes a second and finds the next report. The last one stays."""

    def wait(*reports, timeout=60):
        clock = SimpleNamespace(now=0)
        clock.monotonic = lambda: clock.now
        clock.sleep = lambda _: setattr(clock, "now", clock.now + 1)

        def situation(_store):
            rollouts = SimpleNamespace(routes=True, report=reports[min(clock.now, len(reports) - 1)])
            return SimpleNamespace(rollouts=rollouts, alive=[])

        monkeypatch.setattr(rollout_wait, "time", clock)
        monkeypatch.setattr(rollout_wait, "Situation", situation)
        try:
            rollout_wait.wait_for_rollout(
                SimpleNamespace(connection=SimpleNamespace(now=lambda: 0)), "v2", timeout
            )
        except WireloomError as error:
            return str(error), clock.now
        return "done", clock.now

    return wait


DONE = report("done", stable="v2")


@pytest.mark.parametrize(
    ("reports", "expected"),
    [
        pytest.param([report(), report("progressing"), DONE], ("done", 2), id="good"),
        pytest.param([report(), report("halted")], ("halted", 1), id="bad"),
        pytest.param([DONE], ("done", 11), id="long over"),
        pytest.param([DONE, DONE, report("progressing"), report("halted")], ("halted", 3), id="a moving tag"),
        pytest.param(
            [report("halted"), report("progressing"), DONE], ("done", 2), id="mended under its name"
        ),
        pytest.param([*[report("aborted")] * 30, report("progressing"), DONE], ("done", 31), id="run again"),
        pytest.param([report("aborted", unused=("v2",))], ("aborted", 11), id="aborted, with workers"),
        pytest.param([report("progressing"), report("aborted")], ("aborted", 1), id="aborted meanwhile"),
    ],
)
def test_the_result_is_that_of_the_latest_attempt(wait, reports, expected):
    assert wait(*reports) == expected


def test_a_countdown_is_told_once_and_a_timeout_says_what_it_waited_for(wait, capsys):
    baking = [report("progressing", message=f"healthy for {left} s more") for left in (9, 8, 7, 6)]
    assert wait(*baking, timeout=2) == ("the rollout has not ended within 2 s. healthy for 6 s more", 3)
    assert capsys.readouterr().err == "healthy for 9 s more\n"
