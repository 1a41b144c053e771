"""Takes everything of ours out of a cluster whose Secret is being deleted."""

from wireloom import Context, Key

from ..records import Port
from ..resources import Node
from . import node, ports


def reconcile(ctx: Context, key: Key) -> None:
    for port in ctx.list(Port) if ctx.has(Port) else ():
        ports.discard(ctx, key.cluster, port)
    for device in ctx.list(Node) if ctx.has(Node) else ():
        if node.FINALIZER in device.metadata.finalizers:
            others = [one for one in device.metadata.finalizers if one != node.FINALIZER]
            ctx.patch(device, {"metadata": {"finalizers": others}}, version=device.metadata.resource_version)
