"""What is run in a node each time that it starts. It is noted on the node's Pod."""

from typing import Self

from pydantic import BaseModel, ValidationError

from wireloom.model.objects import Object

from ...kit.objects import annotation
from ..resources import DOMAIN
from ..topology.model import Node
from .secrets import NodeSecret, is_private

PLAN = f"{DOMAIN}/startup"

# Under Docker a container forwards packets, and routers' configs count on it. Some CNI plugins differ.
_AS_UNDER_DOCKER = {"net.ipv4.ip_forward": "1", "net.ipv6.conf.all.disable_ipv6": "0"}
_SET = 'while [ $# -gt 0 ]; do echo "$2" >"/proc/sys/$1" || failed=1; shift 2; done; [ -z "$failed" ]'


class Step(BaseModel):
    command: list[str]
    title: str = ""
    """What its failure is reported under. One that has none may fail."""
    wired: bool = False
    """Whether it waits for the node's wires."""
    healthy: bool = False
    """Whether it waits for the node to be healthy."""
    sysctls: bool = False
    """Whether it sets sysctls. It is skipped in a Pod whose init container has done so."""
    private: bool = False
    """Whether its command refers to values in the plan's Secret."""


class Plan(BaseModel):
    """The commands to run in a node at each start of its container. It is an annotation on the Pod."""

    steps: list[Step] = []
    links: list[str] = []
    """As NAMESPACE/NAME, in the home cluster."""
    secret: str = ""
    """The name of the node's Secret, if it has one."""

    @classmethod
    def for_node(cls, node: Node, links: list[str], secret: NodeSecret | None = None) -> Self:
        """With no `secret`, private values are left in the commands."""

        def wired(words: list[str], title: str, **more: bool) -> Step:
            command = secret.command(words) if secret and is_private(words) else words
            title = title.format(program=command[0])
            return Step(command=command, title=title, wired=True, private=command is not words, **more)

        settings, steps = node.settings, []
        if settings.privileged and not node.is_srlinux:
            steps.append(Step(command=_setting(_AS_UNDER_DOCKER), sysctls=True))
        if settings.sysctls:
            steps.append(wired(_setting(settings.sysctls), "sysctls", sysctls=True))
        for number, words in enumerate(settings.exec, 1):
            steps.append(
                wired(words, f"exec line {number} ({{program}})", healthy=number > node.lines_before_health)
            )
        return cls(steps=steps, links=links if any(step.wired for step in steps) else [])

    @property
    def commands(self) -> list[list[str]]:
        return [step.command for step in self.steps]

    @classmethod
    def of(cls, pod: Object) -> Self:
        try:
            return cls.model_validate_json(annotation(pod, PLAN))
        except ValidationError:
            return cls()

    def __str__(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


def container_of(pod: Object) -> Object:
    """The status of the node's own container, among any that a webhook has added."""
    statuses = pod.get("status", {}).get("containerStatuses", ())
    return next((one for one in statuses if one["name"] in ("node", pod["metadata"]["name"])), {})


def paths_and_values(sysctls: dict[str, str]) -> list[str]:
    return [word for name, value in sysctls.items() for word in (_path(name), value)]


def _setting(sysctls: dict[str, str]) -> list[str]:
    return ["sh", "-c", _SET, "sysctl", *paths_and_values(sysctls)]


def _path(sysctl: str) -> str:
    """In a dotted name, a slash stands for the dot of an interface such as eth1.10."""
    return (
        sysctl
        if sysctl.startswith(("net/", "kernel/", "fs/"))
        else sysctl.translate(str.maketrans("./", "/."))
    )
