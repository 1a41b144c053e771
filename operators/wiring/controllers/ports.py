"""Claiming and releasing interfaces: their Ports and, where there are any, their Nephio Endpoints."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from wireloom import Cluster, ClusterGone, Context, Metadata, Views
from wireloom.model.objects import Object

from ...apis.nephio import API_VERSION, Interface, Node
from ...kit.unreadable import find
from ..decisions import names
from ..decisions.ends import End
from ..indexes import Indexes
from ..resources import HOST_LABEL, Holder, Port, PortSpec, VniClaim

PortsOfClaim = dict[tuple[str, str], Port]  # by cluster and name


def attempt_all(*steps: Callable[[], object]) -> None:
    """Runs every step even if one raises or parks, so that one cluster cannot delay another's end."""
    with ExitStack() as later:
        for step in reversed(steps):
            later.callback(step)


def of_claim(indexes: Indexes, ctx: Context, claim: VniClaim) -> PortsOfClaim:
    """The Ports of a claim's Link. An invalid Port raises, so that its VNI is not freed."""
    found: PortsOfClaim = {}
    for cluster in claim.spec.clusters:
        with suppress(ClusterGone):
            if (there := ctx.cluster(cluster)).has(Port):
                ports = there.list(Port, index=(indexes.ports, claim.spec.holder.uid))
                found |= {(cluster, port.metadata.name): port for port in ports}
    return found


def at(ctx: Context, cluster: str, interface: Interface) -> Port | None:
    """The Port of whichever Link has the interface."""
    return ctx.cluster(cluster).get(Port, names.end_port(interface))


def endpoint_at(ctx: Context, cluster: str, interface: Interface) -> Views.Endpoint | None:
    return Views(ctx).endpoint(cluster, interface.topology, interface.node_name, interface.interface_name)


def held_by(holder: Holder) -> str:
    return f"it is held by {holder.title}"


def conflict(ctx: Context, end: End, holder: Holder, *, of_endpoint: bool) -> str:
    """Why the holder cannot have the end's interface, if it cannot."""
    there, interface = ctx.cluster(end.where.cluster), end.interface
    if (port := end.port or at(ctx, end.where.cluster, interface)) and port.spec.holder.uid != holder.uid:
        return held_by(port.spec.holder)
    if not of_endpoint:
        return ""
    if endpoint := end.endpoint:
        other = endpoint.claim if endpoint.claim and not _is_claimed_by(endpoint, holder) else None
        return (
            f"it is held by {other.get('kind')} {other.get('namespace')}/{other.get('name')}" if other else ""
        )
    # A wire that exists outlasts an Endpoint that is missing for a moment.
    if not port and there.has(Node) and find(there, Node, interface.node_name, namespace=interface.topology):
        return f"Node {interface.node_name} has no Endpoint for it"
    return ""


def write(there: Cluster, name: str, spec: PortSpec, present: Port | None) -> Port:
    """Raises AlreadyExists if another holder has been quicker.

    A CRD that is too old drops the probe. It drops the agent's details too, and the Link then says so.
    """
    labels = {HOST_LABEL: names.host_label(spec.host)}
    if not present:
        return there.create(Port(metadata=Metadata(name=name, labels=labels), spec=spec), allow_loss=True)
    # The client would send nothing either, but only after serializing the Port twice.
    if present.spec == spec and labels.items() <= present.metadata.labels.items():
        return present
    return there.patch(present, {"metadata": {"labels": labels}, "spec": spec.model_dump()}, allow_loss=True)


def claim_endpoint(ctx: Context, endpoint: Views.Endpoint, holder: Holder) -> None:
    if not endpoint.claim:
        _set_claim(ctx, endpoint, {"apiVersion": API_VERSION, **_reference(holder)})


def release_endpoint(ctx: Context, cluster: str, spec: PortSpec) -> None:
    if (endpoint := endpoint_at(ctx, cluster, spec)) and _is_claimed_by(endpoint, spec.holder):
        _set_claim(ctx, endpoint, None)


def release(ctx: Context, cluster: str, port: Port) -> bool:
    """Starts the Port's removal, and returns whether it is gone. If not, its agent's report wakes the key."""
    if _may_have_devices(ctx, cluster, port):
        ctx.cluster(cluster).patch(port, {"spec": {"built": False, "peer": ""}})
        return False
    discard(ctx, cluster, port)
    return True


def discard(ctx: Context, cluster: str, port: Port) -> None:
    """Deletes the Port without waiting for its agent to confirm that the devices have gone."""
    release_endpoint(ctx, cluster, port.spec)
    ctx.cluster(cluster).delete(port)


def release_all(indexes: Indexes, ctx: Context, claim: VniClaim) -> bool:
    """The VNI goes last, so that no other Link gets it while a tunnel has it."""
    left = of_claim(indexes, ctx, claim)

    def release_one(where: tuple[str, str]) -> None:
        if release(ctx, where[0], left[where]):
            del left[where]

    attempt_all(*(partial(release_one, where) for where in left))
    if not left:
        ctx.delete(claim)
    return not left


def _may_have_devices(ctx: Context, cluster: str, port: Port) -> bool:
    """False once the agent has confirmed, or the Pod or host is gone. A silent host may have them."""
    spec, status, views = port.spec, port.status, Views(ctx)
    if not status or (status.state, status.observed_generation) == ("Removed", port.metadata.generation):
        return False
    if spec.pod and ((pod := views.pod(cluster, spec.topology, spec.pod)) is None or pod.uid != spec.pod_uid):
        return False
    return status.host == spec.host and views.node(cluster, spec.host) is not None


def _reference(holder: Holder) -> dict[str, str]:
    return holder.model_dump(exclude={"uid"})


def _is_claimed_by(endpoint: Views.Endpoint, holder: Holder) -> bool:
    return _reference(holder).items() <= (endpoint.claim or {}).items()


def _set_claim(ctx: Context, endpoint: Views.Endpoint, claim: Object | None) -> None:
    version = endpoint.obj["metadata"]["resourceVersion"]
    ctx.cluster(endpoint.cluster).patch_status(endpoint.obj, {"claimRef": claim}, version=version)
