"""`--max-deletes`: what counts, what waits for a held deletion, and when the brake opens."""

import pytest
from kubernetes.client import ApiException, CoreV1Api
from support.api import CONFIG_MAP, POD, SECRET, WIDGET, manifest
from support.installation import eventually
from support.rig import child_of, widget_operator
from support.store.brakes import approve, held, latched, let_ten_minutes_pass, on_lease, rerun_held

from wireloom import App, Requeue, Unreachable
from wireloom.fleet.lease_notes import LeaseNotes
from wireloom.installation.uninstall import Uninstaller
from wireloom.reconcile.deletions.gate import DeletionGate
from wireloom.store.membership.purge import purge_controller
from wireloom.store.work_items import WorkItem
from wireloom.store.workqueue.queue import DispatchRequest


def tidy(ctx, widget):
    """A Widget of size 0 is to have no ConfigMap."""
    if widget["spec"]["size"]:
        ctx.apply(child_of(widget), owner=widget)
    else:
        ctx.delete(child_of(widget))
    ctx.patch(widget, {"metadata": {"annotations": {"seen": str(widget["spec"]["size"])}}})


def names(api, kind=CONFIG_MAP):
    return "".join(sorted(one["metadata"]["name"] for one in api.list(kind)))


def resize(rig, names, size):
    for name in names:
        rig.installation["mgmt"].patch(WIDGET, name, {"spec": {"size": size}})
        rig.settle()


@pytest.fixture
def tidying(start_rig, home):
    def start(limit, widgets="abcd"):
        rig = start_rig(widget_operator(tidy, owns=[CONFIG_MAP])[0], max_deletes=limit)
        for name in widgets:
            home.widget(name)
        rig.settle()
        return rig

    return start


def test_past_the_limit_deletions_stay_held_until_approved_or_undone(tidying, home):
    rig = tidying("widget=1,100", "abcde")
    resize(rig, "abc", 0)
    assert (names(home), held(rig), on_lease(rig)) == ("bcde", ["delete mgmt/b", "delete mgmt/c"], ["widget"])
    assert home.get(WIDGET, "c")["metadata"]["annotations"] == {"seen": "0"}
    assert {item.key.name for item in rig.store.deletions.held_keys()} == {"b", "c"}

    let_ten_minutes_pass(rig)
    rerun_held(rig)
    resize(rig, "c", 1)
    assert (names(home), held(rig), latched(rig)) == ("bcde", ["delete mgmt/b"], ["widget"])

    listed = rig.store.deletions.held()
    resize(rig, "d", 0)
    rig.store.deletions.approve(listed)
    rig.settle()
    assert (names(home), held(rig)) == ("cde", ["delete mgmt/d"])

    resize(rig, "d", 1)
    let_ten_minutes_pass(rig)
    assert latched(rig) == []
    resize(rig, "e", 0)
    assert (names(home), held(rig)) == ("cd", [])
    assert "braked" not in rig.installation.redis_dump()


def test_raising_the_limit_gives_more_room_and_removing_it_lets_all_go(tidying, home):
    rig = tidying("0")
    resize(rig, "abcd", 0)
    assert len(held(rig)) == 4
    rig.runtime.max_deletes = ("2",)
    rerun_held(rig)
    let_ten_minutes_pass(rig)
    rerun_held(rig)
    assert (len(names(home)), len(held(rig))) == (2, 2)
    rig.runtime.max_deletes = ()
    rerun_held(rig)
    assert (names(home), held(rig), latched(rig)) == ("", [], [])


def test_the_latch_outlasts_redis_and_opens_only_once_every_key_has_run(tidying, home):
    rig = tidying("1", "abc")
    resize(rig, "abc", 0)
    rig.empty_redis()
    assert latched(rig) == ["widget"]
    rig.empty_redis()  # This time a worker is the first to look.
    rig.start_watcher()
    rig.run_until(lambda: len(held(rig)) == 2)
    assert names(home) == "bc"

    rig.empty_redis()
    for name in "bc":
        home.patch(WIDGET, name, {"spec": {"size": 1}})
    rig.start_watcher()
    rig.installation.wait_ready("mgmt")
    assert (held(rig), latched(rig)) == ([], ["widget"])
    rig.run_until(lambda: not latched(rig))


def test_nothing_is_deleted_while_the_lease_cannot_be_read(tidying, home, monkeypatch):
    def fail(_):
        raise Unreachable("no answer")

    rig = tidying("5", "a")
    monkeypatch.setattr(LeaseNotes, "_stored", fail)
    home.patch(WIDGET, "a", {"spec": {"size": 0}})
    assert ("cannot be used: no answer" in rig.errors()[0], names(home)) == (True, "a")


def test_forgetting_a_controller_opens_its_brake(tidying):
    rig = tidying("0", "a")
    resize(rig, "a", 0)
    rig.empty_redis()
    assert latched(rig) == ["widget"]
    purge_controller(rig.store.connection, "widget")
    assert latched(rig) == []


def test_uninstalling_removes_the_lease(tidying):
    rig, told = tidying("0", "a"), []
    resize(rig, "a", 0)
    rig.stop_watcher()
    assert Uninstaller(rig.settings, [], dry_run=False, tell=told.append).run() == []
    assert f"Removed the Lease {rig.installation.namespace}/{rig.installation.name}.deletions" in told
    assert on_lease(rig) == []


def test_a_clean_up_on_deselection_is_held_and_dropped_once_the_object_is_selected_again(start_rig, home):
    app, cleaned = App(), []

    @app.controller(WIDGET, labels="!ignored")
    def choosy(ctx, key):
        return None

    @choosy.finalizer("example.com/clean", on_deselection=True)
    def clean(ctx, key):
        cleaned.append(key.name)

    rig = start_rig(app, max_deletes="0", removal_grace=0)
    home.widget("a")
    rig.settle()
    home.patch(WIDGET, "a", {"metadata": {"labels": {"ignored": "yes"}}})
    rig.run_until(lambda: held(rig) == ["clean-up mgmt/a"])
    home.patch(WIDGET, "a", {"metadata": {"labels": None}})
    assert (rig.errors(), held(rig), cleaned) == ([], [], [])


def test_a_departure_waits_for_its_approval(start_rig, installation, home):
    app, calls = App(), []
    app.controller(singleton="departure", name="farewell")(lambda ctx, key: calls.append(key.cluster))
    rig = start_rig(app, members=["edge1"], max_deletes="0")
    eventually(lambda: home.get(SECRET, "edge1-kubeconfig")["metadata"].get("finalizers"))
    mark = {"wireloom.io/remove": home.get(SECRET, "edge1-kubeconfig")["metadata"]["uid"]}
    home.patch(SECRET, "edge1-kubeconfig", {"metadata": {"annotations": mark}})
    rig.run_until(lambda: held(rig))
    assert (held(rig), calls) == (["clean-up edge1/farewell"], [])
    approve(rig)
    rig.run_until(lambda: calls == ["edge1"])


def test_with_no_flag_redis_is_not_asked(tidying, home, monkeypatch):
    rig = tidying("", "a")
    monkeypatch.setattr(rig.store, "deletions", None)
    resize(rig, "a", 0)
    assert names(home) == ""


def test_a_held_object_is_not_overwritten_by_its_successor(start_rig, home):
    def replace(ctx, widget):
        if (old := ctx.get(CONFIG_MAP, "a")) and old["data"] == {"is": "old"}:
            ctx.delete(old)
        ctx.apply(child_of(widget, data={"is": "new"}), force=True)

    old = home.create(CONFIG_MAP, "a", data={"is": "old"})
    rig = start_rig(widget_operator(replace, owns=[CONFIG_MAP])[0], max_deletes="0")
    home.widget("a")
    assert f"`wireloom deletes approve mgmt/{home.namespace}/a --controller widget`" in rig.errors()[0]
    assert home.get(CONFIG_MAP, "a") == old
    approve(rig)
    assert rig.errors() == []
    assert home.get(CONFIG_MAP, "a")["metadata"]["uid"] != old["metadata"]["uid"]


def test_a_clean_up_counts_once_and_is_approved_with_all_that_it_deletes(start_rig, home):
    calls = []

    def clean(ctx, widget):
        calls.append(widget["metadata"]["name"])
        if len(calls) == 1:
            raise ValueError("not yet")
        for name in "xy":
            ctx.delete(manifest(CONFIG_MAP, name, home.namespace))
            calls.append(name)

    rig = start_rig(widget_operator(lambda *_: None, clean, owns=[CONFIG_MAP])[0], max_deletes="1")
    for widget, config in "ax", "by":
        home.widget(widget)
        home.create(CONFIG_MAP, config)
    rig.settle()
    home.delete(WIDGET, "a")
    rig.run_until(lambda: held(rig))
    home.delete(WIDGET, "b")
    rig.settle()
    assert (set(calls), names(home), names(home, WIDGET)) == ({"a"}, "xy", "ab")
    assert held(rig) == ["clean-up mgmt/a", "clean-up mgmt/b", "delete mgmt/x"]
    approve(rig)
    assert (rig.errors(), names(home), names(home, WIDGET), held(rig)) == ([], "", "", [])


def test_an_approval_lasts_while_its_clean_up_asks_to_be_called_again(start_rig, home):
    app, answers = App(), [None, Requeue(after=0)]

    @app.controller(WIDGET)
    def slow(ctx, key):
        return None

    @slow.finalizer("example.com/slow")
    def clean(ctx, key):
        let_ten_minutes_pass(rig)
        return answers.pop()

    rig = start_rig(app, max_deletes="0")
    home.widget("a")
    rig.settle()
    home.delete(WIDGET, "a")
    rig.settle()
    approve(rig)
    rig.run_until(lambda: not home.get(WIDGET, "a"))
    assert answers == []


def test_an_owner_stays_while_its_remote_children_are_held(start_rig, home, edge):
    def spread(ctx, widget):
        for name in "xyz":
            ctx.cluster("edge1").apply(manifest(CONFIG_MAP, name, home.namespace), owner=widget)

    rig = start_rig(widget_operator(spread, owns=[CONFIG_MAP])[0], members=["edge1"], max_deletes="1")
    home.widget("a")
    rig.settle()
    home.delete(WIDGET, "a")
    rig.settle()
    assert (len(names(edge)), names(home, WIDGET), len(held(rig))) == (2, "a", 3)
    approve(rig)
    assert (rig.errors(), names(edge), names(home, WIDGET)) == ([], "", "")


def test_the_official_client_is_refused_as_by_a_disruption_budget(start_rig, home):
    def sweep(ctx, widget):
        core, codes = CoreV1Api(ctx.api_client()), []
        for call in (
            lambda: core.delete_namespaced_config_map("x", home.namespace, dry_run="All"),
            lambda: core.delete_namespaced_config_map("absent", home.namespace),
            lambda: core.delete_namespaced_config_map("x", home.namespace),
            lambda: core.create_namespaced_pod_eviction("p", home.namespace, {"metadata": {"name": "p"}}),
        ):
            try:
                call()
            except ApiException as error:
                codes.append(error.status)
        answers.append(codes)
        core.delete_collection_namespaced_config_map(home.namespace)

    answers = []
    for name in "xyz":
        home.create(CONFIG_MAP, name)
    home.create(POD, "p", spec={"containers": [{"name": "c", "image": "none"}]})
    rig = start_rig(widget_operator(sweep)[0], max_deletes="1")
    home.widget("a")
    assert [one.last_failure.state for one in rig.settle()] == ["parked"]
    assert (answers, names(home), names(home, POD)) == ([[404, 429]], "yz", "p")
    assert held(rig) == ["delete mgmt/p", "delete mgmt/y", "delete mgmt/z"]
    approve(rig)
    assert (rig.errors(), names(home), names(home, POD)) == ([], "", "")


def test_a_read_only_run_counts_nothing(start_rig, home):
    home.widget("a", size=0)
    home.create(CONFIG_MAP, "a")
    rig = start_rig(widget_operator(tidy, owns=[CONFIG_MAP])[0], max_deletes="0", read_only=True)
    assert (rig.errors(), held(rig), names(home)) == ([], [], "a")


def test_removing_a_cluster_drops_what_is_held_there(start_rig, home, edge):
    rig = start_rig(widget_operator(tidy, owns=[CONFIG_MAP])[0], members=["edge1"], max_deletes="0")
    edge.create(CONFIG_MAP, "a")
    rig.catch_up()
    edge.widget("a", size=0)
    rig.run_until(lambda: held(rig) == ["delete edge1/a"])
    home.delete(SECRET, "edge1-kubeconfig")
    rig.run_until(lambda: not (held(rig) or latched(rig)))
    assert names(edge) == "a"


def test_objects_of_cloned_clusters_count_apart_although_their_uids_are_the_same(tidying, home):
    rig = tidying("1", "a")
    item = WorkItem.parse(f"widget:mgmt/{home.namespace}/a")
    rig.store.queue.wake([item], "fresh", cause="retry")
    request = DispatchRequest("widget", "fresh", "mgmt", 1)
    [ticket] = rig.store.queue.dispatch([request], turn=rig.store.queue.snapshot().turn)
    gate, obj = DeletionGate(rig.runtime, ticket, item), home.get(CONFIG_MAP, "a")
    assert [gate.admit_object(one, CONFIG_MAP, obj) for one in ("edge1", "edge2", "edge1")] == [
        True,
        False,
        True,
    ]
