"""Client.watch, on a real API server and through a relay that can fail."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, contextmanager
from dataclasses import replace

import pytest
import yaml
from support.api import CONFIG_MAP, GADGET, NAMESPACE, WIDGET, Api
from support.installation import eventually
from support.kube.cluster import CRD, installed, new_kind, streaming, unique
from support.kube.configs import kubeconfig
from support.kube.mock import MockServer, chunks, event, page, reply, status
from support.proxy import Proxy

from wireloom import Client, Forbidden, InvalidObject, Model, Resource, Unreachable
from wireloom.kube.stream import Query
from wireloom.model.errors import Expired, NotServed, UsageError

SYNCED, IDLE = ("SYNCED", None), ("IDLE", None)


class SmallSpec(Model):
    size: int


class Small(Resource, api_version="example.com/v1", kind="Gadget", scope="Cluster"):
    spec: SmallSpec


@pytest.fixture
def api(servers_with_crds):
    api = Api(servers_with_crds["edge1"], unique())
    api.create(NAMESPACE, api.namespace)
    yield api
    api.clean()


@pytest.fixture
def proxy(api):
    with Proxy(api.server.port) as proxy:
        yield proxy


@pytest.fixture
def connect(api, proxy, tmp_path):
    def connect(user="admin", **options):
        config = yaml.safe_load(api.server.kubeconfig_for(user))
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{proxy.port}"
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
        return Client(tmp_path / "kubeconfig", **options)

    return connect


@pytest.fixture
def client(connect):
    with connect() as client:
        yield client


def take(watch, count):
    return [(what, obj and obj["metadata"]["name"]) for what, obj in (next(watch) for _ in range(count))]


def test_what_exists_comes_first_and_then_the_changes(api, client):
    api.widget("old")
    watch = client.watch(WIDGET, namespace=api.namespace)
    assert take(watch, 2) == [("ADDED", "old"), SYNCED]
    api.widget("new")
    api.patch(WIDGET, "old", {"spec": {"size": 2}})
    api.delete(WIDGET, "new")
    assert take(watch, 3) == [("ADDED", "new"), ("MODIFIED", "old"), ("DELETED", "new")]


def test_quiet_gives_ticks_and_the_watch_goes_on(api, client):
    watch = client.watch(WIDGET, namespace=api.namespace, timeout=0.05)
    assert take(watch, 3) == [SYNCED, IDLE, IDLE]
    api.widget("late")
    assert next(what for what, _ in watch if what != "IDLE") == "ADDED"


def test_the_kind_s_narrowing_and_the_labels_both_hold(api, client):
    other, outside = (api.create(NAMESPACE, unique())["metadata"]["name"] for _ in range(2))
    both = {"a": "1", "b": "1"}
    for name, namespace, labels in [
        ("here", api.namespace, both),
        ("no-a", api.namespace, {"b": "1"}),
        ("no-b", api.namespace, {"a": "1"}),
        ("by-field", api.namespace, both),
        ("outside", outside, both),
    ]:
        api.create(CONFIG_MAP, name, namespace=namespace, metadata={"labels": labels})
    kind = replace(
        CONFIG_MAP, namespaces=[api.namespace, other], labels="a", fields="metadata.name!=by-field"
    )
    watch = client.watch(kind, labels={"b": "1"})
    assert take(watch, 2) == [("ADDED", "here"), SYNCED]
    api.create(CONFIG_MAP, "there", namespace=other, metadata={"labels": both})
    assert take(watch, 1) == [("ADDED", "there")]
    api.patch(CONFIG_MAP, "here", {"metadata": {"labels": {"a": None}}})
    assert take(watch, 1) == [("DELETED", "here")]
    with pytest.raises(UsageError, match="narrowed to other namespaces"):
        next(client.watch(kind, namespace=outside))


def test_an_invalid_object_ends_the_watch_unless_it_is_set_aside(api, client):
    name, labels, invalid = unique(), {"of": api.namespace}, {}
    api.create(GADGET, name, metadata={"labels": labels}, spec={"size": "huge"})
    with pytest.raises(InvalidObject, match=name):
        next(client.watch(Small, labels=labels))

    watch = client.watch(Small, labels=labels, set_aside=invalid)
    assert (next(watch), [key.name for key in invalid]) == (SYNCED, [name])
    for size in (1, 2, "huge"):
        api.patch(GADGET, name, {"spec": {"size": size}})
    api.delete(GADGET, name)
    seen = [(what, obj and obj.spec.size, len(invalid)) for what, obj in (next(watch) for _ in range(4))]
    assert seen == [("ADDED", 1, 0), ("MODIFIED", 2, 0), ("INVALID", None, 1), ("DELETED", 2, 0)]


def test_a_disconnect_loses_and_repeats_nothing(api, client, proxy):
    api.widget("one")
    watch = client.watch(WIDGET, namespace=api.namespace)
    take(watch, 2)
    proxy.freeze()
    proxy.drop()
    api.patch(WIDGET, "one", {"spec": {"size": 2}})
    api.delete(WIDGET, "one")
    proxy.thaw()
    assert take(watch, 2) == [("MODIFIED", "one"), ("DELETED", "one")]


def test_a_silent_connection_is_replaced(api, connect, proxy):
    with connect(timeout=4) as client:
        watch = client.watch(WIDGET, namespace=api.namespace)
        assert next(watch) == SYNCED
        proxy.freeze()
        before = proxy.accepted
        api.widget("unheard")
        eventually(lambda: proxy.accepted > before, "a new connection")
        proxy.thaw()
        assert take(watch, 1) == [("ADDED", "unheard")]


def test_lost_history_gives_the_differences(api, client, proxy):
    async def has_expired(stream):
        try:
            async with aclosing(stream.watch(Query(await stream.resource(kind)), version)) as batches:
                return not await asyncio.wait_for(anext(one async for one in batches if one), 5)
        except Expired:
            return True

    with installed(api.client, new_kind()) as kind:
        for name in ("changed", "gone", "replaced", "same"):
            version = api.create(kind, name)["metadata"]["resourceVersion"]
        watch = client.watch(kind)
        assert take(watch, 5)[-1] == SYNCED
        proxy.freeze()
        proxy.drop()
        for size in (1, 2):
            api.patch(kind, "changed", {"spec": {"size": size}})
        for name in ("gone", "replaced"):
            api.delete(kind, name)
        for name in ("new", "replaced"):
            api.create(kind, name)
        # The server starts a kind's history afresh when its CRD changes.
        api.patch(CRD, f"gadgets.{kind.group}", {"spec": {"names": {"categories": ["afresh"]}}})
        eventually(lambda: streaming(api.client.access, has_expired))
        proxy.thaw()
        assert take(watch, 5) == [
            ("DELETED", "gone"),
            ("DELETED", "replaced"),
            ("MODIFIED", "changed"),
            ("ADDED", "new"),
            ("ADDED", "replaced"),
        ]
        api.delete(kind, "same")
        assert take(watch, 1) == [("DELETED", "same")]


def test_leaving_the_loop_closes_the_connection(api, client, proxy):
    for what, _ in client.watch(WIDGET, namespace=api.namespace, timeout=0.05):
        if what == "IDLE":
            assert proxy.open_connections
            break
    eventually(lambda: not proxy.open_connections)
    assert not [thread for thread in threading.enumerate() if thread.name == "wireloom-stream"]


def test_closing_the_client_ends_a_loop_in_another_thread(api, client, proxy):
    watch = client.watch(WIDGET, namespace=api.namespace)
    assert next(watch) == SYNCED
    with ThreadPoolExecutor() as pool:
        rest = pool.submit(list, watch)
        eventually(lambda: watch.gi_running)
        client.close()
        assert rest.result(10) == []
    eventually(lambda: not proxy.open_connections)
    assert list(client.watch(WIDGET)) == []


def test_a_first_list_that_fails_raises(connect, client, proxy):
    with connect("limited") as limited, pytest.raises(Forbidden):
        next(limited.watch(WIDGET))
    with pytest.raises(NotServed):
        next(client.watch(new_kind()))
    proxy.freeze()
    with connect(timeout=0.2) as hasty, pytest.raises(Unreachable, match="timed out"):
        next(hasty.watch(WIDGET))


@contextmanager
def watching_mock(folder, *script, **options):
    with MockServer(*script) as mock:
        (folder / "kubeconfig").write_bytes(kubeconfig({"server": mock.url}, {"token": "t"}))
        with Client(folder / "kubeconfig", **options) as client:
            yield client.watch(CONFIG_MAP)


def test_a_refusal_is_raised_only_if_it_lasts(tmp_path):
    no = status(403, "Forbidden")
    script = [page(), no, page(), chunks([event("ADDED", "a")]), *[no] * 20]
    with watching_mock(tmp_path, *script, timeout=1) as watch:
        assert take(watch, 2) == [SYNCED, ("ADDED", "a")]
        with pytest.raises(Forbidden):
            next(watch)


def test_a_server_restored_from_a_backup_is_listed_again(tmp_path):
    earlier = reply({"metadata": {"resourceVersion": "3"}, "items": []})
    with watching_mock(tmp_path, page("a"), status(503, "Unavailable"), earlier, earlier) as watch:
        assert take(watch, 3) == [("ADDED", "a"), SYNCED, ("DELETED", "a")]


def test_importing_wireloom_does_not_load_the_streaming_library():
    check = "import sys, wireloom; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
