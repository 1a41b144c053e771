"""Restrictions that a topology may put on its nodes and that a Pod cannot enforce. Each is refused."""

import re
from collections.abc import Iterator
from typing import Any

from .findings import suggestion
from .layers import Layers
from .model import LOGIN_PREFIX, SRLINUX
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
_RESTRICTING_LABELS = ("adminOnly", "execCommand")
_RESTRICTING_KEYS = {"user", "privileged", "cpu", "memory", "sysctls", "labels", *_OF_A_NODE}
_OFF = ("false", "no", "off", "n", "0")


def of_node(layers: Layers, settings: NodeSettings) -> Iterator[tuple[str, str]]:
    """The key and the cause of each restriction that the node would go without."""
    for name, (harmless, why) in _OF_A_NODE.items():
        key, values = layers.other(name)
        if any(value and not re.fullmatch(harmless, str(value)) for value in values):
            yield key, cannot(why)
    key, modes = layers.other("network-mode")
    if any(str(mode).startswith("container:") for mode in modes):
        yield key, "cannot be honoured: each node is a Pod, with a network namespace of its own"
    for label in settings.labels:
        for meant in _RESTRICTING_LABELS:
            if label != LOGIN_PREFIX + meant and suggestion(label.rpartition("/")[2], [meant.lower()]):
                yield (
                    layers.key_of("labels"),
                    f"{label} restricts nothing: did you mean {LOGIN_PREFIX}{meant}?",
                )
    if settings.kind == SRLINUX:
        if settings.user not in ("", "0", "0:0"):
            yield layers.key_of("user"), cannot("SR Linux runs as root")
        if not settings.privileged:
            yield layers.key_of("privileged"), cannot("SR Linux runs only in a privileged Pod")
        if settings.image_pull_policy.lower() == "never":
            yield layers.key_of("image_pull_policy"), cannot("SR Linux is pulled where it is missing")
        return
    if "$" in settings.user:
        yield layers.key_of("user"), "has a variable with no value: export it"
    elif not NUMERIC_USER.fullmatch(settings.user):
        yield layers.key_of("user"), cannot("Kubernetes takes only numbers, such as 65534:65534 for nobody")
    if settings.sysctls and not settings.privileged:
        if any(layers.each("sysctls")):
            yield layers.key_of("sysctls"), cannot("only a privileged node can set them")
        else:
            yield layers.key_of("privileged"), cannot(f"{settings.kind} needs sysctls, and so privilege")


def of_management_network(mgmt: Any) -> Iterator[tuple[str, str]]:
    why = cannot("what reaches a node's eth0 is up to its cluster's network policies")
    networks = (one for one in (mgmt if isinstance(mgmt, list) else [mgmt]) if isinstance(one, dict))
    for name, value in (item for network in networks for item in network.items()):
        options = value.values() if name == "driver-opts" and isinstance(value, dict) else ()
        values = [value] if suggestion(name, ["external-access"]) else options
        if any(str(one).lower() in _OFF for one in values):
            yield f"mgmt.{name}", why


def misspelt_group(group: str, body: Body) -> str:
    """Advice, if `group` looks like a group whose restrictions the node would go without."""
    restricting = [name for name, one in body.groups.items() if one.model_fields_set & _RESTRICTING_KEYS]
    return "its variable has no value" if restricting and "$" in group else suggestion(group, restricting)


def cannot(why: str) -> str:
    return f"is a restriction that cannot be honoured: {why}"
