import pytest

from chaos.checker import Run, overlaps
from chaos.world import play


@pytest.mark.system
def test_a_short_run_finds_nothing(tmp_path):
    faults = [
        "freeze-watcher",
        "freeze-worker",
        "restart-redis",
        "empty-redis",
        "flip-cluster-label",
        "answer-404",
    ]
    report = play(tmp_path, seed=1, faults=faults)
    assert report.runs > 100
    assert report.steady_children > 10
    assert not any(report.findings.values()), report


@pytest.mark.parametrize(
    ("earlier", "later_start", "is_violation"),
    [
        (Run(0, 1), 2, False),
        (Run(0, 1), 0.5, True),
        (Run(0, 9, writes=[0.1]), 6, False),
        (Run(0, 9, writes=[8]), 6, True),
    ],
)
def test_only_a_run_that_outlived_its_lease_may_overlap_and_it_may_not_write(
    earlier, later_start, is_violation
):
    assert bool(overlaps({"key": [earlier, Run(later_start)]})) == is_violation
