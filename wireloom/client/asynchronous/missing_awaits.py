"""Failing a run in which a statement makes a coroutine and drops it, as `helper()` does without `await`.

Python only warns. The run would count as done, and a clean-up that never ran would lose its finalizer.
"""

import dis
import sys
import warnings
from contextlib import suppress
from typing import Any

from ...model.errors import UsageError
from . import places
from .activity import Activity

_HOOK = "_warn_unawaited_coroutine"  # The interpreter calls this at once, whatever the warning filters say.


def install() -> None:
    warn = getattr(warnings, _HOOK)

    def notice(coroutine: Any) -> None:
        frame = sys._getframe(1)
        # A coroutine that goes in any other way, as with a cancelled task, may have been meant to.
        if frame.f_code.co_code[frame.f_lasti] == dis.opmap["POP_TOP"]:
            with suppress(RuntimeError):  # This thread has no event loop.
                if (activity := Activity.current()) and places.is_operators(frame, activity.package):
                    where = f"{coroutine.__name__} was called but not awaited, at {places.of_frame(frame)}"
                    activity.fail(UsageError(f"{where}: put await before it"))
        warn(coroutine)

    setattr(warnings, _HOOK, notice)
