"""The Clients that an operator makes itself, under `plan` and `--read-only`."""

import pytest
from support.api import CONFIG_MAP, ROOT
from support.installation import eventually

from wireloom.model.events import EVENT

OWN_CLIENT = ROOT / "tests/apps/own_client.py"


@pytest.fixture
def assert_untouched(installation, home):
    installation.register("edge1")
    precious = home.create(CONFIG_MAP, "precious")
    home.widget("exec")

    def check():
        assert (home.list(CONFIG_MAP), installation["edge1"].list(CONFIG_MAP)) == ([precious], [])
        assert home.list(EVENT) == []

    return check


def test_a_plan_shows_their_writes_and_makes_none(installation, assert_untouched):
    assert installation.cli("rbac", OWN_CLIENT).returncode == 0
    text = installation.cli("plan", OWN_CLIENT).stdout
    assert_untouched()
    assert f"--- ConfigMap mgmt/{installation.namespace}/precious\n+++ /dev/null" in text
    assert f"+++ ConfigMap edge1/{installation.namespace}/from-a-thread" in text
    assert "allow no exec" in text
    assert text.splitlines()[-1] == "Plan for 1 key: 1 to create, 1 to delete, 1 would fail."


def test_a_read_only_run_logs_their_writes_and_makes_none(installation, assert_untouched):
    run = installation.start("run", OWN_CLIENT, "--read-only", concurrency=1)
    eventually(lambda: "allow no exec" in run.output())
    assert_untouched()
    for verb, name in ("create", "at-import"), ("delete", "precious"), ("create", "from-a-thread"):
        assert any(f"would {verb}" in line and name in line for line in run.output().splitlines())
