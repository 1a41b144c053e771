"""Checks that our CRD for Links makes at admission, repeated here because the upstream CRD does not."""

import re

from ...apis.nephio import INTERFACE_NAME_ADVICE, LinkSpec, is_interface_name, is_unicast
from ...kit import names

_NODE_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?")


def error_in(spec: LinkSpec) -> str:
    """Why the Link can never be wired, if it cannot."""
    for end in spec.endpoints:
        if not is_interface_name(end.interface_name):
            return f"{end.title}: {INTERFACE_NAME_ADVICE}"
        if not names.is_valid(end.topology):
            return f"{end.title}: a topology is the name of a namespace"
        if not _NODE_NAME.fullmatch(end.node_name):
            return f"{end.title}: no Pod or host can have that name"
        if end.mac and not is_unicast(end.mac):
            return f"{end.title}: {end.mac} is not a unicast MAC address"
    near, far = spec.endpoints
    return f"both ends are {near.title}" if near.title == far.title else ""
