import gzip
import os
import subprocess
from base64 import b64decode, b64encode

import pytest
from helm_release import CHART, REVISIONS, Greeter, GreeterSpec, app

from wireloom import Kind, Metadata
from wireloom.local import find

pytestmark = pytest.mark.system

CONFIG_MAP = Kind("v1", "ConfigMap")


@pytest.fixture(autouse=True)
def _helm_on_path(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(find("helm").parent), prepend=os.pathsep)
    for folder in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"HELM_{folder}_HOME", str(tmp_path))


def greeter(**values):
    return Greeter(metadata=Metadata(name="hi", namespace="default"), spec=GreeterSpec(values=values))


def greeting_in(cluster):
    found = cluster.get(CONFIG_MAP, "hi", namespace="default")
    return found and found["data"]["greeting"]


def test_each_cluster_gets_its_release_which_follows_its_values_and_goes_with_it(wireloom_fleet):
    fleet = wireloom_fleet(app, members=["edge1"])
    home, edge = fleet.home, fleet.cluster("edge1")
    home.apply(greeter())
    edge.apply(greeter(greeting="hej"))
    fleet.settle()
    assert (greeting_in(home), greeting_in(edge)) == ("hello", "hej")

    changed = edge.apply(greeter(greeting="salut"))
    fleet.assert_idempotent()
    assert (greeting_in(edge), len(edge.list(REVISIONS)), len(home.list(REVISIONS))) == ("salut", 2, 1)

    edge.delete(changed)
    fleet.settle()
    assert (greeting_in(home), greeting_in(edge)) == ("hello", None)
    assert edge.list(REVISIONS) == edge.list(Greeter) == []


def test_helms_error_is_the_keys(wireloom_fleet):
    fleet = wireloom_fleet(app)
    fleet.home.apply(greeter(greeting=""))
    with pytest.raises(RuntimeError, match="a greeting is required"):
        fleet.reconcile("mgmt/default/hi")


def test_someone_elses_release_is_neither_upgraded_nor_uninstalled(wireloom_fleet):
    fleet = wireloom_fleet(app)
    subprocess.run(["helm", "install", "hi", CHART, f"--kubeconfig={fleet.kubeconfig()}"], check=True)
    mine = fleet.home.apply(greeter(greeting="mine"))
    with pytest.raises(AssertionError, match="someone else's"):
        fleet.settle()
    fleet.home.delete(mine)
    fleet.settle()
    assert (greeting_in(fleet.home), fleet.home.list(Greeter)) == ("hello", [])


@pytest.mark.parametrize("earlier", [[], ["hej"]], ids=["install", "upgrade"])
def test_a_release_that_a_killed_helm_left_locked_is_mended(wireloom_fleet, earlier):
    fleet = wireloom_fleet(app)
    for greeting in (*earlier, "salut"):
        fleet.home.apply(greeter(greeting=greeting))
        fleet.settle()
    last, status = fleet.home.list(REVISIONS)[-1], "pending-upgrade" if earlier else "pending-install"
    record = gzip.decompress(b64decode(b64decode(last["data"]["release"])))
    locked = b64encode(gzip.compress(record.replace(b'"deployed"', f'"{status}"'.encode()))).decode()
    fleet.home.patch(last, {"metadata": {"labels": {"status": status}}, "stringData": {"release": locked}})
    fleet.settle()
    assert greeting_in(fleet.home) == "salut"
    assert fleet.home.list(REVISIONS)[-1]["metadata"]["labels"]["status"] == "deployed"
