"""What a worker's main process does with the leases of its pool, and what a scheduler then sees."""

import pytest
from support.store.bench import Bench, widget

from wireloom.store.membership.heartbeats import ControllerInfo, Heartbeat
from wireloom.store.workqueue.allowances import Allowance


@pytest.fixture
def bench(redis_url):
    bench = Bench(redis_url)
    bench.list(1)
    bench.watch(widget("a", 2))
    yield bench
    bench.store.connection.close()


def test_only_the_claimer_renews_a_lease_and_says_that_its_batch_waits(bench):
    renew, (ticket, _) = bench.store.renewals.renew, bench.dispatch()
    assert renew("w", [ticket, "settled"]) == (set(), {"settled"})
    bench.store.tickets.claim(ticket, "w", {})
    assert renew("other", [ticket], waiting=[ticket]) == (set(), {ticket})
    assert [load.waiting for load in bench.snapshot().loads] == [False]
    assert renew("w", [ticket], waiting=[ticket]) == ({ticket}, set())
    assert [load.waiting for load in bench.snapshot().loads] == [True]


def test_a_batch_is_withdrawn_only_while_it_is_unclaimed(bench):
    bench.store.queue.withdraw(bench.dispatch()[0])
    ticket, names = bench.dispatch()
    assert names == ["a"]
    bench.claim(ticket)
    bench.store.queue.withdraw(ticket)
    assert list(bench.store.queue.tickets()) == [ticket]


@pytest.mark.parametrize("isolate", [False, True])
def test_a_key_whose_process_died_is_isolated_without_blame(bench, isolate):
    ticket, _ = bench.dispatch()
    bench.claim(ticket)
    bench.store.queue.expire(ticket, error="died", known_dead=True, blame=False, isolate=isolate)
    ticket, _ = bench.dispatch()
    assert Allowance.of(ticket).isolated == isolate
    assert [one.last_failure for one in bench.claim(ticket).assignments] == [None]


def test_a_snapshot_has_a_bounded_number_of_sub_queues_and_some_of_every_controller(bench):
    controllers, keys = {f"c{n}": ControllerInfo("r") for n in range(20)}, bench.store.connection.keys
    with bench.store.connection.commands() as redis, redis.pipeline(transaction=False) as commands:
        commands.sadd(keys.controllers, *controllers)
        for name in controllers:
            commands.zadd(keys.turns(name, "fresh"), {f"k{n}": n for n in range(100)})
            for number in range(100):
                commands.zadd(keys.sub_queue(name, "fresh", f"k{number}"), {"item": 0})
        commands.sadd(keys.paused, *(f"k{n}" for n in range(60, 100)), "k0")
        commands.execute()
    bench.store.heartbeats.beat(Heartbeat("worker", "w", "host", 1, 200, controllers))
    sub_queues = [one for one in bench.store.queue.snapshot().sub_queues if one.controller in controllers]
    assert len(sub_queues) <= 1000
    assert {one.controller for one in sub_queues if one.cluster == "k1"} == controllers.keys()
    assert "k0" not in {one.cluster for one in sub_queues}
