"""The fleet's machines: adding them, and seeing how far each has come."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from wireloom import Condition, FleetClient, WireloomError

from ..resources import PXE, READY, IENode
from .inventory import Row, refuse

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
    spellings = {name.lower(): name for name in fleet.cluster_names()}
    homes = {
        row.cluster: row.cluster
        if row.cluster in spellings.values()
        else spellings.get(row.cluster.lower(), row.cluster)
        for row in rows
    }
    names = {(homes[row.cluster], row.machine.name) for row in rows}
    problems, others = [], dict[str, dict[str, str]]()
    for row in rows:
        try:
            client = fleet.cluster(cluster := homes[row.cluster])
            if cluster not in others:
                staying = [one for one in client.list(IENode) if (cluster, one.metadata.name) not in names]
                others[cluster] = {
                    a: one.metadata.name
                    for one in staying
                    for a in (one.spec.mac_address.lower(), one.spec.ip_address)
                }
            for address in {row.machine.mac, str(row.machine.address)} & others[cluster].keys():
                raise WireloomError(f"IENode {others[cluster][address]} has {address} already")
            for obj in row.objects(namespace):
                client.dry_run(obj, force=True)
        except WireloomError as error:
            problems.append(f"line {row.line}: {error}")
            if homes[row.cluster] not in others:  # each further row of that cluster would wait for it again
                break
    refuse(problems)
    for row in rows:
        try:
            for obj in row.objects(namespace):
                fleet.cluster(homes[row.cluster]).apply(obj, force=True)
        except WireloomError as error:
            raise WireloomError(
                f"only the lines before {row.line} were applied, so run it again: {error}"
            ) from None


def stages(fleet: FleetClient, clusters: Sequence[str]) -> tuple[list[Stage], list[str]]:
    """With what could not be read."""

    def of_cluster(name: str) -> list[Stage] | str:
        try:
            client = fleet.cluster(name)
            if not client.has(PXE):
                return []
            nodes = {one.metadata.name: one.spec for one in client.list(IENode)}
            requests = {one.metadata.name: Condition.of(one, READY) for one in client.list(PXE)}
        except WireloomError as error:
            return f"cluster {name}: {error}"
        found = []
        for machine in sorted({*nodes, *requests}):
            node, ready = nodes.get(machine), requests.get(machine)
            addresses = (node.mac_address, node.ip_address) if node else ("", "")
            stage = (ready.reason or "Pending", ready.message) if ready else ("NotRequested", "It has no PXE")
            found.append(Stage(name, machine, *addresses, *stage))
        return found

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        answers = list(pool.map(of_cluster, clusters))
    gaps = [answer for answer in answers if isinstance(answer, str)]
    return [one for answer in answers if isinstance(answer, list) for one in answer], gaps
