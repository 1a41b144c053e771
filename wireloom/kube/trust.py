"""What a kubeconfig from a Secret may ask for."""

import dataclasses
import re
import shlex
from dataclasses import dataclass
from itertools import takewhile

from ..model.errors import UsageError
from .access import ExecPlugin

_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")


@dataclass(frozen=True)
class Trust:
    """By default: HTTPS with checked certificates, and inline credentials only.

    Each of `exec_commands` is a shell-style command line that a Secret's exec stanza may ask for. A `*`
    word matches one argument that does not begin with '-'. Leading NAME=value words are the plugin's
    environment; a stanza may repeat them and add nothing.
    """

    allow_insecure: bool = False  # plain HTTP and skipped TLS checks
    allow_files: bool = False
    exec_commands: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "exec_commands", tuple(self.exec_commands))
        for line in self.exec_commands:
            _parse(line)

    def permit(self, plugin: ExecPlugin) -> ExecPlugin | None:
        """`plugin` with the environment that it is allowed, or None if it may not run."""
        for allowed in map(_parse, self.exec_commands):
            if (
                plugin.command == allowed.command
                and set(plugin.env) <= set(allowed.env)
                and len(plugin.args) == len(allowed.args)
                and all(map(_matches, allowed.args, plugin.args))
            ):
                return dataclasses.replace(plugin, env=allowed.env)
        return None


def _matches(pattern: str, argument: str) -> bool:
    return not argument.startswith("-") if pattern == "*" else argument == pattern


def _parse(line: str) -> ExecPlugin:
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise UsageError(f"cannot read an allowed exec command ({error}): quote it as for a shell") from None
    env = tuple(word.partition("=")[::2] for word in takewhile(_ASSIGNMENT.match, words))
    command, *args = words[len(env) :] or [""]
    if command in ("", "*"):
        raise UsageError("an allowed exec command must name its program, as in 'aws eks get-token *'")
    return ExecPlugin(command=command, args=tuple(args), env=env)
