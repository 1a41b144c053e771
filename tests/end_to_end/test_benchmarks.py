"""Each benchmark raises if the work that it timed was not done. No time is asserted."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support.api import ROOT

NAMES = [
    "take-in",
    "converge",
    "latency",
    "restart",
    "resync",
    "behind",
    "scaling",
    "fleet",
    "objects",
    "reads",
    "memory",
    "http",
    "exposition",
    "quantities",
]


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
