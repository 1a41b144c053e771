"""Redis, and what it knows once the installation has started."""

import socket

import yaml
from support.api import EXAMPLE
from support.fleet import Fleet, kubeconfig, token_of
from support.installation import eventually
from support.kube.configs import printing, script
from support.kube.fault_proxy import ALWAYS, FaultProxy
from support.kube.mock import reply
from support.store.redis_servers import TunedRedis, documented_acl

from wireloom.installation.home import cluster_id, require_home
from wireloom.installation.lease_lock import Holder, LeaseLock, LeaseRecord
from wireloom.loading.operators import load_apps
from wireloom.store import Store
from wireloom.store.inspect.reports import Reports

WRITES_AT_IMPORT = """
import os
from wireloom import App, Client

app = App()
metadata = {"name": "imported", "namespace": os.environ["TEST_NAMESPACE"]}
client = Client(os.environ["WIRELOOM_KUBECONFIG"])
client.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
"""


def test_each_unfit_redis_is_named_and_the_clusters_are_still_checked(installation, doctor):
    def fault(check="redis", **options):
        report = doctor(EXAMPLE, **options)
        assert (report.having("fault"), "mgmt crds" in report.having("ok")) == ([check], True)
        assert "hunter2" not in report.printed
        return report[check]

    with TunedRedis() as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"redis://:hunter2@127.0.0.1:{closed.getsockname()[1]}"
        assert "Start it, or correct --redis." in fault(redis=down)
        assert "Start it, or correct --broker." in fault("broker", broker=down)
        assert "refused the credentials" in fault(redis=f"redis://:hunter2@127.0.0.1:{server.port}")
        assert "is not a Redis URL" in fault(redis="redis://:hunter2@127.0.0.1:port")

        rules = documented_acl(installation.name)
        assert "ACL rules" in fault(redis=server.add_user("scriptless", *rules, "-eval", "-evalsha"))
        report = doctor(EXAMPLE, redis=server.add_user("blind", *rules, "-info"), log_level="error")
        assert report["redis"].startswith("warning: Redis does not tell its maxmemory-policy")

        server.admin.config_set("maxmemory-policy", "allkeys-lru")
        assert "Set maxmemory-policy to noeviction." in fault(redis=server.url)
        server.admin.config_set("maxmemory-policy", "noeviction")
        server.admin.config_set("maxmemory", 1)
        assert any("Redis is full" in one for one in doctor(EXAMPLE, redis=server.url).texts("redis"))
        server.admin.config_set("maxmemory", 0)
        server.admin.set(f"{installation.name}:format", 99)
        assert "a newer Wireloom" in fault(redis=server.url)


def test_before_the_start_no_redis_is_no_fault_but_another_home_or_installation_is(installation, doctor):
    report = doctor(EXAMPLE, redis="")
    assert (report.having("fault"), report.having("unchecked")) == ([], ["redis"])
    assert doctor().having("unchecked") == ["apps"]
    assert "--only-cluster edge9 matches no cluster" in doctor(only_cluster="edge9").texts("members")[-1]

    installation.store.registry.register_home("hub", "")
    assert "Pass --cluster-name hub" in doctor()["home"]
    require_home(installation.store, cluster_id(installation["edge1"].client.access, "other"), pin=True)
    report = doctor()
    assert (report.having("fault"), "cluster move-home" in report["home"]) == (["home"], True)

    lock = LeaseLock(installation["mgmt"].client, installation.settings())
    [app] = load_apps([str(EXAMPLE)], {})
    name = LeaseRecord.for_controller(app._controllers[0]).name
    lease = LeaseRecord(name, "widget", holder=Holder("rival", "elsewhere:6379/0", "t"), released=False)

    def with_live_lease(*flags, **options):
        lock.write(lock.read().get(name, lease))
        return doctor(EXAMPLE, *flags, redis="", **options)

    text = eventually(lambda: with_live_lease().texts("leases"))[0]
    assert text.startswith("fault: The installation rival with the Redis at elsewhere:6379/0 runs widget.")
    assert with_live_lease("--read-only").having("fault") == []
    text = eventually(lambda: with_live_lease(installation="rival").texts("processes"))[0]
    assert text.startswith("unchecked: The installation rival with the Redis at elsewhere:6379/0 is running")


def test_after_the_start_it_names_what_the_roles_lack_or_meet(installation, doctor, proxy):
    proxy.register(installation)
    installation.options["clustername_configmap"] = False
    installation.wait_alive(watcher := installation.start("watcher", EXAMPLE))
    installation.wait_ready("mgmt", "edge1")
    assert installation.cli("pause", "--cluster=edge1", "--reason=a: stop $(it)").returncode == 0
    expected = ["processes", "processes"], ["edge1 processes"]

    def with_watcher(*args):
        report = doctor(*args)
        return (report.having("fault"), report.having("warning")) == expected and report

    report = eventually(lambda: with_watcher(EXAMPLE), "two missing roles and a pause")
    assert report.texts("processes") == [
        f"fault: No {role} is running. Start `wireloom {role}`." for role in ("scheduler", "worker")
    ]
    assert "is paused (a: stop $(it), since" in report["edge1 processes"]
    assert report.having("unchecked") == []
    assert "CRDs of widget are not checked" in eventually(with_watcher)["apps"]
    misspelt = doctor(secret_namespace="none").printed
    assert "nothing registers under these settings: edge1" in misspelt
    assert "The namespace none does not exist" in misspelt

    assert "and this with --read-only." in doctor(EXAMPLE, "--read-only").printed

    config = yaml.safe_load(installation.servers["edge2"].kubeconfig_for("admin"))
    config["clusters"][0]["cluster"] = {
        "server": installation.servers["edge2"].url,
        "insecure-skip-tls-verify": True,
    }
    Fleet(installation).add("edge2", yaml.safe_dump(config))
    proxy.spoil("GET /api/v1/pods", reply(b"", 403), ALWAYS)
    proxy.cut("GET /api/v1/pods")

    def with_two_more():
        report = doctor(EXAMPLE, "--allow-insecure")
        return report.having("fault")[2:] == ["edge1 caches", "edge2 registration"] and report

    report = eventually(with_two_more, "the watcher's own faults")
    assert "watcher meets errors that this command does not" in report["edge1 caches"]
    assert "insecure-skip-tls-verify" in report["edge2 registration"]

    watcher.kill()
    eventually(lambda: not installation.store.heartbeats.alive(), "its heartbeat to end")
    report = doctor(EXAMPLE, "--allow-insecure")
    assert (report.having("fault"), "no process is alive" in report["processes"]) == ([], True)


def test_a_worker_that_lacks_the_watchers_rule_is_a_fault(installation, doctor, edge, tmp_path):
    plugin = script(tmp_path / "login", printing(token=token_of(edge.server)))
    Fleet(installation).add("edge1", kubeconfig(edge.server, token=None, exec={"command": plugin}))
    installation.options["clustername_configmap"] = False
    rule = f"{edge.server.url} {plugin}"
    installation.start("watcher", EXAMPLE, allow_exec=rule)
    installation.start("scheduler")
    installation.start("worker", EXAMPLE)
    edge.widget("blue")
    eventually(Reports(installation.store.connection).last_failures, "the key to fail")
    [text] = eventually(lambda: doctor(EXAMPLE, allow_exec=rule).texts("edge1 keys"))
    assert text.startswith("fault: ")
    assert "A worker cannot use the cluster's credentials. widget: KubeconfigError" in text


def test_it_writes_nothing_even_to_a_redis_that_has_failed_over(installation, doctor, proxy):
    proxy.register(installation)
    (app := installation.folder / "writing.py").write_text(WRITES_AT_IMPORT)
    with TunedRedis() as server, FaultProxy(installation.servers["mgmt"]) as home:
        store = Store(server.url, installation.name)
        store.registry.register_home("mgmt", "")
        store.connection.close()
        server.admin.hset(store.connection.keys.meta, "history", "of another primary")
        (proxied := installation.folder / "home.yaml").write_text(home.kubeconfig_for("admin"))

        def changes():
            return server.admin.info("persistence")["rdb_changes_since_last_save"]

        before = changes()
        report = doctor(EXAMPLE, app, redis=server.url, kubeconfig=proxied)
        assert {"redis", "mgmt permissions", "edge1 permissions", "edge1 crds"} <= set(report.having("ok"))
        assert changes() == before
        assert installation.cli("status", redis=server.url).returncode == 0
        assert changes() > before  # Any other command begins the recovery.
    for seen in (home.seen, proxy.seen):
        assert {(one.method, one.path.rpartition("/")[2]) for one in seen if one.method != "GET"} == {
            ("POST", "selfsubjectreviews"),
            ("POST", "selfsubjectaccessreviews"),
        }
