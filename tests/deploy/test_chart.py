"""The chart as Helm renders it, and as a real API server takes it."""

import base64
import itertools
import runpy
import tomllib

import pytest
import yaml
from support.api import EXAMPLE, NAMESPACE, ROOT, WIDGET, WIDGET_CRD, Api, crd

from wireloom import App, Kind
from wireloom.installation.rbac import rbac_of
from wireloom.loading.operators import load_apps
from wireloom.local import LocalFleet
from wireloom.settings import Settings

from .helm import CHART, OPERATORS, Helm, gated_app, problems_gateway, widget_app

pytestmark = pytest.mark.servers

CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
DEPLOYMENT = Kind("apps/v1", "Deployment")
DAEMON_SET = Kind("apps/v1", "DaemonSet")
SERVICE_MONITOR = Kind("monitoring.coreos.com/v1", "ServiceMonitor")


@pytest.fixture
def helm(tmp_path):
    return Helm(tmp_path)


@pytest.fixture(scope="module")
def server():
    """Of its own, since a release brings CRDs."""
    with LocalFleet(["bare"]) as fleet:
        yield fleet["bare"]


def everything(namespace):
    return {
        "operators": OPERATORS,
        "app": gated_app(namespace, "https://hooks.example.com"),
        "webhook": {
            "enabled": True,
            "url": "https://hooks.example.com",
            "tlsSecret": "hooks",
            "from": [{"ipBlock": {"cidr": "192.0.2.0/24"}}],
            "service": {
                "type": "LoadBalancer",
                "annotations": {"a": "b"},
                "clusterIP": "10.96.0.50",
                "nodePort": 30043,
                "externalTrafficPolicy": "Local",
                "loadBalancerClass": "example.com/internal",
                "loadBalancerIP": "192.0.2.1",
                "loadBalancerSourceRanges": ["192.0.2.0/24"],
            },
        },
        "settings": {"host-endpoint-interface": "bond0", "wiring-last-vni": 16_000_000},
        "image": {"pullSecrets": ["ours"]},
        "env": [
            {"name": "WIRELOOM_SRLINUX_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}
        ],
        "volumes": [{"name": "ca", "secret": {"secretName": "ca"}}],
        "volumeMounts": [{"name": "ca", "mountPath": "/ca"}],
        "pod": {
            "labels": {"team": "net"},
            "annotations": {"a": "b"},
            "tolerations": [{"operator": "Exists"}],
        },
        "worker": {"pod": {"nodeSelector": {"pool": "big"}}},
        "autoscaling": {"enabled": True, "matchLabels": {"namespace": namespace}},
        "metrics": {
            "from": [{"namespaceSelector": {}}],
            "serviceMonitor": {"enabled": True, "labels": {"a": "b"}},
        },
        "flower": {"service": {"type": "NodePort"}},
        "wiringAgent": {"underlay": "bond0", "runtimeSocket": "/run/k3s/containerd/containerd.sock"},
        "serviceAccount": {"annotations": {"a": "b"}},
        "commands": {
            "gateway": problems_gateway(),
            "ssh": {"args": ["lab", "gateway"], "port": 2222, "likeRoles": True},
            "quiet": {"args": ["problems", "gauges"]},
        },
    }


def named(manifests, kind):
    return {one["metadata"]["name"]: one for one in manifests if one["kind"] == kind}


def variables(deployment):
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    return {one["name"]: one.get("value", one.get("valueFrom")) for one in container["env"]}


@pytest.mark.system
def test_the_generated_files_are_those_of_the_code():
    wanted = runpy.run_path(str(ROOT / "deploy/generate.py"))["files"]()
    paths = [CHART / "values.schema.json", *(CHART / "generated").rglob("*.yaml")]
    found = {str(path.relative_to(CHART)): path.read_text() for path in paths}
    stale = sorted(name for name in wanted | found if wanted.get(name) != found.get(name))
    assert not stale, "run `make chart` (python deploy/generate.py), and commit what it writes"


def test_the_chart_has_the_version_of_the_package():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert chart["version"] == chart["appVersion"] == version


def test_helm_lint_passes(helm):
    for values in (None, everything("default"), {"hostNetwork": True, "ipv6": True}):
        assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values=values)


def test_rendering_is_repeatable(helm):
    for values in (None, everything("wireloom"), {"redis": {"url": "redis://:hunter2@redis.example"}}):
        assert helm.template(values) == helm.template(values)


def test_no_tool_may_prune_a_crd_or_a_namespace(helm):
    rendered = helm.render({"operators": ["bgp"]})
    for kind in ("CustomResourceDefinition", "Namespace"):
        notes = [one["metadata"]["annotations"] for one in named(rendered, kind).values()]
        assert {one["helm.sh/resource-policy"] for one in notes} == {"keep"}
        assert {one["argocd.argoproj.io/sync-options"] for one in notes} == {"Prune=false,Delete=false"}
        assert {one["kustomize.toolkit.fluxcd.io/prune"] for one in notes} == {"disabled"}


@pytest.mark.system
def test_the_defaults_install_on_a_bare_cluster_and_can_be_upgraded(server, tmp_path):
    helm, api = Helm(tmp_path, server.kubeconfig), Api(server, "plain")
    notes = helm.install("plain")
    assert "kubectl -n plain exec deploy/wireloom-watcher" in notes
    assert "webhook" not in notes
    assert set(named(api.list(DEPLOYMENT), "Deployment")) == {
        f"wireloom-{part}" for part in ("flower", "redis", "scheduler", "watcher")
    }

    helm.install("plain", {"hostNetwork": True})
    assert api.get(DEPLOYMENT, "wireloom-redis")["spec"]["template"]["spec"]["hostNetwork"]
    helm("uninstall", "wireloom", "--namespace=plain")


@pytest.mark.system
def test_everything_installs_with_no_warning_from_pod_security_and_data_outlives_the_release(
    server, tmp_path
):
    helm, api = Helm(tmp_path, server.kubeconfig), Api(server, "full")
    api.create(NAMESPACE, "full", metadata={"labels": {"pod-security.kubernetes.io/warn": "restricted"}})
    api.create(NAMESPACE, "netcon")
    api.install(crd(SERVICE_MONITOR), theirs := crd(Kind("inv.nephio.org/v1alpha1", "NodeModel")))
    notes = helm.install("full", everything("full"))
    assert "--secret-namespace full --webhook-url 'https://hooks.example.com'\n" in notes
    assert "`helm uninstall` leaves the webhook's configurations" in notes
    assert "WARNING" not in notes
    notes = helm.install("full", everything("full") | {"webhook": {}})
    assert "mutatingwebhookconfiguration wireloom.wireloom.io --ignore-not-found" in notes
    crds = named(api.list(CRD), "CustomResourceDefinition")
    assert {path.stem for path in (CHART / "generated/crds").iterdir()} < set(crds)
    assert WIDGET_CRD["metadata"]["name"] in crds
    assert "annotations" not in crds[theirs["metadata"]["name"]]["metadata"]
    assert "annotations" not in api.get(NAMESPACE, "netcon")["metadata"]
    [agent] = api.list(DAEMON_SET, namespace="wireloom-wiring")
    assert agent["spec"]["template"]["spec"]["containers"][0]["args"] == [
        "--runtime-socket=/run/k3s/containerd/containerd.sock",
        "--underlay=bond0",
    ]
    [scaler] = api.list(Kind("autoscaling/v2", "HorizontalPodAutoscaler"))
    assert api.get(DEPLOYMENT, scaler["spec"]["scaleTargetRef"]["name"])

    helm("uninstall", "wireloom", "--namespace=full")
    assert api.list(DEPLOYMENT) == []
    assert set(named(api.list(CRD), "CustomResourceDefinition")) == set(crds)
    assert api.get(NAMESPACE, "pxe")["status"]["phase"] == "Active"


def allowed(manifests, account):
    """Each (namespace, group, resource, name, verb) that is bound to it, but for those that others cover."""
    bound = {
        (one["metadata"].get("namespace"), one["roleRef"]["name"])
        for one in manifests
        if {"kind": "ServiceAccount", "name": account, "namespace": "wireloom"} in one.get("subjects", ())
    }
    found = {
        (place, *parts)
        for one in manifests
        if (place := one["metadata"].get("namespace"), one["metadata"]["name"]) in bound
        for rule in one.get("rules", ())
        for parts in itertools.product(
            rule["apiGroups"], rule["resources"], rule.get("resourceNames", [None]), rule["verbs"]
        )
    }

    def wider(place, group, resource, name, verb):
        return {(p, group, resource, n, verb) for p in (place, None) for n in (name, None)}

    return {one for one in found if wider(*one) & found == {one}}


@pytest.mark.parametrize(
    ("operators", "settings"),
    [
        *(([one], {}) for one in OPERATORS),
        (
            [],
            {"secret-namespace": ["*"], "secret-finalizer": False, "clusterprofile-provider-file": "a.json"},
        ),
        ([], {"clusterprofile-provider-file": "a.json", "clusterprofile-namespace": ["fleet", "hub"]}),
        ([], {"secret-finalizer": False, "clustername-configmap": False, "lease-namespace": "123"}),
        (
            OPERATORS,
            {
                "secret-namespace": ["argocd", "capi"],
                "namespace": "racks",
                "problems-heartbeat-namespace": "no",
                "pxe-namespace": "boot",
                "wiring-model-namespace": "models",
                "host-endpoint-interface": "bond0",
            },
        ),
    ],
)
def test_the_roles_get_just_what_wireloom_rbac_prints_for_their_variables(
    helm, monkeypatch, operators, settings
):
    rendered = helm.render({"operators": operators, "settings": settings})
    for name, value in variables(named(rendered, "Deployment")["wireloom-watcher"]).items():
        if isinstance(value, str):
            monkeypatch.setenv(name, value)
    expected = allowed(rbac_of(load_apps(operators), Settings(), at_home=True), "wireloom")
    assert expected
    assert allowed(rendered, "wireloom") == expected


def test_a_clean_up_role_is_bound_in_its_namespace_alone(helm):
    app = App()
    app.controller(
        WIDGET, name="narrow", namespaces=["lab"], owns=[Kind("v1", "Secret", namespaces=["lab"])]
    )(lambda ctx, key: None)
    printed = rbac_of([app], Settings(), at_home=True)
    rendered = helm.render({"app": widget_app("wireloom") | {"rbac": yaml.safe_dump_all(printed)}})
    assert allowed(rendered, "wireloom") == allowed(printed, "wireloom")

    def lasting(manifests):
        binding = named(manifests, "RoleBinding")["wireloom-home-clean-up"]
        rules = named(manifests, "ClusterRole")[binding["roleRef"]["name"]]["rules"]
        grants = (itertools.product(one["resources"], one["verbs"]) for one in rules)
        return binding["metadata"]["namespace"], set(itertools.chain(*grants))

    assert lasting(rendered) == lasting(printed)
    assert {("rolebindings", "patch"), ("widgets/status", "patch")} <= lasting(rendered)[1]


def test_an_apps_roles_are_bound_to_the_charts_account_in_either_form(helm):
    expected = allowed(rbac_of(load_apps([str(EXAMPLE)]), Settings(), at_home=True), "wireloom")
    assert allowed(helm.render({"app": widget_app("wireloom")}), "wireloom") == expected
    listed = [
        {"namespace": "a", "rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]}
    ]
    rendered = helm.render({"app": {"names": ["mine:app"], "rbac": listed}})
    assert ("a", "", "configmaps", None, "get") in allowed(rendered, "wireloom")
    assert list(named(rendered, "Namespace")) == ["a"]


def test_settings_reach_the_roles_as_they_were_written(helm, monkeypatch):
    settings = {
        "shared-cache": ["pods:namespaces=a,b", "services:off"],
        "only-cluster": ["edge1", "edge2"],
        "request-rate": 20_000_000,
        "grace-period": 60.5,
        "secret-finalizer": False,
    }
    own = {"bgp-job-command": [], "note": "$(HOME)", "limits": {"a": 1}}
    env = [{"name": "WIRELOOM_INSTALLATION", "value": "mine"}]
    rendered = helm.render({"operators": ["bgp"], "settings": settings, "app": {"settings": own}, "env": env})
    worker = named(rendered, "Deployment")["wireloom-worker"]
    given = {name: value for name, value in variables(worker).items() if isinstance(value, str)}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    read = Settings().model_dump(mode="json")
    assert {flag: read[flag.replace("-", "_")] for flag in settings} == settings
    assert read["installation"] == "mine"
    names = "BGP_JOB_COMMAND", "NOTE", "LIMITS", "JOB_IMAGE_NAME"
    assert [given[f"WIRELOOM_{name}"] for name in names] == ["[]", "$$(HOME)", '{"a":1}', "wireloom"]
    assert worker["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] == 66


def test_an_external_redis_replaces_the_bundled_one_and_its_url_is_only_in_a_secret(helm):
    rendered = helm.render({"redis": {"url": "rediss://:hunter2@redis.example:6379/0"}})
    assert "wireloom-redis" not in str(rendered)
    assert "hunter2" not in str(rendered)
    url = variables(named(rendered, "Deployment")["wireloom-watcher"])["WIRELOOM_REDIS"]["secretKeyRef"]
    assert b"hunter2" in base64.b64decode(named(rendered, "Secret")[url["name"]]["data"][url["key"]])

    rendered = helm.render(
        {"redis": {"urlSecret": {"name": "a"}}, "flower": {"passwordSecret": {"name": "b"}}}
    )
    assert named(rendered, "Secret") == {}
    assert "wireloom-passwords" not in str(rendered)
    given = variables(named(rendered, "Deployment")["wireloom-flower"])
    assert given["WIRELOOM_REDIS"] == {"secretKeyRef": {"name": "a", "key": "url"}}
    assert given["CHART_FLOWER_PASSWORD"] == {"secretKeyRef": {"name": "b", "key": "password"}}


def test_the_policies_open_redis_only_to_the_pods_that_are_given_its_url(helm):
    rendered = helm.render(everything("wireloom"))
    policies = named(rendered, "NetworkPolicy")
    [rule] = policies["wireloom-redis"]["spec"]["ingress"]
    for name, deployment in named(rendered, "Deployment").items():
        labels = deployment["spec"]["template"]["metadata"]["labels"].items()
        assert policies["wireloom"]["spec"]["podSelector"]["matchLabels"].items() <= labels
        is_let_in = any(peer["podSelector"]["matchLabels"].items() <= labels for peer in rule["from"])
        assert is_let_in == ("WIRELOOM_REDIS" in variables(deployment)), name


def test_values_that_are_left_blank_count_as_empty(helm):
    blank = dict.fromkeys(["operators", "settings", "env", "volumes", "volumeMounts", "commands"])
    rendered = helm.render(blank | {"app": dict.fromkeys(["names", "files", "settings", "rbac", "crds"])})
    assert named(rendered, "Deployment") == named(helm.render(), "Deployment")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"workers": {"replicas": 3}}, "'workers' not allowed"),
        ({"worker": {"replicas": -1}}, "/worker/replicas"),
        ({"redis": {"port": None}}, "missing property 'port'"),
        ({"operators": ["wirng"]}, "'wiring'"),
        ({"settings": {"concurency": 2}}, "'concurency' not allowed"),
        ({"settings": {"wiring-mtu": 1}}, "/settings/wiring-mtu"),
        ({"settings": {"srlinux-password": "hunter2"}}, "'srlinux-password' not allowed"),
        ({"redis": {"url": "http://:hunter2@host"}}, "redis.url is not a Redis URL"),
        ({"redis": {"url": "redis://a", "urlSecret": {"name": "b"}}}, "give one"),
        ({"app": {"names": ["a.py"]}}, "--set-file app.rbac=FILE"),
        ({"app": {"names": ["a.py"], "rbac": "rbac.yaml"}}, "app.rbac must hold Kubernetes manifests"),
        ({"app": {"files": {"a.py": ""}}}, "app.names={a.py}"),
        ({"autoscaling": {"enabled": True}}, "no workers to scale"),
        ({"hostNetwork": True, "worker": {"healthPort": 9781}}, "a port is used twice"),
        ({"commands": {"redis": {"args": ["status"]}}}, "commands.redis has the name"),
        ({"commands": {"passwords": {"args": ["status"]}}}, "commands.passwords has the name"),
    ],
)
def test_a_bad_value_is_named(helm, values, message):
    done = helm.attempt("template", CHART, values=values)
    assert done.returncode
    assert message in done.stderr
    assert "hunter2" not in done.stderr
