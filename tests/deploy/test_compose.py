"""compose.yaml, without a Docker engine: Compose resolves it, and its commands run as plain processes."""

import contextlib
import dataclasses
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support.api import CONFIG_MAP, EXAMPLE, ROOT, WIDGET_CRD, Api
from support.installation import eventually

from wireloom.cli.demo.flower import Flower
from wireloom.local import LocalFleet, Process, find, free_port
from wireloom.store import Store

pytestmark = pytest.mark.servers

PASSWORDS = {"REDIS_PASSWORD": "forRedis1", "FLOWER_PASSWORD": "forFlower2"}
ROLES = ("watcher", "scheduler", "worker")
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def config(**variables):
    """Neither this shell's variables nor a developer's .env take part."""
    command = [find("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    environment = {"HOME": "/home/someone", **variables}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=60)


def services(**variables):
    done = config(**PASSWORDS, **variables)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def mounts(service):
    return {volume["target"]: volume["source"] for volume in service.get("volumes", ())}


@pytest.mark.parametrize("missing", PASSWORDS)
def test_no_password_has_a_default(missing):
    done = config(**PASSWORDS | {missing: ""})
    assert done.returncode != 0
    assert missing in done.stderr


def test_only_flower_is_published_and_only_on_loopback():
    published = [
        (name, port["host_ip"], port["published"])
        for name, service in services().items()
        for port in service.get("ports", ())
    ]
    assert published == [("flower", "127.0.0.1", "5555")]


def test_by_default_the_roles_run_the_example_on_the_users_kubeconfig_and_not_as_root():
    resolved = services()
    for role in map(resolved.get, ROLES):
        assert mounts(role) == {"/kubeconfig": "/home/someone/.kube/config", "/app": str(EXAMPLE.parent)}
        assert all(volume["read_only"] for volume in role["volumes"])
        assert role["user"] == "1000:1000"
        assert "container_name" not in role  # which would forbid --scale
    assert not mounts(resolved["flower"])
    assert re.findall(r"^USER (.+)", DOCKERFILE, re.MULTILINE) == ["1000:1000"]


def test_variables_choose_the_apps_the_cluster_and_the_user():
    resolved = services(
        APP="a.py b:app", APP_FOLDER="/mine", KUBECONFIG="/k", KUBE_CONTEXT="lab", RUN_AS="7:8"
    )
    for role in ROLES:
        assert resolved[role]["command"] == ([role] if role == "scheduler" else [role, "a.py", "b:app"])
        assert mounts(resolved[role]) == {"/kubeconfig": "/k", "/app": "/mine"}
        assert resolved[role]["environment"]["WIRELOOM_CONTEXT"] == "lab"
        assert resolved[role]["user"] == "7:8"


def test_the_build_context_is_what_pip_needs_and_no_more():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {"pyproject.toml", "constraints.txt", project["project"]["readme"]}
    needed |= set(project["tool"]["setuptools"]["package-dir"].values())
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert rules[0] == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == needed


class Host:
    """Stands in for the engine. It changes only host names, ports and paths."""

    def __init__(self, folder):
        self.ports = {"6379": free_port(), "5555": free_port()}
        self.folder = folder
        self.processes = []
        self.entrypoint = json.loads(re.search(r"^ENTRYPOINT (.+)", DOCKERFILE, re.MULTILINE)[1])
        self.path = os.pathsep.join([str(Path(sys.executable).parent), str(find("redis-server").parent)])

    def localize(self, text, service):
        text = text.replace("@redis:", "@127.0.0.1:").replace("0.0.0.0", "127.0.0.1")
        text = re.sub(r"\b(6379|5555)\b", lambda port: str(self.ports[port[0]]), text)
        return mounts(service).get(text, text)

    def environment(self, service):
        variables = {name: self.localize(value, service) for name, value in service["environment"].items()}
        return {"PATH": self.path, **variables}

    def start(self, name, service):
        argv = [*(self.entrypoint if "build" in service else ()), *service["command"]]
        for replica in range(service.get("scale", 1)):
            process = Process(
                name,
                [self.localize(word, service) for word in argv],
                env=self.environment(service),
                cwd=Path(mounts(service).get(service.get("working_dir"), self.folder)),
                log=self.folder / f"{name}-{replica}.log",
            )
            self.processes.append(process)

    def is_healthy(self, service):
        form, *argv = (self.localize(word, service) for word in service["healthcheck"]["test"])
        assert form == "CMD"
        return subprocess.run(argv, env=self.environment(service), capture_output=True).returncode == 0

    def close(self):
        for process in self.processes:
            process.kill()
            print(f"--- {process.name}\n{process.output()[-5000:]}")  # pytest shows it if the test failed


@pytest.mark.system
def test_the_files_own_commands_reconcile_widgets_on_two_workers(tmp_path):
    # A cluster of its own, since the file's installation takes every Widget in every namespace.
    with LocalFleet(["mgmt"]) as fleet, contextlib.closing(Host(tmp_path)) as host:
        api = Api(fleet["mgmt"])
        api.install(WIDGET_CRD)
        resolved = services(KUBECONFIG=str(fleet["mgmt"].kubeconfig))
        redis = resolved.pop("redis")
        assert not host.is_healthy(redis)
        host.start("redis", redis)
        eventually(lambda: host.is_healthy(redis))
        assert not host.is_healthy(redis | {"environment": {}}), "Redis answers without a password"
        for name, service in resolved.items():
            host.start(name, service)

        store = Store(host.environment(resolved["worker"])["WIRELOOM_REDIS"], "wireloom")
        flower = Flower(host.ports["5555"], "admin", PASSWORDS["FLOWER_PASSWORD"])
        eventually(lambda: len(store.heartbeats.alive()) == 4 and flower.is_up(), timeout=90)
        assert not dataclasses.replace(flower, password="wrong").is_up()

        names = []

        def both_have_worked():
            names.append(f"widget-{len(names)}")
            api.widget(names[-1], size=len(names))
            return len({task["worker"] for task in flower.reconciles_of("mgmt/default/widget-")}) == 2

        def sizes():
            return {child["metadata"]["name"]: child["data"].get("size") for child in api.list(CONFIG_MAP)}

        eventually(both_have_worked, "both workers to reconcile a Widget", timeout=60)
        eventually(lambda: all(sizes().get(name) == str(size) for size, name in enumerate(names, 1)))
        assert all(process.running for process in host.processes)
        store.connection.close()
        api.client.close()
