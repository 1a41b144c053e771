"""The fleet's machines: adding them, and seeing how far each has come."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from wireloom import Client, Condition, FleetClient, Forbidden, WireloomError

from ..kit.unreadable import Unreadable, list_all
from .decisions.inputs import addresses_of
from .inventory import Row, refuse
from .resources import PXE, READY, IENode

_AT_ONCE = 16


@dataclass(frozen=True)
class Stage:
    cluster: str
    name: str
    mac: str
    address: str
    stage: str
    message: str


def add(fleet: FleetClient, rows: Sequence[Row], namespace: str) -> None:
    """Every server is asked first, so that a row which one would refuse leaves all as it was."""
    known, by_cluster = fleet.cluster_names(), defaultdict[str, list[Row]](list)
    spellings = {name.lower(): name for name in known} | {name: name for name in known}
    for row in rows:
        by_cluster[spellings.get(row.cluster) or spellings.get(row.cluster.lower(), row.cluster)].append(row)
    refuse([one for cluster, own in by_cluster.items() for one in _problems(fleet, cluster, own, namespace)])
    for cluster, own in by_cluster.items():
        # Known machines go first, since admission refuses a new one an address that they have yet to give up.
        known_first = _known_and_new(client := fleet.cluster(cluster), own)
        if failures := [one for group in known_first for one in _send(client.apply, group, namespace)]:
            raise WireloomError(f"only some lines were applied, so run it again: {failures[0]}")


def _problems(fleet: FleetClient, cluster: str, rows: Sequence[Row], namespace: str) -> list[str]:
    """Why a cluster would refuse the rows. A problem of the whole cluster is said once, for its first row."""
    replaced = {row.machine.name for row in rows}
    try:
        client = fleet.cluster(cluster)
        staying = [one for one in list_all(client, IENode) if one.metadata.name not in replaced]
        for obj in rows[0].objects(namespace):
            client.dry_run(obj, force=True)
    except Forbidden as error:
        advice = f"`wireloom pxe rbac import` prints the roles for cluster {cluster}"
        return [f"line {rows[0].line}: {error} ({advice})"]
    except WireloomError as error:
        return [f"line {rows[0].line}: {error}"]
    holders = {address.lower(): one.metadata.name for one in staying for address in addresses_of(one)}
    taken = [
        f"line {row.line}: IENode {holders[address]} has {address} already"
        for row in rows
        for address in (row.machine.mac, str(row.machine.address))
        if address in holders
    ]
    return taken or _send(client.dry_run, rows[1:], namespace)


def _known_and_new(client: Client, rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    known = {one.metadata.name for one in list_all(client, IENode)}
    return (
        [row for row in rows if row.machine.name in known],
        [row for row in rows if row.machine.name not in known],
    )


def _send(write: Callable[..., object], rows: Sequence[Row], namespace: str) -> list[str]:
    """Returns what has failed."""

    def send(row: Row) -> str:
        try:
            for obj in row.objects(namespace):
                write(obj, force=True)
        except WireloomError as error:
            return f"line {row.line}: {error}"
        return ""

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(filter(None, pool.map(send, rows)))


def stages(fleet: FleetClient, clusters: Sequence[str]) -> tuple[list[Stage], list[str]]:
    """The stage of each machine, and an error for each cluster that could not be read."""

    def of_cluster(name: str) -> list[Stage] | str:
        try:
            client = fleet.cluster(name)
            if not client.has(PXE):
                return []
            nodes = {one.metadata.name: one for one in list_all(client, IENode)}
            requests = {one.metadata.name: one for one in list_all(client, PXE)}
        except WireloomError as error:
            return f"cluster {name}: {error}"
        found = []
        for machine in sorted({*nodes, *requests}):
            node = nodes.get(machine)
            addresses = addresses_of(node) if node else ("", "")
            found.append(Stage(name, machine, *addresses, *_stage(requests.get(machine))))
        return found

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        answers = list(pool.map(of_cluster, clusters))
    gaps = [answer for answer in answers if isinstance(answer, str)]
    return [one for answer in answers if isinstance(answer, list) for one in answer], gaps


def _stage(pxe: PXE | Unreadable | None) -> tuple[str, str]:
    if pxe is None:
        return "NotRequested", "It has no PXE"
    if isinstance(pxe, Unreadable):
        return "Invalid", pxe.problem
    ready = Condition.of(pxe, READY)
    return ready.reason or "Pending", ready.message
