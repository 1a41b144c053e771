"""Resource versions. The store's Lua has the same rule, in `lua/lib/versions.lua`."""


def is_older(version: str, other: str) -> bool:
    """Whether `version` is known to precede `other`, within one kind of one cluster.

    Only decimal versions have an order. They have no length limit, so they compare by length, then text.
    """
    return _is_decimal(version) and _is_decimal(other) and (len(version), version) < (len(other), other)


def _is_decimal(version: str) -> bool:
    return version.isascii() and version.isdecimal()
