"""Owners that are deleted, whatever has become of their marks, and the children that go with them."""

import pytest
from support.api import CONFIG_MAP, WIDGET, manifest
from support.installation import eventually
from support.rig import child_of, requests_served, widget_operator

from wireloom import HOME, Client, Conflict, Key, Kind
from wireloom.reconcile import cached_backend
from wireloom.store.work_items import WorkItem

CLUSTER_ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole")
MARK = "wireloom.io/widget-children"


def delete_in_foreground(home):
    home.client.delete(WIDGET, home.namespace, "w", propagation="Foreground")


@pytest.mark.parametrize("verb", ["apply", "create"])
@pytest.mark.parametrize("owner_cache_lags", [False, True])
def test_no_child_is_made_for_a_terminating_owner(start_rig, home, verb, owner_cache_lags):
    def body(ctx, obj):
        if verb == "apply" or not ctx.get(CONFIG_MAP, "w", live=True):
            ctx.get(CONFIG_MAP, "w", live=True)
            child = getattr(ctx, verb)(child_of(obj), owner=obj)
            ctx.apply(manifest(CONFIG_MAP, "grandchild", home.namespace), owner=child)
            ctx.patch(child, {"data": {"a": "b"}})
        return "went on"

    app, seen = widget_operator(body, owns=[CONFIG_MAP])
    rig = start_rig(app)
    home.widget("w")
    rig.settle()
    if owner_cache_lags:
        rig.stop_watcher()
    delete_in_foreground(home)
    for name in ("w", "grandchild"):  # as the garbage collector would
        home.delete(CONFIG_MAP, name)
    seen.clear()
    rig.store.queue.wake([WorkItem("widget", Key("mgmt", home.namespace, "w"))], "fresh", cause="test")
    assert rig.errors() == []
    assert (home.list(CONFIG_MAP), set(seen)) == ([], {"went on"})


@pytest.mark.parametrize(("looks_first", "live_reads"), [(True, 0), (False, 1)])
def test_the_owner_is_read_live_unless_its_child_is_known_to_be_new(
    start_rig, home, monkeypatch, looks_first, live_reads
):
    monkeypatch.setattr(cached_backend, "_OWNER_TRUSTED_FOR", 600)

    def body(ctx, obj):
        if not (
            ctx.get(CONFIG_MAP, "child") if looks_first else ctx.list(CONFIG_MAP, namespace=home.namespace)
        ):
            ctx.create(manifest(CONFIG_MAP, "child", home.namespace), owner=obj)

    rig = start_rig(widget_operator(body, owns=[CONFIG_MAP])[0])
    before = requests_served(home, ["GET"], ["widgets"])
    home.widget("w")
    assert (rig.errors(), bool(home.get(CONFIG_MAP, "child"))) == ([], True)
    assert requests_served(home, ["GET"], ["widgets"]) - before == live_reads


@pytest.mark.parametrize("verb", ["apply", "create"])
def test_a_long_run_makes_no_first_child_for_an_owner_that_was_deleted_meanwhile(
    start_rig, home, monkeypatch, verb
):
    monkeypatch.setattr(cached_backend, "_OWNER_TRUSTED_FOR", 0)

    def body(ctx, obj):
        if not ctx.get(CONFIG_MAP, "child"):
            delete_in_foreground(home)
            getattr(ctx, verb)(manifest(CONFIG_MAP, "child", home.namespace), owner=obj)
        return "went on"

    app, seen = widget_operator(body, owns=[CONFIG_MAP])
    rig = start_rig(app)
    home.widget("w")
    assert (rig.errors(), home.list(CONFIG_MAP), set(seen)) == ([], [], {"went on"})


def test_an_orphaned_child_is_not_adopted_again_by_its_terminating_owner(start_rig, home):
    app, _ = widget_operator(
        lambda ctx, obj: ctx.apply(child_of(obj), owner=obj, adopt=True), owns=[CONFIG_MAP]
    )
    rig = start_rig(app)
    home.widget("w")
    rig.settle()
    home.client.delete(WIDGET, home.namespace, "w", propagation="Orphan")
    home.patch(CONFIG_MAP, "w", {"metadata": {"ownerReferences": None}})
    assert rig.errors() == []
    assert "ownerReferences" not in home.get(CONFIG_MAP, "w")["metadata"]


def test_a_clean_up_may_make_a_child_once_the_collector_has_finished(start_rig, home):
    app, _ = widget_operator(
        lambda ctx, obj: None,
        owns=[CONFIG_MAP],
        finalizer=lambda ctx, obj: ctx.apply(child_of(obj), owner=obj),
    )
    rig = start_rig(app)
    home.widget("w")
    rig.settle()
    delete_in_foreground(home)
    assert rig.errors() == ["its clean-up makes a child once the garbage collector has finished"]
    assert home.list(CONFIG_MAP) == []
    home.patch(WIDGET, "w", {"metadata": {"finalizers": ["example.com/clean"]}})
    assert rig.errors() == []
    assert (home.get(WIDGET, "w"), len(home.list(CONFIG_MAP))) == (None, 1)


def test_a_client_is_told_that_the_owner_is_terminating(home):
    home.widget("w")
    delete_in_foreground(home)
    with Client(home.server.kubeconfig) as client, pytest.raises(Conflict, match="Widget w is being deleted"):
        client.apply(child_of(owner := home.get(WIDGET, "w")), owner=owner)


@pytest.mark.parametrize("made", ["by apply", "by create", "by the first release"])
def test_a_cluster_scoped_child_goes_with_its_owner_though_its_manifest_has_a_namespace(
    start_rig, home, made
):
    role = manifest(CLUSTER_ROLE, home.namespace, home.namespace, rules=[])

    def body(ctx, obj):
        if made != "by create" or not ctx.get(CLUSTER_ROLE, home.namespace):
            (ctx.create if made == "by create" else ctx.apply)(role, owner=obj)

    owner = home.widget("w")
    if made == "by the first release":
        reference = {
            "apiVersion": WIDGET.api_version,
            "kind": "Widget",
            "name": "w",
            "uid": owner["metadata"]["uid"],
        }
        stored = manifest(CLUSTER_ROLE, home.namespace, metadata={"ownerReferences": [reference]})
        home.client.apply(stored, manager=f"{home.namespace}-widget")
    rig = start_rig(widget_operator(body, owns=[CLUSTER_ROLE])[0])
    assert rig.errors() == []
    assert "ownerReferences" not in home.get(CLUSTER_ROLE, home.namespace)["metadata"]
    home.delete(WIDGET, "w")
    assert rig.errors() == []
    assert (home.get(WIDGET, "w"), home.get(CLUSTER_ROLE, home.namespace)) == (None, None)


@pytest.fixture
def spread(start_rig, home):
    """An owner with a child in another namespace and one in another cluster, each made only once."""

    def body(ctx, obj):
        for there in (ctx, ctx.cluster("edge1")):
            if obj["spec"]["size"] == 1 and not there.get(CONFIG_MAP, home.namespace, namespace="default"):
                there.create(manifest(CONFIG_MAP, home.namespace, "default"), owner=obj)

    app, _ = widget_operator(body, owns=[CONFIG_MAP], clusters=HOME, generation_only=True)
    rig = start_rig(app, members=["edge1"])
    home.widget("w")
    assert rig.errors() == []
    return rig


def children(installation):
    found = (
        installation[one].get(CONFIG_MAP, installation.namespace, namespace="default")
        for one in ("mgmt", "edge1")
    )
    return len([one for one in found if one])


OVERWRITES = {
    "no annotations": {"annotations": None},
    "an older list": {"annotations": {MARK: "mgmt"}},
    "nonsense": {"annotations": {MARK: "* what, is this"}},
    "no finalizers": {"finalizers": None},
    "neither": {"annotations": None, "finalizers": None},
    "another's finalizer": {"annotations": None, "finalizers": ["example.com/theirs"]},
}


@pytest.mark.parametrize("marks", OVERWRITES.values(), ids=OVERWRITES)
def test_children_go_though_the_marks_were_overwritten_just_before(spread, installation, home, marks):
    assert children(installation) == 2
    home.patch(WIDGET, "w", {"metadata": marks})
    home.delete(WIDGET, "w")
    assert spread.errors() == []
    assert children(installation) == 0
    assert MARK not in (home.get(WIDGET, "w") or {"metadata": {}})["metadata"].get("finalizers", ())


@pytest.mark.parametrize("marks", ["no annotations", "an older list"])
def test_children_go_though_redis_has_lost_our_copy_of_the_marks_too(spread, installation, home, marks):
    spread.empty_redis()
    home.patch(WIDGET, "w", {"metadata": OVERWRITES[marks]})
    home.delete(WIDGET, "w")
    spread.start_watcher()
    eventually(lambda: "edge1" in spread.store.registry.members())
    installation.wait_ready("mgmt", "edge1")
    eventually(lambda: not spread.errors() and home.get(WIDGET, "w") is None)
    assert children(installation) == 0


def test_marks_that_were_removed_are_put_back_even_with_generation_only(spread, home):
    home.patch(WIDGET, "w", {"metadata": OVERWRITES["neither"]})
    assert spread.errors() == []
    metadata = home.get(WIDGET, "w")["metadata"]
    assert (metadata["finalizers"], metadata["annotations"]) == ([MARK], {MARK: "edge1,mgmt"})


def test_the_children_of_a_replaced_owner_go_and_the_new_one_runs(spread, installation, home):
    home.patch(WIDGET, "w", {"metadata": OVERWRITES["neither"]})
    home.delete(WIDGET, "w")
    home.widget("w", 2)
    assert spread.errors() == []
    assert (children(installation), home.get(WIDGET, "w")["metadata"].get("finalizers")) == (0, None)


def test_children_stay_if_their_owner_is_missing_from_a_cluster_that_was_built_again(
    spread, installation, home
):
    identity = spread.store.registry.members()["mgmt"].identity
    with spread.store.connection.commands() as redis:
        memos = spread.store.connection.keys.memos
        for item, memo in redis.hgetall(memos).items():
            redis.hset(memos, item, memo.replace(identity.encode(), b"of-the-earlier-cluster"))
    home.patch(WIDGET, "w", {"metadata": OVERWRITES["neither"]})
    home.delete(WIDGET, "w")
    assert spread.errors() == []
    assert children(installation) == 2
