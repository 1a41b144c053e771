"""What the chart installs, the commands print and the operators make, under managed clusters' rules."""

from contextlib import closing, suppress

import pytest
import yaml
from compatibility import stored
from compatibility.interface import OPERATORS
from deploy.helm import CHART, Helm
from support.api import NAMESPACE, POD, Api, crd
from support.deployed import manifest, printed
from support.installation import eventually
from wireloom.operators.bgp.app import app as bgp
from wireloom.operators.bgp.resources import BGP_PEER, HOST_ENDPOINT, JOB, NODE
from wireloom.operators.bgp.settings import Settings as BgpSettings
from wireloom.operators.labs.resources import SRLINUX, Lab
from wireloom.operators.pxe.dnsmasq import DhcpHosts

from wireloom import Kind, WireloomError
from wireloom.loading.operators import load_apps
from wireloom.local import wait_until
from wireloom.testing.servers import ReusableServer, Servers

from .admission import install_policies, refusal, strict_server

pytestmark = pytest.mark.servers

IMAGE = "registry.example/wireloom"
CALICO = [crd(kind, scope="Cluster", status=False) for kind in (BGP_PEER, HOST_ENDPOINT)]
WITH_WEBHOOK = {
    "app": {"names": ["mine:app"], "rbac": [{"rules": []}]},
    "webhook": {"enabled": True, "url": "https://hooks.example.com", "tlsSecret": "hooks"},
}
PXE_SITE = "pxe", "manifests", "--host=host", "--interface=boot0", f"--image={IMAGE}"


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with closing(Servers()) as pool, strict_server(pool._etcd, tmp_path_factory.mktemp("strict")) as server:
        install_policies(server)
        pool.give_back([ReusableServer(server)])
        yield pool, server


@pytest.fixture
def _wireloom_servers(strict):
    return strict[0]


@pytest.fixture
def start(wireloom_fleet):
    """With every CRD from the first, since the owners' plugin learns of new kinds only every 30 s."""
    return lambda *apps: wireloom_fleet(*apps, crds=[*printed("crds", *OPERATORS), *CALICO])


@pytest.fixture
def admitted(strict):
    """Applies manifests, and waits until each workload's Pod would be admitted. Returns their specs."""
    pool, server = strict
    pool.give_back(pool.borrow(1))

    def admitted(manifests):
        pods = {}
        with closing(Api(server).client) as api:
            for one in sorted(manifests, key=lambda one: one["kind"] != "Namespace"):
                if one["kind"] != "CustomResourceDefinition":
                    api.apply(one, manager="test")
                if template := one.get("spec", {}).get("template"):
                    pods[one["metadata"]["name"]] = one["metadata"]["namespace"], template["spec"]
        for namespace, spec in pods.values():
            wait_until_admitted(server, namespace, spec)
        return {name: spec for name, (_, spec) in pods.items()}

    return admitted


def wait_until_admitted(server, namespace, spec):
    """A new role or quota takes a moment to count."""
    with suppress(WireloomError):
        wait_until(lambda: not refusal(server, namespace, spec), timeout=20, what="admission")
    assert not refusal(server, namespace, spec)


def constraints(manifests):
    rules = (rule for one in manifests for rule in one.get("rules", ()))
    return {name for rule in rules if "use" in rule["verbs"] for name in rule["resourceNames"]}


def has_writable_home(spec):
    container = spec["containers"][-1]
    [home] = (one["value"] for one in container["env"] if one["name"] == "HOME")
    [mount] = (one for one in container["volumeMounts"] if one["mountPath"] == home)
    return not mount.get("readOnly") and {"name": mount["name"], "emptyDir": {}} in spec["volumes"]


def rendered(folder, values, *, openshift=True):
    flags = ["--api-versions=security.openshift.io/v1"] if openshift else []
    values = values | {"image": {"repository": IMAGE}}
    text = Helm(folder)("template", "wireloom", CHART, "--namespace=default", *flags, values=values)
    return list(filter(None, yaml.load_all(text, yaml.CSafeLoader)))


def test_the_server_refuses_what_those_platforms_would(strict, admitted):
    plain = {"containers": [{"name": "main", "image": IMAGE}]}
    assert not refusal(strict[1], "default", plain)
    for fields, cause in [
        ({"priorityClassName": "system-node-critical"}, "insufficient quota"),
        ({"securityContext": {"runAsUser": 1000}}, "no constraint"),
        ({"hostNetwork": True}, "no constraint"),
    ]:
        eventually(lambda: cause in refusal(strict[1], "default", plain | fields))  # noqa: B023 - called at once


@pytest.mark.parametrize(
    ("values", "granted"),
    [
        ({"commands": {"gauges": {"args": ["problems", "gauges"]}}}, set()),
        (
            {"hostNetwork": True, "pod": {"priorityClassName": "system-cluster-critical"}} | WITH_WEBHOOK,
            {"hostnetwork-v2"},
        ),
        ({"operators": ["wiring"]}, {"privileged"}),
    ],
)
def test_the_charts_pods_are_admitted_with_the_least_constraint(admitted, tmp_path, values, granted):
    manifests = rendered(tmp_path, values)
    pods = admitted(manifests)
    assert constraints(manifests) == granted
    pods.pop("wireloom-wiring-agent", None)
    assert all(one["securityContext"]["runAsNonRoot"] for one in pods.values())
    del pods["wireloom-redis"]
    assert len(pods) > 2
    assert all(map(has_writable_home, pods.values()))


def test_a_users_own_ids_and_home_stay_and_other_clusters_get_the_charts_user(tmp_path):
    def spec(name, values, **options):
        found = (one for one in rendered(tmp_path, values, **options) if one["kind"] == "Deployment")
        return next(one for one in found if one["metadata"]["name"] == name)["spec"]["template"]["spec"]

    assert spec("wireloom-redis", {}, openshift=False)["securityContext"]["runAsUser"] == 1000
    mount = {"name": "own", "mountPath": "/home/wireloom/"}
    own = spec("wireloom-watcher", {"pod": {"securityContext": {"runAsUser": 7}}, "volumeMounts": [mount]})
    assert own["securityContext"]["runAsUser"] == 7
    assert [one for one in own["containers"][0]["volumeMounts"] if "home" in one["mountPath"]] == [mount]


def test_the_agent_is_admitted_and_its_quota_limits_nothing(admitted):
    manifests = printed("wiring", "manifests", f"--image={IMAGE}")
    assert list(admitted(manifests)) == ["wireloom-wiring-agent"]
    assert [list(one["spec"]) for one in manifests if one["kind"] == "ResourceQuota"] == [["scopeSelector"]]


def test_a_boot_site_and_an_operator_in_one_pod_are_admitted(admitted):
    site, kne = printed(*PXE_SITE), printed("srlinux", "manifests", f"--image={IMAGE}")
    pods = admitted([*site, *kne])
    assert len(pods) == 4
    assert constraints(kne) == {"nonroot-v2"}
    assert has_writable_home(pods["pxe-controller"])


def test_bgp_has_its_job_admitted_and_gives_an_endpoint_its_owner(start, strict):
    fleet = start(bgp(BgpSettings(job_image_name=IMAGE, host_endpoint_interface="*")))
    for one in (
        *printed("bgp", "manifests"),
        manifest(NODE, "n1", "", labels={"topology.kubernetes.io/zone": "r1"}),
    ):
        fleet.home.apply(one)
    fleet.home.create(manifest(HOST_ENDPOINT, "n1", "", spec={"node": "n1"}))
    fleet.settle()
    assert fleet.home.get(HOST_ENDPOINT, "n1")["metadata"]["ownerReferences"][0]["kind"] == "Node"
    [job] = fleet.home.list(JOB)
    wait_until_admitted(strict[1], "cni-nanny", job["spec"]["template"]["spec"])


@pytest.mark.parametrize(
    ("operator", "children"),
    [
        ("labs", POD),
        ("pxe", DhcpHosts),
        ("problems", Kind("netcon.janog.gr.jp/v1alpha1", "ProblemEnvironment")),
    ],
)
def test_an_operator_makes_its_children_under_its_own_roles(start, operator, children):
    fleet = start(*load_apps([operator]))
    stored.seed(fleet.home)
    before = len(fleet.home.list(children))
    fleet.settle()
    assert len(fleet.home.list(children)) > before


def test_wiring_makes_a_nodes_endpoints(start):
    fleet = start(*load_apps(["wiring"]))
    model, device, endpoint = (
        Kind("inv.nephio.org/v1alpha1", kind) for kind in ("NodeModel", "Node", "Endpoint")
    )
    ports = {"interfaces": [{"name": "e1"}]}
    fleet.home.apply(manifest(NAMESPACE, "network-system", ""))
    fleet.home.create(manifest(model, "x.server.com-server1", "network-system", spec=ports))
    fleet.home.create(manifest(device, "a", spec={"provider": "x.server.com"}))
    fleet.settle()
    [made] = fleet.home.list(endpoint)
    assert made["metadata"]["ownerReferences"][0]["blockOwnerDeletion"]


def test_srlinux_has_its_pod_admitted(start):
    fleet = start(*load_apps(["srlinux"]))
    fleet.home.create(manifest(SRLINUX, "leaf", spec={}))
    fleet.settle()
    assert fleet.home.get(POD, "leaf", namespace="default")


def test_a_lab_names_the_verb_that_rancher_wants(start):
    [app] = load_apps(["labs"])
    app._rules = ()  # as in the roles of an earlier release
    fleet = start(app)
    stored.seed(fleet.home)
    fleet.settle(check=False)
    status = fleet.home.get(Lab, "pair", namespace="default").status.nodes[0]
    assert status.state == "Failed"
    assert "Rancher wants the verb updatepsa" in status.message
