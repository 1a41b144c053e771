"""A real watcher, Redis and API server, with faults in the lists and watches between them."""

import json
import os
import shutil
import signal
import threading
from contextlib import closing

import pytest
from support.api import CONFIG_MAP, WIDGET, WIDGET_CRD, Api
from support.fleet import grant
from support.installation import Installation, eventually
from support.kube import fault_proxy as faults
from support.kube.fault_proxy import ALWAYS
from support.kube.mock import chunks, reply, silence, status
from support.rig import Rig, requests_served, writes_served
from support.runs import RECORDING

from wireloom import App, Kind
from wireloom.local import LocalFleet
from wireloom.store.cache.writer import CacheWriter

WATCH = r"/widgets\?.*watch=true"
LIST = r"/widgets\?limit=500$"
PROBE = r"/widgets\?limit=1$"


def error_event(**fields):
    return chunks([json.dumps({"type": "ERROR", "object": {"kind": "Status", **fields}}).encode() + b"\n"])


def observer(installation):
    """An app, and the name and size of each Widget as its runs saw them. An absent one has size None."""
    app, seen = App(), []
    kind = Kind(WIDGET.api_version, WIDGET.kind, namespaces=[installation.namespace])

    @app.controller(kind)
    def observe(ctx, key):
        obj = ctx.get(kind, key)
        seen.append((key.name, obj and obj["spec"]["size"]))

    return app, seen


def widget_state(installation, cluster="edge1"):
    states = installation.store.caches.states(cluster)
    return next((state for state in states if state.kind.endswith("/Widget")), None)


def cached(installation, cluster="edge1"):
    objects = installation.store.caches.objects(cluster, widget_state(installation, cluster).cache)
    return {obj["metadata"]["name"]: obj["spec"]["size"] for obj in objects}


def step_until(rig, check):
    def stepped():
        rig.step()
        return check()

    eventually(stepped, "the keys to run")


@pytest.fixture
def observe(installation, start_rig, proxy):
    def start(**options):
        app, seen = observer(installation)
        proxy.register(installation)
        rig = start_rig(app, **options)
        installation.wait_ready("edge1")
        return rig, seen

    return start


@pytest.mark.parametrize(
    "fault",
    [
        faults.split_lines,
        faults.truncate_first_change,
        faults.reset,
        silence,
        faults.rewriting(lambda lines: (b"<html>\n" for _ in lines)),
        status(503, "ServiceUnavailable"),
    ],
    ids=["split", "truncated", "reset", "silent", "garbled", "503"],
)
def test_a_spoilt_watch_loses_no_change_and_causes_no_relist(observe, proxy, edge, fault):
    rule = proxy.spoil(WATCH, fault)
    rig, seen = observe(watch_timeout=1 if fault is silence else 60)
    eventually(lambda: rule.hits)
    edge.widget("w", 1)
    step_until(rig, lambda: ("w", 1) in seen)
    edge.delete(WIDGET, "w")
    step_until(rig, lambda: ("w", None) in seen)
    assert seen == [("w", 1), ("w", None)]
    assert len(proxy.requests(LIST)) == 1


def test_a_server_without_bookmarks_works_and_quiet_is_contact_and_no_restart(
    observe, proxy, edge, installation
):
    def is_renewed_with_no_restart():
        """A server that stalls for a second does cause one."""
        restarts, watches = widget_state(installation).restarts, len(proxy.requests(WATCH))
        eventually(lambda: len(proxy.requests(WATCH)) >= watches + 2)
        return widget_state(installation).restarts == restarts

    proxy.spoil(WATCH, faults.drop_bookmarks, ALWAYS)
    rig, seen = observe(watch_timeout=1)
    eventually(is_renewed_with_no_restart)
    eventually(lambda: widget_state(installation).silent_for > 0.5)
    eventually(lambda: widget_state(installation).silent_for < 0.5)
    edge.widget("w")
    step_until(rig, lambda: seen)
    assert len(proxy.requests(LIST)) == 1


def test_status_shows_the_silence_and_the_restarts_of_one_kind(observe, proxy, installation):
    observe()
    rule = proxy.spoil(r"/widgets\?", status(500, "InternalError"), ALWAYS)
    eventually(lambda: proxy.cut(WATCH) or widget_state(installation).restarts >= 3)
    before = widget_state(installation)
    rows = {row.get("kind"): row for row in installation.cli_json("status", "--cluster", "edge1")}
    broken = rows["example.com/v1/Widget"]
    assert broken["restarts"] >= 3
    assert broken["seconds_since_contact"] > before.silent_for  # a refusal is no contact
    assert rows["v1/Pod"]["restarts"] == 0
    rule.lift()
    eventually(lambda: not widget_state(installation).error)
    assert widget_state(installation).silent_for < broken["seconds_since_contact"]


def test_a_reflector_that_raises_resumes_and_its_restart_is_counted(
    start_rig, installation, home, monkeypatch
):
    app, seen = observer(installation)
    rig, commit, surprises = start_rig(app), CacheWriter.commit, [ZeroDivisionError()]

    def commit_or_raise(feed, changes, resource_version):
        changes = list(changes)
        if any(change.name.endswith("/w") for change in changes) and surprises:
            raise surprises.pop()
        commit(feed, changes, resource_version)

    monkeypatch.setattr(CacheWriter, "commit", commit_or_raise)
    home.widget("w")
    step_until(rig, lambda: seen)
    assert widget_state(installation, "mgmt").restarts == 1


@pytest.mark.parametrize(
    "gone", [status(410, "Expired"), error_event(code=410, reason="Expired")], ids=["status", "event"]
)
def test_either_410_relists_and_one_on_page_two_prunes_nothing(
    observe, proxy, edge, installation, monkeypatch, gone
):
    for name in ("a-changes", "b-goes", "c-stays", "d-stays"):
        edge.widget(name)
    proxy.spoil(WATCH, faults.drop_lines)
    rig, seen = observe()
    eventually(lambda: proxy.requests(WATCH))
    rig.settle()
    edge.patch(WIDGET, "a-changes", {"spec": {"size": 2}})
    edge.delete(WIDGET, "b-goes")
    monkeypatch.setattr("wireloom.kube.stream.PAGE_SIZE", 2)
    proxy.spoil(WATCH, gone)
    proxy.spoil("/widgets.*continue=", status(410, "Expired"))
    second_try = proxy.spoil("/widgets$", faults.delay(go_on := threading.Event()))

    eventually(lambda: proxy.cut(WATCH) or second_try.hits)
    assert cached(installation) == {"a-changes": 2, "b-goes": 1, "c-stays": 1, "d-stays": 1}
    assert widget_state(installation).status == "synced"
    go_on.set()
    rig.settle()
    assert sorted(seen[4:]) == [("a-changes", 2), ("b-goes", None)]


@pytest.mark.parametrize(
    ("request_", "refusal"),
    [
        (LIST, status(429, "TooManyRequests", {"Retry-After": "1"})),
        (WATCH, reply(b"slow down", 429, {"Retry-After": "1"})),
        (WATCH, error_event(code=429, details={"retryAfterSeconds": 1})),
    ],
    ids=["list", "watch", "event"],
)
def test_a_429_is_not_retried_early(observe, proxy, edge, request_, refusal):
    proxy.spoil(request_, refusal)
    rig, seen = observe()
    eventually(lambda: len(proxy.requests(request_)) == 2)
    edge.widget("w")
    step_until(rig, lambda: seen)
    first, second = proxy.requests(request_)
    assert second.at - first.at >= 1


def test_a_429_that_outlasts_its_request_is_not_retried_early_either(observe, proxy, monkeypatch):
    observe()
    monkeypatch.setattr("wireloom.kube.stream.PROBE_TIMEOUT", 1.9)
    proxy.spoil(PROBE, reply(b"slow down", 429, {"Retry-After": "2"}))
    eventually(lambda: proxy.requests(WATCH))
    eventually(lambda: proxy.cut(WATCH) or len(proxy.requests(PROBE)) >= 2)
    first, second, *_ = proxy.requests(PROBE)
    assert second.at - first.at >= 2


def test_retries_and_restarts_write_nothing_to_the_watched_object(start_rig, installation, home):
    app, runs = App(), []

    @app.controller(Kind(WIDGET.api_version, WIDGET.kind, namespaces=[home.namespace]))
    def fails_twice(ctx, key):
        runs.append(key)
        assert len(runs) > 2

    created = home.widget("w")
    before = writes_served(home, ["widgets"])
    rig = start_rig(app)
    step_until(rig, lambda: runs)
    rig.stop_watcher()
    rig.start_watcher()
    step_until(rig, lambda: len(runs) == 3)
    assert (home.get(WIDGET, "w"), writes_served(home, ["widgets"])) == (created, before)


def test_a_forbidden_kind_holds_up_only_its_readers_and_recovers_when_granted(start_rig, installation, edge):
    app, seen = observer(installation)
    maps = Kind("v1", "ConfigMap", namespaces=[installation.namespace])
    widgets = Kind(WIDGET.api_version, WIDGET.kind, namespaces=maps.namespaces)
    app.controller(widgets, name="reader", reads=[maps])(lambda ctx, key: seen.append(ctx.get(maps, key)))
    grant(edge, ("example.com", ["widgets"], ["get", "list", "watch"]))
    edge.widget("w")
    wanted = edge.create(CONFIG_MAP, "w")
    installation.register("edge1", user="limited")
    rig = start_rig(app)
    step_until(rig, lambda: seen and "has not synced" in installation.redis_dump())
    assert seen == [("w", 1)]
    shown = installation.cli("status", "--cluster", "edge1").stdout
    assert 'cannot list resource "configmaps"' in shown

    grant(edge, ("", ["configmaps"], ["get", "list", "watch"]))
    step_until(rig, lambda: len(seen) == 2)
    assert seen[1]["metadata"]["uid"] == wanted["metadata"]["uid"]


def test_a_watcher_that_thaws_past_its_lock_writes_nothing_and_causes_no_relist(installation, home):
    frozen = installation.start("watcher", RECORDING)
    installation.wait_ready("mgmt")
    lease = installation.store.locks.exchange().locks["mgmt"]
    os.killpg(frozen.pid, signal.SIGSTOP)
    heir = installation.start("watcher", RECORDING, log_level="debug")
    home.widget("brief")  # this waits in the frozen watcher's socket
    home.delete(WIDGET, "brief")
    home.widget("w")
    eventually(lambda: cached(installation, "mgmt") == {"w": 1})
    assert installation.store.locks.exchange().locks["mgmt"] != lease
    with installation.store.connection.commands() as redis:
        keys = installation.store.connection.keys
        redis.delete(keys.woken, *redis.keys(keys.sub_queue("*", "*", "*")))
    lists = requests_served(home, ["LIST"], ["widgets"])

    os.killpg(frozen.pid, signal.SIGCONT)
    eventually(lambda: "cluster released" in frozen.output())
    frozen.stop()
    assert "brief" not in installation.redis_dump()  # neither revived nor woken
    assert cached(installation, "mgmt") == {"w": 1}
    assert requests_served(home, ["LIST"], ["widgets"]) == lists
    assert '"listed"' not in heir.output()


def test_a_watcher_that_is_killed_within_a_list_leaves_it_unsynced_for_the_next(installation, proxy, edge):
    rule = proxy.spoil(LIST, silence)
    edge.widget("w")
    proxy.register(installation)
    first = installation.start("watcher", RECORDING)
    eventually(lambda: rule.hits)
    first.kill()
    assert widget_state(installation).status == "syncing"
    installation.start("watcher", RECORDING)
    installation.wait_ready("edge1")
    assert cached(installation) == {"w": 1}


@pytest.mark.system
def test_after_etcd_is_restored_the_cache_matches_the_server_and_keys_run(
    servers_with_crds, redis_server, tmp_path
):
    with LocalFleet(["edge1"]) as own:
        server, etcd = own["edge1"], own.etcd
        Api(server).install(WIDGET_CRD)
        fleet = {"mgmt": servers_with_crds["mgmt"], "edge1": server}
        with Installation(fleet, redis_server.url, tmp_path) as installation:
            edge, (app, seen) = installation["edge1"], observer(installation)
            edge.widget("changed")
            edge.widget("deleted")
            with closing(Rig(installation, app, members=["edge1"])) as rig:
                etcd.stop()
                shutil.copytree(etcd.folder / "data", tmp_path / "backup")
                etcd.start()
                edge.delete(WIDGET, "deleted")
                edge.widget("created")
                for size in range(2, 101):  # more versions than a server uses up as it starts
                    edge.patch(WIDGET, "changed", {"spec": {"size": size}})
                rig.settle()
                assert dict(seen) == {"changed": 100, "deleted": None, "created": 1}

                server.stop()
                etcd.stop()
                shutil.rmtree(etcd.folder / "data")
                shutil.copytree(tmp_path / "backup", etcd.folder / "data")
                etcd.start()
                server.start()
                step_until(rig, lambda: dict(seen) == {"changed": 1, "deleted": 1, "created": None})
                assert cached(installation) == {"changed": 1, "deleted": 1}
                edge.patch(WIDGET, "changed", {"spec": {"size": 2}})
                step_until(rig, lambda: seen[-1] == ("changed", 2))


def test_a_restore_that_takes_back_only_a_workers_write_is_noticed(start_rig, installation, home):
    app, _ = observer(installation)
    rig = start_rig(app)
    obj = home.widget("w")
    rig.settle()
    rig.stop_watcher()
    obj["metadata"]["resourceVersion"] += "000"  # which the server has not reached
    obj["spec"]["size"] = 2
    cache = rig.controller_registry.caches(rig.store.registry.members()["mgmt"])[
        widget_state(installation, "mgmt").cache
    ]
    rig.store.caches.write_through("mgmt", [cache.stored("mgmt", obj)])
    assert cached(installation, "mgmt") == {"w": 2}
    rig.start_watcher()
    eventually(lambda: cached(installation, "mgmt") == {"w": 1})
