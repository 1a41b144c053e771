"""`wireloom problems ...`"""

import asyncio
import os
import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from wireloom import Client, output

from ..apis.netcon.kinds import DEFAULT_NAMESPACE
from ..kit.options import (
    Kubeconfig,
    KubeContext,
    command_group,
    listen_address,
    listen_option,
    namespace_option,
    secret_file_option,
    secret_from,
)
from . import gauges, http_server, install
from .gateway.allocator import Allocator
from .gateway.server import Gateway

_TOKEN_VARIABLE = "WIRELOOM_PROBLEMS_TOKEN"

commands = command_group("What runs beside the problems operator.")

Namespace = Annotated[str, namespace_option("WIRELOOM_PROBLEMS_NAMESPACE", "Where the Problems are.")]


@commands.command("gateway")
def run_gateway(
    listen: Annotated[str, listen_option("WIRELOOM_PROBLEMS_GATEWAY_LISTEN")] = "127.0.0.1:8082",
    namespace: Namespace = DEFAULT_NAMESPACE,
    token_file: Annotated[
        Path | None, secret_file_option(_TOKEN_VARIABLE, "Holds the bearer token that callers must send.")
    ] = None,
    no_auth: Annotated[
        bool,
        typer.Option(
            "--no-auth", envvar="WIRELOOM_PROBLEMS_NO_AUTH", help="Let anyone read passwords and delete labs."
        ),
    ] = False,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Hand out labs over HTTP."""
    address, token = listen_address(listen), _token(token_file, no_auth=no_auth)
    with Client(kubeconfig, context=context, manager="wireloom-problems-gateway") as client:
        asyncio.run(http_server.serve(Gateway(Allocator(client, namespace), token).application(), *address))


@commands.command("gauges")
def run_gauges(
    listen: Annotated[str, listen_option("WIRELOOM_PROBLEMS_GAUGES_LISTEN")],
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Serve Prometheus gauges at /metrics."""
    address = listen_address(listen)
    with Client(kubeconfig, context=context, manager="wireloom-problems-gauges") as client:
        asyncio.run(http_server.serve(gauges.application(client), *address))


@commands.command("rbac")
def print_rbac(
    command: Annotated[Literal["gateway", "gauges"], typer.Argument(help="Whose roles to print.")],
    namespace: Namespace = DEFAULT_NAMESPACE,
) -> None:
    """Print a service account in the Problems' namespace, with the least that a server needs."""
    output.print_manifests((install.for_gateway if command == "gateway" else install.for_gauges)(namespace))


def _token(file: Path | None, *, no_auth: bool) -> str | None:
    variable = os.environ.get(_TOKEN_VARIABLE, "")
    if no_auth:
        if file or variable:
            raise typer.BadParameter("a token is given too: choose one", param_hint="--no-auth")
        return None
    if not (file or variable):
        raise typer.BadParameter(
            f"the gateway needs a token: give --token-file, set {_TOKEN_VARIABLE}, or choose --no-auth"
        )
    token = secret_from(file, _TOKEN_VARIABLE, flag="--token-file")
    if not re.fullmatch(r"[!-~]+", token):
        raise typer.BadParameter("the token must be one word of printable ASCII")
    return token
