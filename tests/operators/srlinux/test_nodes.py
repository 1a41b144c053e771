"""What srl-controller gets wrong, on a real API server under the printed roles."""

import pytest
import yaml
from support.api import CONFIG_MAP, POD, crd
from support.deployed import events, manifest, public
from support.installation import eventually
from wireloom.operators.apis.srlinux.kinds import Srlinux
from wireloom.operators.srlinux.app import app
from wireloom.operators.srlinux.decisions import licences, macs
from wireloom.operators.srlinux.settings import Settings

from wireloom import Metadata, Unreachable
from wireloom.kube.client import KubeClient

from .device import CHECKPOINT
from .nodes import SRLINUX, create_node, phase, status


def volumes(pod):
    return {one["name"]: one for one in pod["spec"]["volumes"]}


def test_the_originals_empty_sample_gets_the_default_pod(bench):
    bench.home.create(manifest(SRLINUX, "x") | {"spec": None})
    sample = yaml.safe_load(public("srlinux/kne_v1_srlinux.yaml").read_text())
    bench.home.create(sample | {"metadata": sample["metadata"] | {"namespace": "default"}})
    bench.fleet.assert_idempotent()
    pod = bench.pod("srlinux-sample")
    [waiter], [main] = pod["spec"]["initContainers"], pod["spec"]["containers"]
    assert pod["metadata"]["labels"] == {"app": "srlinux-sample", "topo": "default"}
    assert (waiter["image"], waiter["args"]) == ("ghcr.io/srl-labs/init-wait:latest", ["1", "0"])
    assert (main["image"], main["command"][0], main["args"][0]) == ("ghcr.io/nokia/srlinux", "/tini", "sudo")
    assert main["resources"] == {"requests": {"cpu": "500m", "memory": "2Gi"}}
    assert volumes(pod).keys() == {"variants", "topomac-script", "kne-entrypoint"}
    [rule] = pod["spec"]["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    assert rule["podAffinityTerm"]["labelSelector"]["matchExpressions"][0]["values"] == ["default"]
    assert status(bench.home, "x") == {"status": "Pending", "image": "ghcr.io/nokia/srlinux"}
    variant = bench.home.get(CONFIG_MAP, "srlinux-variants", namespace="default")["data"]["ixr6e"]
    assert yaml.safe_load(variant) == {
        "chassis_configuration": {
            "chassis_type": 68,
            "base_mac": "02:__RANDMAC__:00:00:00",
            "cpm_card_type": 184,
        },
        "slot_configuration": {1: {"card_type": 182, "mda_type": 199}},
    }


def test_an_annotation_names_a_secret_of_variables(bench):
    bench.home.create(manifest(SRLINUX, "with", annotations={"srlinux.wireloom.io/env-from": "mine"}))
    create_node(bench.home, "without")
    bench.fleet.settle()
    assert bench.pod("with")["spec"]["containers"][0]["envFrom"] == [{"secretRef": {"name": "mine"}}]
    assert "envFrom" not in bench.pod("without")["spec"]["containers"][0]


def test_bad_nodes_say_why_and_start_when_mended(bench):
    home = bench.home
    create_node(home, "model", model="ixr-d9")
    create_node(home, "quantity", constraints={"memory": "4 GB"})
    create_node(home, "config", config={"config_data_present": True, "config_file": "config.cli"})
    create_node(home, "count", **{"num-interfaces": -2})
    create_node(home, "with.dot")
    create_node(home, "x" * 59)
    create_node(home, "fine")
    bench.fleet.settle()
    assert [pod["metadata"]["name"] for pod in home.list(POD)] == ["fine"]
    assert "'ixr-d9' is not in" in events(home, "UnknownModel", "model")[0]
    assert "constraints.memory '4 GB'" in events(home, "InvalidQuantity", "quantity")[0]
    assert events(home, "InvalidQuantity", "count") == ["spec.num-interfaces -2 is negative"]
    assert events(home, "ConfigMissing") == ["Waiting for ConfigMap config-config"]
    assert len(events(home, "InvalidName")) == 2

    home.patch(home.get(CONFIG_MAP, "srlinux-variants", namespace="default"), {"data": {"ixr-d9": "mine"}})
    home.create(manifest(CONFIG_MAP, "config-config"))
    bench.fleet.settle()
    assert [pod["metadata"]["name"] for pod in home.list(POD)] == ["config", "fine", "model"]


@pytest.mark.parametrize(
    ("spec", "key"),
    [
        ({"version": "version_22.6.4-30192"}, "22-6.key"),
        ({"version": "22.06"}, "all.key"),
        ({"config": {"image": "registry.example:5000/srlinux:22.6-test"}}, "22-6.key"),
        ({"config": {"image": "srlinux:22.6.4@sha256:abc"}}, "22-6.key"),
        ({"config": {"image": "10.22.6.1:5000/srlinux"}}, "all.key"),
        ({"config": {"image": "srlinux:latest"}}, "all.key"),
        ({"version": "0.0.0"}, "all.key"),
    ],
)
def test_any_image_gets_a_licence(spec, key):
    node = Srlinux.model_validate({"metadata": {}, "spec": spec})
    assert licences.key_for(node, ["22-6.key", "all.key"]) == key
    assert licences.key_for(node, []) is None


def test_a_config_is_loaded_once_for_each_container(bench):
    device = bench.boot("srl", file="config.json", config={"config_path": "/opt/lab"})
    bench.fleet.assert_idempotent()
    assert device.saved == ["load file /opt/lab/config.json"]
    assert (status(bench.home, "srl")["ready"], phase(bench.home, "srl")) == (True, "loaded")

    bench.run("srl", restarts=1, ready=False)
    bench.fleet.settle()
    assert status(bench.home, "srl").keys() == {"status", "image"}
    assert events(bench.home, "Restarted")
    bench.run("srl", restarts=1)
    bench.fleet.settle()
    assert len(device.loads) == 2

    first = bench.pod("srl")
    bench.home.patch_status(first, {"phase": "Failed", "reason": "Evicted"})
    bench.fleet.settle()
    assert bench.pod("srl")["metadata"]["uid"] != first["metadata"]["uid"]
    assert bench.pod("srl")["spec"]["containers"][0]["env"] == first["spec"]["containers"][0]["env"]
    assert status(bench.home, "srl").keys() == {"status", "image"}
    bench.run("srl")
    bench.fleet.settle()
    assert (len(device.loads), phase(bench.home, "srl")) == (3, "loaded")


def test_a_pod_that_has_ended_is_replaced_once_it_has_gone(bench):
    create_node(bench.home, "srl")
    bench.fleet.settle()
    first = bench.home.patch(bench.pod("srl"), {"metadata": {"finalizers": ["example.com/slow"]}})
    bench.home.patch_status(first, {"phase": "Succeeded"})
    bench.fleet.settle()
    assert "deletionTimestamp" in bench.pod("srl")["metadata"]
    bench.home.patch(first, {"metadata": {"finalizers": None}})
    bench.fleet.settle()
    assert bench.pod("srl")["metadata"]["uid"] != first["metadata"]["uid"]


def test_a_file_that_cannot_be_loaded_fails_without_a_login(bench):
    files = ["config.cfg", "", "a.cli\ndelete /\n.cli", "../x.cli"]
    devices = [bench.boot(f"n{number}", file=file) for number, file in enumerate(files)]
    bench.fleet.settle()
    assert [phase(bench.home, f"n{number}") for number in range(4)] == ["failed"] * 4
    assert len(events(bench.home, "ConfigFailed")) == 4
    assert not any(device.heard for device in devices)


def test_a_lost_write_or_checkpoint_does_not_load_again(bench, monkeypatch):
    device = bench.boot("srl", file="config.cli")
    device.checkpoints.append("initial-attempt")
    device.faults[CHECKPOINT] = lambda: (1, "", "Error: the server is busy")
    patch, lost = KubeClient.patch, []

    def lose_the_first(self, kind, *args, **options):
        if kind.kind == "Pod" and not lost:
            lost.append(kind)
            raise Unreachable("no answer")
        return patch(self, kind, *args, **options)

    monkeypatch.setattr(KubeClient, "patch", lose_the_first)
    eventually(lambda: bench.fleet.settle(check=False) or "initial" in device.checkpoints)
    assert lost
    assert (len(device.loads), device.checkpoints) == (1, ["initial-attempt", "initial"])


def test_a_stranger_of_the_same_name_is_left_alone(bench):
    bench.home.create(manifest(POD, "srl", spec={"containers": [{"name": "srl", "image": "other"}]}))
    device = bench.boot("srl", file="config.cli")
    bench.fleet.settle()
    assert events(bench.home, "PodNotOwned")
    assert (device.heard, status(bench.home, "srl")) == ([], {})


def test_only_our_own_config_maps_are_upgraded_and_all_are_restored(bench):
    home = bench.home
    home.create(manifest(CONFIG_MAP, "srlinux-topomac-script", data={"topomac.sh": "the original's"}))
    create_node(home, "srl")
    bench.fleet.settle()
    before = {one["metadata"]["name"]: one for one in home.list(CONFIG_MAP, namespace="default")}
    home.patch(before["srlinux-kne-entrypoint"], {"data": {"kne-entrypoint.sh": "outdated"}})
    home.delete(before["srlinux-variants"])
    bench.fleet.settle()
    after = {one["metadata"]["name"]: one["data"] for one in home.list(CONFIG_MAP, namespace="default")}
    assert after == {name: one["data"] for name, one in before.items()}
    assert after["srlinux-topomac-script"] == {"topomac.sh": "the original's"}


def test_an_invalid_neighbour_holds_up_no_node_and_keeps_its_base_mac(wireloom_fleet):
    lax = crd(SRLINUX)
    lax["metadata"]["name"], lax["spec"]["names"]["plural"] = f"srlinuxes.{SRLINUX.group}", "srlinuxes"
    fleet = wireloom_fleet(app(Settings()), crds=[lax])
    taken = {macs.ANNOTATION: macs.choose(Srlinux(metadata=Metadata(name="new")), [])}
    fleet.home.create(manifest(SRLINUX, "spoilt", annotations=taken, spec={"num-interfaces": "two"}))
    create_node(fleet.home, "new")
    fleet.settle(check=False)
    assert fleet.home.get(POD, "new", namespace="default")
    marks = fleet.home.get(SRLINUX, "new", namespace="default")["metadata"]["annotations"]
    assert marks[macs.ANNOTATION] != taken[macs.ANNOTATION]


def test_base_macs_differ_even_where_hashes_meet():
    nodes = [Srlinux(metadata=Metadata(name=f"n{number}")) for number in range(600)]
    assert len({macs.choose(node, []) for node in nodes}) < 600
    assert len({macs.choose(node, nodes) for node in nodes}) == 600


def test_the_originals_node_is_taken_over_without_a_login(bench):
    node = create_node(bench.home, "srl", file="config.cli")
    bench.home.patch_status(node, {"startup-config": {"phase": "loaded"}})
    spec = {"containers": [{"name": "srl", "image": "srlinux"}]}
    pod = bench.home.create(
        manifest(POD, "srl", labels={"app": "srl", "topo": "default"}, spec=spec), owner=node
    )
    device = bench.run("srl")
    bench.fleet.assert_idempotent()
    assert bench.pod("srl")["metadata"]["uid"] == pod["metadata"]["uid"]
    assert (phase(bench.home, "srl"), device.heard) == ("loaded", [])
