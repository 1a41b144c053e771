"""Gives a Nephio Node every port of its model, linked or not, and an Endpoint for each."""

from collections.abc import Collection

from wireloom import Condition, Context, Key, Metadata
from wireloom.model.ownership import is_owned_by

from ...apis.nephio import (
    EP_READY,
    INTERFACE_NAME_ADVICE,
    Endpoint,
    EndpointSpec,
    Interface,
    Node,
    NodeModel,
    is_interface_name,
)
from ...kit.objects import untyped
from ...kit.unreadable import Unreadable, find
from ..decisions import names
from ..decisions.ends import EndLocation, unwired_port
from ..indexes import Indexes
from ..resources import Holder, Port
from ..settings import Settings
from . import ports
from .locating import locate_in

FINALIZER = "nodeep.wirer.nephio.org/finalizer"
_DEFAULT_MODELS = {"srlinux.nokia.com": "ixrd3l", "x.server.com": "server1"}
_NODE_LABEL = "inv.nephio.org/node-name"


class _NoModel(Exception):
    pass


def reconcile(settings: Settings, indexes: Indexes, ctx: Context, key: Key) -> None:
    if (node := ctx.get(Node, key)) is None:
        return
    try:
        interfaces = _interfaces(settings, ctx, node)
    except _NoModel as cause:  # Its Ports stay, since the model may only be late.
        failed = Condition(type=EP_READY, status=False, reason="Failed", message=str(cause))
        ctx.patch_status(node, conditions=[failed])
        return
    present = {one.metadata.name: one for one in ctx.list(Port, index=(indexes.ports, node.metadata.uid))}
    pod_uid = next((port.spec.pod_uid for port in present.values()), "")
    where = locate_in(ctx, key.cluster, key.namespace, key.name, pod_uid=pod_uid)
    written = []
    for number, interface in enumerate(interfaces):
        spec = unwired_port(interface, Holder.of("Node", node), where.place, mtu=settings.wiring_mtu)
        name = names.node_port(interface)
        written.append(ports.write(ctx, name, spec, present.get(name)))
        ctx.apply(_endpoint(node, interface, number), owner=node, force=True)
    _remove_ports(indexes, ctx, node, but={one.interface_name for one in interfaces})
    ctx.patch_status(node, conditions=[_readiness(where, written)])


def clean(indexes: Indexes, ctx: Context, key: Key) -> None:
    if (node := ctx.get(Node, key)) and ctx.has(Port):
        _remove_ports(indexes, ctx, node, but=())


def _interfaces(settings: Settings, ctx: Context, node: Node) -> list[Interface]:
    provider, used = node.spec.provider, node.status.used_node_model_ref
    if not (used and used.name) and provider not in _DEFAULT_MODELS:
        raise _NoModel(f"the provider {provider} has no default model: set status.usedNodeModelRef.name")
    name = used.name if used and used.name else f"{provider}-{_DEFAULT_MODELS[provider]}"
    home, namespace = ctx.home, settings.wiring_model_namespace
    if not (home.has(NodeModel) and (model := find(home, NodeModel, name, namespace=namespace))):
        raise _NoModel(f"the home cluster has no NodeModel {namespace}/{name}")
    if isinstance(model, Unreadable):
        raise _NoModel(model.problem)
    listed = dict.fromkeys(one.name for one in model.spec.interfaces)
    if bad := [one for one in listed if not is_interface_name(one)]:
        raise _NoModel(f"NodeModel {name} has {bad[0]!r}, but {INTERFACE_NAME_ADVICE}")
    topology, node_name = node.metadata.namespace, node.metadata.name
    return [Interface(topology=topology, node_name=node_name, interface_name=one) for one in listed]


def _endpoint(node: Node, interface: Interface, number: int) -> Endpoint:
    labels = {
        "inv.nephio.org/topology": interface.topology,
        _NODE_LABEL: interface.node_name,
        "inv.nephio.org/interface-name": interface.interface_name,
        "inv.nephio.org/interface-index": str(number),
        "nephio.org/provider": node.spec.provider,
    }
    metadata = Metadata(
        name=f"{interface.node_name}-{interface.interface_name}".lower().replace("_", "-"),
        namespace=interface.topology,
        labels=labels | node.spec.labels | node.metadata.labels,
    )
    spec = EndpointSpec(node_name=interface.node_name, interface_name=interface.interface_name)
    return Endpoint(metadata=metadata, spec=spec)


def _remove_ports(indexes: Indexes, ctx: Context, node: Node, *, but: Collection[str]) -> None:
    """An Endpoint is found by its Port, so it is deleted first."""
    for port in ctx.list(Port, index=(indexes.ports, node.metadata.uid)):
        if port.spec.interface_name not in but:
            endpoint = ctx.get(Endpoint, _endpoint(node, port.spec, 0).metadata.name)
            if endpoint and is_owned_by(untyped(endpoint), untyped(node)):
                ctx.delete(endpoint)
            ctx.delete(port)


def _readiness(where: EndLocation, written: list[Port]) -> Condition:
    def not_ready(message: str, reason: str = "NotReady") -> Condition:
        return Condition(type=EP_READY, status=False, reason=reason, message=message)

    if not where.place:
        return not_ready(f"It waits for {where.lack}")
    for port in written:
        report = port.status
        if not report or report.observed_generation != port.metadata.generation:
            return not_ready(f"It waits for the agent on host {where.place.host}")
        if report.state == "Refused":
            return not_ready(f"{port.spec.interface_name}: {report.message}", "Failed")
        if not report.has_interface:
            return not_ready(f"It waits for {report.message}")
    return Condition(type=EP_READY, status=True, reason="Ready", message=f"It has {len(written)} ports")
