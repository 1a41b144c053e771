"""Finding what a Link or a Node holds, by its UID."""

from typing import NamedTuple

from wireloom import App, Index

from .records import Port, VniClaim


class Indexes(NamedTuple):
    ports: Index[Port]
    claims: Index[VniClaim]

    @classmethod
    def of(cls, app: App) -> "Indexes":
        return cls(app.index(Port)(_port_holder), app.index(VniClaim)(_claim_holder))


def _port_holder(port: Port) -> str:
    return port.spec.holder.uid


def _claim_holder(claim: VniClaim) -> str:
    return claim.spec.holder.uid
