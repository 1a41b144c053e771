"""A site as the first release stored it, with its activation codes in a ConfigMap."""

import json

import pytest
from support.api import CONFIG_MAP, NAMESPACE, ROOT
from support.deployed import manifest
from wireloom.operators.pxe.app import app
from wireloom.operators.pxe.settings import Settings

from wireloom import Forbidden
from wireloom.kube.client import KubeClient

from .site import DEPLOYMENT, HOSTS, IE_NODE, PXE, add_node, condition, get, install, replicas, scripts

STORED = json.loads((ROOT / "tests/compatibility/recorded/objects-1.json").read_text())
SCRIPTS = STORED["ConfigMap pxe/ipxe-files"]["data"]


@pytest.fixture
def fleet(wireloom_fleet):
    fleet = wireloom_fleet(app(Settings()))
    fleet.home.apply(manifest(NAMESPACE, "pxe", ""))
    titles = ["PXE /node1", "IENode /node1", *(title for title in STORED if " pxe/" in title)]
    old_uid, new_uid = STORED["PXE /node1"]["metadata"]["uid"], ""
    for title in titles:
        obj = json.loads(json.dumps(STORED[title]).replace(old_uid, new_uid))
        del obj["metadata"]["uid"]
        made = fleet.home.create(obj)
        if title == "PXE /node1":
            new_uid = fleet.home.patch_status(made, obj["status"])["metadata"]["uid"]
    assert "activation_code=example" in exposed(fleet.home)
    return fleet


def exposed(client):
    return str(client.list(CONFIG_MAP))


def dhcp(client):
    objects = [*client.list(HOSTS), get(client, DEPLOYMENT, "dnsmasq-controller")]
    return [(one["metadata"]["uid"], one["spec"]) for one in objects]


def file_server(client):
    return get(client, DEPLOYMENT, "static-file-server")["spec"]["template"]["spec"]


def test_the_scripts_move_to_a_secret_that_the_file_server_mounts(fleet):
    home = fleet.home
    copy = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(SCRIPTS)}
    edit = {"metadata": {"annotations": copy}, "data": {"notes": "mine"}}
    home.patch(get(home, CONFIG_MAP, "ipxe-files"), edit)
    before = dhcp(home)
    fleet.assert_idempotent()
    assert (scripts(home), get(home, CONFIG_MAP, "ipxe-files")["data"]) == (SCRIPTS, {"notes": "mine"})
    assert "activation_code" not in exposed(home)
    assert dhcp(home) == before
    assert (condition(home, "node1", "Configured").reason, replicas(home)) == ("Applied", [1, 1])

    migrated = file_server(home)
    assert migrated["volumes"][1]["secret"]["secretName"] == "ipxe-files"
    for server in home.list(DEPLOYMENT):
        home.delete(server)
    install(home)
    migrated["containers"][0]["image"] = "docker.io/library/nginx:stable"  # The migration keeps the site's.
    own = dict.fromkeys(["nodeSelector", "serviceAccount", "serviceAccountName"])
    assert (file_server(home) | own, scripts(home)) == (migrated | own, SCRIPTS)


@pytest.mark.system
@pytest.mark.parametrize(
    ("kind", "typo"), [(IE_NODE, {"ipAddress": "192.0.2.2l"}), (PXE, {"kernelArgs": '"'})]
)
def test_a_script_that_cannot_be_made_again_is_moved_as_it_is(fleet, kind, typo):
    fleet.home.patch(fleet.home.get(kind, "node1"), {"spec": typo})
    fleet.settle()
    assert (condition(fleet.home, "node1", "Configured").reason, scripts(fleet.home)) == ("Kept", SCRIPTS)
    assert "activation_code" not in exposed(fleet.home)


def test_a_machine_that_has_joined_meanwhile_is_left_no_script(fleet):
    add_node(fleet.home, "node1")
    fleet.settle()
    assert (scripts(fleet.home), "activation_code" in exposed(fleet.home)) == ({}, False)


@pytest.mark.system
def test_the_old_scripts_are_served_until_the_secret_may_be_made(fleet, monkeypatch):
    def refuse(*args, **options):
        raise Forbidden("the roles are the old ones", code=403)

    with monkeypatch.context() as patch:
        patch.setattr(KubeClient, "create", refuse)
        fleet.settle(check=False)
    assert get(fleet.home, CONFIG_MAP, "ipxe-files")["data"] == SCRIPTS
    assert file_server(fleet.home)["volumes"][1]["configMap"]["name"] == "ipxe-files"
    assert (len(fleet.home.list(HOSTS)), replicas(fleet.home)) == (1, [1, 1])
    fleet.settle()
    assert (scripts(fleet.home), "activation_code" in exposed(fleet.home)) == (SCRIPTS, False)
