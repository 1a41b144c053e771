"""What the views give, and how each follows from a cached object."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from ...model.objects import Object
from .indexes import is_wired

Family: TypeAlias = Literal["IPv4", "IPv6"]


@dataclass(frozen=True, kw_only=True)
class _Entry:
    """Of the object that the entry comes from. A replaced object has a new `uid`."""

    cluster: str
    namespace: str
    name: str
    uid: str


@dataclass(frozen=True, kw_only=True)
class Topology(_Entry):
    """`rivals` are the other clusters that show the name, in the order in which they would take over."""

    rivals: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Pod(_Entry):
    """Where a link's end runs: a wired Pod, or a host standing in for one. Empty unless `ready`."""

    scheduled_on: str = ""  # also while it is not ready
    ready: bool = False
    host_name: str = ""
    host_ip: str = ""

    @classmethod
    def _of(cls, cluster: str, pod: Object) -> Self:
        known = origin(cluster, pod) | {"scheduled_on": pod["spec"].get("nodeName", "")}
        if not _is_up(pod):
            return cls(**known)
        return cls(**known, ready=True, host_name=pod["spec"]["nodeName"], host_ip=pod["status"]["hostIP"])


@dataclass(frozen=True, kw_only=True)
class Daemon(_Entry):
    """A host's wiring daemon. Empty unless `ready`."""

    ready: bool = False
    host_ip: str = ""
    address: str = ""
    port: int = 0

    @classmethod
    def _of(cls, cluster: str, pod: Object) -> Self:
        if not _is_up(pod):
            return cls(**origin(cluster, pod))
        host_ip, address = pod["status"]["hostIP"], pod["status"]["podIP"]
        return cls(**origin(cluster, pod), ready=True, host_ip=host_ip, address=address, port=9999)


@dataclass(frozen=True, kw_only=True)
class Node(_Entry):
    """`ready` needs both an address and the condition Ready. `wired` is that it is annotated for wiring."""

    ready: bool
    host_ip: str
    wired: bool = False

    @classmethod
    def _of(cls, cluster: str, node: Object, family: Family | None) -> Self:
        status = node.get("status") or {}
        addresses = [one["address"] for one in status.get("addresses") or () if one["type"] == "InternalIP"]
        # The first is of the host's primary family, and is the one that its Pods show as their hostIP.
        host_ip = next((one for one in addresses if family in (None, "IPv6" if ":" in one else "IPv4")), "")
        conditions = {one["type"]: one["status"] for one in status.get("conditions") or ()}
        ready = bool(host_ip) and conditions.get("Ready") == "True"
        return cls(**origin(cluster, node), ready=ready, host_ip=host_ip, wired=is_wired(node))


@dataclass(frozen=True, kw_only=True)
class Service(_Entry):
    """`address` is the load balancer's IP or, failing that, its host name."""

    ready: bool
    address: str
    port: int

    @classmethod
    def _of(cls, cluster: str, service: Object) -> Self:
        ingress = (service.get("status") or {}).get("loadBalancer", {}).get("ingress") or ()
        address = next(filter(None, (one.get("ip") or one.get("hostname") for one in ingress)), "")
        port = next((one["port"] for one in service["spec"].get("ports") or ()), 0)
        return cls(**origin(cluster, service), ready=bool(address and port), address=address, port=port)


@dataclass(frozen=True, kw_only=True)
class Endpoint(_Entry):
    """`obj` is the whole object, fit to pass to a write, and `claim` its `status.claimRef`."""

    obj: Object
    claim: Object | None

    @classmethod
    def _of(cls, cluster: str, endpoint: Object) -> Self:
        claim = (endpoint.get("status") or {}).get("claimRef") or None
        return cls(**origin(cluster, endpoint), obj=endpoint, claim=claim)


def origin(cluster: str, obj: Object) -> Object:
    return {"cluster": cluster} | {
        part: obj["metadata"].get(part, "") for part in ("namespace", "name", "uid")
    }


def _is_up(pod: Object) -> bool:
    """Only the first container counts: the others, and so the Pod, may be waiting for their wires."""
    status = pod.get("status") or {}
    first = (status.get("containerStatuses") or [{}])[0]
    return all((pod["spec"].get("nodeName"), first.get("ready"), status.get("podIPs"), status.get("hostIP")))
