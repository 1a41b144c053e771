"""`wireloom problems ...`"""

import asyncio
import os
import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from wireloom import Client

from ..kit import output
from ..kit.options import Kubeconfig, KubeContext, command_group, listen_address, namespace_name, secret_from
from .services import gauges, roles, serving
from .services.desk import Desk
from .services.gateway import Gateway
from .settings import DEFAULT_NAMESPACE

_TOKEN_VARIABLE = "WIRELOOM_GATEWAY_TOKEN"

commands = command_group("What runs beside the problems operator.")


@commands.command("gateway")
def run_gateway(
    listen: Annotated[
        str, typer.Option(envvar="WIRELOOM_GATEWAY_LISTEN", metavar="HOST:PORT", help="Where to serve.")
    ] = "127.0.0.1:8082",
    namespace: Annotated[
        str,
        typer.Option(
            envvar="WIRELOOM_GATEWAY_NAMESPACE", callback=namespace_name, help="Where the Problems are."
        ),
    ] = DEFAULT_NAMESPACE,
    token_file: Annotated[
        Path | None,
        typer.Option(
            envvar="WIRELOOM_GATEWAY_TOKEN_FILE",
            metavar="FILE",
            help=f"Holds the bearer token that callers must send. Or set {_TOKEN_VARIABLE}.",
        ),
    ] = None,
    no_auth: Annotated[
        bool,
        typer.Option(
            "--no-auth", envvar="WIRELOOM_GATEWAY_NO_AUTH", help="Let anyone read passwords and delete labs."
        ),
    ] = False,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Hand out labs over HTTP."""
    address, token = listen_address(listen), _token(token_file, no_auth=no_auth)
    with Client(kubeconfig, context=context, manager="wireloom-problems-gateway") as client:
        asyncio.run(serving.serve(Gateway(Desk(client, namespace), token).application(), *address))


@commands.command("gauges")
def run_gauges(
    listen: Annotated[
        str,
        typer.Option(envvar="WIRELOOM_GAUGES_LISTEN", metavar="HOST:PORT", help="Such as 0.0.0.0:8080."),
    ],
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Serve Prometheus gauges at /metrics."""
    address = listen_address(listen)
    with Client(kubeconfig, context=context, manager="wireloom-problems-gauges") as client:
        asyncio.run(serving.serve(gauges.application(client), *address))


@commands.command("rbac")
def print_rbac(
    service: Literal["gateway", "gauges"],
    namespace: Annotated[
        str, typer.Option(callback=namespace_name, help="For the account, and of the gateway's Problems.")
    ] = DEFAULT_NAMESPACE,
) -> None:
    """Print a service account with the least that the gateway, or the gauges, need."""
    output.print_manifests((roles.for_gateway if service == "gateway" else roles.for_gauges)(namespace))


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
