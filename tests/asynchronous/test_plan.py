"""`plan` runs the async example, which then leaves its service alone."""

import socket

import pytest
from support.api import ROOT
from support.deployed import printed

from wireloom import Kind

APP = ROOT / "examples/dns_record/dns_record.py"
RECORD = Kind("example.com/v1", "Record")


@pytest.mark.system
def test_a_plan_shows_its_writes_and_calls_no_service(installation, home):
    with socket.create_server(("127.0.0.1", 0)) as service:
        flags = [f"--dns-url=http://127.0.0.1:{service.getsockname()[1]}", "--dns-token=token"]
        home.install(*printed("crds", str(APP), *flags))
        stored = home.create(RECORD, "www", spec={"address": "192.0.2.1"})
        text = installation.cli("plan", APP, *flags).stdout
        assert "reason: Published" in text
        assert text.splitlines()[-1] == "Plan for 1 key: 1 to change."
        assert home.get(RECORD, "www") == stored
        service.setblocking(False)
        with pytest.raises(BlockingIOError):
            service.accept()
        home.delete(RECORD, "www")
