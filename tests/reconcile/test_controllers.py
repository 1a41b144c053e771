import itertools
import sys

import pytest
from support.api import CONFIG_MAP, GADGET, SECRET, WIDGET, manifest
from support.installation import eventually

from wireloom import HOME, App, Key, Requeue, TerminalError
from wireloom.store.errors import Fenced

CLEAN = "example.com/clean"


def idle_operator(kind=WIDGET, **options):
    app = App()
    app.controller(kind, name="idle", **options)(lambda ctx, key: None)
    return app


def finalizing_operator(clean_up=lambda: None, **options):
    app, calls = App(), []

    @app.controller(WIDGET, **options)
    def widget(ctx, key):
        obj = ctx.get(WIDGET, key)
        calls.append(("widget", obj and obj["metadata"].get("finalizers")))

    @widget.finalizer(CLEAN)
    def clean(ctx, key):
        calls.append("clean")
        return clean_up()

    return app, calls


def owned_by(owner):
    fields = {name: owner["metadata"][name] for name in ("name", "uid")}
    return {"ownerReferences": [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], **fields}]}


def test_a_child_that_moves_wakes_both_owners(start_rig, home):
    rig = start_rig(idle_operator(owns=[CONFIG_MAP]))
    first, second, _ = (home.widget(name) for name in ("first", "second", "third"))
    home.create(CONFIG_MAP, "child", metadata=owned_by(first))
    rig.settle()
    home.patch(CONFIG_MAP, "child", {"metadata": owned_by(second)})
    assert rig.ran() == ["first", "second"]


def test_the_child_of_a_cluster_scoped_owner_runs_the_owners_one_key(start_rig, home):
    app, keys = App(), []
    app.controller(GADGET, name="gadget", owns=[CONFIG_MAP])(lambda ctx, key: keys.append(key))
    rig = start_rig(app)
    gadget = home.create(GADGET, "g")
    rig.settle()
    home.create(CONFIG_MAP, "child", metadata=owned_by(gadget))
    rig.settle()
    assert keys == [Key("mgmt", "", "g")] * 2


def test_a_mapping_wakes_the_keys_of_the_old_and_the_new_object(start_rig, home):
    def named_in(key, obj):
        return [Key(key.cluster, key.namespace, obj["data"]["widget"])] if key.name == "pointer" else []

    rig = start_rig(idle_operator(watches=[(CONFIG_MAP, named_in)]))
    home.create(CONFIG_MAP, "pointer", data={"widget": "a"})
    assert rig.ran() == ["a"]
    home.patch(CONFIG_MAP, "pointer", {"data": {"widget": "b"}})
    assert rig.ran() == ["a", "b"]


def test_generation_only_ignores_status_but_not_a_successor_or_deletion(start_rig, home):
    app = App()
    app.controller(WIDGET, name="reads", generation_only=True)(lambda ctx, key: ctx.get(WIDGET, key) and None)
    rig = start_rig(app)
    home.widget("w")
    rig.settle()
    home.patch(WIDGET, "w", {"status": {"observedGeneration": 5}}, subresource="status")
    home.patch(WIDGET, "w", {"metadata": {"labels": {"a": "b"}}})
    assert rig.ran() == []
    home.delete(WIDGET, "w")
    assert rig.ran() == ["w"]
    home.widget("w")
    assert rig.ran() == ["w"]
    home.patch(WIDGET, "w", {"spec": {"size": 2}})
    assert rig.ran() == ["w"]


def test_only_selected_objects_in_selected_places_are_reconciled(start_rig, installation):
    app, keys = App(), []
    options = {"clusters": "site=far", "namespaces": [installation.namespace], "labels": "ours"}
    app.controller(WIDGET, name="picky", **options)(lambda ctx, key: keys.append(f"{key.cluster} {key.name}"))
    rig = start_rig(app, members=["edge1"])
    for cluster in ("mgmt", "edge1"):
        installation[cluster].widget("ours", labels={"ours": "yes"})
        installation[cluster].widget("theirs")
        installation[cluster].create(
            WIDGET, "far", namespace="default", metadata={"labels": {"ours": "yes"}}, spec={"size": 1}
        )
    assert rig.ran() == []
    installation["mgmt"].patch(SECRET, "edge1-kubeconfig", {"metadata": {"labels": {"site": "far"}}})
    eventually(rig.settle)
    assert keys == ["edge1 ours"]


def test_singletons_have_a_key_for_each_cluster_or_for_the_fleet(start_rig):
    app = App()
    app.controller(singleton="cluster", name="each")(lambda ctx, key: None)
    app.controller(singleton="fleet", name="one")(lambda ctx, key: None)
    work_items = {str(outcome.item) for outcome in start_rig(app, members=["edge1"]).settle()}
    assert work_items == {"each:mgmt//each", "each:edge1//each", "one:mgmt//one"}


def test_a_finalizer_comes_first_and_goes_only_after_a_clean_return(start_rig, home):
    results = iter([lambda: Requeue(after=0), lambda: 1 / 0, lambda: None])
    app, calls = finalizing_operator(lambda: next(results)())
    rig = start_rig(app)
    home.widget("w", finalizers=["example.com/other"])
    rig.settle()
    assert calls == [("widget", ["example.com/other", CLEAN])]
    home.delete(WIDGET, "w")
    eventually(
        lambda: rig.settle() and home.get(WIDGET, "w")["metadata"]["finalizers"] == ["example.com/other"]
    )
    assert calls[1:] == ["clean"] * 3


def test_a_finalizer_edit_neither_loses_nor_revives_anothers_entry(start_rig, home):
    app, _ = finalizing_operator(
        lambda: home.patch(WIDGET, "w", {"metadata": {"finalizers": ["a.io/added", CLEAN]}}) and None
    )
    rig = start_rig(app)
    home.widget("w", finalizers=["a.io/early"])
    rig.catch_up()
    rig.stop_watcher()
    home.patch(WIDGET, "w", {"metadata": {"finalizers": ["a.io/added", "a.io/removed"]}})
    rig.settle()
    assert home.get(WIDGET, "w")["metadata"]["finalizers"] == ["a.io/added", "a.io/removed", CLEAN]
    rig.start_watcher()
    home.delete(WIDGET, "w")
    rig.settle()
    assert home.get(WIDGET, "w")["metadata"]["finalizers"] == ["a.io/added"]


def test_failures_back_off_further_each_time_and_success_forgets_them(start_rig, home):
    app = App()
    app.controller(WIDGET, name="odd")(lambda ctx, key: {2: None}[ctx.get(WIDGET, key)["spec"]["size"]])
    rig = start_rig(app)
    home.widget("w", 1)
    first, second = eventually(rig.step)[0], eventually(rig.step)[0]
    assert (first.last_failure.error, first.last_failure.failures, second.last_failure.failures) == (
        "KeyError: 1",
        1,
        2,
    )
    assert 0.3 < first.after < second.after <= 1
    home.patch(WIDGET, "w", {"spec": {"size": 2}})
    assert rig.errors() == []
    assert rig.store.queue.snapshot().next_timer is None


def give_up(ctx, key):
    raise TerminalError("hopeless")


@pytest.mark.parametrize(
    ("function", "options", "state", "retried"),
    [
        (give_up, {"resync": 60}, "terminal", False),
        (lambda ctx, key: sys.exit(3), {}, "failing", True),
        (lambda ctx, key: 5, {}, "failing", True),
        (lambda ctx, key: None, {"resync": 60}, None, True),
        (lambda ctx, key: None, {}, None, False),
    ],
)
def test_how_a_run_ends_decides_whether_it_gets_a_timer(start_rig, home, function, options, state, retried):
    app = App()
    app.controller(WIDGET, name="ends", **options)(function)
    rig = start_rig(app)
    home.widget("w")
    [outcome] = eventually(rig.step)
    assert (outcome.last_failure and outcome.last_failure.state) == state
    assert (rig.store.queue.snapshot().next_timer is not None) == retried


def test_an_abandoned_run_can_write_no_more(start_rig, home):
    app, errors = App(), []

    @app.controller(WIDGET, owns=[CONFIG_MAP], timeout=0.2)
    def slow(ctx, key):
        ctx.get(CONFIG_MAP, "late")
        eventually(lambda: outcomes)
        try:
            ctx.apply(manifest(CONFIG_MAP, "late", key.namespace))
        except Exception as error:
            errors.append(str(error))

    rig, outcomes = start_rig(app), []
    home.widget("w")
    outcomes += eventually(rig.step)
    assert outcomes[0].last_failure.error == "timed out after 0.2 s"
    assert "lease" in eventually(lambda: errors)[0]
    assert home.get(CONFIG_MAP, "late") is None


def test_a_worker_that_thaws_past_its_lease_calls_no_reconciler(start_rig, home, monkeypatch):
    app, calls = App(), []
    app.controller(WIDGET, name="late")(lambda ctx, key: calls.append(key.name))
    rig = start_rig(app)
    claim = rig.runtime.claim

    def claim_and_freeze(*args):
        batch = claim(*args)
        batch.lease_end = 0
        rig.store.queue.expire(batch.claim.ticket, error="its worker is frozen", known_dead=True)
        return batch

    monkeypatch.setattr(rig.runtime, "claim", claim_and_freeze)
    home.widget("w")
    rig.catch_up()
    with pytest.raises(Fenced):
        rig.step()
    monkeypatch.undo()
    assert [outcome.last_failure for outcome in eventually(rig.step)] == [None]
    assert calls == ["w"]


def test_an_annotation_asks_for_a_run_past_generation_only(start_rig, home):
    rig = start_rig(idle_operator(generation_only=True))
    home.widget("w")
    rig.settle()
    for value in ("1", "2"):
        home.patch(WIDGET, "w", {"metadata": {"annotations": {"wireloom.io/reconcile": value}}})
        assert rig.ran() == ["w"]


def test_children_in_other_namespaces_and_clusters_go_with_their_owner(start_rig, installation):
    app, home, edge = App(), installation["mgmt"], installation["edge1"]

    @app.controller(WIDGET, owns=[CONFIG_MAP], clusters=HOME, labels="ours")
    def spread(ctx, key):
        if obj := ctx.get(WIDGET, key):
            ctx.apply(manifest(CONFIG_MAP, f"{key.namespace}-{key.name}", "default"), owner=obj)
            ctx.cluster("edge1").apply(manifest(CONFIG_MAP, key.name, key.namespace), owner=obj)

    rig = start_rig(app, members=["edge1"])
    for name in ("goes", "stays"):
        home.widget(name, labels={"ours": "yes"})
    assert rig.ran() == ["goes", "stays"]
    home.delete(WIDGET, "goes")
    assert rig.errors() == []
    assert home.get(WIDGET, "goes") is None
    assert home.get(CONFIG_MAP, f"{home.namespace}-goes", namespace="default") is None
    assert [child["metadata"]["name"] for child in edge.list(CONFIG_MAP)] == ["stays"]

    home.patch(WIDGET, "stays", {"metadata": {"labels": None}})
    rig.settle()
    assert edge.get(CONFIG_MAP, "stays")
    home.delete(WIDGET, "stays")
    rig.settle()
    assert (home.get(WIDGET, "stays"), edge.list(CONFIG_MAP)) == (None, [])


def test_a_cluster_scoped_owner_is_spared_the_echo_of_its_childs_write(start_rig, home):
    app, counter = App(), itertools.count()

    @app.controller(GADGET, owns=[CONFIG_MAP])
    def gadget(ctx, key):
        child = manifest(CONFIG_MAP, "child", home.namespace, data={"run": str(next(counter))})
        ctx.apply(child, owner=ctx.get(GADGET, key))

    rig = start_rig(app)
    home.create(GADGET, "g")
    assert rig.ran() == ["g"]


def test_a_mapping_to_a_key_that_can_name_no_object_is_dropped(start_rig, home):
    rig = start_rig(idle_operator(watches=[(GADGET, lambda key, obj: [key])]))
    home.create(GADGET, "g")
    assert [outcome.forget for outcome in rig.settle()] == [True]
