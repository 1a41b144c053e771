"""Checking a node's settings. What cannot be given to a Pod is reported, and taken out."""

import re

from ...kit import names
from . import restrictions
from .layers import NodeFindings
from .model import SRLINUX
from .schema import NodeKind, NodeSettings
from .variables import Private

PULL_POLICIES = {"": "IfNotPresent", "ifnotpresent": "IfNotPresent", "always": "Always", "never": "Never"}

_NOT_FOR_SRLINUX = "binds healthcheck dns user privileged cap_add image_pull_policy hostname credentials"
_LEAST_MEMORY = 6_000_000  # in bytes, about what Docker demands
_SECRET_KEY = re.compile(r"\w[-.\w]{0,252}", re.ASCII)
_RESERVED = re.compile(r"([^/]*\.)?(wireloom\.io|nephio\.org)/")
_OWN_SYSCTL = re.compile(r"(net|fs[./]mqueue)([./][-\w]+)+|kernel[./](shm\w+|msg\w+|sem)")


def of_keys(kind: NodeKind, report: NodeFindings) -> None:
    """Warns of the keys that have no effect on this kind."""
    ignored = {
        "type": not kind.types,
        "startup_config": not kind.startup_config_path,
        "license": not kind.license_path,
        "credentials": not kind.credentials,
        "entrypoint": bool(kind.entrypoint),
        "cmd": bool(kind.cmd),
    }
    if kind.name == SRLINUX:
        ignored = dict.fromkeys(_NOT_FOR_SRLINUX.split(), True)
        report.warn_if_given("license", "is ignored: SR Linux takes it from the Secret srlinux-licenses")
        report.warn_if_given("sysctls", "are set once SR Linux has started, and not before")
    for field in filter(ignored.get, ignored):
        report.warn_if_given(field, f"is ignored on a node of kind {kind.name}")
    if kind.warning:
        report.warn("kind", kind.warning)


def of_any_node(settings: NodeSettings, report: NodeFindings) -> None:
    if not re.fullmatch(r"\S+", settings.image):
        report.refuse("image", "has a space" if settings.image else "is missing")
    elif "$" in settings.image:
        report.warn("image", "has a variable with no value, so it cannot be pulled")
    if 0 < settings.memory < _LEAST_MEMORY:
        cause = "is too little for a container: give a unit, as in 512MB"
        report.refuse_if_new("memory", cause)
    for name, value in settings.env.items():
        if not re.fullmatch(r"[ -<>-~]+", name):
            report.refuse("env", f"{name!r} cannot be a variable's name")
        elif isinstance(value, Private) and not _SECRET_KEY.fullmatch(name):
            cause = f"{name!r} cannot be a Secret's key: use letters, digits, _, - and ."
            report.refuse_if_new("env", cause)
            settings.env[name] = str(value)
    password = settings.credentials.password if settings.credentials else ""
    if "${" in password and not isinstance(password, Private):
        report.refuse_if_new("credentials", "its password has a variable with no value: export it")
    if settings.env.pop("__IMPORT_ENVS", None):
        report.warn("env", "__IMPORT_ENVS is ignored: name each variable, as in HOME: ${HOME}")
    for name in list(settings.sysctls):
        if not _OWN_SYSCTL.fullmatch(name):
            report.warn("sysctls", f"{name} is ignored: it belongs to the host, and not to a node")
            del settings.sysctls[name]
    for name in list(settings.labels):
        if not names.is_label_key(name):
            report.warn("labels", f"Kubernetes refuses the name {name!r}, so the Pod goes without")
        elif _RESERVED.match(name):
            report.warn("labels", f"{name} is ignored: the operators set those")
            del settings.labels[name]


def of_a_container(settings: NodeSettings, report: NodeFindings) -> None:
    if settings.image_pull_policy.lower() not in PULL_POLICIES:
        report.refuse("image_pull_policy", "choose Always, IfNotPresent or Never")
    if not restrictions.NUMERIC_USER.fullmatch(settings.user):
        settings.user = ""
    if settings.exec and settings.user.partition(":")[0].strip("0"):
        report.warn("user", "exec lines run as this user too, and not as root as under containerlab")
    match settings.healthcheck and settings.healthcheck.test:
        case None | ["CMD" | "CMD-SHELL", _, *_]:
            pass
        case ["NONE"]:
            settings.healthcheck = None
        case _:
            report.refuse("healthcheck", "its test starts with CMD or CMD-SHELL, and then has a command")
