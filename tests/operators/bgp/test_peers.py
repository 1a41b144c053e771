"""Which peers are made, and that no default harms one that works."""

from ipaddress import IPv4Address

import pytest
from support.deployed import events, manifest, printed
from typer.testing import CliRunner
from wireloom.operators.bgp import traceroute
from wireloom.operators.bgp.commands import commands
from wireloom.operators.bgp.decisions import addresses, names
from wireloom.operators.bgp.settings import Settings

from wireloom import Condition, UsageError
from wireloom.loading.options import read_settings

from .racks import MANAGED, PEER, VALUE, ZONE, discovery, end, found, jobs, node, peers, racks

A, B = "10.0.1.1", "10.0.2.1"


def existing(client, rack, address, *, labels=MANAGED, **fields):
    spec = {"peerIP": address, "asNumber": 65001, "nodeSelector": f'{ZONE} == "{rack}"'} | fields
    spec = {name: value for name, value in spec.items() if value is not None}
    return client.create(manifest(PEER, names.peer_name(rack, address), "", labels=labels, spec=spec))


def test_without_an_as_number_no_peer_is_made_changed_or_pruned_and_the_status_names_the_flag(start):
    nodes = node("n1", "r1"), node("n2", "r2"), node("n3", "r3")
    fleet, home = start(*nodes, crds=[], bgp_remote_as=None, bgp_prune_peers=True, bgp_filters="other")
    made = [existing(home, "r1", address, filters=["tor"]) for address in (A, B, "10.0.3.1")]
    found(home, "r1", A, B)
    found(home, "r2", A)
    fleet.assert_idempotent()
    assert home.list(PEER) == made
    assert (racks(home), list(jobs(home))) == ({"r1": True, "r2": False, "r3": False}, ["r3"])
    blocked = Condition.of(discovery(home), "Blocked")
    assert (blocked.status, blocked.reason) == (True, "RemoteAsMissing")
    assert "--bgp-remote-as" in blocked.message
    assert events(home, "RemoteAsMissing") == [blocked.message]
    assert "annotations" not in discovery(home)["metadata"]


def test_on_a_crd_without_conditions_an_annotation_names_the_flag(start):
    crds = printed("crds", "bgp")
    for crd in crds:
        [version] = crd["spec"]["versions"]
        version["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"].pop("conditions", None)
    fleet, home = start(crds=crds, bgp_remote_as=None)
    fleet.assert_idempotent()
    assert "--bgp-remote-as" in discovery(home)["metadata"]["annotations"]["bgp.wireloom.io/blocked"]


def test_with_an_as_number_the_complaint_is_withdrawn(start):
    fleet, home = start(crds=[])
    fleet.settle()
    home.patch_status(discovery(home), conditions=[Condition(type="Blocked", status=True, reason="Earlier")])
    home.patch(discovery(home), {"metadata": {"annotations": {"bgp.wireloom.io/blocked": "earlier"}}})
    fleet.assert_idempotent()
    assert Condition.of(discovery(home), "Blocked").status is False
    assert not discovery(home)["metadata"].get("annotations")


def test_a_new_result_that_waits_for_the_as_number_is_not_discovered_again_and_again(start):
    fleet, home = start(bgp_remote_as=None)
    existing(home, "r1", A)
    found(home, "r1", A)
    fleet.settle()
    home.patch_status(discovery(home), {"discovered_topology_values": {"r1": {"finalized": False}}})
    fleet.settle()
    found(home, "r1", B)
    job = end(home, jobs(home)["r1"])
    fleet.settle()
    home.delete(job)
    fleet.settle()
    assert (racks(home), jobs(home)) == ({"r1": False}, {})


def test_what_no_flag_gives_stays_as_it_was_edited(start):
    fleet, home = start()
    edits = [
        {"filters": ["tor"]},
        {"nodeSelector": f'{ZONE} == "r1" && has(edge)'},
        {"nodeSelector": 'rack == "r2"'},
        {"nodeSelector": None, "node": "n1"},
        {"peerIP": f"{A}:1790", "keepOriginalNextHop": True},
        {"sourceAddress": "None"},
        {"peerIP": None, "asNumber": None, "peerSelector": "has(reflector)"},
    ]
    made = [existing(home, f"r{number}", A, **edit) for number, edit in enumerate(edits)]
    for number in range(len(edits)):
        found(home, f"r{number}", A)
    fleet.assert_idempotent()
    assert home.list(PEER) == made


@pytest.mark.parametrize(("given", "filters"), [("in,out", {"filters": ["in", "out"]}), ("", {})])
def test_what_a_flag_gives_is_repaired(start, given, filters):
    fleet, home = start(bgp_filters=given, node_topology_label=ZONE)
    existing(home, "r1", A, asNumber=12345, filters=["tor"], nodeSelector="all()", peerIP=B)
    existing(home, "r2", A, nodeSelector=None, node="n1")
    for rack in "r1", "r2":
        found(home, rack, A)
    fleet.settle()
    common = {"peerIP": A, "asNumber": 65001} | filters
    assert [*peers(home).values()] == [common | {"nodeSelector": f'{ZONE} == "r1"'}, common | {"node": "n1"}]


def test_link_local_routers_are_left_out_and_named(start):
    fleet, home = start(node("n1", "r1"), node("n2", "r2"), bgp_prune_peers=True)
    existing(home, "r1", B)
    found(home, "r1", "fe80::1", A, "169.254.0.1")
    found(home, "r2", "FE80::1%eth0")
    fleet.assert_idempotent()
    assert list(peers(home)) == [f"bgp-peer-r1-{A}"]
    assert (racks(home), list(jobs(home))) == ({"r1": True, "r2": False}, ["r2"])
    assert "link-local 169.254.0.1, fe80::1:" in events(home, "InvalidPeerAddress", "r1")[0]
    assert "link-local fe80::1%eth0:" in events(home, "InvalidPeerAddress", "r2")[0]


@pytest.mark.parametrize("number", [None, 65001])
def test_our_peers_that_break_bird_go_and_an_ipv4_link_local_one_stays(start, number):
    fleet, home = start(bgp_remote_as=number, bgp_prune_peers=True)
    for rack in "r1", "retired":
        existing(home, rack, "fe80::1", labels=MANAGED | {VALUE: rack})
    kept = [existing(home, "r1", "169.254.0.1"), existing(home, "theirs", "fe80::1", labels=None)]
    found(home, "r1", "fe80::1", "169.254.0.1")
    fleet.assert_idempotent()
    assert (home.list(PEER), racks(home)) == (kept, {"r1": True})
    assert any("bgp-peer-retired-" in message for message in events(home, "LinkLocalPeerDeleted"))


@pytest.mark.parametrize(
    "text",
    [
        *("0.0.0.0", "0.1.2.3", "127.0.0.1", "224.0.0.5", "255.255.255.255", "192.0.0.8"),
        *("::", "::1", "ff02::2", "::ffff:10.0.1.1", "::ffff:169.254.0.1", "2001:db8::1%eth0"),
    ],
)
def test_an_address_that_no_router_has_is_invalid(text):
    assert addresses.classify([text]) == addresses.Classified([], [], [text])


def test_the_program_does_not_count_routers_that_cannot_be_peers(start, monkeypatch):
    fleet, _ = start()
    answers = [IPv4Address(one) for one in (A, "169.254.0.1", "192.0.0.8")]
    monkeypatch.setattr(traceroute, "first_hops", lambda _: answers)
    flags = "--node-topology-value=r1", "--bgp-neighbor-count=2", f"--kubeconfig={fleet.kubeconfig()}"
    done = CliRunner().invoke(commands, ["discover", *flags])
    assert "nothing is stored" in str(done.exception)
    assert "left out: 169.254.0.1, 192.0.0.8" in str(done.exception)


def test_routers_on_two_subnets_are_called_from_the_links_own_address(start):
    v6 = "2001:db8:1::1", "2001:db8:2::1"
    # The Node's address; the routers; what is set on the first one's existing peer; and the sourceAddresses.
    cases = {
        "two": (None, [A, B], None, ["None", "None"]),
        "two-ipv6": (None, v6, None, ["None", "None"]),
        "one": (None, [A, "10.0.1.2"], None, [None, None]),
        "dual-stack": (None, [A, v6[0]], None, [None, None]),
        "wide": ("10.0.0.9/16", [A, B], {}, [None, None]),
        "point-to-point": ("10.0.1.0/31", [A, "10.0.1.3"], None, ["None", "None"]),
        "existing": ("10.0.1.9/24", [A, B], {}, ["None", "None"]),
        "chosen": (None, [A, B], {"sourceAddress": "UseNodeIP"}, ["UseNodeIP", "None"]),
        "loopback": ("192.0.2.9/32", [A, B], {}, [None, "None"]),
    }
    fleet, home = start()
    for rack, (own, routers, fields, _) in cases.items():
        host = home.create(node(rack, rack))
        home.patch(host, {"metadata": {"annotations": {"projectcalico.org/IPv4Address": own}}})
        if fields is not None:
            existing(home, rack, routers[0], **fields)
        found(home, rack, *routers)
    fleet.assert_idempotent()

    def sources(rack, routers):
        return [peers(home)[names.peer_name(rack, router)].get("sourceAddress") for router in routers]

    for rack, (_, routers, _, expected) in cases.items():
        assert sources(rack, routers) == expected, rack
    found(home, "wide", A, B, "10.1.0.1")
    fleet.settle()
    assert sources("wide", [A, B, "10.1.0.1"]) == ["None"] * 3


@pytest.mark.parametrize(
    ("text", "number"), [("65001", 65001), ("4294967295", 2**32 - 1), ("1.10", 65546), ("1.0", 65536)]
)
def test_an_as_number_is_plain_or_dotted(text, number):
    assert read_settings(Settings, {"bgp_remote_as": text}).bgp_remote_as == number


@pytest.mark.parametrize("text", ["0", "0.0", "-1", "1.65536", "65536.1", "1.2.3", "AS65001"])
def test_any_other_as_number_is_refused(text):
    with pytest.raises(UsageError, match="--bgp-remote-as"):
        read_settings(Settings, {"bgp_remote_as": text})
