import base64

import pytest
from support.api import CONFIG_MAP, EXAMPLE, SECRET, WIDGET, manifest
from support.installation import eventually
from support.rig import child_of, requests_served, widget_operator, writes_served

from wireloom import HOME, Conflict, Kind, Write
from wireloom.loading.operators import load_apps

EVENT = Kind("v1", "Event")


def run_again(rig, outcomes):
    rig.store.queue.wake([outcome.item for outcome in outcomes], "fresh", cause="test")
    return rig.settle()


def test_the_example_runs_once_and_a_second_run_sends_nothing(start_rig, home):
    rig = start_rig(*load_apps([str(EXAMPLE)]))
    home.widget("w", 3)
    outcomes = rig.settle()
    assert [(outcome.last_failure, outcome.after) for outcome in outcomes] == [(None, 300)]
    assert home.get(CONFIG_MAP, "w")["data"] == {"size": "3"}
    assert home.get(WIDGET, "w")["status"] == {"observedGeneration": 1}
    before = writes_served(home)
    assert len(run_again(rig, outcomes)) == 1
    assert writes_served(home) == before
    home.patch(WIDGET, "w", {"spec": {"size": 4}})
    assert rig.ran() == ["w"]
    assert writes_served(home) == before + 3


def test_a_patch_of_a_kind_with_no_generation_does_not_wake_its_writer(start_rig, home):
    def body(ctx, _):
        ctx.patch(ctx.get(CONFIG_MAP, "count"), {"data": {"runs": str(len(seen))}})

    app, seen = widget_operator(body, reads=[CONFIG_MAP], writes=[CONFIG_MAP])
    home.create(CONFIG_MAP, "count")
    rig = start_rig(app)
    home.widget("w")
    assert rig.ran() == ["w"]


def test_a_change_by_another_between_read_and_write_is_not_taken_for_our_echo(start_rig, home):
    def body(ctx, obj):
        if obj["spec"]["size"] == 1:
            home.patch(WIDGET, "w", {"spec": {"size": 2}})
        ctx.patch_status(obj, {"observedGeneration": obj["metadata"]["generation"]})
        return obj["spec"]["size"]

    app, seen = widget_operator(body)
    rig = start_rig(app)
    home.widget("w")
    rig.catch_up()
    rig.stop_watcher()  # so that only the write's reply tells of the other change
    rig.settle()
    assert seen == [1, 2]


def test_our_write_wakes_other_keys_before_its_watch_event_and_not_again_after(start_rig, home):
    def body(ctx, obj):
        if obj["metadata"]["name"] == "writer":
            ctx.apply(child_of(obj))
        return ctx.get(CONFIG_MAP, "writer") is not None

    rig = start_rig(widget_operator(body, owns=[CONFIG_MAP])[0])
    home.widget("reader")
    rig.settle()
    home.widget("writer")
    rig.catch_up()
    rig.stop_watcher()
    assert rig.ran() == ["reader", "writer"]
    rig.start_watcher()
    assert rig.ran() == []


def test_a_run_sees_the_writes_of_earlier_runs_while_the_watch_lags(start_rig, home):
    def body(ctx, obj):
        children = ctx.list(CONFIG_MAP, namespace=home.namespace, labels={"of": "w"})
        if children:
            ctx.delete(children[0])
        else:
            metadata = {"generateName": "w-", "namespace": home.namespace, "labels": {"of": "w"}}
            ctx.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}, owner=obj)
        return len(children)

    app, seen = widget_operator(body, owns=[CONFIG_MAP])
    rig = start_rig(app)
    home.widget("w")
    rig.catch_up()
    rig.stop_watcher()
    outcomes = rig.settle()
    for _ in range(3):
        run_again(rig, outcomes)
    assert seen == [0, 1, 0, 1]
    rig.start_watcher()
    home.create(CONFIG_MAP, "marker")  # once this is cached, the watch has replayed all the rest
    assert rig.ran() == []
    assert '"gone"' not in rig.installation.redis_dump()


@pytest.mark.parametrize("cached", [True, False])
def test_an_owner_does_not_take_an_object_that_is_not_its_own_unless_it_adopts(start_rig, home, cached):
    adopt = False
    app, _ = widget_operator(
        lambda ctx, obj: ctx.apply(child_of(obj, data={"b": "2"}), owner=obj, adopt=adopt), owns=[CONFIG_MAP]
    )
    rig = start_rig(app)
    home.widget("w")
    rig.catch_up()
    if not cached:
        rig.stop_watcher()
    home.create(CONFIG_MAP, "w", data={"a": "1"})
    outcomes = rig.settle()
    assert "does not belong to Widget w: delete it, or pass adopt=True" in outcomes[0].last_failure.error
    assert home.get(CONFIG_MAP, "w")["data"] == {"a": "1"}
    adopt = True
    run_again(rig, outcomes)
    assert home.get(CONFIG_MAP, "w")["metadata"]["ownerReferences"][0]["name"] == "w"


def test_apply_takes_another_managers_field_only_with_force(start_rig, home):
    force = False
    app, _ = widget_operator(
        lambda ctx, obj: ctx.apply(child_of(obj, data={"a": "ours"}), owner=obj, force=force),
        owns=[CONFIG_MAP],
    )
    rig = start_rig(app)
    home.widget("w")
    rig.settle()
    home.patch(CONFIG_MAP, "w", {"data": {"a": "theirs"}})
    outcomes = rig.settle()
    assert outcomes[0].last_failure.error.startswith("Conflict")
    force = True
    run_again(rig, outcomes)
    assert home.get(CONFIG_MAP, "w")["data"] == {"a": "ours"}
    managers = [entry["manager"] for entry in home.get(CONFIG_MAP, "w")["metadata"]["managedFields"]]
    assert managers == [f"{rig.installation.name}-widget"]


WRITES = {
    "apply": lambda ctx, old: ctx.apply(child_of(old, data={"a": "ours"}), force=True),
    "merge": lambda ctx, old: ctx.patch(old, {"data": {"a": "ours"}}),
    "json": lambda ctx, old: ctx.patch(old, [{"op": "replace", "path": "/data/a", "value": "ours"}]),
    "delete": lambda ctx, old: ctx.delete(old),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_write_never_lands_on_a_successor(start_rig, home, write):
    def body(ctx, obj):
        old = ctx.get(CONFIG_MAP, "c")
        home.delete(CONFIG_MAP, "c")
        home.create(CONFIG_MAP, "c", data={"a": "successor"})
        WRITES[write](ctx, old)

    rig = start_rig(widget_operator(body, reads=[CONFIG_MAP], writes=[CONFIG_MAP])[0])
    home.create(CONFIG_MAP, "c", data={"a": "first"})
    home.widget("w")
    rig.catch_up()
    assert rig.step()[0].last_failure.error.startswith("Conflict")
    assert home.get(CONFIG_MAP, "c")["data"] == {"a": "successor"}


def test_a_status_never_lands_on_a_successor(start_rig, home):
    def body(ctx, obj):
        home.delete(WIDGET, "w")
        home.widget("w")
        ctx.patch_status(obj, {"observedGeneration": 1})

    rig = start_rig(widget_operator(body)[0])
    home.widget("w")
    assert eventually(rig.step)[0].last_failure.error.startswith("Conflict")
    assert "status" not in home.get(WIDGET, "w")


def test_a_version_makes_a_patch_or_delete_conditional(start_rig, home):
    def body(ctx, obj):
        old = ctx.get(CONFIG_MAP, "c")
        home.patch(CONFIG_MAP, "c", {"data": {"a": "theirs"}})
        version = old["metadata"]["resourceVersion"]
        for patch in ({"data": {"a": "ours"}}, [{"op": "remove", "path": "/data"}]):
            with pytest.raises(Conflict):
                ctx.patch(old, patch, version=version)
        with pytest.raises(Conflict):
            ctx.delete(old, version=version)
        return ctx.patch(old, {"data": {"b": "ours"}})["data"]

    app, seen = widget_operator(body, owns=[CONFIG_MAP])
    rig = start_rig(app)
    home.create(CONFIG_MAP, "c")
    home.widget("w")
    rig.catch_up()
    assert rig.step()[0].last_failure is None
    assert seen == [{"a": "theirs", "b": "ours"}]


def test_changing_the_dict_that_was_read_does_not_make_its_patch_look_needless(start_rig, home):
    def body(ctx, obj):
        obj["status"] = {"observedGeneration": 7}
        ctx.patch_status(obj, obj["status"])

    rig = start_rig(widget_operator(body)[0])
    home.widget("w")
    assert rig.ran() == ["w"]
    assert home.get(WIDGET, "w")["status"] == {"observedGeneration": 7}


def test_a_remote_child_gets_no_owner_reference_and_still_wakes_its_owner(start_rig, installation):
    def body(ctx, obj):
        if obj["spec"]["size"] == 1:
            return ctx.cluster("edge1").apply(child_of(obj), owner=obj)
        reference = {
            "apiVersion": "example.com/v1",
            "kind": "Widget",
            "name": "w",
            "uid": obj["metadata"]["uid"],
        }
        return ctx.cluster("edge1").apply(child_of(obj, metadata={"ownerReferences": [reference]}))

    rig = start_rig(widget_operator(body, owns=[CONFIG_MAP], clusters=HOME)[0], members=["edge1"])
    installation["mgmt"].widget("w")
    rig.settle()
    installation["mgmt"].patch(WIDGET, "w", {"spec": {"size": 2}})
    assert "cannot cross namespaces or clusters: pass owner= instead" in rig.errors()[0]
    assert "ownerReferences" not in installation["edge1"].get(CONFIG_MAP, "w")["metadata"]
    with rig.store.connection.commands() as redis:  # leave only the ownership to wake it
        keys = rig.store.connection.keys
        redis.delete(keys.readers, keys.reads, keys.timers)
    installation["edge1"].delete(CONFIG_MAP, "w")
    assert "w" in rig.ran()


def test_a_kind_that_is_only_written_is_not_cached_and_needless_writes_are_still_skipped(start_rig, home):
    rig = start_rig(widget_operator(lambda ctx, obj: ctx.apply(child_of(obj)), writes=[CONFIG_MAP])[0])
    home.widget("w")
    outcomes, before = rig.settle(), writes_served(home)
    run_again(rig, outcomes)
    assert writes_served(home) == before
    assert home.get(CONFIG_MAP, "w")
    assert not any("ConfigMap" in cache for cache in rig.store.caches.ids("mgmt"))


def test_a_dry_run_shows_the_result_and_stores_nothing(start_rig, home):
    app, seen = widget_operator(lambda ctx, obj: ctx.dry_run(child_of(obj, SECRET))["type"], writes=[SECRET])
    rig = start_rig(app)
    home.widget("w")
    rig.settle()
    assert seen == ["Opaque"]
    assert home.get(SECRET, "w") is None


def test_an_event_is_sent_once(start_rig, home):
    rig = start_rig(
        widget_operator(lambda ctx, obj: ctx.event(obj, "TooBig", "the size is 1", warning=True))[0]
    )
    widget = home.widget("w")
    outcomes, before = rig.settle(), writes_served(home)
    run_again(rig, outcomes)
    assert writes_served(home) == before
    [event] = home.list(EVENT)
    assert (event["type"], event["involvedObject"]["uid"]) == ("Warning", widget["metadata"]["uid"])


def test_a_secret_is_read_once_for_each_version_and_reaches_neither_redis_nor_errors(start_rig, home, capsys):
    def body(ctx, obj):
        value = base64.b64decode(ctx.get(SECRET, "source")["data"]["password"])
        ctx.apply(child_of(obj, SECRET, stringData={"password": value.decode()}), owner=obj)
        if obj["spec"]["size"] == 2:
            raise ValueError(f"cannot use {value!r}")

    rig = start_rig(widget_operator(body, reads=[SECRET], owns=[SECRET])[0])
    leak = {"kubectl.kubernetes.io/last-applied-configuration": "planted-one"}
    home.create(SECRET, "source", metadata={"annotations": leak}, stringData={"password": "planted-one"})
    home.widget("w")
    outcomes, before = rig.settle(), requests_served(home, ["GET", "APPLY"], ["secrets"])
    run_again(rig, outcomes)
    assert requests_served(home, ["GET", "APPLY"], ["secrets"]) == before

    home.patch(SECRET, "source", {"stringData": {"password": "planted-two"}})
    home.patch(WIDGET, "w", {"spec": {"size": 2}})
    assert rig.errors()[0] == "ValueError: cannot use b'[redacted]'"
    assert base64.b64decode(home.get(SECRET, "w")["data"]["password"]) == b"planted-two"
    everything = rig.installation.redis_dump() + "".join(capsys.readouterr())
    assert "[redacted]" in everything
    assert "planted" not in everything
    assert base64.b64encode(b"plante").decode() not in everything


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            lambda ctx, obj: ctx.apply(child_of(obj, SECRET)),
            "changes Secret (v1): add it to owns= or writes=",
        ),
        (lambda ctx, obj: ctx.delete(manifest(CONFIG_MAP, "only", "a")), "may delete ConfigMap a/only"),
        (lambda ctx, obj: ctx.patch(manifest(CONFIG_MAP, "other", "a"), {}), "may patch ConfigMap a/other"),
        (lambda ctx, obj: ctx.apply({"metadata": {}}), "must be a dict with apiVersion, kind and metadata"),
        (lambda ctx, obj: ctx.patch_status(obj, {"when": {1}}), "cannot be sent as JSON"),
        (lambda ctx, obj: ctx.apply(obj, owner=child_of(obj)), "owner= needs an object that exists"),
    ],
)
def test_a_write_that_can_never_work_says_what_to_change(start_rig, home, body, message):
    rig = start_rig(widget_operator(body, writes=[Write(CONFIG_MAP, verbs=["patch"], names=["only"])])[0])
    home.widget("w")
    assert message in rig.errors()[0]


def test_a_json_patch_does_not_wake_its_writer(start_rig, home):
    def body(ctx, obj):
        ctx.patch(obj, [{"op": "replace", "path": "/spec/size", "value": obj["spec"]["size"] + 1}])

    rig = start_rig(widget_operator(body)[0])
    home.widget("w")
    assert rig.ran() == ["w"]


def test_an_object_of_another_cluster_is_not_taken_for_one_that_is_gone(start_rig, installation):
    app, _ = widget_operator(
        lambda ctx, obj: ctx.delete(ctx.cluster("edge1").get(CONFIG_MAP, "c")), owns=[CONFIG_MAP]
    )
    rig = start_rig(app, members=["edge1"])
    installation["edge1"].create(CONFIG_MAP, "c")
    rig.catch_up()
    installation["mgmt"].widget("w")
    assert "use ctx.cluster('edge1') to change it" in rig.errors()[0]
