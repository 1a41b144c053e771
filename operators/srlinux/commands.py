"""`wireloom srlinux ...`"""

from typing import Annotated

import typer

from wireloom import output

from ..kit import standalone
from ..kit.options import RedisImage, command_group
from .settings import NAMESPACE

commands = command_group("Installing the srlinux operator.")

# KNE looks for a ready Deployment of this name. The name and the ports are srl-controller's.
_NAME = "srlinux-controller-controller-manager"


@commands.command("manifests")
def print_manifests(
    image: Annotated[str, typer.Option(help="One that has `wireloom`, with the extra `srlinux`.")],
    redis_image: RedisImage = standalone.REDIS_IMAGE,
) -> None:
    """Print the Deployment that KNE waits for."""
    objects = standalone.installation(
        "srlinux", _NAME, NAMESPACE, image=image, redis_image=redis_image, metrics_port=8080, health_port=8081
    )
    output.print_manifests(objects)
