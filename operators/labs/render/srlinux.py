"""An SR Linux node's Srlinux, and the ConfigMap of its default config."""

import re
from collections.abc import Iterable

from ...apis.srlinux import defaults
from ...apis.srlinux.kinds import LIMITS
from ...kit.manifests import Manifest, given, manifest
from ..resources import SRLINUX
from ..topology.files import startup_configs
from ..topology.model import Link, Node
from . import pods, srlinux_defaults


def workload(node: Node, namespace: str) -> Manifest:
    settings = node.settings
    config = given(
        image=settings.image,
        command=list(map(pods.literal, settings.entrypoint)),
        args=list(map(pods.literal, settings.cmd)),
        env={name: pods.literal(value) for name, value in settings.env.items()},
        sleep=settings.startup_delay,
        config_data_present=bool(node.startup_config),
        config_file=node.startup_config and pods.config_file(node),
    )
    constraints = pods.quantities(node.needs)
    spec = given(model=settings.type, version=_tag(node), constraints=constraints, config=config)
    return manifest(SRLINUX.api_version, SRLINUX.kind, node.pod, namespace, spec=spec)


def annotations(node: Node) -> dict[str, str]:
    """What the srlinux operator is told outside the spec, and so outside the node's digest."""
    return given(**{LIMITS: ",".join(pods.limited(node)), defaults.CONFIG_MAP: _defaults_name(node)})


def default_config(node: Node, links: Iterable[Link], namespace: str) -> Manifest | None:
    """It follows the links, so it is apart from the node's files, an edit of which replaces the node."""
    if not (name := _defaults_name(node)):
        return None
    ports = {end.interface: link.mtu for link in links for end in link.ends if end.node == node.name}
    return manifest("v1", "ConfigMap", name, namespace, data=srlinux_defaults.parts(_tag(node), ports))


def _defaults_name(node: Node) -> str:
    """Empty if the node gets no defaults. As under containerlab, a JSON config is the whole config."""
    has_defaults = node.is_srlinux and not startup_configs.is_json(node.startup_config)
    return f"{node.pod}-defaults" if has_defaults else ""


def _tag(node: Node) -> str:
    return found[1] if (found := re.search(r":(\w[-\w.]*)(@|$)", node.settings.image)) else ""
