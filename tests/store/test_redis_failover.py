"""A primary that is replaced, or comes back without its latest writes."""

import os
import signal
from contextlib import ExitStack, contextmanager, suppress

import pytest
from support.api import WIDGET
from support.installation import Installation, eventually
from support.runs import RECORDING, is_idle, records
from support.store.bench import Bench, widget
from support.store.redis_servers import Sentinel, TunedRedis, sentinel_url, socket_url, write_certificates

from wireloom import Key, WireloomError
from wireloom.store import Store
from wireloom.store.errors import Fenced, StoreUnavailable
from wireloom.store.membership.registry import Health
from wireloom.store.work_items import RUN_LEASE, WorkItem
from wireloom.store.workqueue.tickets import Outcome

pytestmark = pytest.mark.servers


@contextmanager
def replicated(*, sentinels, tls=None):
    with ExitStack() as stack:
        primary = stack.enter_context(TunedRedis(tls=tls))
        replica = stack.enter_context(TunedRedis(f"replicaof 127.0.0.1 {primary.port}", tls=tls))
        eventually(lambda: replica.admin.info()["master_link_status"] == "up")
        watching = [
            stack.enter_context(Sentinel(primary, quorum=sentinels // 2 + 1)) for _ in range(sentinels)
        ]
        eventually(lambda: all(one.knows(peers=sentinels - 1) for one in watching))
        yield primary, replica, watching


def once_it_answers(call):
    def attempt():
        with suppress(StoreUnavailable):
            return [call()]
        return None

    return eventually(attempt)[0]


def restart(server):
    server.stop()
    server.start()


@pytest.mark.system
def test_all_keys_converge_after_the_first_sentinel_stops_and_the_primary_freezes(
    servers_with_crds, tmp_path
):
    with (
        replicated(sentinels=3, tls=write_certificates(tmp_path)) as (primary, replica, sentinels),
        Installation(servers_with_crds, sentinel_url(*sentinels), tmp_path) as installation,
    ):
        processes, home = installation.start_all(RECORDING, concurrency=2), installation["mgmt"]
        names = {f"w{number}" for number in range(10)}

        def have_seen(size):
            return {one.name for one in records(installation, "end") if one.seen == size} == names

        sentinels[0].stop()
        for name in names:
            home.widget(name)
        eventually(lambda: have_seen("1"))
        installation.wait_ready("mgmt")
        written = primary.admin.info()["master_repl_offset"]
        eventually(lambda: replica.admin.info()["slave_repl_offset"] >= written)
        lists = processes[0].output().count('"listed"')

        os.kill(primary.process.pid, signal.SIGSTOP)
        try:
            for name in names:
                home.patch(WIDGET, name, {"spec": {"size": 2}})
            eventually(lambda: have_seen("2"), timeout=120)
        finally:
            primary.process.kill()
        assert processes[0].output().count('"listed"') == lists > 0
        assert all(one.running and "hunter2" not in one.output() for one in processes)


def test_a_replaced_primary_is_left_while_it_still_takes_writes():
    with replicated(sentinels=1) as (primary, replica, [sentinel]):
        store = Store(sentinel_url(sentinel), "wireloom")

        def port():
            with store.connection.commands() as client:
                return client.info()["tcp_port"]

        assert port() == primary.port
        primary.admin.execute_command("ACL", "SETUSER", "default", "-slaveof", "-replicaof", "-client")
        sentinel.admin.execute_command("SENTINEL", "FAILOVER", "main")
        eventually(lambda: once_it_answers(port) == replica.port)
        assert primary.admin.info()["role"] == "master"

        mistakes = {
            sentinel_url(sentinel, password="hunter2"): "correct sentinel_password",
            sentinel_url(sentinel, service="other"): "does not monitor it",
            f"redis://:hunter2%2Bfor%2Fsentinels@127.0.0.1:{sentinel.port}": "is a sentinel",
        }
        for url, cause in mistakes.items():
            with pytest.raises(WireloomError, match=cause) as caught:
                Store(url, "wireloom").connection.check()
            assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("withheld", ["-debug", "-info"])
def test_a_demoted_primary_is_dialled_again_and_its_sockets_hide_no_failover(tmp_path, withheld):
    with replicated(sentinels=0) as (primary, replica, _):
        for server in primary, replica:
            server.add_user("user", "~*", "+@all", withheld)
        name = tmp_path / "primary"  # as a DNS name would be moved
        name.symlink_to(primary.socket)
        bench = Bench(socket_url(name).replace("//", "//user", 1))
        bench.store.queue.open_now()
        written = primary.admin.info()["master_repl_offset"]
        eventually(lambda: replica.admin.info()["slave_repl_offset"] >= written)
        replica.admin.replicaof("NO", "ONE")
        primary.admin.replicaof("127.0.0.1", replica.port)
        name.unlink()
        name.symlink_to(replica.socket)
        once_it_answers(lambda: bench.store.heartbeats.beat(bench.watcher))
        assert bench.store.queue.snapshot().opens_at > 0


@pytest.mark.parametrize("withheld", [(), ("-info",)])
def test_lost_writes_end_every_lease_and_hold_dispatch(withheld):
    with TunedRedis() as server:
        bench = Bench(server.add_user("user", "~*", "+@all", *withheld))
        bench.store.queue.open_now()
        bench.list(2, widget("running", 1), widget("offered", 2))
        running, offered = bench.dispatch("backlog", size=1)[0], bench.dispatch("backlog", size=1)[0]
        bench.claim(running)
        server.admin.save()
        bench.claim(offered)
        bench.watch(widget("lost", 3))
        restart(server)

        snapshot = once_it_answers(bench.store.queue.snapshot)
        assert snapshot.opens_at > snapshot.now > snapshot.opens_at - RUN_LEASE - 0.01
        assert bench.claim(offered) is None  # its message is back too, and its run may be going on
        with pytest.raises(Fenced):
            bench.store.tickets.settle(running)
        with pytest.raises(Fenced):
            bench.open_writer()
        bench.lock = bench.take_lock(bench.watcher)
        bench.open_writer()
        assert bench.checkpoint.resource_version == "2"
        assert bench.drain() == ["c:offered", "c:running"]


def test_a_broken_connection_alone_ends_no_lease():
    with TunedRedis() as server:
        bench = Bench(server.url)
        bench.store.queue.open_now()
        server.admin.client_kill_filter(_type="normal")
        assert once_it_answers(bench.snapshot).opens_at == 0
        bench.open_writer()


def test_with_no_replication_id_an_idle_close_ends_no_lease_and_a_later_restart_does():
    def idle_sockets():
        """Those that a timeout of a second would close, once that is all but any that is being pinged."""
        ours = [one for one in server.admin.client_list() if one["user"] == "user"]
        idle = [one["id"] for one in ours if int(one["idle"]) > 1]
        return idle if idle == [one["id"] for one in ours if one["cmd"] != "ping"] else None

    with TunedRedis() as server:
        bench = Bench(server.add_user("user", "~*", "+@all", "-info"))
        bench.store.queue.open_now()
        for id in eventually(idle_sockets):
            server.admin.client_kill_filter(_id=id)
        assert once_it_answers(bench.store.queue.snapshot).opens_at == 0
        assert server.admin.exists(bench.store.connection.keys.cluster_locks)
        assert not server.admin.keys("*vouched*")

        server.admin.save()
        restart(server)
        assert once_it_answers(bench.store.queue.snapshot).opens_at > 0
        assert not server.admin.exists(bench.store.connection.keys.cluster_locks)


def test_keys_doubt_the_caches_until_their_cluster_has_been_watched_for_a_while(monkeypatch):
    def is_doubted():
        bench.lock = bench.take_lock(bench.watcher)
        bench.store.queue.wake([item := WorkItem("c", Key("mgmt", "ns", "w"))], "fresh", cause="test")
        ticket, _ = bench.dispatch()
        [assignment] = bench.claim(ticket).assignments
        bench.store.tickets.settle(ticket, [Outcome(item)])
        return assignment.suspect

    with TunedRedis() as server:
        bench = Bench(server.url)
        assert not is_doubted()
        server.admin.save()
        restart(server)
        monkeypatch.setitem(bench.store.connection.failover_args, "catch_up", 0)
        assert once_it_answers(is_doubted)
        server.admin.delete(bench.store.connection.keys.reviewed)
        assert is_doubted()  # time does not count while the cluster is not ready
        bench.store.registry.report(bench.lock, Health(ready=True))
        eventually(lambda: not is_doubted())


def test_after_a_restart_from_a_snapshot_a_run_sees_what_the_cache_has_lost(servers_with_crds, tmp_path):
    with TunedRedis() as server, Installation(servers_with_crds, server.url, tmp_path) as installation:
        watcher, *_ = installation.start_all(RECORDING, concurrency=1)
        installation["mgmt"].widget("w")
        eventually(lambda: records(installation, "end") and is_idle(installation))
        server.admin.save()
        installation["mgmt"].patch(WIDGET, "w", {"spec": {"size": 2}})
        eventually(lambda: len(records(installation, "end")) == 2)
        watcher.kill()
        restart(server)
        once_it_answers(installation.store.queue.open_now)
        item = WorkItem("recording", Key("mgmt", installation.namespace, "w"))
        once_it_answers(lambda: installation.store.queue.wake([item], "fresh", cause="test"))
        eventually(lambda: len(records(installation, "end")) > 2)
        assert records(installation, "end")[2].seen == "2"
