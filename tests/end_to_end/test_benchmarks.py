"""Each benchmark raises if the work that it timed was not done. No time is asserted."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support.api import ROOT

# A sample of those that need no root. `make bench ARGS=--quick` runs them all.
NAMES = ["latency", "resync", "waiting", "fleet", "flower", "reads", "http", "exposition", "quantities"]
NAMES += ["fan-out"]


@pytest.mark.system
def test_the_quick_form_reports_every_target(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "--quick", "--out", tmp_path, *NAMES]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-4000:]
    for name in NAMES:
        result = json.loads((tmp_path / f"{name}.json").read_text())
        assert result["targets"]
        assert all(f"| {target['what']} |" in done.stdout for target in result["targets"])
        assert ElementTree.parse(tmp_path / f"{name}.svg").getroot().tag.endswith("svg")


@pytest.mark.system
def test_loads_that_are_chosen_by_name_run_to_their_end(tmp_path):
    names = ["hot-object", "distant-members"]
    command = [sys.executable, "-m", "benchmarks", "--quick", "--out", tmp_path]
    done = subprocess.run(
        [*command, *(f"loads/{name}" for name in names)],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    rows = json.loads((tmp_path / "loads.json").read_text())["rows"]
    assert [(row["name"], row["failure"]) for row in rows] == [(name, "") for name in names]
    assert all(len(row["shared"]) == 4 and row["own"] for row in rows)
    assert all(f"| `{name}`: " in done.stdout for name in names)
