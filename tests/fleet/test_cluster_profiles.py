"""ClusterProfiles register clusters, under the printed roles, and are never written to."""

import json
from types import SimpleNamespace

import pytest
import yaml
from support.api import EXAMPLE, WIDGET, WIDGET_CRD, Api, crd
from support.fleet import Fleet, kubeconfig, outlive, token_of
from support.installation import Installation, eventually
from support.kube.configs import PLANTED, printing, script

from wireloom import Kind
from wireloom.api.cache_specs import cache_id
from wireloom.fleet.client import FleetClient
from wireloom.fleet.cluster_profiles import profile_kinds
from wireloom.fleet.connections import Connections
from wireloom.fleet.registration.inventory import take_inventory
from wireloom.fleet.secret_formats import ARGO_CD_LABEL
from wireloom.fleet.shared_caches import secret_kind
from wireloom.installation.rbac import rbac_of
from wireloom.loading.operators import load_apps
from wireloom.local import ApiServer
from wireloom.settings import Settings

PROFILE = Kind("multicluster.x-k8s.io/v1alpha2", "ClusterProfile")


@pytest.fixture(scope="module")
def hub(servers):
    with ApiServer(servers.etcd, "mgmt") as server:
        Api(server).install(crd(PROFILE, status=False), WIDGET_CRD)
        yield server


@pytest.fixture
def installation(hub, servers_with_crds, redis_server, tmp_path):
    """Its plugin gives edge1's token, but only if the profile's configuration and variable reach it."""
    edge1 = servers_with_crds["edge1"]
    check = f'echo "$KUBERNETES_EXEC_INFO $KEY" | grep -q \'"clusterName":"edge1".* {PLANTED}$\' || exit 1'
    plugin = script(tmp_path / "plugin", f"{check}\n{printing(token=token_of(edge1))}")
    provider = {
        "name": "reader",
        "execConfig": {"command": plugin, "provideClusterInfo": True},
        "profileSourcedEnvVarsPolicy": "Replace",
    }
    (tmp_path / "providers.json").write_text(json.dumps({"providers": [provider]}))
    with Installation({"mgmt": hub, "edge1": edge1}, redis_server.url, tmp_path) as one:
        one.options |= {
            "clustername_configmap": False,
            "clusterprofile_provider_file": str(tmp_path / "providers.json"),
            "allow_exec": f"{edge1.url} KEY={PLANTED} {plugin}",
        }
        yield one


def status_for(server, /, provider="reader", **changes):
    cluster = yaml.safe_load(kubeconfig(server))["clusters"][0]["cluster"] | changes
    cluster["extensions"] = [
        {"name": "client.authentication.k8s.io/exec", "extension": {"clusterName": "edge1"}},
        {"name": "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs", "extension": {"KEY": PLANTED}},
    ]
    return {"accessProviders": [{"name": provider, "cluster": cluster}]}


def as_printed_account(installation):
    """A kubeconfig for the user "limited", which gets what `wireloom rbac` prints."""
    home = installation["mgmt"]
    for one in rbac_of(load_apps([str(EXAMPLE)]), installation.settings(), at_home=True):
        if "Role" in one["kind"]:
            subjects = {"subjects": [{"kind": "User", "name": "limited"}]} if "subjects" in one else {}
            home.client.apply(one | subjects, manager="test", force=True)
    (path := installation.folder / "limited").write_text(kubeconfig(home.server, "limited"))
    return path


def test_a_profile_is_a_member_until_it_is_deleted(installation):
    fleet, home, edge = Fleet(installation), installation["mgmt"], installation["edge1"]
    labelled = {"labels": {"env": "prod"}}
    home.create(PROFILE, "edge1", metadata=labelled)
    installation.start_all(EXAMPLE, kubeconfig=as_printed_account(installation))
    assert "accessProviders is empty" in fleet.event("edge1", "UnusableKubeconfig")["message"]

    filled = home.patch(PROFILE, "edge1", {"status": status_for(edge.server)})
    edge.create(WIDGET, "blue", spec={"size": 3})
    eventually(lambda: edge.get(WIDGET, "blue").get("status"), "the Widget to be reconciled")
    member = fleet.member("edge1")
    assert member.labels == Connections(installation.settings()).labels_now(member) == {"env": "prod"}
    assert home.get(PROFILE, "edge1") == filled
    assert PLANTED not in installation.redis_dump()

    # A health report must not make each worker read the profile again.
    report = {"conditions": [{"type": "ControlPlaneHealthy", "status": "True"}]}
    home.patch(PROFILE, "edge1", {"metadata": {"labels": {"env": "test"}}, "status": report})
    assert fleet.member("edge1", lambda one: one.labels == {"env": "test"}).secret == member.secret

    home.patch(PROFILE, "edge1", {"status": status_for(edge.server, server=home.server.url)})
    assert "ClusterProfile" in fleet.error("edge1", "cluster.server is not one that --allow-exec names")
    home.patch(PROFILE, "edge1", {"status": status_for(edge.server)})
    installation.wait_ready("edge1")

    home.delete(PROFILE, "edge1")
    eventually(lambda: fleet.names() == {"mgmt"})


def test_a_profile_for_other_consumers_leaves_its_name_to_a_secret(installation):
    fleet, edge1 = Fleet(installation), installation.servers["edge1"]
    outlive(fleet.home.create(PROFILE, "edge1", status=status_for(edge1, provider="another")))
    installation.register("edge1")
    installation.start("watcher")
    assert "none of the provider file's (reader)" in fleet.rejection("clusterprofile:edge1").error
    assert fleet.member("edge1").secret.name == "edge1-kubeconfig"


def test_commands_and_clients_know_a_profiles_cluster(installation, monkeypatch):
    edge = installation["edge1"]
    installation["mgmt"].create(PROFILE, "edge1", status=status_for(edge.server))
    edge.create(WIDGET, "blue", spec={"size": 3})
    for name, value in installation.environment().items():
        monkeypatch.setenv(name, value)
    with FleetClient(installation.servers["mgmt"].kubeconfig) as client:
        assert client.cluster_names() == ["mgmt", "edge1"]
        assert client.cluster("edge1").get(WIDGET, "blue", namespace=edge.namespace)

    installation["mgmt"].create(PROFILE, "theirs", status=status_for(edge.server, provider="another"))
    Fleet(installation).secret(
        "local", {"server": "https://kubernetes.default.svc"}, labels={ARGO_CD_LABEL: "cluster"}
    )
    findings = {
        (one["cluster"], one["check"]): one["status"] for one in installation.cli_json("doctor", EXAMPLE)
    }
    assert findings.pop(("theirs", "registration")) == "warning"
    assert (findings["edge1", "crds"], set(findings.values())) == ("ok", {"ok"})

    for command in ("remove", "edge1"), ("add", "edge1", "--from-kubeconfig", edge.server.kubeconfig):
        done = installation.cli("cluster", *command)
        assert done.returncode == 1
        assert f"is registered by the ClusterProfile {installation.namespace}/edge1" in done.stderr


@pytest.mark.parametrize(
    ("statuses", "is_known"),
    [
        (("absent", "absent"), True),
        (("absent", "synced"), True),
        (("synced", "syncing"), True),
        (("absent", "syncing"), False),
        (("syncing", "syncing"), False),
    ],
)
def test_profiles_that_cannot_be_listed_are_not_taken_for_deleted(statuses, is_known):
    settings = Settings(clusterprofile_provider_file="providers.json")
    kinds = zip([secret_kind(settings), *profile_kinds(settings)], ["synced", *statuses], strict=True)
    states = [
        SimpleNamespace(cache=cache_id(kind, "wireloom"), status=one, error="(403)") for kind, one in kinds
    ]
    caches = SimpleNamespace(states=lambda cluster: states, objects=lambda cluster, cache: [])
    assert (take_inventory(caches, "mgmt", settings) is not None) == is_known
