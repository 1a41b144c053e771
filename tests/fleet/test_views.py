"""Where wire-connector's caches went wrong, in tests named after our rules; then the views' other duties."""

from pathlib import Path

import pytest
from support.api import NAMESPACE, POD, WIDGET, Api, crd
from support.fleet import Fleet, Onlooker, grant, outlive
from support.installation import Installation, eventually

from wireloom import Views
from wireloom.fleet.views.indexes import ENDPOINT, NODE, SERVICE
from wireloom.local import LocalFleet

WIRED = {"annotations": {"nephio.org/wiring": "true"}}
DAEMON = {"labels": {"fn.kptgen.dev/controller": "wire-connector-daemon"}}
HELD = {"finalizers": ["example.com/hold"]}
UP = {
    "hostIP": "192.0.2.1",
    "podIP": "198.51.100.1",
    "podIPs": [{"ip": "198.51.100.1"}],
    "containerStatuses": [{"name": "main", "ready": True, "restartCount": 0, "image": "none", "imageID": ""}],
}


@pytest.fixture(scope="module")
def edges():
    """Only edge1 serves Endpoints."""
    with LocalFleet(["edge1", "edge2"]) as fleet:
        Api(fleet["edge1"]).install(crd(ENDPOINT))
        yield fleet


@pytest.fixture
def installation(servers_with_crds, edges, redis_server, tmp_path):
    with Installation([servers_with_crds["mgmt"], *edges], redis_server.url, tmp_path) as started:
        yield started


@pytest.fixture
def look(start_rig):
    return Onlooker(start_rig, members=["edge1", "edge2"])


@pytest.fixture
def edge1(installation):
    return installation["edge1"]


@pytest.fixture
def edge2(installation):
    return installation["edge2"]


def set_status(api, kind, name, **status):
    return api.patch(kind, name, {"status": status}, subresource="status")


def pod(api, name, metadata, *, up=True):
    spec = {
        "nodeName": "n1",
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "main", "image": "none"}],
    }
    created = api.create(POD, name, metadata=metadata, spec=spec)
    return set_status(api, POD, name, **UP) if up else created


def node_status(*addresses, ready="True"):
    listed = [{"type": "ExternalIP", "address": "203.0.113.9"}]
    listed += [{"type": "InternalIP", "address": address} for address in addresses]
    return {"addresses": listed, "conditions": [{"type": "Ready", "status": ready}]}


def label_topology(api, name=None, *, value=...):
    name = name or api.namespace
    labels = {"inv.nephio.org/topology": name if value is ... else value}
    return api.patch(NAMESPACE, name, {"metadata": {"labels": labels}})


def balancer(api):
    return api.create(SERVICE, "wirer-service", spec={"type": "LoadBalancer", "ports": [{"port": 9991}]})


def uid(obj):
    return obj["metadata"]["uid"]


def test_every_key_includes_the_cluster_and_hosts_are_apart_from_pods(look, edge1, edge2):
    kept, other = pod(edge1, "n1", WIRED), pod(edge2, "n1", WIRED)
    host = edge1.create(NODE, "n1", status=node_status("192.0.2.7"))
    space = edge1.namespace
    look.ask(lambda v: [v.pod("edge1", space, "n1"), v.pod("edge2", space, "n1"), v.host("edge1", "n1")])
    assert [one.uid for one in look.until(all)] == [uid(kept), uid(other), uid(host)]

    edge2.delete(POD, "n1")
    ours, _, stand_in = look.until(lambda found: found[1] is None)
    assert ours == Views.Pod(
        cluster="edge1",
        namespace=space,
        name="n1",
        uid=uid(kept),
        scheduled_on="n1",
        ready=True,
        host_name="n1",
        host_ip="192.0.2.1",
    )
    assert (stand_in.ready, stand_in.host_name, stand_in.host_ip) == (True, "n1", "192.0.2.7")


def test_only_the_owning_cluster_can_remove_a_topology(look, edge1, edge2):
    name = edge1.namespace
    label_topology(edge1)
    label_topology(edge2, value="another-name")
    assert look.ask(lambda v: v.topology(name)).present().rivals == ()

    edge2.delete(NAMESPACE, name)
    cached = look.rig.store.caches.objects
    eventually(
        lambda: any(
            one["metadata"]["name"] == name and "deletionTimestamp" in one["metadata"]
            for one in cached("edge2", "v1/Namespace")
        )
    )
    assert look.ask(lambda v: v.topology(name)).present().cluster == "edge1"
    label_topology(edge1, value=None)
    look.absent()


def test_a_topologys_owner_survives_restarts_and_a_rival_takes_over(look, installation, edge1, edge2):
    name = f"{edge1.namespace}-lab"
    outlive(edge2.create(NAMESPACE, name))
    edge1.create(NAMESPACE, name)
    label_topology(edge1, name)  # the younger is seen first, and its cluster's name sorts first
    assert look.ask(lambda v: v.topology(name)).present().cluster == "edge1"
    label_topology(edge2, name)
    clash = look.until(lambda topology: topology.rivals)
    assert (clash.cluster, clash.rivals) == ("edge2", ("edge1",))

    look.rig.stop_watcher()
    with installation.store.connection.commands() as redis:
        redis.unlink(*redis.keys(f"{installation.name}:*"))
    installation.store.queue.open_now()
    look.rig.start_watcher()
    installation.wait_ready("edge1", "edge2")
    assert look.ask(lambda v: v.topology(name)).present() == clash

    Fleet(installation).remove("edge2")
    assert look.until(lambda topology: topology.cluster == "edge1").rivals == ()


def test_an_entry_is_removed_by_the_object_that_produced_it(look, edge1):
    made = [(SERVICE, balancer(edge1)), (NODE, edge1.create(NODE, "n1")), (POD, pod(edge1, "d", DAEMON))]
    look.ask(lambda v: [v.service("edge1", edge1.namespace), v.node("edge1", "n1"), v.daemon("edge1", "n1")])
    look.until(all)
    look.rig.stop_watcher()
    for kind, obj in made:
        edge1.delete(kind, obj["metadata"]["name"])
    look.rig.start_watcher()
    look.until(lambda found: found == [None, None, None])


def test_an_object_that_stops_qualifying_is_removed(look, edge1):
    pod(edge1, "both", WIRED | DAEMON)
    look.ask(lambda v: (v.pod("edge1", edge1.namespace, "both"), v.daemon("edge1", "n1")))
    assert look.until(any)[1] is None  # a wired pod is no daemon

    edge1.patch(POD, "both", {"metadata": {"annotations": {"nephio.org/wiring": "True"}}})
    _, daemon = look.until(lambda found: found[0] is None and found[1])
    assert (daemon.ready, daemon.host_ip, daemon.address, daemon.port) == (
        True,
        "192.0.2.1",
        "198.51.100.1",
        9999,
    )
    edge1.patch(POD, "both", {"metadata": {"labels": None}})
    look.until(lambda found: found == (None, None))


def test_a_new_uid_is_a_change_and_a_removal_applies_only_to_its_uid(look, edge1):
    pod(edge1, "leaf", WIRED)
    old = look.ask(lambda v: v.pod("edge1", edge1.namespace, "leaf")).until(lambda one: one and one.ready)
    edge1.delete(POD, "leaf")
    new = pod(edge1, "leaf", WIRED)
    assert look.until(lambda one: one and one.ready and one.uid == uid(new)) != old

    departing = outlive(pod(edge1, "old", DAEMON))
    successor = pod(edge1, "new", DAEMON, up=False)
    eventually(lambda: "new" in Fleet(look.rig.installation).cached("edge1", "v1/Pod"))
    assert look.ask(lambda v: v.daemon("edge1", "n1")).present().uid == uid(departing)
    edge1.delete(POD, "old")
    starting = look.until(lambda daemon: daemon.uid == uid(successor))
    assert (starting.ready, starting.address) == (False, "")


def test_a_host_needs_readiness_and_an_address_of_a_chosen_family(look, edge1):
    edge1.create(NODE, "n1", status=node_status())
    look.ask(lambda v: [v.host("edge1", "n1"), v.node("edge1", "n1"), v.node("edge1", "n1", family="IPv6")])
    assert not any(one.ready for one in look.until(all))

    set_status(edge1, NODE, "n1", **node_status("192.0.2.7", "2001:db8::7"))
    found = look.until(lambda found: all(one.ready for one in found))
    assert [one.host_ip for one in found] == ["192.0.2.7", "192.0.2.7", "2001:db8::7"]

    set_status(edge1, NODE, "n1", **node_status("192.0.2.7", ready="Unknown"))
    look.until(lambda found: not any(one.ready for one in found))


def test_a_hostname_is_an_address_and_no_address_is_not_ready(look, edge1):
    balancer(edge1)
    assert not look.ask(lambda v: v.service("edge1", edge1.namespace)).present().ready
    for ingress in ({"hostname": "lb.example.com"}, {"ip": "192.0.2.9"}):
        set_status(edge1, SERVICE, "wirer-service", loadBalancer={"ingress": [ingress]})
        service = look.until(lambda service, ingress=ingress: service.address in ingress.values())
        assert (service.ready, service.port) == (True, 9991)


def test_the_cache_changes_first_and_then_notifies(look, edge1):
    pod(edge1, "leaf", WIRED)
    look.ask(lambda v: v.pod("edge1", edge1.namespace, "leaf")).until(lambda one: one and one.ready)
    look.rig.settle()
    look.answers.clear()
    edge1.delete(POD, "leaf")
    look.absent()
    assert set(look.answers) == {None}  # no run that the removal woke could still read the pod


def test_a_terminating_object_counts_as_gone(look, edge1):
    space, port = edge1.namespace, {"nodeName": "leaf", "interfaceName": "e1-1"}
    label_topology(edge1)
    pod(edge1, "leaf", WIRED | HELD)
    pod(edge1, "daemon", DAEMON | HELD)
    edge1.create(ENDPOINT, "port", metadata=HELD, spec=port)
    look.ask(
        lambda v: [
            v.pod("edge1", space, "leaf"),
            v.daemon("edge1", "n1"),
            v.endpoint("edge1", space, "leaf", "e1-1"),
            v.topology(space),
        ]
    ).until(all)
    for kind, name in [(POD, "leaf"), (POD, "daemon"), (ENDPOINT, "port"), (NAMESPACE, space)]:
        edge1.delete(kind, name)
    look.until(lambda found: not any(found))


def test_endpoints_are_found_by_port_and_a_cluster_without_the_crd_has_none(look, edge1):
    space = edge1.namespace
    edge1.create(ENDPOINT, "a-b-c", spec={"nodeName": "a-b", "interfaceName": "c"})
    edge1.create(ENDPOINT, "any-name", spec={"nodeName": "a", "interfaceName": "b-c"})
    look.ask(lambda v: [v.endpoint(cluster, space, "a", "b-c") for cluster in ("edge1", "edge2")])
    found, elsewhere = look.until(any)
    assert (found.name, found.claim, elsewhere) == ("any-name", None, None)
    set_status(edge1, ENDPOINT, "any-name", claimRef={"name": "link"})
    look.until(lambda found: found[0].claim == {"name": "link"})


def test_an_unsynced_cluster_holds_up_only_the_answer_that_there_is_none(
    start_rig, installation, edge1, edge2
):
    look, fleet = Onlooker(start_rig, members=["edge1"]), Fleet(installation)
    installation.register("edge2", user="limited")
    fleet.error("edge2", "Namespace")
    label_topology(edge1)
    assert look.ask(lambda v: v.topology(edge1.namespace)).present().cluster == "edge1"

    for question in (lambda v: v.node("edge2", "n1"), lambda v: v.topology("no-such")):
        assert look.ask(question).rig.settle()
        assert look.answers == []
    grant(edge2, ("", ["namespaces"], ["get", "list", "watch"]))
    look.absent()


def test_a_shared_cache_can_be_narrowed_or_switched_off(start_rig, installation, edge1):
    pod(edge1, "inside", WIRED)
    edge1.create(
        POD, "outside", namespace="default", spec={"containers": [{"name": "main", "image": "none"}]}
    )
    rules = [f"pods:namespaces={edge1.namespace}", "nodes:off"]
    look = Onlooker(start_rig, members=["edge1"], shared_cache=rules)
    assert look.ask(lambda v: v.pod("edge1", edge1.namespace, "inside")).present().ready
    assert '"outside"' not in installation.redis_dump()
    assert "v1/Node" not in installation.store.caches.ids("edge1")
    assert "--shared-cache" in look.ask(lambda v: v.node("edge1", "n1")).rig.errors()[0]


def test_an_operator_on_real_workers_follows_the_views_with_no_declaration(installation, home, edge2):
    def where():
        return home.get(WIDGET, "leaf")["metadata"].get("annotations", {}).get("where")

    home.widget("leaf")
    installation.register("edge2")
    installation.start_all(str(Path(__file__).parents[1] / "apps/fleet_where.py"))
    eventually(lambda: where() == "nowhere")
    label_topology(edge2)
    leaf = pod(edge2, "leaf", WIRED)
    eventually(lambda: where() == f"edge2/{uid(leaf)}")
