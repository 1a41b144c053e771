"""Releases what a Link held, if somebody has taken its finalizer off."""

from wireloom import Context, Key

from ..indexes import Indexes
from ..records import VniClaim
from ..resources import Link
from . import ports


def reconcile(indexes: Indexes, ctx: Context, key: Key) -> None:
    if (claim := ctx.get(VniClaim, key)) is None:
        return
    holder = claim.spec.holder

    def has_its_link(*, live: bool) -> bool:
        link = ctx.get(Link, holder.name, namespace=holder.namespace, live=live)
        return link is not None and link.metadata.uid == holder.uid

    if not (has_its_link(live=False) or has_its_link(live=True)):
        ports.release_all(indexes, ctx, claim)
