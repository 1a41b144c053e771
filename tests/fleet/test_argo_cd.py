"""The keys `server` and `namespaces` of Argo CD's cluster Secrets."""

import base64

import pytest
from support.api import SECRET
from support.fleet import Fleet, argo_data
from support.installation import eventually

from wireloom.fleet.client import FleetClient
from wireloom.fleet.connections import Connections
from wireloom.fleet.registration.decision import Candidate, decide
from wireloom.fleet.secret_formats import ARGO_CD_LABEL, access_of, may_label_home, stands_for_home
from wireloom.kube.config.kubeconfig import KubeconfigError
from wireloom.settings import FleetSettings
from wireloom.store.membership.registry import Member, SecretRef

ARGO = {ARGO_CD_LABEL: "cluster"}
IN_CLUSTER = {"name": "in-cluster", "server": "https://kubernetes.default.svc"}


def secret(**data):
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    return {"metadata": {"namespace": "argocd", "name": "one", "labels": ARGO}, "data": encoded}


def test_the_in_cluster_secret_labels_home_and_is_no_member(installation, start_rig, monkeypatch):
    fleet, labels = Fleet(installation), ARGO | {"env": "hub"}
    fleet.secret("local", IN_CLUSTER, labels=labels)
    start_rig(clustername_configmap=False)
    home = fleet.member("mgmt", lambda member: member.labels == labels)
    eventually(fleet.is_synced)
    assert (fleet.names(), fleet.registry.rejections()) == ({"mgmt"}, [])
    assert Connections(installation.settings()).labels_now(home) == labels
    monkeypatch.setenv("WIRELOOM_SECRET_NAMESPACE", installation.namespace)
    with FleetClient(installation.servers["mgmt"].kubeconfig) as client:
        assert client.cluster_names() == ["mgmt"]

    fleet.home.delete(SECRET, "local")
    fleet.member("mgmt", lambda member: not member.labels)


def test_a_member_whose_secret_comes_to_stand_for_home_leaves(installation, start_rig):
    fleet = Fleet(installation)
    fleet.secret("local", argo_data(fleet.servers["edge1"], "in-cluster"), labels=ARGO)
    start_rig(clustername_configmap=False)
    fleet.member("in-cluster")
    fleet.home.patch(SECRET, "local", {"stringData": IN_CLUSTER})
    eventually(lambda: fleet.names() == {"mgmt"})


def test_home_keeps_its_labels_while_a_secret_that_may_give_them_is_read():
    unread = Candidate(secret=SecretRef("argocd", "local", "uid", "2"), created="", pending=True)
    assert decide([unread], [], Member("mgmt", labels={"env": "hub"})).members["mgmt"].labels == {
        "env": "hub"
    }


@pytest.mark.parametrize(
    ("server", "is_home"),
    [
        ("https://kubernetes.default.svc/\n", True),
        ("https://kubernetes.default.svc:443", True),
        ("https://kubernetes.default.svc.cluster.local", True),
        ("https://kubernetes.default.svc.example.com", False),
        ("https://kubernetes.default.svc/k8s/clusters/c-1", False),
        ("", False),
    ],
)
def test_which_servers_stand_for_home(server, is_home):
    assert stands_for_home(secret(server=server), FleetSettings()) == is_home


def test_a_tenants_secret_cannot_label_home():
    assert may_label_home(secret(**IN_CLUSTER), FleetSettings(secret_namespace=("argocd", "*")))
    assert not may_label_home(secret(**IN_CLUSTER), FleetSettings(secret_namespace=("*",)))


@pytest.mark.parametrize(
    ("namespaces", "only", "refusal"),
    [
        ("", (), ""),
        (" , ", (), ""),
        ("dev, test\n", ("test",), ""),
        ("dev,test", (), "pass --only-namespace"),
        ("dev,test", ("dev", "prod"), "lacks prod:"),
    ],
)
def test_the_installation_must_keep_within_a_secrets_namespaces(namespaces, only, refusal):
    limited = secret(server="https://edge1.example.com", config='{"bearerToken": "t"}', namespaces=namespaces)
    if refusal:
        with pytest.raises(KubeconfigError, match=refusal):
            access_of(limited, FleetSettings(only_namespace=only))
    else:
        assert access_of(limited, FleetSettings(only_namespace=only)).token == "t"
