"""What cni-nanny gets wrong, on a real API server under the printed roles."""

from datetime import UTC, datetime, timedelta

import pytest
from support import forked
from support.api import NAMESPACE as NAMESPACE_KIND
from support.api import POD
from support.deployed import events, manifest
from support.installation import eventually
from wireloom.operators.bgp.decisions import names

from wireloom import ApiError
from wireloom.kube.client import KubeClient
from wireloom.reconcile.reader import CachedReader

from .racks import (
    CALICO,
    DISCOVERY,
    HOST_ENDPOINT,
    JOB,
    MANAGED,
    NAMESPACE,
    PEER,
    RESULT,
    VALUE,
    ZONE,
    discovery,
    end,
    found,
    jobs,
    node,
    peers,
    racks,
)

A, B, C = "10.0.1.1", "10.0.2.1", "10.0.3.1"


def test_from_a_label_to_peers(start):
    fleet, home = start(bgp_remote_as=65001, bgp_filters="out,in")
    fleet.settle()
    job = jobs(home)["r1"]
    pod = job["spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert job["metadata"]["name"] == "bgp-peer-discovery-r1"
    assert job["metadata"]["ownerReferences"][0]["uid"] == discovery(home)["metadata"]["uid"]
    assert (job["spec"]["activeDeadlineSeconds"], job["spec"]["ttlSecondsAfterFinished"]) == (300, 60)
    assert (pod["hostNetwork"], pod["nodeSelector"]) == (True, {ZONE: "r1"})
    assert container["securityContext"]["capabilities"]["add"] == ["NET_RAW"]
    assert " ".join(container["args"]) == (
        f"--node-topology-label {ZONE} --node-topology-value r1 --namespace cni-nanny --bgp-neighbor-count 1"
    )
    assert racks(home) == {"r1": False}

    found(home, "r1", A)
    end(home, job)
    fleet.assert_idempotent()
    spec = {"peerIP": A, "asNumber": 65001, "filters": ["out", "in"], "nodeSelector": f'{ZONE} == "r1"'}
    assert peers(home) == {f"bgp-peer-r1-{A}": spec}
    assert racks(home) == {"r1": True}


def test_odd_values_get_valid_names_and_none_holds_up_another(start):
    values = ["Rack_A", "rack-a", "RACK.A", "x" * 63]
    fleet, home = start(
        node("bare"), node("empty", ""), *(node(f"n{n}", one) for n, one in enumerate(values))
    )
    fleet.settle()
    home.patch_status(discovery(home), {"discovered_topology_values": {"": {"finalized": False}}})
    home.create(node("late", "Late_One"))
    fleet.settle()
    assert jobs(home).keys() == {*values, "Late_One"}
    adjusted = {message.split()[1]: message for message in events(home, "NameAdjusted")}
    assert adjusted.keys() == jobs(home).keys() - {"rack-a"}
    assert jobs(home)["Rack_A"]["metadata"]["name"] in adjusted["Rack_A"]
    found(home, names.result_name("Rack_A"), A, "2001:db8::1")
    fleet.settle()
    assert [spec["nodeSelector"] for spec in peers(home).values()] == [f'{ZONE} == "Rack_A"'] * 2
    assert racks(home)["Rack_A"]


def test_a_failed_job_says_why_and_is_retried_ever_later(start):
    fleet, home = start()
    fleet.settle()
    first = jobs(home)["r1"]
    spec = {"containers": [{"name": "discover", "image": "none"}]}
    pod = home.create(manifest(POD, "discover", NAMESPACE, labels={VALUE: "r1"}, spec=spec))
    state = {"waiting": {"reason": "ErrImagePull", "message": "no such image"}}
    container = {
        "name": "discover",
        "state": state,
        "ready": False,
        "restartCount": 0,
        "image": "",
        "imageID": "",
    }
    home.patch_status(pod, {"containerStatuses": [container]})
    fleet.settle()
    assert events(home, "DiscoveryStuck") == ["Rack r1: ErrImagePull: no such image"]

    end(home, first, "Failed", at=datetime.now(UTC) - timedelta(hours=1), reason="DeadlineExceeded")
    fleet.settle()
    second = jobs(home)["r1"]
    assert second["metadata"]["uid"] != first["metadata"]["uid"]
    assert "DeadlineExceeded" in events(home, "DiscoveryFailed")[0]

    end(home, second, "Failed", at=datetime.now(UTC) + timedelta(minutes=1), reason="BackoffLimitExceeded")
    fleet.settle()
    assert jobs(home)["r1"]["metadata"]["uid"] == second["metadata"]["uid"]
    assert jobs(home)["r1"]["spec"]["ttlSecondsAfterFinished"] == 20 + 60


def test_other_namespaces_have_no_say(start):
    fleet, home = start()
    home.create(manifest(NAMESPACE_KIND, "other", ""))
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "x", "image": "x"}]}}
    home.create(
        manifest(JOB, "bgp-peer-discovery-r1", "other", labels={VALUE: "r1"}, spec={"template": template})
    )
    found(home, "r1", A, namespace="other")
    fleet.settle()
    assert (list(jobs(home)), peers(home)) == (["r1"], {})


def test_too_few_or_bad_addresses_do_not_finalize(start):
    fleet, home = start(bgp_neighbor_count=2)
    found(home, "r1", A, A, '10.0.0.1" || all()', "0.0.0.0")
    fleet.settle()
    assert (list(peers(home)), racks(home), list(jobs(home))) == ([f"bgp-peer-r1-{A}"], {"r1": False}, ["r1"])
    assert "'0.0.0.0'" in events(home, "InvalidPeerAddress")[0]
    found(home, "r1", A, B)
    fleet.settle()
    assert racks(home) == {"r1": True}


@pytest.mark.parametrize("prune", [False, True])
def test_the_originals_peers_are_kept_and_repaired_and_others_are_not_touched(start, prune):
    fleet, home = start(bgp_remote_as=4200000000, bgp_prune_peers=prune)
    made = [
        home.create(
            manifest(
                PEER,
                f"bgp-peer-r1-{address}",
                "",
                labels=labels,
                spec={"peerIP": address, "asNumber": 1, "filters": ["x"]},
            )
        )
        for address, labels in ((A, MANAGED), (B, None), (C, MANAGED))
    ]
    found(home, "r1")
    fleet.settle()
    assert home.list(PEER) == made

    found(home, "r1", A, B)
    fleet.assert_idempotent()
    ours, theirs, *stale = home.list(PEER)
    assert (ours["metadata"]["uid"], ours["spec"]["asNumber"]) == (made[0]["metadata"]["uid"], 4200000000)
    assert ours["spec"]["filters"] == ["x"]
    assert (theirs, stale) == (made[1], [] if prune else made[2:])
    home.delete(ours)
    fleet.settle()
    assert f"bgp-peer-r1-{A}" in peers(home)


def test_a_result_that_is_written_by_hand_needs_no_job_until_the_rack_is_reset(start):
    fleet, home = start()
    found(home, "r1", A)
    fleet.settle()
    assert (racks(home), jobs(home)) == ({"r1": True}, {})
    seen = set()
    for _ in range(2):
        home.patch_status(discovery(home), {"discovered_topology_values": {"r1": {"finalized": False}}})
        fleet.settle()
        seen.add(jobs(home)["r1"]["metadata"]["uid"])
        assert racks(home) == {"r1": False}
        end(home, jobs(home)["r1"])  # with the same result as before
        fleet.settle()
        assert racks(home) == {"r1": True}
    assert len(seen) == 2


def test_a_lost_status_write_is_repeated_and_starts_no_job(start, monkeypatch):
    fleet, home = start()
    fleet.settle()
    found(home, "r1", B, A)
    job = end(home, jobs(home)["r1"])
    patch = KubeClient.patch

    def lose(self, kind, *args, **options):
        if kind.kind == DISCOVERY.kind:
            raise ApiError("etcd is away", code=500)
        return patch(self, kind, *args, **options)

    with monkeypatch.context() as patching:
        patching.setattr(KubeClient, "patch", lose)
        fleet.settle(check=False)
    assert (len(peers(home)), racks(home)) == (2, {"r1": False})
    fleet.settle()
    assert (racks(home), jobs(home)) == ({"r1": True}, {"r1": job})


def test_a_deleted_discovery_is_rebuilt_and_a_retired_rack_gets_no_job(start):
    fleet, home = start(node("n1", "r1"), node("n2", "r2"))
    found(home, "r1", A)
    fleet.settle()
    home.delete(discovery(home))
    fleet.settle()
    assert racks(home) == {"r1": True, "r2": False}
    home.delete(node("n2"))
    home.delete(jobs(home)["r2"])
    fleet.assert_idempotent()
    assert jobs(home) == {}


def test_another_label_in_the_spec_is_reported_and_moves_no_peer(start):
    fleet, home = start(node("n1", "r1"), node("n2", "r2"), node_topology_label=ZONE)
    home.create(manifest(DISCOVERY, "default", NAMESPACE, spec={"topology_label": "old"}))
    spec = {"peerIP": A, "asNumber": 65001, "nodeSelector": 'old == "r1"'}
    home.create(manifest(PEER, f"bgp-peer-r1-{A}", "", labels=MANAGED, spec=spec))
    found(home, "r1", A)
    fleet.settle()
    assert "spec.topology_label is old" in events(home, "LabelMismatch")[0]
    assert list(peers(home).values()) == [spec]
    assert jobs(home)["r2"]["spec"]["template"]["spec"]["nodeSelector"] == {ZONE: "r2"}


def test_a_cluster_without_calico_says_so_and_waits(start):
    fleet, home = start(calico=[])
    found(home, "r1", A)
    fleet.settle()
    assert "projectcalico.org/v3" in events(home, "CalicoApiMissing")[0]
    assert (racks(home), jobs(home)) == ({"r1": False}, {})
    for one in CALICO:
        home.create(one)
    eventually(lambda: fleet.settle() or racks(home)["r1"], timeout=90)
    assert list(peers(home)) == [f"bgp-peer-r1-{A}"]


def test_host_endpoints_follow_their_nodes_labels(start):
    fleet, home = start(node("n1", "r1", role="edge"), node("gone"), host_endpoint_interface="*")
    home.create(manifest(HOST_ENDPOINT, "no-node", "", spec={"node": "other"}))
    fleet.settle()
    home.patch(home.get(HOST_ENDPOINT, "n1"), {"metadata": {"labels": {"own": "yes"}}})
    home.patch(node("n1"), {"metadata": {"labels": {"role": None}}})
    home.delete(node("gone"))
    fleet.assert_idempotent()
    endpoint = home.get(HOST_ENDPOINT, "n1")
    assert endpoint["metadata"]["labels"] == {ZONE: "r1", "own": "yes"}
    assert endpoint["spec"] == {"node": "n1", "interfaceName": "*"}
    assert [(one["kind"], one.get("controller")) for one in endpoint["metadata"]["ownerReferences"]] == [
        ("Node", None)
    ]


def test_a_heartbeat_lists_no_nodes(start, monkeypatch):
    fleet, home = start(node("n1", "r1"), node("n2", "r2"))
    home.patch(node("n1"), {"metadata": {"annotations": {"projectcalico.org/IPv4Address": "10.0.1.9/16"}}})
    found(home, "r1", A, B)
    fleet.settle()
    home.patch(jobs(home)["r2"], {"metadata": {"annotations": {"any": "change"}}})
    fleet.settle()
    listed, select = [], CachedReader.select
    monkeypatch.setattr(
        CachedReader,
        "select",
        lambda self, kind, *args, **kw: listed.append(kind.kind) or select(self, kind, *args, **kw),
    )
    before = home.list(JOB), home.list(RESULT), discovery(home)
    for name in ("n1", "n2"):
        home.patch_status(node(name), {"nodeInfo": {"bootID": "1"}})
    fleet.settle()
    assert set(listed) == {"BGPPeer", "Pod"}
    assert (home.list(JOB), home.list(RESULT), discovery(home)) == before


@pytest.mark.parametrize(
    "flag",
    ["--bgp-remote-as=4294967296", "--traceroute-count=257", "--bgp-filters=a, b", "--bgp-neighbor-count=11"],
)
def test_a_bad_flag_is_refused_at_the_start(flag):
    done = forked.run("run", "bgp", flag)
    assert done.returncode == 2
    assert flag.partition("=")[0] in done.stderr
