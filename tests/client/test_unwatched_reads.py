"""Reads that a cache's own watch does not cover: outside its selectors, and of kinds that have no watch."""

import itertools

import pytest
from support.api import CONFIG_MAP, SECRET, WIDGET, WIDGET_CRD, manifest
from support.fleet import grant
from support.installation import eventually
from support.kube import fault_proxy as faults
from support.kube.fault_proxy import ALWAYS
from support.kube.mock import reply
from support.rig import widget_operator

from wireloom import App, Client, Key, Kind
from wireloom.store.work_items import WorkItem

NODE_METRICS = Kind("metrics.k8s.io/v1beta1", "NodeMetrics")
METRICS = "/apis/metrics.k8s.io/v1beta1"
WIDE_WATCH = r"/configmaps\?watch=true"


def operator(installation, body, **options):
    app, seen = App(), []

    @app.controller(WIDGET, namespaces=[installation.namespace], **options)
    def reader(ctx, key):
        if ctx.get(WIDGET, key):
            seen.append(body(ctx))

    return app, seen


@pytest.fixture
def start_at_edge(installation, start_rig, proxy):
    def start(app, **options):
        proxy.register(installation)
        rig = start_rig(app, **options)
        installation.wait_ready("edge1")
        installation["edge1"].widget("w")
        return rig

    return start


def data_of(kind):
    return lambda ctx: (ctx.get(kind, "theirs") or {}).get("data")


@pytest.mark.parametrize(
    ("plain", "selector"),
    [
        (CONFIG_MAP, {"labels": "ours"}),
        (SECRET, {"fields": "type=example.com/ours"}),
        (CONFIG_MAP, {"fields": "metadata.name=ours"}),
    ],
)
def test_each_change_outside_the_selectors_runs_the_reader_once(
    start_rig, installation, home, plain, selector
):
    ours = Kind("v1", plain.kind, **selector)
    app, seen = operator(installation, data_of(ours), reads=[ours])
    rig = start_rig(app)
    home.widget("w")
    for change in (
        lambda: home.create(plain, "unrelated"),
        lambda: home.create(plain, "theirs", data={"a": "b25l"}),
        lambda: home.patch(plain, "theirs", {"data": {"a": "dHdvIQ=="}}),
        lambda: home.delete(plain, "theirs"),
    ):
        change()
        rig.settle()
    assert seen == [None, {"a": "b25l"}, {"a": "dHdvIQ=="}, None]
    [record] = (line for line in installation.redis_dump().splitlines() if ":v1:outside:" in line)
    assert ("theirs" in record, "unrelated" in record) == (True, False)


@pytest.mark.parametrize("labels", ["", "ours"])
def test_a_kind_that_is_narrowed_to_one_name_needs_no_more_than_its_printed_roles(wireloom_fleet, labels):
    ours = Kind("v1", "ConfigMap", labels=labels, fields="metadata.name=theirs")
    app, seen = widget_operator(lambda ctx, _: data_of(ours)(ctx), reads=[ours])
    fleet = wireloom_fleet(app, crds=[WIDGET_CRD])
    fleet.home.create(manifest(WIDGET, "w", "default", spec={"size": 1}))
    fleet.settle()
    fleet.home.create(manifest(CONFIG_MAP, "theirs", "default", data={"a": "1"}))
    fleet.settle()
    assert seen == [None, {"a": "1"}]


def test_a_change_outside_the_selectors_while_no_watcher_runs_is_not_lost(start_rig, installation, home):
    ours = Kind("v1", "ConfigMap", labels="ours")
    app, seen = operator(installation, data_of(ours), reads=[ours])
    home.create(CONFIG_MAP, "theirs", data={"a": "1"})
    home.widget("w")
    rig = start_rig(app)
    rig.settle()
    rig.stop_watcher()
    home.patch(CONFIG_MAP, "theirs", {"data": {"a": "2"}})
    rig.start_watcher()
    rig.run_until(lambda: seen == [{"a": "1"}, {"a": "2"}])


def test_a_change_between_the_read_and_the_end_of_the_run_is_not_lost(start_at_edge, installation, proxy):
    ours, edge = Kind("v1", "ConfigMap", labels="ours"), installation["edge1"]

    def body(ctx):
        if ctx.get(ours, "theirs") is None:
            return None
        late = ctx.get(ours, "late")
        if late is None:
            edge.create(CONFIG_MAP, "late")
        return bool(late)

    proxy.spoil(WIDE_WATCH, faults.drop_lines, ALWAYS)  # as if the event had come before the run's note
    app, seen = operator(installation, body, reads=[ours])
    rig = start_at_edge(app)
    rig.run_until(lambda: proxy.requests(WIDE_WATCH))
    edge.create(CONFIG_MAP, "theirs")
    edge.patch(WIDGET, "w", {"spec": {"size": 2}})
    rig.run_until(lambda: seen[-1] is True)


def test_a_keys_own_write_outside_the_selectors_does_not_wake_it(start_rig, installation, home):
    ours, counts = Kind("v1", "ConfigMap", labels="ours"), itertools.count()

    def body(ctx):
        ctx.patch(
            ctx.get(ours, "theirs"), [{"op": "add", "path": "/data", "value": {"n": str(next(counts))}}]
        )

    app, seen = operator(installation, body, reads=[ours], writes=[CONFIG_MAP])
    home.create(CONFIG_MAP, "theirs")
    home.widget("w")
    rig = start_rig(app)
    rig.settle()
    home.patch(CONFIG_MAP, "theirs", {"data": {"other": "edit"}})
    rig.settle()
    assert len(seen) == 2


def test_the_whole_kind_is_watched_only_while_a_key_reads_outside(start_at_edge, installation, proxy):
    ours, edge = Kind("v1", "ConfigMap", labels="ours"), installation["edge1"]
    edge.create(CONFIG_MAP, "theirs", metadata={"labels": {"ours": "yes"}})
    app, _ = operator(installation, data_of(ours), reads=[ours])
    rig = start_at_edge(app, watch_timeout=1)
    rig.settle()
    assert not proxy.requests(WIDE_WATCH)
    edge.patch(CONFIG_MAP, "theirs", {"metadata": {"labels": None}})
    rig.run_until(lambda: proxy.requests(WIDE_WATCH))
    assert all("PartialObjectMetadata" in one.headers["Accept"] for one in proxy.requests(WIDE_WATCH))
    edge.patch(CONFIG_MAP, "theirs", {"metadata": {"labels": {"ours": "yes"}}})
    rig.settle()

    def has_stopped():
        wide, narrow = (len(proxy.requests(one)) for one in (WIDE_WATCH, "labelSelector=ours&watch"))
        eventually(lambda: len(proxy.requests("labelSelector=ours&watch")) >= narrow + 3)
        return len(proxy.requests(WIDE_WATCH)) == wide

    eventually(has_stopped, timeout=5)


def serve_metrics(proxy, usage, verbs):
    """As metrics-server does, with no version or UID, and a new creation time in each answer."""
    moments = itertools.count()

    def node():
        metadata = {"name": "n1", "creationTimestamp": f"2030-01-01T00:00:{next(moments) % 60:02}Z"}
        return {"apiVersion": NODE_METRICS.api_version, "kind": "NodeMetrics", "metadata": metadata, **usage}

    resource = {"name": "nodes", "kind": "NodeMetrics", "namespaced": False, "verbs": verbs}
    missing = {"kind": "Status", "code": 404, "reason": "NotFound", "details": {"name": "n2"}}
    proxy.spoil(f"{METRICS}$", reply({"resources": [resource]}), ALWAYS)
    proxy.spoil(f"{METRICS}/nodes/n1", lambda handler: reply(node())(handler), ALWAYS)
    proxy.spoil(f"{METRICS}/nodes/n2", reply(missing, 404), ALWAYS)
    proxy.spoil(
        f"{METRICS}/nodes", lambda handler: reply({"metadata": {}, "items": [node()]})(handler), ALWAYS
    )


def every_read(ctx):
    return [
        ctx.has(NODE_METRICS),
        ctx.get(NODE_METRICS, "n2"),
        *(ctx.get(NODE_METRICS, "n1", live=live)["cpu"] for live in (True, False)),
        *([one["cpu"] for one in ctx.list(NODE_METRICS, live=live)] for live in (True, False)),
    ]


def test_a_kind_with_no_watch_is_read_live_and_does_not_wake_its_reader_by_that(
    start_at_edge, installation, proxy, tmp_path
):
    serve_metrics(proxy, usage := {"cpu": "1"}, ["get", "list"])
    app, seen = operator(installation, every_read, reads=[NODE_METRICS])
    rig = start_at_edge(app)
    usage["cpu"] = "2"
    assert rig.errors() == []
    (tmp_path / "kubeconfig").write_text(proxy.kubeconfig_for("admin"))
    with Client(tmp_path / "kubeconfig") as client:
        assert seen == [every_read(client)] == [[True, None, "2", "2", ["2"], ["2"]]]


def test_a_kind_with_no_versions_can_be_written(start_at_edge, installation, proxy):
    def body(ctx):
        node = ctx.patch(ctx.get(NODE_METRICS, "n1"), {"note": "a"})
        return ctx.apply(manifest(NODE_METRICS, node["metadata"]["name"], note="b"))["cpu"]

    serve_metrics(proxy, {"cpu": "1"}, ["get", "list", "patch"])
    app, seen = operator(installation, body, reads=[NODE_METRICS], writes=[NODE_METRICS])
    assert (start_at_edge(app).errors(), seen) == ([], ["1"])


def test_a_kind_with_no_watch_is_polled_for_its_readers_and_indexes(start_at_edge, installation, proxy):
    serve_metrics(proxy, usage := {"cpu": "1"}, ["get", "list"])
    app, seen = operator(installation, lambda ctx: list(ctx.lookup(by_cpu, "2")), reads=[NODE_METRICS])
    by_cpu = app.index(NODE_METRICS)(lambda obj: obj["cpu"])
    rig = start_at_edge(app, watch_timeout=1)
    rig.run_until(lambda: seen)
    usage["cpu"] = "2"
    rig.run_until(lambda: seen[-1] == [Key("edge1", "", "n1")])
    assert not proxy.requests(f"{METRICS}.*watch")


def test_a_kind_with_no_list_can_be_got_and_a_lookup_says_why_not(start_at_edge, installation, proxy):
    serve_metrics(proxy, {"cpu": "1"}, ["get"])
    app, seen = operator(installation, lambda ctx: ctx.get(NODE_METRICS, "n1")["cpu"], reads=[NODE_METRICS])
    by_cpu = app.index(NODE_METRICS)(lambda obj: obj["cpu"])
    app.controller(singleton="fleet", name="all", reads=[NODE_METRICS])(
        lambda ctx, key: ctx.lookup(by_cpu, "1") and None
    )
    rig = start_at_edge(app)
    rig.settle()
    assert seen == ["1"]
    assert (
        "edge1 cannot list NodeMetrics" in rig.run(WorkItem("all", Key("mgmt", "", "all"))).last_failure.error
    )


def test_a_live_read_needs_no_right_to_watch(start_rig, installation):
    edge = installation["edge1"]
    grant(edge, ("example.com", ["widgets"], ["get", "list", "watch"]), ("", ["configmaps"], ["get"]))
    edge.create(CONFIG_MAP, "theirs", data={"a": "1"})
    edge.widget("w")
    app, seen = operator(
        installation, lambda ctx: ctx.get(CONFIG_MAP, "theirs", live=True)["data"], reads=[CONFIG_MAP]
    )
    installation.register("edge1", user="limited")
    start_rig(app).run_until(lambda: seen == [{"a": "1"}])
