"""`wireloom lab ...`"""

import asyncio
import dataclasses
import shlex
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Literal

import typer

from wireloom import Client, FleetClient, Metadata, WireloomError, output
from wireloom.model.text import printable

from ..apis.netcon.kinds import DEFAULT_NAMESPACE as POOLS
from ..kit.options import (
    Format,
    Kubeconfig,
    KubeContext,
    command_group,
    listen_address,
    listen_option,
    namespace_name,
    namespace_option,
    secret_file_option,
    secret_from,
)
from ..kit.unreadable import Unreadable, list_all, list_partitioned
from . import install
from .client import deploying, drawing, nodes, options
from .client.options import FileArgument, Name, Namespace, Timeout, Topo
from .render.names import DEFAULT_NAMESPACE
from .render.renderer import Renderer
from .resources import API_VERSION, Lab, LabSpec, LabStatus, Placement
from .topology import naming

_ADMIN_VARIABLE = "WIRELOOM_LAB_ADMIN_PASSWORD"
_NODE_COLUMNS = ("name", "kind", "image", "state", "cluster", "host", "pod", "address", "ports", "detail")

commands = command_group("Run containerlab topologies across the fleet.")


@commands.command()
def render(
    file: FileArgument = None, topo: Topo = None, name: Name = "", namespace: Namespace = DEFAULT_NAMESPACE
) -> None:
    """Print the objects that a topology becomes. It needs no cluster."""
    _, topology = options.read(file, topo, name)
    output.print_manifests(Renderer(topology, namespace, naming.lab_name(topology.name)).manifests())


@commands.command()
def deploy(
    file: FileArgument = None,
    topo: Topo = None,
    name: Name = "",
    namespace: Namespace = DEFAULT_NAMESPACE,
    cluster_selector: Annotated[str, typer.Option(help="Use only the clusters with these labels.")] = "",
    place: Annotated[
        list[str] | None,
        typer.Option(metavar="NODES=CLUSTER", help="Keep some nodes to a cluster, as in 'leaf*=edge1'."),
    ] = None,
    reconfigure: Annotated[bool, typer.Option("--reconfigure", "-c", help="Destroy it first.")] = False,
    print_only: Annotated[bool, typer.Option("--print", help="Print the Lab, and create nothing.")] = False,
    wait: Annotated[bool, typer.Option(help="Show its progress until it is ready.")] = True,
    timeout: Timeout = 600,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Create a lab, or change what differs in one that runs."""
    pins = options.pairs(place, "--place")
    if not all(pins.values()):
        raise typer.BadParameter("name a cluster after the =", param_hint="--place")
    sources, topology = options.read(file, topo, name)
    spec = LabSpec(
        topology=sources.text,
        files=list(sources.taken.values()),
        variables=sources.variables,
        cluster_selector=cluster_selector,
        placements=[Placement(nodes=pattern, cluster=cluster) for pattern, cluster in pins.items()],
    )
    lab = Lab(metadata=Metadata(name=naming.lab_name(topology.name), namespace=namespace), spec=spec)
    if print_only:
        fields = lab.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        output.print_manifests([{"apiVersion": API_VERSION, "kind": "Lab"} | fields])
        return
    with Client(kubeconfig, context=context, manager="wireloom-lab") as client:
        deploying.require_crd(client)
        if reconfigure and (old := client.get(Lab, lab.metadata.name, namespace=namespace)):
            client.delete(old)
            deploying.await_gone(client, old, timeout=timeout)
        lab = client.apply(lab, force=True)
        if wait:
            lab = deploying.await_ready(client, lab, timeout=timeout)
            _print_nodes(lab)
            _warn(one for one in lab.status.warnings if one not in topology.warnings)


@commands.command("list")
def list_labs(format: Format = "table", kubeconfig: Kubeconfig = None, context: KubeContext = None) -> None:
    """List the labs of every namespace."""
    with Client(kubeconfig, context=context) as client:
        deploying.require_crd(client)
        rows = list(map(_summary, list_all(client, Lab)))
    if format == "json":
        output.print_json(rows)
        return
    detailed = (row | {"detail": row["message"]} for row in rows)
    output.print_columns(detailed, "namespace", "name", "ready", "nodes", "links", "clusters", "detail")


def _summary(lab: Lab | Unreadable) -> dict[str, object]:
    status = lab.status if isinstance(lab, Lab) else LabStatus()
    return {
        "namespace": lab.metadata.namespace,
        "name": lab.metadata.name,
        "ready": isinstance(lab, Lab) and bool(lab.readiness.status),
        "nodes": status.ready_nodes,
        "links": status.wired_links,
        "clusters": status.clusters,
        "message": lab.readiness.message if isinstance(lab, Lab) else lab.problem,
    }


@commands.command()
def inspect(
    file: FileArgument = None,
    topo: Topo = None,
    name: Name = "",
    namespace: Namespace = DEFAULT_NAMESPACE,
    format: Format = "table",
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Show a lab's nodes, and any link that is not wired."""
    name = options.lab_name(file, topo, name)
    with Client(kubeconfig, context=context) as client:
        lab = deploying.get(client, namespace, name)
    if format == "json":
        place = {"namespace": lab.status.namespace}
        output.print_json(node.model_dump(by_alias=True) | place for node in lab.status.nodes)
        return
    _print_nodes(lab)
    _warn(lab.status.warnings)
    for link in lab.status.links:
        if not link.wired:
            output.note(f"{' to '.join(link.endpoints)} is not wired: {link.message}")
    if not lab.readiness.status:
        output.note(f"It is not ready: {lab.readiness.message}")


@commands.command("exec")
def run_in_nodes(
    cmd: Annotated[list[str], typer.Option(help="A command. It gets no shell. Repeatable.")],
    file: FileArgument = None,
    topo: Topo = None,
    name: Name = "",
    namespace: Namespace = DEFAULT_NAMESPACE,
    label: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only nodes with it, as clab-node-name=r1.")
    ] = None,
    format: Format = "table",
    timeout: Timeout = 60,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Run commands in a lab's nodes. The exit status is 1 if any fails."""
    wanted, name = options.pairs(label, "--label"), options.lab_name(file, topo, name)
    lines = list(map(_words, cmd))
    with FleetClient(kubeconfig, context=context) as fleet, ThreadPoolExecutor(8) as pool:
        lab = deploying.get(fleet, namespace, name)
        labels = nodes.labels_of(lab) if wanted else {}
        chosen = [node for node in lab.status.nodes if wanted.items() <= labels.get(node.name, {}).items()]
        if not chosen:
            raise WireloomError(f"lab {name} has no node{' with those labels' if wanted else ' yet'}")
        by_node = pool.map(
            lambda node: [nodes.run(fleet, lab, node, one, timeout=timeout) for one in lines], chosen
        )
        results = [result for results in by_node for result in results]
    if format == "json":
        output.print_json(map(dataclasses.asdict, results))
    for result in results if format == "table" else ():
        for text, stream in (result.stdout, sys.stdout), (result.stderr, sys.stderr):
            for line in text.expandtabs().splitlines():
                print(f"{result.node}: " * (len(chosen) > 1) + printable(line), file=stream)
    raise typer.Exit(any(result.returncode != 0 for result in results))


@commands.command()
def graph(
    file: FileArgument = None,
    topo: Topo = None,
    name: Name = "",
    namespace: Namespace = DEFAULT_NAMESPACE,
    offline: Annotated[bool, typer.Option("--offline", help="Draw the file, and ask no cluster.")] = False,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Print a drawing of a lab, as SVG."""
    if offline:
        print(drawing.of_topology(options.read(file, topo, name)[1]))
        return
    name = options.lab_name(file, topo, name)
    try:
        with Client(kubeconfig, context=context) as client:
            print(drawing.of_lab(deploying.get(client, namespace, name)))
    except WireloomError as error:
        raise WireloomError(f"{error}\nWith --offline it draws the file.") from None


@commands.command()
def destroy(
    file: FileArgument = None,
    topo: Topo = None,
    name: Name = "",
    namespace: Namespace = DEFAULT_NAMESPACE,
    every: Annotated[bool, typer.Option("--all", "-a", help="Every lab of the namespace.")] = False,
    cleanup: Annotated[bool, typer.Option("--cleanup", "-c", help="Has no effect: no files stay.")] = False,
    timeout: Timeout = 600,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Remove a lab from every cluster."""
    if every and (file or topo or name):
        raise typer.BadParameter("a lab is named too: choose one", param_hint="--all")
    name = "" if every else options.lab_name(file, topo, name)
    with Client(kubeconfig, context=context) as client:
        deploying.require_crd(client)
        labs, unreadable = (
            list_partitioned(client, Lab, namespace=namespace)
            if every
            else ([deploying.get(client, namespace, name)], [])
        )
        for lab in labs:
            client.delete(lab)
        for lab in labs:
            deploying.await_gone(client, lab, timeout=timeout)
            output.note(f"Destroyed lab {lab.metadata.name}")
    if unreadable:  # The clean-up of an invalid Lab cannot run, so deleting one would leave it terminating.
        raise WireloomError(f"mend these to destroy them: {'; '.join(one.problem for one in unreadable)}")


PoolNamespace = Annotated[str, namespace_option("WIRELOOM_PROBLEMS_NAMESPACE", "Where the Problems are.")]


@commands.command("gateway")
def run_gateway(
    host_key: Annotated[
        Path, typer.Option(envvar="WIRELOOM_LAB_HOST_KEY", metavar="FILE", help="As ssh-keygen makes one.")
    ],
    listen: Annotated[str, listen_option("WIRELOOM_LAB_GATEWAY_LISTEN")] = "127.0.0.1:2222",
    namespace: PoolNamespace = POOLS,
    admin_password_file: Annotated[
        Path | None, secret_file_option(_ADMIN_VARIABLE, "For ncadmin_ users.")
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Let those who have acquired a pool's lab log in to its nodes, over SSH."""
    try:
        import asyncssh

        from .gateway.server import Gateway
    except ImportError as error:
        raise WireloomError(f"the gateway needs `pip install 'wireloom[labs]'`: {error}") from None
    address = listen_address(listen)
    password = secret_from(admin_password_file, _ADMIN_VARIABLE, flag="--admin-password-file")
    try:
        key = asyncssh.read_private_key(host_key)
    except (OSError, asyncssh.KeyImportError) as error:
        cause = getattr(error, "strerror", error)
        raise typer.BadParameter(
            f"{cause}: make one with ssh-keygen -t ed25519 -N ''", param_hint="--host-key"
        ) from None
    with FleetClient(kubeconfig, context=context, manager="wireloom-lab-gateway") as fleet:
        asyncio.run(Gateway(fleet, namespace, password).serve(*address, key))


@commands.command("rbac")
def print_rbac(
    command: Annotated[Literal["gateway"], typer.Argument(help="Whose roles to print.")],
    namespace: PoolNamespace = POOLS,
    secret_namespace: Annotated[
        str, typer.Option(callback=namespace_name, help="Where the kubeconfig Secrets are.")
    ] = "wireloom",
    labs_at_home: Annotated[
        bool, typer.Option("--labs-at-home", help="The home cluster is a Worker too.")
    ] = False,
) -> None:
    """Print a service account with the least that the gateway needs."""
    output.print_manifests(install.for_gateway(namespace, secret_namespace, labs_at_home=labs_at_home))


def _print_nodes(lab: Lab) -> None:
    rows = (
        node.model_dump()
        | {"pod": f"{lab.status.namespace}/{node.pod}", "ports": node.ports or "", "detail": node.message}
        for node in lab.status.nodes
    )
    output.print_columns(rows, *_NODE_COLUMNS)


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        output.note(f"Warning: {warning}")


def _words(line: str) -> list[str]:
    try:
        if words := shlex.split(line):
            return words
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--cmd") from None
    raise typer.BadParameter("it is empty", param_hint="--cmd")
