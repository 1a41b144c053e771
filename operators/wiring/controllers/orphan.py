"""Releases Ports and VNIs whose holder has gone, as after a finalizer is removed by hand or an outage."""

from datetime import UTC, datetime

from wireloom import Cluster, Context, Key, Requeue

from ...apis.nephio import Link, Node
from ...kit.unreadable import find
from ..indexes import Indexes
from ..resources import Holder, Port, VniClaim
from . import ports

# A Port can reach the caches a moment before its VniClaim does.
GRACE_PERIOD = 30.0


def reconcile_claim(indexes: Indexes, ctx: Context, key: Key) -> None:
    if (claim := ctx.get(VniClaim, key)) and _is_gone(ctx, Link, claim.spec.holder):
        ports.release_all(indexes, ctx, claim)


def reconcile_port(indexes: Indexes, ctx: Context, key: Key) -> Requeue | None:
    if (port := ctx.get(Port, key)) is None:
        return None
    holder, now = port.spec.holder, datetime.now(UTC)

    def is_recorded(*, live: bool) -> bool:
        claims = ctx.home.list(VniClaim, index=(indexes.claims, holder.uid), live=live)
        return any(key.cluster in claim.spec.clusters for claim in claims)

    if holder.kind == "Node":
        # A kind that is not served may still have its objects, so only a served Node can be known to be gone.
        if ctx.has(Node) and _is_gone(ctx, Node, holder):
            ctx.delete(port)
    elif not is_recorded(live=False):
        if (now - (port.metadata.creation_timestamp or now)).total_seconds() < GRACE_PERIOD:
            return Requeue(after=GRACE_PERIOD)
        if not is_recorded(live=True):
            ports.discard(ctx, key.cluster, port)
    return None


def _is_gone(cluster: Cluster, kind: type[Link | Node], holder: Holder) -> bool:
    found = (
        find(cluster, kind, holder.name, namespace=holder.namespace, live=live) for live in (False, True)
    )
    return not any(obj and obj.metadata.uid == holder.uid for obj in found)
