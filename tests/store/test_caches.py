import pytest
from support.store.bench import Bench, widget, widget_cache

from wireloom import WireloomError
from wireloom.api.terms import index_term
from wireloom.local import RedisServer, free_port
from wireloom.store import Store
from wireloom.store.errors import Fenced
from wireloom.store.membership.heartbeats import Heartbeat
from wireloom.store.reads import Parked
from wireloom.store.workqueue.tickets import Outcome


@pytest.fixture
def bench(redis_url):
    return Bench(redis_url)


def test_nothing_is_read_or_woken_before_the_first_list_ends(bench):
    bench.begin_list(widget("a", 1))
    with pytest.raises(Parked, match="Widget has not synced in cluster mgmt"):
        bench.store.reader().get(bench.source, "ns", "missing")
    assert bench.drain() == []
    bench.end_list(5)
    assert bench.store.reader().get(bench.source, "ns", "missing") == ("ns/missing", None)
    assert bench.drain() == ["c:a"]


def test_the_next_writer_resumes_at_the_last_commit(bench):
    bench.list(5)
    bench.watch(widget("a", 7))
    bench.open_writer()
    assert (bench.checkpoint.resource_version, bench.checkpoint.shape) == ("7", bench.cache.shape)


def test_a_bookmark_moves_the_checkpoint_and_wakes_nothing(bench):
    bench.list(5, widget("a", 1))
    bench.drain()
    bench.writer.commit([], "9")
    bench.open_writer()
    assert (bench.checkpoint.resource_version, bench.drain()) == ("9", [])


def test_a_glance_at_the_locks_notices_a_new_watcher_and_a_freed_lock(bench):
    locks, other = bench.store.locks, Heartbeat.here("watcher")
    known = locks.exchange()
    assert locks.glance(known) is known
    bench.store.heartbeats.beat(other)
    assert other.id in (known := locks.glance(known)).watchers
    locks.exchange(bench.watcher.id, give=[bench.lock])
    assert not locks.glance(known).locks


def test_a_relist_prunes_only_when_complete_and_wakes_only_what_changed(bench):
    bench.list(5, widget("same", 1), widget("changed", 2), widget("vanished", 3))
    bench.drain()
    bench.begin_list(widget("same", 1), widget("changed", 6))
    bench.write(widget("newer", 9))
    assert "vanished" in bench.versions()
    assert bench.store.reader().get(bench.source, "ns", "vanished")[1]
    bench.end_list(8)
    assert bench.versions() == {"same": 1, "changed": 6, "newer": 9}
    assert bench.drain() == ["c:changed", "c:newer", "c:vanished"]


def test_a_list_larger_than_one_pruning_step_is_pruned_whole(bench):
    bench.list(5, *(widget(f"w{number}", 1) for number in range(5000)))
    bench.list(6, widget("w7", 1))
    assert bench.versions() == {"w7": 1}


def test_a_rebuild_outranks_versions_that_look_newer(bench):
    bench.list(100, widget("a", 90), widget("b", 95))
    bench.begin_list(widget("a", 10), rebuild=True)
    bench.write(widget("late", 101))
    with pytest.raises(Parked):
        bench.store.reader().get(bench.source, "ns", "b")
    bench.end_list(20)
    bench.write(widget("c", 21))
    assert bench.versions() == {"a": 10, "c": 21}


@pytest.mark.parametrize(("older", "newer"), [(9, 10), (10**19 + 1, 10**19 + 2)])
def test_the_newer_version_wins_in_either_order(bench, older, newer):
    bench.list(1)
    bench.write(widget("a", newer))
    bench.write(widget("a", older))
    bench.watch(widget("a", older))
    assert bench.versions() == {"a": newer}


def test_a_late_write_does_not_revive_what_the_watch_has_deleted(bench):
    bench.list(1)
    bench.watch(widget("a", 2))
    bench.watch(widget("a", 3), deleted=True)
    bench.write(widget("a", 2))
    assert bench.versions() == {}


def test_a_lagging_watch_does_not_revive_what_we_have_deleted_nor_evict_its_successor(bench):
    bench.list(2, widget("a", 2))
    bench.write(widget("a", 2), deleted=True)
    bench.watch(widget("a", 3))
    assert bench.versions() == {}
    bench.write(widget("a", 5, uid="successor"))
    bench.watch(widget("a", 4), deleted=True)
    bench.write(widget("a", 2), deleted=True)
    assert bench.versions() == {"a": 5}


def test_a_new_shape_wakes_only_the_new_controller_and_its_index_waits_for_the_list(bench):
    bench.list(5, widget("a", 1))
    bench.drain()
    old_source, bench.cache = bench.source, widget_cache("c", "added", indexes=[lambda obj: "all"])
    bench.begin_list(widget("a", 1))
    assert bench.store.reader().get(old_source, "ns", "a")[1]
    with pytest.raises(Parked):
        bench.store.reader().select(bench.source, [])
    bench.end_list(5)
    assert len(bench.store.reader().select(bench.source, [])) == 1
    assert bench.drain() == ["added:a"]


def test_a_worker_with_other_controllers_than_the_watcher_loses_no_wake(bench):
    bench.list(5, widget("old", 1))
    bench.drain()
    watchers_cache, bench.cache = bench.cache, widget_cache("other")
    bench.write(widget("old", 6))
    bench.write(widget("new", 7))
    assert bench.drain() == ["c:old", "other:new", "other:old"]
    bench.cache = watchers_cache
    bench.watch(widget("new", 7))
    assert "c:new" in bench.drain()


def test_a_replaced_writer_or_watcher_changes_nothing(bench):
    bench.list(5)
    newer = bench.open_writer()
    with pytest.raises(Fenced):
        bench.watch(widget("a", 6))
    bench.writer, rival = newer, Heartbeat.here("watcher")
    bench.store.heartbeats.beat(bench.watcher)
    assert bench.take_lock(rival) == bench.lock
    bench.store.heartbeats.leave(bench.watcher)
    assert bench.take_lock(rival).watcher == rival.id
    with pytest.raises(Fenced):
        bench.watch(widget("a", 6))
    assert bench.versions() == {}


def test_installations_on_one_redis_do_not_meet(bench, redis_url):
    other = Bench(redis_url)
    other.list(5, widget("a", 1))
    assert (bench.versions(), bench.drain(), other.drain()) == ({}, [], ["c:a"])


@pytest.mark.servers
def test_a_redis_that_may_evict_is_refused():
    with RedisServer(["--maxmemory-policy", "allkeys-lru"]) as server:
        store = Store(server.url, "wireloom")
        with pytest.raises(WireloomError, match="set maxmemory-policy to noeviction"):
            store.connection.check()


def test_errors_about_redis_name_the_cause_and_not_the_password(redis_server):
    causes = {
        f"redis://:hunter2@127.0.0.1:{redis_server.port}": "refused the credentials",
        f"redis://:hunter2@127.0.0.1:{free_port()}": "cannot reach Redis at 127.0.0.1",
        "redis://:hunter2@127.0.0.1:port": "is not a Redis URL",
        "hunter2@127.0.0.1": "is not a Redis URL",
    }
    for url, cause in causes.items():
        with pytest.raises(WireloomError, match=cause) as caught:
            Store(url, "wireloom").connection.check()
        assert "hunter2" not in str(caught.value)


def test_a_worker_that_lacks_an_index_loses_no_wake_of_its_readers(bench):
    watchers_cache = bench.cache = widget_cache("c", indexes=[lambda obj: "all"])
    bench.list(5, widget("reader", 1))
    ticket, _ = bench.dispatch("backlog")
    item = bench.claim(ticket).assignments[0].item
    bench.store.tickets.reader(ticket, item).select(
        bench.source, [[index_term(bench.cache.indexes[0], "all")]]
    )
    bench.store.tickets.settle(ticket, [Outcome(item)])
    bench.cache = widget_cache("c")
    bench.write(widget("new", 7))
    bench.cache = watchers_cache
    bench.watch(widget("new", 7))
    assert bench.drain() == ["c:new", "c:reader"]


def test_a_writer_does_not_skip_the_events_that_a_restored_redis_lacks(bench):
    bench.list(5)
    bench.watch(widget("a", 6))
    with bench.store.connection.commands() as redis:
        redis.hset(bench.store.connection.keys.state(bench.cache.id, "mgmt"), "position", "5")
    with pytest.raises(Fenced):
        bench.watch(widget("b", 7))
