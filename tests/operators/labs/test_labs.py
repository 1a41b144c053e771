"""The operator on real API servers, under the printed roles. No Pod runs, and no Link is wired."""

import json

import pytest
from support import forked
from support.api import CONFIG_MAP, NAMESPACE, POD, SECRET
from support.deployed import manifest, printed, public
from support.wiring.objects import unserved
from wireloom.operators.labs.app import app
from wireloom.operators.labs.resources import (
    API_VERSION,
    ENDPOINT_SLICE,
    LINK,
    NETWORK_POLICY,
    SERVICE,
    SRLINUX,
    Lab,
    Placement,
)
from wireloom.operators.labs.settings import Settings
from wireloom.operators.srlinux.app import app as srlinux
from wireloom.operators.srlinux.settings import Settings as SrlinuxSettings

from wireloom import Condition, Kind

from .files import chain, lab, rendered, topology
from .test_placement import ONE_CPU, host

HOST = Kind("v1", "Node")
REGIONS = {"edge1": {"region": "eu"}, "edge2": {"region": "us"}}
two_members = pytest.mark.parametrize("labs", [REGIONS], indirect=True, ids=["two"])


class Labs:
    def __init__(self, fleet, members=("edge1", "edge2")):
        self.fleet, self.home = fleet, fleet.home
        self.clusters = {"mgmt": fleet.home} | {name: fleet.cluster(name) for name in members}

    def add_host(self, cluster, cpu, name="h"):
        made = self.clusters[cluster].create(host(name, cpu))
        self.clusters[cluster].patch(made, {"spec": {"taints": None}})  # which admission adds to a new one

    def apply(self, text, *, check=True, **options):
        self.home.apply(lab(text, **options), force=True)
        return self.settle(check=check)

    def settle(self, *, check=True):
        """A deletion is followed up by a timer, which `settle` does not wait for."""
        for _ in range(2):
            self.fleet.settle(timeout=600, check=check)
            before = self.home.list(Lab)
            for one in before if check else ():
                self.fleet.reconcile(
                    f"mgmt/{one.metadata.namespace}/{one.metadata.name}", controller="lab-topology"
                )
            if self.home.list(Lab) == before:
                break
        return self.home.get(Lab, "t", namespace="default")

    def pods(self):
        """Each name's cluster."""
        return {
            pod["metadata"]["name"]: cluster
            for cluster, client in self.clusters.items()
            for pod in client.list(POD, namespace="clab-t")
        }

    def versions(self):
        objects = [
            *self.home.list(LINK),
            *(
                obj
                for client in self.clusters.values()
                for kind in (POD, SRLINUX, CONFIG_MAP, SECRET)
                for obj in client.list(kind, labels="labs.wireloom.io/lab")
            ),
        ]
        return {
            f"{obj['kind']}/{obj['metadata']['name']}": (
                obj["metadata"]["uid"],
                obj["metadata"]["resourceVersion"],
            )
            for obj in objects
        }


@pytest.fixture
def labs(wireloom_fleet, request):
    members = getattr(request, "param", {"edge1": {}})
    apps = app(Settings()), srlinux(SrlinuxSettings())
    return Labs(wireloom_fleet(*apps, members=members, crds=printed("crds", "wiring")), members)


def test_an_api_server_accepts_the_samples_as_they_render(labs):
    for sample, nodes, links in ("frr01", 6, 6), ("clos01.clab.yml", 5, 4), ("srl02", 2, 1):
        documents = printed("lab", "render", public(f"containerlab/{sample}"))
        kinds = [labs.home.create(document)["kind"] for document in documents]
        assert (kinds.count("Pod") + kinds.count("Srlinux"), kinds.count("Link")) == (nodes, links)


@pytest.mark.system
@two_members
def test_a_lab_waits_for_room_spreads_stays_put_and_goes_without_a_trace(labs):
    text = topology("a b c d E_5", *chain([*"abcd", "E_5"]), kinds=ONE_CPU)
    labs.add_host("edge1", 3)
    assert labs.apply(text).readiness.reason == "NoRoom"
    assert not labs.versions()

    labs.add_host("edge2", 2)
    status = labs.settle().status
    assert [node.cluster for node in status.nodes] == ["edge1"] * 3 + ["edge2"] * 2
    assert labs.pods() == {node.pod: node.cluster for node in status.nodes}
    assert [link.endpoints for link in status.links][:2] == [["a:east", "b:west"], ["b:east", "c:west"]]
    assert (status.ready_nodes, status.wired_links, len(labs.home.list(LINK))) == ("0/5", "0/4", 4)

    before = labs.pods()
    labs.add_host("edge2", 100, "roomy")
    labs.clusters["edge1"].delete(labs.clusters["edge1"].get(POD, "a", namespace="clab-t"))
    labs.settle()
    assert labs.pods() == before
    labs.fleet.assert_idempotent()

    labs.home.delete(labs.home.get(Lab, "t", namespace="default"))
    assert labs.settle() is None
    assert not labs.versions()
    for name in "edge1", "edge2":
        assert labs.clusters[name].get(NAMESPACE, "clab-t")["status"]["phase"] == "Terminating"


@pytest.mark.system
def test_an_edit_changes_only_what_differs_and_a_bad_one_nothing(labs):
    def edit(nodes, *links, **files):
        before = labs.versions()
        result = labs.apply(topology(nodes, *links), files=files)
        after = labs.versions()
        changed = {name for name in before | after if before.get(name) != after.get(name)}
        replaced = {name for name in changed if before.get(name, "-")[0] != after.get(name, "-")[0]}
        return result, *(
            {name.rsplit("-", 1)[0] if "Link" in name else name for name in names}
            for names in (replaced, changed - replaced)
        )

    labs.add_host("edge1", 8)
    nodes = {
        "a": {"binds": ["a:/a"], "labels": {"tier": "1", "note": "two words"}},
        "b": {},
        "c": {},
        "s": {"kind": "srl", "startup-config": "s"},
    }
    links = ["a:e1 b:e1", "b:e2 c:e1"]
    edit(nodes, *links, a="1", s="set / a")
    marks = labs.clusters["edge1"].get(POD, "s", namespace="clab-t")["metadata"]["annotations"]
    assert marks["nephio.org/wiring"] == "true"

    assert edit(dict(reversed(nodes.items())), "c:e1 b:e2", links[0], a="1", s="set / a")[1:] == (
        set(),
        set(),
    )
    assert edit(nodes, *links, a="2", s="set / a")[1:] == ({"Pod/a", "ConfigMap/a-config"}, set())
    assert edit(nodes, *links, a="2", s="set / b")[1:] == (
        {"Pod/s", "Srlinux/s", "ConfigMap/s-config"},
        set(),
    )

    del nodes["c"], nodes["a"]["labels"]["tier"]
    links = [{"endpoints": ["a:e1", "b:e1"], "mtu": 1400}, "b:e2 s:e1-1"]
    assert edit(nodes, *links, a="2", s="set / b")[1:] == (
        {"Pod/c", "Link/t-b-c", "Link/t-b-s", "ConfigMap/s-defaults"},
        {"Pod/a", "Link/t-a-b", "Srlinux/s"},
    )
    marks = labs.clusters["edge1"].get(POD, "a", namespace="clab-t")["metadata"]
    assert ("tier" in marks["labels"], marks["annotations"]["note"]) == (False, "two words")

    result, *changes = edit(nodes, "a:e1 nobody:e1", a="2", s="set / b")
    assert (result.readiness.reason, changes) == ("Invalid", [set(), set()])
    assert "topology.links[0].endpoints[1]: there is no node nobody" in result.readiness.message


@pytest.mark.system
@two_members
def test_selectors_move_nodes_as_does_a_cluster_that_leaves_but_an_outage_does_not(labs):
    text = topology("leaf1 leaf2 spine")
    labs.add_host("edge1", 8)
    labs.add_host("edge2", 4)
    assert "spec.clusterSelector: " in labs.apply(text, cluster_selector="a=(").readiness.message
    assert (
        "no registered cluster matches" in labs.apply(text, cluster_selector="region=mars").readiness.message
    )
    labs.apply(text, cluster_selector="region=us")
    assert set(labs.pods().values()) == {"edge2"}
    before = labs.versions()
    assert labs.apply(text, cluster_selector="region=su").readiness.reason == "NoRoom"
    assert labs.versions() == before
    labs.apply(text, placements=[Placement(nodes="leaf*", cluster_selector="region=eu")])
    assert labs.pods() == {"leaf1": "edge1", "leaf2": "edge1", "spine": "edge2"}

    with labs.fleet.outage("edge2"):
        labs.clusters["edge1"].delete(labs.clusters["edge1"].get(POD, "leaf1", namespace="clab-t"))
        status = labs.settle(check=False).status
        assert labs.clusters["edge1"].get(POD, "leaf1", namespace="clab-t")
        assert (status.nodes[2].cluster, status.nodes[2].state) == ("edge2", "Unreachable")

    labs.home.delete(labs.home.get(SECRET, "edge2-kubeconfig", namespace="wireloom"))
    labs.settle()
    assert labs.clusters["edge1"].get(POD, "spine", namespace="clab-t")
    labs.fleet.register("edge2")
    assert labs.settle().status.clusters == ["edge1"]
    assert not labs.clusters["edge2"].list(POD)


@pytest.mark.system
@pytest.mark.parametrize("selector", ["the Lab's", "--lab-clusters"])
def test_a_cluster_that_loses_its_label_keeps_its_nodes_and_gets_no_new_pod(wireloom_fleet, selector):
    chosen = {"labs": "yes"}
    own, flag = ("labs=yes", "") if selector == "the Lab's" else ("", "labs=yes")
    members = dict.fromkeys(["edge1", "edge2"], chosen)
    apps = app(Settings(lab_clusters=flag)), srlinux(SrlinuxSettings())
    labs = Labs(wireloom_fleet(*apps, members=members, crds=printed("crds", "wiring")))
    labs.add_host("edge1", 8)
    labs.add_host("edge2", 4)
    labs.apply(topology("a b", "a:e1 b:e1"), cluster_selector=own)
    before = labs.versions()
    for labels in {}, chosen, {}:
        labs.fleet.register("edge1", labels=labels)
        labs.settle()
        assert labs.versions() == before

    labs.clusters["edge1"].delete(labs.clusters["edge1"].get(POD, "b", namespace="clab-t"))
    labs.apply(topology("a b c", "a:e1 b:e1"), cluster_selector=own)
    assert labs.pods() == {"a": "edge1", "b": "edge2", "c": "edge2"}


@pytest.mark.system
def test_home_takes_nodes_only_while_it_is_alone_and_keeps_those(wireloom_fleet):
    apps = app(Settings()), srlinux(SrlinuxSettings())
    labs = Labs(wireloom_fleet(*apps, crds=printed("crds", "wiring")), members=())
    labs.add_host("mgmt", 100)
    labs.apply(topology("a"))
    assert labs.pods() == {"a": "mgmt"}

    labs.clusters["edge1"] = labs.fleet.register("edge1")
    assert labs.apply(topology("a b")).readiness.reason == "NoRoom"
    labs.add_host("edge1", 1)
    labs.apply(topology("a b"), cluster_selector="!retired")
    assert labs.pods() == {"a": "mgmt", "b": "edge1"}
    pinned = labs.apply(topology("a b c"), placements=[Placement(nodes="c", cluster="mgmt")])
    assert pinned.readiness.message == "c may go to mgmt, which the operator's --lab-clusters must select"


@pytest.mark.system
def test_a_secret_follows_its_nodes_values(labs):
    def values():
        [pod], [secret] = client.list(POD), client.list(SECRET, namespace="clab-t")
        assert pod["spec"]["containers"][0]["envFrom"] == [
            {"secretRef": {"name": secret["metadata"]["name"]}}
        ]
        return pod["metadata"]["uid"], secret["data"]

    labs.add_host("edge1", 8)
    client, text = labs.clusters["edge1"], topology({"a": {"env": {"A": "$V"}}})
    labs.apply(text, variables={"V": "1"})
    first = values()
    client.delete(client.list(SECRET, namespace="clab-t")[0])
    labs.settle()
    assert values() == first
    labs.apply(text, variables={"V": "2"})
    assert (values()[0] != first[0], values()[1]) == (True, {"A": "Mg=="})
    labs.apply(text.replace("$V", "2"))
    [container] = client.list(POD)[0]["spec"]["containers"]
    assert ("envFrom" in container, client.list(SECRET, namespace="clab-t")) == (False, [])
    labs.fleet.assert_idempotent()


@pytest.mark.system
def test_a_scheduled_pod_is_replaced_only_by_an_edit_even_after_an_outage(labs):
    labs.add_host("edge1", 8)
    client = labs.clusters["edge1"]
    labs.apply(topology("a"))
    labs.apply(topology("a b"))
    [pod, _] = client.list(POD)
    client.delete(pod)
    marks = {name: pod["metadata"][name] for name in ("labels", "annotations")}
    client.create(manifest(POD, "a", "clab-t", **marks, spec=pod["spec"] | {"nodeName": "h"}))
    labs.settle()
    as_another_release_read_it = {"metadata": {"annotations": {"labs.wireloom.io/digest": "other"}}}
    pod = client.patch(client.get(POD, "a", namespace="clab-t"), as_another_release_read_it)
    with labs.fleet.outage("edge1"):
        assert labs.settle(check=False).status.nodes[0].state == "Unreachable"
    labs.settle()
    assert client.get(POD, "a", namespace="clab-t") == pod
    labs.apply(topology("a"))
    assert client.get(POD, "a", namespace="clab-t")["metadata"]["uid"] != pod["metadata"]["uid"]


@pytest.mark.system
@two_members
def test_names_and_ports_follow_the_nodes_and_cross_only_joined_pod_networks(labs):
    def served(cluster):
        found = labs.clusters[cluster].list(SERVICE)
        slices = labs.clusters[cluster].list(ENDPOINT_SLICE)
        remote = {one["metadata"]["name"]: one["endpoints"][0]["addresses"][0] for one in slices}
        return {one["metadata"]["name"]: remote.get(one["metadata"]["name"], "here") for one in found}

    def give_b(address):
        client = labs.clusters["edge2"]
        client.patch_status(client.get(POD, "b", namespace="clab-t"), {"podIP": address, "podIPs": None})
        return labs.settle()

    labs.add_host("edge1", 8)
    labs.add_host("edge2", 4)
    apart = [Placement(nodes="b", cluster="edge2"), Placement(nodes="*", cluster="edge1")]
    labs.apply(topology({"a": {"ports": ["8080:80"]}, "b": None}), placements=apart)
    [warning] = (result := give_b("10.2.0.5")).status.warnings
    assert "do not resolve between the clusters edge1, edge2" in warning
    assert served("edge1") == dict.fromkeys(["a", "clab-t-a", "ports--a"], "here")
    assert result.status.nodes[0].ports[0].endswith(":8080->80/tcp")

    before = labs.versions()
    for name in "edge1", "edge2":
        labs.fleet.register(name, labels={"labs.wireloom.io/pod-network": "flat"})
    assert labs.apply(topology("a b"), placements=apart).status.warnings == []
    assert served("edge1") == {"a": "here", "clab-t-a": "here", "b": "10.2.0.5", "clab-t-b": "10.2.0.5"}
    assert labs.versions() == before
    client = labs.clusters["edge1"]
    as_kubectl_exposes_it = {"labels": client.get(POD, "a", namespace="clab-t")["metadata"]["labels"]}
    client.create(manifest(SERVICE, "mine", "clab-t", **as_kubectl_exposes_it, spec={"clusterIP": "None"}))
    give_b("10.2.0.6")
    assert served("edge1").items() >= {"b": "10.2.0.6", "mine": "here"}.items()

    [link] = labs.apply(topology("a b", "a:e1 b:e1"), placements=apart).status.links
    wired = Condition(type="Wired", status=True, reason="Success")
    labs.home.patch_status(
        labs.home.get(LINK, link.name, namespace="default"), {"mtu": 1450}, conditions=[wired]
    )
    assert "the MTU of 1 of its links is as low as 1450" in labs.settle().status.warnings[0]
    labs.fleet.assert_idempotent()


@pytest.mark.system
def test_a_pools_lab_admits_only_its_own_nodes(labs):
    labs.add_host("edge1", 8)
    client, pooled = labs.clusters["edge1"], lab(topology({"a": {"ports": ["80"]}}), "pooled")
    owner = {
        "apiVersion": "netcon.janog.gr.jp/v1alpha1",
        "kind": "ProblemEnvironment",
        "name": "p",
        "uid": "1",
    }
    pooled.metadata.owner_references = [owner]
    labs.home.create(pooled)
    labs.apply(topology("a"))
    assert {one["spec"]["type"] for one in client.list(SERVICE)} == {"ClusterIP"}
    [policy] = client.list(NETWORK_POLICY)
    own_nodes_only = {
        "podSelector": {},
        "policyTypes": ["Ingress"],
        "ingress": [{"from": [{"podSelector": {}}]}],
    }
    assert (policy["metadata"]["namespace"], policy["spec"]) == ("clab-pooled", own_nodes_only)
    for undo in lambda: client.patch(policy, {"spec": {"ingress": [{}]}}), lambda: client.delete(policy):
        undo()
        labs.fleet.settle()
        assert [one["spec"] for one in client.list(NETWORK_POLICY)] == [own_nodes_only]


@pytest.mark.system
def test_an_srlinux_pod_stays_while_its_kind_is_not_served(labs):
    labs.add_host("edge1", 8)
    labs.apply(topology({"s": {"kind": "srl"}}))
    client = labs.clusters["edge1"]
    [pod] = client.list(POD)
    with unserved(client, SRLINUX):
        labs.settle(check=False)
        assert client.list(POD) == [pod]


@pytest.mark.system
def test_an_invalid_lab_is_listed_keeps_its_nodes_and_holds_up_no_other(labs):
    def command(*words):
        return forked.run("lab", *words, f"--kubeconfig={labs.fleet.kubeconfig()}")

    labs.add_host("edge1", 8)
    labs.apply(topology("a"))
    before, plain = labs.versions(), Kind(API_VERSION, "Lab")
    labs.home.patch(labs.home.list(plain)[0], {"spec": {"placements": [{"nodes": "a"}]}})
    labs.fleet.settle(check=False)
    labs.home.apply(lab(topology("a"), "other"))
    rows = {row["name"]: row["message"] for row in json.loads(command("list", "-o", "json").stdout)}
    assert (rows.keys(), "spec.placements[0]" in rows["t"]) == ({"other", "t"}, True)

    refused = command("destroy", "--all")
    assert (refused.returncode, "Lab default/t is invalid" in refused.stderr) == (1, True)
    labs.fleet.settle(check=False)
    assert ([one["metadata"]["name"] for one in labs.home.list(plain)], labs.versions()) == (["t"], before)


def test_a_name_in_wide_characters_keeps_the_columns_aligned_and_is_readable_in_json(labs):
    labs.add_host("edge1", 4)
    labs.apply(topology("東京 abcd"))
    inspect = "lab", "inspect", "--name=t", f"--kubeconfig={labs.fleet.kubeconfig()}"
    heading, *rows = forked.run(*inspect).stdout.splitlines()
    assert heading.startswith("NAME   KIND")
    assert sorted(row.partition("linux")[0] for row in rows) == ["abcd   ", "東京   "]
    assert '"name": "東京"' in forked.run(*inspect, "-o", "json").stdout


@pytest.mark.system
@two_members
def test_a_pod_that_no_host_takes_moves_on(labs):
    labs.add_host("edge1", 8)
    labs.add_host("edge2", 4)
    labs.apply(topology("a b"))
    stuck = {"type": "PodScheduled", "status": "False", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    client = labs.clusters["edge1"]
    client.patch_status(client.get(POD, "b", namespace="clab-t"), {"conditions": [stuck]})
    labs.settle()
    assert labs.pods() == {"a": "edge1", "b": "edge2"}


@pytest.mark.system
def test_someone_elses_namespace_is_left_alone_and_namesakes_stay_apart(labs):
    labs.add_host("edge1", 8)
    client = labs.clusters["edge1"]
    client.create(manifest(NAMESPACE, "clab-t", None))
    labs.home.apply(lab(topology("a"), namespace="wireloom"))
    theirs = labs.home.create(
        next(one for one in rendered(topology("x", "x:e1 x:e2")).values() if one["kind"] == "Link")
    )
    refused = labs.apply(topology("a", "a:e1 a:e2"), check=False)
    assert "clab-t in cluster edge1 is not this lab's" in refused.readiness.message
    assert labs.home.list(LINK) == [theirs]

    labs.home.delete(labs.home.get(Lab, "t", namespace="default"))
    assert labs.settle() is None
    assert client.get(NAMESPACE, "clab-t")["status"]["phase"] == "Active"
    [pod] = client.list(POD)
    assert pod["metadata"]["namespace"] == labs.home.get(Lab, "t", namespace="wireloom").status.namespace
