"""Finding the Ports and VniClaims of a Link or a Node by its UID, and the hosts that are not Ready.

The indexes read plain objects, so an invalid Port or VniClaim stops its own holder and no other.
"""

from typing import NamedTuple

from wireloom import App, Index, Kind
from wireloom.model.objects import Object

from ..kit.unreadable import text_at
from .resources import API_VERSION

HOST = Kind("v1", "Node")


class Indexes(NamedTuple):
    ports: Index[Object]
    claims: Index[Object]
    unready_hosts: Index[Object]

    @classmethod
    def of(cls, app: App) -> "Indexes":
        ports, claims = Kind(API_VERSION, "Port"), Kind(API_VERSION, "VniClaim")
        return cls(app.index(ports)(_holder), app.index(claims)(_holder), app.index(HOST)(_name_if_unready))


def _holder(record: Object) -> str:
    return text_at(record, "spec", "holder", "uid")


def _name_if_unready(host: Object) -> str | None:
    """A Ready host is not in the index, so its heartbeats wake no Link."""
    conditions = (host.get("status") or {}).get("conditions") or ()
    is_unready = any(one["type"] == "Ready" and one["status"] != "True" for one in conditions)
    return text_at(host, "metadata", "name") if is_unready else None
