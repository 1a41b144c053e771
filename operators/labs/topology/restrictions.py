"""What a topology may forbid its nodes, and a Pod would allow them all the same. Each is refused."""

import re
from collections.abc import Iterator
from typing import Any

from .layers import Layers
from .model import SRLINUX
from .other_keys import suggestion
from .schema import Body, NodeSettings

NUMERIC_USER = re.compile(r"([0-9]{1,9}(:[0-9]{1,9})?)?")

_OWN_RUNTIME = "the cluster's own runtime runs every node"
# For each key, the values that restrict nothing, and why the others cannot be honoured.
_OF_A_NODE = {
    "network-mode": ("host|bridge|container:.+", "every Pod has an eth0 on its cluster's network"),
    "runtime": ("docker|podman|containerd", _OWN_RUNTIME),
    "sandbox": ("", _OWN_RUNTIME),
    "kernel": ("", _OWN_RUNTIME),
    "cpu-set": ("", "Kubernetes chooses a node's CPUs; `cpu` limits how many"),
    "cgroup-parent": ("", "Kubernetes chooses a node's cgroup; `cpu` and `memory` limit it"),
    "cgroupns-mode": ("host", "Kubernetes chooses a node's cgroup namespace"),
    "security-opts": (r"\w+[=:](unconfined|disable)", "a Pod gets no such option; try `privileged: false`"),
}
_OFF = ("false", "no", "off", "n", "0")


def of_node(layers: Layers, settings: NodeSettings) -> Iterator[tuple[str, str]]:
    """The key and the cause of each."""
    for name, (harmless, why) in _OF_A_NODE.items():
        key, values = layers.other(name)
        if any(value and not re.fullmatch(harmless, str(value)) for value in values):
            yield key, _cannot(why)
    if settings.kind == SRLINUX:
        if settings.user not in ("", "0", "0:0"):
            yield layers.key_of("user"), _cannot("SR Linux runs as root")
        if not settings.privileged:
            yield layers.key_of("privileged"), _cannot("SR Linux runs only in a privileged Pod")
        if settings.image_pull_policy.lower() == "never":
            yield layers.key_of("image_pull_policy"), _cannot("SR Linux is pulled where it is missing")
        return
    if not NUMERIC_USER.fullmatch(settings.user):
        yield layers.key_of("user"), _cannot("Kubernetes takes only numbers, such as 65534:65534 for nobody")
    if settings.sysctls and not settings.privileged:
        yield layers.key_of("sysctls"), _cannot("only a privileged node can set them")


def of_management_network(mgmt: Any) -> Iterator[tuple[str, str]]:
    why = _cannot("what reaches a node's eth0 is up to its cluster's network policies")
    for name, value in mgmt.items() if isinstance(mgmt, dict) else ():
        options = value.values() if name == "driver-opts" and isinstance(value, dict) else ()
        values = [value] if suggestion(name, ["external-access"]) else options
        if any(str(one).lower() in _OFF for one in values):
            yield f"mgmt.{name}", why


def misspelt_group(group: str, body: Body) -> str:
    """Advice, if `group` looks like a group whose restrictions the node would go without."""
    return suggestion(group, [name for name, one in body.groups.items() if one.user or not one.privileged])


def _cannot(why: str) -> str:
    return f"is a restriction that cannot be honoured: {why}"
