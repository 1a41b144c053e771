"""The operator in its own processes, over two clusters, under the printed roles.

These clusters have no kubelet, so the operator is asked to dial.
"""

import re
import threading
from contextlib import ExitStack

import pytest
from support.api import CONFIG_MAP, NAMESPACE, POD, SECRET
from support.deployed import answers, deployed, manifest, printed, public
from support.installation import eventually

from wireloom import Kind

from .device import HOST_KEYS, Device, free_port
from .nodes import SRLINUX, create_node, phase, run_pod

pytestmark = pytest.mark.system

LICENCE = "a-licence-that-must-stay-secret"
PORT = free_port()


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with deployed(tmp_path_factory.mktemp("srlinux"), "srlinux") as fleet:
        fleet.installation.options.update(srlinux_ssh_port=PORT, srlinux_host_keys=HOST_KEYS)
        fleet.words += ("--leader-elect=true", "--srlinux-reach=direct")
        fleet.start()
        for client in fleet.clients.values():
            client.create(manifest(NAMESPACE, "srlinux-controller", ""))
            data = {"all.key": LICENCE}
            client.create(manifest(SECRET, "srlinux-licenses", "srlinux-controller", stringData=data))
        yield fleet


@pytest.mark.parametrize(
    ("topology", "cluster"), [("2node-srl-ixr6-with-oc-services", "mgmt"), ("2node-srl-with-cert", "edge1")]
)
def test_what_kne_does(fleet, topology, cluster):
    text, client = re.sub("#.*", "", public(f"srlinux/{topology}.pbtxt").read_text()), fleet[cluster]
    head, *nodes = ({**dict(reversed(re.findall(r'(\w+): "(.*)"', part)))} for part in text.split("nodes:"))
    namespace = head["name"]
    client.create(manifest(NAMESPACE, namespace, ""))
    for number, node in enumerate(nodes, 1):
        name, has_config = node["name"], "file" in node
        config = {
            "image": "ghcr.io/nokia/srlinux:latest",
            "init-image": "us-west1-docker.pkg.dev/kne-external/kne/init-wait:ga",
            "cert": {}
            if has_config
            else {"cert_name": node["cert_name"], "key_name": "N/A", "key_size": 4096},
            "config_file": "config.cli",
        }
        spec = {
            "model": node.get("model", "ixrd2"),
            "num-interfaces": 1,
            "constraints": {"cpu": "2000m", "memory": "4Gi"},
        }
        create_node(client, name, namespace, file="config.cli" if has_config else None, config=config, **spec)
        pod = eventually(lambda name=name: client.get(POD, name, namespace=namespace), timeout=60)
        assert (pod["status"]["phase"], pod["metadata"]["labels"]["app"]) == ("Pending", name)
        assert pod["spec"]["initContainers"][0]["args"] == ["2", "0"]
        volumes = {one["name"]: one for one in pod["spec"]["volumes"]}
        assert "license" in volumes
        if has_config:
            assert volumes["startup-config-volume"]["configMap"]["name"] == f"{name}-config"
        with Device(f"127.0.{8 + has_config}.{number}", PORT) as device:
            run_pod(client, name, device.address, namespace)
            wanted = "loaded" if has_config else "not-provided"
            eventually(lambda name=name, wanted=wanted: phase(client, name, namespace) == wanted)
        assert device.loads == ["source /tmp/startup-config/config.cli"] * has_config
        assert device.checkpoints == ["initial"]


def test_twenty_nodes_load_side_by_side_while_one_never_answers(fleet):
    places = {f"n{number}": fleet["edge1" if number % 2 else "mgmt"] for number in range(21)}
    loading, several = [], threading.Event()

    def load_when_others_do():
        loading.append(None)
        if len(loading) >= 5:
            several.set()
        return "" if several.wait(50) else "Error: it was alone"

    with ExitStack() as stack:
        devices = {
            name: stack.enter_context(Device(f"127.0.10.{int(name[1:]) + 1}", PORT)) for name in places
        }
        devices["n0"].is_mute = True
        for name, client in places.items():
            devices[name].faults["source"] = load_when_others_do
            create_node(client, name, file="config.cli")
        for name, client in places.items():
            eventually(
                lambda name=name, client=client: client.get(POD, name, namespace="default"), timeout=60
            )
            run_pod(client, name, devices[name].address)
        mute = devices.pop("n0")
        eventually(lambda: all(phase(places[name], name) == "loaded" for name in devices), timeout=90)
        assert [len(device.loads) for device in devices.values()] == [1] * 20
        assert mute.callers
        assert phase(fleet.home, "n0") == "pending"
        fleet.home.delete(fleet.home.get(SRLINUX, "n0", namespace="default"))
    seen = fleet.installation.redis_dump() + fleet.operator.output()
    assert "srlinux-licenses" in seen
    assert not re.search(f"NokiaSrl1|{LICENCE}|YS1saWNlbmNl|set / system", seen)


def test_the_deployment_for_kne_is_accepted_and_its_command_gets_ready(tmp_path):
    account = "--service-account=srlinux-controller/srlinux-controller-controller-manager"
    with deployed(tmp_path, "srlinux", clusters=["mgmt"]) as fleet:
        roles = printed(
            "rbac", "srlinux", account, "--installation=srlinux", "--secret-namespace=srlinux-controller"
        )
        login = fleet.account("mgmt", "kne", [*roles, *printed("srlinux", "manifests", "--image=wireloom")])
        [deployment] = fleet.home.list(Kind("apps/v1", "Deployment"), namespace="srlinux-controller")
        manager = deployment["spec"]["template"]["spec"]["containers"][1]
        env, port = {one["name"]: one["value"] for one in manager["env"]}, free_port()
        here = {":8081": f"127.0.0.1:{port}", ":8080": "127.0.0.1:0"}
        args = [
            re.sub("(?<==).*", lambda value: here.get(value[0], value[0]), arg) for arg in manager["args"]
        ]
        process = fleet.installation.start(
            *manager["command"][1:], *args, kubeconfig=login, installation=env["WIRELOOM_INSTALLATION"]
        )
        create_node(fleet.home, "srl")
        eventually(lambda: fleet.home.get(CONFIG_MAP, "srlinux-variants", namespace="default"), timeout=60)
        path = manager["readinessProbe"]["httpGet"]["path"]
        eventually(lambda: answers(f"http://127.0.0.1:{port}{path}"))
        assert "orbidden" not in process.output()
