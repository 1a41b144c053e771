"""A text that may quote secrets, cut into the pieces that they are searched for."""

import binascii
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_SHORTEST_SECRET = 4  # Hiding "1" or "on" would garble a message and protect nothing.
PIECE = 12  # So many characters of a secret are hidden wherever they are from.
DECODED_PIECE = 8  # Twelve characters of base64 decide at least this many bytes.
MARGIN = 256  # A segment is read with this much of its neighbours, so a secret on the border is found.

_BASE64_RUN = re.compile(rb"([\w+/-]{4,})=*")
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def utf8(text: str) -> bytes:
    return text.encode(errors="replace")


class _Decoded(NamedTuple):
    """A run of base64 in a text, read as if `shift` characters had been cut from its start."""

    run: re.Match[bytes]
    shift: int
    data: bytes

    def span(self, start: int, end: int) -> tuple[int, int]:
        """The characters that those bytes alone decide, and any odd one that is left at the run's edge."""
        origin = self.run.start() - self.shift
        first, last = origin + -(-4 * (start + self.shift) // 3), origin + 4 * (end + self.shift) // 3
        return (
            self.run.start() if start == 0 else first,
            self.run.end() if end == len(self.data) else last,
        )


class Text:
    """A text as the byte strings that a secret would share with it."""

    def __init__(self, text: str) -> None:
        self.data = utf8(text)
        self._decoded = [_decode(run, shift) for run in _BASE64_RUN.finditer(self.data) for shift in range(4)]
        self._readings = b"\0".join([self.data, *(one.data for one in self._decoded)])
        self._starts = set(_windows(self._readings, _SHORTEST_SECRET))
        self.pieces = set(map(utf8, _pieces(text)))
        self.decoded_pieces = self.decoded_pieces_outside(bytearray(len(self.data)))

    def decoded_pieces_outside(self, mask: bytearray) -> set[bytes]:
        """Of the runs of base64 that are not wholly hidden."""
        shown = (one for one in self._decoded if mask.find(0, *one.run.span()) >= 0)
        return {piece for one in shown for piece in _windows(one.data, DECODED_PIECE)}

    def among(self, parts: Iterable[bytes]) -> list[bytes]:
        """Those that the text has whole."""
        return [part for part in parts if part[:_SHORTEST_SECRET] in self._starts and part in self._readings]

    def mask(self, secrets: Iterable[bytes]) -> bytearray:
        """A 1 for each byte of the text that belongs to one of `secrets`."""
        mask = bytearray(len(self.data))
        for secret in secrets:
            spans = list(_spans(secret, self.data))
            if secret not in self.pieces or secret in self.decoded_pieces:
                spans += (one.span(*span) for one in self._decoded for span in _spans(secret, one.data))
            for start, end in spans:
                mask[start:end] = b"\1" * (end - start)
        return mask


def _pieces(text: str) -> Iterator[str]:
    """No piece begins or ends with a space, or indentation would be taken for a secret."""
    for line, step in (text, 1), (text[::-1], -1):
        for found in re.finditer(rf"(?s)(?=(\S.{{{PIECE - 2}}}\s{{0,{MARGIN}}}\S))", line):
            yield found[1][::step]


def _decode(run: re.Match[bytes], shift: int) -> _Decoded:
    digits = b"A" * shift + run[1].translate(_FROM_URL_SAFE)
    data = binascii.a2b_base64(digits + b"A" * (-len(digits) % 4))
    return _Decoded(run, shift, data[shift : len(digits) * 3 // 4])


def _spans(part: bytes, data: bytes) -> Iterator[tuple[int, int]]:
    start = -1
    while (start := data.find(part, start + 1)) >= 0:
        yield start, start + len(part)


def _windows(data: bytes, size: int) -> Iterator[bytes]:
    return (data[start : start + size] for start in range(len(data) - size + 1))
