"""`--read-only` and `--only-cluster`."""

import json

import pytest
from structlog.testing import capture_logs
from support.api import CONFIG_MAP, SECRET, WIDGET, manifest
from support.fleet import grant, kubeconfig
from support.installation import eventually
from support.rig import writes_served
from support.runs import is_idle
from support.stamps import STAMPING, stamps, wait_stamped

from wireloom import App, Kind, Requeue, Write
from wireloom.client.scope import NotWritten
from wireloom.fleet.connections import Connections
from wireloom.store.workqueue.dispatch_gates import DispatchGates

SMALL = {"concurrency": 1, "pool": "threads"}
WRITABLE = ("widgets", "configmaps", "secrets", "events", "namespaces", "pods")


def narrowed(kind, installation):
    return Kind(kind.api_version, kind.kind, namespaces=[installation.namespace])


def test_a_read_only_run_writes_nothing_and_a_writing_one_then_does_it_all(installation, home, tmp_path):
    edge = installation["edge1"]
    for api in (home, edge):
        grant(api, ("*", ["*"], ["get", "list", "watch"]))
        api.widget("w")
    installation.register("edge1", user="limited")
    home.create(SECRET, "broken-kubeconfig", stringData={"value": "not a kubeconfig"})
    (config := tmp_path / "reader").write_text(kubeconfig(home.server, "limited"))
    before = [writes_served(api, WRITABLE) for api in (home, edge)]

    onlooker = installation.start("run", STAMPING, read_only=True, kubeconfig=config, **SMALL)
    eventually(lambda: len(stamps(installation)) >= 2 and is_idle(installation))
    writer = installation.cli("worker", STAMPING)
    assert (writer.returncode, "on this Redis with --read-only" in writer.stderr) == (1, True), writer.stderr
    assert "runs with --read-only" in installation.cli("status").stderr
    onlooker.stop()

    assert [writes_served(api, WRITABLE) for api in (home, edge)] == before
    assert home.list(Kind("coordination.k8s.io/v1", "Lease")) == []
    assert stamps(installation) == ["run w old"] * 2
    said = {(line["event"], line.get("object")) for line in map(json.loads, onlooker.output().splitlines())}
    for cluster in ("mgmt", "edge1"):
        place = f"{cluster}/{installation.namespace}/w"
        assert {("read-only: would change", place), ("read-only: would create", place)} <= said

    installation.start("run", STAMPING, **SMALL)
    wait_stamped(home, "old", "w")


def test_no_kind_of_write_leaves_a_read_only_run_or_reaches_its_caches(installation, home, start_rig):
    app, (widget, config_map) = App(), (narrowed(one, installation) for one in (WIDGET, CONFIG_MAP))
    pod = Write(Kind("v1", "Pod"), subresources=["exec"])

    @app.controller(widget, owns=[config_map], writes=[pod])
    def eager(ctx, key):
        obj = ctx.get(widget, key)
        if key.name == "exec":
            ctx.exec(manifest(pod.kind, "p", key.namespace), ["true"])
        ctx.patch(ctx.create(manifest(CONFIG_MAP, "new", key.namespace)), {"data": {"a": "b"}})
        ctx.apply(manifest(CONFIG_MAP, "right", key.namespace, data={"a": "b"}))
        ctx.apply(manifest(CONFIG_MAP, "wrong", key.namespace, data={"a": "b"}))
        ctx.delete(ctx.get(config_map, "doomed"))
        ctx.patch_status(obj, {"observedGeneration": 1})
        ctx.event(obj, "Seen", "it was seen")
        return Requeue(after=0.001)

    for name, value in (("right", "b"), ("wrong", "c"), ("doomed", "d")):
        home.create(CONFIG_MAP, name, data={"a": value})
    home.widget("w")
    home.widget("exec")
    before = writes_served(home, WRITABLE)
    rig = start_rig(app, read_only=True)
    with capture_logs() as logs:
        outcomes = {one.item.key.name: one for one in rig.settle()}

    assert writes_served(home, WRITABLE) == before
    said = [(one["event"], one.get("object", "").rpartition("/")[2]) for one in logs]
    assert sorted((event[17:], name) for event, name in said if event.startswith("read-only")) == [
        ("change", "new"),
        ("change", "w"),
        ("change", "wrong"),
        ("create", "new"),
        ("delete", "doomed"),
        ("exec", "p"),
        ("record an Event", ""),
    ]
    assert (outcomes["w"].after, outcomes["w"].memo, outcomes["exec"].last_failure.state) == (
        60,
        None,
        "parked",
    )
    caches = installation.store.caches
    [cache] = (one for one in caches.ids("mgmt") if "ConfigMap" in one)
    cached = {one["metadata"]["name"]: one["data"]["a"] for one in caches.objects("mgmt", cache)}
    assert cached == {"right": "b", "wrong": "c", "doomed": "d"}


@pytest.mark.parametrize("scope", [{"read_only": True}, {"only_cluster": "edge1"}], ids=str)
def test_the_client_itself_refuses_what_the_scope_forbids(installation, home, scope):
    client = Connections(installation.settings(**scope)).home
    obj = home.create(CONFIG_MAP, "c")
    where = (CONFIG_MAP, installation.namespace, "c")
    for write in (
        lambda: client.create(manifest(CONFIG_MAP, "d", installation.namespace), manager="m"),
        lambda: client.apply(obj, manager="m"),
        lambda: client.patch(*where, {"data": {"a": "b"}}, manager="m"),
        lambda: client.delete(*where),
    ):
        with pytest.raises(NotWritten):
            write()
    assert client.get(*where) == obj


def test_only_cluster_runs_and_writes_nothing_elsewhere_and_still_sees_the_rest(installation, start_rig):
    app, (widget, config_map) = App(), (narrowed(one, installation) for one in (WIDGET, CONFIG_MAP))
    home, edge1, edge2 = (installation[name] for name in ("mgmt", "edge1", "edge2"))
    seen = []

    @app.controller(widget, owns=[config_map])
    def spread(ctx, key):
        seen.append((len(ctx.clusters()), bool(ctx.cluster("edge2").get(widget, key.name))))
        for cluster in ("edge1", "edge2"):
            ctx.cluster(cluster).apply(manifest(CONFIG_MAP, key.name, key.namespace))

    for api in (home, edge1, edge2):
        api.widget("w")
    before = writes_served(edge2, WRITABLE)
    with capture_logs() as logs:
        rig = start_rig(app, members=["edge1", "edge2"], only_cluster="mgmt,edge1,egde3")
        eventually(lambda: any("--only-cluster egde3 matches no" in one["event"] for one in logs))
    outcomes = rig.settle()
    DispatchGates(installation.store.connection).enter(
        "--only-cluster", ["mgmt", "edge1", "egde3"], token="t"
    )
    holds = {(row["reason"], row["cluster"]) for row in installation.cli_json("status") if "reason" in row}

    assert holds == {("out-of-scope", "edge2"), ("unmatched", "egde3")}
    assert {one.item.key.cluster for one in outcomes} == {"mgmt", "edge1"}
    assert {one.last_failure.error for one in outcomes} == {
        "it would write to cluster edge2, which --only-cluster leaves out"
    }
    assert set(seen) == {(3, True)}
    assert edge1.get(CONFIG_MAP, "w")
    assert writes_served(edge2, WRITABLE) == before
    assert "finalizers" in home.get(SECRET, "edge1-kubeconfig")["metadata"]
    assert "finalizers" not in home.get(SECRET, "edge2-kubeconfig")["metadata"]
