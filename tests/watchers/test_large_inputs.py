"""A real watcher and real runs beside a member that sends too much, or that has very large objects."""

from contextlib import closing

from support.api import CONFIG_MAP, WIDGET, manifest
from support.installation import eventually
from support.kube import floods
from support.kube.fault_proxy import ALWAYS, drop_lines
from support.kube.floods import MIB

from wireloom import App, Kind
from wireloom.store.cache.writer import CacheWriter

LIST = r"/widgets\?limit=500$"


def widget_state(installation):
    states = installation.store.caches.states("edge1")
    return next((state for state in states if state.kind.endswith("/Widget")), None)


def test_member_with_an_endless_list_is_reported_and_left_alone(
    installation, start_rig, proxy, home, monkeypatch
):
    monkeypatch.setattr("wireloom.kube.cooldowns.FIRST_COOLDOWN", 300)
    app, seen = App(), []

    @app.controller(Kind(WIDGET.api_version, WIDGET.kind, namespaces=[installation.namespace]))
    def observe(ctx, key):
        seen.append(key.name)

    proxy.spoil(LIST, floods.endless(floods.LIST_HEAD), ALWAYS)
    proxy.register(installation)
    rig = start_rig(app)
    eventually(lambda: (state := widget_state(installation)) and "more than 16 MiB" in state.error)
    home.widget("w")
    rig.run_until(lambda: seen == ["w"])
    assert len(proxy.requests(LIST)) == 1


def test_large_objects_reach_the_cache_a_few_at_a_time(installation, start_rig, home, monkeypatch):
    add_page, sizes = CacheWriter.add_page, []

    def measuring(writer, changes, **options):
        changes = list(changes)
        sizes.append(sum(len(change.body) for change in changes))
        add_page(writer, changes, **options)

    monkeypatch.setattr(CacheWriter, "add_page", measuring)
    for number in range(12):
        home.create(CONFIG_MAP, f"c{number}", data={"a": "x" * 1_000_000})
    app = App()

    @app.controller(Kind("v1", "ConfigMap", namespaces=[installation.namespace]))
    def observe(ctx, key):
        pass

    assert start_rig(app).ran() == sorted(f"c{number}" for number in range(12))
    assert max(sizes) < 2 * MIB


def test_write_whose_reply_is_refused_counts_as_one_that_may_have_landed(
    installation, start_rig, proxy, edge
):
    app, seen = App(), []
    maps = Kind("v1", "ConfigMap", namespaces=[installation.namespace])

    @app.controller(Kind(WIDGET.api_version, WIDGET.kind, namespaces=[installation.namespace]), owns=[maps])
    def make(ctx, key):
        seen.append(bool(ctx.get(maps, key)))
        if not seen[-1]:
            ctx.apply(manifest(CONFIG_MAP, key.name, key.namespace), owner=ctx.get(WIDGET, key))

    def lands_and_floods(handler):
        response, upstream = handler.ask_server()
        with closing(upstream):
            response.read()
        floods.endless(code=422)(handler)

    proxy.spoil(r"/configmaps\?.*watch=true", drop_lines, ALWAYS)  # So only a live read can find the child.
    proxy.spoil(r"(PATCH|POST) .*/configmaps", lands_and_floods)
    proxy.register(installation)
    rig = start_rig(app)
    installation.wait_ready("edge1")
    edge.widget("w")
    rig.run_until(lambda: len(seen) >= 2)
    assert seen[:2] == [False, True]
