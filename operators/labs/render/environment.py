"""The variables that containerlab sets in every node.

They follow a node's labels, its links and the lab's other nodes, so they are no part of its digest.
"""

import re
from collections.abc import Iterable

from ..topology.model import LOGIN_PREFIX, Node
from ..topology.variables import Private

_NEVER_PROXIED = ("localhost", "127.0.0.1", "::1", "*.local")
_NO_PROXY = ("no_proxy", "NO_PROXY")


def of(node: Node, links: int, nodes: Iterable[str]) -> dict[str, str]:
    own, labels = node.settings.env, node.labels.items()
    found = {_variable(label): str(value) for label, value in labels if not label.startswith(LOGIN_PREFIX)}
    found["CLAB_INTFS"] = str(links)
    if node.settings.hostname != node.pod and not node.is_srlinux and "HOSTNAME" not in own:
        found["HOSTNAME"] = node.settings.hostname
    given = [own[name] for name in _NO_PROXY if own.get(name)]
    if not any(isinstance(value, Private) for value in given):  # A private value must stay in the Secret.
        hosts = [*(given[0].split(",") if given else ()), *_NEVER_PROXIED, *sorted(nodes)]
        found |= dict.fromkeys(_NO_PROXY, ",".join(dict.fromkeys(hosts)))
    return found


def _variable(label: str) -> str:
    return "CLAB_LABEL_" + re.sub(r"\W", "", re.sub("[-+./]", "_", label), flags=re.ASCII).upper()
