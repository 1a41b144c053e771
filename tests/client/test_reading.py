import orjson
import pytest
from support.api import CONFIG_MAP, GADGET, POD, WIDGET, crd, manifest
from support.installation import eventually

from wireloom import HOME, App, Client, ClusterGone, Key, Kind, UsageError


def operator(body, **options):
    """An app whose one controller calls `body(ctx, key)`, and the list of what that returned."""
    app, seen = App(), []

    @app.controller(WIDGET, **options)
    def widget(ctx, key):
        seen.append(body(ctx, key))

    return app, seen


def names(objects):
    return [obj["metadata"]["name"] for obj in objects]


def test_an_object_that_was_read_wakes_the_key_found_or_not(start_rig, home):
    app, seen = operator(
        lambda ctx, key: (ctx.get(CONFIG_MAP, "wanted") or {}).get("data"), reads=[CONFIG_MAP]
    )
    rig = start_rig(app)
    home.widget("w")
    assert rig.ran() == ["w"]
    home.create(CONFIG_MAP, "unrelated")
    assert rig.ran() == []
    home.create(CONFIG_MAP, "wanted", data={"a": "1"})
    rig.settle()
    home.patch(CONFIG_MAP, "wanted", {"data": {"a": "2"}})
    rig.settle()
    home.delete(CONFIG_MAP, "wanted")
    rig.settle()
    assert seen == [None, {"a": "1"}, {"a": "2"}, None]


def test_what_the_last_run_did_not_read_no_longer_wakes_it(start_rig, home):
    app, _ = operator(
        lambda ctx, key: ctx.get(CONFIG_MAP, f"c{ctx.get(WIDGET, key)['spec']['size']}"), reads=[CONFIG_MAP]
    )
    rig = start_rig(app)
    home.widget("w", 1)
    rig.settle()
    home.patch(WIDGET, "w", {"spec": {"size": 2}})
    rig.settle()
    home.create(CONFIG_MAP, "c1")
    assert rig.ran() == []
    home.create(CONFIG_MAP, "c2")
    assert rig.ran() == ["w"]


def test_an_object_fetched_for_one_key_of_a_batch_is_tracked_for_each_that_reads_it(start_rig, home):
    def body(ctx, key):
        return ctx.get(WIDGET, key)["spec"]["size"] > 1 and ctx.get(CONFIG_MAP, "shared")

    rig = start_rig(operator(body, reads=[CONFIG_MAP])[0])
    home.widget("a", 2)
    home.widget("b", 1)
    rig.settle()
    for name in "ab":
        home.patch(WIDGET, name, {"spec": {"size": 3}})
    rig.catch_up()
    assert len(rig.step()) == 2
    home.create(CONFIG_MAP, "shared")
    assert rig.ran() == ["a", "b"]


def test_a_change_between_the_read_and_the_end_of_a_failing_run_runs_it_again(start_rig, home):
    def body(ctx, key):
        if not (found := ctx.get(CONFIG_MAP, "late")):
            home.create(CONFIG_MAP, "late")
            rig.catch_up()
            raise RuntimeError("not yet")
        return found["metadata"]["name"]

    app, seen = operator(body, reads=[CONFIG_MAP])
    rig = start_rig(app)
    home.widget("w")
    assert rig.errors() == ["RuntimeError: not yet"]
    assert seen == ["late"]


def test_a_list_is_woken_by_objects_that_enter_or_leave_it_and_by_no_others(start_rig, home):
    def body(ctx, key):
        return names(ctx.list(CONFIG_MAP, namespace=key.namespace, labels="team in (a,b),tier=web,!old"))

    app, seen = operator(body, reads=[CONFIG_MAP])
    rig = start_rig(app)
    wanted = {"team": "a", "tier": "web"}
    home.create(CONFIG_MAP, "retired", metadata={"labels": wanted | {"old": "yes"}})
    home.widget("w")
    rig.settle()
    home.create(CONFIG_MAP, "other-tier", metadata={"labels": {"team": "a", "tier": "db"}})
    home.create(CONFIG_MAP, home.namespace, namespace="default", metadata={"labels": wanted})
    assert rig.ran() == []
    home.create(CONFIG_MAP, "y", metadata={"labels": wanted})
    home.create(CONFIG_MAP, "x", metadata={"labels": wanted | {"team": "b"}})
    rig.settle()
    home.patch(CONFIG_MAP, "y", {"metadata": {"labels": {"tier": None}}})
    rig.settle()
    assert seen == [[], ["x", "y"], ["x"]]


def test_an_index_answers_in_one_cluster_and_across_the_fleet(start_rig, installation):
    def body(ctx, key):
        here = names(ctx.list(CONFIG_MAP, index=(by_colour, "red\0dish")))
        return here, [key.cluster for key in ctx.lookup(by_colour, "red\0dish")]

    app, seen = operator(body, reads=[CONFIG_MAP])

    @app.index(CONFIG_MAP)
    def by_colour(obj):
        return obj["data"]["colour"]  # raises for the ConfigMaps that have none

    rig = start_rig(app, members=["edge1"])
    installation["mgmt"].create(CONFIG_MAP, "one", data={"colour": "red\0dish"})
    installation["mgmt"].create(CONFIG_MAP, "prefix", data={"colour": "red"})
    installation["mgmt"].widget("w")
    rig.settle()
    installation["edge1"].create(CONFIG_MAP, "two", data={"colour": "red\0dish"})
    rig.settle()
    installation["mgmt"].patch(CONFIG_MAP, "one", {"data": {"colour": "blue"}})
    rig.settle()
    assert seen == [(["one"], ["mgmt"]), (["one"], ["edge1", "mgmt"]), ([], ["edge1"])]


def test_a_kind_that_is_not_installed_parks_past_except_exception_until_it_is(start_rig, home):
    late = Kind(f"{home.namespace}.test/v1", "Late")

    def body(ctx, key):
        if key.name == "asks":
            return ctx.has(late)
        try:
            return ctx.list(late)
        except Exception:
            return "swallowed"

    app, seen = operator(body, reads=[late])
    rig = start_rig(app)
    home.widget("asks")
    home.widget("reads")
    assert rig.errors() == [f"cluster mgmt does not serve {late}"]
    assert seen == [False]
    home.install(crd(late))
    eventually(lambda: rig.settle())
    assert seen == [False, True, []]


@pytest.mark.system
def test_the_list_of_clusters_is_tracked_and_a_removed_one_parks_and_then_is_gone(start_rig, installation):
    def body(ctx, key):
        if key.name == "lists":
            return [(one.name, one.ready) for one in ctx.clusters("site=far")]
        try:
            return ctx.cluster("edge1").get(CONFIG_MAP, "any")
        except ClusterGone:
            return "gone"

    app, seen = operator(body, reads=[CONFIG_MAP], clusters=HOME)
    rig = start_rig(app, removal_grace=8)
    installation["mgmt"].widget("lists")
    installation["mgmt"].widget("reads")
    eventually(lambda: rig.settle() and [] in seen and "gone" in seen)
    seen.clear()
    secret = installation.register("edge1", labels={"site": "far"})
    eventually(lambda: rig.settle() and [("edge1", True)] in seen and None in seen)
    seen.clear()

    installation["mgmt"].delete(Kind("v1", "Secret"), secret["metadata"]["name"])
    eventually(lambda: "edge1" not in rig.store.registry.members())
    eventually(lambda: "cluster edge1 has been removed, and may yet return" in rig.errors())
    eventually(lambda: rig.settle() and "gone" in seen)
    assert None not in seen


def test_a_miss_in_a_narrowed_kind_is_confirmed_live(start_rig, home):
    ours = Kind("v1", "ConfigMap", labels="ours")
    app, seen = operator(
        lambda ctx, key: (bool(ctx.get(ours, "theirs")), ctx.get(ours, "none"), ctx.list(ours)), reads=[ours]
    )
    home.create(CONFIG_MAP, "theirs")
    rig = start_rig(app)
    home.widget("w")
    rig.settle()
    assert seen == [(True, None, [])]


def test_a_live_read_sees_past_a_lagging_cache_and_later_reads_know_no_less(start_rig, home):
    def body(ctx, key):
        lists = [ctx.list(CONFIG_MAP, namespace=key.namespace, live=live) for live in (False, True, False)]
        return list(map(names, lists))

    app, seen = operator(body, reads=[CONFIG_MAP])
    rig = start_rig(app)
    home.create(CONFIG_MAP, "old")
    home.widget("w")
    rig.catch_up()
    rig.stop_watcher()
    home.delete(CONFIG_MAP, "old")
    home.create(CONFIG_MAP, "new")
    rig.step()
    assert seen == [[["old"], ["new"], ["new"]]]


def test_bodies_are_trimmed_and_otherwise_survive_the_cache(start_rig, home):
    app, seen = operator(lambda ctx, key: ctx.get(GADGET, key), reads=[GADGET])
    rig = start_rig(app)
    spec = {"empty": [], "nothing": {}, "big": 2**63 - 1, "text": "ü\0"}
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": "{}", "kept": "yes"}
    home.create(GADGET, "w", metadata={"annotations": annotations}, spec=spec)
    home.widget("w")
    rig.settle()
    assert seen[-1]["spec"] == spec
    assert seen[-1]["metadata"]["annotations"] == {"kept": "yes"}
    assert "managedFields" not in seen[-1]["metadata"]


def test_pods_lose_env_values_until_a_controller_declares_them(start_rig, home, installation):
    container = {"name": "c", "image": "i", "env": [{"name": "PASSWORD", "value": "planted-value"}]}
    home.create(POD, "p", spec={"containers": [container]})
    start_rig(App()).stop_watcher()
    assert "PASSWORD" in installation.redis_dump()
    assert "planted-value" not in installation.redis_dump()

    app, seen = operator(lambda ctx, key: ctx.get(POD, "p")["spec"]["containers"][0]["env"], reads=[POD])
    home.widget("w")
    rig = start_rig(app)
    eventually(lambda: rig.settle() and seen)
    assert seen == [container["env"]]


NEAR = Kind("v1", "ConfigMap", namespaces=["near"])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda ctx, key: ctx.get(POD, key), "has not declared Pod (v1): add it to reads="),
        (
            lambda ctx, key: ctx.get(NEAR, "x", namespace="far"),
            "has not declared ConfigMap (v1) in namespace 'far'",
        ),
        (lambda ctx, key: ctx.list(Kind("v1", "ConfigMap", labels="a")), "with other selectors"),
        (lambda ctx, key: ctx.get(WIDGET, Key("edge1", "a", "b")), "use ctx.cluster('edge1').get"),
        (lambda ctx, key: ctx.get(WIDGET, "x", namespace=""), "is namespaced: give the namespace of 'x'"),
        (lambda ctx, key: ctx.cluster("edge1").list(WIDGET), "only for the home cluster: add it to reads="),
        (lambda ctx, key: ctx.get("Widget", key), "reading takes a Kind"),
    ],
)
def test_a_read_that_can_never_work_says_what_to_change(start_rig, home, body, message):
    rig = start_rig(operator(body, reads=[NEAR], clusters=HOME)[0])
    home.widget("w")
    assert message in rig.errors()[0]


def test_a_list_keeps_to_its_kinds_namespaces_when_a_wider_kind_is_declared(start_rig, home):
    here = Kind("v1", "ConfigMap", namespaces=[home.namespace])
    app, seen = operator(lambda ctx, key: names(ctx.list(here)), reads=[CONFIG_MAP])
    home.create(CONFIG_MAP, "near")
    home.create(CONFIG_MAP, home.namespace, namespace="default")
    home.widget("w")
    start_rig(app).settle()
    assert seen == [["near"]]


@pytest.mark.parametrize("depth", [300, 1500])
def test_a_deeply_nested_object_stops_no_watch_or_list(start_rig, home, depth):
    app, seen = operator(lambda ctx, key: names(ctx.list(GADGET)), reads=[GADGET])

    def create_deep(name):
        home.create(GADGET, name)
        home.patch(GADGET, name, {"spec": orjson.Fragment(b'{"]":' * depth + b"1" + b"}" * depth)})

    create_deep("listed")
    rig = start_rig(app)
    create_deep("watched")
    home.widget("w")
    rig.settle()
    assert seen == [["listed", "watched"]]


def test_an_object_that_was_cut_for_its_depth_is_not_written_back(home):
    home.create(GADGET, "deep")
    stored = home.patch(GADGET, "deep", {"spec": orjson.Fragment(b'{"a":' * 1500 + b"1" + b"}" * 1500)})
    with Client(home.server.kubeconfig) as client, pytest.raises(UsageError, match="would lose that"):
        client.apply(client.get(GADGET, "deep"), force=True)
    assert home.get(GADGET, "deep")["metadata"] == stored["metadata"]


def test_a_late_key_of_a_batch_sees_what_an_earlier_one_wrote(start_rig, home):
    def body(ctx, key):
        if key.name == "a":
            ctx.apply(manifest(CONFIG_MAP, "b", key.namespace))
        return key.name, ctx.get(CONFIG_MAP, key) is not None

    app, seen = operator(body, owns=[CONFIG_MAP])
    for name in "ab":
        home.widget(name)
    rig = start_rig(app)
    rig.stop_watcher()
    assert len(rig.step()) == 2
    assert seen == [("a", False), ("b", True)]
