"""The generated passwords under each way of installing, on a real API server.

The init container runs here as a process, under its own account. test_pods.py runs it on a kubelet.
"""

import base64
import runpy
import subprocess
import sys

import pytest
import yaml
from support.api import NAMESPACE, SECRET, Api

from wireloom import Client, Forbidden, Kind
from wireloom.local import LocalFleet
from wireloom.testing.accounts import install_account

from .helm import CHART, Helm

pytestmark = pytest.mark.system

DEPLOYMENT = Kind("apps/v1", "Deployment")
ACCOUNT_KINDS = [
    Kind("v1", "ServiceAccount"),
    Kind("rbac.authorization.k8s.io/v1", "Role"),
    Kind("rbac.authorization.k8s.io/v1", "RoleBinding"),
]
NAME = "wireloom-passwords"
WAYS = {
    "helm": (Helm.install,),
    "helm-client-side": (Helm.install, "--server-side=false"),
    "apply": (Helm.sync,),
    "apply-server-side": (Helm.sync, "--server-side"),
}


@pytest.fixture(scope="module")
def server():
    with LocalFleet(["bare"]) as fleet:
        yield fleet["bare"]


class Release:
    def __init__(self, server, folder):
        self.namespace = folder.name.replace("_", "-")
        self.folder, self.helm = folder, Helm(folder, server.kubeconfig)
        self.api = Api(server, self.namespace)
        self.api.create(NAMESPACE, self.namespace)

    def deploy(self, way="helm", values=None, chart=CHART):
        how, *flags = WAYS[way]
        how(self.helm, self.namespace, values, *flags, chart=chart)

    def pod(self, part):
        return self.api.get(DEPLOYMENT, f"wireloom-{part}")["spec"]["template"]["spec"]

    def secret(self, name):
        data = (self.api.get(SECRET, name) or {}).get("data", {})
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def variables(self, container):
        """Those that come from Secrets, as a kubelet would find them."""
        found = {}
        for one in container["env"]:
            if source := one.get("valueFrom", {}).get("secretKeyRef"):
                data = self.secret(source["name"])
                if source["key"] in data or not source.get("optional"):
                    found[one["name"]] = data[source["key"]]
        return found

    def login(self):
        """A kubeconfig for the account of the schedulers' Pods, with the rights that the chart gave it."""
        name, manifests = self.pod("scheduler")["serviceAccountName"], []
        for kind in ACCOUNT_KINDS:
            manifests.append(
                self.api.get(kind, name) | {"metadata": {"name": name, "namespace": self.namespace}}
            )
        (path := self.folder / "account").write_text(install_account(self.api.server, manifests))
        return path

    def generate(self):
        container = self.pod("scheduler")["initContainers"][0]
        command = [sys.executable, *container["command"][1:], *container["args"]]
        environment = self.variables(container) | {"KUBECONFIG": str(self.login())}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    def start(self):
        """Runs the init container, and returns the secret variables that Flower then starts with."""
        done = self.generate()
        assert (done.returncode, done.stdout + done.stderr) == (0, "")
        return self.variables(self.pod("flower")["containers"][0])


@pytest.fixture
def release(server, tmp_path):
    release = Release(server, tmp_path)
    with release.api.client:
        yield release


def earlier_chart(folder, data):
    """A chart that has only the Secret in which earlier charts rendered the passwords."""
    (chart := folder / "earlier" / "templates").mkdir(parents=True)
    (chart.parent / "Chart.yaml").write_text((CHART / "Chart.yaml").read_text())
    metadata = {"name": "wireloom", "namespace": "{{ .Release.Namespace }}"}
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": encoded}
    (chart / "secret.yaml").write_text(yaml.safe_dump(secret))
    return chart.parent


@pytest.mark.parametrize("way", WAYS)
def test_passwords_are_generated_once_and_outlast_later_deployments(release, way):
    release.deploy(way, {"flower": {"enabled": False}})
    assert release.generate().returncode == 0
    [redis] = release.secret(NAME).values()

    release.deploy(way, {"image": {"tag": "next"}})
    assert release.secret(NAME) == {"redis-password": redis}
    given = release.start()
    assert release.variables(release.pod("redis")["containers"][0]) == {"REDISCLI_AUTH": redis}
    assert given["CHART_REDIS_PASSWORD"] == redis != given["CHART_FLOWER_PASSWORD"]
    assert all(len(one) == 32 and one.isalnum() for one in given.values())


@pytest.mark.parametrize("way", WAYS)
def test_an_upgrade_inherits_the_passwords_of_an_earlier_chart(release, way):
    earlier = {"redis-password": "forRedis", "flower-password": "forFlower"}
    release.deploy(way, chart=earlier_chart(release.folder, earlier))
    for _ in range(2):  # The second upgrade stands for one that comes before any new Pod has started.
        release.deploy(way)
        assert release.secret("wireloom") == earlier
    assert release.start() == {"CHART_REDIS_PASSWORD": "forRedis", "CHART_FLOWER_PASSWORD": "forFlower"}

    release.api.delete(SECRET, "wireloom")
    release.deploy(way)
    assert (release.secret("wireloom"), release.secret(NAME)) == ({}, earlier)


def test_applying_a_redis_url_leaves_the_earlier_password_of_flower(release):
    earlier = {"redis-url": "redis://old.example", "flower-password": "forFlower"}
    release.deploy("apply", chart=earlier_chart(release.folder, earlier))
    release.deploy("apply", {"redis": {"url": "redis://new.example"}})
    assert release.start() == {"WIRELOOM_REDIS": "redis://new.example", "CHART_FLOWER_PASSWORD": "forFlower"}


def test_a_rollback_keeps_the_passwords_and_a_reinstall_has_new_ones(release):
    release.deploy()
    first = release.start()
    release.deploy(values={"image": {"tag": "next"}})
    release.helm("rollback", "wireloom", f"--namespace={release.namespace}")
    assert release.start() == first

    release.helm("uninstall", "wireloom", f"--namespace={release.namespace}")
    assert release.api.list(SECRET) == []
    release.deploy()
    assert set(release.start().values()).isdisjoint(first.values())


def test_a_users_secret_is_used_and_left_alone_even_if_it_has_the_releases_name(release):
    theirs = release.api.create(SECRET, "wireloom", stringData={"password": "mine"})
    release.deploy(values={"redis": {"passwordSecret": {"name": "wireloom"}}})
    assert release.start()["CHART_REDIS_PASSWORD"] == "mine"
    assert list(release.secret(NAME)) == ["flower-password"]
    release.helm("uninstall", "wireloom", f"--namespace={release.namespace}")
    assert release.api.list(SECRET) == [theirs]


def test_of_two_pods_that_start_together_the_second_keeps_the_passwords_of_the_first(release):
    release.deploy()
    first = {}

    class Overtaken(Client):
        def patch(self, *args, **options):
            release.start()
            first.update(release.secret(NAME))
            return super().patch(*args, **options)

    fill = runpy.run_path(str(CHART / "files/passwords.py"))["fill"]
    with Overtaken(release.login()) as client:
        fill(client, *release.pod("scheduler")["initContainers"][0]["args"])
    assert release.secret(NAME) == first != {}


def test_the_account_may_only_fill_its_secret_and_says_when_that_is_missing(release):
    release.deploy(values={"rbac": {"create": False}})
    other = release.api.create(SECRET, "edge1-kubeconfig")
    with Client(release.login()) as client:
        for call in (
            lambda: client.get(SECRET, "edge1-kubeconfig", namespace=release.namespace),
            lambda: client.list(SECRET, namespace=release.namespace),
            lambda: client.patch(other, {"stringData": {"value": "x"}}),
            lambda: client.create(other | {"metadata": {"name": "new", "namespace": release.namespace}}),
        ):
            with pytest.raises(Forbidden):
                call()

    release.api.delete(SECRET, NAME)
    done = release.generate()
    assert done.returncode == 1
    assert f"{NAME} is missing: upgrade or sync" in done.stderr


def test_a_new_image_does_not_restart_redis(tmp_path):
    def redis(values):
        return [one for one in Helm(tmp_path).render(values) if one["metadata"]["name"] == "wireloom-redis"]

    assert redis({"image": {"tag": "next"}}) == redis(None) != []
