"""Takes our Ports and claims out of a cluster, when `wireloom cluster remove` asks for that."""

from contextlib import suppress

from pydantic import ValidationError

from wireloom import Context, Key

from ...kit.unreadable import list_partitioned
from ..resources import Port, PortSpec
from . import ports


def reconcile(ctx: Context, key: Key) -> None:
    if not ctx.has(Port):
        return
    valid, unreadable = list_partitioned(ctx, Port)
    for port in valid:
        ports.discard(ctx, key.cluster, port)
    for one in unreadable:  # The request covers these Ports too, and no later run could remove them.
        with suppress(ValidationError):
            ports.release_endpoint(ctx, key.cluster, PortSpec.model_validate(one.obj.get("spec")))
        ctx.delete(one.obj)
