"""The handler on real API servers, beside the controllers. The test plays the kubelets and agents."""

from support.wiring.objects import LINK, UDP_PORT, condition, end, link
from wireloom.operators.wiring.app import app
from wireloom.operators.wiring.settings import Settings

from .test_links import Wiring

OWNER = {"apiVersion": "example.com/v1", "kind": "Lab", "name": "t", "uid": "1", "controller": True}


def held(interface, by):
    return f"default/{interface}: it is held by Link default/{by}"


def test_a_link_is_refused_an_interface_that_another_keeps_in_a_member(wireloom_fleet, admitted, refused):
    wiring = Wiring(wireloom_fleet(app(Settings()), members=["edge1"], webhooks=True), ["edge1"])
    home = wiring.home

    def patch(name, changes):
        home.patch(home.get(LINK, name, namespace="default"), changes)

    def rewire(name, *ends):
        patch(name, {"spec": {"endpoints": list(map(end, ends))}})

    with admitted():
        home.create(link("one", "a:e1", "b:e1"))  # before its Pods
        wiring.pod("a")
        wiring.pod("b", "h2", "edge1")
        wiring.wire("two", "a:e2", "b:e2")
    assert condition(home, "one").status

    with refused("default/no pod/e1: no Pod or host can have that name"):
        home.create(link("new", "a:e3", "no pod:e1"))
    with refused("must be a whole number"):
        patch("one", {"metadata": {"annotations": {UDP_PORT: "many"}}})
    with refused(held("b/e1", "one")):
        home.create(link("new", "a:e3", "b:e1"))

    with admitted():  # A controller's Link gets a status, which its owner can pass on.
        owned = link("owned", "a:e3", "b:e1")
        owned["metadata"]["ownerReferences"] = [OWNER]
        home.create(owned)
        wiring.fleet.settle()
        assert condition(home, "owned", "Ready").message == held("b/e1", "one")
        patch("owned", {"metadata": {"ownerReferences": None}, "spec": {"mtu": 1400}})
        home.delete(owned)

    with admitted(held("b/e2", "two")):
        rewire("one", "a:e1", "b:e2")
        rewire("two", "a:e2", "b:e1")
    wiring.settle()
    assert condition(home, "one").status
    assert condition(home, "two").status

    with admitted():  # No agent answers, so the Ports of both are still there.
        home.delete(home.get(LINK, "one", namespace="default"))
        rewire("two", "a:e2", "b:e4")
        home.create(link("new", "a:e1", "b:e1"))
