"""What people and Prometheus ask for is read in steps, however many keys wait or fail."""

import json

import pytest
import redis

from wireloom import Key
from wireloom.cli.commands.queue import list_keys
from wireloom.cli.commands.status import list_clusters, status
from wireloom.observability.explanations import explain
from wireloom.observability.flower.overview import Overview
from wireloom.observability.flower.overview import list_keys as page_of_keys
from wireloom.observability.key_search import KeyQuery
from wireloom.observability.metrics import Exporter
from wireloom.observability.queue_rows import controller_rows
from wireloom.observability.situation import Situation
from wireloom.settings import ClusterFilter, ListingSettings, QueueListSettings, StoreSettings
from wireloom.store import records
from wireloom.store.inspect.queue_scan import scan_queue
from wireloom.store.work_items import LastFailure

KEYS = 6000


def elements(reply):
    if isinstance(reply, dict):
        return 2 * len(reply)
    return sum(map(elements, reply)) if isinstance(reply, list | tuple | set) else 1


@pytest.fixture
def replies(monkeypatch):
    """The number of elements in each of Redis's replies."""
    sizes, read = [], redis.Connection.read_response

    def counted(*args, **options):
        sizes.append(elements(reply := read(*args, **options)))
        return reply

    monkeypatch.setattr(redis.Connection, "read_response", counted)
    return sizes


def test_no_reply_grows_with_the_keys_or_with_what_one_has_read(installation, replies, capsys):
    store, keys = installation.store, installation.store.connection.keys
    items = [f"c:mgmt/default/w{number}" for number in range(KEYS)]
    store.registry.register_home("mgmt", "uid")
    failure = records.encode(LastFailure("failing", "no", 1))
    with store.connection.commands() as client:
        client.sadd(keys.controllers, "c")
        client.zadd(keys.turns("c", "backlog"), {"mgmt": 0})
        for key in keys.timers, keys.sub_queue("c", "backlog", "mgmt"):
            client.zadd(key, dict.fromkeys(items, 1))
        client.hset(keys.last_failures, mapping=dict.fromkeys(items, failure))
        client.zadd(keys.reads, {f"{items[0]}\0v1/Pod|mgmt|o|default/p{one}\0": 0 for one in range(KEYS)})

    where, listing = (
        StoreSettings(redis=store.connection.url, installation=installation.name),
        ListingSettings(),
    )
    list_keys(where=where, options=QueueListSettings(output="json", limit=0))
    assert len(json.loads(capsys.readouterr().out)) == KEYS
    status(where=where, only=ClusterFilter(), listing=listing)
    list_clusters(where=where, listing=listing)
    assert controller_rows(Situation(store))[0]["failing"] == KEYS
    assert Overview(Situation(store), "").total.keys["failing"] == KEYS
    assert page_of_keys(Situation(store), KeyQuery("DEFAULT/w")).total == KEYS
    assert f" {KEYS}" in Exporter(where)()
    assert len(explain(Situation(store), Key.parse("mgmt/default/w0"))[0].read) == KEYS
    assert 1000 <= max(replies) < 2500


def test_a_scan_that_fails_leaves_no_reply_for_the_next_call(installation):
    connection = installation.store.connection
    with connection.commands() as client:
        client.hset(connection.keys.last_runs, mapping={b"\xff%d" % number: "" for number in range(KEYS)})
    with pytest.raises(UnicodeDecodeError):
        connection.scan_all("HSCAN", connection.keys.last_runs)
    assert connection.command("ECHO", "mine") == b"mine"


def test_a_state_of_a_later_release_counts_as_failing(installation):
    connection, item = installation.store.connection, "c:mgmt/default/w"
    connection.command(
        "HSET", connection.keys.last_failures, item, records.encode(LastFailure("new", "No", 1))
    )
    queue = scan_queue(connection)
    assert queue.by_state["failing"] == queue.with_error("no") == {item}
    assert queue.report(item).state == "failing"
