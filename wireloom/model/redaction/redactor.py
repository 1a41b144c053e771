"""The values that must stay out of a run's errors, Events and conditions."""

import base64
import operator
import re
import threading
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from .escapes import unescaped
from .spellings import Speller, Spelling, as_decoded, as_oddly_quoted, as_quoted, as_stored
from .text import MARGIN, Text, utf8

_SEGMENT = 16 * 1024  # A longer text is taken in segments, since its pieces need far more memory than it.
_MANY_DECODED_PIECES = 2000
_LAYERS_OF_ESCAPES = 3  # such as a URL, in a reply's JSON, in an exception's repr
_BASE64 = re.compile(rb"[A-Za-z0-9+/=]+")
_ODD_ESCAPE = re.compile("\\\\'|\N{REPLACEMENT CHARACTER}".encode())
_ESCAPE = re.compile("\\\\|\N{REPLACEMENT CHARACTER}".encode())


def quotes(text: str, values: Collection[str]) -> bool:
    """Whether `text` holds any of those values, even if it is itself in base64."""
    readings, redactor = [text], Redactor(values)
    with suppress(ValueError):
        readings.append(base64.b64decode(text, validate=True).decode())
    return any(redactor.redact(reading) != reading for reading in readings)


class Redactor:
    """Hides values, their lines and JSON strings, and any long piece of one.

    It knows them as they are, in and out of base64 (also of a longer text), and escaped as in Python,
    JSON, a URL or XML. Adding values costs nothing until a text is redacted.
    """

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._lock = threading.Lock()
        self._values = list(values)
        self._sources: dict[str, Sequence[str]] = {}
        self._spellings: dict[Speller, Spelling] = {}  # made on demand, since most runs redact nothing

    def add(self, values: Sequence[str], source: str = "") -> None:
        """A `source`, such as an object's UID, that gives the same values again adds nothing."""
        if self._sources.get(source) != values:
            self._sources[source] = values
            self._values += values

    def redact(self, text: str, *, longest: int | None = None) -> str:
        """A text of over `longest` characters loses its middle."""
        if longest is None or len(text) <= longest:
            return self._between(text, 0, len(text))
        kept = longest // 2
        head, tail = self._between(text, 0, kept), self._between(text, len(text) - kept, len(text))
        return f"{head}[{len(text) - 2 * kept:,} characters left out]{tail}"

    def _between(self, text: str, start: int, end: int) -> str:
        if not self._values:
            return text[start:end]
        shown, hidden = bytearray(), bytearray()
        for first in range(start, end, _SEGMENT):
            last = min(first + _SEGMENT, end)
            before, own = utf8(text[max(0, first - MARGIN) : first]), utf8(text[first:last])
            mask = self._mask_within_escapes(utf8(text[max(0, first - MARGIN) : last + MARGIN]), seen={})
            shown += own
            hidden += mask[len(before) : len(before) + len(own)]
        if 1 not in hidden:
            return text[start:end]
        stretches = re.finditer(rb"\0+|(\x01+)", hidden)
        parts = (b"[redacted]" if one[1] else shown[one.start() : one.end()] for one in stretches)
        return b"".join(parts).decode(errors="ignore")

    def _mask_within_escapes(
        self, data: bytes, seen: dict[bytes, bytes], layers: int = _LAYERS_OF_ESCAPES
    ) -> bytes:
        if data not in seen:  # Undoing two kinds of escape in either order mostly gives the same text.
            seen[data] = bytes(self._mask(Text(data.decode())))
        mask = seen[data]
        for reading in unescaped(data) if layers else ():
            within = self._mask_within_escapes(reading.data, seen, layers - 1)
            mask = bytes(map(operator.or_, mask, reading.mask_of_original(within)))
        return mask

    def _mask(self, text: Text) -> bytearray:
        with self._lock:
            if len(text.decoded_pieces) < _MANY_DECODED_PIECES:
                return text.mask(self._find(text, text.pieces, text.decoded_pieces))
            # Decoded pieces cost the most, and a long run of base64 is nearly always a secret as it stands.
            found = self._find(text, text.pieces, set())
            if left := text.decoded_pieces_outside(text.mask(found)):
                found |= self._find(text, set(), left)
            return text.mask(found)

    def _find(self, text: Text, pieces: set[bytes], decoded_pieces: set[bytes]) -> set[bytes]:
        found = self._find_spelled(as_decoded, text, pieces | decoded_pieces)
        if in_base64 := set(filter(_BASE64.fullmatch, pieces | decoded_pieces)) - found:
            found |= self._find_spelled(as_stored, text, in_base64)
        if _ESCAPE.search(text.data):
            spell = as_oddly_quoted if _ODD_ESCAPE.search(text.data) else as_quoted
            found |= self._find_spelled(spell, text, pieces - found)
        return found

    def _find_spelled(self, spell: Speller, text: Text, pieces: set[bytes]) -> set[bytes]:
        if spell not in self._spellings:
            self._spellings[spell] = Spelling(spell)
        return self._spellings[spell].find(self._values, text, pieces)
