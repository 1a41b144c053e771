"""No Lua call grows with the load. Redis's own counters say how much each has done."""

import base64
import itertools
import random
from contextlib import contextmanager
from dataclasses import dataclass, replace

import orjson
import pytest
from support.store.bench import Bench, widget

from wireloom.api.terms import label_term
from wireloom.local import RedisServer
from wireloom.store.membership.purge import purge_controller
from wireloom.store.reads import FLEET
from wireloom.store.redis.budget import BUDGET
from wireloom.store.work_items import WorkItem
from wireloom.store.workqueue.tickets import Outcome

pytestmark = pytest.mark.servers

MANY = 10_000
MB = 1 << 20


@dataclass
class Call:
    script: str
    commands: int
    traffic: int  # bytes, in and out


@pytest.fixture(scope="module")
def own_redis():
    """Its counters must count nobody else."""
    with RedisServer() as server:
        yield server


@pytest.fixture
def bench(own_redis):
    bench = Bench(own_redis.url)
    bench.store.registry.mark_synced(bench.lock, [])
    yield bench
    bench.store.connection.close()


@contextmanager
def bounded(bench):
    """Yields the calls made in the block. A call may overdraw its budget to finish the object in hand."""

    def counters():
        stats = bench.store.connection.command("INFO", "stats")
        return stats["total_commands_processed"], stats["total_net_input_bytes"] + stats[
            "total_net_output_bytes"
        ]

    def note(script):
        readings.append(counters())
        calls.append(Call(script, *(after - before for before, after in zip(*readings[-2:], strict=True))))

    calls, readings = [], [counters()]
    with bench.between_calls(note):
        yield calls
    assert [call for call in calls if call.commands > 2 * BUDGET or call.traffic > 4 * MB] == []


def widgets(count=MANY, version=1, **labels):
    made = [widget(f"w{number}", version) for number in range(count)]
    for number, obj in enumerate(made):
        obj["metadata"]["labels"] = {label: str(number % values) for label, values in labels.items()}
    return made


def large_widgets(version):
    noise = base64.b64encode(random.Random(version).randbytes(MB * 3 // 4)).decode()
    return [obj | {"spec": noise} for obj in widgets(20, version)]


def track(bench, reads_by_name):
    """As runs would have, only sooner."""
    keys = bench.store.connection.keys
    pairs = [(f"c:mgmt/ns/{name}", read) for name, reads in reads_by_name.items() for read in reads]
    with bench.store.connection.commands() as redis:
        redis.zadd(keys.readers, {f"{read}\0{item}": 0 for item, read in pairs})
        redis.zadd(keys.reads, {f"{item}\0{read}": 0 for item, read in pairs})


def get_of(bench, name):
    return f"{bench.cache.id}|mgmt|o|ns/{name}\0"


def list_of(bench, term, *clauses):
    return f"{bench.cache.id}|mgmt|q|{term}\0{orjson.dumps(clauses).decode()}"


def names_in(bodies):
    return sorted(orjson.loads(body)["metadata"]["name"] for body in bodies)


@pytest.mark.parametrize("how", ["get", "list"])
def test_a_hot_object_costs_its_watcher_the_same_whatever_the_number_of_readers(bench, how):
    bench.list(1)
    read = get_of(bench, "hot") if how == "get" else list_of(bench, "n:ns", ["n:ns"])
    track(bench, {f"r{number}": [read] for number in range(MANY)})
    with bounded(bench) as calls:
        for version in range(2, 30):
            bench.watch(widget("hot", version))
        assert max(call.commands for call in calls) < 50
        bench.watch(widget("r7", 30))
        assert bench.dispatch("fresh")[1] == ["hot", "r7"]
        assert len(bench.drain()) == MANY - 1


def test_many_listers_whose_filter_rules_the_object_out_are_not_woken(bench):
    bench.list(1)
    track(bench, {f"r{n}": [list_of(bench, "n:ns", ["n:ns"], ["l:a=b"])] for n in range(MANY)})
    bench.watch(widget("hot", 2))
    assert bench.drain() == ["c:hot"]


def test_listers_that_each_have_a_filter_of_their_own_are_woken_in_steps(bench):
    bench.list(1)
    track(bench, {f"r{n}": [list_of(bench, "n:ns", ["n:ns"], ["n:ns", f"l:a={n}"])] for n in range(MANY)})
    with bounded(bench):
        bench.watch(widget("hot", 2))
        assert len(bench.drain()) == MANY + 1


def test_an_object_that_maps_to_many_keys_or_has_many_terms_is_stored_in_one_short_call(bench):
    bench.list(1)
    track(bench, {"lister": [list_of(bench, "l:a=7", ["l:a=7"])]})
    change = bench.change(widget("hot", 2))
    many = {"routes": [f"c:mgmt/ns/r{n}" for n in range(MANY)], "terms": [f"l:a={n}" for n in range(MANY)]}
    with bounded(bench) as calls:
        bench.writer.commit([replace(change, entry=orjson.dumps(orjson.loads(change.entry) | many))], "2")
        assert calls[0].commands < 50
        assert len(bench.drain()) == MANY + 1


def test_a_large_cluster_is_listed_woken_watched_pruned_and_dropped_in_steps(bench):
    with bounded(bench):
        bench.list(1, *widgets(a=3, b=5))
        assert len(bench.drain()) == MANY
        bench.writer.commit([bench.change(obj) for obj in widgets(version=2, c=2)], "2")
        bench.store.caches.write_through("mgmt", [bench.change(obj) for obj in widgets(version=3, a=2)])
        assert set(bench.versions().values()) == {3}
        bench.list(4, *widgets(MANY // 2, 3, a=2))
        assert len(bench.versions()) == MANY // 2
        bench.store.caches.drop(bench.lock, "mgmt", bench.cache.id)
    assert not bench.store.connection.command("EXISTS", bench.store.connection.keys.index(bench.cache.id))


def test_a_long_list_is_read_in_pages(bench):
    made, reader = widgets(a=2, b=50), bench.store.reader()
    bench.list(1, *made)

    def expected(**wanted):
        chosen = (
            obj for obj in made if all(int(obj["metadata"]["labels"][k]) in v for k, v in wanted.items())
        )
        return sorted(obj["metadata"]["name"] for obj in chosen)

    with bounded(bench):
        for wanted in {}, {"a": [0]}, {"a": [0, 1]}, {"b": range(20)}, {"a": [1], "b": range(40)}, {"b": [7]}:
            clauses = [[label_term(label, str(one)) for one in values] for label, values in wanted.items()]
            assert names_in(reader.select(bench.source, clauses)) == expected(**wanted)
        found = reader.lookup(replace(bench.source, cluster=FLEET), ["l:a=1", "l:a=2"], partial=False)
        assert names_in(body for _, body in found) == expected(a=[1])


@pytest.mark.parametrize("values", [2, 12])
def test_no_object_is_missed_for_moving_between_the_values_of_a_selector_while_it_is_read(bench, values):
    made, draw, versions = widgets(60, a=values), random.Random(0), itertools.count(2)
    bench.list(1, *made)
    bench.store.connection.budget = 40

    def relabel_all(_script):
        for obj in made:
            obj["metadata"] |= {
                "labels": {"a": str(draw.randrange(values))},
                "resourceVersion": str(next(versions)),
            }
        bench.writer.commit(map(bench.change, made), made[-1]["metadata"]["resourceVersion"])

    with bench.between_calls(relabel_all):
        found = bench.store.reader().select(bench.source, [[f"l:a={one}" for one in range(values)]])
    assert names_in(found) == sorted(obj["metadata"]["name"] for obj in made)


def test_large_objects_are_stored_read_and_claimed_a_few_at_a_time(bench):
    first, second = large_widgets(1), large_widgets(2)
    with bounded(bench):
        bench.list(1, *first)
        bench.list(1, *first)
        bench.writer.commit(map(bench.change, second), "2")
        for clauses in [], [["n:ns"]]:
            assert len(bench.store.reader().select(bench.source, clauses)) == len(second)
        assert set(bench.versions().values()) == {2}
        assert len(bench.claim(bench.dispatch()[0]).assignments) == len(second)


def test_a_failover_takes_back_many_batches_in_few_commands(bench):
    bench.list(1, *widgets())
    bench.store.pacing.finish_sweeps()
    while ticket := bench.dispatch("backlog", 128)[0]:
        bench.claim(ticket)
    bench.watch(widget("w7", 2))
    connection = bench.store.connection
    connection.command("HSET", connection.keys.meta, "history", "another primary's")
    with bounded(bench):
        bench.store.heartbeats.beat(bench.watcher)
    assert bench.dispatch("fresh")[1] == ["w7"]
    assert len(bench.drain()) == MANY - 1


def test_keys_that_have_read_much_are_claimed_and_forgotten_in_steps(bench):
    bench.list(1)
    track(bench, {f"r{n}": [get_of(bench, other) for other in range(MANY // 2)] for n in range(12)})
    bench.store.queue.wake([WorkItem.parse(f"c:mgmt/ns/r{n}") for n in range(6)], "fresh", cause="test")
    keys, sizes = bench.store.connection.keys, []
    with bounded(bench):
        while ticket := bench.dispatch()[0]:
            assignments = bench.claim(ticket).assignments
            sizes.append(sum(len(one.reads) for one in assignments))
            bench.store.tickets.settle(ticket, [Outcome(one.item, forget=True) for one in assignments])
        while bench.store.connection.command("EXISTS", keys.orphans):
            bench.snapshot()
    assert sizes == [MANY] * 3
    assert bench.store.connection.command("ZCARD", keys.readers) == 3 * MANY
    purge_controller(bench.store.connection, "c")
    assert not bench.store.connection.command("EXISTS", keys.readers, keys.reads, keys.orphans)
