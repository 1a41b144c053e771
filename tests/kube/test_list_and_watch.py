"""Lists and watches against a real API server."""

import asyncio
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import replace

import pytest
from support.installation import eventually
from support.kube.cluster import (
    CONFIG_MAP,
    SECRET,
    access_to,
    installed,
    manifest,
    names,
    new_kind,
    own_namespace,
    streaming,
)
from support.proxy import Proxy

from wireloom.kube.client import KubeClient
from wireloom.kube.stream import Query
from wireloom.model.errors import Expired, Forbidden, NotServed, Unreachable


@pytest.fixture(scope="module")
def client(servers):
    with KubeClient(access_to(servers["edge2"])) as client:
        yield client


@pytest.fixture(scope="module")
def gadget(client):
    with installed(client, new_kind()) as kind:
        yield kind


@pytest.fixture(params=["built-in", "custom"])
def kind(request, gadget):
    return CONFIG_MAP if request.param == "built-in" else gadget


@pytest.fixture
def namespace(client):
    with own_namespace(client) as name:
        yield name


def create(client, kind, namespace, name, **labels):
    obj = manifest(kind, namespace, name, {"labels": labels}, data={"a": "YQ=="})
    return client.apply(obj, manager="t")[0]  # the server delays a POST of a kind that is new


async def take(count, watch):
    """That many changes, or fewer if the watch ends first."""
    events = []
    async with aclosing(watch):
        async for batch in watch:
            events += [event for event in batch if event.type != "BOOKMARK"]
            if len(events) >= count:
                break
    return events


def test_pages_show_one_moment(client, kind, namespace, monkeypatch):
    monkeypatch.setattr("wireloom.kube.stream.PAGE_SIZE", 2)
    created = [create(client, kind, namespace, name) for name in "abcde"]

    async def use(stream):
        pages = stream.pages(Query(await stream.resource(kind), namespace))
        first = await anext(pages)
        client.delete(kind, namespace, "e")
        return [first] + [page async for page in pages]

    pages = streaming(client.access, use)
    assert [page.items for page in pages] == [created[:2], created[2:4], created[4:]]
    assert len({page.version for page in pages}) == 1


def test_watch_from_an_empty_lists_version_sees_each_later_change(client, kind, namespace):
    async def use(stream):
        query = Query(await stream.resource(kind), namespace)
        [page] = [page async for page in stream.pages(query)]
        assert page.items == []
        created = create(client, kind, namespace, "a")
        watch = stream.watch(query, page.version)
        assert await anext(watch) == []
        patched = client.patch(kind, namespace, "a", {"data": {"a": "x" * 500_000}}, manager="t")
        client.delete(kind, namespace, "a")
        events = await take(3, watch)
        assert [event.type for event in events] == ["ADDED", "MODIFIED", "DELETED"]
        assert [event.object for event in events[:2]] == [created, patched]

    streaming(client.access, use)


def test_selectors_narrow_lists_and_watches(client, namespace):
    for name, colour in (("a", "red"), ("b", "red"), ("c", "blue")):
        create(client, CONFIG_MAP, namespace, name, colour=colour)

    async def use(stream):
        query = Query(await stream.resource(CONFIG_MAP), namespace, "colour in (red)", "metadata.name!=a")
        [page] = [page async for page in stream.pages(query)]
        for name in "acb":
            client.patch(CONFIG_MAP, namespace, name, {"metadata": {"labels": None}}, manager="t")
        return page, await take(1, stream.watch(query, page.version))

    page, [event] = streaming(client.access, use)
    assert names(page.items) == ["b"]
    assert (event.type, event.object["metadata"]["name"]) == ("DELETED", "b")


@pytest.mark.parametrize("custom", [False, True])
def test_metadata_only_leaves_the_body_out_and_keeps_the_kind(client, namespace, gadget, custom):
    kind = gadget if custom else SECRET
    listed = create(client, kind, namespace, "a")

    async def use(stream):
        query = Query(await stream.resource(kind), namespace, metadata_only=True)
        [page] = [page async for page in stream.pages(query)]
        watched = create(client, kind, namespace, "b")
        [event] = await take(1, stream.watch(query, page.version))
        kept = ("apiVersion", "kind", "metadata")
        assert [*page.items, event.object] == [
            {name: obj[name] for name in kept} for obj in (listed, watched)
        ]

    streaming(client.access, use)


def test_quiet_watch_ends_without_an_error(client, namespace):
    async def use(stream):
        query = Query(await stream.resource(CONFIG_MAP), namespace)
        with suppress(Unreachable):  # the server has stalled for a second
            return await take(1, stream.watch(query, await stream.current_version(query)))

    eventually(lambda: streaming(client.access, use, watch_timeout=1) == [])


def test_version_older_than_the_history_is_expired(client, gadget):
    async def use(stream):
        await take(1, stream.watch(Query(await stream.resource(gadget)), "1"))

    with pytest.raises(Expired, match="too old"):
        streaming(client.access, use)


def test_silent_connection_is_noticed_and_resuming_loses_nothing(servers, client, namespace):
    async def use(stream):
        query = Query(await stream.resource(CONFIG_MAP), namespace)
        version = await stream.current_version(query)
        watch = stream.watch(query, version)
        await anext(watch)
        proxy.freeze()
        missed = create(client, CONFIG_MAP, namespace, "a")
        with pytest.raises(Unreachable, match="timed out"):
            await asyncio.wait_for(anext(watch), 6)
        proxy.thaw()
        assert [event.object for event in await take(1, stream.watch(query, version))] == [missed]

    with Proxy(servers["edge2"].port) as proxy:
        streaming(replace(client.access, server=f"https://127.0.0.1:{proxy.port}"), use, watch_timeout=1)


def test_one_client_holds_over_a_hundred_watches(client, namespace):
    async def use(stream):
        query = Query(await stream.resource(CONFIG_MAP), namespace)
        version = await stream.current_version(query)
        async with AsyncExitStack() as stack:
            watches = [await stack.enter_async_context(aclosing(stream.watch(query, version))) for _ in many]
            await asyncio.gather(*map(anext, watches))
            create(client, CONFIG_MAP, namespace, "a")
            return await asyncio.gather(*(take(1, watch) for watch in watches))

    many = range(110)
    assert [len(events) for events in streaming(client.access, use)] == [1 for _ in many]


def test_forbidden_and_unserved_kinds_are_told_apart(servers, client):
    async def refused(stream, query, error):
        for call in (
            stream.current_version(query),
            anext(stream.pages(query)),
            anext(stream.watch(query, "")),
        ):
            with pytest.raises(error):
                await call

    async def unserved(stream):
        with pytest.raises(NotServed):
            await stream.resource(new_kind())
        await refused(stream, Query(replace(resource, plural="nothings")), NotServed)

    resource = client.resource(CONFIG_MAP)
    streaming(client.access, unserved)
    streaming(access_to(servers["edge2"], "limited"), lambda s: refused(s, Query(resource), Forbidden))
