"""One fixed history, played into Redis, and Redis's contents as JSON."""

import base64
import json
import re
from contextlib import suppress

from support.store.bench import Bench, widget

from wireloom.store.cache.compression import unpack
from wireloom.store.membership.heartbeats import Heartbeat
from wireloom.store.membership.registry import Health, Member, Rejection, SecretRef
from wireloom.store.work_items import LastFailure
from wireloom.store.workqueue.counts import Usage
from wireloom.store.workqueue.dispatch_gates import DispatchGates
from wireloom.store.workqueue.tickets import Outcome

NAMES = "failing", "large", "parked", "reading", "running", "timed"
_NEXT_CENTURY = 100 * 365 * 86_400


class _Bench(Bench):
    def take_lock(self, _):
        self.watcher = Heartbeat("watcher", "watcher", "host", 2)
        return super().take_lock(self.watcher)


def play(redis_url):
    """Leaves a key in each state, and returns the Bench."""
    bench = _Bench(redis_url)
    store = bench.store
    store.queue.open_now()
    objects = {name: widget(name, version) for version, name in enumerate(NAMES, 1)}
    objects["large"]["spec"] = {"text": "compressed " * 200}
    bench.list(10, *objects.values())
    ticket, _ = bench.dispatch("backlog")
    work_items = {one.item.key.name: one.item for one in bench.claim(ticket).assignments}
    store.tickets.reader(ticket, work_items["reading"]).get(bench.source, "ns", "absent", routed="")
    usage = Usage(0.01, (("mgmt", "ok"),))
    outcomes = [
        Outcome(
            work_items["failing"],
            after=_NEXT_CENTURY,
            last_failure=LastFailure("failing", "it broke", 2),
            suspect=True,
        ),
        Outcome(work_items["parked"], last_failure=LastFailure("parked", "it waits", 0)),
        Outcome(
            work_items["reading"], memo={"slot": "intent@4"}, wrote=[f"{bench.cache.id}|mgmt|ns/other@7"]
        ),
        Outcome(work_items["timed"], after=_NEXT_CENTURY),
        Outcome(work_items["large"], orphan=True),
    ]
    store.tickets.settle(ticket, [outcome._replace(usage=usage) for outcome in outcomes], pace=0.5)
    bench.watch(widget("running", 11))
    bench.watch(widget("waiting", 12))
    bench.write(widget("deleted", 13), deleted=True)
    secret = SecretRef("wireloom", "edge1-kubeconfig", "uid-secret", "1")
    store.registry.register(bench.lock, Member("edge1", secret, {"region": "eu"}))
    store.registry.mark_synced(bench.lock, [Rejection("edge2", "wireloom/edge2-kubeconfig", "it is empty")])
    store.registry.report(bench.lock, Health(ready=True))
    store.queue.record_revisions("c", ["old", "r"])
    store.registry.register(bench.lock, Member("gone", secret))
    store.registry.unregister(bench.lock, "gone", grace=_NEXT_CENTURY)
    store.registry.register(bench.lock, Member("resting", secret, paused=True))
    store.registry.trip("edge1")
    DispatchGates(store.connection).delay("taken", _NEXT_CENTURY)
    DispatchGates(store.connection).cede("theirs", "another installation")
    DispatchGates(store.connection).mirror_pauses({"cluster/edge1": "maintenance"}, before="")
    return bench


def dump(store):
    """By key, without the installation's name."""
    name, contents = store.connection.installation, {}
    with store.connection.commands() as redis:
        readers = {
            "string": lambda key: _text(redis.get(key)),
            "hash": lambda key: {
                field.decode(): _text(value) for field, value in sorted(redis.hgetall(key).items())
            },
            "set": lambda key: sorted(map(_text, redis.smembers(key))),
            "zset": lambda key: {
                _text(member): score for member, score in redis.zrange(key, 0, -1, withscores=True)
            },
            "list": lambda key: list(map(_text, redis.lrange(key, 0, -1))),
        }
        for key in sorted(redis.scan_iter(f"{name}:*")):
            kind = redis.type(key).decode()
            contents[key.decode().removeprefix(f"{name}:")] = {kind: readers[kind](key)}
    return json.loads(json.dumps(contents).replace(name, "INSTALLATION"))


def restore(store, contents):
    name = store.connection.installation
    with store.connection.commands() as redis:
        writers = {
            "string": lambda key, value: redis.set(key, _bytes(value)),
            "hash": lambda key, value: redis.hset(
                key, mapping={field: _bytes(value[field]) for field in value}
            ),
            "set": lambda key, value: redis.sadd(key, *value),
            "zset": redis.zadd,
            "list": lambda key, value: redis.rpush(key, *value),
        }
        for key, entry in json.loads(json.dumps(contents).replace("INSTALLATION", name)).items():
            [(kind, value)] = entry.items()
            writers[kind](f"{name}:{key}", value)
        # As if it were the same server, and long after the processes of the snapshot had ended.
        redis.hdel(store.connection.keys.prefix + "meta", "history")
        for ending in "deadlines", "alive:watcher", "alive:worker":
            key = store.connection.keys.prefix + ending
            redis.zadd(key, dict.fromkeys(redis.zrange(key, 0, -1), 1))


def form(value):
    """Without what differs from one playing to the next: times, ids, and the order of JSON's fields."""
    if isinstance(value, dict):
        parts = value | ({"shape": "ID"} if "shape" in value else {})  # Another shape only causes a list.
        return sorted(json.dumps([form(name), form(part)]) for name, part in parts.items())
    if isinstance(value, list):
        return list(map(form, value))
    if isinstance(value, str) and value.startswith("base64:"):
        return ["packed", form(unpack(_bytes(value)).decode())]
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            return ["json", form(json.loads(value))]
    return re.sub(
        r"\d{10,}(\.\d+)?",
        "TIME",
        re.sub(r"[0-9a-f]{8}-[-0-9a-f]{27}|[0-9a-f]{32,40}|(?<=#)[0-9a-f]{12}", "ID", str(value)),
    )


def _text(value):
    try:
        return value.decode()
    except UnicodeDecodeError:
        return f"base64:{base64.b64encode(value).decode()}"


def _bytes(text):
    return base64.b64decode(text.removeprefix("base64:")) if text.startswith("base64:") else text
