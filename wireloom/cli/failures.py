"""How a failure reaches the user: as one message, and an exit status."""

import re
import sys
from collections.abc import Callable

from ..model.errors import UsageError, WireloomError
from .output import printable

_LOGIN_IN_URL = re.compile(r"(?<=://)(?!:PASSWORD@)\S*@")


def _print(message: str) -> None:
    print("Error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def reported(action: Callable[[], object], *, tell: Callable[[str], object] = _print) -> int:
    """Run `action`, and return the exit status. Only a bug is left to raise."""
    try:
        action()
    except WireloomError as error:
        tell(_LOGIN_IN_URL.sub("***@", str(error)))
        return 2 if isinstance(error, UsageError) else 1
    return 0
