"""Where wire-connector's registration went wrong. Each test is named after our rule."""

import json

import pytest
from support.api import CONFIG_MAP, POD, SECRET
from support.fleet import grant, kubeconfig, token_of, unnamed_fleet
from support.installation import eventually
from support.proxy import Proxy

from wireloom.fleet.registration.secret_finalizer import FINALIZER
from wireloom.model.events import EVENT

READS = ["get", "list", "watch"]
PLANTED = "planted-s3cret"
SPEC = {"containers": [{"name": "main", "image": "none"}]}


@pytest.fixture
def fleet(installation):
    with unnamed_fleet(installation) as fleet:
        yield fleet


def test_one_set_of_watches_restarts_only_for_new_credentials(fleet, installation, start_rig, monkeypatch):
    edge1, server = installation["edge1"], fleet.servers["edge1"]
    start_rig(clustername_configmap=False, shared_cache=["endpoints:off"])  # both would open connections

    def is_followed(pod):
        edge1.create(POD, pod, spec=SPEC)
        return eventually(lambda: pod in fleet.cached("edge1", "v1/Pod"))

    with Proxy(server.port) as old, Proxy(server.port) as new:
        fleet.add("edge1", kubeconfig(server, port=old.port))
        installation.wait_ready("edge1")
        connections, lease = old.accepted, installation.store.locks.exchange().locks["edge1"]
        for edit in "abc":
            fleet.home.patch(SECRET, "edge1-kubeconfig", {"metadata": {"labels": {"edit": edit}}})
            fleet.member("edge1", lambda member, edit=edit: member.labels == {"edit": edit})
        assert is_followed("before")
        assert old.accepted == connections

        monkeypatch.setattr("wireloom.fleet.registration.actions.PROBE_TIMEOUT", 1)
        new.freeze()  # so that nothing that is cached can have been listed again
        fleet.home.patch(
            SECRET, "edge1-kubeconfig", {"stringData": {"value": kubeconfig(server, "admin2", port=new.port)}}
        )
        eventually(lambda: old.open_connections == 0, "the old watches to end")
        assert "before" in fleet.cached("edge1", "v1/Pod")
        new.thaw()
        assert is_followed("after")
        assert installation.store.locks.exchange().locks["edge1"] == lease


def test_ready_means_listed_and_watching_and_an_outage_is_no_deletion(fleet, installation, start_rig):
    edge1 = installation["edge1"]
    edge1.create(POD, "kept", spec=SPEC)
    start_rig()
    with Proxy(edge1.server.port) as proxy:
        fleet.add("edge1", kubeconfig(edge1.server, port=proxy.port))
        eventually(lambda: (health := fleet.registry.health().get("edge1")) and health.ready)
        assert "kept" in fleet.cached("edge1", "v1/Pod")
    assert "cannot reach" in fleet.error("edge1")
    assert "kept" in fleet.cached("edge1", "v1/Pod")


def test_each_kind_is_retried_on_its_own_and_the_failing_one_is_named(fleet, installation, start_rig):
    edge1 = installation["edge1"]
    grant(
        edge1,
        ("", ["namespaces", "pods", "services"], READS),
        ("discovery.k8s.io", ["endpointslices"], READS),
        ("inv.nephio.org", ["endpoints"], READS),
    )
    start_rig()
    installation.register("edge1", user="limited")
    fleet.error("edge1", "cannot watch Node:")
    edge1.create(POD, "meanwhile", spec=SPEC)
    eventually(lambda: "meanwhile" in fleet.cached("edge1", "v1/Pod"))

    grant(edge1, ("", ["nodes"], READS))
    installation.wait_ready("edge1")
    assert "Forbidden" in fleet.member("edge1", lambda member: member.warnings).warnings[0]  # the ConfigMap


def test_an_unusable_kubeconfig_is_reported_on_its_secret_without_its_content(fleet, installation, tmp_path):
    edge2, ran = fleet.servers["edge2"], tmp_path / "ran"
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "touch",
        "args": [str(ran), PLANTED],
    }
    fleet.add("malformed", f"users: [{{token: {PLANTED}")
    fleet.add("refused", kubeconfig(edge2, exec=plugin))
    fleet.secret("misplaced-kubeconfig", {"config": PLANTED})
    installation.register("edge1")
    watcher = installation.start("watcher", log_level="debug")

    installation.wait_ready("edge1")
    for name, cause in [("malformed", "YAML"), ("refused", "exec"), ("misplaced", "'value'")]:
        error = fleet.rejection(f"{name}-kubeconfig").error
        assert cause in error
        assert fleet.event(f"{name}-kubeconfig", "UnusableKubeconfig")["message"] == error
        assert fleet.metadata(name)["finalizers"] == [FINALIZER]
    assert fleet.names() == {"mgmt", "edge1"}
    assert not ran.exists()
    seen = installation.redis_dump() + watcher.output() + json.dumps(fleet.home.list(EVENT))
    assert PLANTED not in seen
    assert token_of(edge2) not in seen

    fleet.rotate("refused", kubeconfig(edge2))
    installation.wait_ready("refused")
    fleet.remove("malformed")
    eventually(lambda: [one.name for one in fleet.registry.rejections()] == ["misplaced"])


def test_a_cluster_is_removed_by_its_secret_even_if_that_vanished_unseen(fleet, installation, start_rig):
    rig = start_rig(members=["edge1", "edge2"])
    rig.stop_watcher()
    fleet.home.patch(SECRET, "edge1-kubeconfig", {"metadata": {"finalizers": None}})
    fleet.remove("edge1")
    rig.start_watcher()
    eventually(lambda: fleet.names() == {"mgmt", "edge2"} and not installation.store.caches.ids("edge1"))


def test_a_different_name_is_reported_and_never_silently_replaced(fleet, installation, start_rig):
    start_rig(members=["edge1"])
    eventually(lambda: fleet.called("edge1") == "edge1")
    fleet.add("alias", kubeconfig(fleet.servers["edge1"], "admin2"))
    assert "same cluster as edge1" in fleet.rejection("alias-kubeconfig").error
    fleet.event("alias-kubeconfig", "DuplicateCluster")
    assert fleet.names() == {"mgmt", "edge1"}

    fleet.remove("edge1")
    assert "'edge1'" in fleet.member("alias", lambda member: member.warnings).warnings[0]
    fleet.event("alias-kubeconfig", "ClusterNameNotSet")
    assert fleet.called("edge1") == "edge1"

    installation["edge1"].delete(CONFIG_MAP, "clustername", namespace="default")
    fleet.member("alias", lambda member: not member.warnings)
    assert fleet.called("edge1") == "alias"
