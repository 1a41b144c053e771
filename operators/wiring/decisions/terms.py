"""The MTU and the UDP port that a Link asks for, in its spec and its annotations."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from wireloom import Resource

from ...apis.nephio import LARGEST_MTU, PREFERRED_MTU, SMALLEST_MTU, Link
from ..resources import UDP_PORT, Port, VniClaim
from ..settings import LAST_UDP_PORT, Settings


class BadAnnotation(Exception):
    pass


@dataclass(frozen=True)
class Terms:
    """What both ends of a Link are built with."""

    udp_port: int
    mtu: int
    unproven_mtu: int | None = None
    """Set only if `mtu` is a preference. A tunnel has this MTU until probes show what passes."""


def terms_of(link: Link, claim: VniClaim | None, ports: Iterable[Port], settings: Settings) -> Terms:
    udp_port = (
        _number(link, UDP_PORT, 1, LAST_UDP_PORT)
        or (claim and _number(claim, UDP_PORT, 1, LAST_UDP_PORT))
        or next((port.spec.udp_port for port in ports if port.spec.udp_port), settings.wiring_vxlan_port)
    )
    if not link.spec.mtu and (preferred := _number(link, PREFERRED_MTU, SMALLEST_MTU, LARGEST_MTU)):
        return Terms(udp_port, preferred, unproven_mtu=min(preferred, settings.wiring_mtu))
    return Terms(udp_port, link.spec.mtu or settings.wiring_mtu)


def _number(obj: Resource, annotation: str, lowest: int, highest: int) -> int | None:
    if (text := obj.metadata.annotations.get(annotation)) is None:
        return None
    if re.fullmatch("[0-9]{1,9}", text) and lowest <= int(text) <= highest:
        return int(text)
    raise BadAnnotation(
        f"the annotation {annotation} of {type(obj).__name__} {obj.metadata.name} "
        f"must be a whole number from {lowest} to {highest}, not {text[:40]!r}"
    )
