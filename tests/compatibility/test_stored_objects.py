"""Objects that a release has stored are read whole, and an upgrade replaces none of them."""

import json
import os

import pytest
from prometheus_client import generate_latest
from support import forked
from support.api import crd
from wireloom.operators.problems import gauges

from wireloom.loading.operators import load_apps

from . import stored
from .interface import OPERATORS
from .promises import IS_RECORDING, RECORDED, fields, keep

FIRST = RECORDED / "objects-1.json"
MIGRATED = {
    # It gains models. operators/srlinux/test_models.py checks that a running node's stays.
    "ConfigMap clab-pair/srlinux-variants",
    # The scripts move to a Secret, and the site gains HTTP boot. operators/pxe/test_migration.py checks how.
    "ConfigMap pxe/ipxe-files",
    "ConfigMap pxe/static-file-server-config",
    "Deployment pxe/static-file-server",
    "DnsmasqOptions pxe/pxe-boot",
}
ADDED = {"Secret pxe/ipxe-files", "ConfigMap clab-pair/leaf-defaults"}
# A lab's running nodes are given these. The start-up plan has the same commands, which its digest covers.
NEW_MARKS = {
    *(f"labs.wireloom.io/{name}" for name in ("node", "interfaces", "set-up-digest", "startup")),
    "srlinux.wireloom.io/defaults",
}
LISTINGS = "wiring list", "pxe list", "lab list", "lab inspect --name=pair"


@pytest.fixture
def fleet(wireloom_fleet):
    return wireloom_fleet(*load_apps(OPERATORS), crds=[crd(stored.BGP_PEER, scope="Cluster", status=False)])


def lasting(obj):
    marks = {
        part: {name: value for name, value in obj["metadata"].get(part, {}).items() if name not in NEW_MARKS}
        for part in ("labels", "annotations")
    }
    return obj | {"status": None, "metadata": obj["metadata"] | marks}


if IS_RECORDING and not FIRST.exists():

    def test_record(fleet):
        before = stored.dump(fleet.home)
        stored.seed(fleet.home)
        fleet.settle(timeout=600)
        made = {name: obj for name, obj in stored.dump(fleet.home).items() if name not in before}
        FIRST.write_text(json.dumps(made, indent=1) + "\n")


@pytest.mark.parametrize(
    "file", sorted({FIRST, *RECORDED.glob("objects-*.json")}), ids=lambda path: path.name
)
def test_stored_objects_open_whole_and_stay_as_they_are(fleet, file):
    there = stored.dump(fleet.home)
    expected = stored.restore(fleet.home, json.loads(file.read_text()))

    def present():
        return {name: obj for name, obj in stored.dump(fleet.home).items() if name not in there}

    for name, obj in present().items():  # today's CRDs have pruned nothing
        assert set(fields(expected[name], "")) <= set(fields(obj, "")), name
    fleet.settle(timeout=600)
    after = present()
    assert sorted(after) == sorted({*expected, *ADDED})
    for name in sorted(expected.keys() - MIGRATED):
        assert lasting(after[name]) == lasting(expected[name]), name

    def listing(line):
        env = os.environ | {"KUBECONFIG": str(fleet.kubeconfig())}
        return json.loads(forked.run(*line.split(), "-o", "json", env=env).stdout)

    answers = [field for line in LISTINGS for field in fields(listing(line), line.partition(" --")[0])]
    metrics = generate_latest(gauges._Collector(fleet.home)).decode().splitlines()
    keep("operators-output", [*answers, *(line[7:] for line in metrics if line.startswith("# TYPE "))])
