"""What probes show of a path, and what a Link makes of that."""

import random

import pytest
from wireloom.operators.apis.nephio import LinkEnd
from wireloom.operators.wiring.decisions import devices
from wireloom.operators.wiring.decisions.ends import End, EndLocation, Place, port_for
from wireloom.operators.wiring.decisions.path_mtu import PathMtuSearch
from wireloom.operators.wiring.decisions.status import wired
from wireloom.operators.wiring.decisions.terms import Terms
from wireloom.operators.wiring.resources import Holder, Port, PortDetails, PortStatus, Probe

from wireloom import Condition, Metadata

HOLDER = Holder(kind="Link", namespace="default", name="l", uid="1")
FIXED, PREFERRED = Terms(14789, 9000), Terms(14789, 9500, unproven_mtu=1450)
OLD, BROKEN = "an agent with no details", "an agent with a probe error"


def findings(search, rounds, passes):
    """The MTU after each round, on a path where `passes` says whether a probe of some size returns."""
    found = []
    for _ in range(rounds):
        sizes = search.start_round()
        while sum(search.note_echo(size, search.round) for size in sizes if passes(size)):
            sizes = search.larger_sizes()
        found.append(search.mtu)
    return found


def up_to(most):
    return lambda size: size <= most


def test_a_sound_path_is_proven_by_its_first_probe_and_then_costs_one_a_round():
    search = PathMtuSearch(9500)
    assert findings(search, 1, up_to(9500)) == [9500]
    assert search.start_round() == {9500}


@pytest.mark.parametrize("most", [68, 1430, 1450, 8950, 9499])
def test_the_most_that_fits_is_found_exactly_and_no_step_on_the_way_is_reported(most):
    assert findings(PathMtuSearch(9500), 20, up_to(most)) == [None, None, *[most] * 18]


def test_lost_probes_show_only_when_they_last_and_a_cut_clears_at_once():
    search = PathMtuSearch(1450)
    assert findings(search, 7, up_to(0)) == [*[None] * 6, 0]
    assert findings(search, 1, up_to(1450)) == [1450]
    assert set(findings(search, 6, up_to(0)) + findings(search, 1, up_to(1450))) == {1450}
    assert findings(search, 8, up_to(0))[-1] == 0


def test_an_echo_of_long_ago_proves_nothing():
    search = PathMtuSearch(1450)
    findings(search, 10, up_to(0))
    search.note_echo(1450, 1)
    assert search.mtu == 0


@pytest.mark.parametrize("share", [0.05, 0.2, 0.4])
def test_a_path_that_passes_only_some_fragments_ceases_to_rise(share):
    chance = random.Random(1).random
    found = findings(PathMtuSearch(9500), 3600, lambda size: size <= 1450 or chance() < share)
    assert found[900:] == sorted(found[900:], reverse=True)


def test_a_host_returns_only_the_probes_that_are_meant_for_it():
    def route(near, far):
        return devices.route_of(14789, "192.0.2.1", Probe(near=near, far=far, mtu=1450))

    assert route("x/a", "y/b").tag == route("y/b", "x/a").far_tag != route("x/b", "x/a").far_tag
    assert route("x/a", "y/b").tag != route("x/a", "y/b").far_tag


def ends(*path_mtus, mtu, lag=0):
    """Ends that are up on two hosts. Each Port is `lag` generations ahead of its report."""
    both = []
    for host, path_mtu in zip(["h1", "h2"], path_mtus, strict=True):
        interface = LinkEnd(topology="lab", node_name=host, interface_name="e1")
        end = End(interface, EndLocation("mgmt", Place(host)), None)
        details = PortDetails(
            observed_generation=0 if path_mtu == OLD else 1,
            path_mtu=9500 if path_mtu == OLD else None if path_mtu == BROKEN else path_mtu,
            probe_error="of a fault" if path_mtu == BROKEN else "",
        )
        spec = port_for(end, end, HOLDER, 7, FIXED).model_copy(update={"mtu": mtu, "udp_port": 14789})
        status = PortStatus(state="Up", host=host, address="::1", observed_generation=1, details=details)
        port = Port(metadata=Metadata(name=host, generation=1 + lag), spec=spec, status=status)
        both.append(End(interface, end.where, port))
    return both


@pytest.mark.parametrize(
    ("path_mtus", "before", "after"),
    [
        ((9500, None), 1450, 9500),
        ((9500, 1430), 9500, 1430),
        ((None, None), 8950, 8950),
        ((0, 1450), 8950, 8950),
        ((9500, OLD), 9500, 1450),
    ],
)
def test_a_preferred_mtu_follows_the_lower_finding_and_stays_without_one(path_mtus, before, after):
    near, far = ends(*path_mtus, mtu=before, lag=1)
    assert (
        port_for(near, far, HOLDER, 7, PREFERRED).mtu
        == port_for(far, near, HOLDER, 7, PREFERRED).mtu
        == after
    )


@pytest.mark.parametrize(
    ("path_mtus", "reason", "text"),
    [
        ((9000, None), "Success", "UDP port 14789, MTU 9000"),
        ((None, None), "Wiring", "waits for a probe to pass between mgmt/h1 (::1) and mgmt/h2"),
        ((9000, 0), "Unreachable", "No frame passes both ways"),
        ((1430, 1430), "Unreachable", "but not those of MTU 9000: the most is 1430"),
        ((0, OLD), "Success", "Not proven: the agent on host h2 of cluster mgmt cannot probe"),
        ((BROKEN, 0), "Success", "host h1 of cluster mgmt cannot probe, as of a fault"),
    ],
)
def test_wired_follows_the_proof(path_mtus, reason, text):
    found = wired(ends(*path_mtus, mtu=9000), 7, FIXED, shown=None)
    assert (found.status, found.reason, text in found.message) == (reason == "Success", reason, True)


def test_a_wired_link_stays_so_while_its_agents_apply_a_change_but_not_through_a_cut():
    shown = Condition(type="Wired", status=True)
    assert wired(ends(1450, 1450, mtu=9000, lag=1), 7, FIXED, shown=shown).status
    assert not wired(ends(0, None, mtu=9000), 7, FIXED, shown=shown).status
