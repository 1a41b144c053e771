"""Who may log in to which node, and how they get there."""

import hmac
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from ...apis.netcon.kinds import ASSIGNED, ProblemEnvironment
from ...apis.srlinux import sr_cli
from ...kit import names
from ...kit.conditions import is_true
from ..topology.model import LOGIN_PREFIX, SRLINUX

_SRLINUX_MANAGEMENT = "srbase-mgmt"


@dataclass(frozen=True)
class User:
    environment: str
    node: str  # empty to choose from a menu
    is_admin: bool

    @classmethod
    def parse(cls, name: str) -> "User | None":
        """No environment's name has an underscore, though a node's may."""
        role, environment, node, *_ = *name.split("_", 2), "", ""
        if role not in ("nc", "ncadmin") or not names.is_subdomain(environment):
            return None
        return cls(environment, node, is_admin=role == "ncadmin")

    def may_enter(self, environment: ProblemEnvironment, password: str, admin_password: str) -> bool:
        expected = admin_password if self.is_admin else environment.status.password
        is_right = bool(expected) and hmac.compare_digest(password.encode(), (expected or "").encode())
        return is_right and self.has_access_to(environment)

    def has_access_to(self, environment: ProblemEnvironment) -> bool:
        return not environment.metadata.deletion_timestamp and (
            self.is_admin or is_true(environment, ASSIGNED)
        )

    def sees(self, labels: Mapping[str, str]) -> bool:
        """Whether the user may enter a node with these labels. An unclear adminOnly counts as true."""
        admin_only = labels.get(f"{LOGIN_PREFIX}adminOnly", "false")
        return self.is_admin or admin_only.lower() in ("", "false", "no", "0")


@dataclass(frozen=True)
class ByExec:
    command: list[str] | None  # None for a shell, which also takes commands from the ssh command line


@dataclass(frozen=True)
class BySrCli:
    """SR Linux's command line, by exec."""


@dataclass(frozen=True)
class BySsh:
    username: str
    password: str = field(repr=False)
    port: int
    netns: str = ""  # The network namespace that the node's server listens in, if not the Pod's own.


AccessMethod = ByExec | BySrCli | BySsh


def access_method(user: User, labels: Mapping[str, str]) -> AccessMethod:
    """How the user enters a node with these labels. Raises ValueError for a label that is wrong."""

    def label(name: str) -> str:
        if user.is_admin and (own := labels.get(f"{LOGIN_PREFIX}{name}ForAdmin")):
            return own
        return labels.get(LOGIN_PREFIX + name, "")

    username, password = label("sshUsername"), label("sshPassword")
    method, netns = labels.get(f"{LOGIN_PREFIX}accessMethod"), ""
    if labels["clab-node-kind"] == SRLINUX:
        # Another user has to log in, so that the node itself decides what that user may do.
        if not method and username in ("", sr_cli.USER):
            return ByExec(words) if (words := shlex.split(label("execCommand"))) else BySrCli()
        username, password = username or sr_cli.USER, password or sr_cli.FACTORY_PASSWORD
        netns = _SRLINUX_MANAGEMENT
    match method or ("ssh" if username else "exec"):
        case "exec":
            return ByExec(shlex.split(label("execCommand")) or None)
        case "ssh" if not username:
            raise ValueError("its label accessMethod is ssh, and it has no sshUsername")
        case "ssh" if (port := label("sshPort") or "22").isdecimal() and 0 < int(port) < 65536:
            return BySsh(username, password, int(port), netns)
        case "ssh":
            raise ValueError("its label sshPort is no port")
    raise ValueError("its label accessMethod is neither ssh nor exec")
