"""The bodies of sensitive objects, which are kept in a worker's memory and never in Redis."""

import threading
from collections import OrderedDict

import orjson

from ..model import nesting
from ..model.objects import Object

_CAPACITY = 1024


class SensitiveBodies:
    """The sensitive objects that were last used, each good for one version."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bodies: OrderedDict[tuple[str, str, str], tuple[str, bytes]] = OrderedDict()

    def get(self, cluster: str, stub: Object) -> Object | None:
        """The whole of an object whose metadata is known."""
        with self._lock:
            version, body = self._bodies.get(place := _place(cluster, stub), ("", b""))
            if version != stub["metadata"]["resourceVersion"]:
                return None
            self._bodies.move_to_end(place)
        whole: Object = orjson.loads(body)
        return whole

    def put(self, cluster: str, obj: Object) -> None:
        with self._lock:
            self._bodies[_place(cluster, obj)] = obj["metadata"]["resourceVersion"], nesting.dump(obj)
            if len(self._bodies) > _CAPACITY:
                self._bodies.popitem(last=False)


def _place(cluster: str, obj: Object) -> tuple[str, str, str]:
    return cluster, obj["apiVersion"], obj["metadata"]["uid"]
