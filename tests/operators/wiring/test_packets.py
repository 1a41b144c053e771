"""Real packets between real Pods. After each test its Links are deleted, and nothing may be left."""

import json
from xml.etree import ElementTree

import pytest
from support.api import SECRET
from support.installation import eventually
from support.system.pods import needs_node
from support.wiring.lab import HOSTS, running
from support.wiring.objects import (
    HOST,
    JUMBO,
    LINK,
    PORT,
    UDP_PORT,
    VNI_CLAIM,
    WIRING,
    condition,
    end,
    link,
    spoil_status,
)
from wireloom.operators.apis.nephio import Interface
from wireloom.operators.wiring.decisions import names

from wireloom import Client, Forbidden

pytestmark = needs_node

LLDP, LACP = "0180c200000e02000000000188cc", "0180c20000020200000000018809"
FRAGMENTS = "u16 0x2000 0x2000 at 6"
SEND = """
import socket
out = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
for interface, header in {frames}:
    out.sendto(bytes.fromhex(header) + interface.encode().ljust(50), (interface, 0))
"""
LISTEN = """
import socket
tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
print("listening")
while True:
    frame, (interface, *_) = tap.recvfrom(2000)
    if frame.startswith(bytes.fromhex("0180c2")):
        print(interface, frame[:14].hex(), frame[14:].decode().strip())
"""
OFFLOAD = """
import ctypes, fcntl, socket, struct
asked = (ctypes.c_uint32 * 2)(0x16, 1)
fcntl.ioctl(socket.socket(), 0x8946, struct.pack("16sP16x", b"e1", ctypes.addressof(asked)))
print("offload", asked[1])
"""


@pytest.fixture(scope="module")
def running_lab(tmp_path_factory):
    with running(tmp_path_factory.mktemp("lab")) as lab:
        lab.start_pods({"a": "h1", "near": "h1", "next": "h2", "far": "h3"})
        yield lab


@pytest.fixture
def lab(running_lab):
    yield running_lab
    for name, process in running_lab.agents.items():
        print(f"--- the agent on {name}\n{process.output()[-3000:]}")
    print(
        running_lab.operator.output()[-3000:], [one.get("status") for one in running_lab.home.list(LINK)[:3]]
    )
    running_lab.unwire_all()


def wired_since(lab, name):
    wired = condition(lab.home, name)
    return wired.status and wired.last_transition_time


def finished(process):
    eventually(lambda: not process.running)
    assert process.returncode == 0, process.output()
    return process.output()


@pytest.mark.parametrize("peer", ["near", "next", "far"], ids=["one host", "two hosts", "two clusters"])
def test_ping_tcp_lldp_and_lacp_pass_and_wires_do_not_mix(lab, peer):
    for interface in "e1", "e2", "e3":
        lab.wire(interface, f"a:{interface}", f"{peer}:{interface}")
    lab.address("10.1.0", "a:e1", f"{peer}:e1")
    lab.ping("a", "10.1.0.2", "-s 1422")

    lab.download("a", peer, "10.1.0.2")

    frames = [("e1", LLDP), ("e2", LACP), ("e3", LLDP)]
    with lab.python(peer, LISTEN) as tap:
        eventually(lambda: "listening" in tap.output())
        with lab.python("a", SEND.format(frames=frames)) as sender:
            finished(sender)
        eventually(lambda: len(tap.output().splitlines()) > len(frames))
        assert sorted(tap.output().splitlines()[1:]) == [f"{on} {header} {on}" for on, header in frames]


def test_a_link_has_its_own_mtu_and_macs_and_no_checksum_offload(lab):
    obj = lab.wire("l", end("a:e1", mac="02:00:00:00:00:AA"), "near:e1", mtu=9000)
    lab.address("10.1.0", "a:e1", "near:e1")
    lab.ping("a", "10.1.0.2", "-s 8972")
    assert lab.sh("a", "cd /sys/class/net/e1; cat mtu address").split() == ["9000", "02:00:00:00:00:aa"]
    with lab.python("a", OFFLOAD) as asker:
        assert finished(asker) == "offload 0\n"

    ids = lab.interface_ids("l")
    lab.home.patch(obj, {"spec": {"mtu": 4000}})
    lab.wait_wired("l")
    assert lab.interface_ids("l") == ids
    assert lab.sh("near", "cat /sys/class/net/e1/mtu") == "4000"
    lab.ping("a", "10.1.0.2")  # the interfaces have kept their addresses


def test_jumbo_frames_cross_wherever_they_can_and_other_wires_get_the_most_that_fits(lab):
    with lab.dropping("h3", FRAGMENTS):
        lab.home.create(link("fixed", "a:e4", "far:e4", mtu=9000))
        for number, (peer, mtu) in enumerate({"near": 9500, "next": 9500, "far": 1450}.items(), 1):
            lab.wire(peer, f"a:e{number}", f"{peer}:e1", annotations=JUMBO)
            assert lab.status(peer)["mtu"] == mtu == int(lab.sh(peer, "cat /sys/class/net/e1/mtu"))
            lab.address(f"10.{number}.0", f"a:e{number}", f"{peer}:e1")
            lab.ping("a", f"10.{number}.0.2", f"-s {mtu - 28}")
            lab.download("a", peer, f"10.{number}.0.2")
        lab.wait_told("far", "MTU 1450. The preferred MTU of 9500 does not pass")
        lab.wait_told("fixed", "but not those of MTU 9000: the most is 1450")
        assert condition(lab.home, "fixed").status is False
        before = lab.indexes()

    lab.wait_wired("fixed")
    lab.wait_told("far", "MTU 9500")
    lab.ping("a", "10.3.0.2", "-s 9472")
    assert lab.indexes() == before


def test_a_dropped_port_shows_and_clears_but_an_absent_agent_does_not_show(lab):
    for number, peer in enumerate(["next", "far"], 1):
        lab.wire(peer, f"a:e{number}", f"{peer}:e1")
    before = lab.indexes(), lab.interface_ids("far"), lab.home.get(LINK, "next", namespace="default")
    lab.agents["h2"].kill()
    with lab.dropping("h3", "ip dport 14789 0xffff"):
        near, far = (lab.hosts[name].address for name in ("h1", "h3"))
        lab.wait_told("far", f"between mgmt/h1 ({near}) and edge1/h3 ({far}) on UDP port 14789")
        assert (condition(lab.home, "far").status, condition(lab.home, "far").reason) == (
            False,
            "Unreachable",
        )
    lab.start_agent("h2")
    lab.wait_wired("far")
    assert (
        lab.indexes(),
        lab.interface_ids("far"),
        lab.home.get(LINK, "next", namespace="default"),
    ) == before


def test_a_host_that_has_opted_in_can_be_an_end(lab):
    host = lab.home.get(HOST, "h2")
    lab.home.patch(host, {"metadata": {"annotations": WIRING}})
    lab.home.apply(
        {
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": "metal", "labels": {"inv.nephio.org/topology": "metal"}},
        }
    )
    lab.wire("l", "a:e1", "metal/h2:eth10")
    lab.address("10.1.0", "a:e1")
    lab.hosts["h2"].run("ip", "address", "add", "10.1.0.2/24", "dev", "eth10")
    lab.ping("a", "10.1.0.2")


def test_what_a_host_refuses_is_explained_and_leaves_nothing_half_built(lab):
    lab.start_pods({"open": "h2"}, hostNetwork=True)
    foreign = names.veth(Interface(topology="default", node_name="far", interface_name="e4"))
    lab.hosts["h3"].run("ip", "link", "add", foreign, "type", "bridge")
    refused = {
        "Pod next already has an interface eth0": link("taken", "a:e1", "next:eth0"),
        "Pod open is on the host's network": link("open", "a:e3", "open:e3"),
        f"the host has a device {foreign} that is not ours": link("foreign", "a:e4", "far:e4"),
    }
    for obj in refused.values():
        lab.home.create(obj)
    for cause, obj in refused.items():
        lab.wait_told(obj["metadata"]["name"], cause)
    eventually(lambda: lab.devices() == [foreign])
    lab.hosts["h3"].run("ip", "link", "delete", foreign, "type", "bridge")
    lab.wait_wired("foreign")


def test_a_wire_returns_after_its_pod_is_made_anew_or_moves(lab):
    lab.start_pods({"b": "h2"})
    lab.wire("l", "a:e1", "b:e1")
    for host in "h2", "h3", "h1":
        lab.client_of("b").delete(lab.pod("b"))
        lab.wait_told("l", "default/b/e1 waits for a Pod")
        eventually(lambda: lab.sh("a", "cat /sys/class/net/e1/carrier") == "0")
        eventually(lambda: len(lab.devices()) == 1)
        lab.start_pods({"b": host})
        lab.wait_wired("l")
        lab.address("10.1.0", "a:e1", "b:e1")
        lab.sh("a", "ip neigh flush dev e1")
        lab.ping("a", "10.1.0.2")


def test_what_is_broken_by_hand_is_repaired(lab):
    near = lab.wire("l", "a:e1", "far:e1")["status"]["ends"][0]
    veth, tunnel, ids = near["device"], near["tunnel"], lab.interface_ids("l")
    for harm in (
        f"ip link delete {tunnel}",
        f"tc qdisc delete dev {veth} ingress",
        f"ip link set {tunnel} down",
        f"ip link set {tunnel} type vxlan remote 192.0.2.250",
        f"ip link delete {veth}",
    ):
        assert lab.interface_ids("l") == ids
        lab.hosts["h1"].run(*harm.split())
        eventually(lambda: "e1" in lab.sh("a", "ls /sys/class/net").split())
        lab.address("10.1.0", "a:e1", "far:e1")
        eventually(lambda: lab.reaches("a", "10.1.0.2"), f"the wire to return after `{harm}`")
    eventually(lambda: lab.interface_ids("l")[0] not in ("", ids[0]))
    assert lab.interface_ids("l")[1] == ids[1]


def test_a_probe_device_that_is_broken_by_hand_is_repaired(lab):
    lab.wire("l", "a:e1", "far:e1")
    before = lab.indexes("probe*")["h1"]
    lab.hosts["h1"].run("tc", "qdisc", "delete", "dev", "probe-14789", "ingress")
    eventually(lambda: lab.indexes("probe*")["h1"] - before)


def test_a_wire_returns_in_a_pods_new_sandbox(lab):
    lab.start_pods({"reborn": "h2"})
    device = lab.wire("l", "a:e1", "reborn:e1")["status"]["ends"][1]["device"]

    def sandbox():
        return lab.hosts["h2"].run("sh", "-c", f"cat /sys/class/net/{device}/ifalias || true").split()[1:2]

    [old], ids = sandbox(), lab.interface_ids("l")
    [task] = (
        one
        for one in lab.hosts["h2"].run("ctr", "-n=k8s.io", "task", "ls", "-q").split()
        if one.startswith(old)
    )
    lab.hosts["h2"].run("ctr", "-n=k8s.io", "task", "kill", "--signal=9", task)
    eventually(lambda: sandbox() not in ([], [old]), timeout=90)
    eventually(lambda: lab.interface_ids("l")[1] not in ("", ids[1]))
    lab.wait_wired("l")
    assert lab.interface_ids("l")[0] == ids[0]


def test_an_agent_removes_what_was_left_while_it_was_away_and_cannot_instruct_another(lab):
    lab.agents["h1"].kill()
    stray = [
        "wire-0123456789",
        "group",
        str(0x776C6F6F),
        "index",
        "9000",
        "type",
        "veth",
        "peer",
        "name",
        "stray",
    ]
    lab.hosts["h1"].run("ip", "link", "add", *stray)
    lab.start_agent("h1")
    eventually(lambda: not lab.devices("h1"))

    lab.wire("l", "a:e1", "far:e1")
    with Client(lab.folder / "mgmt-agent") as agent, pytest.raises(Forbidden):
        agent.patch(agent.list(PORT)[0], {"spec": {"peer": "192.0.2.250"}})


def test_an_agent_carries_on_beside_invalid_ports_and_keeps_their_wires_even_when_it_restarts(lab):
    def indexes():
        return lab.indexes("w*")["h1"]

    for number, peer in enumerate(["near", "far"], 1):
        lab.wire(peer, f"a:e{number}", f"{peer}:e1")
        lab.address(f"10.{number}.0", f"a:e{number}", f"{peer}:e1")
    before, spoilt = indexes(), [one for one in lab.home.list(PORT) if one["spec"]["nodeName"] == "a"]
    for port in spoilt:
        spoil_status(lab.home, port)

    for name in "running", "restarted":
        lab.wire(name, f"a:{name}", f"near:{name}")
        assert before < indexes()
        lab.ping("a", "10.1.0.2")
        lab.ping("a", "10.2.0.2")
        lab.start_agent("h1")

    for port in spoilt:
        lab.home.patch_status(port, {"state": "Down"})
    eventually(lambda: all(one["status"]["state"] == "Up" for one in lab.home.list(PORT)))
    assert before < indexes()


def test_no_packet_is_lost_and_nothing_is_written_while_everything_restarts(lab):
    def state():
        ports = [port for client in lab.clients.values() for port in client.list(PORT)]
        return lab.indexes(), lab.home.list(LINK), ports

    lab.wire("l", "a:e1", "far:e1")
    lab.address("10.1.0", "a:e1", "far:e1")
    eventually(lambda: all(port["status"]["details"].get("pathMtu") for port in state()[2]))
    before = state()
    with lab.pinging("a", "10.1.0.2"):
        for host in HOSTS:
            lab.start_agent(host)
        lab.operator.stop()
        lab.redis.stop()
        lab.redis.start()  # empty
        lab.operator = lab.installation.start("run", "wiring", workers=3, wiring_vxlan_port=24789)
        later = lab.wire("later", "a:e2", "far:e2")  # so the operator and both agents are back at work
        assert "UDP port 24789" in condition(lab.home, "later").message
        lab.home.delete(later)
        eventually(lambda: len(lab.home.list(LINK)) == 1)
    assert state() == before


def test_an_upgrade_from_the_first_release_interrupts_no_wire(lab, release):
    lab.operator.stop()
    lab.redis.stop()
    lab.redis.start()  # empty
    for host in "h1", "h3":
        lab.start_agent(host, release)
    old = release.start(lab.installation, "run", "wiring", workers=1)
    obj = lab.wire("l", "a:e1", "far:e1", annotations=JUMBO)
    lab.address("10.1.0", "a:e1", "far:e1")
    before, since = lab.indexes("w*"), wired_since(lab, "l")

    with lab.pinging("a", "10.1.0.2"):
        old.stop()
        lab.start(workers=1)
        lab.wait_told("l", "host h1 of cluster mgmt cannot probe")
        assert lab.interface_ids("l") == ["", ""]

        lab.start_agent("h1")
        eventually(lambda: "host h1" not in condition(lab.home, "l").message)
        assert "host h3 of cluster edge1 cannot probe" in condition(lab.home, "l").message
        assert lab.status("l")["mtu"] == 1450

        lab.start_agent("h3")
        lab.wait_told("l", "UDP port 4789, MTU 9500")
    assert (lab.indexes("w*"), wired_since(lab, "l")) == (before, since)

    ids = lab.interface_ids("l")
    lab.home.patch(obj, {"metadata": {"annotations": {UDP_PORT: "14789"}}})
    lab.wait_told("l", "UDP port 14789, MTU 9500")
    lab.ping("a", "10.1.0.2", "-s 9000")
    assert lab.interface_ids("l") == ids


def test_twenty_links_at_once_get_different_vnis_and_of_two_rivals_one_wins(lab):
    def wired():
        found = lab.home.list(LINK)
        return [
            one
            for one in found
            if any(
                (c["type"], c["status"]) == ("Wired", "True")
                for c in one.get("status", {}).get("conditions", ())
            )
        ]

    lab.operator.stop()
    for number in range(20):
        lab.home.create(link(f"l{number}", f"a:e{number}", f"far:e{number}"))
    for number in range(5):  # each beside its rival in the queue
        lab.home.create(link(f"l{number}-rival", f"far:e{number}", f"a:e{number}"))
    lab.operator = lab.installation.start(
        "run", "wiring", workers=3, wiring_first_vni=1000, wiring_last_vni=1029
    )
    eventually(lambda: len(wired()) == 20 == len(lab.home.list(VNI_CLAIM)), timeout=180)

    links = wired()
    assert len({one["status"]["vni"] for one in links}) == 20
    assert {one["spec"]["endpoints"][0]["interfaceName"] for one in links} == {f"e{n}" for n in range(20)}
    assert "dstport 14789" in lab.hosts["h3"].run("ip", "-d", "link", "show", "type", "vxlan")
    lab.address("10.1.0", "a:e19", "far:e19")
    lab.ping("a", "10.1.0.2")


def test_the_wires_are_listed_and_drawn(lab):
    obj = lab.wire("l", "a:e1", "far:e1")
    lab.home.create(link("idle", "a:e2", "nobody:e<2>"))
    lab.wait_told("idle", "nobody")
    admin = {"kubeconfig": lab.installation.servers["mgmt"].kubeconfig}
    idle, wire = json.loads(lab.installation.cli("wiring", "list", "-o", "json", **admin).stdout)
    assert (idle["wired"], wire["wired"], wire["vni"]) == (False, True, obj["status"]["vni"])
    assert sorted(lab.devices("h3")) == [wire["ends"][1]["device"], wire["ends"][1]["tunnel"]]
    assert f"VNI {wire['vni']}" in lab.installation.cli("wiring", "list", "default", **admin).stdout

    (lab.folder / "graph.svg").write_text(lab.installation.cli("wiring", "graph", **admin).stdout)
    assert {"default/far", "edge1/h3", "e<2>"} <= set(
        ElementTree.parse(lab.folder / "graph.svg").getroot().itertext()
    )
    assert "no Link has an end in other" in lab.installation.cli("wiring", "graph", "other", **admin).stderr


def test_a_cluster_that_is_removed_keeps_nothing_and_is_wired_again_when_it_returns(lab):
    lab.wire("l", "a:e1", "far:e1")
    assert lab.cli("cluster", "remove", "edge1").returncode == 0
    assert not lab.home.get(SECRET, "edge1-kubeconfig", namespace="wireloom")
    eventually(lambda: not lab.leftovers())
    eventually(lambda: condition(lab.home, "l", "Ready").status is False)
    lab.register("edge1")
    lab.wait_wired("l")


def test_a_dead_host_shows_even_on_a_wire_within_it_and_its_interfaces_are_new_when_it_returns(lab):
    host = lab.hosts["h3"]
    lab.wire("l", "far:e1", "far:e2")
    ids = lab.interface_ids("l")
    host.stop()
    # The test plays the node controller, which would wait for 50 s.
    silent = {"conditions": [{"type": "Ready", "status": "Unknown"}]}
    lab["edge1"].patch_status(lab["edge1"].get(HOST, "h3"), silent)
    lab.wait_told("l", "host edge1/h3 is not Ready")
    assert condition(lab.home, "l").status is False

    host.start()
    host.connect(lab.hosts["h1"])
    lab.start_agent("h3")
    eventually(lambda: not {"", *ids} & set(lab.interface_ids("l")), timeout=90)
    lab.wait_wired("l")
