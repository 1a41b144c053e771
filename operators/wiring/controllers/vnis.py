"""Allocating VNIs. Creating the VniClaim is the allocation, so it is atomic and needs no Redis."""

import itertools
from collections.abc import Iterator
from contextlib import suppress

from wireloom import AlreadyExists, Context, Metadata

from ...apis.nephio import VXLAN_INDEX
from ...kit.names import digest
from ...kit.unreadable import find, list_all
from ..resources import UDP_PORT, Holder, VniClaim, VniClaimSpec
from ..settings import LAST_VNI, Settings

_POOL_NAME = "wirer"
_GUESSES = 16


def pool(settings: Settings, ctx: Context) -> range:
    namespace = settings.wiring_model_namespace
    index = ctx.has(VXLAN_INDEX) and ctx.get(VXLAN_INDEX, _POOL_NAME, namespace=namespace)
    if not index:
        return range(settings.wiring_first_vni, settings.wiring_last_vni + 1)
    spec = index.get("spec") or {}
    return range(max(1, spec.get("offset") or 0), min(LAST_VNI + 1, spec.get("maxEntryID") or 0))


def allocate(
    ctx: Context, numbers: range, holder: Holder, clusters: list[str], udp_port: int
) -> VniClaim | None:
    """None if the pool is exhausted. A VNI that is freed then wakes the key."""
    for vni in _candidates(ctx, numbers, holder):
        spec = VniClaimSpec(vni=vni, holder=holder, clusters=clusters)
        metadata = Metadata(name=_name(vni), annotations={UDP_PORT: str(udp_port)})
        with suppress(AlreadyExists):
            return ctx.create(VniClaim(metadata=metadata, spec=spec))
    return None


def _candidates(ctx: Context, numbers: range, holder: Holder) -> Iterator[int]:
    """VNIs that look free. Each Link starts elsewhere in the pool, so that many at once seldom collide."""
    start = int(digest(holder.uid, 64), 16) % max(1, len(numbers))
    in_turn = itertools.chain(numbers[start:], numbers[:start])
    yield from (vni for vni in itertools.islice(in_turn, _GUESSES) if not find(ctx, VniClaim, _name(vni)))
    taken = {claim.metadata.name for claim in list_all(ctx, VniClaim)}
    yield from (vni for vni in in_turn if _name(vni) not in taken)


def _name(vni: int) -> str:
    return f"vni-{vni}"
