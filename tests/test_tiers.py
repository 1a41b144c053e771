"""Which tests a run takes, and what each tier may start."""

import os
import re
import subprocess
import sys

import pytest
from support.api import ROOT

pytestmark = pytest.mark.servers  # each test starts pytest

SAMPLE = """
import pytest
from support.system.programs import needs
from wireloom.local import Node, RedisServer

@pytest.fixture
def redis_server(): pass

@pytest.fixture(scope="module")
def own_redis(): object.__new__(RedisServer).launch()

def test_logic(): pass
def test_shared(redis_server): pass
def test_unmarked(own_redis): pass

@pytest.mark.servers
def test_node(): object.__new__(Node).launch()

@pytest.mark.system
def test_pod(): pass

@needs("no-such-program")
def test_program(): pass

class TestClass:
    @pytest.mark.system
    def test_method(self): pass
"""
TIER_IS_OFF = "the system tier is off: turn it on with WIRELOOM_TEST_TIERS=all"


@pytest.fixture
def run(tmp_path):
    """Gives each test's outcome, and all that pytest printed."""
    (tmp_path / "test_sample.py").write_text(SAMPLE)

    def run(*args, tiers="", ci=""):
        env = {"PYTHONPATH": str(ROOT / "tests"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
        env = os.environ | env | {"WIRELOOM_TEST_TIERS": tiers, "CI": ci}
        command = [sys.executable, "-m", "pytest", "-v", "--color=no", "-p", "support.tiers", *args]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        return dict(re.findall(r"::test_(\w+) ([A-Z]+)", done.stdout)), done.stdout + done.stderr

    return run


def test_by_default_no_system_test_runs_and_no_test_starts_more_than_its_tier_allows(run):
    outcomes, output = run()
    assert outcomes == {"logic": "PASSED", "shared": "PASSED", "unmarked": "ERROR", "node": "FAILED"}
    assert "quick tier may not start redis-server: mark it with pytest.mark.servers" in output
    assert "servers tier may not start kubelet: mark it with pytest.mark.system" in output


def test_a_shared_server_takes_a_test_out_of_the_quick_tier(run):
    assert set(run(tiers="quick")[0]) == {"logic", "unmarked"}


@pytest.mark.parametrize("args", [["test_sample.py::test_pod", "test_sample.py::test_logic"], ["-k", "pod"]])
def test_a_system_test_that_is_asked_for_says_how_to_turn_it_on(run, args):
    outcomes, output = run(*args)
    assert outcomes["pod"] == "ERROR"
    assert TIER_IS_OFF in output


@pytest.mark.parametrize(("ci", "outcome"), [("", "SKIPPED"), ("true", "ERROR")])
def test_a_missing_program_skips_a_test_except_in_ci(run, ci, outcome):
    outcomes, _ = run("-k", "pod or program", tiers="all", ci=ci)
    assert outcomes == {"pod": "PASSED", "program": outcome}


def test_a_misspelt_tier_is_refused(run):
    assert "write all, or some of quick,servers,system" in run(tiers="sytem")[1]


@pytest.mark.parametrize("name", ["TestClass", "TestClass::test_method"])
def test_a_named_system_test_in_a_class_is_not_dropped(run, name):
    assert run(f"test_sample.py::{name}", "test_sample.py::test_logic")[0] == {
        "method": "ERROR",
        "logic": "PASSED",
    }
