"""The real Lua against a plain model of a cluster, with every step in any order.

However changes, watches, lists, runs, writes and deaths interleave, the cache never goes back in time, no key
is in two places, and in the end each key's last run has seen the truth about all that it looked at.
With a tiny budget every call does one thing and every wake takes a sweep, and anything can come between two.
"""

import itertools
from contextlib import contextmanager
from dataclasses import dataclass, field

import orjson
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support.store.bench import Bench, widget
from support.store.fake_redis import FAKE_URL

from wireloom.api.terms import label_term
from wireloom.store.errors import Fenced
from wireloom.store.reads import change_cause
from wireloom.store.redis.budget import BUDGET
from wireloom.store.workqueue.tickets import Outcome

NAMES = st.sampled_from("ab")
PICK = st.integers(0, 5)
RED = "the red ones"
QUESTIONS = NAMES | st.just(RED)
COLOURS = st.sampled_from(["red", "blue", None])
CALLS_TO_LIVE = st.sampled_from([100, 100, 1, 2])


class Died(Exception):
    pass


def version_of(obj):
    return int(obj["metadata"]["resourceVersion"])


def is_red(obj):
    return obj["metadata"]["labels"]["colour"] == "red"


class Server:
    def __init__(self):
        self.objects = {}
        self.history = []  # (object, deleted); an object's version is its place in this, from 1

    def change(self, name, colour):
        """A colour of None deletes. Returns the event, if there was one."""
        old = self.objects.pop(name, None)
        if not (old or colour):
            return None
        version = len(self.history) + 1
        obj = widget(name, version, uid=old["metadata"]["uid"] if old else f"uid-{version}")
        obj["metadata"]["labels"] = {"colour": colour} if colour else old["metadata"]["labels"]
        if colour:
            self.objects[name] = obj
        self.history.append((obj, not colour))
        return self.history[-1]

    def answer(self, question):
        if question == RED:
            return sorted(version_of(obj) for obj in self.objects.values() if is_red(obj))
        return version_of(self.objects[question]) if question in self.objects else None


@dataclass
class Running:
    ticket: str
    assignment: object
    reader: object
    saw: dict = field(default_factory=dict)  # the first answer to each question
    forgiven: list = field(default_factory=list)
    unsent: list = field(default_factory=list)

    @property
    def name(self):
        return self.assignment.item.key.name


class Machine(RuleBasedStateMachine):
    def __init__(self, redis_url):
        super().__init__()
        self.server, self.bench = Server(), Bench(redis_url)
        self.bench.list(0)
        self.position, self.listing = 0, None
        self.offered, self.running, self.late_writes = {}, [], []
        self.last_saw, self.newest_cached = {}, {}

    @initialize(
        questions=st.fixed_dictionaries(dict.fromkeys("ab", st.sampled_from([[RED], ["a", "b"], []]))),
        budget=st.sampled_from([1, 1, BUDGET]),
    )
    def both_keys_are_running(self, questions, budget):
        self.questions = questions  # what each run of a key asks first
        for name in "ab":
            self.someone_changes(name, "red")
            self.the_watch_delivers(1)
            self.a_scheduler_offers("fresh", 1)
            self.a_message_arrives_twice_or_never(lost=False)
        self.bench.store.connection.budget = budget

    # The cluster and its watcher

    @contextmanager
    def a_watcher_that_dies_after(self, calls):
        """Another takes over, and resumes from what Redis has."""
        count = itertools.count(1)

        def after_call(_script):
            self.the_cache_never_goes_back()
            if next(count) == calls:
                raise Died

        try:
            with self.bench.between_calls(after_call):
                yield
        except Died:
            self.bench.writer, self.listing = self.bench.open_writer(), None
            if saved := self.bench.checkpoint.resource_version:
                self.position = int(saved)
            else:
                self.a_list_begins()

    @rule(name=NAMES, colour=COLOURS)
    def someone_changes(self, name, colour):
        self.server.change(name, colour)

    @precondition(lambda self: not self.listing and self.position < len(self.server.history))
    @rule(count=st.sampled_from([1, 100]), calls=CALLS_TO_LIVE)
    def the_watch_delivers(self, count, calls=100):
        events = self.server.history[self.position :][:count]
        with self.a_watcher_that_dies_after(calls):
            self.bench.writer.commit(
                [self.bench.change(*event) for event in events], str(self.position + len(events))
            )
            self.position += len(events)

    @precondition(lambda self: len(self.server.history) % 4 == 3)  # seldom, since a list stops the watch
    @rule()
    def a_list_begins(self):
        self.bench.writer = self.bench.open_writer()
        self.bench.begin_list()
        self.listing = len(self.server.history), list(self.server.objects.values())

    @precondition(lambda self: self.listing)
    @rule(calls=CALLS_TO_LIVE)
    def the_list_goes_on(self, calls=100):
        version, unsent = self.listing
        with self.a_watcher_that_dies_after(calls):
            if unsent:
                self.bench.writer.add_page([self.bench.cache.stored("mgmt", unsent.pop())])
            else:
                self.bench.end_list(version)
                self.position, self.listing = version, None

    # The queue

    @rule()
    def a_sweep_takes_a_step(self):
        self.bench.store.connection.run("workqueue/sweep", {})

    @rule(lane=st.sampled_from(["fresh", "backlog"]), size=st.integers(1, 3))
    def a_scheduler_offers(self, lane, size):
        connection = self.bench.store.connection
        with connection.commands() as redis:  # Sweeps rest by the clock, which must not steer this test.
            for place, sweep in enumerate(sorted(redis.zrange(connection.keys.sweeps, 0, -1))):
                redis.zadd(connection.keys.sweeps, {sweep: 1e12 + place})
        ticket, names = self.bench.dispatch(lane, size)
        if ticket:
            self.offered[ticket] = names

    @precondition(lambda self: self.offered)
    @rule(lost=st.sampled_from([False, False, True]))
    def a_message_arrives_twice_or_never(self, lost):
        ticket, _ = self.offered.popitem()
        if lost:
            self.bench.store.queue.expire(ticket, error="", known_dead=True)
        else:
            for assignment in self.bench.claim(ticket).assignments:
                self.running.append(
                    Running(ticket, assignment, self.bench.store.tickets.reader(ticket, assignment.item))
                )
                name = assignment.item.key.name
                for question in (name, *self.questions[name]):
                    self.ask(self.running[-1], question)
        assert self.bench.claim(ticket) is None

    # The runs

    def ask(self, run, question):
        if question == RED:
            bodies = run.reader.select(self.bench.source, [[label_term("colour", "red")]])
            answer = sorted(version_of(orjson.loads(body)) for body in bodies)
        else:
            _, body = run.reader.get(self.bench.source, "ns", question, routed=f"ns/{run.name}")
            answer = body and version_of(orjson.loads(body))
        run.saw.setdefault(question, answer)

    @precondition(lambda self: self.running)
    @rule(pick=PICK, question=QUESTIONS)
    def a_run_reads(self, pick, question):
        self.ask(self.running[pick % len(self.running)], question)

    @precondition(lambda self: self.running and not self.listing)
    @rule(pick=PICK, name=NAMES, colour=COLOURS)
    def a_change_comes_between_two_pages(self, pick, name, colour):
        run, changes, moments = self.running[pick % len(self.running)], [(name, colour)], [self.cached()]

        def after_call(_script):
            if changes:
                self.someone_changes(*changes.pop())
                self.the_watch_delivers(100)
                moments.append(self.cached())

        with self.bench.between_calls(after_call):
            bodies = run.reader.select(
                self.bench.source, [[label_term("colour", one) for one in ("blue", "red")]]
            )
        found = list(map(orjson.loads, bodies))
        assert {obj["metadata"]["name"] for obj in found} >= moments[0].keys() & moments[1].keys()
        assert all(obj in (*moments[0].values(), *moments[1].values()) for obj in found)
        run.saw.setdefault(RED, sorted(version_of(obj) for obj in found if is_red(obj)))

    def cached(self):
        return {
            obj["metadata"]["name"]: obj
            for obj in self.bench.store.caches.objects("mgmt", self.bench.cache.id)
        }

    @precondition(lambda self: self.running)
    @rule(pick=PICK, name=NAMES, colour=COLOURS)
    def a_run_writes(self, pick, name, colour):
        run = self.running[pick % len(self.running)]
        self.ask(run, name)
        before = self.server.objects.get(name)
        all_ours = run.saw[name] == self.server.answer(name)
        if not (colour or all_ours) or not (event := self.server.change(name, colour)):
            return  # a delete is pinned to what was read
        obj, deleted = event
        run.unsent.append((before if deleted else obj, deleted))
        if all_ours:
            version = f"gone:{obj['metadata']['uid']}" if deleted else version_of(obj)
            run.forgiven.append(change_cause(self.bench.cache.id, "mgmt", f"ns/{name}", version))
            run.saw[name] = self.server.answer(name)
            if RED in run.saw:  # it knows what its own write did to the list
                others = [one for one in run.saw[RED] if not before or one != version_of(before)]
                run.saw[RED] = sorted(others + ([version_of(obj)] if colour == "red" else []))

    @precondition(lambda self: self.running)
    @rule(pick=PICK)
    def a_run_ends(self, pick):
        run = self.running.pop(pick % len(self.running))
        for obj, deleted in run.unsent:
            self.bench.write(obj, deleted=deleted)
            cached = self.bench.versions().get(obj["metadata"]["name"])
            if deleted:
                assert cached is None or cached > version_of(obj)
            else:
                later = self.server.history[version_of(obj) :]
                was_deleted = any(
                    gone and one["metadata"]["name"] == obj["metadata"]["name"] for one, gone in later
                )
                assert was_deleted if cached is None else cached >= version_of(obj)
        unread = list(run.assignment.reads - run.reader.tracked)
        self.bench.store.tickets.settle(
            run.ticket, [Outcome(run.assignment.item, forgiven=run.forgiven, unread=unread)]
        )
        self.last_saw[run.name] = run.saw

    @rule(name=NAMES, colours=st.lists(COLOURS, min_size=2, max_size=2), steps=st.integers(0, 8))
    def an_object_changes_twice_while_keys_run(self, name, colours, steps):
        """The second change finds sweeps half done, and keys that have seen the first."""
        for colour in colours:
            for _ in range(steps):
                self.a_sweep_takes_a_step()
            self.run_all_that_is_due()
            self.someone_changes(name, colour)
            if not self.listing:
                self.the_watch_delivers(100)

    @precondition(lambda self: self.running)
    @rule(pick=PICK)
    def a_worker_dies(self, pick):
        ticket = self.running[pick % len(self.running)].ticket
        self.bench.store.queue.expire(ticket, error="died", known_dead=True)
        with pytest.raises(Fenced):
            self.bench.store.tickets.settle(ticket)
        self.late_writes += [write for run in self.running if run.ticket == ticket for write in run.unsent]
        self.running = [run for run in self.running if run.ticket != ticket]

    @precondition(lambda self: self.late_writes)
    @rule()
    def a_dead_workers_write_arrives(self):
        obj, deleted = self.late_writes.pop()
        self.bench.write(obj, deleted=deleted)

    # What must hold

    @invariant()
    def no_key_is_in_two_places(self):
        names = [*itertools.chain(*self.offered.values()), *(run.name for run in self.running)]
        assert len(names) == len(set(names))

    @invariant()
    def the_cache_never_goes_back(self):
        cached = self.bench.versions()
        for name in "ab":
            newest = self.newest_cached.get(name, 0)
            if name in cached:
                assert cached[name] >= newest
                self.newest_cached[name] = cached[name]
            elif newest:
                assert any(
                    gone and obj["metadata"]["name"] == name
                    for obj, gone in self.server.history[int(newest) :]
                )
                self.newest_cached[name] = int(newest) + 0.5  # so that version may not come back

    def teardown(self):
        self.calm_down()
        assert self.bench.versions() == {name: version_of(obj) for name, obj in self.server.objects.items()}
        assert self.server.objects.keys() <= self.last_saw.keys()
        for saw in self.last_saw.values():
            assert saw == {question: self.server.answer(question) for question in saw}
        connection = self.bench.store.connection
        with connection.commands() as redis:
            assert redis.hlen(connection.keys.entries(self.bench.cache.id, "mgmt")) == len(
                self.server.objects
            )
            assert not redis.exists(
                connection.keys.dispatched, connection.keys.batch_leases, connection.keys.sweep_states
            )
        connection.close()

    def calm_down(self):
        while self.running:
            self.a_run_ends(0)
        while self.listing:
            self.the_list_goes_on()
        self.the_watch_delivers(len(self.server.history))
        connection = self.bench.store.connection
        with connection.commands() as redis:  # let every back-off pass
            for item in redis.zrange(connection.keys.timers, 0, -1):
                redis.zadd(connection.keys.timers, {item: 0})
        self.bench.store.pacing.finish_sweeps()
        self.run_all_that_is_due()

    def run_all_that_is_due(self):
        while True:
            self.a_scheduler_offers("fresh", 3)
            self.a_scheduler_offers("backlog", 3)
            if not (self.offered or self.running):
                return
            while self.offered:
                self.a_message_arrives_twice_or_never(lost=False)
            while self.running:
                self.a_run_ends(0)


def test_no_order_of_events_loses_a_change(redis_url):
    options = settings(
        max_examples=10 if redis_url == FAKE_URL else 200,  # fakeredis is several times slower
        stateful_step_count=30,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Machine(redis_url), settings=options)
