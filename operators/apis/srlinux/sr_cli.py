"""How SR Linux's command line is started in its container, and how it reports an error."""

import re
import shlex

USER = "admin"
FACTORY_PASSWORD = "NokiaSrl1!"

_PROGRAM = "/opt/srlinux/bin/sr_cli"
_COMPLAINT = re.compile(r"^(?:.*[Ee]rror:|\s*Error\b|\s*Commit failed).*(?:\n[ \t]+\S.*)*", re.MULTILINE)


def command(*arguments: str, terminal: bool = False) -> list[str]:
    """The words that start sr_cli as the node's administrator, as after a login, and not as root."""
    # su's own -c starts a session with no terminal, which gets no Ctrl-C or resize. After --, -c is bash's.
    to_bash = ["--", "-c"] if terminal else ["-c"]
    return ["su", "-s", "/bin/bash", USER, *to_bash, shlex.join([_PROGRAM, *arguments])]


def complaint(output: str) -> str:
    """The first error, with the indented lines that explain it. Empty if there is none."""
    return found[0] if (found := _COMPLAINT.search(output)) else ""
