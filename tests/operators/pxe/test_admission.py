"""The handlers on a real API server, beside the controllers."""

import pytest
from support.api import CONFIG_MAP, SECRET
from support.deployed import manifest
from wireloom.operators.pxe import inventory, machines
from wireloom.operators.pxe.app import app
from wireloom.operators.pxe.settings import Settings

from wireloom import FleetClient

from .site import IE_NODE, NODE, PXE, add_machine, condition, get, install

TAKEN = "ipAddress 192.0.2.21 is that of the older PXE a"
LABEL = {"metadata": {"labels": {"rack": "1"}}}


@pytest.fixture
def fleet(wireloom_fleet, admitted):
    fleet = wireloom_fleet(app(Settings()), webhooks=True)
    with admitted():
        install(fleet.home)
        add_machine(fleet.home, "a", 21)
    fleet.settle()
    assert condition(fleet.home, "a").reason == "ServersStarting"
    return fleet


def node(name, number, address):
    spec = {"macAddress": f"52:54:00:00:00:{number}", "ipAddress": f"192.0.2.{address}"}
    return manifest(IE_NODE, name, "", spec=spec)


def edit(home, kind, name, **spec):
    return home.patch(home.get(kind, name), {"spec": spec})


def test_mistakes_and_a_new_machine_with_a_taken_address_are_refused(fleet, admitted, refused):
    home = fleet.home
    with refused("macAddress '52:54' is not six octets"):
        edit(home, IE_NODE, "a", macAddress="52:54")
    with refused("kernelArgs leaves a quote open"):
        edit(home, PXE, "a", kernelArgs='"')
    with refused("http-port .* is not a port"):
        home.patch(get(home, CONFIG_MAP, "boot-options"), {"data": {"http-port": "eighty"}})

    with admitted():  # Each may be the first of a folder to be applied.
        home.create(node("b", 22, 21))
        home.create(manifest(SECRET, "b", "pxe", stringData={"activation-code": "code"}))
        home.create(manifest(PXE, "c", ""))
        home.create(node("d", 24, 21))
        home.create(node("elsewhere", 25, 0))
    fleet.settle()
    with refused(TAKEN):
        home.create(manifest(PXE, "b", ""))
    with refused(TAKEN):
        home.create(node("c", 23, 21))
    with admitted(TAKEN):
        home.dry_run(manifest(PXE, "b", ""))

    with admitted():  # Neither asks for the address.
        home.create(manifest(NODE, "d", ""))
        fleet.settle()
        home.create(manifest(PXE, "d", ""))
        home.create(manifest(PXE, "b", "", spec={"suspend": True}))
    with admitted(TAKEN):
        edit(home, PXE, "b", suspend=False)
    fleet.settle()
    assert (condition(home, "b").message, condition(home, "d").reason) == (TAKEN, "NodeJoined")

    with admitted():
        for name in "a", "b":
            home.patch(home.get(PXE, name), LABEL)
            edit(home, IE_NODE, name, gateway="192.0.2.1")
        edit(home, IE_NODE, "a", macAddress="52:54:00:00:00:22")  # b's, but a is older

    with admitted():  # A rival that is being deleted does not count.
        home.patch(home.get(PXE, "a"), {"metadata": {"finalizers": ["example.com/slow"]}})
        for name in "abd":
            home.delete(home.get(PXE, name))
        home.create(node("c", 23, 21))


def test_addresses_can_be_swapped_and_handed_on_in_one_import(fleet):
    def run_import(**addresses):
        lines = (f"{name},52:54:00:00:00:0{name},192.0.2.{last},code" for name, last in addresses.items())
        rows, _ = inventory.read("\n".join(["name,mac,address,activation code", *lines]).encode(), "mgmt")
        with FleetClient(fleet.kubeconfig()) as client:
            machines.add(client, rows, "pxe")
        fleet.settle()
        assert {condition(fleet.home, name).reason for name in addresses} == {"ServersStarting"}

    run_import(a=21, b=22)
    run_import(b=21, a=22)
    run_import(c=22, a=23)
