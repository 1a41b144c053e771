"""What becomes of a wire when its member is cut off or leaves. The test plays the kubelets and agents."""

from contextlib import suppress

import pytest
from support.api import POD, SECRET
from support.deployed import deployed, manifest
from support.fleet import Fleet
from support.installation import eventually
from support.kube.fault_proxy import FaultProxy, answering_404
from support.wiring.objects import (
    DEVICE,
    ENDPOINT,
    HOST,
    LINK,
    PORT,
    VNI_CLAIM,
    WIRING,
    condition,
    link,
    play_agent,
    spoil_status,
)

from wireloom import Conflict, Kind, NotFound

pytestmark = pytest.mark.system

MODEL = Kind("inv.nephio.org/v1alpha1", "NodeModel")


class Wire:
    """The Link `l`, from home to edge1, which the operator reaches through a proxy."""

    def __init__(self, fleet):
        self.fleet, self.home, self.edge = fleet, fleet.home, fleet["edge1"]
        self.registry = Fleet(fleet.installation)
        self.proxy = fleet.stack.enter_context(FaultProxy(server := fleet.servers["edge1"]))
        port = self.proxy.kubeconfig_for("admin").partition("127.0.0.1:")[2].split()[0].strip('",')
        direct = (fleet.folder / "edge1").read_text()
        (fleet.folder / "edge1").write_text(direct.replace(f":{server.port}", f":{port}"))
        self.delete_secret()
        fleet.register("edge1")
        for client, name, host in (self.home, "a", "h1"), (self.edge, "b", "h2"):
            client.create(manifest(HOST, host, ""))
            spec = {"nodeName": host, "containers": [{"name": "main", "image": "none"}]}
            client.create(manifest(POD, name, annotations=WIRING, spec=spec))
        self.home.create(link("l", "a:e1", "b:e1"))

    def secret(self):
        return self.home.get(SECRET, "edge1-kubeconfig", namespace="wireloom")

    def delete_secret(self):
        self.home.delete(self.secret())
        eventually(lambda: not self.secret())

    def wait_wired(self):
        def is_wired():
            for client in self.home, self.edge:
                for port in client.list(PORT):
                    with suppress(Conflict, NotFound):
                        play_agent(client, port)
            return condition(self.home, "l").status

        eventually(is_wired, timeout=60)

    def state(self):
        """With their UIDs and versions, so that any write shows."""
        return [self.home.list(PORT), self.edge.list(PORT), self.home.list(VNI_CLAIM)]

    def wait_run(self, name):
        """Returns once a Link of that name has come and gone, which shows that the workers have caught up."""
        obj = self.home.create(link(name, "a:x", "a:y"))
        eventually(lambda: condition(self.home, name, "Ready").status)
        self.home.delete(obj)
        eventually(lambda: not self.home.get(LINK, name, namespace="default"))


@pytest.fixture(scope="module")
def wire(tmp_path_factory):
    with deployed(tmp_path_factory.mktemp("membership"), "wiring") as fleet:
        wire = Wire(fleet)
        fleet.installation.options["removal_grace"] = 600
        fleet.start(workers=1)
        yield wire


def test_a_proxy_that_answers_404_to_everything_costs_no_port_and_no_vni(wire):
    wire.wait_wired()
    before, caches = wire.state(), wire.fleet.installation.store.caches
    with answering_404(wire.proxy):
        wire.registry.error("edge1", "404")
        eventually(lambda: all(state.error for state in caches.states("edge1")), "every watch to fail")
        wire.wait_run("meanwhile")
        assert wire.state() == before
    wire.fleet.installation.wait_ready("edge1")
    wire.wait_run("afterwards")
    assert wire.state() == before


def test_a_secret_that_is_deleted_and_made_again_changes_nothing_at_either_end(wire):
    wire.wait_wired()
    before = wire.state(), wire.home.list(LINK)
    wire.delete_secret()
    eventually(lambda: "edge1" not in wire.registry.names())
    wire.wait_run("meanwhile")
    assert (wire.state(), wire.home.list(LINK)) == before

    wire.fleet.register("edge1")
    wire.fleet.installation.wait_ready("edge1")
    wire.wait_run("afterwards")
    assert (wire.state(), wire.home.list(LINK)) == before


def test_cluster_remove_takes_out_every_port_claim_and_finalizer(wire):
    home, edge = wire.home, wire.edge
    interfaces = {"interfaces": [{"name": "e1"}, {"name": "e2"}]}
    home.create(manifest(MODEL, "x.server.com-server1", "network-system", spec=interfaces))
    edge.create(manifest(DEVICE, "b", spec={"provider": "x.server.com"}))
    wire.wait_wired()

    def claims():
        return [one for one in edge.list(ENDPOINT) if one.get("status", {}).get("claimRef")]

    eventually(lambda: len(edge.list(PORT)) == 3 and claims())
    [end] = (one for one in edge.list(PORT) if one["spec"]["holder"]["kind"] == "Link")
    spoil_status(edge, end)

    done = wire.fleet.cli("cluster", "remove", "edge1")
    assert (done.returncode, "Not done" in done.stderr) == (0, False), done.stderr
    assert (wire.secret(), edge.list(PORT), claims()) == (None, [], [])
    assert not edge.list(DEVICE)[0]["metadata"].get("finalizers")
