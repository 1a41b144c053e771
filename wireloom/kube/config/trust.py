"""What a kubeconfig from a Secret may ask for."""

import dataclasses
import re
import shlex
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from ...model.errors import UsageError
from ..auth.access import ExecPlugin
from .addresses import Address, address, host, host_covers
from .allowed_commands import AllowedCommand
from .documents import KubeconfigError

_SERVER = re.compile(r"[A-Za-z]+://")
_OPTION = re.compile(r"(proxy-url|tls-server-name|credential-file)=")
_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")
_LOGIN = re.compile(r"(?<=://)[^/]*@")
_EXAMPLE = "'https://prod.example.com aws eks get-token --cluster-name prod'"
_NOT_ALLOWED = "user.exec runs a command that is not allowed"
_MOST_DIFFERENCES = 3  # After a missing argument, all the rest differ.
_WILDCARD = "a * stands only for a whole label of a host name, and not for one of the last two"


class Route(NamedTuple):
    """Where a Secret would have its credentials sent."""

    server: str
    proxy_url: str
    tls_server_name: str


@dataclass(frozen=True, repr=False)
class _Rule:
    """One --allow-exec rule: a plugin or credential files, and the routes on which they may be used."""

    servers: tuple[Address, ...]
    proxies: tuple[Address, ...]
    server_names: tuple[str, ...]
    files: tuple[str, ...]
    command: AllowedCommand | None

    def has_server(self, route: Route) -> bool:
        return any(one.covers(address(route.server)) for one in self.servers)

    def has_proxy(self, route: Route) -> bool:
        """A rule's proxy may not be left out, since without it the same address can be another machine's."""
        if not route.proxy_url:
            return not self.proxies
        return any(one.covers(address(_LOGIN.sub("", route.proxy_url, count=1))) for one in self.proxies)

    def has_server_name(self, route: Route) -> bool:
        server = address(route.server)
        names = (*self.server_names, server.host) if server else ()
        asked = route.tls_server_name
        return not asked or any(host_covers(one, host(asked)) for one in names)


@dataclass(frozen=True)
class Trust:
    """What a kubeconfig from a Secret may use. By default, only verified HTTPS and inline credentials.

    Each of `exec_commands` is a rule, which lends a credential of this machine to some servers. Its
    words are split as by a shell:

        SERVER... [proxy-url=URL] [tls-server-name=NAME] [credential-file=PATH] [NAME=value] [COMMAND ARG...]

    A `*` argument matches one plain value. The NAME=value words are the plugin's environment, which a
    kubeconfig may repeat. It may add only the variables that the rule has as NAME=*.
    """

    allow_insecure: bool = False  # plain HTTP and skipped TLS checks
    allow_files: bool = False
    exec_commands: tuple[str, ...] = ()
    _rules: tuple[_Rule, ...] = dataclasses.field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "exec_commands", tuple(self.exec_commands))
        rules = []
        for number, line in enumerate(self.exec_commands, 1):
            try:
                rules.append(_parse(line))
            except UsageError as error:  # The rule is not quoted, since its environment may be secret.
                raise UsageError(f"rule {number} of --allow-exec {error}") from None
        object.__setattr__(self, "_rules", tuple(rules))

    def permit(self, plugin: ExecPlugin, route: Route) -> ExecPlugin:
        """`plugin` with the environment that it is allowed. Raises KubeconfigError if it may not run."""
        commands = {
            rule: rule.command
            for rule in self._rules
            if rule.command and rule.command.program == plugin.command
        }
        if not commands:
            raise KubeconfigError(
                f"{_NOT_ALLOWED}, as no rule has its program: use a token or a client certificate, or add "
                "an --allow-exec rule with the server, and the command with its arguments and environment"
            )
        # A rule for this server says more about a mismatch than one that fits but is another cluster's.
        candidates = [rule for rule in commands if rule.has_server(route)] or list(commands)
        differences = {rule: commands[rule].differences(plugin) for rule in candidates}
        if fitting := [rule for rule in candidates if not differences[rule]]:
            return commands[_rule_for(route, fitting, "its command")].granted(plugin)
        nearest = min(candidates, key=lambda rule: len(differences[rule]))
        found = differences[nearest][:_MOST_DIFFERENCES]
        found += [] if nearest.has_server(route) else ["its server is not the rule's"]
        raise KubeconfigError(
            f"{_NOT_ALLOWED}: correct the Secret, or add an --allow-exec rule. "
            f"The nearest is rule {self._rules.index(nearest) + 1}, but {'; '.join(found)}"
        )

    def check_file(self, field: str, path: str, route: Route) -> None:
        """Raises KubeconfigError unless the credential in the user's `field` may be used on `route`."""
        rules = [rule for rule in self._rules if path in rule.files]
        if not rules:
            raise KubeconfigError(
                f"user.{field} names a file that is not allowed: inline its content, "
                "or add an --allow-exec rule with the server and credential-file=PATH"
            )
        _rule_for(route, rules, f"its {field}")


def _rule_for(route: Route, rules: list[_Rule], credential: str) -> _Rule:
    """One rule must allow the whole route. The error is about the part that the nearest rule does not."""
    for allows, field, word in (
        (_Rule.has_server, "server", "the server, with its port and path"),
        (_Rule.has_proxy, "proxy-url", "the same proxy-url=URL as the Secret, or none if that has none"),
        (_Rule.has_server_name, "tls-server-name", "tls-server-name=NAME"),
    ):
        if not (rules := [rule for rule in rules if allows(rule, route)]):
            raise KubeconfigError(
                f"cluster.{field} is not one that --allow-exec names for {credential}: "
                f"correct the Secret, or give the rule {word}"
            )
    return rules[0]


def _parse(line: str) -> _Rule:
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise UsageError(f"cannot be read ({error}): quote it as for a shell") from None

    def take(pattern: re.Pattern[str]) -> list[str]:
        taken = list(takewhile(pattern.match, words))
        del words[: len(taken)]
        return taken

    servers = tuple(_address(word, "server") for word in take(_SERVER))
    if not servers:
        raise UsageError(
            f"names no server: begin it with those that may be sent the credential, as in {_EXAMPLE}"
        )
    options = [word.partition("=")[::2] for word in take(_OPTION)]
    env = tuple(word.partition("=")[::2] for word in take(_ASSIGNMENT))
    proxies = tuple(_address(value, "proxy-url") for name, value in options if name == "proxy-url")
    server_names = tuple(host(value) for name, value in options if name == "tls-server-name")
    files = tuple(value for name, value in options if name == "credential-file")
    if not all(server_names):
        raise UsageError(
            f"has a tls-server-name that is not a host name: give no scheme or port; {_WILDCARD}"
        )
    if not all(path.startswith("/") and "*" not in path for path in files):
        raise UsageError("has a credential-file that is not one file's absolute path: write it out in full")
    if files and not words and not env:
        return _Rule(servers, proxies, server_names, files, None)
    command, *args = words or [""]
    if command in ("", "*"):
        raise UsageError(f"names no program: give it after the servers, as in {_EXAMPLE}")
    if "=" in command or _SERVER.match(command):
        raise UsageError(
            "has a word that is unknown or out of place: give the servers, then any proxy-url=, "
            "tls-server-name= and credential-file=, then any NAME=value, and then the command"
        )
    return _Rule(servers, proxies, server_names, files, AllowedCommand.of(command, args, env))


def _address(url: str, what: str) -> Address:
    if found := address(url):
        return found
    advice = f"; {_WILDCARD}" if "*" in url else ""
    raise UsageError(
        f"has a {what} that is not an HTTP or HTTPS address: "
        f"write each like https://host:6443, with no login or query, and spaces between them{advice}"
    )
