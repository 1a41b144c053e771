import pytest
from support.installation import eventually
from support.store.bench import Bench, widget

from wireloom import Key
from wireloom.store.errors import Fenced
from wireloom.store.work_items import RUN_LEASE, WorkItem
from wireloom.store.workqueue import queue
from wireloom.store.workqueue.queue import DispatchRequest
from wireloom.store.workqueue.tickets import BatchNews, Outcome


def item(name):
    return WorkItem("c", Key("mgmt", "ns", name))


@pytest.fixture
def bench(redis_url):
    bench = Bench(redis_url)
    bench.list(1)
    return bench


def start(bench, *names):
    bench.store.queue.wake(map(item, names), "fresh", cause="test")
    ticket, _ = bench.dispatch()
    bench.claim(ticket)
    return ticket


def test_a_work_item_waits_once_and_a_change_promotes_it(bench):
    bench.store.queue.wake([item("a"), item("b"), item("a")], "backlog", cause="test")
    bench.watch(widget("b", 2))
    bench.store.queue.wake([item("b")], "backlog", cause="test")
    assert (bench.dispatch("fresh")[1], bench.dispatch("backlog")[1]) == (["b"], ["a"])


def test_changes_during_a_run_give_one_more_and_those_before_it_give_none(bench):
    bench.watch(widget("a", 2))
    ticket, _ = bench.dispatch()
    bench.watch(widget("a", 3))
    bench.claim(ticket)
    bench.store.tickets.settle(ticket, [Outcome(item("a"))])
    assert bench.drain() == []

    ticket = start(bench, "a")
    for version in range(4, 100):
        bench.watch(widget("a", version))
    assert bench.dispatch() == (None, [])
    bench.store.tickets.settle(ticket, [Outcome(item("a"))])
    assert bench.drain() == ["c:a"]


def test_a_repeated_message_claims_nothing(bench):
    assert bench.claim(start(bench, "a")) is None


def test_a_claim_brings_the_objects_of_its_keys(bench):
    bench.watch(widget("a", 2))
    bench.store.queue.wake([item("absent")], "fresh", cause="test")
    prefetched = bench.claim(bench.dispatch()[0]).prefetched
    assert {topic.rpartition("|")[2]: bool(body) for topic, body in prefetched.items()} == {
        "ns/a": True,
        "ns/absent": False,
    }


def test_of_two_schedulers_with_one_snapshot_only_the_first_acts(bench):
    bench.store.queue.wake([item("a"), item("b")], "fresh", cause="test")
    turn, offers = bench.snapshot().turn, [DispatchRequest("c", "fresh", "mgmt", 1)]
    assert [len(bench.store.queue.dispatch(offers, turn=turn)) for _ in range(2)] == [1, 0]


def test_the_keys_of_a_lost_message_are_dispatched_again_without_blame(bench, monkeypatch):
    monkeypatch.setattr(queue, "DISPATCH_LEASE", 0.05)
    bench.store.queue.wake([item("a"), item("b")], "fresh", cause="test")
    lost, _ = bench.dispatch()
    assert eventually(lambda: bench.snapshot().expired) == [lost]
    assert bench.store.queue.expire(lost, error="") == []
    assert bench.claim(lost) is None
    assert bench.dispatch()[1] == ["a", "b"]


def test_a_lease_that_is_still_good_is_not_expired(bench):
    assert bench.store.queue.expire(start(bench, "a"), error="") == []
    assert len(bench.snapshot().tickets) == 1


def test_the_keys_of_a_dead_worker_run_alone_and_one_that_dies_alone_backs_off(bench):
    dead = start(bench, "a", "b", "done")
    bench.store.tickets.settle(dead, [Outcome(item("done"))])
    assert bench.store.queue.expire(dead, error="died", known_dead=True) == [item("a"), item("b")]
    with pytest.raises(Fenced):
        bench.store.tickets.settle(dead)
    with pytest.raises(Fenced):
        bench.store.tickets.reader(dead, item("a")).get(bench.source, "ns", "a")

    (alone, first), (_, second) = bench.dispatch(), bench.dispatch()
    assert (first, second) == (["a"], ["b"])
    assert bench.claim(alone).assignments[0].suspect
    bench.store.queue.expire(alone, error="died", known_dead=True)
    retry = eventually(lambda: bench.dispatch("backlog")[0])
    last_failure = bench.claim(retry).assignments[0].last_failure
    assert (last_failure.error, last_failure.failures) == ("died", 1)


def test_the_earliest_timer_wins(bench):
    for after in (100, 50, 200):
        bench.store.tickets.settle(start(bench, "a"), [Outcome(item("a"), after=after)])
    snapshot = bench.snapshot()
    assert 40 < snapshot.next_timer - snapshot.now <= 50


def test_an_empty_redis_holds_dispatch_for_one_lease(bench):
    snapshot = bench.snapshot()
    assert snapshot.opens_at - snapshot.now == pytest.approx(RUN_LEASE, abs=0.01)


def test_a_batch_hears_which_of_its_keys_were_woken_and_when_to_make_way(bench):
    bench.store.queue.wake(map(item, "abc"), "backlog", cause="test")
    ticket, _ = bench.dispatch("backlog")
    bench.claim(ticket)
    bench.watch(widget("c", 2))
    assert bench.store.tickets.settle(ticket, rivals=["c"]) == BatchNews(frozenset([item("c")]), False)
    bench.watch(widget("urgent", 3))
    assert bench.store.tickets.settle(ticket, rivals=["c"]).should_make_way
