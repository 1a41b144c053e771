"""Filling in a kind's declaration for one node."""

import re
from collections.abc import Iterable, Mapping

from ...resources import File
from ..findings import BadTopology
from ..schema import Credentials, NodeKind, NodeSettings
from ..sources import LARGEST
from ..variables import filled, spelled
from .port_names import slot_and_port

_VARIABLE = re.compile(r"\$\((\w+)(?::0([0-9]))?\)")
_VM_OVERHEAD = 256 << 20  # for QEMU itself and the launcher


class FilledKind:
    """What a kind gives one node. A $(NAME) with no value stays as it is written, as in a Pod's spec."""

    def __init__(
        self, kind: NodeKind, own: NodeSettings, facts: Mapping[str, str], interfaces: Iterable[str]
    ) -> None:
        """`own` has the topology's settings, and `facts` the variables that describe the node."""
        self.kind, self._own = kind, own
        usual, asked = kind.credentials or Credentials(), own.credentials or Credentials()
        self._variables = {
            **facts,
            **kind.variables,
            "USERNAME": asked.username or usual.username,
            "PASSWORD": asked.password or usual.password,
            **own.env,
        }
        self._variables |= self._env()  # A port's text may name a variable, and a variable the ports' text.
        places = sorted((slot_and_port(kind, name), name) for name in interfaces)
        ports = [{"INTERFACE": name, "SLOT": str(slot), "PORT": str(port)} for (slot, port), name in places]
        for name, text in kind.each_port.items():
            self._variables[name] = filled("".join(spelled(self.fill(text, **port)) for port in ports))
        self.env = self._env()
        self._variables |= self.env

    def _env(self) -> dict[str, str]:
        return {name: self.fill(text) for name, text in self.kind.env.items()} | self._own.env

    def fill(self, text: str, **more: str) -> str:
        """A value that is private keeps the result private."""
        known, room = self._variables | more, LARGEST

        def value_of(use: re.Match[str]) -> str:
            nonlocal room
            if (value := known.get(use[1])) is None:
                return use[0]
            if (room := room - len(value)) < 0:
                raise BadTopology([f"the variables of kind {self.kind.name} add over {LARGEST >> 10} KiB"])
            return "0" * (int(use[2] or 0) - len(value)) + spelled(value)

        return filled(_VARIABLE.sub(value_of, spelled(text)))

    def settings(self) -> NodeSettings:
        """The topology's settings over the kind's. A kind's own entrypoint and cmd stand."""
        kind, own, prefix = self.kind, self._own, self.kind.env_as_argument
        as_arguments = [
            filled(f"{prefix}{name}={spelled(text)}") for name, text in self.env.items() if prefix
        ]
        merged = {
            "image": own.image or kind.image,
            "entrypoint": list(map(self.fill, kind.entrypoint)) or own.entrypoint,
            "cmd": (list(map(self.fill, kind.cmd)) or own.cmd) + as_arguments,
            "env": self.env,
            "sysctls": kind.sysctls | own.sysctls,
            "privileged": own.privileged if "privileged" in own.model_fields_set else kind.privileged,
            "healthcheck": own.healthcheck or kind.healthcheck,
        }
        return own.model_copy(update=merged)

    def commands(self) -> list[list[str]]:
        return [list(map(self.fill, line)) for line in self.kind.exec]

    def files(self) -> list[File]:
        return [
            File(path=str(self.fill(path)), text=str(self.fill(text)), executable=text.startswith("#!"))
            for path, text in self.kind.files.items()
        ]

    def memory(self) -> int:
        """The bytes to request. Raises ValueError if the size of its virtual machine is no number."""
        if not self.kind.vm_memory:
            return self.kind.memory_request
        mebibytes = self.env.get("QEMU_MEMORY") or self.fill(self.kind.vm_memory)
        if not re.fullmatch("[0-9]{1,7}", mebibytes):  # The launcher would read 4G as 4 MiB.
            raise ValueError("give the virtual machine's memory as a number of MiB, such as 4096")
        return (int(mebibytes) << 20) + _VM_OVERHEAD
