"""A server that shows its objects differently, though their versions have not changed."""

import uuid
from contextlib import suppress

import pytest
from support.api import CONFIG_MAP, WIDGET, crd
from support.installation import eventually
from support.kube import fault_proxy as faults
from support.kube.fault_proxy import ALWAYS, FaultProxy
from support.kube.mock import reply
from support.store.bench import Bench, widget

from wireloom import App, Client, Key, Kind, NotFound
from wireloom.store.work_items import WorkItem

CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
LIST = r"/configmaps\?limit=500$"
SIZE, RED = {"size": {"type": "integer"}}, {"colour": {"type": "string", "default": "red"}}


class Things:
    """A custom kind of the test's own, with one object, `a`."""

    def __init__(self, api):
        self.api = api
        self.kind = Kind(f"x{uuid.uuid4().hex[:8]}.example.com/v1", "Thing")
        self.crd = crd(self.kind)
        self._set(SIZE)
        api.install(self.crd)
        api.create(self.kind, "a", spec={"size": 1})

    def _set(self, fields):
        schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
        self.crd["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}

    def change(self, fields, *, shows):
        self._set(fields)
        self.api.patch(CRD, self.crd["metadata"]["name"], {"spec": self.crd["spec"]})
        eventually(lambda: self.api.list(self.kind)[0]["spec"] == shows)


@pytest.fixture
def things(home):
    yield (made := Things(home))
    with suppress(NotFound):
        home.delete(CRD, made.crd["metadata"]["name"])


def observer(kind, **options):
    app, seen = App(), []

    @app.controller(kind, **options)
    def observe(ctx, key):
        seen.append((key.name, ctx.get(kind, key)["spec"]))

    return app, seen


def test_a_clients_watch_reports_what_a_new_default_has_changed(home, things):
    with Client(home.server.kubeconfig) as client:
        events = client.watch(things.kind, timeout=30)
        assert [next(events)[0] for _ in range(2)] == ["ADDED", "SYNCED"]
        things.change(SIZE | RED, shows={"size": 1, "colour": "red"})
        happening, obj = next(events)
    assert (happening, obj and obj["spec"]) == ("MODIFIED", {"size": 1, "colour": "red"})


def test_a_default_that_is_added_changed_and_pruned_reaches_just_the_keys_that_it_changes(start_rig, things):
    app, seen = observer(things.kind, generation_only=True)
    by_colour = app.index(things.kind)(lambda obj: obj["spec"].get("colour"))
    found = []

    @app.controller(singleton="fleet", reads=[things.kind])
    def reds(ctx, key):
        found.append([obj["metadata"]["name"] for obj in ctx.list(things.kind, index=(by_colour, "red"))])

    rig = start_rig(app)
    rig.settle()
    things.change(SIZE | RED, shows={"size": 1, "colour": "red"})
    rig.settle()
    things.api.create(things.kind, "b", spec={"colour": "green"})
    rig.settle()
    things.change(
        SIZE | {"colour": {"type": "string", "default": "blue"}}, shows={"size": 1, "colour": "blue"}
    )
    rig.settle()
    things.change({"colour": {"type": "string"}}, shows={})
    rig.settle()
    assert seen == [
        ("a", {"size": 1}),
        ("a", {"size": 1, "colour": "red"}),
        ("b", {"colour": "green"}),
        ("a", {"size": 1, "colour": "blue"}),
        ("a", {}),
    ]
    assert found == [[], ["a"], []]


def test_a_default_that_is_added_while_no_watcher_runs_is_seen(start_rig, things):
    app, seen = observer(things.kind)
    rig = start_rig(app)
    rig.settle()
    rig.stop_watcher()
    things.change(SIZE | RED, shows={"size": 1, "colour": "red"})
    rig.start_watcher()
    rig.run_until(lambda: seen[-1] == ("a", {"size": 1, "colour": "red"}))


@pytest.mark.parametrize("restart", [False, True], ids=["one watcher", "the next watcher"])
def test_an_edit_in_the_last_moment_of_the_old_watch_hides_no_new_default(start_rig, things, restart):
    app, seen = observer(things.kind)
    rig = start_rig(app)
    rig.settle()
    things.change(SIZE | RED, shows={"size": 1, "colour": "red"})
    things.api.create(things.kind, "late", spec={})  # The server would accept a watch from this version.
    rig.run_until(lambda: "late" in dict(seen))
    if restart:
        rig.stop_watcher()
        rig.start_watcher()
    rig.run_until(lambda: dict(seen)["a"] == {"size": 1, "colour": "red"})


def test_a_worker_forgets_the_sensitive_bodies_of_the_old_schema(start_rig, things, installation):
    app, seen = observer(Kind(things.kind.api_version, "Thing", sensitive=True))
    rig = start_rig(app)
    rig.settle()
    things.change(
        SIZE | {"pin": {"type": "string", "default": "hunter22"}}, shows={"size": 1, "pin": "hunter22"}
    )
    rig.run_until(lambda: seen[-1] == ("a", {"size": 1, "pin": "hunter22"}))
    assert "hunter22" not in installation.redis_dump()


@pytest.fixture
def proxy(servers, installation):
    with FaultProxy(servers["edge1"]) as started:
        started.register(installation)
        yield started


def show_differently(proxy, pattern, old, new):
    proxy.spoil(pattern, faults.rewriting(lambda lines: (line.replace(old, new) for line in lines)), ALWAYS)


@pytest.mark.system
def test_an_upgraded_server_is_listed_again_though_its_watch_could_go_on(start_rig, installation, proxy):
    maps, app, seen = Kind("v1", "ConfigMap", namespaces=[installation.namespace]), App(), []
    app.controller(maps, name="c")(lambda ctx, key: seen.append(ctx.get(maps, key)["data"]))
    installation["edge1"].create(CONFIG_MAP, "changes", data={"mode": "old"})
    installation["edge1"].create(CONFIG_MAP, "stays", data={"other": "thing"})
    rig = start_rig(app, watch_timeout=2)
    installation.wait_ready("edge1")
    rig.settle()
    show_differently(proxy, "/configmaps", b'"mode":"old"', b'"mode":"new"')
    proxy.spoil("/version", reply({"gitVersion": "v1.99.0"}), ALWAYS)
    lists = len(proxy.requests(LIST))
    rig.run_until(lambda: len(seen) > 2)
    watches = len(proxy.requests("/configmaps.*watch"))
    eventually(lambda: len(proxy.requests("/configmaps.*watch")) > watches + 1)
    assert len(proxy.requests(LIST)) <= lists + 1
    rig.settle()
    assert seen[2:] == [{"mode": "new"}]


def test_a_live_read_that_disagrees_mends_the_cache_of_every_object(start_rig, installation, proxy):
    """As when a conversion webhook's code changes, of which a server gives no sign."""
    widgets = Kind(WIDGET.api_version, WIDGET.kind, namespaces=[installation.namespace])
    app, seen = observer(widgets)
    app.controller(singleton="cluster", name="live", reads=[widgets])(
        lambda ctx, key: ctx.get(widgets, "a", namespace=installation.namespace, live=True) and None
    )
    for name in "ab":
        installation["edge1"].widget(name)
    rig = start_rig(app, watch_timeout=2)
    installation.wait_ready("edge1")
    rig.settle()
    show_differently(proxy, "/widgets", b'"size":1', b'"size":7')
    rig.run(WorkItem("live", Key("edge1", "", "live")))
    rig.run_until(lambda: dict(seen) == {"a": {"size": 7}, "b": {"size": 7}})


@pytest.fixture
def bench(redis_url):
    return Bench(redis_url)


def sized(size):
    return widget("a", 1) | {"spec": {"size": size}}


def test_another_order_of_fields_is_no_change_and_another_type_is(bench):
    bench.list(5, sized(1))
    bench.drain()
    bench.write(dict(reversed(sized(1).items())))
    bench.list(6, dict(reversed(sized(1).items())))
    assert bench.drain() == []
    bench.list(7, sized(True))
    assert bench.drain() == ["c:a"]


def test_a_server_that_never_answers_alike_wakes_a_key_once(bench):
    bench.list(5, sized(1))
    bench.drain()
    woken = [(bench.write(sized(size)), bench.drain())[1] for size in (2, 3, 4)]
    assert woken == [["c:a"], [], []]
