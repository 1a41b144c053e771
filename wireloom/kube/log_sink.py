"""Gathering a Pod's log, up to its limit."""

from .http.allowance import Allowance
from .limits import LONGEST_LOG, OverLimit, too_long, too_much_asked


class LogSink:
    """The `Sink` for a log. Close it after use."""

    def __init__(self, pod: str) -> None:
        self._pod = pod
        self._data = bytearray()
        self._allowance = Allowance()

    def write(self, piece: bytes) -> None:
        try:
            if (size := len(self._data) + len(piece)) > LONGEST_LOG:
                raise too_long("a log", LONGEST_LOG)
            self._allowance.hold(size)
        except OverLimit as excess:
            raise too_much_asked(self._pod, excess, "ask for less with tail_lines") from None
        self._data += piece

    def start_over(self) -> bool:
        self.close()
        return True

    def text(self) -> str:
        return self._data.decode(errors="replace")

    def close(self) -> None:
        self._data.clear()
        self._allowance.hold(0)
