"""From a Link to its VNI and its two Ports, and from what their agents report to its status."""

import dataclasses
from collections.abc import Sequence
from functools import partial

from wireloom import AlreadyExists, Condition, Context, InvalidObject, Key, Requeue

from ...apis.nephio import READY, WIRED, Link, LinkEnd, LinkStatus
from ..decisions import names, validation
from ..decisions.ends import End, port_for
from ..decisions.status import link_status, not_wired, wired
from ..decisions.terms import BadAnnotation, terms_of
from ..indexes import HOST, Indexes
from ..resources import UDP_PORT, Holder, Port, VniClaim
from ..settings import Settings
from . import ports, vnis
from .locating import locate

FINALIZER = "wire.nephio.org/finalizer"
_INHERITED_FINALIZER = "link.topo.nephio.org/finalizer"  # wire-connector's second one
_CLAIMED = Condition(type=READY, status=True, reason="Ready", message="Both ends are claimed")
_UNTIL_THE_WINNER_IS_CACHED = Requeue(after=0.2)
_UNLESS_AN_AGENT_REPORTS_SOONER = Requeue(after=2)


class _Unclaimable(Exception):
    """The Link cannot have all that it needs, so it keeps nothing."""


class _NoPorts(_Unclaimable):
    """An end's cluster does not serve Ports."""

    def __init__(self, interface: LinkEnd, cluster: str) -> None:
        advice = "apply what `wireloom crds wiring` prints"
        super().__init__(f"{interface.title}: cluster {cluster} lacks the CRDs: {advice}")
        self.cluster = cluster


def reconcile(settings: Settings, indexes: Indexes, ctx: Context, key: Key) -> Requeue | None:
    if (link := ctx.get(Link, key)) is None:
        return None
    try:
        return _converge(settings, indexes, ctx, link)
    except InvalidObject as error:
        ctx.event(link, "Blocked", f"The Link stays as it is until this is mended: {error}", warning=True)
        raise


def _converge(settings: Settings, indexes: Indexes, ctx: Context, link: Link) -> Requeue | None:
    claims = ctx.list(VniClaim, index=(indexes.claims, link.metadata.uid))
    claim = claims[0] if claims else None
    for spare in claims[1:]:  # A run that had lost its lease may have made a second.
        ctx.delete(spare)
    try:
        return _wire(settings, indexes, ctx, link, claim)
    except AlreadyExists:
        return _UNTIL_THE_WINNER_IS_CACHED
    except BadAnnotation as cause:  # A typing error must not cost a Link its wire.
        _report(ctx, link, LinkStatus(), [not_wired("Failure", f"The Link stays as it is: {cause}")])
    except _Unclaimable as cause:
        if claim and isinstance(cause, _NoPorts) and cause.cluster in claim.spec.clusters:
            # The Link has had a Port there, and nothing shows that the Port has gone.
            _report(ctx, link, LinkStatus(), [not_wired("Wiring", str(cause))])
            return None
        if claim:
            ports.release_all(indexes, ctx, claim)
        conditions = [
            Condition(type=READY, status=False, reason="Failed", message=str(cause)),
            not_wired("Unknown", str(cause)),
        ]
        _report(ctx, link, LinkStatus(vni=None, mtu=None, ends=None), conditions)
    return None


def clean(indexes: Indexes, ctx: Context, key: Key) -> Requeue | None:
    if (link := ctx.get(Link, key)) is None:
        return None
    for claim in ctx.list(VniClaim, index=(indexes.claims, link.metadata.uid)):
        if not ports.release_all(indexes, ctx, claim):
            left = ports.of_claim(indexes, ctx, claim).items()
            waits = (
                f"{port.spec.title} waits for the agent on {cluster}/{port.spec.host}"
                for (cluster, _), port in left
            )
            _report(ctx, link, LinkStatus(), [not_wired("Wiring", f"Unwiring: {'; '.join(waits)}")])
            return Requeue(after=300)  # The agent's report wakes the key sooner.
    if _INHERITED_FINALIZER in link.metadata.finalizers:
        others = [one for one in link.metadata.finalizers if one != _INHERITED_FINALIZER]
        ctx.patch(link, {"metadata": {"finalizers": others}}, version=link.metadata.resource_version)
    return None


def _wire(
    settings: Settings, indexes: Indexes, ctx: Context, link: Link, claim: VniClaim | None
) -> Requeue | None:
    is_new = not (claim or link.status.conditions)
    claimed = ports.of_claim(indexes, ctx, claim) if claim else {}
    if problem := validation.error_in(link.spec):
        raise _Unclaimable(problem)
    holder, terms = Holder.of("Link", link), terms_of(link, claim, claimed.values(), settings)
    ends = [_claimable_end(indexes, ctx, link, interface, claimed) for interface in link.spec.endpoints]
    wanted = [(end.where.cluster, names.end_port(end.interface)) for end in ends]
    leaving = [
        where for where in claimed if where not in wanted and not ports.release(ctx, where[0], claimed[where])
    ]
    clusters = sorted({cluster for cluster, _ in wanted + leaving})
    if not claim:
        claim = _allocate_vni(settings, ctx, holder, clusters, terms.udp_port)
    elif claim.spec.clusters != clusters:
        claim = ctx.patch(claim, {"spec": {"clusters": clusters}})

    vni = claim.spec.vni
    specs = [port_for(near, far, holder, vni, terms) for near, far in (ends, reversed(ends))]
    # A Port has the UDP port only while it has a tunnel, so the claim is where the Link keeps it.
    has_tunnel = any(spec.udp_port for spec in (*specs, *(port.spec for port in claimed.values())))
    if has_tunnel and claim.metadata.annotations.get(UDP_PORT) != str(terms.udp_port):
        ctx.patch(claim, {"metadata": {"annotations": {UDP_PORT: str(terms.udp_port)}}})

    def write(side: int) -> None:
        cluster, name = wanted[side]
        port = ports.write(ctx.cluster(cluster), name, specs[side], ends[side].port)
        ends[side] = dataclasses.replace(ends[side], port=port)
        if endpoint := ends[side].endpoint:
            ports.claim_endpoint(ctx, endpoint, holder)

    def create_the_rest() -> None:
        # In a fixed order, so that of two Links that want both interfaces, one gets both.
        for side in sorted((0, 1), key=wanted.__getitem__):
            if not ends[side].port:
                write(side)

    def is_about_to_be_wired() -> bool:
        """The agents' reports then wake the key, and would at once outdate a status written now."""
        return is_new and all(end.was_built and not end.is_host_down for end in ends)

    def report() -> None:
        if (present := [end for end in ends if end.port]) and not is_about_to_be_wired():
            shown = Condition.of(link, WIRED)
            is_current = shown.observed_generation == link.metadata.generation
            condition = wired(ends, vni, terms, shown=shown if is_current else None)
            _report(ctx, link, link_status(ends, vni), [*[_CLAIMED] * (present == ends), condition])

    ports.attempt_all(*(partial(write, side) for side in (0, 1) if ends[side].port), create_the_rest, report)
    return _UNLESS_AN_AGENT_REPORTS_SOONER if is_about_to_be_wired() else None


def _claimable_end(
    indexes: Indexes, ctx: Context, link: Link, interface: LinkEnd, claimed: ports.PortsOfClaim
) -> End:
    name = names.end_port(interface)
    had = sorted(
        ((cluster, port) for (cluster, its), port in claimed.items() if its == name),
        key=lambda one: not one[1].spec.built,
    )
    cluster, pod_uid = (had[0][0], had[0][1].spec.pod_uid) if had else ("", "")
    where = locate(ctx, interface.topology, interface.node_name, cluster=cluster, pod_uid=pod_uid)
    if not where.cluster:
        raise _Unclaimable(f"{interface.title}: {where.lack}")
    there, port = ctx.cluster(where.cluster), claimed.get((where.cluster, name))
    if not (port or there.has(Port)):
        raise _NoPorts(interface, where.cluster)
    of_endpoint = _claims_endpoints(link)
    endpoint = ports.endpoint_at(ctx, where.cluster, interface) if of_endpoint else None
    end = End(interface, where, port, endpoint=endpoint)
    if conflict := ports.conflict(ctx, end, Holder.of("Link", link), of_endpoint=of_endpoint):
        raise _Unclaimable(f"{interface.title}: {conflict}")
    unready = where.place and there.list(HOST, index=(indexes.unready_hosts, where.place.host))
    return dataclasses.replace(end, is_host_down=bool(unready))


def _claims_endpoints(link: Link) -> bool:
    """A LogicalInterconnect claims the Endpoints of its Links itself."""
    return not any(owner.get("kind") == "LogicalInterconnect" for owner in link.metadata.owner_references)


def _allocate_vni(
    settings: Settings, ctx: Context, holder: Holder, clusters: list[str], udp_port: int
) -> VniClaim:
    pool = vnis.pool(settings, ctx)
    if claim := vnis.allocate(ctx, pool, holder, clusters, udp_port):
        return claim
    raise _Unclaimable(f"every VNI from {pool.start} to {pool.stop - 1} is taken")


def _report(ctx: Context, link: Link, status: LinkStatus, conditions: Sequence[Condition]) -> None:
    """Writes the status if it has changed. Under the upstream CRD, only the conditions can show that."""

    def is_shown(wanted: Condition) -> bool:
        shown = Condition.of(link, wanted.type)
        said = (shown.status, shown.reason, shown.message, shown.observed_generation)
        return said == (wanted.status, wanted.reason, wanted.message, link.metadata.generation)

    stored, given = link.status.model_dump(), status.model_dump(include=status.model_fields_set)
    is_outdated = link.status.ends and any(stored[field] != given[field] for field in given)
    if is_outdated or not all(map(is_shown, conditions)):
        ctx.patch_status(link, status, conditions=conditions, allow_loss=True)
