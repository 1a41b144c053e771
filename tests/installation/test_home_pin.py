"""An installation has one home cluster."""

import os
import signal
import subprocess

import yaml
from support.api import CONFIG_MAP, EXAMPLE, WIDGET
from support.fleet import kubeconfig
from support.installation import eventually
from support.proxy import Proxy

from wireloom.local import find

REFUSAL = "wireloom cluster move-home"


def two_contexts(installation):
    merged = {"clusters": [], "users": [], "contexts": [], "current-context": "staging"}
    for name, cluster in ("staging", "mgmt"), ("prod", "edge1"):
        own = yaml.safe_load(kubeconfig(installation.servers[cluster]))
        for section in "clusters", "users":
            merged[section].append(own[section][0] | {"name": name})
        merged["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
    (path := installation.folder / "kubeconfig").write_text(yaml.safe_dump(merged))
    return path


def use_context(path, name):
    subprocess.run([find("kubectl"), f"--kubeconfig={path}", "config", "use-context", name], check=True)


def test_a_worker_that_restarts_after_the_context_was_switched_is_refused(installation):
    staging, prod, path = installation["mgmt"], installation["edge1"], two_contexts(installation)
    run = installation.start("run", EXAMPLE, kubeconfig=path, concurrency=1)
    staging.widget("first")
    eventually(lambda: staging.get(CONFIG_MAP, "first"))

    use_context(path, "prod")
    [worker] = (one for one in installation.store.heartbeats.alive() if one.role == "worker")
    os.kill(worker.pid, signal.SIGKILL)
    staging.widget("second")
    eventually(lambda: REFUSAL in run.output())
    use_context(path, "staging")
    eventually(lambda: staging.get(CONFIG_MAP, "second"))
    assert prod.list(CONFIG_MAP) == []


def test_the_home_cluster_moves_only_on_purpose_and_nothing_of_the_old_one_comes_along(installation):
    old, new = installation["mgmt"], installation["edge1"]
    elsewhere = {"kubeconfig": new.server.kubeconfig}
    installation.register("edge2")
    roles = installation.start_all(EXAMPLE, concurrency=1)
    old.widget("old")
    eventually(lambda: old.get(CONFIG_MAP, "old"))
    for words in ["watcher"], ["worker", EXAMPLE], ["run", EXAMPLE], ["pause", "--all"]:
        done = installation.cli(*words, **elsewhere)
        assert (done.returncode, REFUSAL in done.stderr) == (1, True)
    assert "stop them first" in installation.cli("cluster", "move-home", **elsewhere).stderr

    for role in roles:
        role.stop()
    assert installation.cli("cluster", "move-home", **elsewhere).returncode == 0
    assert installation.store.caches.ids("mgmt") == installation.store.caches.ids("edge2") == []
    assert REFUSAL in installation.cli("watcher").stderr
    installation.start_all(EXAMPLE, concurrency=1, **elsewhere)
    new.widget("new")
    eventually(lambda: new.get(CONFIG_MAP, "new"))
    assert (new.get(CONFIG_MAP, "old"), new.get(WIDGET, "old")) == (None, None)
    assert list(installation.store.registry.members()) == ["mgmt"]


def test_without_an_identity_the_server_and_ca_decide_and_with_one_any_address_will_do(installation):
    def start(cluster, user, **options):
        path = installation.folder / f"{len(installation.processes)}.yaml"
        path.write_text(kubeconfig(installation.servers[cluster], user, **options))
        return installation.start("watcher", kubeconfig=path, read_only=True)

    def is_refused(process):
        eventually(lambda: not process.running)
        return REFUSAL in process.output()

    installation.wait_alive(start("mgmt", "limited"))
    assert is_refused(start("edge1", "limited"))
    assert is_refused(start("edge1", "admin"))
    installation.wait_alive(start("mgmt", "admin"))
    with Proxy(installation.servers["mgmt"].port) as proxy:
        assert is_refused(start("mgmt", "limited", port=proxy.port))
        installation.wait_alive(start("mgmt", "admin", port=proxy.port))


def test_a_redis_with_no_pin_goes_by_the_identity_in_its_registry(installation):
    installation.store.registry.register_home("mgmt", "the-identity-of-another-cluster")
    assert REFUSAL in installation.cli("watcher").stderr
