"""SIMULATED members that are large, distant or faulty. Run as a program, on loopback.

Cluster NAME is under /NAME, and a load directs it through /control/NAME. It serves lists in pages, watches
and gets, and takes patches. It ignores selectors, and an apply only merges.
"""

import asyncio
import itertools
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import orjson
from aiohttp import web

from wireloom.model.objects import Object

from ..simulator import Simulator, json_reply, main

_CHUNK = 256 << 10  # bytes that are handled before other requests get a turn
_ITEM = b'{"metadata":{"name":"p","namespace":"default","uid":"1","resourceVersion":"1"}},'
_LIST = b'{"metadata":{"resourceVersion":"1"},"items":['


class Event(NamedTuple):
    version: int
    type: bytes
    body: bytes


class _Collection:
    """One kind in one cluster. It keeps each object's last event, from which watches resume."""

    def __init__(self) -> None:
        self.namespaces: dict[str, dict[str, Event]] = defaultdict(dict)
        self.watches: dict[asyncio.Queue[Event], str] = {}  # with the namespace of each

    def events(self, namespace: str) -> Iterator[Event]:
        for name, events in self.namespaces.items():
            if namespace in ("", name):
                yield from events.values()

    def add(self, namespace: str, name: str, event: Event) -> None:
        self.namespaces[namespace][name] = event
        for watch, wanted in self.watches.items():
            if wanted in ("", namespace):
                watch.put_nowait(event)


class LoadedMembers(Simulator):
    """Serves whatever objects a load puts into it. Only discovery is left to `Simulator`."""

    def __init__(self) -> None:
        super().__init__()
        self._collections: dict[tuple[str, str], _Collection] = defaultdict(_Collection)
        self._behaviour: dict[str, Object] = defaultdict(dict)
        self._lists: dict[str, list[bytes]] = {}  # those in progress, by their version
        self._transports: dict[str, set[asyncio.Transport]] = defaultdict(set)

    def routes(self) -> list[web.RouteDef]:
        group = "/{cluster}/{_:apis?}/{group:(?:[a-z0-9.]+/)?v1}"
        return [
            web.post("/control/{cluster}/put", self._put),
            web.post("/control/{cluster}/behave", self._behave),
            web.post("/control/{cluster}/connections", self._connections),
            web.get("/{cluster}/apis", self._groups),
            web.get(group, self._discover),
            web.get(group + "/namespaces/kube-system", self._identity),
            web.get(group + "/namespaces/default/configmaps/clustername", self._name),
            web.get(group + "/{plural}", self._answer),
            web.get(group + "/namespaces/{namespace}/{plural}", self._answer),
            web.route("*", group + "/namespaces/{namespace}/{plural}/{name}", self._answer),
        ]

    async def _put(self, request: web.Request) -> web.Response:
        """Store or delete `count` copies of an object. `{n}` in it stands for the number of the copy."""
        order = orjson.loads(await request.read())
        obj, event = order["object"], order["event"].encode()
        collection = self._collections[request.match_info["cluster"], f"{obj['kind'].lower()}s"]
        metadata = obj["metadata"]
        metadata |= {"uid": f"uid-{metadata['name']}", "resourceVersion": "{version}"}
        template = orjson.dumps(obj)
        for number in range(order["count"]):
            version = next(self._versions)
            body = template.replace(b"{n}", b"%d" % number).replace(b"{version}", b"%d" % version)
            name = metadata["name"].replace("{n}", str(number))
            collection.add(metadata["namespace"], name, Event(version, event, body))
            if number % (1 + _CHUNK // len(template)) == 0:
                await asyncio.sleep(0)
        return json_reply(None)

    async def _behave(self, request: web.Request) -> web.Response:
        """`delay` is in seconds. A `fault` spoils the lists of Pods, or else the replies to writes."""
        behaviour = self._behaviour[request.match_info["cluster"]] = await request.json()
        if behaviour.get("fault") == "gzip":
            await asyncio.to_thread(_gzipped)
        return json_reply(None)

    async def _connections(self, request: web.Request) -> web.Response:
        transports = self._transports[request.match_info["cluster"]]
        return json_reply(sum(not one.is_closing() for one in transports))

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        cluster, plural = request.match_info["cluster"], request.match_info["plural"]
        namespace, name = request.match_info.get("namespace", ""), request.match_info.get("name", "")
        collection, behaviour = self._collections[cluster, plural], self._behaviour[cluster]
        if request.transport:
            self._transports[cluster].add(request.transport)
        await asyncio.sleep(behaviour.get("delay", 0))
        match behaviour.get("fault"), request.method, plural:
            case ("list", "GET", "pods") | ("reply", "PATCH", _):
                return await _stream(request, _endless(_LIST, _ITEM))
            case "error", "GET", "pods":
                return await _stream(request, _endless(b'{"message":"', b"error "), status=500)
            case "gzip", "GET", "pods":
                headers = {"Content-Encoding": "gzip"}
                return web.Response(body=_gzipped(), headers=headers, content_type="application/json")
        if name:
            return await self._get_or_patch(request, collection, namespace, name)
        return await (self._watch if "watch" in request.query else self._list)(request, collection, namespace)

    async def _get_or_patch(
        self, request: web.Request, collection: _Collection, namespace: str, name: str
    ) -> web.Response:
        patch = await request.json() if request.method == "PATCH" else {}
        last = collection.namespaces[namespace].get(name)
        old = orjson.loads(last.body) if last and last.type != b"DELETED" else {}
        if not (old or "kind" in patch):
            status = {"kind": "Status", "code": 404, "reason": "NotFound", "details": {"name": name}}
            return web.json_response(status, status=404)
        if (obj := _merged(old, patch)) != old:
            version = next(self._versions)
            obj["metadata"] = {"uid": str(uuid.uuid4())} | obj["metadata"] | {"resourceVersion": str(version)}
            collection.add(namespace, name, Event(version, b"MODIFIED", orjson.dumps(obj)))
        return web.json_response(obj, status=200 if old else 201)

    async def _list(
        self, request: web.Request, collection: _Collection, namespace: str
    ) -> web.StreamResponse:
        version, _, offset = request.query.get("continue", f"{next(self._versions)}-0").partition("-")
        if "continue" not in request.query:
            self._lists[version] = [
                one.body for one in collection.events(namespace) if one.type != b"DELETED"
            ]
        bodies, start = self._lists[version], int(offset)
        end = start + int(request.query.get("limit") or len(bodies))
        metadata = {"resourceVersion": version, "continue": f"{version}-{end}" if end < len(bodies) else ""}
        items = (b"," * bool(number) + body for number, body in enumerate(bodies[start:end]))
        head = b'{"metadata":%s,"items":[' % orjson.dumps(metadata)
        return await _stream(request, itertools.chain([head], items, [b"]}"]))

    async def _watch(
        self, request: web.Request, collection: _Collection, namespace: str
    ) -> web.StreamResponse:
        stream, events = web.StreamResponse(), asyncio.Queue[Event]()
        since = int(request.query["resourceVersion"])
        for missed in sorted(one for one in collection.events(namespace) if one.version > since):
            events.put_nowait(missed)
        collection.watches[events] = namespace
        end = asyncio.get_running_loop().time() + int(request.query["timeoutSeconds"])
        try:
            await stream.prepare(request)
            with suppress(TimeoutError):
                while asyncio.get_running_loop().time() < end:
                    async with asyncio.timeout_at(end):
                        first = await events.get()
                    due = itertools.chain([first], (events.get_nowait() for _ in range(events.qsize())))
                    await _write(stream, (b'{"type":"%s","object":%s}\n' % one[1:] for one in due))
        finally:
            del collection.watches[events]
        return stream


def _merged(old: Object, patch: Object) -> Object:
    return old | {
        name: _merged(old.get(name, {}), value) if isinstance(value, dict) else value
        for name, value in patch.items()
    }


def _endless(head: bytes, repeated: bytes) -> Iterator[bytes]:
    return itertools.chain([head], itertools.repeat(repeated * (_CHUNK // len(repeated))))


@cache
def _gzipped() -> bytes:
    """About 1 MB, which inflates to an empty list with 1.2 GB of spaces in it."""
    packer = zlib.compressobj(wbits=31, strategy=zlib.Z_RLE)
    parts = [_LIST, *[b" " * 1_000_000] * 1_200, b"]}"]
    return b"".join(map(packer.compress, parts)) + packer.flush()


async def _stream(request: web.Request, parts: Iterable[bytes], status: int = 200) -> web.StreamResponse:
    stream = web.StreamResponse(status=status, headers={"Content-Type": "application/json"})
    await stream.prepare(request)
    await _write(stream, parts)
    return stream


async def _write(stream: web.StreamResponse, parts: Iterable[bytes]) -> None:
    chunk = bytearray()
    for part in parts:
        chunk += part
        if len(chunk) >= _CHUNK:
            await stream.write(chunk)
            await asyncio.sleep(0)
            chunk = bytearray()
    await stream.write(chunk)


if __name__ == "__main__":
    main(LoadedMembers().routes())
