import pytest
from support import forked
from wireloom.operators.apis.netcon.heartbeat import Lease, time_to_live
from wireloom.operators.apis.netcon.kinds import ProblemEnvironment, Selector, Worker
from wireloom.operators.problems.decisions import placement, sizing
from wireloom.operators.problems.settings import Settings

from .contest import TOPOLOGY


def worker(name, cpu, memory, ready="True", **labels):
    info = {"hostname": name, "externalIPAddress": "", "externalPort": 0}
    status = {
        "conditions": [{"type": "Ready", "status": ready}],
        "workerInfo": info | {"cpuUsedPercent": cpu, "memoryUsedPercent": memory},
    }
    return Worker(metadata={"name": name, "labels": labels}, status=status)


def odds(*workers, selectors=(), **settings):
    return placement.weights(workers, [Selector(**one) for one in selectors], Settings(**settings))


def lab(name, minute, *conditions):
    return ProblemEnvironment(
        metadata={"name": name, "creationTimestamp": f"2020-01-01T00:{minute:02}:00Z"},
        spec=TOPOLOGY,
        status={"conditions": [{"type": type, "status": "True"} for type in conditions]},
    )


def test_a_scale_down_takes_unplaced_then_unready_then_ready_spares_and_the_newest_first():
    stages = {"ready": ["Scheduled", "Ready"], "unplaced": [], "unready": ["Scheduled"]}
    labs = [lab(f"{stage} {minute}", minute, *stages[stage]) for minute in (1, 2) for stage in stages]
    plan = sizing.plan([lab("taken", 3, "Assigned"), *labs], size=1, unready_timeout=900, now=0)
    victims = [victim.metadata.name for victim in plan.surplus]
    assert victims == ["unplaced 2", "unplaced 1", "unready 2", "unready 1", "ready 2"]


def test_the_less_loaded_worker_wins_nearly_every_draw():
    weights = odds(worker("idle", "10", "30"), worker("busy", "50", "90"))
    assert weights["idle"] / sum(weights.values()) == pytest.approx(0.996, abs=0.0005)


def test_only_ready_workers_with_memory_to_spare_are_candidates():
    workers = [worker("hot", "100", "90"), worker("full", "0", "90.1"), worker("dead", "0", "0", "False")]
    assert list(odds(*workers, worker("new", "0", "0", "Unknown"))) == ["hot"]


@pytest.mark.parametrize("load", ["NaN", "inf", "-Inf", "", "plenty"])
def test_a_load_that_is_no_number_counts_as_full(load):
    assert odds(worker("odd", load, "30"), worker("full", "100", "30")) == {"odd": 1, "full": 1}
    assert odds(worker("odd", "10", load)) == {}


def test_a_tiny_temperature_gives_the_best_worker_every_draw():
    workers = worker("best", "10", "30"), worker("last", "11", "30")
    assert odds(*workers, temperature=1e-300) == {"best": 1, "last": 0}


@pytest.mark.parametrize("bad", [{"temperature": 0}, {"temperature": "nan"}, {"cpu_weight": -3}])
def test_settings_that_would_break_the_draw_are_invalid(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Settings(**bad)


def test_weights_that_sum_to_zero_are_refused_at_start():
    done = forked.run("crds", "problems", "--cpu-weight=0", "--memory-weight=0")
    assert (done.returncode, "--cpu-weight, --memory-weight" in done.stderr) == (2, True)


def test_a_lease_without_a_duration_lasts_five_seconds():
    lease = Lease(metadata={}, spec={"renewTime": "1970-01-01T00:01:00Z"})
    assert [time_to_live(lease, now=now) for now in (61, 65, 99)] == [4, 0, 0]


def term(operator, *values, key="class"):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


@pytest.mark.parametrize(
    ("selectors", "matched"),
    [
        ([{}], "abc"),
        ([{"matchLabels": {"class": "a"}}, {"matchLabels": {"class": "b"}}], "ab"),
        ([{"matchLabels": {"class": "a"}} | term("NotIn", "a")], ""),
        ([term("In", "a", "b")], "ab"),
        ([term("NotIn", "a")], "bc"),
        ([term("Exists")], "ab"),
        ([term("DoesNotExist")], "c"),
        ([term("NotIn"), term("DoesNotExist", "a"), term("Near", "a"), term("In", "a")], "a"),
        ([term("DoesNotExist", key="no key"), term("NotIn", "no value")], ""),
    ],
)
def test_any_one_selector_is_enough_and_a_malformed_one_matches_nobody(selectors, matched):
    workers = [worker(name, "0", "0", **{"class": name}) for name in "ab"] + [worker("c", "0", "0")]
    assert "".join(odds(*workers, selectors=selectors)) == matched
