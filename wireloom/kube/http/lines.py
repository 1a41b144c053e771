"""Cutting a byte stream into lines."""

LONGEST_LINE = 64 << 20  # far above any object, and low enough that one server cannot fill a watcher's memory


class LineBuffer:
    """Takes chunks cut anywhere, in time linear in their size."""

    def __init__(self) -> None:
        self._unfinished = bytearray()

    @property
    def overflowing(self) -> bool:
        return len(self._unfinished) > LONGEST_LINE

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that `chunk` completes, less blank ones."""
        *lines, rest = chunk.split(b"\n")
        if lines and self._unfinished:
            lines[0] = bytes(self._unfinished) + lines[0]
            self._unfinished.clear()
        self._unfinished += rest
        return [line for line in lines if line and not line.isspace()]
