"""A 5xx with Retry-After, and a list whose token expires, against scripted replies."""

import time
from email.utils import formatdate

import pytest
from support.kube.cluster import BOTH_CLIENTS, CONFIG_MAP, manifest, names, streaming
from support.kube.mock import MockServer, chunks, event, page, reply, silence, status

from wireloom.kube.client import KubeClient
from wireloom.kube.failures import pause_owed
from wireloom.kube.http import retries
from wireloom.kube.resources import PAGE_SIZE, ApiResource
from wireloom.kube.stream import Query
from wireloom.kube.watch import ListWatch
from wireloom.model.errors import ApiError, Expired

QUERY = Query(ApiResource("v1", "ConfigMap", "configmaps", namespaced=True, has_status=False))
EXPIRED = status(410, "Expired")
on_both_clients = pytest.mark.parametrize("version", BOTH_CLIENTS)


@pytest.fixture(autouse=True)
def _no_jitter(monkeypatch):
    monkeypatch.setattr(retries, "throttle_backoff", lambda _: 0)


def failure(code=503, retry_after="0"):
    return status(code, "Failure", {"Retry-After": retry_after} if retry_after else {})


def pages(mock):
    async def use(stream):
        return [one async for one in stream.pages(QUERY)]

    return streaming(mock.access, use)


@on_both_clients
def test_a_503_is_retried_no_sooner_than_asked(version):
    with MockServer(failure(503, "1"), reply({"major": "1"})) as mock:
        assert version(mock.access) == {"major": "1"}
    assert mock.seen[1].at - mock.seen[0].at >= 1


@on_both_clients
@pytest.mark.parametrize("code", [500, 502, 503, 504])
def test_any_5xx_with_retry_after_is_retried_ten_times(version, code):
    with MockServer(*[failure(code)] * 10, reply({}), *[failure(code)] * 12) as mock:
        assert version(mock.access) == {}
        with pytest.raises(ApiError) as caught:
            version(mock.access)
    assert (caught.value.code, len(mock.seen)) == (code, 22)


@on_both_clients
@pytest.mark.parametrize(("code", "retry_after"), [(503, None), (503, "soon"), (503, "600"), (403, "0")])
def test_another_refusal_is_raised_at_once(version, code, retry_after):
    with MockServer(failure(code, retry_after), reply({})) as mock, pytest.raises(ApiError) as caught:
        version(mock.access)
    assert (caught.value.code, len(mock.seen)) == (code, 1)


def test_retry_after_may_be_a_date():
    retry = retries.RetryPolicy(None, lambda: True).after(503, formatdate(time.time() + 60), None)
    assert 58 < retry.delay < 61


@on_both_clients
def test_429s_do_not_use_up_the_retries_of_a_5xx(version):
    with MockServer(*[failure(429), failure(503)] * 10, failure(429), reply({})) as mock:
        assert version(mock.access) == {}


def test_a_watch_is_opened_after_a_503():
    async def use(stream):
        return [one.object async for batch in stream.watch(QUERY, "5") for one in batch]

    with MockServer(failure(), chunks([event("ADDED", "a")])) as mock:
        assert names(streaming(mock.access, use)) == ["a"]


def test_a_watcher_owes_the_pause_that_outlasts_its_request():
    with MockServer(failure(503, "600")) as mock, pytest.raises(ApiError) as caught:
        pages(mock)
    assert pause_owed(caught.value) == 600


GENERATED = manifest(CONFIG_MAP, "ns", "") | {"metadata": {"namespace": "ns", "generateName": "a-"}}
WRITES = {
    "create": lambda api: api.create(manifest(CONFIG_MAP, "ns", "a"), manager="test"),
    "apply": lambda api: api.apply(manifest(CONFIG_MAP, "ns", "a"), manager="test"),
    "merge": lambda api: api.patch(CONFIG_MAP, "ns", "a", {"data": {}}, manager="test"),
    "delete": lambda api: api.delete(CONFIG_MAP, "ns", "a"),
    "generate": lambda api: api.create(GENERATED, manager="test"),
    "append": lambda api: api.patch(
        CONFIG_MAP,
        "ns",
        "a",
        [{"op": "add", "path": "/metadata/finalizers/-", "value": "a/b"}],
        manager="test",
    ),
}


@pytest.mark.parametrize("code", [503, 504])
@pytest.mark.parametrize("write", WRITES)
def test_a_write_is_repeated_unless_it_could_take_effect_twice(write, code):
    with MockServer(failure(code), reply({})) as mock, KubeClient(mock.access) as api:
        if code == 504 and write in ("generate", "append"):
            with pytest.raises(ApiError, match="504"):
                WRITES[write](api)
            assert len(mock.seen) == 1
        else:
            WRITES[write](api)
            assert len(mock.seen) == 2


def test_an_expired_list_starts_over_in_one_request_and_is_handed_out_in_pages():
    everything = [str(number) for number in range(PAGE_SIZE + 1)]
    with MockServer(page("gone", token="t+/="), EXPIRED, page(*everything)) as mock:
        found = pages(mock)
    assert [(one.starts_over, len(one.items)) for one in found] == [(False, 1), (True, PAGE_SIZE), (False, 1)]
    assert [item["metadata"]["name"] for one in found[1:] for item in one.items] == everything
    assert "continue=t%2B%2F%3D" in mock.seen[1].path
    assert "?" not in mock.seen[2].path


def test_a_list_that_starts_over_says_so_even_if_it_is_empty():
    with MockServer(page("gone", token="t"), EXPIRED, page()) as mock:
        assert [(one.starts_over, len(one.items)) for one in pages(mock)] == [(False, 1), (True, 0)]


@pytest.mark.parametrize("script", [[EXPIRED], [page("a", token="t"), EXPIRED, EXPIRED]])
def test_a_410_that_is_not_about_a_token_fails_the_list(script):
    with MockServer(*script) as mock, pytest.raises(Expired):
        pages(mock)
    assert len(mock.seen) == len(script)


def test_a_clients_watch_reports_only_the_list_that_was_finished():
    script = page("gone", "a", token="t"), EXPIRED, page("a", "b"), silence
    with MockServer(*script) as mock, KubeClient(mock.access) as api:
        watch = ListWatch(api, CONFIG_MAP, [""], "", 30)
        try:
            assert names(one.object for one in watch.take(30)) == ["a", "b"]
        finally:
            watch.stop()
