"""The webhook role as Helm renders it. test_chart.py installs it, and test_pods.py runs it."""

import pytest
import yaml
from support.api import EXAMPLE

from wireloom.installation.rbac import rbac_of
from wireloom.loading.operators import load_apps
from wireloom.settings import Settings

from .helm import CHART, GATE, OPERATORS, Helm, gated_app
from .test_chart import allowed, named, variables

pytestmark = pytest.mark.servers

URL = "https://hooks.example.com"


@pytest.fixture
def helm(tmp_path):
    return Helm(tmp_path)


def on(**webhook):
    return {"operators": ["problems"], "webhook": {"enabled": True, "url": URL} | webhook}


def pod_of(rendered, part):
    return named(rendered, "Deployment")[f"wireloom-{part}"]["spec"]["template"]["spec"]


def settings_of(rendered, monkeypatch):
    """As the role would read them from its variables."""
    for name, value in variables(named(rendered, "Deployment")["wireloom-webhook"]).items():
        if isinstance(value, str):
            monkeypatch.setenv(name, value)
    return Settings()


def test_it_is_off_by_default_and_brings_no_right(helm):
    rendered = helm.render({"operators": OPERATORS})
    assert "wireloom-webhook" not in str(rendered)
    assert "wireloom.wireloom.io" not in str(rendered)


def test_it_has_what_the_watcher_has_but_does_not_wait_for_redis(helm):
    mounted = {"volumes": [{"name": "a", "emptyDir": {}}], "volumeMounts": [{"name": "a", "mountPath": "/a"}]}
    values = on() | mounted | {"app": gated_app("wireloom", URL), "settings": {"cluster-name": "hub"}}
    rendered = helm.render(values)
    watcher, webhook = pod_of(rendered, "watcher"), pod_of(rendered, "webhook")
    [theirs], [ours] = watcher["containers"], webhook["containers"]
    assert ours["command"] + ours["args"][:3] == ["wireloom", "webhook", "problems", "widget.py", "gate.py"]
    for field in ("env", "volumeMounts", "workingDir", "readinessProbe", "livenessProbe"):
        assert ours[field] == theirs[field]
    for field in ("volumes", "serviceAccountName"):
        assert webhook[field] == watcher[field]
    assert "initContainers" not in webhook
    spec = named(rendered, "Deployment")["wireloom-webhook"]["spec"]
    assert (spec["replicas"], spec["strategy"]["rollingUpdate"]["maxUnavailable"]) == (2, 0)
    assert named(rendered, "PodDisruptionBudget")["wireloom-webhook"]["spec"]["selector"] == spec["selector"]
    policy = named(rendered, "NetworkPolicy")["wireloom-webhook"]["spec"]
    assert (policy["podSelector"], policy["ingress"]) == (spec["selector"], [{"ports": [{"port": 9443}]}])


@pytest.mark.parametrize(
    ("url", "service", "ports"),
    [
        ("https://10.96.0.50", {"clusterIP": "10.96.0.50"}, {"port": 443}),
        ("HTTPS://[fd00::8443]:08443/a/b.c/", {"type": "LoadBalancer"}, {"port": 8443}),
        ("https://node.example:30443", {"type": "NodePort"}, {"port": 30443, "nodePort": 30443}),
        (URL, {"type": "NodePort", "nodePort": 30001}, {"port": 443, "nodePort": 30001}),
    ],
)
def test_the_services_port_follows_the_url(helm, monkeypatch, url, service, ports):
    rendered = helm.render(on(url=url, service=service, port=10250))
    spec = named(rendered, "Service")["wireloom-webhook"]["spec"]
    assert spec["ports"] == [{"name": "webhook", "targetPort": 10250, **ports}]
    assert service.items() <= (spec | ports).items()
    assert "--webhook-bind-address=:10250" in pod_of(rendered, "webhook")["containers"][0]["args"]
    assert settings_of(rendered, monkeypatch).webhook_url == Settings(webhook_url=url).webhook_url


def test_the_users_certificate_is_mounted_for_the_webhook_alone(helm):
    rendered = helm.render(on(tlsSecret="mine"))
    pod = pod_of(rendered, "webhook")
    [container] = pod["containers"]
    [volume] = (one["name"] for one in pod["volumes"] if one.get("secret") == {"secretName": "mine"})
    [mount] = (one for one in container["volumeMounts"] if one["name"] == volume)
    assert f"--webhook-cert-dir={mount['mountPath']}" in container["args"]
    assert "subPath" not in mount  # which would hide a renewal
    assert str(rendered).count("'mine'") == 1


@pytest.mark.parametrize(
    ("operators", "settings"),
    [
        (["wiring"], {"installation": "shop", "lease-namespace": "123"}),
        (OPERATORS, {"secret-namespace": ["argocd", "capi"], "pxe-namespace": "boot", "namespace": "racks"}),
    ],
)
def test_the_roles_get_just_what_wireloom_rbac_prints_with_the_url(helm, monkeypatch, operators, settings):
    rendered = helm.render(on() | {"operators": operators, "settings": settings})
    read = settings_of(rendered, monkeypatch)
    printed = rbac_of(
        load_apps(operators), read, at_home=True, installation=read.installation, account="wireloom"
    )
    assert allowed(rendered, "wireloom") == allowed(printed, "wireloom")
    assert any(name == f"{read.installation}.wireloom.io" for *_, name, _ in allowed(printed, "wireloom"))


def test_an_apps_rights_come_from_what_rbac_printed_with_the_url_and_the_installation(helm):
    apps = load_apps([str(EXAMPLE), str(GATE)])

    def values(printed):
        return on() | {"operators": [], "app": gated_app("wireloom", URL) | {"rbac": yaml.dump_all(printed)}}

    printed = rbac_of(apps, Settings(webhook_url=URL), at_home=True)
    granted = allowed(helm.render(values(printed)), "wireloom")
    assert granted == allowed(printed, "wireloom")
    creatable = {resource for _, _, resource, _, verb in granted if verb == "create"}
    assert {one for one in creatable if "webhook" in one} == {"validatingwebhookconfigurations"}

    for stale in (
        rbac_of(apps, Settings(), at_home=True),
        rbac_of(apps, Settings(webhook_url=URL), at_home=True, installation="other"),
    ):
        done = helm.attempt("template", "wireloom", CHART, values=values(stale))
        assert f"`wireloom rbac APP --webhook-url {URL} --installation wireloom`" in done.stderr


def test_it_shares_a_host_with_staged_workers_and_gives_them_no_new_revision(helm):
    rest = {"hostNetwork": True, "ipv6": True, "settings": {"rollout-stage": ["ring=canary"]}}
    before, after = helm.render(on(enabled=False, url="") | rest), helm.render(on() | rest)
    [workers] = (name for name in named(before, "Deployment") if "-worker-" in name)
    assert named(after, "Deployment")[workers] == named(before, "Deployment")[workers]
    pod = pod_of(after, "webhook")
    assert pod["hostNetwork"]
    assert "--webhook-bind-address=[::]:9443" in pod["containers"][0]["args"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (on(url=""), "webhook.enabled needs webhook.url"),
        (on(enabled=False), "webhook.url would not be used"),
        ({"webhook": {"tlsSecret": "mine"}}, "webhook.tlsSecret would not be used"),
        (on(url="http://hooks.example.com"), "webhook.url must be https://HOST"),
        (on(url="https://me:hunter2@hooks.example.com"), "webhook.url must be https://HOST"),
        (on(url="https://hooks.example.com:65536"), "webhook.url must be https://HOST"),
        (on(url="https://0.0.0.0:9443"), "not the one to listen on"),
        ({"settings": {"webhook-url": URL}}, "give webhook.url"),
        ({"env": [{"name": "WIRELOOM_WEBHOOK_CERT_DIR", "value": "/a"}]}, "give webhook.tlsSecret"),
        (on() | {"operators": []}, "no handlers to serve"),
        (on() | {"settings": {"read-only": True}}, "settings.read-only"),
        (on() | {"commands": {"webhook": {"args": ["status"]}}}, "commands.webhook has the name"),
        (on(tlsSecret="wireloom-webhook"), "where the role keeps its own keys"),
        (on(service={"type": "NodePort"}), "needs the node port"),
        (on(service={"loadBalancerIP": "192.0.2.1"}), "needs webhook.service.type=LoadBalancer"),
        (on(port=9779), "webhook.port is used twice"),
        (on(port=6379) | {"hostNetwork": True}, "webhook.port is used twice"),
        (on(healthPort=9781) | {"hostNetwork": True}, "a port is used twice"),
    ],
)
def test_a_half_set_webhook_is_refused(helm, values, message):
    done = helm.attempt("template", "wireloom", CHART, values=values)
    assert done.returncode
    assert message in done.stderr
    assert "hunter2" not in done.stderr
