"""Loads whose cost in memory, requests or logs could be out of all proportion to the job."""

import base64
import os
import random
import re
import time
from contextlib import closing
from datetime import datetime
from http.client import HTTPConnection
from typing import TYPE_CHECKING

from wireloom import Context, Key, WireloomError
from wireloom.local.ports import LOOPBACK, free_port
from wireloom.model.objects import Object, namespace_manifest

from ..manifests import POD, WIDGET, widget
from .journal import note
from .load import CONFIG_MAP, EDGE, SECRET, config_map, load

if TYPE_CHECKING:
    from .harness import Rig


def _join_faulty(rig: "Rig", fault: str) -> list[str]:
    """A sound member joins too, whose unrelated key shows that other members go on."""
    names = [f"faulty-{number}" for number in range(rig.size)]
    rig.start()
    rig.join(EDGE)
    rig.wait_for(f"bystander-{EDGE}")
    rig.behave(*names, fault=fault)
    rig.join(*names)
    return names


def _refuse_lists(rig: "Rig", fault: str) -> None:
    def is_refused(name: str) -> bool:
        return any(one.error for one in rig.store.caches.states(name) if one.kind == f"v1/{POD.kind}")

    names = _join_faulty(rig, fault)
    took = rig.wait_until(lambda: all(map(is_refused, names)), "the refusal")
    rig.expect("refused after (s)", took, at_most=10)
    rig.go_on(rig.seconds(6))  # The watcher keeps trying.


@load("Members that send an endless list: {}", 1)
def endless_list(rig: "Rig") -> None:
    _refuse_lists(rig, "list")


@load("Members that send an endless error: {}", 1)
def endless_error(rig: "Rig") -> None:
    _refuse_lists(rig, "error")


@load("Members that send 1 MB of gzip, which inflates to 1.2 GB: {}", 1)
def inflating_list(rig: "Rig") -> None:
    _refuse_lists(rig, "gzip")


@load("Members that send an endless reply to a write: {}", 1)
def endless_reply(rig: "Rig") -> None:
    for name in _join_faulty(rig, "reply"):
        rig.put(config_map("target"), cluster=name)
    rig.expect("refused after (s)", rig.wait_for("refused", rig.size), at_most=10)
    rig.go_on(rig.seconds(6))  # The keys keep trying.
    rig.expect("worker (MB)", rig.memory["worker"].megabytes, at_most=400)


@endless_reply.app.controller(CONFIG_MAP)
def write_once(ctx: Context, key: Key) -> None:
    if obj := ctx.get(CONFIG_MAP, key):
        try:
            ctx.patch(obj, {"data": {"done": "yes"}})
        except WireloomError:
            note("refused", key)
            raise


def _secret(number: int, length: int) -> Object:
    value = base64.b64encode(random.randbytes(length * 3 // 4)).decode()
    metadata = {"name": f"secret-{number}", "namespace": SECRET.namespaces[0]}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"value": value}}


def _start_with_secrets(rig: "Rig", length: int) -> None:
    rig.home.create([namespace_manifest(SECRET.namespaces[0])])
    rig.home.create(_secret(number, length) for number in range(rig.size))
    rig.start()


@load("A key lists {} Secrets, and one changes", 1_500)
def many_secrets(rig: "Rig") -> None:
    def requests_for_a_change(number: int) -> int:
        before, runs = rig.home.requests_for("secrets", "GET", "LIST"), rig.journal.count("listed")
        rig.put_at_home(_secret(number, 32))
        rig.wait_until(lambda: rig.journal.count("listed") > runs, "the next run")
        return rig.home.requests_for("secrets", "GET", "LIST") - before

    _start_with_secrets(rig, 32)
    rig.put_at_home(config_map("lister"))
    rig.wait_for("listed")
    # The next run may be in any process of the worker, so one change would not show the worst case.
    rig.expect("most GETs and LISTs for a change", max(map(requests_for_a_change, range(4))), at_most=9)
    rig.expect("Secrets missing", rig.size - rig.journal.entries("listed")[-1].value, at_most=0)


@many_secrets.app.controller(CONFIG_MAP, reads=[SECRET])
def list_secrets(ctx: Context, key: Key) -> None:
    note("listed", key, len(ctx.list(SECRET)))


@load("An Event and an exception, after reading {} MB of Secrets", 15)
def redaction(rig: "Rig") -> None:
    _start_with_secrets(rig, 1_000_000)
    rig.put_at_home(config_map("reporter"))
    rig.wait_until(lambda: rig.logged('"reconcile failed"'), "the failure")
    raised = rig.journal.entries("raising")[0]
    logged = datetime.fromisoformat(rig.logged('"reconcile failed"')[0]["timestamp"]).timestamp()
    rig.go_on(rig.seconds(3))
    limit = max(100, 5 * rig.size)  # Searching the payloads even once takes time for each MB.
    rig.expect("Event (ms)", raised.value * 1000, at_most=limit)
    rig.expect("exception (ms)", (logged - raised.at) * 1000, at_most=limit)
    rig.expect("worker (MB)", rig.memory["worker"].megabytes)


@redaction.app.controller(CONFIG_MAP, reads=[SECRET])
def report_and_fail(ctx: Context, key: Key) -> None:
    if obj := ctx.get(CONFIG_MAP, key):
        message, began = f"none of the {len(ctx.list(SECRET))} Secrets has a certificate", time.monotonic()
        ctx.event(obj, "NoCertificate", message)
        note("raising", key, time.monotonic() - began)
        raise ValueError(message)


@load("{} objects came and went, and a ConfigMap that their keys read changes", 20_000)
def orphans(rig: "Rig") -> None:
    rig.put(config_map("settings"))
    rig.put(config_map("reader-{n}"), rig.size)
    rig.start()
    rig.join(EDGE)
    rig.wait_for("present", rig.size)
    rig.put(config_map("reader-{n}"), rig.size, event="DELETED")
    rig.wait_for("absent", rig.size)
    connection, name = rig.store.connection, rig.store.connection.keys.orphans
    rig.wait_until(lambda: connection.command("ZCARD", name) == rig.size, "every key to be an orphan")
    with connection.commands() as redis:  # No setting shortens the hour, so its end is moved in Redis.
        items = [item for item, _ in redis.zscan_iter(name, count=1000)]
        due = connection.now() + rig.seconds(5)
        for start in range(0, len(items), 1000):
            redis.zadd(name, dict.fromkeys(items[start : start + 1000], due), xx=True)
    rig.put(config_map("settings", edit=1))
    rig.go_on(due - connection.now())
    rig.wait_until(lambda: not connection.command("ZCARD", name), "forgetting", at_most=5 + rig.size / 5_000)
    rig.expect("keys kept past their hour", connection.command("ZCARD", name), at_most=0)
    rig.expect("forgotten within (s)", connection.now() - due)


@orphans.app.controller(CONFIG_MAP)
def read_settings(ctx: Context, key: Key) -> None:
    if key.name != "settings":
        ctx.get(CONFIG_MAP, "settings")
        note("present" if ctx.get(CONFIG_MAP, key) else "absent", key)


@load("{} objects whose controller lists its kind and writes the time", 2)
def hot_loop(rig: "Rig") -> None:
    rig.home.install_widgets()
    rig.start()
    rig.home.create(widget(f"looping-{number}") for number in range(rig.size))
    rig.wait_until(lambda: rig.home.writes_to("widgets") > 2 * rig.size, "the loop")
    rig.go_on(rig.seconds(5))  # A loop takes some runs to be recognised.
    before, began = rig.home.writes_to("widgets"), time.monotonic()
    rig.go_on(rig.seconds(10))
    rate = (rig.home.writes_to("widgets") - before) / (time.monotonic() - began)
    rig.expect("writes a second to each", rate / rig.size, at_most=1.5)
    sent = time.time()
    rig.home.patch(WIDGET, "looping-0", {"spec": {"size": 2}})
    rig.wait_for("size-2")
    rig.expect("a real edit ran after (s)", rig.journal.entries("size-2")[0].at - sent, at_most=0.5)


@hot_loop.app.controller(WIDGET)
def write_time(ctx: Context, key: Key) -> None:
    if obj := ctx.get(WIDGET, key):
        note(f"size-{obj['spec']['size']}", key)
        ctx.patch_status(obj, {"peers": len(ctx.list(WIDGET)), "checked": str(time.time())})


@load("{} keys meet one bug", 5_000)
def one_bug(rig: "Rig") -> None:
    rig.put(config_map("victim-{n}"), rig.size)
    rig.start()
    rig.join(EDGE)
    rig.wait_for("failing", rig.size)
    rig.go_on(rig.seconds(10))
    rig.expect("failures", rig.journal.count("failing"))
    rig.expect("tracebacks", len(rig.logged("Traceback")), at_most=50)
    rig.expect("lines logged", len(rig.logged("")), at_most=500)


@one_bug.app.controller(CONFIG_MAP)
def meet_bug(ctx: Context, key: Key) -> None:
    note("failing", key)
    raise KeyError(f"no replicas in {key.name}")


@load("A watcher and a worker with {} controllers start together", 100)
def many_controllers(rig: "Rig") -> None:
    rig.put_at_home(config_map("shared"))
    began = time.monotonic()
    rig.start(CONTROLLERS=str(rig.size))
    rig.wait_until(lambda: rig.journal.count("ran") >= rig.size, "every controller")
    rig.expect("all ran after (s)", time.monotonic() - began)
    rig.go_on(rig.seconds(5))


def run_once(ctx: Context, key: Key) -> None:
    note("ran", key)


for _number in range(int(os.environ.get("CONTROLLERS", "0"))):
    many_controllers.app.controller(CONFIG_MAP, name=f"controller_{_number}")(run_once)


@load("Redis reaches `maxmemory` amid {} new objects", 3_000, no_tenfold="Redis would be no fuller")
def full_redis(rig: "Rig") -> None:
    """No key can run while Redis is full, so the unrelated ones are edited only before and after."""

    def metrics_say_full() -> bool:
        with closing(HTTPConnection(LOOPBACK, port, timeout=10)) as connection:
            connection.request("GET", "/metrics")
            text = connection.getresponse().read().decode()
        return bool(re.search(r"^wireloom_\w*full\b.* 1(\.0)?$", text, re.MULTILINE))

    port = free_port()
    rig.start(f"--metrics-bind-address={LOOPBACK}:{port}")
    rig.join(EDGE)
    rig.wait_for(f"bystander-{EDGE}")
    payload = base64.b64encode(random.randbytes(7_500)).decode()
    with rig.without_bystanders():
        limit = rig.roles.redis_bytes() + rig.size * len(payload) // 3
        rig.store.connection.command("CONFIG", "SET", "maxmemory", limit)
        rig.put(config_map("filler-{n}", payload=payload), rig.size)
        rig.wait_until(lambda: rig.logged("is full"), "Redis to fill")
        rig.go_on(2)
        told = ["is full" in rig.command(*words) for words in (["status"], ["cluster", "list"])]
        rig.expect(
            "of `status`, `cluster list` and the metrics, say so", sum(told) + metrics_say_full(), at_least=3
        )
        rig.store.connection.command("CONFIG", "SET", "maxmemory", 0)
        rig.expect("all ran, once it had room, after (s)", rig.wait_for("ran", rig.size))
    rig.go_on(rig.seconds(3))


full_redis.app.controller(CONFIG_MAP)(run_once)


@load("{} members that were written to are removed", 20)
def removed_members(rig: "Rig") -> None:
    def connections() -> int:
        return sum(rig.members.ask(f"/control/{name}/connections") for name in names)

    def redis_keys() -> int:
        with rig.store.connection.commands() as redis:
            return sum(1 for _ in redis.scan_iter("*leaving-*", count=1000))

    names = [f"leaving-{number}" for number in range(rig.size)]
    for name in names:
        rig.put(config_map("target"), cluster=name)
    rig.start()
    rig.join(*names)
    rig.wait_for("wrote", rig.size)
    rig.remove(*names)
    rig.wait_until(lambda: not (redis_keys() or connections()), "the removal", at_most=15)
    rig.expect("connections left", connections(), at_most=0)
    rig.expect("Redis keys left", redis_keys(), at_most=0)


@removed_members.app.controller(CONFIG_MAP)
def write_and_note(ctx: Context, key: Key) -> None:
    if obj := ctx.get(CONFIG_MAP, key):
        ctx.patch(obj, {"data": {"done": "yes"}})
        note("wrote", key)
