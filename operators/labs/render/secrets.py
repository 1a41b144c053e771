"""Passing a node's private values by a Secret, since its Pod is cached in Redis and many may read it."""

import re
import shlex
from collections.abc import Mapping, Sequence

from ...apis.srlinux.kinds import ENV_FROM
from ...kit.manifests import Manifest
from ..topology.model import Node
from ..topology.variables import Private, spelled

_REFERENCE = re.compile(r"\$\$|\$\((\w+)\)")
_SHORTEST_SECRET = 4  # Blanking "1" or "on" would garble a message and protect nothing.


class NodeSecret:
    """Moves a node's private values out of its spec and commands, into the data of a Secret.

    Each key becomes a variable of the node. A command names its values as the kubelet does: $(KEY).
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._env = {name: str(value) for name, value in node.settings.env.items() if is_private([value])}
        self._keys: dict[str, str] = {}  # by value

    @property
    def data(self) -> dict[str, str]:
        return self._env | {key: value for value, key in self._keys.items()}

    def command(self, words: Sequence[str]) -> list[str]:
        return [
            spelled(word, written=lambda text: text.replace("$", "$$"), value=self._for_the_kubelet)
            for word in words
        ]

    def take_from(self, workload: Manifest) -> None:
        """Leave only references to the values in a Pod or an Srlinux."""
        settings, spec = self._node.settings, workload["spec"]
        container = spec["config"] if self._node.is_srlinux else spec["containers"][0]
        for field, words in ("command", settings.entrypoint), ("args", settings.cmd):
            if is_private(words):
                container[field] = self.command(words)
        if self._env and self._node.is_srlinux:
            # The names stay, or the srlinux operator's default for one would hide the Secret's value.
            container["env"] |= {name: f"$({name})" for name in self._env}
        elif self._env:
            container["env"] = [one for one in container["env"] if one["name"] not in self._env]
        if "readinessProbe" in container and settings.healthcheck:
            form, *words = settings.healthcheck.test
            if is_private(words):
                container["readinessProbe"]["exec"]["command"] = self._probe(form, words)

    def attach_to(self, workload: Manifest, name: str) -> None:
        if self._node.is_srlinux:
            workload["metadata"]["annotations"][ENV_FROM] = name
        else:
            workload["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": name}}]

    def _probe(self, form: str, words: Sequence[str]) -> list[str]:
        """The kubelet expands no Secret's value in a probe, so the node's shell does."""
        quoted = [spelled(word, written=shlex.quote, value=self._for_a_shell) for word in words]
        script = "/bin/sh -c " + "' '".join(quoted) if form == "CMD-SHELL" else " ".join(quoted)
        return self.command(["/bin/sh", "-c", f"exec {script}"])

    def _for_the_kubelet(self, value: str) -> str:
        return f"$({self._key(value)})"

    def _for_a_shell(self, value: str) -> str:
        return f'"${self._key(value)}"'

    def _key(self, value: str) -> str:
        return self._keys.setdefault(value, f"WIRELOOM_VALUE_{len(self._keys) + 1}")


def is_private(words: Sequence[str]) -> bool:
    return any(isinstance(word, Private) for word in words)


def resolved(command: Sequence[str], data: Mapping[str, str]) -> list[str]:
    """The reverse of `NodeSecret.command`."""
    return [_REFERENCE.sub(lambda use: data[use[1]] if use[1] else "$", word) for word in command]


def blanked(text: str, data: Mapping[str, str]) -> str:
    for value in sorted(data.values(), key=len, reverse=True):
        if len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, "***")
    return text
