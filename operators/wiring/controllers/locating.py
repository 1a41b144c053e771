"""Finding an end's Pod or host.

An end stays in its cluster while its Pod is there. That read parks while the answer is unknown, so the search
of the fleet need not wait for every cluster, and still no wire is cut on a guess.
"""

from contextlib import suppress

from wireloom import ClusterGone, Context, Views

from ..decisions.ends import EndLocation, Place

_OPT_IN = "annotated nephio.org/wiring=true"


def locate(ctx: Context, topology: str, node: str, *, cluster: str, pod_uid: str) -> EndLocation:
    """`cluster` and `pod_uid` are where the end has been, if anywhere."""
    views, before = Views(ctx), None
    with suppress(ClusterGone):
        before = locate_in(ctx, cluster, topology, node, pod_uid=pod_uid) if cluster else None
    if before and before.place:
        return before
    if labelled := views.topology(topology, partial=True):
        return locate_in(ctx, labelled.cluster, topology, node)
    match sorted({pod.cluster for pod in views.pods(topology, node)}):
        case [only]:
            return locate_in(ctx, only, topology, node)
        case []:
            lack = (
                f"no cluster has the topology {topology}, or a Pod {node} in that namespace that is {_OPT_IN}"
            )
        case several:
            lack = (
                f"clusters {', '.join(several)} each have that Pod: "
                f"label the namespace in one of them inv.nephio.org/topology={topology}"
            )
    return before or EndLocation(lack=lack)


def locate_in(ctx: Context, cluster: str, topology: str, node: str, *, pod_uid: str = "") -> EndLocation:
    """Of several Pods, as during a roll-out, the one that has the interface keeps it."""
    views = Views(ctx)
    if pods := views.pods(topology, node, cluster=cluster):
        pod = min(pods, key=lambda one: (one.uid != pod_uid, not one.scheduled_on))
        if not pod.scheduled_on:
            return EndLocation(cluster, lack=f"Pod {pod.name} to be scheduled")
        return EndLocation(cluster, Place(pod.scheduled_on, pod.name, pod.uid, pod.host_ip))
    if (host := views.node(cluster, node)) and host.wired:
        return EndLocation(cluster, Place(node, address=host.host_ip))
    return EndLocation(cluster, lack=f"a Pod or host of that name in cluster {cluster} that is {_OPT_IN}")
