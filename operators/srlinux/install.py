"""The operator for one cluster, as KNE looks for it: a ready Deployment in srlinux-controller."""

from ..kit import manifests, standalone
from ..kit.manifests import Manifest
from .settings import NAMESPACE

NAME = "srlinux-controller-controller-manager"


def installation(image: str, redis_image: str) -> list[Manifest]:
    """It has srl-controller's name and ports."""
    deployment = standalone.deployment(
        "srlinux", NAME, NAMESPACE, image=image, redis_image=redis_image, metrics_port=8080, health_port=8081
    )
    return [manifests.namespace(NAMESPACE), deployment]
