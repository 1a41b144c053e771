"""Which key of the licence Secret a node mounts, and which keys of a copy are ours to change."""

import re
from collections.abc import Collection, Mapping

from wireloom.model.objects import Object

from ...apis.srlinux.kinds import DOMAIN, Srlinux
from ...kit.names import digest

COPIED = f"{DOMAIN}/copied"  # An annotation on our copies, with a digest of each key as we wrote it.

_ANY_VERSION = "all.key"


def key_for(node: Srlinux, keys: Collection[str]) -> str | None:
    """The key for the node's version, else its `license_key` even if the Secret lacks that, else all.key."""
    version = re.search(
        r"([0-9]{1,3})\.([0-9]{1,2})", node.spec.version or _tag(node.spec.config.image or "")
    )
    if version and version[1] != "0":
        for key in (f"{version[1]}-{version[2]}.key", _ANY_VERSION):
            if key in keys:
                return key
    return node.license_key or (_ANY_VERSION if _ANY_VERSION in keys else None)


def copied_keys(secret: Object, source: Mapping[str, str]) -> set[str] | None:
    """The keys that no user has added or edited. None if the Secret is unmarked, or has only a user's."""
    if (noted := secret["metadata"].get("annotations", {}).get(COPIED)) is None:
        return None
    data, digests = secret.get("data", {}), noted.split(",")
    ours = {key for key, value in data.items() if _digest(key, value) in digests or value == source.get(key)}
    return ours if ours or not data else None


def update(data: Mapping[str, str], ours: Collection[str], source: Mapping[str, str]) -> Object:
    """The patch that brings our keys of a copy in step with the source."""
    copied = {key: value for key, value in source.items() if key in ours or key not in data}
    noted = ",".join(sorted(_digest(key, value) for key, value in copied.items()))
    return {"metadata": {"annotations": {COPIED: noted}}, "data": dict.fromkeys(ours) | copied}


def _digest(key: str, value: str) -> str:
    return digest(f"{key}={value}", 16)


def _tag(image: str) -> str:
    """A registry's port and a digest have colons too."""
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2]
