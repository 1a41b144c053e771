"""`wireloom bgp ...`"""

from contextlib import suppress
from ipaddress import IPv4Address
from typing import Annotated

import typer

from wireloom import AlreadyExists, Client, Metadata, WireloomError, output

from ..kit import names
from ..kit.options import Kubeconfig, KubeContext, command_group, namespace_option
from ..kit.signals import exit_on_sigterm
from . import install, traceroute
from .decisions import addresses
from .decisions.names import result_name
from .resources import BgpPeerDiscovery, BgpPeerDiscoverySpec, labels_for
from .settings import FIRST_TARGET, MOST_PROBES, NAMESPACE, PROBES, SERVICE_ACCOUNT

commands = command_group("The bgp operator's discovery program.")

Namespace = Annotated[str, namespace_option("WIRELOOM_NAMESPACE", "The operator's --namespace.")]
Ignored = Annotated[str, typer.Option(hidden=True)]  # for flags that only cni-nanny's program uses


@commands.command("discover")
def discover(
    node_topology_value: Annotated[str, typer.Option(help="This host's rack.")],
    namespace: Namespace = NAMESPACE,
    bgp_neighbor_count: Annotated[int, typer.Option(min=1, help="Fail with fewer routers than this.")] = 1,
    traceroute_count: Annotated[int, typer.Option(min=1, max=MOST_PROBES, help="How many probes.")] = PROBES,
    bgp_traceroute_target: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Where the first goes. Each other goes to the next address."),
    ] = str(FIRST_TARGET),
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
    node_topology_label: Ignored = "",
    default_name: Ignored = "",
    requeue_interval: Ignored = "",
    metrics_bind_address: Ignored = "",
    health_probe_bind_address: Ignored = "",
) -> None:
    """Find this host's first-hop routers, and store them as its rack's BgpPeerDiscovery."""
    if not (node_topology_value and names.is_label_value(node_topology_value)):
        raise typer.BadParameter("give a label's value", param_hint="--node-topology-value")
    try:
        targets = [IPv4Address(bgp_traceroute_target) + step for step in range(traceroute_count)]
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--bgp-traceroute-target") from None
    exit_on_sigterm()
    with Client(kubeconfig, context=context, manager="wireloom-bgp-discovery") as client:
        routers = traceroute.first_hops(targets)
        found = ", ".join(map(str, routers)) or "none"
        usable = addresses.classify(map(str, routers)).routers
        if unusable := ", ".join(str(router) for router in routers if router not in usable):
            found += f" (link-local or reserved, and so left out: {unusable})"
        if len(usable) < bgp_neighbor_count:
            raise WireloomError(
                f"nothing is stored, as {bgp_neighbor_count} routers must answer: found {found}"
            )
        labels = labels_for("BgpPeerDiscovery", node_topology_value)
        metadata = Metadata(name=result_name(node_topology_value), namespace=namespace, labels=labels)
        result = BgpPeerDiscovery(metadata=metadata, spec=BgpPeerDiscoverySpec())
        with suppress(AlreadyExists):
            client.create(result)
        # All are stored, so that the operator can say which it leaves out.
        client.patch_status(result, {"discovered_peers": list(map(str, routers))})
    print(f"The routers of rack {node_topology_value}: {found}")


@commands.command("manifests")
def print_manifests(
    namespace: Namespace = NAMESPACE,
    service_account_name: Annotated[str, typer.Option(help="As given to the operator.")] = SERVICE_ACCOUNT,
) -> None:
    """Print the Jobs' namespace and service account, for each cluster."""
    output.print_manifests(install.account(service_account_name, namespace))
