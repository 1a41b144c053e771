"""Both clients against a server that sends too much, and against one that honestly has a lot."""

import asyncio
import base64
import gzip
import hashlib
import re
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from aiohttp.http import WS_KEY
from support.kube import floods
from support.kube.cluster import BOTH_CLIENTS, CONFIG_MAP, manifest, names, streaming
from support.kube.floods import LIST_HEAD, MIB, endless, endless_raw
from support.kube.mock import MockServer, chunks, page, reply, silence

from wireloom.kube.client import KubeClient
from wireloom.kube.failures import pause_owed
from wireloom.kube.http import allowance
from wireloom.kube.http.read_budget import ReadBudget
from wireloom.kube.pods.commands import run_command
from wireloom.kube.pods.pod import Pod
from wireloom.kube.resources import ApiResource
from wireloom.kube.stream import Query, StreamClient
from wireloom.kube.watch import ListWatch
from wireloom.model.errors import ApiError, Unreachable, WireloomError

RESOURCE = ApiResource("v1", "ConfigMap", "configmaps", namespaced=True, has_status=False)
QUERY = Query(RESOURCE)
GZIP = {"Content-Encoding": "gzip"}
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


async def sizes_of_pages(stream, query=QUERY):
    return [len(one.items) async for one in stream.pages(query)]


async def sizes_of_batches(stream, query=QUERY):
    return [len(batch) async for batch in stream.watch(query, "0")]


def streamed_list(access):
    return streaming(access, sizes_of_pages)


def watch(access):
    return streaming(access, sizes_of_batches)


def current_version(access):
    return streaming(access, lambda stream: stream.current_version(QUERY))


def blocking_list(access):
    with KubeClient(access) as client:
        return client.list(CONFIG_MAP)


def list_and_watch(access):
    with KubeClient(access) as client:
        watching = ListWatch(client, CONFIG_MAP, [""], "", 30)
        try:
            return watching.take(30)
        finally:
            watching.stop()


def write(access):
    with KubeClient(access) as client:
        return client.create(manifest(CONFIG_MAP, "ns", "a"), manager="test")


LISTS = [blocking_list, streamed_list]
CALLS = [*BOTH_CLIENTS, *LISTS, current_version, watch, write]


@contextmanager
def memory_within(size):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < size
    finally:
        tracemalloc.stop()


def refused(call, answers, limit, error=Unreachable):
    """The number of requests that it took."""
    with MockServer(*answers) as mock, pytest.raises(error, match=limit):
        call(mock.access)
    return len(mock.seen)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("framing", floods.FRAMINGS)
def test_endless_body_is_refused_and_not_asked_for_again(call, framing):
    answer = endless(LIST_HEAD + b'{"a":"', framing=framing)
    assert refused(call, [answer], "more than 16 MiB, which is the limit") == 1


@pytest.mark.parametrize("call", CALLS)
def test_gzip_bomb_is_refused_by_its_inflated_size(call):
    answer = reply(floods.gzip_bomb(), 200, GZIP)
    with memory_within(40 * MIB):
        refused(call, [answer], "more than 16 MiB")


@pytest.mark.parametrize("call", CALLS)
def test_endless_error_is_refused_and_keeps_its_code(call):
    # Only Unreachable tells a run that its write may have landed, whatever the code.
    error = Unreachable if call is write else WireloomError
    refused(call, [endless(code=422)], r"\(422\).* more than (16 MiB|64 KiB)", error)


@pytest.mark.parametrize("call", [*BOTH_CLIENTS, write])
@pytest.mark.parametrize(
    "answer",
    [
        endless_raw(b"HTTP/1.1 200 OK\r\n", b"Warning: 299 - more\r\n"),
        endless_raw(b"HTTP/1.1 200 OK\r\nA: ", b"long"),
        endless_raw(CHUNKED + b"2\r\n{}\r\n0\r\n", b"A: trailer\r\n"),
        endless_raw(CHUNKED + b"2\r\n{}\r\n0\r\nA: ", b"long"),
        endless_raw(b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
        endless(filler=gzip.compress(b"") * 100, headers=GZIP),
    ],
    ids=["headers", "header", "trailers", "trailer", "interim", "empty gzip"],
)
def test_what_is_endless_outside_the_body_is_refused(call, answer):
    refused(call, [answer], "of more than .*, which is the limit")


def test_replies_that_nobody_asked_for_close_an_idle_connection():
    hung_up = threading.Event()

    def babble(handler):
        try:
            endless_raw(b"", b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")(handler)
        finally:
            hung_up.set()

    async def use(stream):
        assert await stream.version() == {}
        assert await asyncio.to_thread(hung_up.wait, 10)

    with MockServer(babble) as mock, memory_within(40 * MIB):
        streaming(mock.access, use)


def test_endless_websocket_message_is_refused():
    def answer(handler):
        key = handler.headers["Sec-WebSocket-Key"].encode() + WS_KEY
        accept = base64.b64encode(hashlib.sha1(key).digest()).decode()
        handler.begin(101, {"Upgrade": "websocket", "Connection": "upgrade", "Sec-WebSocket-Accept": accept})
        endless_raw(b"\x02\x01\x01", b"\x00\x7e\x10\x00" + b"x" * 4096)(handler)  # No fragment is the last.

    def execute(access):
        with KubeClient(access) as api:
            run_command(api, Pod("ns", "pod", ""), ["ls"], container="", stdin=b"", timeout=30, limit=30)

    refused(execute, [answer], "a message of more than 4 MiB", ApiError)
    refused(execute, [endless(code=403)], "an error of more than 64 KiB", ApiError)


def test_endless_blank_lines_fail_a_watch():
    refused(watch, [endless(filler=b" " * 1000 + b"\n")], "more than 16 MiB")


@pytest.mark.parametrize("call", CALLS)
def test_json_that_is_huge_once_parsed_is_not_parsed(call):
    answer = reply(LIST_HEAD + b'{"a":[' + b"{}," * 1_000_000 + b"{}]}]}\n")
    with memory_within(40 * MIB):
        refused(call, [answer], "more than 1,000,000 keys and values")


@pytest.mark.parametrize("call", LISTS)
def test_many_dense_objects_and_punctuation_in_strings_are_not_refused(call):
    dense = b'{"metadata":{},"a":[' + b"0," * 400_000 + b"0]}"
    text = b'{"metadata":{},"a":"' + b",:" * 600_000 + b'"}'
    with MockServer(reply(LIST_HEAD + b",".join([dense] * 3 + [text]) + b"]}")) as mock:
        assert call(mock.access)


@pytest.mark.parametrize("call", BOTH_CLIENTS)
def test_junk_is_refused_in_linear_time(call):
    refused(call, [reply(b'"' + b'\\"' * 500_000)], "did not answer in JSON")


@pytest.mark.parametrize("call", LISTS)
def test_list_that_repeats_an_object_is_refused(call):
    answer = endless(LIST_HEAD, (floods.config_map(1) + b"," + floods.config_map(2) + b",") * 100)
    refused(call, [answer], "more than 16 objects with one name")


@pytest.mark.parametrize("call", LISTS)
def test_list_that_repeats_a_token_is_refused(call):
    answers = [page(f"n{number}", token=token) for number, token in enumerate("ababab")]
    assert refused(call, answers, "repeats a continue token") == 3


@pytest.mark.parametrize("call", LISTS)
def test_endless_empty_pages_are_refused(call, monkeypatch):
    monkeypatch.setattr("wireloom.kube.lists.guard._MOST_SHORT_PAGES", 20)
    answers = [page(token=str(number)) for number in range(30)]
    assert refused(call, answers, "more than 20 nearly empty pages") == 21


@pytest.mark.parametrize("call", LISTS)
@pytest.mark.parametrize(
    ("limit", "value", "heeds_limit", "message"),
    [
        ("MOST_OBJECTS", 1000, True, "a list of more than 1,000 objects"),
        ("MOST_UNPAGED_OBJECTS", 1000, False, "a page of more than 1,000 objects"),
        ("LONGEST_LIST", MIB, True, "a list of more than 1 MiB"),
    ],
)
def test_list_of_ever_new_objects_is_refused(call, limit, value, heeds_limit, message, monkeypatch):
    monkeypatch.setattr(f"wireloom.kube.lists.guard.{limit}", value)
    refused(call, [floods.listing([1000] * 10**6, heeds_limit=heeds_limit)] * 5, message)


@pytest.mark.parametrize("call", [blocking_list, list_and_watch])
def test_gathered_list_is_refused_before_it_takes_the_memory_of_its_limit(call, monkeypatch):
    monkeypatch.setattr("wireloom.kube.lists.gathering.LONGEST_GATHERED", 128 * MIB)
    with memory_within(64 * MIB):
        refused(call, [floods.listing([MIB] * 1000)], "more than 128 MiB.*narrow it", ApiError)
    assert allowance.is_plentiful()


def test_long_gathered_list_is_whole_and_in_order():
    sizes = [MIB] * 40 + [10] * 700
    with MockServer(*[floods.listing(sizes, heeds_limit=True)] * 2) as mock:
        found = blocking_list(mock.access)
    assert names(found) == [f"c{number}" for number in range(len(sizes))]
    assert [(obj["kind"], len(obj["data"]["a"])) for obj in found] == [("ConfigMap", size) for size in sizes]


def test_threads_share_one_allowance(monkeypatch):
    monkeypatch.setattr("wireloom.kube.http.allowance.SHARED_ALLOWANCE", 8 * MIB)
    with MockServer(*[endless()] * 8) as mock, ThreadPoolExecutor(8) as pool, memory_within(16 * MIB):
        for outcome in [pool.submit(write, mock.access) for _ in range(8)]:
            with pytest.raises(Unreachable, match="8 MiB, which is the limit for a process"):
                outcome.result()
    assert allowance.is_plentiful()


def test_endless_log_is_refused_and_does_not_count_as_an_outage(monkeypatch):
    monkeypatch.setattr(KubeClient, "resource", lambda *_, **__: RESOURCE)

    def log(access):
        with KubeClient(access) as client:
            client.log("ns", "pod")

    refused(log, [endless()], "more than 64 MiB.*tail_lines", ApiError)


def test_what_was_refused_is_not_asked_for_again_until_a_wait_that_doubles(monkeypatch):
    monkeypatch.setattr("wireloom.kube.cooldowns.FIRST_COOLDOWN", 100)

    async def owed(call):
        with pytest.raises(Unreachable, match="16 MiB") as caught:
            await call
        return pause_owed(caught.value)

    async def use(stream):
        assert 75 <= await owed(sizes_of_pages(stream)) <= 100
        await owed(sizes_of_pages(stream))
        await owed(sizes_of_batches(stream))
        assert len(mock.seen) == 1
        assert await sizes_of_pages(stream, Query(RESOURCE, "other")) == [1]
        later = SimpleNamespace(monotonic=lambda: time.monotonic() + 100)
        monkeypatch.setattr("wireloom.kube.cooldowns.time", later)
        assert 150 <= await owed(sizes_of_pages(stream)) <= 200

    with MockServer(endless(), page("a"), endless()) as mock:
        streaming(mock.access, use)


@pytest.mark.parametrize(
    ("read", "answer"), [(sizes_of_pages, floods.listing), (sizes_of_batches, floods.burst)]
)
def test_large_objects_come_in_small_batches_though_the_server_ignores_the_limit(read, answer):
    sizes = [MIB] * 30 + [10] * 2000 + [MIB] * 30
    with MockServer(answer(sizes)) as mock, memory_within(24 * MIB):
        counts = streaming(mock.access, read)
    assert sum(counts) == len(sizes)
    assert max(counts) <= 500


def test_pages_of_large_objects_are_asked_to_be_shorter():
    with MockServer(*[floods.listing([100_000] * 600, heeds_limit=True)] * 2) as mock:
        assert sum(streamed_list(mock.access)) == 600
    assert [re.search(r"limit=(\d+)", one.path)[1] for one in mock.seen] == ["500", "335"]


def test_version_is_found_after_more_objects_than_any_reply_may_have():
    with MockServer(floods.listing([MIB] * 20)) as mock:
        assert current_version(mock.access) == "20"


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr("wireloom.kube.http.read_budget.MOST_TEXT", MIB)


@pytest.mark.usefixtures("small_budget")
@pytest.mark.parametrize(
    ("read", "answer"), [(sizes_of_pages, floods.listing), (sizes_of_batches, floods.burst)]
)
def test_readers_that_together_outgrow_the_budget_all_finish(read, answer):
    async def use(stream):
        return await asyncio.gather(*(read(stream) for _ in range(5)))

    with MockServer(*[answer([2 * MIB] * 3)] * 5) as mock:
        assert [sum(counts) for counts in streaming(mock.access, use)] == [3] * 5


@pytest.mark.usefixtures("small_budget")
def test_endless_replies_at_once_take_little_more_memory_than_one():
    async def use(stream):
        lists = (sizes_of_pages(stream, Query(RESOURCE, f"n{number}")) for number in range(5))
        return await asyncio.gather(*lists, return_exceptions=True)

    with MockServer(*[endless()] * 5) as mock, memory_within(32 * MIB):
        assert all("16 MiB" in str(error) for error in streaming(mock.access, use))


@pytest.mark.usefixtures("small_budget")
def test_server_that_stops_inside_a_large_object_makes_way_for_others(monkeypatch):
    monkeypatch.setattr("wireloom.kube.http.download.PATIENCE", 0.5)

    async def use(stream):
        stuck = asyncio.create_task(sizes_of_batches(stream, Query(RESOURCE, "stuck")))
        while not (ReadBudget.of_running_loop().is_short or stuck.done()):
            await asyncio.sleep(0.001)
        assert await sizes_of_pages(stream) == [1]
        with pytest.raises(Unreachable, match="not the rest within"):
            await stuck

    with MockServer(chunks([b"x" * 2 * MIB], then=silence), page("a")) as mock:
        streaming(mock.access, use)


def test_servers_that_hold_all_the_memory_do_not_keep_another_waiting(monkeypatch):
    monkeypatch.setattr("wireloom.kube.http.read_budget.MOST_TEXT", 8 * MIB)
    monkeypatch.setattr("wireloom.kube.http.read_budget._CROWD", 1)
    monkeypatch.setattr("wireloom.kube.http.download.PATIENCE", 1000)

    async def use(stream):
        stuck = [asyncio.create_task(sizes_of_batches(stream)) for _ in range(2)]
        while ReadBudget.of_running_loop()._overdrawn is None:
            await asyncio.sleep(0.001)
        async with StreamClient(sound.access) as other:
            assert sum(await sizes_of_pages(other)) == sum(await sizes_of_batches(other)) == 3
        assert not any(task.done() for task in stuck)

    sizes = [200_000] * 3
    with (
        MockServer(*[chunks([b"x" * 10 * MIB], then=silence)] * 2) as flooding,
        MockServer(floods.listing(sizes), floods.burst(sizes)) as sound,
    ):
        streaming(flooding.access, use)


def test_lists_that_waited_for_a_crowd_do_not_all_go_at_once(monkeypatch):
    monkeypatch.setattr("wireloom.kube.http.read_budget._CROWD", 2)
    monkeypatch.setattr("wireloom.kube.http.read_budget._EXPECTED_FOR", 1000)

    async def main():
        budget, crowd = ReadBudget(), [Mock(server="busy") for _ in range(3)]
        for reader in crowd:
            budget.hold(reader, MIB)
        lists = [asyncio.create_task(budget.admit("busy")) for _ in range(10)]

        async def admitted():
            for _ in range(100):
                await asyncio.sleep(0)
            return sum(task.done() for task in lists)

        assert await admitted() == 0
        for reader in crowd:
            budget.hold(reader, 0)
        assert await admitted() == 3
        lists[0].result()()
        assert await admitted() == 4

    asyncio.run(main())
