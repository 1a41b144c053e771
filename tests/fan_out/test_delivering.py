"""Which clusters get a home object, which keys run for that, and what its status says."""

import base64
import itertools

import pytest
from support.api import CONFIG_MAP, SECRET, WIDGET, manifest
from support.parcels import EU, PARCEL, apply_all, parcel_operator

from wireloom import App, Key, Kind
from wireloom.model.events import EVENT
from wireloom.observability.explanations import explain
from wireloom.observability.situation import Situation
from wireloom.store.inspect.run_history import RunHistory
from wireloom.store.work_items import WorkItem


def test_an_edit_runs_each_key_once_and_drift_or_a_report_runs_no_other(start, installation):
    rig = start()
    rig.put(rig.config("a", size="1"))
    assert rig.errors() == []
    assert [rig.names(name) for name in ("mgmt", "edge1", "edge2")] == [[], ["a"], ["a"]]

    edited = rig.put(rig.config("a", size="2"))
    assert rig.deliveries() == ["edge1", "edge2"]
    assert rig.counts() == (2, 2, 0, 0)
    assert (rig.ready().status, rig.ready().observed_generation) == (True, edited["metadata"]["generation"])

    installation["edge1"].patch(CONFIG_MAP, "a", {"data": {"size": "9"}})
    assert rig.deliveries() == ["edge1"]
    assert installation["edge1"].get(CONFIG_MAP, "a")["data"] == {"size": "2"}
    installation["edge2"].delete(CONFIG_MAP, "a")
    assert (rig.deliveries(), rig.names("edge2")) == (["edge2"], ["a"])

    rig.home.patch(PARCEL, "p", {"status": {"issued": "yes"}}, subresource="status")
    assert rig.deliveries() == ["edge1", "edge2"]


def test_a_cluster_that_joins_or_gains_the_label_gets_it_and_no_other_key_runs(start, installation):
    rig = start(members=["edge1"])
    rig.put(rig.config("a"), clusters={"matchExpressions": [{"key": "tier", "operator": "Exists"}]})
    assert (rig.deliveries(), rig.ready().reason) == ([], "NoClusters")
    assert not rig.home.get(PARCEL, "p")["metadata"].get("finalizers")
    rig.label("edge1", tier="edge")
    assert set(rig.deliveries()) == {"edge1"}
    installation.register("edge2", labels={"tier": "core"})
    assert set(rig.deliveries()) == {"edge2"}
    assert (rig.names("edge1"), rig.names("edge2"), rig.counts()) == (["a"], ["a"], (2, 2, 0, 0))


def test_one_clusters_failure_is_in_the_status_and_in_its_own_key(start):
    broken = {"edge2"}

    def body(ctx, parcel):
        if ctx.name in broken:
            raise ValueError("no such rack " + "x" * 5000)
        apply_all(ctx, parcel)

    rig = start(parcel_operator(body))
    rig.put(rig.config("a"))
    rig.settle()
    [problem] = rig.status()["problems"]
    assert (rig.counts(), rig.ready().reason, rig.names("edge1")) == ((2, 1, 1, 0), "Failing", ["a"])
    assert (problem["cluster"], problem["state"], len(problem["message"])) == ("edge2", "Failing", 500)
    [told] = explain(Situation(rig.store), Key("edge2", rig.namespace, "p"))
    assert told.error.startswith("ValueError: no such rack")

    broken.clear()
    rig.store.queue.wake([WorkItem("deliver", Key("edge2", rig.namespace, "p"))], "fresh", cause="retry")
    assert set(rig.deliveries()) == {"edge2"}
    assert (rig.counts(), rig.status()["problems"], rig.ready().status) == ((2, 2, 0, 0), [], True)


def test_a_bad_selector_leaves_the_targets_as_they_were(start):
    rig = start(removal_grace=3600)
    rig.put(rig.config("a"))
    rig.settle()
    rig.label("edge2", region="us")
    rig.settle()
    rig.put(rig.config("a"), rig.config("b"), clusters="region==(eu")
    rig.settle()
    assert (rig.names("edge1"), rig.names("edge2"), rig.counts()) == (["a", "b"], ["a"], (1, 1, 0, 1))
    assert (rig.ready().reason, "region==(eu" in rig.ready().message) == ("InvalidSelector", True)

    forged = {"annotations": {"wireloom.io/deliver-children": "edge1,edge2,mgmt"}}
    rig.home.patch(PARCEL, "p", {"metadata": forged})
    rig.lose_redis()
    rig.runtime.removal_grace = 0
    rig.settle()
    assert [rig.names(name) for name in ("mgmt", "edge1", "edge2")] == [[], ["a", "b"], ["a"]]


def test_an_edit_that_moves_it_elsewhere_never_reaches_the_cluster_that_it_leaves(start):
    rig = start(members=["edge1"], removal_grace=3600)
    rig.put(rig.config("a"))
    rig.settle()
    rig.put(rig.config("for-us-only"), clusters="region=us")
    rig.catch_up()
    rig.run(WorkItem("deliver", Key("edge1", rig.namespace, "p")))  # as drift would, before the coordinator
    rig.settle()
    assert rig.names("edge1") == ["a"]


def test_home_is_a_target_if_the_controller_asks_and_is_withdrawn_from_like_any_other(start):
    def body(ctx, parcel):
        ctx.apply(parcel["spec"]["manifests"][0], owner=parcel)

    rig = start(parcel_operator(body, owns=[CONFIG_MAP], include_home=True), members=["edge1"])
    rig.put(rig.config("a"), clusters={})
    assert (rig.errors(), rig.names("mgmt"), rig.names("edge1")) == ([], ["a"], ["a"])
    rig.put(rig.config("a"), clusters=EU)
    assert (rig.errors(), rig.names("mgmt"), rig.names("edge1")) == ([], [], ["a"])


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda ctx, parcel: ctx.get(PARCEL, "p"), "use ctx.home"),
        (lambda ctx, parcel: ctx.patch_status(parcel, {"ok": True}), "use ctx.cluster('mgmt')"),
        (lambda ctx, parcel: apply_all(ctx.cluster("edge2"), parcel), "let fan_out= select that cluster"),
    ],
)
def test_looking_for_the_object_in_the_wrong_cluster_says_where_it_is(start, mistake, advice):
    rig = start(parcel_operator(mistake))
    rig.label("edge2", region="us")
    rig.catch_up()
    rig.put(rig.config("a"))
    assert advice in rig.errors()[0]


def test_keys_that_fight_over_the_home_status_are_found_as_a_hot_loop(start):
    def body(ctx, parcel):
        ctx.home.patch_status(parcel, {"last": f"{ctx.name} {next(runs)}"})

    def is_found():
        for _ in range(20):
            rig.step()
        return any(item.controller == "deliver" for item in RunHistory(rig.store.connection).loops())

    rig, runs = start(parcel_operator(body)), itertools.count()
    rig.put(rig.config("a"))
    rig.run_until(is_found, 10)


def test_an_async_reconciler_delivers_and_its_event_is_at_home(start):
    app = App()

    @app.controller(PARCEL, fan_out=lambda parcel: parcel["spec"]["clusters"], owns=[Kind.ANY])
    async def deliver(ctx, key):
        parcel = await ctx.home.get(PARCEL, key)
        [stored] = await ctx.apply_all(parcel["spec"]["manifests"], owner=parcel)
        await ctx.event(parcel, "Delivered", stored["metadata"]["uid"])

    rig = start(app, members=["edge1"])
    rig.put(rig.config("a"))
    assert rig.errors() == []
    uid = rig.installation["edge1"].get(CONFIG_MAP, "a")["metadata"]["uid"]
    assert [one["message"] for one in rig.home.list(EVENT) if one["reason"] == "Delivered"] == [uid]


@pytest.mark.parametrize("kind", [SECRET, WIDGET], ids=["built in", "with another status"])
def test_a_kind_with_no_room_reports_through_events_and_why(start, installation, kind):
    app, password = App(), "correct-horse-battery-staple"
    sources = Kind(kind.api_version, kind.kind, namespaces=[installation.namespace], labels="spread")

    @app.controller(sources, fan_out=lambda _: "region=eu", owns=[SECRET])
    def deliver(ctx, key):
        data = ctx.get(sources, key).get("data", {})
        if ctx.name == "edge2":
            raise ValueError(f"cannot take {data}")
        ctx.apply_all([manifest(SECRET, key.name, key.namespace, data=data)], owner=ctx.get(sources, key))

    rig = start(app)
    content = {"stringData": {"password": password}} if kind == SECRET else {"spec": {"size": 1}}
    rig.home.create(kind, "login", metadata={"labels": {"spread": "yes"}}, **content)
    rig.settle()
    assert rig.names("edge1", SECRET) == ["login"]
    assert not rig.home.get(kind, "login").get("status")
    [*_, event] = (one for one in rig.home.list(EVENT) if one["reason"] == "Failing")
    [told] = explain(Situation(rig.store), Key("mgmt", rig.namespace, "login"))
    assert (event["type"], event["message"].splitlines()) == ("Warning", told.clusters)
    assert told.clusters[0] == "It fails in 1 of 2 clusters: edge2."
    assert told.clusters[1].startswith("edge2: ValueError: cannot take")
    everything = installation.redis_dump() + event["message"]
    assert password not in everything
    assert base64.b64encode(password.encode()).decode() not in everything
