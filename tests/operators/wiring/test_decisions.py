from wireloom.operators.apis.nephio import LinkEnd
from wireloom.operators.wiring.decisions import devices, names
from wireloom.operators.wiring.decisions.ends import End, EndLocation, Place, port_for, unwired_port
from wireloom.operators.wiring.decisions.terms import Terms
from wireloom.operators.wiring.resources import Holder, Port, PortStatus

from wireloom import Metadata

HOLDER = Holder(kind="Link", namespace="default", name="l", uid="1")


def interface(node, topology="lab"):
    return LinkEnd(topology=topology, node_name=node, interface_name="e1")


def end(node, state=None, *, host="h1", built=True, address="192.0.2.1"):
    place = Place(host, node, node, "192.0.2.1")
    spec = unwired_port(interface(node), HOLDER, place, mtu=1450).model_copy(update={"built": built})
    status = state and PortStatus(state=state, host=host, pod_uid=node, address=address)
    port = state and Port(metadata=Metadata(name=node), spec=spec, status=status)
    return End(interface(node), EndLocation("mgmt", place), port)


def wanted(near, far):
    return port_for(near, far, HOLDER, 7, Terms(udp_port=14789, mtu=1450))


def test_names_that_join_alike_get_different_devices():
    one, other = interface("c", "a-b"), interface("b-c", "a")
    assert names.veth(one) != names.veth(other)
    assert len(names.veth(one)) == len(names.tunnel(one)) == 15


def test_a_late_refusal_does_not_bring_back_the_end_that_gave_way():
    assert not wanted(end("a", "Refused", built=False), end("b", "Refused")).built


def test_a_wire_on_one_host_needs_no_underlay():
    assert wanted(end("a", "Up", address=""), end("b", "Up", address="")).peer == names.veth(interface("b"))


def test_an_end_loses_its_carrier_when_the_far_port_has_gone():
    assert wanted(end("a"), end("b", host="h2")).peer == "192.0.2.1"
    assert wanted(end("a", "Up"), end("b", host="h2")).peer == ""


def test_a_port_joins_a_neighbour_only_if_that_wants_it_too():
    near, far = wanted(end("a"), end("b")), wanted(end("b"), end("a"))
    assert devices.neighbour(near, devices.wanted_veths([near, far])) == names.veth(far)
    far.peer = ""
    assert devices.neighbour(near, devices.wanted_veths([near, far])) == ""
