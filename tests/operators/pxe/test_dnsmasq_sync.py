"""What dnsmasq is given to serve, from objects on a real API server."""

import queue
import threading
from contextlib import suppress

import pytest
from support.api import crd
from support.deployed import manifest
from support.system.programs import needs
from wireloom.operators.pxe.app import app
from wireloom.operators.pxe.dhcp_server.dnsmasq_sync import DnsmasqSync
from wireloom.operators.pxe.dhcp_server.processes import DnsmasqProcesses
from wireloom.operators.pxe.settings import Settings

from wireloom import Client

from .site import HOSTS


class Stopped(Exception):
    pass


class Recorder(DnsmasqProcesses):
    """It has dnsmasq test the lines, and starts no server."""

    def __init__(self, folder):
        super().__init__(folder, "dnsmasq", [])
        self.hosts, self.is_stopped = queue.SimpleQueue(), False

    def serve(self, wanted):
        self.hosts.put(wanted.hosts)

    def check(self):
        if self.is_stopped:
            raise Stopped

    def once_it_serves(self, line):
        while line not in (hosts := self.hosts.get(timeout=60)):
            pass
        return hosts


@pytest.fixture
def fleet(wireloom_fleet):
    lax = crd(HOSTS)
    lax["metadata"]["name"], lax["spec"]["names"]["plural"] = f"dhcphosts.{HOSTS.group}", "dhcphosts"
    return wireloom_fleet(app(Settings()), crds=[lax])


@pytest.fixture
def recorder(fleet, tmp_path):
    def keep():
        with suppress(Stopped):
            DnsmasqSync(client, "pxe", "pxe", recorder).run()

    recorder = Recorder(tmp_path)
    with Client(fleet.kubeconfig()) as client:
        (thread := threading.Thread(target=keep)).start()
        yield recorder
        recorder.is_stopped = True
        thread.join()


@needs("dnsmasq")
@pytest.mark.parametrize("typo", [{"macs": "one"}, {"hostname": "a\nb"}], ids=["invalid", "refused"])
def test_a_bad_edit_keeps_the_entry_that_was_served_until_its_object_is_deleted(fleet, recorder, typo):
    def reserve(name, **host):
        spec = {"controller": "pxe", "hosts": [host]}
        return fleet.home.apply(manifest(HOSTS, name, "pxe", spec=spec))

    first = reserve("a", ip="192.0.2.1")
    recorder.once_it_serves("192.0.2.1")
    reserve("a", **typo)
    reserve("b", ip="192.0.2.2")
    assert recorder.once_it_serves("192.0.2.2") == ["192.0.2.1", "192.0.2.2"]

    fleet.home.delete(first)
    reserve("c", ip="192.0.2.3")
    assert recorder.once_it_serves("192.0.2.3") == ["192.0.2.2", "192.0.2.3"]
