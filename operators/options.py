"""What the operators' commands have in common."""

import re
from typing import Annotated

import typer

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


def command_group(help: str) -> typer.Typer:
    return typer.Typer(help=help, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def namespace_name(name: str) -> str:
    if not re.fullmatch(NAMESPACE_PATTERN, name):
        raise typer.BadParameter("give up to 63 lower-case letters and digits, with '-' between them")
    return name
