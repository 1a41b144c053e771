"""Keys that keep waking each other are slowed, and real edits are not."""

import itertools
from contextlib import closing

import orjson
import pytest
from support.store.bench import Bench, widget
from wireloom.scheduler.hot_loops import slow_hot_loops

from wireloom.store.reads import change_cause
from wireloom.store.work_items import WorkItem
from wireloom.store.workqueue.tickets import Outcome


class Stampers(Bench):
    """Two keys that each list their own kind, and write something new to their own object."""

    def __init__(self, redis_url):
        super().__init__(redis_url)
        self.versions_left = itertools.count(2)
        self.list(1, widget("a", 1), widget("b", 1))

    def begin(self):
        """Run the next key that is due up to its write, and return the call that ends the run."""
        ticket, names = self.dispatch("fresh", 1)
        ticket, names = (ticket, names) if ticket else self.dispatch("backlog", 1)
        if not ticket:
            return None
        item, version = self.claim(ticket).assignments[0].item, next(self.versions_left)
        self.store.tickets.reader(ticket, item).select(self.source, [])
        self.watch(widget(names[0], version))
        echo = [change_cause(self.cache.id, "mgmt", f"ns/{names[0]}", str(version))]
        return lambda: self.store.tickets.settle(ticket, [Outcome(item, forgiven=echo, wrote=echo)])

    def run(self, most):
        ends = itertools.islice(iter(self.begin, None), most)
        return len([end() for end in ends])

    def shift_time(self, seconds):
        """As if so much had passed, for the timers, the last runs and the changes that await their author."""
        keys = self.store.connection.keys
        with self.store.connection.commands() as redis:
            for key in keys.timers, keys.unattributed:
                for member in redis.zrange(key, 0, -1):
                    redis.zincrby(key, -seconds, member)
            for item, text in redis.hgetall(keys.last_runs).items():
                run = orjson.loads(text)
                redis.hset(keys.last_runs, item, orjson.dumps(run | {"at": run["at"] - seconds}))


@pytest.fixture
def loop(redis_url):
    loop = Stampers(redis_url)
    assert loop.run(30) == 30
    assert {str(item) for item in slow_hot_loops(loop.store)} == {"c:mgmt/ns/a", "c:mgmt/ns/b"}
    loop.store.pacing.slow({WorkItem.parse(f"c:mgmt/ns/{name}"): 600 for name in "ab"})  # No real rest ends.
    loop.run(30)
    yield loop
    loop.store.connection.close()


def test_each_key_of_a_loop_runs_once_for_each_rest_and_the_loop_stays_known(loop):
    for _ in range(12):
        loop.shift_time(1)
        assert loop.run(30) == 0
        loop.shift_time(600)
        assert loop.run(30) == 2
    assert len(slow_hot_loops(loop.store)) == 2


def test_a_key_that_keeps_writing_because_of_a_loop_is_slowed_with_it(redis_url):
    bench = Bench(redis_url)
    looper, follower = (WorkItem.parse(f"c:mgmt/ns/{name}") for name in ("looper", "follower"))

    def write(item, version):
        return change_cause(bench.cache.id, "mgmt", item.key.name, str(version))

    for version, item in itertools.product(range(12), [looper, follower]):
        bench.store.queue.wake([item], "fresh", cause=write(looper, version - 1))
        ticket, _ = bench.dispatch("fresh", 1)
        bench.claim(ticket)
        bench.store.tickets.settle(ticket, [Outcome(item, wrote=[write(item, version)])])
    assert list(slow_hot_loops(bench.store)) == [looper]
    with closing(bench.store.connection) as connection, connection.commands() as redis:
        assert [redis.get(connection.keys.slowed(str(item))) for item in (looper, follower)] == [b"2", b"2"]


def test_a_real_edit_runs_at_once(loop):
    loop.watch(widget("a", next(loop.versions_left)))
    assert loop.dispatch("fresh")[1] == ["a", "b"]


def test_a_real_edit_during_a_looping_run_waits_only_for_the_grace(loop):
    loop.store.queue.wake([WorkItem.parse("c:mgmt/ns/a")], "fresh", cause="retry")
    end = loop.begin()
    loop.watch(widget("b", next(loop.versions_left)))
    end()
    loop.shift_time(1)
    assert sorted(loop.dispatch("fresh")[1]) == ["a", "b"]
