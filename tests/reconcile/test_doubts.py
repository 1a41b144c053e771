"""A retry reads live only what may be missing from the caches, and goes on where the last try stopped."""

import threading

import pytest
from support.api import CONFIG_MAP, SECRET, WIDGET, manifest
from support.kube import fault_proxy as faults
from support.kube.fault_proxy import ALWAYS

from wireloom import App, Key, Kind
from wireloom.reconcile import read_ahead
from wireloom.reconcile.reconciler import abandon, reconcile
from wireloom.reconcile.run import Run
from wireloom.reconcile.sensitive_bodies import SensitiveBodies
from wireloom.store.work_items import WorkItem
from wireloom.store.workqueue.tickets import Outcome

NAMES = [f"child-{number}" for number in range(8)]
GET = r"^GET .*/(configmaps|secrets)/child-"
WRITE = r"^(PATCH|POST) .*/(configmaps|secrets)"


class Tries:
    """Runs one key with the watcher stopped, so that the caches know only what runs have told them."""

    def __init__(self, installation, start_rig, proxy):
        self._installation, self._start_rig, self.proxy = installation, start_rig, proxy
        self.namespace = installation.namespace
        self.item = WorkItem("c", Key("edge1", self.namespace, "w"))

    def start(self, body, **declared):
        app = App()
        app.controller(self.narrowed(WIDGET), name="c", **declared)(lambda ctx, key: body(ctx))
        self._installation["edge1"].widget("w")
        self.proxy.register(self._installation)
        self.rig = self._start_rig(app)
        self._installation.wait_ready("edge1")
        self.rig.catch_up()
        self.rig.stop_watcher()

    def narrowed(self, kind):
        return Kind(kind.api_version, kind.kind, namespaces=[self.namespace])

    def child(self, name, kind=CONFIG_MAP):
        return manifest(kind, name, self.namespace, data={"a": "YWJj"})

    def begin(self):
        self.proxy.seen.clear()
        self.rig.store.queue.wake([self.item], "fresh", cause="asked")
        batch = self.rig._claim_alone(controller := self.rig.controller("c"), self.item)
        return Run(self.rig.runtime, batch, controller, batch.claim.assignments[0])

    def settle(self, run, outcome):
        run.batch.snapshot.write_through()
        self.rig.store.tickets.settle(run.batch.claim.ticket, [outcome])
        return outcome

    def finish(self):
        return self.settle(run := self.begin(), reconcile(run))

    def time_out(self, pattern, passing):
        """The run is given up while a request is in flight, which the server has carried out."""
        run, outcomes = self.begin(), []

        def give_up(handler):
            response, upstream = handler.ask_server()
            response.read()
            upstream.close()
            run.deadline = 0
            outcomes.append(self.settle(run, abandon(run)))
            faults.reset(handler)

        self.proxy.spoil(pattern, faults.relay, passing)
        self.proxy.spoil(pattern, give_up)
        reconcile(run)
        return outcomes[0]

    def lose(self):
        """The run's replies reach neither the caches nor the memo."""
        reconcile(run := self.begin())
        self.rig.store.queue.expire(run.batch.claim.ticket, error="it died", known_dead=True)

    def names(self, pattern):
        return [one.path.partition("?")[0].rpartition("/")[2] for one in self.proxy.requests(pattern)]


@pytest.fixture
def tries(installation, start_rig, proxy):
    return Tries(installation, start_rig, proxy)


def create_missing(tries, names=NAMES):
    def body(ctx):
        for name in names:
            ctx.get(CONFIG_MAP, name) or ctx.create(tries.child(name))

    tries.start(body, owns=[tries.narrowed(CONFIG_MAP)])


def test_each_try_of_a_run_that_times_out_gets_further(tries):
    def body(ctx):
        for name in NAMES:
            ctx.apply(tries.child(name))

    tries.start(body, owns=[tries.narrowed(CONFIG_MAP)])
    tries.time_out(WRITE, 3)
    tries.time_out(WRITE, 3)
    assert (set(tries.names(GET)), tries.names(WRITE)) == ({NAMES[3]}, NAMES[3:7])
    outcome = tries.finish()
    assert (set(tries.names(GET)), tries.names(WRITE)) == ({NAMES[6]}, NAMES[6:])
    assert (outcome.last_failure, outcome.suspect) == (None, False)


def test_the_back_off_grows_only_while_the_tries_get_no_further(tries):
    create_missing(tries, [f"child-{number}" for number in range(20)])
    assert max(tries.time_out(WRITE, 1).after for _ in range(6)) <= 2
    assert tries.time_out(WRITE, 0).after > 20


def test_after_a_lost_run_each_object_is_read_live_once(tries):
    create_missing(tries)
    tries.lose()
    tries.time_out(GET, 5)
    assert tries.finish().last_failure is None
    assert (tries.names(GET), tries.names(WRITE)) == (NAMES[5:], [])


@pytest.mark.parametrize("knows_notes", [True, False])
def test_a_note_does_not_outlive_a_later_run_of_which_nothing_is_known(tries, knows_notes):
    create_missing(tries)
    earlier = tries.time_out(WRITE, 1)
    run = tries.begin()
    if not knows_notes:
        run.doubts.take_up_note = lambda tickets: None
    reconcile(run)
    if knows_notes:  # As at a failover, nothing but the mark of a suspect tells of the run.
        tries.rig.store.tickets.settle(run.batch.claim.ticket, unstarted=[tries.item])
    else:
        same = Outcome(tries.item, last_failure=earlier.last_failure, suspect=True)
        tries.rig.store.tickets.settle(run.batch.claim.ticket, [same])
    assert tries.finish().last_failure is None
    assert (tries.names(GET), tries.names(WRITE)) == (NAMES, [])


def test_a_write_that_lands_after_a_retry_has_looked_is_still_seen(tries, edge):
    seen = []

    def body(ctx):
        seen.append(bool(ctx.get(CONFIG_MAP, NAMES[0])))
        ctx.get(CONFIG_MAP, NAMES[1])
        if len(seen) == 1:
            ctx.create(tries.child(NAMES[0]))
        raise RuntimeError

    tries.start(body, owns=[tries.narrowed(CONFIG_MAP)])
    tries.proxy.spoil(WRITE, faults.reply(b"", 500), ALWAYS)
    assert tries.finish().suspect
    assert tries.finish().suspect
    edge.create(CONFIG_MAP, NAMES[0])
    assert not tries.finish().suspect
    assert tries.names(GET) == NAMES[:1]
    tries.finish()
    assert (seen, tries.names(GET)) == ([False, False, True, True], [])


def test_a_create_with_no_name_puts_lists_in_doubt(tries, edge):
    def body(ctx):
        for _ in range(3 - len(ctx.list(tries.narrowed(CONFIG_MAP), labels="made=yes"))):
            metadata = {"generateName": "child-", "labels": {"made": "yes"}}
            ctx.create(manifest(CONFIG_MAP, "", tries.namespace, metadata=metadata))

    tries.start(body, owns=[tries.narrowed(CONFIG_MAP)])
    tries.time_out(WRITE, 0)
    tries.time_out(WRITE, 0)
    assert tries.finish().last_failure is None
    assert len([one for one in edge.list(CONFIG_MAP) if "generateName" in one["metadata"]]) == 3


@pytest.mark.parametrize("kind", [CONFIG_MAP, SECRET])
def test_what_redis_has_no_body_of_is_read_side_by_side(tries, kind, monkeypatch):
    def body(ctx):
        for name in NAMES:
            ctx.apply(tries.child(name, kind))

    monkeypatch.setattr(read_ahead, "_WORTH_NOTING", 0)
    tries.start(body, **{"owns" if kind is SECRET else "writes": [tries.narrowed(kind)]})
    tries.time_out(WRITE, 7)
    tries.rig.runtime.bodies = SensitiveBodies(tries.rig.store.caches)
    together = threading.Barrier(4, timeout=10)
    tries.proxy.spoil(GET + "[3-6]", lambda handler: (together.wait(), faults.relay(handler)), 4)
    assert tries.finish().last_failure is None
    assert not together.broken
    assert tries.names(WRITE) == NAMES[7:]
