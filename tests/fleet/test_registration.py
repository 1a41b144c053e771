"""Secrets become members, and stop being them."""

import pytest
from support.api import CONFIG_MAP, NAMESPACE, SECRET
from support.fleet import LEASES, argo_data, grant, kubeconfig, outlive, token_of, unnamed_fleet
from support.installation import eventually
from support.proxy import Proxy
from support.rig import requests_served, writes_served

from wireloom.fleet.registration.secret_finalizer import FINALIZER, MANAGED_BY

MULTICLUSTER = {"sigs.k8s.io/multicluster-runtime-kubeconfig": "true"}


@pytest.fixture
def fleet(installation):
    with unnamed_fleet(installation) as fleet:
        yield fleet


def identity(api):
    return api.get(NAMESPACE, "kube-system")["metadata"]["uid"]


def test_each_convention_registers_a_cluster(fleet, installation, start_rig):
    start_rig(clustername_configmap=False)
    edge1 = fleet.servers["edge1"]
    value = kubeconfig(edge1)
    fleet.secret("edge1-user-kubeconfig", {"value": value})
    fleet.secret("kubeconfig-old", {"value": value})
    for name, secret, data, labels in [
        ("plain", "plain-kubeconfig", {"value": value}, {"site": "a"}),
        ("capi", "capi-kubeconfig", {"value": value}, {"cluster.x-k8s.io/cluster-name": "capi"}),
        ("multi", "multi", {"kubeconfig": value}, MULTICLUSTER),
        ("argo", "cluster-1", argo_data(edge1, "argo"), {"argocd.argoproj.io/secret-type": "cluster"}),
    ]:
        fleet.secret(secret, data, labels=labels)
        installation.wait_ready(name)
        assert fleet.names() == {"mgmt", name}
        assert (fleet.member(name).labels, fleet.member(name).identity) == (
            labels,
            identity(installation["edge1"]),
        )
        fleet.home.delete(SECRET, secret)
        eventually(lambda secret=secret: not fleet.home.get(SECRET, secret))
    assert fleet.registry.rejections() == []
    assert "finalizers" not in fleet.metadata("edge1-user")
    assert fleet.called("edge1") is None


def test_a_malformed_rotation_keeps_the_member_and_its_caches(fleet, installation, start_rig):
    start_rig(members=["edge1"])
    fleet.rotate("edge1", "{not yaml")
    fleet.error("edge1", "edge1-kubeconfig")
    fleet.event("edge1-kubeconfig", "UnusableKubeconfig")
    assert "kube-system" in fleet.cached("edge1", "v1/Namespace")
    assert fleet.member("edge1").identity == identity(installation["edge1"])
    assert fleet.registry.rejections() == []

    fleet.rotate("edge1", kubeconfig(fleet.servers["edge1"], "admin2"))
    installation.wait_ready("edge1")


def test_rotating_to_another_cluster_rebuilds_the_caches(fleet, installation, start_rig):
    start_rig(members=["edge1"])
    fleet.rotate("edge1", kubeconfig(fleet.servers["edge2"]))

    def cached_uids():
        return {one["metadata"]["uid"] for one in installation.store.caches.objects("edge1", "v1/Namespace")}

    eventually(lambda: identity(installation["edge2"]) in cached_uids())
    assert identity(installation["edge1"]) not in cached_uids()


def test_the_older_of_two_secrets_keeps_a_name(fleet, installation, start_rig):
    outlive(fleet.add("twin", kubeconfig(fleet.servers["edge1"])))
    fleet.secret("twin", {"kubeconfig": kubeconfig(fleet.servers["edge2"])}, labels=MULTICLUSTER)
    start_rig()
    assert "twin-kubeconfig" in fleet.rejection("twin").error
    fleet.event("twin", "NameTaken")
    assert fleet.member("twin").identity == identity(installation["edge1"])

    fleet.remove("twin")
    fleet.member("twin", lambda member: member.identity == identity(installation["edge2"]))
    eventually(lambda: not fleet.registry.rejections())


def test_the_home_cluster_is_watched_once_and_its_own_secret_labels_it(fleet, start_rig):
    start_rig()
    fleet.add("hub", kubeconfig(fleet.servers["mgmt"]))
    fleet.add("mgmt", kubeconfig(fleet.servers["mgmt"]), labels={"role": "hub"})
    assert "same cluster as mgmt" in fleet.rejection("hub-kubeconfig").error
    assert fleet.member("mgmt", lambda member: member.labels == {"role": "hub"}).is_home
    assert fleet.names() == {"mgmt"}
    assert fleet.called("mgmt") is None


def test_the_home_clusters_identity_is_kept_current(fleet, start_rig):
    fleet.registry.register_home("mgmt", "that-of-an-earlier-cluster")
    start_rig()
    fleet.member("mgmt", lambda member: member.identity == identity(fleet.home))


@pytest.mark.system
def test_a_silent_cluster_delays_no_other_and_is_a_member(fleet, start_rig, monkeypatch):
    for limit in (
        "wireloom.fleet.registration.actions.PROBE_TIMEOUT",
        "wireloom.kube.http.http1.CONNECT_TIMEOUT",
    ):
        monkeypatch.setattr(limit, 15)  # for all that must happen during the first probe
    with Proxy(fleet.servers["edge2"].port) as proxy:
        proxy.freeze()
        outlive(fleet.add("silent", kubeconfig(fleet.servers["edge2"], port=proxy.port)))
        fleet.add("edge1", kubeconfig(fleet.servers["edge1"]))
        start_rig()
        fleet.member("edge1")
        assert "silent" not in fleet.names()  # its first probe has not even ended
        assert not fleet.is_synced()

        eventually(fleet.is_synced)
        assert fleet.member("silent").identity == ""
        proxy.thaw()
        fleet.member("silent", lambda member: member.identity)


def test_deleting_the_secret_of_a_dead_cluster_finishes_and_leaves_no_data(fleet, installation, start_rig):
    start_rig(removal_grace=0)
    with Proxy(fleet.servers["edge1"].port) as proxy:
        fleet.add("doomed", kubeconfig(fleet.servers["edge1"], port=proxy.port))
        installation.wait_ready("doomed")
    fleet.error("doomed", "cannot reach")
    assert identity(installation["edge1"]) in installation.redis_dump()

    fleet.remove("doomed")
    assert identity(installation["edge1"]) not in installation.redis_dump()

    def traces():
        keys = [line.split()[0] for line in installation.redis_dump().splitlines() if "doomed" in line]
        return [key for key in keys if ":departed" not in key]

    eventually(lambda: not traces())  # the Secret's own metadata leaves the home cluster's cache last


def test_teardown_sends_nothing_and_leaves_other_finalizers(fleet, installation, start_rig):
    start_rig()
    fleet.add("edge1", kubeconfig(fleet.servers["edge1"]), finalizers=["example.com/other"])
    eventually(lambda: fleet.called("edge1") == "edge1")
    assert fleet.metadata("edge1")["finalizers"] == ["example.com/other", FINALIZER]
    before = writes_served(installation["edge1"])

    fleet.home.delete(SECRET, "edge1-kubeconfig")
    eventually(lambda: fleet.metadata("edge1")["finalizers"] == ["example.com/other"])
    assert fleet.names() == {"mgmt"}
    assert writes_served(installation["edge1"]) == before


def test_a_secret_that_stops_qualifying_loses_its_cluster_and_our_marks(fleet, installation, start_rig):
    start_rig()
    fleet.secret("edge1", {"kubeconfig": kubeconfig(fleet.servers["edge1"])}, labels=MULTICLUSTER)
    installation.wait_ready("edge1")
    fleet.home.patch(SECRET, "edge1", {"metadata": {"labels": None}})
    eventually(lambda: not {"finalizers", "annotations"} & fleet.home.get(SECRET, "edge1")["metadata"].keys())
    assert fleet.names() == {"mgmt"}


def test_a_secret_that_another_installation_manages_is_left_alone(fleet, installation, start_rig):
    value = kubeconfig(fleet.servers["edge1"])
    before = fleet.add("edge1", value, annotations={MANAGED_BY: "other"})["metadata"]
    start_rig(members=["edge2"])
    installation.wait_ready("edge1")
    eventually(lambda: fleet.called("edge2"))
    assert fleet.metadata("edge2")["annotations"] == {MANAGED_BY: installation.name}
    assert (fleet.metadata("edge1"), fleet.called("edge1")) == (before, None)


def test_a_secret_that_may_not_be_patched_still_registers(fleet, installation, start_rig, tmp_path):
    reads = ["get", "list", "watch"]
    grant(
        fleet.home,
        ("", ["secrets", "namespaces", "nodes", "pods", "services"], reads),
        ("discovery.k8s.io", ["endpointslices"], reads),
        LEASES,
    )
    (tmp_path / "limited").write_text(kubeconfig(fleet.servers["mgmt"], "limited"))
    installation.register("edge1")
    installation.start("watcher", kubeconfig=tmp_path / "limited")
    assert "Forbidden" in fleet.member("edge1", lambda member: member.warnings).warnings[0]


def test_a_settled_fleet_causes_no_writes_also_after_a_restart(fleet, installation, start_rig):
    installation["edge2"].create(CONFIG_MAP, "clustername", namespace="default", data={"clusterName": "old"})
    rig = start_rig(members=["edge1", "edge2"])
    fleet.add("broken", "{")
    fleet.event("broken-kubeconfig", "UnusableKubeconfig")
    fleet.event("edge2-kubeconfig", "ClusterNameNotSet")
    eventually(lambda: fleet.called("edge1"))
    apis = [installation[name] for name in fleet.servers]

    def observed():
        return [writes_served(api) for api in apis], installation.store.locks.exchange().registry

    def looks():
        events = requests_served(fleet.home, ["GET"], ["events"])
        return events, requests_served(installation["edge1"], ["GET"], ["configmaps"])

    rig.stop_watcher()
    before, (events, names) = observed(), looks()
    rig.start_watcher()
    eventually(lambda: (now := looks())[0] >= events + 2 and now[1] > names, "every check to be made again")
    assert observed() == before


def test_registration_recovers_from_an_emptied_redis(fleet, installation, start_rig):
    start_rig(members=["edge1"])
    with installation.store.connection.commands() as redis:
        redis.unlink(*redis.keys(f"{installation.name}:*"))
    installation.register("edge2")
    installation.wait_ready("edge1", "edge2")
    eventually(fleet.is_synced)


def test_no_token_reaches_redis_or_the_log(fleet, installation):
    watcher = installation.start("watcher", log_level="debug")
    installation.register("edge1")
    fleet.secret(
        "argo",
        argo_data(fleet.servers["edge2"], "edge2"),
        labels={"argocd.argoproj.io/secret-type": "cluster"},
    )
    installation.wait_ready("edge1", "edge2")
    seen = installation.redis_dump() + watcher.output()
    assert "edge1-kubeconfig" in seen
    secrets = [token_of(server) for server in fleet.servers.values()]
    secrets += [value[:40] for secret in fleet.home.list(SECRET) for value in secret["data"].values()]
    assert [secret for secret in secrets if secret in seen] == []
