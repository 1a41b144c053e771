"""The Pod of a node, and what would keep it from running."""

from collections.abc import Mapping
from typing import Any

from ...apis.srlinux.kinds import ENV_FROM, LIMITS, Srlinux
from ...kit import names, quantities
from ...kit.manifests import Manifest, given, manifest
from ..progress import ANNOTATION, Progress
from ..resources import LICENCES
from . import config_maps

DEFAULT_CONFIG_PATH = "/tmp/startup-config"
CONFIG_VOLUME = "startup-config-volume"  # KNE finds the ConfigMap by this name
READY_FILE = "/etc/opt/srlinux/devices/app_ephemeral.mgmt_server.ready_for_config"

_IMAGE = "ghcr.io/nokia/srlinux"
_COMMAND = ["/tini", "--", "fixuid", "-q", "/kne-entrypoint.sh"]
_ARGS = ["sudo", "-E", "bash", "-c", "touch /.dockerenv && /opt/srlinux/bin/sr_linux"]
_REQUESTS = {"cpu": "500m", "memory": "2Gi"}
_READINESS = {
    "exec": {"command": ["cat", READY_FILE]},
    "initialDelaySeconds": 10,
    "periodSeconds": 5,
    "failureThreshold": 10,
}
_INHERITED = ("nephio.org/", "inv.nephio.org/", "labs.wireloom.io/")  # for the wiring and labs operators
_LONGEST_NAME = 63 - len("init-")


def model_of(node: Srlinux) -> str:
    return node.spec.model or "ixrd2l"


def config_map_of(node: Srlinux) -> str:
    return f"{node.metadata.name}-config"


def config_folder_of(node: Srlinux) -> str | None:
    """Where a new Pod mounts the startup config, if there is one."""
    config = node.spec.config
    return (config.config_path or DEFAULT_CONFIG_PATH) if config.config_data_present else None


def validation_error(node: Srlinux, variants: Mapping[str, str]) -> tuple[str, str] | None:
    """The reason and message of a warning Event, if no Pod can be made of the spec."""
    if error := own_error(node):
        return error
    if not config_maps.variant_for(model := model_of(node), variants):
        known = ", ".join(sorted(variants))
        return (
            "UnknownModel",
            f"spec.model {model!r} is not in ConfigMap {config_maps.VARIANTS}, which has {known}",
        )
    return None


def own_error(node: Srlinux) -> tuple[str, str] | None:
    """As `validation_error`, but only what no other object can mend."""
    if not names.is_valid(node.metadata.name, longest=_LONGEST_NAME):
        return (
            "InvalidName",
            f"The name is its containers' too: use no dot, and {_LONGEST_NAME} characters at most",
        )
    for resource, text in _requests(node).items():
        if quantities.amount(text) is None:
            example = _REQUESTS[resource]
            return (
                "InvalidQuantity",
                f"spec.constraints.{resource} {text!r} is no quantity, such as {example}",
            )
    if unmet := [resource for resource in _limited(node) if resource not in _requests(node)]:
        return "InvalidQuantity", f"{LIMITS} names {unmet[0]!r}, for which spec.constraints has no amount"
    for field, count in (
        ("num-interfaces", node.spec.num_interfaces),
        ("config.sleep", node.spec.config.sleep),
    ):
        if count and count < 0:
            return "InvalidQuantity", f"spec.{field} {count} is negative"
    return None


def pod_for(
    node: Srlinux, *, init_image: str, licence: str | None, base_mac: str, variant: str, chassis_mode: str
) -> Manifest:
    name, namespace, config = node.metadata.name, node.metadata.namespace, node.spec.config
    storage = _storage(node, licence, variant)
    limits = {resource: amount for resource, amount in _requests(node).items() if resource in _limited(node)}
    env = {**config.env, "SRLINUX": "1", "SRLINUX_BASE_MAC": base_mac}
    if chassis_mode:
        env.setdefault("SRL_CHASSIS_MODE", chassis_mode)
    if config.config_path:
        env["SRLINUX_CONFIG_PATH"] = config.config_path
    init_container = {
        "name": f"init-{name}",
        "image": config.init_image or init_image,
        "imagePullPolicy": "IfNotPresent",
        "args": [str((node.spec.num_interfaces or 0) + 1), str(config.sleep or 0)],  # eth0 counts too
    }
    main: Manifest = {
        "name": name,
        "image": config.image or ":".join(filter(None, [_IMAGE, node.spec.version])),
        "imagePullPolicy": "IfNotPresent",
        "command": _COMMAND if config.command is None else config.command,
        "args": _ARGS if config.args is None else config.args,
        "env": [{"name": variable, "value": value} for variable, value in sorted(env.items())],
        "resources": {"requests": _requests(node), **given(limits=limits)},
        "securityContext": {"privileged": True, "runAsUser": 0},
        "readinessProbe": _READINESS,
        "volumeMounts": [{"name": volume, **mount} for volume, (_, mount) in storage.items()],
    }
    if secret := node.metadata.annotations.get(ENV_FROM):
        main["envFrom"] = [{"secretRef": {"name": secret}}]
    spec = {
        "terminationGracePeriodSeconds": 0,
        "affinity": _apart_from_the_rest_of(namespace),
        "initContainers": [init_container],
        "containers": [main],
        "volumes": [{"name": volume, **source} for volume, (source, _) in storage.items()],
    }
    metadata = {
        "labels": _inherited(node.metadata.labels) | {"app": name, "topo": namespace},
        "annotations": _inherited(node.metadata.annotations) | {ANNOTATION: str(Progress())},
    }
    return manifest("v1", "Pod", name, namespace, metadata=metadata, spec=spec)


def _inherited(entries: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in entries.items() if name.startswith(_INHERITED)}


def _requests(node: Srlinux) -> dict[str, str]:
    asked = _REQUESTS if node.spec.constraints is None else node.spec.constraints
    return {resource: asked[resource] for resource in _REQUESTS if resource in asked}


def _limited(node: Srlinux) -> list[str]:
    return node.metadata.annotations.get(LIMITS, "").replace(",", " ").split()


def _storage(node: Srlinux, licence: str | None, variant: str) -> dict[str, tuple[Any, Any]]:
    """Each volume's source and mount."""
    template = [{"key": variant, "path": "topo-template.yml"}]
    storage: dict[str, tuple[Any, Any]] = {
        "variants": (
            {"configMap": {"name": config_maps.VARIANTS, "items": template}},
            {"mountPath": "/tmp/topo"},
        ),
        "topomac-script": ({"configMap": {"name": config_maps.TOPOMAC}}, {"mountPath": "/tmp/topomac"}),
        "kne-entrypoint": (
            {"configMap": {"name": config_maps.ENTRYPOINT, "defaultMode": 0o777}},
            {"mountPath": "/kne-entrypoint.sh", "subPath": "kne-entrypoint.sh"},
        ),
    }
    if licence:
        storage["license"] = (
            {"secret": {"secretName": LICENCES, "items": [{"key": licence, "path": "license.key"}]}},
            {"mountPath": "/opt/srlinux/etc/license.key", "subPath": "license.key"},
        )
    if folder := config_folder_of(node):
        storage[CONFIG_VOLUME] = ({"configMap": {"name": config_map_of(node)}}, {"mountPath": folder})
    return storage


def _apart_from_the_rest_of(topology: str) -> Manifest:
    term = {
        "labelSelector": {"matchExpressions": [{"key": "topo", "operator": "In", "values": [topology]}]},
        "topologyKey": "kubernetes.io/hostname",
    }
    preferred = [{"weight": 100, "podAffinityTerm": term}]
    return {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
