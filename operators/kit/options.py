"""What the operators' commands and settings have in common."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
import webencodings
from pydantic import BaseModel, ConfigDict, Field

from .names import NAMESPACE_PATTERN

_ADDRESS = re.compile(r"(\[(?P<ipv6>[^]]+)\]|(?P<host>[^:]+)):(?P<port>[0-9]{1,5})")

Kubeconfig = Annotated[
    str | None,
    typer.Option(
        envvar="WIRELOOM_KUBECONFIG",
        metavar="FILE",
        help="Default: KUBECONFIG, ~/.kube/config or the Pod's service account.",
    ),
]
KubeContext = Annotated[
    str | None, typer.Option(envvar="WIRELOOM_CONTEXT", help="The kubeconfig's context to use.")
]
Format = Annotated[
    Literal["table", "json"],
    typer.Option(
        "--output", "-o", envvar="WIRELOOM_OUTPUT", help="How to print the list; json is one array."
    ),
]
RedisImage = Annotated[str, typer.Option(help="For the Redis in the operator's Pod.")]


class DropInSettings(BaseModel):
    """For an operator that takes the command line of a Go controller."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    leader_elect: bool = Field(default=False, description="Has no effect, since all replicas are active.")


def command_group(help: str) -> typer.Typer:
    app = typer.Typer(help=help, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(lambda: None)  # Without a callback, Typer would run a lone command in the group's place.
    return app


def host_and_port(text: str) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(text)
    if not found or int(found["port"]) > 65535:
        raise ValueError("give a host and a port, such as 0.0.0.0:8082")
    return found["ipv6"] or found["host"], int(found["port"])


def listen_option(variable: str) -> Any:
    """The --listen flag, whose value `listen_address` parses."""
    return typer.Option(
        "--listen", envvar=variable, metavar="HOST:PORT", help="Where to serve. In a Pod, HOST is 0.0.0.0."
    )


def listen_address(text: str) -> tuple[str, int]:
    try:
        return host_and_port(text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--listen") from None


def secret_file_option(variable: str, help: str) -> Any:
    """A flag that names the file for `secret_from`."""
    return typer.Option(envvar=f"{variable}_FILE", metavar="FILE", help=f"{help} Or set {variable}.")


def secret_from(file: Path | None, variable: str, *, flag: str) -> str:
    """A secret from a file or a variable. No flag takes it, since anyone can read a command line."""
    try:
        text = webencodings.decode(file.read_bytes(), "utf-8")[0] if file else os.environ.get(variable, "")
        return text.strip()
    except OSError as error:  # the path is not quoted, in case it is the secret
        raise typer.BadParameter(f"cannot read it: {error.strerror}", param_hint=flag) from None


def namespace_option(variable: str, help: str, flags: Sequence[str] = ("--namespace", "-n")) -> Any:
    return typer.Option(*flags, envvar=variable, metavar="NAMESPACE", callback=namespace_name, help=help)


def namespace_name(name: str) -> str:
    if not re.fullmatch(NAMESPACE_PATTERN, name):
        raise typer.BadParameter("give up to 63 lower-case letters and digits, with '-' between them")
    return name
