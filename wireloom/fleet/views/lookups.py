"""Typed lookups over the shared caches."""

from typing import TypeAlias

from ...client.context import Context, over_shared_caches
from ...model.errors import UsageError
from ...model.kinds import Kind
from ...model.objects import Object, is_terminating
from . import entries, indexes
from .indexes import SHARED


class Views:
    """The fleet's topologies, pods, hosts, daemons, services and endpoints, for one run.

    These reads need no declaration, and are tracked and park like any other. None means that the object
    is absent, terminating or does not qualify; it never means unknown.
    """

    Daemon: TypeAlias = entries.Daemon
    Endpoint: TypeAlias = entries.Endpoint
    Node: TypeAlias = entries.Node
    Pod: TypeAlias = entries.Pod
    Service: TypeAlias = entries.Service
    Topology: TypeAlias = entries.Topology

    def __init__(self, ctx: Context) -> None:
        self._ctx = over_shared_caches(ctx)

    def topology(self, name: str, *, partial: bool = False) -> entries.Topology | None:
        """The oldest namespace in the fleet that is labelled as the topology of its own name.

        Only "there is none" waits for every cluster, and with `partial` not even that. One that syncs later
        and has an older wakes the key.
        """
        lookup, index = self._ctx.lookup, indexes.TOPOLOGY_BY_NAME
        found = lookup(index, name, partial=True) or ({} if partial else lookup(index, name))
        if not found:
            return None
        owner, *rivals = sorted(found, key=lambda key: (_created(found[key]), key.cluster))
        origin = entries.origin(owner.cluster, found[owner])
        return entries.Topology(**origin, rivals=tuple(key.cluster for key in rivals))

    def pod(self, cluster: str, namespace: str, name: str) -> entries.Pod | None:
        """A Pod that is annotated for wiring."""
        pod = self._get(indexes.POD, cluster, namespace, name)
        return entries.Pod._of(cluster, pod) if pod and indexes.is_wired(pod) else None

    def pods(self, namespace: str, node: str, *, cluster: str | None = None) -> list[entries.Pod]:
        """The annotated Pods that have `node` as their name or their node-name label, oldest first.

        With no `cluster` they are from all the clusters that have synced.
        """
        index, value = indexes.POD_BY_NODE_NAME, f"{namespace}/{node}"
        if cluster:
            found = [
                (cluster, pod) for pod in self._ctx.cluster(cluster).list(indexes.POD, index=(index, value))
            ]
        else:
            found = [(key.cluster, pod) for key, pod in self._ctx.lookup(index, value, partial=True).items()]
        return [entries.Pod._of(*one) for one in sorted(found, key=lambda one: _created(one[1]))]

    def host(self, cluster: str, name: str, *, family: entries.Family | None = None) -> entries.Pod | None:
        """A Node standing in for a pod, for a link that ends on the host itself."""
        if (node := self.node(cluster, name, family=family)) is None:
            return None
        return entries.Pod(
            cluster=cluster,
            namespace="",
            name=name,
            uid=node.uid,
            scheduled_on=name,
            ready=node.ready,
            host_name=name if node.ready else "",
            host_ip=node.host_ip if node.ready else "",
        )

    def node(self, cluster: str, name: str, *, family: entries.Family | None = None) -> entries.Node | None:
        """With no `family`, its address is of the host's primary one."""
        if family not in (None, "IPv4", "IPv6"):
            raise UsageError(f'family= takes "IPv4" or "IPv6", not {family!r}')
        node = self._get(indexes.NODE, cluster, "", name)
        return entries.Node._of(cluster, node, family) if node else None

    def daemon(self, cluster: str, host: str) -> entries.Daemon | None:
        """Of several on one host, as during an upgrade, the newest that is ready, or else the newest."""
        pods = self._ctx.cluster(cluster).list(indexes.POD, index=(indexes.DAEMON_BY_HOST, host))
        daemons = [entries.Daemon._of(cluster, pod) for pod in sorted(pods, key=_created, reverse=True)]
        return max(daemons, key=lambda daemon: daemon.ready, default=None)

    def service(self, cluster: str, namespace: str, name: str = "wirer-service") -> entries.Service | None:
        service = self._get(indexes.SERVICE, cluster, namespace, name)
        return entries.Service._of(cluster, service) if service else None

    def endpoint(self, cluster: str, namespace: str, node: str, interface: str) -> entries.Endpoint | None:
        """The oldest Nephio Endpoint for that port. A cluster without the CRD has none."""
        there, port = self._ctx.cluster(cluster), indexes.port_key(node, interface)
        if not there.has(indexes.ENDPOINT):
            return None
        found = there.list(indexes.ENDPOINT, namespace=namespace, index=(indexes.ENDPOINT_BY_PORT, port))
        return entries.Endpoint._of(cluster, min(found, key=_created)) if found else None

    def shared(self, cluster: str, cache: str) -> list[Object]:
        """All of a shared cache, such as "nodes" or "pods", as it is kept. Any change to it wakes the key."""
        if cache not in SHARED:
            raise UsageError(f"no shared cache is called {cache!r}: choose from {', '.join(SHARED)}")
        return self._ctx.cluster(cluster).list(SHARED[cache])

    def _get(self, kind: Kind, cluster: str, namespace: str, name: str) -> Object | None:
        obj = self._ctx.cluster(cluster).get(kind, name, namespace=namespace)
        return None if obj is None or is_terminating(obj) else obj


def _created(obj: Object) -> str:
    return str(obj["metadata"]["creationTimestamp"])
