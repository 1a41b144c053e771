"""A file for other programs to read, which goes with its `with` block or its process, however that ends."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

_THREAD = "/proc/thread-self"


def private_file(content: bytes) -> AbstractContextManager[str]:
    """Gives the file's path. Only this user can read it. The block may end on another thread."""
    has_memfd = sys.platform == "linux" and hasattr(os, "memfd_create") and os.path.isdir(_THREAD)
    return _in_memory(content) if has_memfd else _on_disk(content)


@contextmanager
def _in_memory(content: bytes) -> Iterator[str]:
    """The path leads through a thread that ends with the block.

    A descriptor's number is soon used again, so a path through the process could come to name another file.
    """
    if sys.platform != "linux":
        raise NotImplementedError
    with open(os.memfd_create("wireloom-kubeconfig"), "wb") as file, ThreadPoolExecutor(1) as thread:
        os.fchmod(file.fileno(), 0o600)
        file.write(content)
        file.flush()
        try:
            yield f"/proc/{thread.submit(os.readlink, _THREAD).result()}/fd/{file.fileno()}"
        finally:
            file.truncate(0)  # A fork may hold the descriptor still.


@contextmanager
def _on_disk(content: bytes) -> Iterator[str]:
    """A shell waits for the end of its input, which comes if this process dies, and removes the folder."""
    with tempfile.TemporaryDirectory(prefix="wireloom-") as folder:  # mode 0700
        command = ["/bin/sh", "-c", 'read -r _; /bin/rm -rf "$0"', folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as remover:
            try:
                (path := Path(folder, "kubeconfig")).touch(mode=0o600)
                path.write_bytes(content)
                yield str(path)
            finally:
                remover.communicate(b"\n")  # A fork may hold the pipe open, so closing it is not enough.
