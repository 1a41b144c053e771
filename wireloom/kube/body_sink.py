"""Gathering a reply that may be larger than any object, such as a Pod's log, up to its limit."""

from .http.allowance import Allowance
from .limits import LONGEST_BODY, OverLimit, too_long, too_much_asked


class BodySink:
    """The `Sink` for a reply that is kept whole. Close it after use. Its arguments word its error."""

    def __init__(self, subject: str, what: str, advice: str) -> None:
        self._subject, self._what, self._advice = subject, what, advice
        self.data = bytearray()
        self._allowance = Allowance()

    def write(self, piece: bytes) -> None:
        try:
            if (size := len(self.data) + len(piece)) > LONGEST_BODY:
                raise too_long(self._what, LONGEST_BODY)
            self._allowance.hold(size)
        except OverLimit as excess:
            raise too_much_asked(self._subject, excess, self._advice) from None
        self.data += piece

    def start_over(self) -> bool:
        self.close()
        return True

    def close(self) -> None:
        self.data.clear()
        self._allowance.hold(0)
