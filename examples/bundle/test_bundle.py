import pytest
from bundle import Bundle, app

from wireloom import Condition, Kind

CONFIG_MAP = Kind("v1", "ConfigMap")
NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "apps"}}


def config(name):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "apps"}}


def bundle(*manifests):
    spec = {"clusters": "region=eu", "manifests": list(manifests)}
    return Bundle(metadata={"name": "base", "namespace": "default"}, spec=spec)


@pytest.fixture
def fleet(wireloom_fleet):
    return wireloom_fleet(app, members={"edge1": {"region": "eu"}, "edge2": {"region": "us"}})


def names_in(fleet, cluster):
    return [one["metadata"]["name"] for one in fleet.cluster(cluster).list(CONFIG_MAP, namespace="apps")]


def test_the_selected_clusters_follow_the_bundle_until_it_is_deleted(fleet):
    fleet.home.apply(bundle(config("a"), config("b"), NAMESPACE))
    fleet.assert_idempotent()
    assert (names_in(fleet, "edge1"), names_in(fleet, "edge2")) == (["a", "b"], [])
    assert Condition.of(fleet.home.get(Bundle, "base", namespace="default"), "Ready").status is True

    edited = fleet.home.apply(bundle(config("a"), NAMESPACE))
    fleet.register("edge2", labels={"region": "eu"})
    fleet.settle()
    assert (names_in(fleet, "edge1"), names_in(fleet, "edge2")) == (["a"], ["a"])

    fleet.home.delete(edited)
    fleet.settle()
    assert (names_in(fleet, "edge1"), names_in(fleet, "edge2"), fleet.home.list(Bundle)) == ([], [], [])
