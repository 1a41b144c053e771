"""The controllers on real API servers, under their printed roles. The test plays the kubelets and agents."""

import pytest
import yaml
from support.api import NAMESPACE, POD, crd
from support.deployed import events, manifest, printed
from support.installation import eventually
from support.wiring.objects import (
    DEFINITION,
    DEVICE,
    ENDPOINT,
    HOST,
    LINK,
    PORT,
    PREFERRED_MTU,
    UDP_PORT,
    UPSTREAM,
    VNI_CLAIM,
    WIRING,
    condition,
    end,
    link,
    play_agent,
    unserved,
)
from wireloom.operators.wiring import listing
from wireloom.operators.wiring.app import app
from wireloom.operators.wiring.controllers import orphan
from wireloom.operators.wiring.decisions import validation
from wireloom.operators.wiring.settings import Settings

from wireloom import ApiError, Condition, Kind

MODEL = Kind("inv.nephio.org/v1alpha1", "NodeModel")
POOL = Kind("vxlan.resource.nephio.org/v1alpha1", "VXLANIndex")


class Wiring:
    def __init__(self, fleet, members):
        self.fleet, self.home = fleet, fleet.home
        self.clients = [fleet.home, *map(fleet.cluster, members)]

    def pod(self, name, host="h1", cluster="mgmt", annotations=WIRING, **metadata):
        client, containers = self.fleet.cluster(cluster), [{"name": "main", "image": "none"}]
        client.apply(manifest(HOST, host, ""))
        spec = {"nodeName": host, "containers": containers, "terminationGracePeriodSeconds": 0}
        return client.create(manifest(POD, name, annotations=annotations, spec=spec, **metadata))

    def ports(self):
        return [port for client in self.clients for port in client.list(PORT)]

    def port(self, node):
        [found] = (port for port in self.ports() if port["spec"]["nodeName"] == node)
        return found

    def vnis(self):
        return sorted(claim["spec"]["vni"] for claim in self.home.list(VNI_CLAIM))

    def settle(self, silent=()):
        """Until the agents, but for those on `silent` hosts, have nothing more to report."""
        self.fleet.settle()
        while sum(
            play_agent(client, port)
            for client in self.clients
            for port in client.list(PORT)
            if port["spec"]["host"] not in ("", *silent)
        ):
            self.fleet.settle()

    def wire(self, *arguments, **spec):
        created = self.home.create(link(*arguments, **spec))
        self.settle()
        return created


def lax_crds():
    """The upstream ones where they are at hand, and else ours with no rules or additions."""
    if files := sorted(UPSTREAM.glob("inv.nephio.org_*.yaml")):
        return [yaml.safe_load(file.read_text()) for file in files]
    [crd] = (
        yaml.safe_load(yaml.safe_dump(one))
        for one in printed("crds", "wiring")
        if one["spec"]["names"]["kind"] == "Link"
    )
    spec, status = (
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part]["properties"]
        for part in ("spec", "status")
    )
    del spec["endpoints"]["x-kubernetes-validations"], spec["endpoints"]["items"]["x-kubernetes-validations"]
    del status["vni"], status["mtu"], status["ends"]
    return [crd]


@pytest.fixture
def start(wireloom_fleet):
    def start(*members, crds=(), **settings):
        return Wiring(wireloom_fleet(app(Settings(**settings)), members=members, crds=crds), members)

    return start


@pytest.mark.system
def test_a_link_says_what_it_waits_for_until_it_is_wired_across_clusters(start):
    wiring = start("edge1")
    wiring.wire("l", "a:e1", "b:e1")
    assert "default/a/e1: no cluster has the topology default" in condition(wiring.home, "l", "Ready").message
    assert not wiring.vnis()

    wiring.pod("a")
    wiring.pod("b", "h1", "edge1")
    wiring.settle(silent=["h1"])
    assert (
        "default/b/e1 waits for the agent on host h1 of cluster edge1" in condition(wiring.home, "l").message
    )

    wiring.settle()
    [vni], status = wiring.vnis(), wiring.home.get(LINK, "l", namespace="default")["status"]
    assert condition(wiring.home, "l").status
    assert [port["spec"]["vni"] for port in wiring.ports()] == [vni, vni]  # though the hosts have one name
    assert (status["vni"], [one["cluster"] for one in status["ends"]]) == (vni, ["mgmt", "edge1"])
    wiring.fleet.assert_idempotent()


def test_a_new_link_costs_five_writes_and_shows_a_wait_only_if_its_agents_are_slow(start):
    def run(name):
        return wiring.fleet.reconcile(f"mgmt/default/{name}", controller="wiring-link")

    wiring = start()
    for name, host in ("a", "h1"), ("b", "h2"):
        ready = {"phase": "Running", "hostIP": f"192.0.2.{host[-1]}", "podIP": "10.0.0.1"}
        conditions = [{"type": "Ready", "status": "True"}]
        main = {"name": "main", "ready": True, "restartCount": 0, "image": "none", "imageID": ""}
        wiring.home.patch_status(
            wiring.pod(name, host), ready | {"conditions": conditions, "containerStatuses": [main]}
        )
    wiring.home.create(link("quick", "a:e1", "b:e1"))
    run("quick")
    for port in wiring.ports():
        play_agent(wiring.home, port)
    assert run("quick") is None
    assert condition(wiring.home, "quick").status
    assert [line.partition(" mgmt/")[0] for line in wiring.fleet._recording.writes] == [
        "patch Link",  # its finalizer
        "create VniClaim",
        "create Port",
        "create Port",
        "patch status of Link",
    ]

    wiring.home.create(link("slow", "a:e2", "b:e2"))
    assert run("slow").after == 2
    assert run("slow") is None
    assert "waits for the agent on host h1" in condition(wiring.home, "slow").message

    wiring.home.create(link("unplaced", "a:e3", "c:e3"))
    assert run("unplaced") is None
    assert "default/c/e3" in condition(wiring.home, "unplaced").message


@pytest.mark.system
def test_a_pod_that_goes_takes_the_far_carrier_and_one_that_returns_elsewhere_is_wired(start):
    wiring = start("edge1")
    wiring.pod("a")
    gone = wiring.pod("b")
    wiring.wire("l", "a:e1", "b:e1")
    vnis = wiring.vnis()
    wiring.home.delete(gone)
    wiring.settle()
    assert (wiring.port("a")["status"]["state"], wiring.port("b")["status"]["state"]) == ("Down", "Removed")
    assert condition(wiring.home, "l").message.startswith("default/b/e1 waits for a Pod or host")

    wiring.pod("b-5d8f7", "h2", "edge1", labels={"inv.nephio.org/node-name": "b"})
    wiring.settle()
    assert condition(wiring.home, "l").status
    assert (wiring.port("a")["spec"]["peer"], wiring.port("b")["spec"]["pod"]) == ("192.0.2.2", "b-5d8f7")
    assert wiring.vnis() == vnis


def test_only_pods_and_hosts_that_have_opted_in_are_reached(start):
    wiring = start()
    wiring.home.apply(manifest(NAMESPACE, "lab", "", labels={"inv.nephio.org/topology": "lab"}))
    pod = wiring.pod("a", namespace="lab", annotations={})
    wiring.wire("l", "lab/a:e1", "lab/h1:e1")
    assert [port["spec"]["host"] for port in wiring.ports()] == ["", ""]
    for obj in pod, wiring.home.get(HOST, "h1"):
        assert not any(port["spec"]["built"] for port in wiring.ports())
        wiring.home.patch(obj, {"metadata": {"annotations": WIRING}})
        wiring.settle()
    assert condition(wiring.home, "l").status


@pytest.mark.system
def test_a_pod_in_two_clusters_needs_its_topology_labelled(start):
    wiring = start("edge1")
    for cluster in "mgmt", "edge1":
        wiring.fleet.cluster(cluster).apply(manifest(NAMESPACE, "twice", ""))
        wiring.pod("a", cluster=cluster, namespace="twice")
    wiring.wire("l", "twice/a:e1", "twice/a:e2")
    assert "clusters edge1, mgmt each have that Pod" in condition(wiring.home, "l").message
    wiring.clients[1].apply(manifest(NAMESPACE, "twice", "", labels={"inv.nephio.org/topology": "twice"}))
    wiring.settle()
    assert len(wiring.clients[1].list(PORT)) == 2


@pytest.mark.system
def test_a_held_port_and_an_exhausted_pool_are_explained_and_keep_nothing(start):
    wiring = start(wiring_first_vni=7, wiring_last_vni=8)
    wiring.pod("a")
    first = wiring.wire("first", "a:e1", "a:e2")
    wiring.wire("rival", "a:e3", "a:e2")
    assert (
        condition(wiring.home, "rival", "Ready").message == "default/a/e2: it is held by Link default/first"
    )
    second = wiring.wire("second", "a:e4", "a:e5")
    wiring.wire("third", "a:e6", "a:e7")
    assert condition(wiring.home, "third", "Ready").message == "every VNI from 7 to 8 is taken"
    assert (wiring.vnis(), len(wiring.ports())) == ([7, 8], 4)

    for obj in first, second:
        wiring.home.delete(obj)
    wiring.settle()
    assert all(condition(wiring.home, name).status for name in ("rival", "third"))


def test_an_edit_moves_one_end_and_leaves_the_other(start):
    wiring = start()
    for name in "abc":
        wiring.pod(name)
    obj = wiring.wire("l", "a:e1", "b:e1")
    kept = wiring.port("a")["metadata"]["uid"]
    wiring.home.patch(obj, {"spec": {"endpoints": [end("a:e1"), end("c:e1")]}})
    wiring.settle()
    assert condition(wiring.home, "l").status
    assert sorted(port["spec"]["nodeName"] for port in wiring.ports()) == ["a", "c"]
    assert wiring.port("a")["metadata"]["uid"] == kept


@pytest.mark.system
@pytest.mark.parametrize("what_ends_it", ["the agent confirms", "the host vanishes", "the Pod vanishes"])
def test_the_vni_is_freed_only_when_both_ends_are_known_to_be_down(start, what_ends_it):
    wiring = start()
    wiring.pod("a")
    pod = wiring.pod("b", "h2")
    obj = wiring.wire("l", "a:e1", "b:e1")
    finalizers = ["wire.nephio.org/finalizer", "link.topo.nephio.org/finalizer"]
    wiring.home.delete(wiring.home.patch(obj, {"metadata": {"finalizers": finalizers}}))
    wiring.settle(silent=["h2"])
    assert condition(wiring.home, "l").message == "Unwiring: default/b/e1 waits for the agent on mgmt/h2"
    assert wiring.vnis()

    if what_ends_it == "the agent confirms":
        wiring.settle()
    else:
        wiring.home.delete(pod if "Pod" in what_ends_it else wiring.home.get(HOST, "h2"))
        wiring.settle(silent=["h2"])
    assert not (wiring.home.list(LINK) + wiring.vnis() + wiring.ports())


@pytest.mark.system
def test_a_link_that_is_forced_out_leaves_nothing(start):
    wiring = start()
    wiring.pod("a")
    obj = wiring.wire("l", "a:e1", "a:e2")
    wiring.home.delete(wiring.home.patch(obj, {"metadata": {"finalizers": None}}))
    wiring.settle()
    assert not (wiring.vnis() + wiring.ports())


@pytest.mark.system
def test_a_port_that_no_link_holds_is_removed(start, monkeypatch):
    monkeypatch.setattr(orphan, "GRACE_PERIOD", 0)
    wiring = start()
    wiring.pod("a")
    obj = wiring.wire("l", "a:e1", "a:e2")
    stale = wiring.ports()[0]
    wiring.home.delete(obj)
    wiring.settle()
    wiring.home.create(manifest(PORT, stale["metadata"]["name"], "", spec=stale["spec"]))
    wiring.wire("next", "a:e1", "a:e2")
    assert condition(wiring.home, "next").status


@pytest.mark.system
def test_an_unreachable_cluster_is_not_clean_and_does_not_keep_the_other_end_up(start):
    wiring = start("edge1")
    wiring.pod("a")
    wiring.pod("b", "h2", "edge1")
    obj = wiring.wire("l", "a:e1", "b:e1")
    with wiring.fleet.outage("edge1"):
        wiring.home.delete(obj)
        wiring.fleet.settle(check=False)
        assert [port["spec"]["built"] for port in wiring.home.list(PORT)] == [False]
        assert wiring.vnis()


def test_a_pods_change_runs_only_its_own_links_and_a_hosts_heartbeat_runs_none(start, monkeypatch):
    wiring, seen, error_in = start(), [], validation.error_in
    pod, _ = wiring.pod("a"), wiring.pod("b")
    for name in "ab":
        wiring.wire(name, f"{name}:e1", f"{name}:e2")
    monkeypatch.setattr(
        validation, "error_in", lambda spec: seen.append(spec.endpoints[0].node_name) or error_in(spec)
    )
    wiring.home.patch(pod, {"metadata": {"labels": {"changed": "yes"}}})
    wiring.settle()
    assert seen == ["a"]

    def report_host(ready, time):
        beat = {"type": "Ready", "status": ready, "lastHeartbeatTime": f"2030-01-01T{time}:00Z"}
        wiring.home.patch_status(wiring.home.get(HOST, "h1"), {"conditions": [beat]})
        wiring.settle()

    for time in "10:00", "10:05":
        report_host("True", time)
    assert seen == ["a"]
    report_host("Unknown", "10:05")
    assert condition(wiring.home, "b").reason == "HostNotReady"


def test_a_link_keeps_its_udp_port_and_a_bad_annotation_changes_nothing(start):
    wiring = start()
    wiring.pod("a")
    pod = wiring.pod("b", "h2")
    obj = wiring.wire("l", "a:e1", "b:e1", annotations={UDP_PORT: "4789"})
    before = wiring.ports()
    wiring.home.patch(obj, {"metadata": {"annotations": {UDP_PORT: None, PREFERRED_MTU: "9k"}}})
    wiring.settle()
    assert "must be a whole number from 68 to 65000, not '9k'" in condition(wiring.home, "l").message
    assert wiring.ports() == before

    wiring.home.patch(obj, {"metadata": {"annotations": None}})
    for host, udp_port in ("h1", 0), ("h3", 4789):
        wiring.home.delete(pod)
        pod = wiring.pod("b", host)
        wiring.settle()
        assert [port["spec"]["udpPort"] for port in wiring.ports()] == [udp_port, udp_port]


FLAWS = {
    ("a:e1", "a:e1"): "ends",
    ("a:e1", "a:sixteen-letters1"): "1 to 15",
    ("a:e1", "a:e/1"): "1 to 15",
    ("a:e1", "a:e%d"): "1 to 15",
    ("a:e1", "a:.."): "1 to 15",
    ("a:e1", "a:"): "1 to 15",
}


def test_our_crd_refuses_what_can_never_be_wired(start):
    home = start().home
    for ends, cause in FLAWS.items():
        with pytest.raises(ApiError, match=cause):
            home.create(link("l", *ends))
    with pytest.raises(ApiError, match="mac"):
        home.create(link("l", "a:e1", end("a:e2", mac="01:00:5e:00:00:01")))
    with pytest.raises(ApiError, match="mtu"):
        home.create(link("l", "a:e1", "a:e2", mtu=10))


@pytest.mark.system
def test_under_the_upstream_crds_those_are_explained_and_the_rest_is_wired(start):
    wiring = start(crds=lax_crds())
    wiring.pod("a")
    for number, (ends, cause) in enumerate({**FLAWS, ("a:e1", "A B/a:e1"): "namespace"}.items()):
        wiring.wire(f"l{number}", *ends)
        assert cause in condition(wiring.home, f"l{number}", "Ready").message
    assert not (wiring.vnis() + wiring.ports())
    wiring.wire("good", "a:e1", "a:e2")
    assert condition(wiring.home, "good").message.startswith(f"VNI {wiring.vnis()[0]}: wire-")
    wiring.fleet.assert_idempotent()


@pytest.mark.system
def test_a_nephio_node_gets_its_models_ports_and_links_claim_their_endpoints(start):
    wiring = start(crds=lax_crds())
    wiring.pod("leaf")
    wiring.pod("plain")
    spec = {"provider": "srlinux.nokia.com", "labels": {"rack": "1", "row": "1"}}
    node = wiring.home.create(manifest(DEVICE, "leaf", labels={"row": "2"}, spec=spec))
    wiring.wire("l", "leaf:e1-2", "plain:e1")
    assert (
        "no NodeModel network-system/srlinux" in Condition.of(wiring.home.list(DEVICE)[0], "EPReady").message
    )
    assert "Node leaf has no Endpoint" in condition(wiring.home, "l").message

    model = manifest(
        MODEL,
        "srlinux.nokia.com-ixrd3l",
        "network-system",
        spec={"interfaces": [{"name": "e1-1"}, {"name": "e1-2"}]},
    )
    published = UPSTREAM / "node_model-srlinux.nokia.com-ixrd3l.yaml"
    model = wiring.home.create(yaml.safe_load(published.read_text()) if published.exists() else model)
    wiring.settle()
    endpoint = wiring.home.get(ENDPOINT, "leaf-e1-2", namespace="default")
    assert Condition.of(wiring.home.list(DEVICE)[0], "EPReady").status
    assert len(wiring.home.list(ENDPOINT)) == len(model["spec"]["interfaces"])
    assert {"inv.nephio.org/interface-index": "1", "rack": "1", "row": "2"}.items() <= endpoint["metadata"][
        "labels"
    ].items()
    assert endpoint["status"]["claimRef"] == {
        "apiVersion": LINK.api_version,
        "kind": "Link",
        "namespace": "default",
        "name": "l",
    }
    wiring.fleet.assert_idempotent()

    wiring.home.delete(wiring.home.get(LINK, "l", namespace="default"))
    wiring.settle()
    assert not any(one.get("status", {}).get("claimRef") for one in wiring.home.list(ENDPOINT))
    wiring.home.patch_status(
        wiring.home.list(ENDPOINT)[0], {"claimRef": {"kind": "Other", "namespace": "x", "name": "y"}}
    )
    wiring.wire("late", "leaf:e1-1", "plain:e1")
    assert "held by Other x/y" in condition(wiring.home, "late").message

    wiring.home.delete(wiring.home.get(LINK, "late", namespace="default"))
    wiring.home.delete(node)
    wiring.settle()
    assert not (wiring.ports() + wiring.home.list(ENDPOINT) + wiring.home.list(DEVICE))


def test_a_vxlan_index_is_the_pool(start):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": POOL.group,
        "scope": "Namespaced",
        "names": {"kind": POOL.kind, "plural": "vxlanindexes"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    wiring = start(crds=[manifest(DEFINITION, f"vxlanindexes.{POOL.group}", "", spec=spec)])
    eventually(lambda: wiring.home.has(POOL))
    wiring.home.create(manifest(POOL, "wirer", "network-system", spec={"offset": 200, "maxEntryID": 201}))
    wiring.pod("a")
    wiring.wire("l", "a:e1", "a:e2")
    assert wiring.vnis() == [200]


def uids(objects):
    return {one["metadata"]["uid"] for one in objects}


@pytest.mark.parametrize("kind", [LINK, PORT, VNI_CLAIM], ids=lambda kind: kind.kind)
@pytest.mark.system
def test_an_invalid_object_stops_only_its_own_link_which_keeps_all_that_it_holds(start, kind):
    lax = crd(kind, scope="Namespaced" if kind == LINK else "Cluster")
    wiring = start(crds=[lax], wiring_first_vni=7, wiring_last_vni=8)
    home = wiring.home
    wiring.pod("a")
    spoilt = wiring.wire("spoilt", "a:e1", "a:e2")
    held, [vni] = uids(wiring.ports() + home.list(VNI_CLAIM)), wiring.vnis()
    [victim, *_] = home.list(kind)
    field = "clusters" if kind == VNI_CLAIM else "mtu"
    home.patch(victim, {"spec": {field: "typo"}})

    for number, name in enumerate(["other", "third"], 2):
        home.create(link(name, f"a:x{number}", f"a:y{number}"))
        wiring.fleet.settle(check=False)
    wiring.fleet.reconcile("mgmt/default/other", controller="wiring-link")  # as its timer would
    assert condition(home, "other", "Ready").status
    assert condition(home, "third", "Ready").message == "every VNI from 7 to 8 is taken"
    assert kind == LINK or f"spec.{field}" in events(home, "Blocked", "spoilt")[0]
    shown = {wire.name: wire for wire in listing.wires(home, ["default"])}
    assert (len(shown), shown["spoilt"].vni) == (3, vni)
    assert ("is invalid: spec.mtu" in shown["spoilt"].message) == (kind == LINK)

    home.delete(spoilt)
    wiring.fleet.settle(check=False)
    assert held <= uids(wiring.ports() + home.list(VNI_CLAIM))
    assert events(home, "CleanUpBlocked", "spoilt")

    home.patch(victim, {"spec": {field: victim["spec"].get(field)}})
    wiring.settle()
    assert not held & uids(wiring.ports() + home.list(VNI_CLAIM))
    assert condition(home, "third").status


def add_device(wiring):
    interfaces = {"interfaces": [{"name": "e1"}, {"name": "e2"}]}
    model = wiring.home.create(manifest(MODEL, "x.server.com-server1", "network-system", spec=interfaces))
    wiring.pod("server")
    wiring.home.create(manifest(DEVICE, "server", spec={"provider": "x.server.com"}))
    wiring.settle()
    assert len(wiring.ports()) == 2
    return model


def test_a_node_keeps_its_ports_and_says_so_when_its_model_is_invalid(start):
    wiring = start(crds=[crd(MODEL)])
    model, before = add_device(wiring), uids(wiring.ports())
    wiring.home.patch(model, {"spec": {"interfaces": [{"nmae": "e1"}]}})
    wiring.settle()
    assert "spec.interfaces[0].name" in Condition.of(wiring.home.list(DEVICE)[0], "EPReady").message
    assert uids(wiring.ports()) == before


@pytest.mark.system
def test_a_nodes_ports_stay_while_nodes_are_not_served(start):
    wiring = start()
    add_device(wiring)
    before = uids(wiring.ports())
    with unserved(wiring.home, DEVICE):
        wiring.fleet.settle(check=False)
        assert uids(wiring.ports()) == before


@pytest.mark.system
def test_a_link_keeps_its_far_end_and_its_vni_while_a_cluster_does_not_serve_ports(start):
    wiring = start("edge1")
    wiring.pod("a")
    wiring.pod("b", "h2", "edge1")
    wiring.wire("l", "a:e1", "b:e1")
    before = wiring.home.list(PORT) + wiring.home.list(VNI_CLAIM)
    with unserved(wiring.clients[1], PORT):
        wiring.fleet.settle(check=False)
        assert "cluster edge1 lacks the CRDs" in condition(wiring.home, "l").message
        assert wiring.home.list(PORT) + wiring.home.list(VNI_CLAIM) == before
