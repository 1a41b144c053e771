"""The command of an --allow-exec rule, and what its wildcards leave to a Secret."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from ...model.errors import UsageError
from ..auth.access import ExecPlugin, Pairs

# The AWS CLI replaces an argument like file://PATH, or in version 1 a URL, with the content. So does Azure's
# CLI with @PATH. An error of theirs could then quote a file of this machine.
_NOT_A_PLAIN_VALUE = re.compile(r"[-@]|(fileb?|https?)://", re.IGNORECASE)
# With these variables, a Secret could choose what the command runs or reads, or where it sends a credential.
_STEERING_VARIABLE = re.compile(
    r"(LD|DYLD|BASH|NODE|OPENSSL|SSL|GLIBC|XDG)_.*|(CLOUDSDK_)?(PYTHON|PERL|RUBY).*|.*ENDPOINT_(URL|OVERRIDES).*"
    r"|.*(PATH|(?<!PRO)FILE|DIR|HOME|CONFIG|PROXY|OPTS|OPTIONS)"
    r"|(.*_)?(ENV|IFS|SHELL|PAGER|BROWSER|COMMAND|HOST|ADDR|URL|URI|ENDPOINT|BUNDLE|CERTIFICATE)"
    r"|GOOGLE_APPLICATION_CREDENTIALS|AAD_LOGIN_METHOD|KUBERNETES_EXEC_INFO",
    re.IGNORECASE,
)


@dataclass(frozen=True, repr=False)
class AllowedCommand:
    program: str
    args: tuple[str, ...]
    env: Pairs  # The command always gets these variables.
    open_variables: frozenset[str]  # A Secret may give these any value.

    @classmethod
    def of(cls, program: str, args: Sequence[str], assignments: Pairs) -> Self:
        open_variables = [name for name, value in assignments if value == "*"]
        for name in filter(_STEERING_VARIABLE.fullmatch, open_variables):
            raise UsageError(
                f"has {name}=*, which would let a Secret choose what the command runs, reads or calls: "
                "give the value, or set the variable in Wireloom's own environment"
            )
        env = tuple((name, value) for name, value in assignments if value != "*")
        return cls(program, tuple(args), env, frozenset(open_variables))

    def differences(self, asked: ExecPlugin) -> list[str]:
        """In the arguments and environment. They are told by position, since either side may be secret."""
        return [*self._in_arguments(asked.args), *self._in_environment(asked.env)]

    def granted(self, asked: ExecPlugin) -> ExecPlugin:
        """A plugin that has no differences, as it is to be run."""
        env = dict(self.env) | {name: value for name, value in asked.env if name in self.open_variables}
        chosen = tuple(given for own, given in zip(self.args, asked.args, strict=True) if own == "*")
        return dataclasses.replace(asked, env=tuple(env.items()), private_args=chosen)

    def _in_arguments(self, asked: Sequence[str]) -> Iterator[str]:
        if len(asked) != len(self.args):
            yield f"the number of arguments is {len(asked)}, and the rule's is {len(self.args)}"
        for number, (own, given) in enumerate(zip(self.args, asked, strict=False), 1):
            if own == "*" and _NOT_A_PLAIN_VALUE.match(given):
                yield f"argument {number} begins like a flag, a file or a URL, which * does not stand for"
            elif own not in ("*", given):
                yield f"argument {number} is not the rule's"

    def _in_environment(self, asked: Pairs) -> Iterator[str]:
        for number, (name, value) in enumerate(asked, 1):
            if name in self.open_variables or (name, value) in self.env:
                continue
            if name in dict(self.env):
                yield f"{name} has another value than the rule's, which {name}=* would allow"
            else:
                yield f"variable {number} of its env is not in the rule"
