"""A real Prometheus scrapes a running fleet, with the rules and the dashboard's queries that we ship."""

import json
import re
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import urllib3
import yaml
from prometheus_client.parser import text_string_to_metric_families
from support.api import CONFIG_MAP, ROOT, SECRET, WIDGET
from support.fleet import kubeconfig
from support.installation import Installation, eventually
from support.proxy import Proxy
from support.system.programs import needs

from wireloom.local import Process, free_port
from wireloom.store.work_items import WorkItem

APP = ROOT / "tests/apps/troubled.py"
RULES = ROOT / "deploy/monitoring/alerts.yaml"
DASHBOARD = json.loads(RULES.with_name("dashboard.json").read_text())
ALERTS = {
    rule["alert"]: rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]
}
WIDGETS = 20


class Prometheus:
    """Its rules are ours, but fire without their waits."""

    def __init__(self, folder, targets):
        hasty = [{**rule, "for": "0s"} for rule in ALERTS.values()]
        (folder / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "wireloom", "rules": hasty}]}))
        config = {
            "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [{"job_name": "wireloom", "static_configs": [{"targets": targets}]}],
        }
        (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
        self.address = f"127.0.0.1:{free_port()}"
        argv = ["prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=data"]
        self.process = Process(
            "prometheus", [*argv, f"--web.listen-address={self.address}"], cwd=folder, log=folder / "log"
        )
        eventually(lambda: "Server is ready" in self.process.output(), "Prometheus to start", timeout=60)

    def ask(self, path, **fields):
        answer = urllib3.request(
            "GET", f"http://{self.address}/api/v1/{path}", fields=fields, timeout=30
        ).json()
        assert answer["status"] == "success", (fields, answer)
        return answer["data"]

    def query(self, expression):
        return self.ask("query", query=expression)["result"]

    def firing(self, name):
        alerts = self.ask("alerts")["alerts"]
        return [one for one in alerts if (one["labels"]["alertname"], one["state"]) == (name, "firing")]


@pytest.fixture(scope="module")
def site(servers_with_crds, redis_server, tmp_path_factory):
    """Two workers and the scheduler serve metrics. Cluster edge1 is behind a proxy, which `cut` ends."""
    with ExitStack() as stack, ExitStack() as link:
        fleet = Installation(servers_with_crds, redis_server.url, tmp_path_factory.mktemp("monitoring"))
        stack.enter_context(fleet)
        proxy = link.enter_context(Proxy(fleet.servers["edge1"].port))
        value = kubeconfig(fleet.servers["edge1"], port=proxy.port)
        fleet["mgmt"].create(SECRET, "edge1-kubeconfig", stringData={"value": value})
        targets = [f"127.0.0.1:{free_port()}" for _ in range(3)]
        fleet.start("watcher", APP)
        for role, target in zip(["scheduler", "worker", "worker"], targets, strict=True):
            fleet.start(role, APP, concurrency=2, metrics_bind_address=target, max_deletes=0)
        fleet.wait_alive(*fleet.processes)
        fleet.wait_ready("mgmt", "edge1")
        yield SimpleNamespace(fleet=fleet, targets=targets, cut=link.close)


@pytest.fixture(scope="module")
def prometheus(site, tmp_path_factory):
    started = Prometheus(tmp_path_factory.mktemp("prometheus"), site.targets)
    with started.process:
        yield started


def scrape(target):
    return urllib3.request("GET", f"http://{target}/metrics", timeout=30).data.decode()


def total(text, name, **labels):
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return sum(one.value for one in samples if one.name == name and labels.items() <= one.labels.items())


def as_grafana_would(expression, installation):
    values = {"installation": installation, "controller": ".*", "cluster": ".*", "__rate_interval": "2m"}
    return re.sub(r"\$(\w+)", lambda found: values[found[1]], expression)


def test_every_process_has_the_runs_of_all_workers_and_no_objects_name(site):
    for number in range(WIDGETS):
        site.fleet["edge1"].widget(f"counted-{number}")
    eventually(lambda: len(site.fleet["edge1"].list(CONFIG_MAP)) == WIDGETS)
    place = {"controller": "widget", "cluster": "edge1"}
    eventually(lambda: total(scrape(site.targets[0]), "wireloom_runs_total", **place) >= WIDGETS)

    for text in map(scrape, site.targets):
        assert total(text, "wireloom_runs_total", result="success", **place) == WIDGETS
        assert total(text, "wireloom_run_seconds_count", **place) == WIDGETS
        assert total(text, "wireloom_run_seconds_sum", **place) > 0
        assert total(text, "wireloom_api_calls_total", result="ok", **place) == WIDGETS
        assert "counted" not in text
    eventually(
        lambda: all(total(scrape(one), "wireloom_processes", role="worker") == 2 for one in site.targets)
    )


@needs("promtool")
def test_the_metrics_follow_prometheus_conventions(site):
    text = scrape(site.targets[0])
    linted = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stderr


@needs("prometheus")
def test_every_query_is_valid_and_every_panel_has_data(site, prometheus):
    fleet = site.fleet
    fleet["mgmt"].widget("broken", annotations={"error": "no"})
    fleet["mgmt"].widget("blue")
    fleet["mgmt"].widget("hasty")
    fleet["mgmt"].create(CONFIG_MAP, "precious")
    fleet["mgmt"].widget("destructive")
    fleet.store.queue.wake([WorkItem.parse("retired:mgmt/default/one")], "fresh", cause="test")
    assert fleet.cli("pause", "--controller", "retired").returncode == 0
    panels = [
        as_grafana_would(one["expr"], fleet.name) for panel in DASHBOARD["panels"] for one in panel["targets"]
    ]
    variables = [one["query"] for one in DASHBOARD["templating"]["list"] if one["type"] == "query"]
    queries = " ".join([*panels, *variables, *(rule["expr"] for rule in ALERTS.values())])

    names = set(re.findall(r"wireloom_\w+", queries))
    eventually(lambda: names <= set(prometheus.ask("label/__name__/values")), f"all of {names}", timeout=60)
    for expression in panels:
        eventually(lambda expression=expression: prometheus.query(expression), expression)
    for variable in variables:
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable).groups()
        assert prometheus.ask(f"label/{label}/values", **{"match[]": as_grafana_would(selector, fleet.name)})
    for alert in ("WireloomKeysFailing", "WireloomHotLoop", "WireloomNoWorker", "WireloomStillPaused"):
        assert len(eventually(lambda alert=alert: prometheus.firing(alert), alert)) == 1
    [alert] = eventually(lambda: prometheus.firing("WireloomDeletionsHeld"))
    assert alert["annotations"]["summary"] == "Deletions of widget that are held: 1."
    assert {rule["health"] for rule in prometheus.ask("rules")["groups"][0]["rules"]} == {"ok"}
    fleet["mgmt"].delete(WIDGET, "hasty")

    text = scrape(site.targets[0])
    assert total(text, "wireloom_queue_depth", controller="retired") == 1
    eventually(lambda: total(scrape(site.targets[0]), "wireloom_queue_waiting") == 0, "it to be left out")
    documented = re.findall(r"^\| `(wireloom_\w+)`", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE)
    assert sorted(documented) == sorted(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))


@needs("prometheus")
def test_the_alert_for_a_dead_cluster_fires(site, prometheus):
    up = 'count(wireloom_cluster_ready{cluster="edge1"} == 1) == 3'
    eventually(lambda: prometheus.query(up) and not prometheus.firing("WireloomClusterDown"))
    site.cut()
    [alert] = eventually(lambda: prometheus.firing("WireloomClusterDown"), "the alert", timeout=90)
    assert alert["annotations"]["summary"] == "Cluster edge1 is not ready."


@needs("promtool")
def test_the_rules_as_shipped_wait_and_keep_quiet_about_what_is_paused():
    cases = ROOT / "tests/observability/alert_cases.yaml"
    done = subprocess.run(["promtool", "test", "rules", cases], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_is_documented():
    page = (ROOT / "docs/monitoring.md").read_text()
    rows = re.findall(r"^\| `(Wireloom\w+)` \| (\w+) \| (\w+) \|", page, re.MULTILINE)
    assert rows == [(name, rule["labels"]["severity"], rule["for"]) for name, rule in ALERTS.items()]
