"""How a failure reaches the user: as one message, and an exit status."""

import re
import sys
import traceback
from collections.abc import Callable

from .model.errors import UsageError, WireloomError
from .model.text import TRACEBACK_MARGIN, printable_lines

_LOGIN_IN_URL = re.compile(r"(?<=://)(?!:PASSWORD@)\S*@")


def _print(message: str) -> None:
    print("Error:", printable_lines(message, "  "), file=sys.stderr)


def print_bug() -> None:
    """The exception that is being handled. Python itself would print its text raw."""
    print(printable_lines(traceback.format_exc().rstrip(), TRACEBACK_MARGIN), file=sys.stderr)


def reported(action: Callable[[], object], *, tell: Callable[[str], object] = _print) -> int:
    """Run `action`, and return the exit status. Only a bug is left to raise."""
    try:
        action()
    except WireloomError as error:
        tell(_LOGIN_IN_URL.sub("***@", str(error)))
        return 2 if isinstance(error, UsageError) else 1
    return 0
