"""How other commands find the Redis that `wireloom run` has started.

Its URL is in a file that the run keeps locked. The lock ends with the process, however that ends, so a
file that nobody has locked is stale. It is a POSIX lock, because forks do not inherit those.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from ..model.errors import WireloomError
from ..settings import StoreSettings
from ..store import Store

_LOCK_PATIENCE = 0.3  # a command that looks at the file holds the lock for a moment


def state_file(installation: str) -> Path:
    chosen = Path(os.environ.get("XDG_STATE_HOME", ""))
    folder = chosen if chosen.is_absolute() else Path(os.path.expanduser("~/.local/state"))
    return folder / "wireloom" / f"{installation}.redis"


def redis_url(settings: StoreSettings) -> str:
    """The one that was given, or else that of the installation's `wireloom run`."""
    if settings.redis:
        return settings.redis
    with suppress(OSError), state_file(settings.installation).open() as file:
        if not _lock(file, fcntl.LOCK_SH) and (url := file.read()):
            return url
    raise WireloomError(
        f"no Redis is known for the installation {settings.installation!r}: "
        "start `wireloom run`, or give --redis URL"
    )


def open_store(settings: StoreSettings, *, broker: str = "") -> Store:
    return Store(redis_url(settings), settings.installation, broker=broker)


@contextmanager
def reserved(installation: str) -> Iterator[Callable[[str], object]]:
    """Be the installation's one run on this machine. Yields the function that publishes its URL."""
    path = state_file(installation)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = _take(path)
    except OSError as error:
        raise WireloomError(
            f"cannot write {path} ({error.strerror}): "
            "set XDG_STATE_HOME to a folder that you can write to, or give --redis URL"
        ) from None
    if file is None:
        raise WireloomError(
            f"the installation {installation!r} is already running on this machine: stop that "
            "`wireloom run`, add to it with `wireloom worker`, or choose another --installation"
        )
    with file:
        try:
            yield lambda url: os.write(file.fileno(), url.encode())
        finally:
            path.unlink(missing_ok=True)


def _take(path: Path) -> TextIO | None:
    deadline = time.monotonic() + _LOCK_PATIENCE
    while time.monotonic() < deadline:
        file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+")
        # A run that has just ended may have removed the file that was opened.
        if _lock(file, fcntl.LOCK_EX) and os.fstat(file.fileno()).st_nlink:
            os.fchmod(file.fileno(), 0o600)
            file.truncate(0)
            return file
        file.close()
        time.sleep(0.02)
    return None


def _lock(file: TextIO, mode: int) -> bool:
    try:
        fcntl.lockf(file, mode | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
