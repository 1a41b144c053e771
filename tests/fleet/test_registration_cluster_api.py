"""Labels and pauses come from Cluster API's Cluster, where it may be read."""

import pytest
from support.api import SECRET, Api, crd
from support.fleet import LEASES, Fleet, grant, kubeconfig
from support.installation import Installation, eventually
from support.kube.fault_proxy import ALWAYS, FaultProxy
from support.kube.mock import status

from wireloom import Forbidden, Kind
from wireloom.fleet.connections import Connections
from wireloom.local import ApiServer

CLUSTER = Kind("cluster.x-k8s.io/v1beta2", "Cluster")


@pytest.fixture(scope="module")
def management(servers):
    with ApiServer(servers.etcd, "mgmt") as server:
        Api(server).install(crd(CLUSTER))
        yield server


@pytest.fixture
def installation(management, servers, redis_server, tmp_path):
    with Installation({"mgmt": management, "edge1": servers["edge1"]}, redis_server.url, tmp_path) as one:
        one.options["clustername_configmap"] = False
        one["mgmt"].create(CLUSTER, "edge1", metadata={"labels": {"env": "prod"}}, spec={"paused": True})
        one.register("edge1", labels={"cluster.x-k8s.io/cluster-name": "edge1"})
        yield one


def test_labels_and_the_pause_follow_the_cluster(installation):
    fleet, name = Fleet(installation), f"{installation.namespace}.edge1"
    installation.start("watcher", qualify_names=True)
    first_sight = fleet.member(name)
    assert first_sight.paused
    assert first_sight.labels == {"env": "prod", "cluster.x-k8s.io/cluster-name": "edge1"}

    fleet.home.patch(CLUSTER, "edge1", {"metadata": {"labels": {"env": "test"}}, "spec": {"paused": False}})
    fleet.member(name, lambda member: member.labels["env"] == "test" and not member.paused)


def test_a_forbidden_cluster_does_not_hold_up_registration(installation, management, tmp_path):
    fleet = Fleet(installation)
    grant(fleet.home, ("", ["secrets"], ["get", "list", "watch", "patch"]), LEASES)
    (tmp_path / "limited").write_text(kubeconfig(management, "limited"))
    installation.start("watcher", kubeconfig=tmp_path / "limited")
    assert not fleet.member("edge1").paused
    eventually(fleet.is_synced)
    assert fleet.home.get(SECRET, "edge1-kubeconfig")["metadata"]["finalizers"]


def test_labels_that_may_not_be_read_are_unknown_to_the_live_check(installation, management, tmp_path):
    installation.start("watcher")
    member = Fleet(installation).member("edge1")
    assert Connections(installation.settings()).labels_now(member)["env"] == "prod"
    grant(installation["mgmt"], ("", ["secrets"], ["get", "list"]))
    (tmp_path / "limited").write_text(kubeconfig(management, "limited"))
    limited = Connections(installation.settings(kubeconfig=str(tmp_path / "limited")))

    def is_refused_the_cluster():
        with pytest.raises(Forbidden) as raised:
            limited.labels_now(member)
        return "cluster.x-k8s.io" in str(raised.value)

    eventually(is_refused_the_cluster)


@pytest.mark.parametrize("code", [500, 503])
@pytest.mark.system
def test_a_fault_does_not_register_a_member_without_its_labels(installation, management, tmp_path, code):
    with FaultProxy(management) as proxy:
        outage = proxy.spoil("/clusters", status(code, "Broken"), ALWAYS)
        (tmp_path / "proxied").write_text(proxy.kubeconfig_for("admin"))
        installation.start("watcher", kubeconfig=tmp_path / "proxied")
        eventually(lambda: outage.hits >= 6)
        assert Fleet(installation).names() == {"mgmt"}
        outage.lift()
        assert Fleet(installation).member("edge1").labels["env"] == "prod"
