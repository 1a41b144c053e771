"""What the operators' commands and settings have in common."""

import re
import signal
import sys
from typing import Annotated, Literal

import typer
from pydantic import BaseModel, ConfigDict, Field

NAMESPACE_PATTERN = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"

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


class DropInSettings(BaseModel):
    """For an operator that takes the command line of a Go controller."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    leader_elect: bool = Field(default=False, description="Has no effect, since all replicas are active.")


def exit_on_sigterm() -> None:
    """A container's first process has no default action."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())


def command_group(help: str) -> typer.Typer:
    return typer.Typer(help=help, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def namespace_name(name: str) -> str:
    if not re.fullmatch(NAMESPACE_PATTERN, name):
        raise typer.BadParameter("give up to 63 lower-case letters and digits, with '-' between them")
    return name
