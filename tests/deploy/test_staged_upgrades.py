"""Real Helm, and the rollouts' manager under the chart's roles. Heartbeats stand in for the workers' Pods."""

from contextlib import closing

import orjson
import pytest
import yaml
from rollouts.releases import Releases
from support.api import CONFIG_MAP
from support.installation import Installation, eventually
from support.kube.collector import collecting_server

from wireloom import Kind, TerminalError
from wireloom.installation.rollouts import commands, manager
from wireloom.installation.rollouts.deployments import WorkerDeployments
from wireloom.installation.rollouts.ledger import LedgerLease
from wireloom.kube.client import KubeClient
from wireloom.kube.config.kubeconfig import load_home

from .helm import Helm
from .test_chart import DEPLOYMENT
from .test_staged_chart import APP

pytestmark = pytest.mark.system

ROLE = Kind("rbac.authorization.k8s.io/v1", "Role")
ALL = {"edge1", "edge2", "mgmt"}


def broken(ctx, widget):
    raise TerminalError("a wrong default")


class HelmReleases(Releases):
    """`revisions` has the chart's name for each release, by the test's."""

    def __init__(self, installation):
        self.home, self.revisions = installation["mgmt"], {}
        self.helm = Helm(installation.folder, self.home.server.kubeconfig)
        self.configmap = f"{installation.namespace}/wireloom-rollout"
        super().__init__(installation)
        self.account = self._log_in()
        self.manager = manager.RolloutManager(self.store, self.account, self.settings, "manager")

    def close(self):
        self.account.close()
        super().close()

    def _log_in(self):
        path = f"/api/v1/namespaces/{self.home.namespace}/serviceaccounts/wireloom/token"
        token = orjson.loads(self.home.client.post(path, {}).body)["status"]["token"]
        config = yaml.safe_load(self.home.server.kubeconfig_for("admin"))
        config["users"][0]["user"] = {"token": token}
        (file := self.installation.folder / "account.yaml").write_text(yaml.safe_dump(config))
        return KubeClient(load_home(str(file), None))

    def upgrade(self, name, stages=("ring=canary",)):
        values = {"app": APP | {"files": {"a.py": name}}, "settings": {"rollout-stage": stages}}
        self.helm.install(self.home.namespace, values | {"flower": {"enabled": False}})
        if stages:
            self.revisions[name] = self.home.get(CONFIG_MAP, "wireloom-rollout")["data"]["revision"]

    def deploy(self, name, code=None, **_):
        self.upgrade(name)
        self.start_workers(name, code)

    def start_workers(self, name, code=None):
        super().deploy(self.revisions[name], code, rollout_configmap=self.configmap)

    def roll_back(self, *number):
        self.helm("rollback", "wireloom", *number, f"--namespace={self.home.namespace}")

    def kept(self, kind):
        found = {one["metadata"]["name"] for one in self.home.list(kind)}
        return {name for name, one in self.revisions.items() if f"wireloom-worker-{one}" in found}

    def expect_kept(self, *names, rounds=2):
        """The workers of the others then stop, as their Pods would."""
        self.proceed(rounds)
        assert self.kept(DEPLOYMENT) == set(names)
        eventually(lambda: self.kept(CONFIG_MAP) == set(names), "the garbage collector")
        for revision in self.workers.keys() - {self.revisions[name] for name in names}:
            self.stop(revision)

    def ran(self):
        names = {revision: name for name, revision in self.revisions.items()}
        return {names[revision]: clusters for revision, clusters in self.where_ran().items()}


@pytest.fixture(scope="module")
def home_server(tmp_path_factory):
    with collecting_server(tmp_path_factory.mktemp("home")) as server:
        yield server


@pytest.fixture
def fleet(home_server, servers_with_crds, redis_server, tmp_path, monkeypatch):
    monkeypatch.setattr(manager, "_LINGER", 0)
    servers = {one.name: one for one in servers_with_crds} | {"mgmt": home_server}
    with Installation(servers, redis_server.url, tmp_path) as one, closing(HelmReleases(one)) as fleet:
        yield fleet


def test_upgrades_and_roll_backs_keep_just_the_workers_that_are_needed(fleet):
    fleet.deploy("bad", broken)
    fleet.expect_kept("v1", "bad", rounds=3)
    assert (fleet.standing(fleet.revisions["bad"]), fleet.ran()) == (("halted", 1), {"bad": {"edge1"}})

    fleet.roll_back()
    fleet.expect_kept("v1")
    assert fleet.ran() == {"v1": ALL}

    fleet.deploy("bad", broken)
    fleet.proceed(2)
    lease = LedgerLease(fleet.account, fleet.settings, fleet.settings.installation)
    commands.carry_out(lease, lambda ledger: commands.abort(ledger, name="", has_workers=lambda *_: True))
    fleet.expect_kept("v1", "bad")
    assert fleet.standing(fleet.revisions["bad"]) == ("aborted", 1)

    fleet.upgrade("never starts")
    fleet.expect_kept("v1", "never starts")
    fleet.ran()
    fleet.deploy("good")
    fleet.expect_kept("good", rounds=8)
    assert fleet.ran() == {"good": ALL}

    fleet.roll_back(1)
    fleet.expect_kept("good", "v1")
    fleet.start_workers("v1")
    fleet.proceed(1)
    assert fleet.ran() == {"v1": {"edge1"}}
    fleet.expect_kept("v1", rounds=8)

    fleet.upgrade("v1", stages=())
    eventually(lambda: not fleet.kept(DEPLOYMENT) | fleet.kept(CONFIG_MAP), "the garbage collector")
    assert fleet.home.get(DEPLOYMENT, "wireloom-worker")


def test_missing_rights_stop_only_the_retiring_and_uninstalling_takes_only_the_releases_workers(fleet):
    def copy(name, **labels):
        metadata = {"labels": original["metadata"]["labels"] | labels}
        return fleet.home.create(DEPLOYMENT, name, metadata=metadata, spec=original["spec"])

    original = fleet.home.get(DEPLOYMENT, f"wireloom-worker-{fleet.revisions['v1']}")
    others = [
        copy("debug", **{"wireloom.io/revision": "a"}),
        copy("wireloom-worker-b", **{"wireloom.io/revision": "b", "app.kubernetes.io/instance": "other"}),
    ]
    fleet.deploy("v2")
    fleet.home.patch(ROLE, "wireloom-rollout", {"rules": []})
    eventually(lambda: not WorkerDeployments(fleet.account, fleet.configmap).deployed.wanted)
    fleet.expect_kept("v1", "v2", rounds=8)
    assert fleet.standing(fleet.revisions["v2"]) == ("done", 3)
    assert f"The watchers cannot list Deployments in namespace {fleet.home.namespace}" in fleet.notes()
    assert "Their account needs the chart's Role wireloom-rollout." in fleet.notes()

    before_roll_back = WorkerDeployments(fleet.home.client, fleet.configmap)
    fleet.home.delete(ROLE, "wireloom-rollout")
    fleet.roll_back()
    assert not before_roll_back.retire(fleet.revisions["v1"])
    fleet.code[fleet.revisions["v1"]] = broken
    eventually(lambda: fleet.proceed(1) or "cannot" not in fleet.notes())
    fleet.expect_kept("v1", "v2")

    fleet.helm("uninstall", "wireloom", f"--namespace={fleet.home.namespace}")
    eventually(lambda: fleet.home.list(DEPLOYMENT) == others, "the garbage collector")
