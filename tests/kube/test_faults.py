"""Both clients against replies that a real API server cannot be made to give."""

import asyncio
import gzip
import json
import time
from contextlib import aclosing
from email.utils import formatdate
from urllib.parse import parse_qsl, urlsplit

import pytest
from support.kube.cluster import BOTH_CLIENTS, CONFIG_MAP, manifest, names, streaming
from support.kube.mock import MockServer, chunks, event, hang_up, page, reply, silence, status, trickle

from wireloom.kube.auth.access import Access
from wireloom.kube.client import KubeClient
from wireloom.kube.http.lines import LineBuffer
from wireloom.kube.http.retries import RetryPolicy
from wireloom.kube.resources import ApiResource
from wireloom.kube.stream import Query
from wireloom.model.errors import ApiError, Expired, Unreachable

RESOURCE = ApiResource("v1", "ConfigMap", "configmaps", namespaced=True, has_status=False)
QUERY = Query(RESOURCE)
on_both_clients = pytest.mark.parametrize("version", BOTH_CLIENTS)


def watch(mock, into=None, query=QUERY):
    events = [] if into is None else into

    async def use(stream):
        async for batch in stream.watch(query, "5"):
            events.extend(event.object for event in batch)

    streaming(mock.access, use, watch_timeout=60)
    return events


def streamed_list(mock):
    async def use(stream):
        return [item async for page in stream.pages(QUERY) for item in page.items]

    return streaming(mock.access, use)


def blocking_list(mock):
    with KubeClient(mock.access) as client:
        return client.list(CONFIG_MAP)


def write(mock, **options):
    with KubeClient(mock.access) as client:
        return [client.create(manifest(CONFIG_MAP, "ns", "a"), manager="test", **options)]


@pytest.mark.parametrize(
    ("call", "answer"),
    [
        (streamed_list, page("a")),
        (watch, chunks([event("ADDED", "a")])),
        (write, reply({"metadata": {"name": "a"}})),
    ],
)
def test_429_is_retried_no_sooner_than_asked(call, answer):
    with MockServer(status(429, "TooManyRequests", {"Retry-After": "1"}), answer) as mock:
        assert names(call(mock)) == ["a"]
    assert mock.seen[1].at - mock.seen[0].at >= 1


@on_both_clients
def test_429_that_outlasts_the_deadline_is_raised_at_once(version):
    throttled = status(429, "TooManyRequests", {"Retry-After": "600"})
    with MockServer(throttled) as mock, pytest.raises(ApiError) as caught:
        version(mock.access)
    assert (caught.value.code, len(mock.seen)) == (429, 1)


def test_retry_after_may_be_a_date_or_nonsense():
    def delays(header):
        policy = RetryPolicy(None, lambda: True)
        return [policy.after(429, header, None).delay for _ in range(1000)]

    assert 58 < delays(formatdate(time.time() + 60))[0] < 61
    for header in (None, "", "soon", "-1"):
        first, *_, last = delays(header)
        assert 0 < first < last <= 5


def test_after_a_410_on_page_two_a_list_starts_over_in_one_piece():
    with MockServer(page("gone", token="t+/="), status(410, "Expired"), page("a", "b")) as mock:
        assert names(blocking_list(mock)) == ["a", "b"]
    assert "?" not in mock.seen[2].path
    assert "continue=t%2B%2F%3D" in mock.seen[1].path


@pytest.mark.parametrize("call", [blocking_list, streamed_list])
def test_empty_page_does_not_end_a_list(call):
    with MockServer(page(token="more"), page("a")) as mock:
        assert names(call(mock)) == ["a"]


@pytest.mark.parametrize("call", [blocking_list, streamed_list])
@pytest.mark.parametrize("body", [{"message": "log in first"}, b"<html>", b"", []])
def test_answer_that_is_no_list_is_not_taken_for_an_empty_one(call, body):
    with MockServer(reply(body)) as mock, pytest.raises(Unreachable):
        call(mock)


def test_leaving_a_list_early_leaves_no_task_behind():
    async def use(stream):
        async with aclosing(stream.pages(QUERY)) as pages:
            await anext(pages)
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            assert not (await asyncio.wait(others, timeout=5))[1]

    with MockServer(page("a", token="more"), silence) as mock:
        streaming(mock.access, use)


def test_watch_asks_for_bookmarks_and_passes_them_on():
    # Scripted, because a real server sends them only when it chooses to.
    bookmark = b'{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"9"}}}\n'

    async def use(stream):
        return [event async for batch in stream.watch(QUERY, "5") for event in batch]

    with MockServer(chunks([bookmark])) as mock:
        [seen] = streaming(mock.access, use, watch_timeout=100)
    assert (seen.type, seen.object["metadata"]) == ("BOOKMARK", {"resourceVersion": "9"})
    asked = dict(parse_qsl(urlsplit(mock.seen[0].path).query))
    assert 90 <= int(asked.pop("timeoutSeconds")) <= 100
    assert asked == {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": "5"}


def test_watch_refused_with_410_is_expired():
    with MockServer(status(410, "Gone")) as mock, pytest.raises(Expired):
        watch(mock)


@pytest.mark.parametrize(
    ("line", "error"),
    [
        (b'{"type":"ERROR","object":{"kind":"Status","code":410,"reason":"Expired"}}\n', Expired),
        (b'{"type":"ERROR","object":{"kind":"Status","code":500}}\n', ApiError),
        (b'{"type":"ADDED","object":null}\n', Unreachable),
        (b"<html>\n", Unreachable),
    ],
)
def test_events_before_a_failure_are_delivered_and_none_after(line, error):
    seen = []
    with MockServer(chunks([event("ADDED", "a") + line + event("ADDED", "b")])) as mock, pytest.raises(error):
        watch(mock, seen)
    assert names(seen) == ["a"]


def test_lines_may_be_cut_anywhere():
    data = "é1\n\n \nsecond\nthird\nunfinished".encode()
    for size in range(1, len(data) + 1):
        buffer = LineBuffer()
        lines = [line for at in range(0, len(data), size) for line in buffer.feed(data[at : at + size])]
        assert lines == ["é1".encode(), b"second", b"third"]


@pytest.mark.parametrize("ending", [None, hang_up])
def test_split_lines_are_joined_and_a_truncated_last_one_is_dropped(ending):
    data = event("ADDED", "é") + event("MODIFIED", "b") + event("DELETED", "c")[:-9]
    with MockServer(chunks([data[at : at + 1] for at in range(len(data))], then=ending)) as mock:
        assert names(watch(mock)) == ["é", "b"]


def test_burst_of_events_arrives_whole_and_in_order():
    expected = [str(number) for number in range(1300)]
    with MockServer(chunks([b"".join(event("ADDED", name) for name in expected)])) as mock:
        assert names(watch(mock)) == expected


def test_endless_line_fails_the_watch(monkeypatch):
    monkeypatch.setattr("wireloom.kube.http.lines.LARGEST_OBJECT", 100)
    with (
        MockServer(chunks([b"x" * 200], then=silence)) as mock,
        pytest.raises(Unreachable, match="more than 100 bytes"),
    ):
        watch(mock)


def test_metadata_only_is_asked_for_and_holds_if_the_server_ignores_it():
    with MockServer(chunks([event("ADDED", "a")])) as mock:
        [obj] = watch(mock, query=Query(RESOURCE, metadata_only=True))
    assert "as=PartialObjectMetadata;" in mock.seen[0].headers["Accept"]
    assert "data" not in obj


@pytest.mark.parametrize("answer", [silence, trickle])
def test_deadline_ends_a_call_that_is_never_answered_in_full(answer, monkeypatch):
    monkeypatch.setattr("wireloom.kube.stream.PAGE_TIMEOUT", 0.2)
    with MockServer(page(), answer, answer) as mock:
        blocking_list(mock)  # the first call of a process spends its time on imports
        for call in (lambda: write(mock, timeout=0.2), lambda: streamed_list(mock)):
            start = time.monotonic()
            with pytest.raises(Unreachable, match="timed out"):
                call()
            assert time.monotonic() - start < 3


def test_broken_read_is_sent_again_and_a_broken_write_is_not():
    with MockServer(hang_up, page("a"), hang_up, reply({})) as mock:
        assert names(blocking_list(mock)) == ["a"]
        with pytest.raises(Unreachable):
            write(mock)
    assert [request.method for request in mock.seen] == ["GET", "GET", "POST"]


def test_log_that_is_cut_short_is_an_error(monkeypatch):
    monkeypatch.setattr(KubeClient, "resource", lambda *_, **__: RESOURCE)
    cut = chunks([b"half"], then=hang_up)
    with MockServer(chunks([b"a\n", b"\xff"]), cut, cut) as mock, KubeClient(mock.access) as client:
        assert client.log("ns", "pod") == "a\n\ufffd"
        with pytest.raises(Unreachable):
            client.log("ns", "pod")


@on_both_clients
def test_redirect_is_not_followed(version):
    with MockServer(reply({})) as other, MockServer(reply(b"", 307, {"Location": other.url})) as mock:
        with pytest.raises(ApiError, match="redirects are not followed"):
            version(mock.access)
        assert other.seen == []


@on_both_clients
def test_gateway_error_keeps_its_code_and_not_its_page(version):
    with MockServer(reply(b"<html>", 502)) as mock, pytest.raises(ApiError, match=r"BadGateway \(502\)$"):
        version(mock.access)


@on_both_clients
def test_large_compressed_answer_is_read_whole(version):
    body = {"text": "x" * 5_000_000}
    with MockServer(
        reply(gzip.compress(json.dumps(body).encode()), 200, {"Content-Encoding": "gzip"})
    ) as mock:
        assert version(mock.access) == body


@on_both_clients
def test_server_may_live_under_a_path(version):
    with MockServer(reply({})) as mock:
        version(Access(f"{mock.url}/k8s/clusters/c-1"))
    assert mock.seen[0].path == "/k8s/clusters/c-1/version"


def test_slow_server_that_still_takes_connections_is_waited_for(monkeypatch):
    monkeypatch.setattr("wireloom.kube.http.http1._PROBE_AFTER", 0.02)

    def slowly(handler):
        time.sleep(0.2)
        reply({"metadata": {"name": "a"}})(handler)

    with MockServer(slowly) as mock:
        assert names(write(mock)) == ["a"]
    assert len(mock.seen) == 1
