"""Finding the Ports and VniClaims of a Link or a Node, by its UID.

The indexes read plain objects, so an invalid Port or VniClaim stops its own holder and no other.
"""

from typing import NamedTuple

from wireloom import App, Index, Kind
from wireloom.model.objects import Object

from ..kit.unreadable import text_at
from .resources import API_VERSION


class Indexes(NamedTuple):
    ports: Index[Object]
    claims: Index[Object]

    @classmethod
    def of(cls, app: App) -> "Indexes":
        ports, claims = Kind(API_VERSION, "Port"), Kind(API_VERSION, "VniClaim")
        return cls(app.index(ports)(_holder), app.index(claims)(_holder))


def _holder(record: Object) -> str:
    return text_at(record, "spec", "holder", "uid")
