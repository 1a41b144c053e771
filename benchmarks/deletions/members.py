"""Simulated members that also delete, and count how often."""

import orjson
from aiohttp import web

from ..loads.members import Event, LoadedMembers, _Collection
from ..simulator import json_reply, main


class DeletingMembers(LoadedMembers):
    kinds = LoadedMembers.kinds | {"v1": LoadedMembers.kinds["v1"] | {"serviceaccounts": "ServiceAccount"}}
    deleted = 0

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/deleted", self._count), *super().routes()]

    async def _count(self, _request: web.Request) -> web.Response:
        return json_reply(self.deleted)

    async def _get_or_patch(
        self, request: web.Request, collection: _Collection, namespace: str, name: str
    ) -> web.Response:
        last = collection.namespaces[namespace].get(name)
        if request.method != "DELETE" or not last or last.type == b"DELETED":
            return await super()._get_or_patch(request, collection, namespace, name)
        obj, version = orjson.loads(last.body), next(self._versions)
        obj["metadata"]["resourceVersion"] = str(version)
        collection.add(namespace, name, Event(version, b"DELETED", orjson.dumps(obj)))
        self.deleted += 1
        return web.json_response({"kind": "Status", "apiVersion": "v1", "status": "Success"})


if __name__ == "__main__":
    main(DeletingMembers().routes())
