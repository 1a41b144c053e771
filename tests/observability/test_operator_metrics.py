"""An operator's own prometheus_client metrics are served, merged over every process that runs keys."""

import math
import os
import signal
import uuid

import prometheus_client
import pytest
import urllib3
from prometheus_client import CollectorRegistry, Counter, Enum, Gauge, Histogram, Info, Summary, values
from prometheus_client.parser import text_string_to_metric_families
from support.api import WIDGET
from support.installation import eventually
from wireloom.workers.metric_reporter import MetricReporter

from wireloom.local import free_port
from wireloom.observability.metrics import Exporter
from wireloom.settings import StoreSettings
from wireloom.store import Store, operator_metrics
from wireloom.store.errors import StoreUnavailable

INCOMPLETE = "wireloom_operator_metric_incomplete"
APP = """
import os
from prometheus_client import Counter, Gauge
from wireloom import App, Kind

app, WIDGET = App(), Kind("example.com/v1", "Widget")
SIZES = Counter("widget_sizes", "The sum of all sizes.", ["cluster"])
Gauge("widget_pid", "The process.").set(os.getpid())

@app.controller(WIDGET)
def measured(ctx, key):
    if (widget := ctx.get(WIDGET, key)) and "status" not in widget:
        ctx.patch_status(widget, {"observedGeneration": 1})
        SIZES.labels(key.cluster).inc(widget["spec"]["size"])
"""


def parsed(text):
    """By each sample's name, the values by labels. No name or series may come twice."""
    families, found = list(text_string_to_metric_families(text)), {}
    assert len({family.name for family in families}) == len(families)
    for sample in (sample for family in families for sample in family.samples):
        assert sample.labels.pop("installation")
        labels = ",".join(f"{name}={value}" for name, value in sorted(sample.labels.items()))
        assert labels not in found.setdefault(sample.name, {})
        found[sample.name][labels] = sample.value
    return found


class Site:
    """Stands for several processes, each with a default registry of its own."""

    def __init__(self, url, monkeypatch):
        self._settings = StoreSettings(redis=url, installation=f"test-{uuid.uuid4().hex[:8]}")
        self._monkeypatch = monkeypatch
        self.store = Store(url, self._settings.installation)
        self.reporters = {}

    def process(self, name):
        self.reporters[name] = MetricReporter(self.store, name), CollectorRegistry()
        return self.reporters[name][1]

    def end(self, name):
        self.reporters.pop(name)[0].leave()

    def scrape(self):
        for reporter, registry in self.reporters.values():
            self._monkeypatch.setattr(prometheus_client, "REGISTRY", registry)
            reporter.report(lifetime=600)
        return parsed(Exporter(self._settings)())


@pytest.fixture
def site(redis_url, monkeypatch):
    monkeypatch.setattr(values, "ValueClass", values.MutexValue)  # so that it is put back
    return Site(redis_url, monkeypatch)


def test_totals_add_up_and_outlive_their_processes(site):
    for name, amount in ("a", 1), ("b", 2.5):
        registry = site.process(name)
        Counter("calls", "", ["zone"], registry=registry).labels("eu").inc(amount)
        Histogram("wait", "", buckets=[2], registry=registry).observe(amount)
        Summary("size", "", registry=registry).observe(amount)
    expected = {
        "calls_total": {"zone=eu": 3.5},
        "wait_bucket": {"le=2.0": 1, "le=+Inf": 2},
        "wait_count": {"": 2},
        "wait_sum": {"": 3.5},
        "size_count": {"": 2},
        "size_sum": {"": 3.5},
    }
    assert site.scrape().items() >= expected.items()
    site.end("a")
    assert site.scrape().items() >= expected.items()
    site.end("b")
    assert site.scrape().items() >= expected.items()


def test_a_total_survives_a_reset_and_a_number_that_is_none(site):
    calls = Counter("calls", "", ["zone"], registry=site.process("a"))
    for amount, total in (5, 5), (2, 7), (9, 16), (math.nan, 16):
        calls.clear()
        calls.labels("eu").inc(amount)
        assert site.scrape()["calls_total"] == {"zone=eu": total}


def test_a_report_whose_reply_is_lost_counts_once(site, monkeypatch):
    calls = Counter("calls", "", ["n"], registry=site.process("a"))
    connection, run = site.store.connection, site.store.connection.run
    connection.budget = 30  # so that the rows take several calls

    def lose_reply(script, *args):
        reply = run(script, *args)
        if script == "metrics/add":
            raise StoreUnavailable("no reply")
        return reply

    for number in range(10):
        calls.labels(number).inc()
    with monkeypatch.context() as patch:
        patch.setattr(connection, "run", lose_reply)
        with pytest.raises(StoreUnavailable):
            site.scrape()
    calls.labels(0).inc()
    assert list(site.scrape()["calls_total"].values()) == [2] + [1] * 9


def test_totals_begin_at_zero_in_an_emptied_redis(site):
    Counter("calls", "", registry=site.process("a")).inc(3)
    site.scrape()
    site.store.connection.command(
        "DEL", *site.store.connection.command("KEYS", site.store.connection.keys.prefix + "*")
    )
    assert site.scrape()["calls_total"] == {"": 0}


def test_gauges_are_merged_by_their_mode_and_go_with_their_process(site):
    modes, gauges = ("all", "livesum", "min", "max", "mostrecent"), {}
    for name, value in ("a", 1), ("b", 2):
        registry = site.process(name)
        for mode in modes:
            gauges[name, mode] = Gauge(mode, "", ["x"], multiprocess_mode=mode, registry=registry).labels("y")
            gauges[name, mode].set(value)
        Info("build", "", registry=registry).info({"version": "1"})
        Enum("phase", "", states=["up"], registry=registry)
    found = site.scrape()
    assert [found[mode] for mode in modes[1:]] == [{"x=y": 3}, {"x=y": 1}, {"x=y": 2}, {"x=y": 2}]
    assert found["all"] == {"process=a,x=y": 1, "process=b,x=y": 2}
    assert found["build_info"] == {"version=1": 1}
    assert found["phase"] == {"phase=up,process=a": 1, "phase=up,process=b": 1}
    gauges["a", "mostrecent"].set(1)
    assert site.scrape()["mostrecent"] == {"x=y": 1}
    site.end("a")
    found = site.scrape()
    assert (found["all"], found["livesum"]) == ({"process=b,x=y": 2}, {"x=y": 2})


def test_what_cannot_be_served_is_named_and_costs_no_other_metric(site):
    class Custom:
        def collect(self):
            raise AssertionError

    registry = site.process("a")
    registry.register(Custom())
    Gauge("wireloom_processes", "", registry=registry)
    Gauge("broken", "", registry=registry).set_function(lambda: 1 / 0)
    Counter("long", "", ["x"], registry=registry).labels("x" * 5000)
    Histogram("wait", "", registry=registry)
    Gauge("wait_count", "", registry=site.process("b"))
    odd = Gauge("odd", 'a "help"\n\\', ["installation", "process"], registry=registry)
    odd.labels('"\n\ud800', "mine").set(math.inf)
    found = site.scrape()
    names = "Custom", "broken", "long", "wait_count", "wireloom_processes"
    assert list(found[INCOMPLETE]) == [f"metric={name}" for name in names]
    assert found["odd"] == {r'exported_installation="\n\ud800,exported_process=mine,process=a': math.inf}
    assert found["wireloom_processes"].keys() == {"role=watcher", "role=scheduler", "role=worker"}


def test_a_histogram_with_new_buckets_is_not_mixed_with_the_old(site):
    Histogram("wait", "", buckets=[1], registry=site.process("old")).observe(0)
    site.scrape()
    site.end("old")
    Histogram("wait", "", buckets=[2], registry=site.process("new")).observe(0)
    assert site.scrape()["wait_bucket"] == {"le=2.0": 1, "le=+Inf": 1}


def test_totals_that_nobody_reports_are_forgotten(site):
    Counter("calls", "", ["zone"], registry=site.process("old")).labels("gone").inc()
    site.scrape()
    site.end("old")
    connection = site.store.connection
    [seen] = connection.command("KEYS", connection.keys.metric_seen("*"))
    connection.command("ZINCRBY", seen, -operator_metrics.RETENTION - 1, '{"zone":"gone"}')
    Counter("calls", "", ["zone"], registry=site.process("new")).labels("eu").inc()
    assert site.scrape()["calls_total"] == {"zone=eu": 1}


@pytest.mark.system
def test_huge_metrics_are_cut_and_small_ones_are_whole(redis_server, monkeypatch):
    monkeypatch.setattr(values, "ValueClass", values.MutexValue)
    site, most = Site(redis_server.url, monkeypatch), operator_metrics.MOST_LABEL_SETS
    for name in "ab":
        registry = site.process(name)
        calls, wait = (
            Counter("calls", "", ["n"], registry=registry),
            Histogram("wait", "", ["n"], registry=registry),
        )
        for number in range(most + 1):
            calls.labels(f"{name}{number}").inc()
        for number in range(most // 3):
            wait.labels(f"{name}{number}").observe(1)
        Counter("small", "", registry=registry).inc()
    found = site.scrape()
    assert (len(found["calls_total"]), found["small_total"]) == (most, {"": 2})
    assert list(found[INCOMPLETE]) == ["metric=calls", "metric=wait"]
    theirs = sum(len(series) for name, series in found.items() if not name.startswith("wireloom_"))
    assert operator_metrics.MOST_SERIES - 20 < theirs <= operator_metrics.MOST_SERIES


@pytest.mark.system
def test_every_role_serves_those_of_all_workers_through_the_death_of_a_process(installation, home, tmp_path):
    (app := tmp_path / "measured.py").write_text(APP)
    roles = "scheduler", "worker", "worker"
    addresses = [f"127.0.0.1:{free_port()}" for _ in roles]
    installation.start("watcher", app)
    for role, address in zip(roles, addresses, strict=True):
        installation.start(role, app, pool="prefork", concurrency=2, metrics_bind_address=address)
    installation.wait_alive(*installation.processes)

    def scrape(name, address=addresses[0]):
        page = urllib3.request("GET", f"http://{address}/metrics", timeout=30).data.decode()
        return set(parsed(page).get(name, {}).values())

    for number in range(20):
        home.widget(f"w{number}", size=2)
    eventually(lambda: scrape("widget_sizes_total") == {40} and len(scrape("widget_pid")) == 4)
    assert [scrape("widget_sizes_total", address) for address in addresses] == [{40}] * 3

    for pid in (killed := scrape("widget_pid")):
        os.kill(int(pid), signal.SIGKILL)
    eventually(lambda: len(pids := scrape("widget_pid")) == 4 and pids.isdisjoint(killed))
    assert scrape("widget_sizes_total") == {40}
    home.widget("last", size=2)
    eventually(lambda: "status" in home.get(WIDGET, "last"))
    for worker in installation.processes[-2:]:
        worker.stop()
    assert (scrape("widget_sizes_total"), scrape("widget_pid")) == ({42}, set())
