"""`wireloom wiring ...`"""

import dataclasses
from typing import Annotated

import typer

from wireloom import Client, WireloomError, output

from ..kit import drawing
from ..kit.options import Format, Kubeconfig, KubeContext, command_group, namespace_option
from ..kit.signals import exit_on_sigterm
from . import install, listing

commands = command_group("The wiring operator's node agent, and its wires.")

_CONTAINERD = "/run/containerd/containerd.sock"
_UNDERLAY_HELP = "The address, or the name of the device, at which the host's tunnels end."

RuntimeSocket = Annotated[
    str,
    typer.Option(envvar="WIRELOOM_WIRING_RUNTIME_SOCKET", metavar="PATH", help="The container runtime's."),
]
Topologies = Annotated[
    list[str] | None, typer.Argument(metavar="[TOPOLOGY]...", help="Only the Links with an end in these.")
]


@commands.command("agent")
def run_agent(
    host: Annotated[str, typer.Option(envvar="WIRELOOM_WIRING_HOST", help="This host's Kubernetes Node.")],
    underlay: Annotated[str, typer.Option(envvar="WIRELOOM_WIRING_UNDERLAY", help=_UNDERLAY_HELP)],
    runtime_socket: RuntimeSocket = _CONTAINERD,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Build this host's wires, and keep them as they should be."""
    try:
        from .agent.loop import Agent
    except ImportError as error:
        raise WireloomError(f"the agent needs Linux and `pip install 'wireloom[wiring]'`: {error}") from None
    exit_on_sigterm()
    with Client(kubeconfig, context=context, manager="wireloom-wiring-agent") as client:
        Agent(client, host, underlay=underlay, runtime_socket=runtime_socket).run()


@commands.command("manifests")
def print_manifests(
    image: Annotated[str, typer.Option(help="One that has `wireloom`, with the extra `wiring`.")],
    namespace: Annotated[
        str,
        namespace_option("WIRELOOM_WIRING_NAMESPACE", "Which is labelled to allow privileged Pods."),
    ] = "wireloom-wiring",
    underlay: Annotated[
        str, typer.Option(help="A device's name. Default: the one with the Node's address.")
    ] = "",
    runtime_socket: RuntimeSocket = _CONTAINERD,
) -> None:
    """Print the agent's DaemonSet and roles, for each cluster that has ends."""
    socket = runtime_socket.removeprefix("unix://")
    if not socket.startswith("/") or socket.count("/") < 2:
        raise typer.BadParameter(f"give a path such as {_CONTAINERD}", param_hint="--runtime-socket")
    output.print_manifests(install.agent(namespace, image, underlay=underlay, runtime_socket=socket))


@commands.command("list")
def list_wires(
    topologies: Topologies = None,
    format: Format = "table",
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """List the fleet's wires."""
    wires = _wires(topologies, kubeconfig, context)
    if format == "json":
        output.print_json(map(dataclasses.asdict, wires))
        return
    rows = [
        [
            f"{wire.namespace}/{wire.name}",
            *(f"{end.topology}/{end.node}/{end.interface}" for end in wire.ends),
            *(wire.vni, wire.wired, wire.message),
        ]
        for wire in wires
    ]
    output.print_table(["link", "a", "b", "vni", "wired", "detail"], rows)


@commands.command("graph")
def draw_wires(
    topologies: Topologies = None, kubeconfig: Kubeconfig = None, context: KubeContext = None
) -> None:
    """Print a drawing of the wires, as SVG."""
    if not (wires := _wires(topologies, kubeconfig, context)):
        raise WireloomError(f"no Link has an end in {' or '.join(topologies or ['any topology'])}")
    print(drawing.draw(wires))


def _wires(topologies: list[str] | None, kubeconfig: str | None, context: str | None) -> list[drawing.Wire]:
    with Client(kubeconfig, context=context) as client:
        return listing.wires(client, topologies or [])
