"""Every view says that Redis is full for as long as it refuses writes, and works meanwhile."""

import json

import pytest
from support.api import ROOT, WIDGET
from support.flower_site import Flower
from support.installation import Installation, eventually
from support.runs import records
from support.store.redis_servers import TunedRedis

from wireloom.observability.metrics import Exporter
from wireloom.settings import StoreSettings
from wireloom.store import Store
from wireloom.store.errors import StoreUnavailable
from wireloom.store.inspect.queue_scan import scan_queue
from wireloom.store.inspect.reports import Reports
from wireloom.store.membership.purge import purge_controller
from wireloom.store.work_items import WorkItem

pytestmark = pytest.mark.servers

APP = ROOT / "tests/apps/redis_widgets.py"
FULL = "Redis is full"


@pytest.fixture
def server():
    with TunedRedis() as started:
        yield started


@pytest.mark.parametrize("has_info", [True, False], ids=["with INFO", "without INFO"])
def test_a_refused_write_counts_although_used_memory_is_under_the_limit(server, has_info):
    store = Store(server.url, "x")
    reports = Reports(store.connection)
    server.admin.config_set("maxmemory", server.admin.info()["used_memory"] + 2_000_000)
    if not has_info:
        server.admin.execute_command("ACL", "SETUSER", "default", "-info")
    assert not reports.redis_is_full()

    with pytest.raises(StoreUnavailable, match="is full"):
        store.connection.command("SET", "x:large", "x" * 4_000_000)
    eventually(lambda: server.admin.set("x:small", 1))
    assert reports.redis_is_full()

    server.admin.config_set("maxmemory", 0)
    if not has_info:  # Then only time tells.
        assert server.admin.ttl(store.connection.keys.full) > 0
        server.admin.delete(store.connection.keys.full)
    assert not reports.redis_is_full()
    server.admin.config_set("maxmemory", 1)  # Nothing has been refused yet.
    assert reports.redis_is_full()


@pytest.mark.system
def test_every_view_says_so_until_there_is_room_and_nothing_is_lost(servers_with_crds, server, tmp_path):
    def said():
        status, clusters = site.cli_json("status"), site.cli_json("cluster", "list")
        caches = [row for row in status if row["type"] == "cache"]
        [why] = site.cli_json("why", key)
        commands = ["status"], ["cluster", "list"], ["why", key], ["queue"], ["queue", "list"]
        tables = [site.cli(*command) for command in (*commands, ["get", "widgets", "--cluster", "mgmt"])]
        assert [one.returncode for one in tables] == [0] * len(tables), [one.stderr for one in tables]
        return [
            any(row.get("reason") == "redis-full" for row in status),
            all(FULL in row["error"] for row in caches),
            all(not row["ready"] and FULL in row["error"] for row in clusters),
            FULL in json.dumps(why["waits_for"]),
            *(FULL in one.stdout + one.stderr for one in tables),
            f'wireloom_redis_full{{installation="{site.name}"}} 1' in metrics(),
            FULL in flower.ask("/fleet").data.decode(),
        ]

    def ended():
        return {one.name for one in records(site, "end") if one.seen == "2"}

    with Installation(servers_with_crds, server.url, tmp_path) as site:
        flower = Flower(site)
        home, key = site["mgmt"], f"mgmt/{site.namespace}/old"
        metrics = Exporter(StoreSettings(redis=server.url, installation=site.name))
        site.start_all(APP, concurrency=1)
        home.widget("old")
        eventually(lambda: records(site, "end"))

        server.admin.config_set("maxmemory", 1)
        home.patch(WIDGET, "old", {"spec": {"size": 2}})
        names = {home.widget(f"new{number}", 2)["metadata"]["name"] for number in range(20)}
        assert all(answers := said()), answers

        server.admin.config_set("maxmemory", 0)
        eventually(lambda: ended() == {"old", *names})
        assert not any(answers := said()), answers


def test_a_controller_can_be_forgotten_to_make_room(server):
    store = Store(server.url, "x")
    store.registry.register_home("mgmt", "uid")
    store.queue.wake([WorkItem.parse("retired:mgmt/default/one")], "fresh", cause="test")
    server.admin.config_set("maxmemory", 1)
    purge_controller(store.connection, "retired")
    assert not any(scan_queue(store.connection).by_state.values())
