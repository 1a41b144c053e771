"""Cutting a byte stream into lines."""

from ..limits import LARGEST_OBJECT, too_long


class LineBuffer:
    """Takes chunks cut anywhere, in time linear in their size."""

    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._since_line = 0  # Blank lines count, or they could go on for ever.

    def __len__(self) -> int:
        return len(self._unfinished)

    def close(self) -> None:
        self._unfinished.clear()

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that `chunk` completes, less blank ones. Raises OverLimit."""
        *lines, rest = chunk.split(b"\n")
        if self._since_line + len(lines[0] if lines else rest) > LARGEST_OBJECT:
            raise too_long("a watch event", LARGEST_OBJECT)
        if lines and self._unfinished:
            lines[0] = b"".join((self._unfinished, lines[0]))
            self._unfinished.clear()
        self._unfinished += rest
        lines = [line for line in filter(None, lines) if not line.isspace()]
        self._since_line = len(rest) if lines else self._since_line + len(chunk)
        return lines
