"""SIMULATED members that are all far away, and of which some may die. Run as a program, on loopback."""

import asyncio
import time
import uuid
from collections import defaultdict

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from ..loads.members import Event, LoadedMembers
from ..simulator import json_reply, main

ROUND_TRIP = 0.15
_HANDSHAKES = 2  # round trips, for TCP and for TLS 1.3
_LONGEST_POLL = 2.0


class DistantMembers(LoadedMembers):
    """Notes when each `release` of a ConfigMap has reached each cluster."""

    kinds = LoadedMembers.kinds | {
        "v1": LoadedMembers.kinds["v1"] | {"serviceaccounts": "ServiceAccount"},
        "apps/v1": {"controllerrevisions": "ControllerRevision"},
    }

    def __init__(self) -> None:
        super().__init__()
        self._dead: set[str] = set()
        self._greeted: set[web.RequestHandler] = set()  # one for each connection
        self._arrivals: dict[str, dict[str, float]] = defaultdict(dict)  # by release and cluster

    def routes(self) -> list[web.RouteDef]:
        inventories = "/{cluster}/apis/apps/v1/namespaces/{namespace}/{plural}"
        of_members = [*super().routes(), web.post(inventories, self._create)]
        return [
            web.post("/kill", self._kill),
            web.post("/arrivals/{release}", self._report),
            *(web.route(one.method, one.path, self._from_afar(one.handler)) for one in of_members),
        ]

    def _from_afar(self, handler: Handler) -> Handler:
        async def delayed(request: web.Request) -> web.StreamResponse:
            """A request spends its whole round trip on the way there. A dead member never answers."""
            is_new = request.protocol not in self._greeted
            self._greeted.add(request.protocol)
            await asyncio.sleep(ROUND_TRIP * (1 + _HANDSHAKES * is_new))
            if (cluster := request.match_info["cluster"]) in self._dead:
                await asyncio.Event().wait()
            reply = await handler(request)
            if request.method == "PATCH" and (
                release := (await request.json()).get("data", {}).get("release")
            ):
                self._arrivals[release].setdefault(cluster, time.monotonic())
            return reply

        return delayed

    async def _create(self, request: web.Request) -> web.Response:
        obj, version, where = await request.json(), next(self._versions), request.match_info
        obj["metadata"] |= {"uid": str(uuid.uuid4()), "resourceVersion": str(version)}
        collection = self._collections[where["cluster"], where["plural"]]
        collection.add(
            where["namespace"], obj["metadata"]["name"], Event(version, b"ADDED", orjson.dumps(obj))
        )
        return web.json_response(obj, status=201)

    async def _kill(self, request: web.Request) -> web.Response:
        self._dead.update(await request.json())
        return json_reply(None)

    async def _report(self, request: web.Request) -> web.Response:
        """When the last of that many clusters got the release, on the monotonic clock. None until then."""
        arrivals, count = self._arrivals[request.match_info["release"]], await request.json()
        give_up = time.monotonic() + _LONGEST_POLL
        while len(arrivals) < count and time.monotonic() < give_up:
            await asyncio.sleep(0.05)
        return json_reply(max(arrivals.values()) if len(arrivals) >= count else None)


if __name__ == "__main__":
    main(DistantMembers().routes())
