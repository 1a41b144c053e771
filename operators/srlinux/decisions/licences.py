"""Which key of the licence Secret a node mounts."""

import re
from collections.abc import Collection

from ..resources import Srlinux

_ANY_VERSION = "all.key"


def key_for(node: Srlinux, keys: Collection[str]) -> str | None:
    """The node's own `license_key` is given even if the Secret lacks it."""
    version = re.search(
        r"([0-9]{1,3})\.([0-9]{1,2})", node.spec.version or _tag(node.spec.config.image or "")
    )
    if version and version[1] != "0":
        for key in (f"{version[1]}-{version[2]}.key", _ANY_VERSION):
            if key in keys:
                return key
    return node.license_key or (_ANY_VERSION if _ANY_VERSION in keys else None)


def _tag(image: str) -> str:
    """A registry's port and a digest have colons too."""
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2]
