"""The chart's own Pods on a real kubelet, under the chart's roles."""

import base64
import json
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from support.api import CONFIG_MAP, EXAMPLE, NAMESPACE, POD, SECRET, WIDGET, WIDGET_CRD, Api
from support.deployed import manifest, printed
from support.installation import WIRELOOM, eventually
from support.system.pods import needs_node, start_control_plane

from wireloom import Client, Kind, WireloomError
from wireloom.local import ApiServer, Etcd, Node
from wireloom.local.servers.certificates import SERVICE_ADDRESS

from .cluster import ServerWithAccounts, Services, is_ready, start_account_controllers, wait_until_refused
from .helm import GATE, Helm, gated_app, problems_gateway
from .image import redis_image, wireloom_image

pytestmark = needs_node

NODE = Kind("v1", "Node")
LINK = Kind("inv.nephio.org/v1alpha1", "Link")
OPERATORS = ["problems", "wiring"]
ONE_OF_EACH = {role: {"replicas": 1} for role in ("watcher", "scheduler", "worker")}
REDIS_ADDRESS = "10.96.255.254"


class Site:
    """The home cluster with one node, and a member that its Pods reach at the node's address."""

    def __init__(self, stack, folder):
        pool = stack.enter_context(ThreadPoolExecutor(1))
        built = pool.submit(
            lambda: [redis_image("docker.io/library/redis:8.8"), wireloom_image("wireloom:0.1.0")]
        )
        etcd = stack.enter_context(Etcd())
        self.servers = home, member = ServerWithAccounts(etcd, "mgmt"), ApiServer(etcd, "edge1")
        for server in self.servers:
            stack.callback(server.close)
            server.launch()
        for server in self.servers:
            server.start()
            start_account_controllers(stack, server)
        start_control_plane(stack, home)
        self.folder, self.helm = folder, Helm(folder, home.kubeconfig)
        self.home, self.member = Api(home, "wireloom"), Api(member)
        self.client = stack.enter_context(Client(home.kubeconfig))
        self.node = stack.enter_context(Node(home, "host"))
        for image in built.result():
            self.node.load(image)
        self.services = Services(stack, self.node, self.home.client)
        self.services.lead_to_server((SERVICE_ADDRESS, 443), home)
        self.services.lead_to_server((self.node.address, member.port), member)
        self.webhook_url = f"https://127.0.0.1:{self.services.publish('wireloom', 'wireloom-webhook')}"
        stack.callback(self.print_pods)

    def install(self, namespace, values, parts, how=Helm.install):
        """Unlike `helm --wait`, it gives up as soon as a program keeps failing."""
        how(self.helm, namespace, ONE_OF_EACH | values)

        def ready():
            pods = self.pods(namespace)
            for part, pod in pods.items():
                status = pod["status"]
                for container in status.get("initContainerStatuses", []) + status.get(
                    "containerStatuses", []
                ):
                    end = container["lastState"].get("terminated", {})
                    keeps_failing = end.get("exitCode") in (1, 2) and container["restartCount"] > 2
                    assert not keeps_failing, f"{part}: {end.get('message')}"
            return {part for part, pod in pods.items() if is_ready(pod)} == {*ONE_OF_EACH, "redis", *parts}

        eventually(ready, "the chart's Pods to be ready", timeout=400)

    def pods(self, namespace):
        return {
            pod["metadata"]["labels"].get("app.kubernetes.io/component"): pod
            for pod in self.home.list(POD, namespace=namespace)
        }

    def wireloom(self, namespace, *args):
        """In the watcher's Pod, as the chart's notes say."""
        command = ["wireloom", *args, "-o", "json"]
        return json.loads(self.client.exec(self.pods(namespace)["watcher"], command, timeout=120).stdout)

    def get(self, service, path, authorization="", body=None):
        def endpoint():
            with suppress(ConnectionRefusedError):
                return self.services.endpoint("wireloom", service)

        url = "http://{}:{}".format(*eventually(endpoint, f"a ready Pod of {service}")) + path
        request = urllib.request.Request(url, body, {"Authorization": authorization} if authorization else {})
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with self.services.inside(partial(direct.open, request, timeout=60)) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name, **labels):
        """The values that the metrics' Service has for it."""
        families = text_string_to_metric_families(self.get("wireloom-metrics", "/metrics")[1])
        samples = (sample for family in families for sample in family.samples)
        return [one.value for one in samples if one.name == name and labels.items() <= one.labels.items()]

    def print_pods(self):
        """pytest shows this if a test failed."""
        for pod in self.client.list(POD):
            print(f"--- {pod['metadata']['namespace']}/{pod['metadata']['name']}: {pod['status']}")
            with suppress(WireloomError):
                print(self.client.log(pod)[-4000:])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ExitStack() as stack:
        site = Site(stack, tmp_path_factory.mktemp("chart"))
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        site.home.create(NAMESPACE, "wireloom", metadata={"labels": labels})
        values = {
            "operators": OPERATORS,
            "app": gated_app("wireloom", site.webhook_url),
            "webhook": {"enabled": True, "url": site.webhook_url, "replicas": 1},
            "settings": {"concurrency": 1, "wiring-mtu": 1400},
            "autoscaling": {"enabled": True},
            "commands": {"gateway": problems_gateway()},
            # In place of cluster DNS.
            "pod": {"hostAliases": [{"ip": REDIS_ADDRESS, "hostnames": ["wireloom-redis.wireloom.svc"]}]},
        }
        site.services.lead_to_service((REDIS_ADDRESS, 6379), "wireloom", "wireloom-redis")
        site.install("wireloom", values, ["flower", "gateway", "webhook"])
        yield site


def test_an_object_is_reconciled_and_its_name_guarded_in_a_member_that_has_a_least_privilege_account(site):
    site.member.install(WIDGET_CRD, *printed("crds", *OPERATORS))
    home, member = site.servers
    config = yaml.safe_load(member.kubeconfig_for("admin"))
    reach = {"server": f"https://{site.node.address}:{member.port}", "tls-server-name": "localhost"}
    config["clusters"][0]["cluster"] |= reach
    (admin := site.folder / "edge1-admin.yaml").write_text(yaml.safe_dump(config))
    add = ["cluster", "add", "edge1", *OPERATORS, EXAMPLE, GATE, "--create-account"]
    add += [f"--from-kubeconfig={admin}", f"--webhook-url={site.webhook_url}"]
    subprocess.run([*site.services.entering, *WIRELOOM, *add, f"--kubeconfig={home.kubeconfig}"], check=True)

    [token] = site.member.list(SECRET, namespace="wireloom")
    stored = yaml.safe_load(base64.b64decode(site.home.get(SECRET, "edge1-kubeconfig")["data"]["value"]))
    assert stored["users"][0]["user"] == {"token": base64.b64decode(token["data"]["token"]).decode()}

    site.member.widget("blue", size=7)
    eventually(lambda: site.member.get(WIDGET, "blue").get("status"), timeout=120)
    assert site.member.get(CONFIG_MAP, "blue")["data"] == {"size": "7"}
    eventually(lambda: site.member.get(CONFIG_MAP, "clustername"))
    assert site.metric("wireloom_cached_objects", cluster="edge1")
    for api in (site.home, site.member):
        wait_until_refused(api, "blue", "edge1/default")
    eventually(lambda: not [row for row in site.wireloom("wireloom", "status") if row.get("error")])


def test_the_autoscalers_metric_is_served(site):
    [scaler] = site.home.list(Kind("autoscaling/v2", "HorizontalPodAutoscaler"))
    metric = scaler["spec"]["metrics"][0]["external"]["metric"]
    assert len(site.metric(metric["name"], **metric["selector"]["matchLabels"])) == 1


def test_flower_asks_for_the_password_in_the_secret(site):
    password = base64.b64decode(site.home.get(SECRET, "wireloom-passwords")["data"]["flower-password"])
    assert site.get("wireloom-flower", "/fleet")[0] == 401
    status, page = site.get(
        "wireloom-flower", "/fleet", f"Basic {base64.b64encode(b'admin:' + password).decode()}"
    )
    assert (status, "mgmt" in page) == (200, True)


def test_redis_asks_for_its_password(site):
    command = ["env", "-u", "REDISCLI_AUTH", "redis-cli", "ping"]
    assert b"NOAUTH" in site.client.exec(site.pods("wireloom")["redis"], command, check=False).stdout


def test_the_scheduler_does_not_get_the_token_that_generated_the_passwords(site):
    command = ["ls", "/var/run/secrets/kubernetes.io/serviceaccount"]
    assert b"token" in site.client.exec(site.pods("wireloom")["watcher"], command).stdout
    assert b"No such" in site.client.exec(site.pods("wireloom")["scheduler"], command, check=False).stderr


def test_a_command_serves_under_its_own_account(site):
    status, text = site.get(
        "wireloom-gateway", "/problem", "Bearer for-the-gateway", b'{"problemName": "none"}'
    )
    assert status == 404, text  # which it could not know without its role
    assert site.pods("wireloom")["gateway"]["spec"]["serviceAccountName"] == "wireloom-gateway"


def test_the_agents_pod_wires_two_pods(site):
    container = {"name": "main", "image": Node.image, "imagePullPolicy": "Never"}
    for name in "ab":
        spec = {"containers": [container], "terminationGracePeriodSeconds": 0}
        site.client.create(manifest(POD, name, annotations={"nephio.org/wiring": "true"}, spec=spec))
    ends = [{"topology": "default", "nodeName": name, "interfaceName": "e1"} for name in "ab"]
    site.client.create(manifest(LINK, "a-b", spec={"endpoints": ends}))

    def is_wired():
        conditions = site.home.get(LINK, "a-b", namespace="default").get("status", {}).get("conditions", ())
        pod = site.home.get(POD, "a", namespace="default")
        return (
            ("Wired", "True") in [(one["type"], one["status"]) for one in conditions]
            and is_ready(pod)
            and pod
        )

    pod = eventually(is_wired, timeout=120)
    assert site.client.exec(pod, ["cat", "/sys/class/net/e1/mtu"]).stdout == b"1400\n"


@pytest.fixture
def _without_pod_network(site):
    """As a network plugin reports it, which keeps other Pods off the node."""

    def report(is_down):
        known = site.home.get(NODE, "host")["status"]["conditions"]
        conditions = [one for one in known if one["type"] != "NetworkUnavailable"]
        conditions.append({"type": "NetworkUnavailable", "status": str(is_down)})
        site.home.patch(NODE, "host", {"status": {"conditions": conditions}}, subresource="status")
        eventually(lambda: bool(site.home.get(NODE, "host")["spec"].get("taints")) == is_down, timeout=60)

    report(True)
    yield
    report(False)


@pytest.mark.usefixtures("_without_pod_network")
def test_bgp_starts_from_applied_manifests_on_a_node_that_has_no_pod_network_and_no_dns(site):
    values = {
        "operators": ["bgp"],
        "settings": {"concurrency": 1},
        "hostNetwork": True,
        "flower": {"enabled": False},
        "redis": {"port": 6380},  # the relay to the other release's has 6379
    }
    site.home.create(NAMESPACE, "bootstrap")
    site.install("bootstrap", values, [], how=Helm.sync)
    addresses = {part: pod["status"]["podIP"] for part, pod in site.pods("bootstrap").items()}
    assert addresses == dict.fromkeys(["redis", "scheduler", "watcher", "worker"], site.node.address)
    discoveries = Kind("topology.cninanny.sap.cc/v1alpha1", "LabelDiscovery")
    eventually(lambda: site.home.list(discoveries, namespace="cni-nanny"), timeout=120)
