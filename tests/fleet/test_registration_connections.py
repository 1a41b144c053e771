"""A process's clients for the members, and the finalizer under contention."""

import pytest
from support.api import SECRET
from support.fleet import kubeconfig
from support.rig import requests_served

from wireloom import Unreachable
from wireloom.fleet.connections import Connections
from wireloom.fleet.registration.secret_finalizer import FINALIZER, sync
from wireloom.fleet.secret_formats import ref_of
from wireloom.kube.config.kubeconfig import KubeconfigError
from wireloom.store.membership.registry import Member

NAME = "edge1-kubeconfig"


@pytest.fixture
def client_for(installation):
    connections = Connections(installation.settings())
    return lambda secret: connections.client(Member("edge1", ref_of(secret)))


def test_a_secret_is_read_once_for_each_version(installation, home, client_for):
    secret = installation.register("edge1")
    before = requests_served(home, ["GET"], ["secrets"])
    first = client_for(secret)
    assert client_for(secret) is first
    assert client_for(home.patch(SECRET, NAME, {"metadata": {"labels": {"a": "b"}}})) is first
    assert requests_served(home, ["GET"], ["secrets"]) == before + 2


def test_new_credentials_give_a_new_client_and_close_the_old(installation, home, client_for):
    old, closed = client_for(installation.register("edge1")), []
    old.close = lambda: closed.append(old)
    value = kubeconfig(installation.servers["edge1"], "admin2")
    new = client_for(home.patch(SECRET, NAME, {"stringData": {"value": value}}))
    assert new.access != old.access
    assert new.version()
    assert closed == [old]


def test_a_wrong_data_key_is_named(home, client_for):
    with pytest.raises(KubeconfigError, match=f"{NAME}: the Secret has no data key 'value', only 'config'"):
        client_for(home.create(SECRET, NAME, stringData={"config": "x"}))


def test_a_missing_or_replaced_secret_is_not_taken_for_a_missing_object(installation, home, client_for):
    secret = installation.register("edge1")
    home.delete(SECRET, NAME)
    with pytest.raises(Unreachable, match="credentials of cluster edge1"):
        client_for(secret)
    installation.register("edge1")
    with pytest.raises(Unreachable, match="replaced"):
        client_for(secret)


def test_a_finalizer_edit_from_a_stale_copy_loses_and_revives_nothing(installation, home):
    stale = home.create(SECRET, NAME, metadata={"finalizers": ["example.com/old"]})
    home.patch(SECRET, NAME, {"metadata": {"finalizers": ["example.com/new"]}})
    sync(home.client, stale, installation.settings())
    assert home.get(SECRET, NAME)["metadata"]["finalizers"] == ["example.com/new", FINALIZER]


def test_a_finalizer_is_not_removed_before_the_cluster_is(installation, home):
    stale = home.create(SECRET, NAME, metadata={"finalizers": [FINALIZER]})
    home.delete(SECRET, NAME)
    sync(home.client, stale, installation.settings())
    assert home.get(SECRET, NAME)["metadata"]["finalizers"] == [FINALIZER]
