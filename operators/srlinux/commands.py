"""`wireloom srlinux ...`"""

from typing import Annotated

import typer

from wireloom import output

from ..kit import standalone
from ..kit.options import RedisImage, command_group
from . import install

commands = command_group("Installing the srlinux operator.")


@commands.callback()
def _keep_it_a_group() -> None:
    """Installing the srlinux operator."""


@commands.command("manifests")
def print_manifests(
    image: Annotated[str, typer.Option(help="One that has `wireloom`, with the extra `srlinux`.")],
    redis_image: RedisImage = standalone.REDIS_IMAGE,
) -> None:
    """Print the Deployment that KNE waits for."""
    output.print_manifests(install.installation(image, redis_image))
