"""compose.yaml as Compose resolves it, which needs no engine. docker/test_running.py runs it."""

import json
import os
import subprocess

import pytest
from support.api import EXAMPLE, ROOT
from support.manual import blocks

from wireloom.local import find

pytestmark = pytest.mark.servers

PASSWORDS = {"REDIS_PASSWORD": "forRedis1", "FLOWER_PASSWORD": "forFlower2"}
ROLES = ("watcher", "scheduler", "worker")


def config(*flags, **variables):
    """Neither this shell's variables nor a developer's .env take part."""
    command = [find("docker-compose"), "--env-file", os.devnull, *flags, "config", "--format", "json"]
    environment = {"HOME": "/home/someone", **variables}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=60)


def services(*flags, **variables):
    done = config(*flags, **PASSWORDS, **variables)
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
        assert role["build"]["context"] == str(ROOT)
    assert not mounts(resolved["flower"])


def test_variables_choose_the_apps_the_cluster_and_the_user():
    resolved = services(
        APP="a.py b:app", APP_FOLDER="/mine", KUBECONFIG="/k", KUBE_CONTEXT="lab", RUN_AS="7:8"
    )
    for role in ROLES:
        assert resolved[role]["command"] == ([role] if role == "scheduler" else [role, "a.py", "b:app"])
        assert mounts(resolved[role]) == {"/kubeconfig": "/k", "/app": "/mine"}
        assert resolved[role]["environment"]["WIRELOOM_CONTEXT"] == "lab"
        assert resolved[role]["user"] == "7:8"


def test_the_webhook_runs_only_with_its_profile_and_on_loopback_unless_told_otherwise():
    assert "webhook" not in services(WEBHOOK_URL="https://hooks.example.com")
    [port] = services(COMPOSE_PROFILES="webhook")["webhook"]["ports"]
    assert (port["host_ip"], port["published"], port["target"]) == ("127.0.0.1", "9443", 9443)

    url = "https://[2001:db8::1]:8443"
    resolved = services(
        COMPOSE_PROFILES="webhook", WEBHOOK_URL=url, WEBHOOK_ADDRESS="[::]", WEBHOOK_PORT="8443", APP="a.py b"
    )
    webhook, watcher = resolved["webhook"], resolved["watcher"]
    [port] = webhook["ports"]
    assert (port["host_ip"], port["published"], port["target"]) == ("::", "8443", 9443)
    assert webhook["command"] == ["webhook", "a.py", "b"]
    assert mounts(webhook) == mounts(watcher)
    own = {"WIRELOOM_WEBHOOK_URL": url, "WIRELOOM_WEBHOOK_BIND_ADDRESS": ":9443"}
    assert webhook["environment"] == watcher["environment"] | own


def test_the_settings_file_reaches_the_roles_and_not_flower(tmp_path):
    (settings := tmp_path / "settings.env").write_text("CLOUD_KEY=secret\n")
    resolved = services(SETTINGS_FILE=str(settings))
    assert {name for name, service in resolved.items() if "CLOUD_KEY" in service["environment"]} == set(ROLES)


def test_the_manuals_override_adds_a_folder_to_each_role(tmp_path):
    (override := tmp_path / "compose.override.yaml").write_text(*blocks("compose.md", "yaml"))
    resolved = services("--file=compose.yaml", f"--file={override}", "--profile=webhook")
    for role in map(resolved.get, (*ROLES, "webhook")):
        assert set(mounts(role)) == {"/kubeconfig", "/app", "/home/wireloom/.aws"}
