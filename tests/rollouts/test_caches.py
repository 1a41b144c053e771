"""With stages, a watcher of either revision keeps the caches of both."""

import dataclasses
import itertools

import pytest
from support.api import CONFIG_MAP, GADGET, SECRET, WIDGET
from support.installation import eventually
from support.stamps import STAMPING
from wireloom.watchers import revisions, unmapped

from wireloom import App, Key, Kind
from wireloom.api.cache_needs import CacheNeeds, joint_plan
from wireloom.api.cache_plan import AlwaysOn
from wireloom.api.controller_registry import ControllerRegistry
from wireloom.fleet.secret_formats import REMOVE
from wireloom.model.kinds import type_name
from wireloom.store import records
from wireloom.store.cache import published_needs
from wireloom.store.membership.heartbeats import unwatched
from wireloom.store.membership.registry import Member
from wireloom.store.rollouts.routes import Routes

from .two_revisions import CLUSTERS, Rollout

either_watcher = pytest.mark.parametrize("watcher", CLUSTERS)


@pytest.fixture
def start(installation, monkeypatch):
    monkeypatch.setattr(revisions, "INTERVAL", 0.02)
    monkeypatch.setattr(unmapped, "INTERVAL", 0.02)
    started = []

    def start(apps, watcher, **registration):
        started.append(Rollout(installation, apps, watcher, **registration))
        return started[-1]

    yield start
    for rollout in started:
        rollout.close()


@pytest.fixture
def ours(installation):
    """Narrows a kind to the test's namespace."""
    return lambda kind, **more: dataclasses.replace(kind, namespaces=[installation.namespace], **more)


def names(objects):
    return sorted(obj["metadata"]["name"] for obj in objects)


def label(api, name, **labels):
    api.patch(WIDGET, name, {"metadata": {"labels": labels}})


@either_watcher
def test_each_revision_reads_its_own_kinds_selectors_and_namespaces(start, ours, watcher):
    seen = {}

    def apps(revision):
        app = App()
        config_maps = ours(CONFIG_MAP, labels=f"for={revision}")
        dropped_or_added = {"old": GADGET, "new": ours(SECRET, labels="for=new")}[revision]

        @app.controller({"old": ours(WIDGET), "new": WIDGET}[revision], reads=[config_maps, dropped_or_added])
        def widget(ctx, key):
            if key.name == "w":
                found = names([*ctx.list(config_maps), *ctx.list(dropped_or_added)])
                seen[revision] = ctx.get(WIDGET, key)["spec"]["size"], found

        return app

    rollout = start(apps, watcher)
    for api in rollout.apis:
        api.widget("w")
    rollout.run_until(lambda: seen == {"old": (1, []), "new": (1, [])})
    for api in rollout.apis:
        api.patch(WIDGET, "w", {"spec": {"size": 2}})
    rollout.run_until(lambda: seen == {"old": (2, []), "new": (2, [])})
    for api in rollout.apis:
        api.create(GADGET, "gadget")
        api.create(SECRET, "secret", metadata={"labels": {"for": "new"}})
        for revision in CLUSTERS:
            api.create(CONFIG_MAP, revision, metadata={"labels": {"for": revision}})
    rollout.run_until(lambda: seen == {"old": (2, ["gadget", "old"]), "new": (2, ["new", "secret"])})


@either_watcher
def test_added_and_removed_controllers_get_their_keys(start, ours, watcher):
    ran = []

    def apps(revision):
        app = App()

        @app.controller(ours(WIDGET), name=f"only-{revision}", owns=[ours(CONFIG_MAP)])
        def widget(ctx, key):
            child = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"by": revision}}
            ctx.apply(
                child | {"metadata": {"name": "w", "namespace": key.namespace}}, owner=ctx.get(WIDGET, key)
            )

        app.controller(singleton="cluster", name=f"once-{revision}")(lambda ctx, key: ran.append(key.name))
        return app

    def children():
        return [(api.get(CONFIG_MAP, "w") or {}).get("data") for api in rollout.apis]

    rollout = start(apps, watcher)
    for api in rollout.apis:
        api.widget("w")
    rollout.run_until(lambda: children() == [{"by": "old"}, {"by": "new"}])
    for api in rollout.apis:
        api.delete(CONFIG_MAP, "w")
    rollout.run_until(lambda: children() == [{"by": "old"}, {"by": "new"}])
    assert set(ran) == {"once-old", "once-new"}
    assert unwatched(rollout.store.heartbeats.alive()) == {}


@either_watcher
def test_a_key_runs_when_only_one_revision_begins_to_select_it(start, ours, home, edge, watcher):
    ran = []

    def apps(revision):
        app = App()
        narrower = {"labels": "tier=gold", "clusters": "canary=yes"} if revision == "new" else {}
        app.controller(ours(WIDGET), name="widget", generation_only=True, **narrower)(
            lambda ctx, key: ran.append((revision, key.name))
        )
        return app

    edge.widget("gold", labels={"tier": "gold"})
    edge.widget("plain")
    rollout = start(apps, watcher)
    rollout.run_until(lambda: len(rollout.outcomes) >= 2)
    rollout.drain()
    assert ran == []
    home.patch(SECRET, "edge1-kubeconfig", {"metadata": {"labels": {"canary": "yes"}}})
    rollout.run_until(lambda: ("new", "gold") in ran)
    rollout.run_until(lambda: all(state.resource_version for state in rollout.caches("edge1", WIDGET)))
    rollout.drain()
    label(edge, "plain", tier="gold")
    rollout.run_until(lambda: ("new", "plain") in ran)


@either_watcher
def test_an_index_that_the_watcher_lacks_gives_the_right_answers(start, ours, watcher):
    seen = {}

    def apps(revision):
        app = App()

        @app.index(ours(WIDGET))
        def by_label(obj):
            return obj["metadata"].get("labels", {}).get(revision)

        @app.controller(singleton="cluster", reads=[ours(WIDGET)])
        def here(ctx, key):
            seen[revision, "here"] = names(ctx.list(ours(WIDGET), index=(by_label, "yes")))

        @app.controller(singleton="cluster", reads=[ours(WIDGET)])
        def fleet(ctx, key):
            seen[revision, "fleet"] = [(key.cluster, key.name) for key in ctx.lookup(by_label, "yes")]

        return app

    def answers(old, new):
        return {
            (revision, where): [name] if where == "here" else [("edge1", name), ("mgmt", name)]
            for revision, name in {"old": old, "new": new}.items()
            for where in ("here", "fleet")
        }

    rollout = start(apps, watcher)
    for api in rollout.apis:
        api.widget("a", labels={"old": "yes"})
        api.widget("b", labels={"new": "yes"})
    rollout.run_until(lambda: seen == answers(old="a", new="b"))
    for api in rollout.apis:
        label(api, "a", old=None, new="yes")
        label(api, "b", old="yes", new=None)
    rollout.run_until(lambda: seen == answers(old="b", new="a"))


@either_watcher
def test_a_mapper_that_the_watcher_lacks_wakes_all_keys_of_its_revision(start, ours, home, watcher):
    ran = []

    def apps(revision):
        app = App()

        def widget_of(key, obj):
            return [Key(CLUSTERS[revision], key.namespace, obj["data"][revision])]

        app.controller(ours(WIDGET), name="widget", watches=[(ours(CONFIG_MAP), widget_of)])(
            lambda ctx, key: ran.append((revision, key.name))
        )
        return app

    rollout = start(apps, watcher)
    for api, name in itertools.product(rollout.apis, "ab"):
        api.widget(name)
    rollout.installation.wait_ready("mgmt", "edge1")
    rollout.run_until(lambda: len(set(ran)) == 4)
    other = next(revision for revision in CLUSTERS if revision != watcher)
    for change in (
        lambda: home.create(CONFIG_MAP, "c", data={"old": "a", "new": "a"}),
        lambda: home.delete(CONFIG_MAP, "c"),
    ):
        rollout.run_until(lambda: not rollout.store.unmapped.pending())
        rollout.drain()
        ran.clear()
        change()
        rollout.run_until(lambda: set(ran) == {(watcher, "a"), (other, "a"), (other, "b")})


@either_watcher
def test_a_newly_sensitive_kind_stays_out_of_redis_and_both_revisions_read_it(start, ours, watcher):
    seen = {}

    def apps(revision):
        app = App()
        kind = ours(CONFIG_MAP, sensitive=revision == "new")

        if revision == "old":

            @app.index(kind)
            def by_word(obj):
                return obj["data"]["word"]

        @app.controller(kind)
        def config_map(ctx, key):
            word = (obj := ctx.get(kind, key))["data"]["word"]
            ctx.patch(obj, {"data": {"echo": word}})
            index = (by_word, word) if revision == "old" else None
            seen[revision] = [one["data"]["echo"] for one in ctx.list(kind, index=index)]
            assert word not in rollout.installation.redis_dump()

        return app

    rollout = start(apps, watcher)
    for api in rollout.apis:
        api.create(CONFIG_MAP, "c", data={"word": "swordfish"})
    rollout.run_until(lambda: seen == {"old": ["swordfish"], "new": ["swordfish"]})
    for api in rollout.apis:
        api.patch(CONFIG_MAP, "c", {"data": {"word": "marlinspike"}})
    rollout.run_until(lambda: seen == {"old": ["marlinspike"], "new": ["marlinspike"]})
    assert [
        one.last_failure for one in rollout.outcomes if one.last_failure and one.last_failure.failures
    ] == []

    # The old revision's own writes are in the cache as stubs, without the watcher's help.
    rollout.watcher.stop_watcher()
    written = rollout.apis[0].patch(CONFIG_MAP, "c", {"data": {"word": "belaying"}})
    [cache] = rollout.old.controller_registry.caches_of(
        Member("mgmt"), CONFIG_MAP, written["metadata"]["namespace"]
    )
    rollout.store.caches.write_through("mgmt", [cache.stored("mgmt", written)])
    [stub] = rollout.store.caches.objects("mgmt", cache.id)
    assert stub["metadata"]["resourceVersion"] == written["metadata"]["resourceVersion"]
    assert "belaying" not in rollout.installation.redis_dump()


def reading(kinds, seen):
    """Apps whose controller `reader` lists its revision's kind."""

    def apps(revision):
        app = App()

        @app.controller(singleton="cluster", reads=[kinds[revision]])
        def reader(ctx, key):
            seen[revision] = names(ctx.list(kinds[revision]))

        return app

    return apps


def test_what_an_old_watcher_has_stored_goes_when_a_revision_calls_it_sensitive(start, ours, home):
    home.create(CONFIG_MAP, "c", data={"word": "swordfish"})
    rollout = start(reading(dict.fromkeys(CLUSTERS, ours(CONFIG_MAP)), {}), "old")
    rollout.run_until(lambda: "swordfish" in rollout.installation.redis_dump())
    rollout.store.cache_needs.publisher(CacheNeeds(sensitive=(ours(CONFIG_MAP, sensitive=True),)))()
    rollout.run_until(lambda: "swordfish" not in rollout.installation.redis_dump())


@either_watcher
def test_both_revisions_go_on_after_redis_is_emptied(start, ours, watcher):
    seen = {}
    rollout = start(reading({"old": ours(WIDGET), "new": ours(CONFIG_MAP)}, seen), watcher)
    rollout.run_until(lambda: seen == {"old": [], "new": []})
    rollout.watcher.stop_watcher()
    with rollout.store.connection.commands() as redis:
        redis.unlink(*redis.scan_iter(f"{rollout.installation.name}:*"))
    rollout.store.queue.open_now()
    rollout.watcher.start_watcher()
    rollout.route()
    for api in rollout.apis:
        api.widget("w")
        api.create(CONFIG_MAP, "c")
    rollout.run_until(lambda: seen == {"old": ["w"], "new": ["c"]})


def test_the_old_caches_outlast_a_missing_worker_and_a_hand_over_and_then_go(start, ours, home, monkeypatch):
    seen, kinds = {}, {"old": ours(WIDGET), "new": ours(CONFIG_MAP)}

    def last_lists():
        return [rollout.store.caches.last_listed("mgmt", type_name(kind)) for kind in kinds.values()]

    rollout = start(reading(kinds, seen), "old")
    rollout.run_until(lambda: seen == {"old": [], "new": []})
    rollout.installation.wait_ready("mgmt")
    before = last_lists()
    rollout.workers.remove(rollout.old)
    rollout.old.stop_watcher()
    rollout.new.start_watcher()
    home.widget("w")
    home.create(CONFIG_MAP, "c")
    rollout.run_until(lambda: all(rollout.caches("mgmt", kind)[0].objects for kind in kinds.values()))
    assert last_lists() == before

    monkeypatch.setattr(published_needs, "LIFETIME", 1)
    rollout.new.publish = rollout.store.cache_needs.publisher(rollout.new.needs)
    rollout.run_until(lambda: rollout.caches("mgmt", WIDGET) == rollout.caches("edge1", WIDGET) == [])
    rollout.run_until(lambda: len(rollout.store.cache_needs.times_left()) == 1)
    assert len(rollout.store.connection.hgetall(rollout.store.connection.keys.cache_needs)) == 1


def test_a_forbidden_cache_of_the_other_revision_leaves_the_cluster_ready(installation, start_rig):
    shared = ("namespaces", "nodes", "pods", "services", "endpointslices", "endpoints")
    rig = start_rig(shared_cache=[f"{name}:off" for name in shared])
    installation.register("edge1", user="limited")
    rig.store.routing.replace(Routes(), before="")
    rig.store.cache_needs.publisher(CacheNeeds(shared=(GADGET,)))()
    eventually(lambda: any("Forbidden" in state.error for state in rig.store.caches.states("edge1")))
    eventually(lambda: (health := rig.store.registry.health().get("edge1")) and health.ready)


def test_a_departure_waits_for_the_controllers_of_the_revision_that_serves_the_cluster(start, home):
    ran = []

    def apps(revision):
        app = App()
        if revision == "new":
            app.controller(singleton="departure", name="leave")(lambda ctx, key: ran.append(key.cluster))
        app.controller(singleton="cluster", name="stay")(lambda ctx, key: None)
        return app

    rollout = start(apps, "old")
    rollout.installation.wait_ready("mgmt", "edge1")
    secret = eventually(
        lambda: (one := home.get(SECRET, "edge1-kubeconfig")["metadata"]).get("finalizers") and one
    )
    home.patch(SECRET, "edge1-kubeconfig", {"metadata": {"annotations": {REMOVE: secret["uid"]}}})
    rollout.run_until(lambda: ran == ["edge1"])


def test_a_write_of_either_revision_does_not_wake_its_own_key(start, ours):
    """The watch rewrites the entry of a worker whose caches have another shape than the watcher's."""
    counter = itertools.count()

    def apps(revision):
        app = App()

        @app.index(ours(WIDGET))
        def by_revision(obj):
            return revision

        @app.controller(ours(WIDGET), name=revision, generation_only=True)
        def widget(ctx, key):
            ctx.patch(ctx.get(WIDGET, key), {"metadata": {"annotations": {"run": str(next(counter))}}})

        return app

    def has_caught_up(api, cluster):
        [state] = rollout.caches(cluster, WIDGET)
        return int(state.resource_version) >= int(api.get(WIDGET, "w")["metadata"]["resourceVersion"])

    rollout = start(apps, "old")
    rollout.installation.wait_ready("mgmt", "edge1")
    for api in rollout.apis:
        api.widget("w")
    rollout.run_until(lambda: len(rollout.outcomes) >= 2)
    eventually(lambda: all(map(has_caught_up, rollout.apis, CLUSTERS.values())))
    rollout.drain()
    assert next(counter) == 2


def everything():
    app = App()

    @app.controller(
        dataclasses.replace(WIDGET, labels="a=b"),
        previous_names=["earlier"],
        owns=[CONFIG_MAP],
        watches=[(Kind("v1", "Service", secret_fields=["spec.x"]), lambda key, obj: [key])],
        labels="c=d",
        generation_only=True,
    )
    def widget(ctx, key): ...

    widget.finalizer("example.com/clean", on_deselection=True)(lambda ctx, key: None)
    app.controller(GADGET, name="spread", fan_out=lambda obj: "", owns=[Kind.ANY, SECRET])(
        lambda ctx, key: None
    )
    return ControllerRegistry([app], AlwaysOn())


def shapes(plan):
    return [{id: cache.shape for id, cache in plan.caches(member).items()} for member in MEMBERS]


MEMBERS = Member("mgmt"), Member("edge1", secret=object())


def test_published_needs_give_the_caches_that_the_code_does():
    registry = everything()
    needs = records.decode(CacheNeeds, records.encode(CacheNeeds.of(registry, {"widget": "r1"})))
    assert shapes(joint_plan(registry, [needs])) == shapes(registry)  # So a rollout lists nothing needlessly.

    without_code = joint_plan(ControllerRegistry([], AlwaysOn()), [needs])
    mapped = without_code.caches(MEMBERS[0])["v1/Service"]
    assert (mapped.kind.sensitive, mapped.unmapped) == (
        True,
        [("widget", "r1")],
    )
    for theirs, own in zip(shapes(without_code), shapes(registry), strict=True):
        assert theirs | {"v1/Service": ""} == own | {"v1/Service": ""}
    assert (
        without_code.child_caches.of(CONFIG_MAP, "").shape == registry.child_caches.of(CONFIG_MAP, "").shape
    )


@pytest.mark.system
def test_a_real_worker_publishes_needs_that_a_watcher_without_its_app_serves(installation, start_rig, home):
    rig = start_rig()
    rig.store.routing.replace(Routes(is_open=True), before="")
    home.widget("w")
    installation.wait_alive(installation.start("worker", STAMPING, concurrency=1))
    eventually(lambda: [one.controller for one in rig.store.queue.snapshot().sub_queues] == ["stamping"])
    eventually(lambda: unwatched(rig.store.heartbeats.alive()) == {})
