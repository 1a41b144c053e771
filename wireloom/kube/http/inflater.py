"""Inflating a body a piece at a time, since a megabyte of gzip can stand for a gigabyte."""

import zlib

_PIECE = 1 << 18
_GZIP = 16 + zlib.MAX_WBITS


class BrokenReply(OSError):
    """The reply was cut short, or was not HTTP."""


class Inflater:
    """Decodes one body. After each `feed`, call `take` until that returns nothing."""

    def __init__(self, content_encoding: str) -> None:
        self._gzip = zlib.decompressobj(_GZIP) if content_encoding.lower() == "gzip" else None
        self._input = b""
        self._has_begun = False

    def feed(self, data: bytes) -> None:
        self._input += data
        self._has_begun |= bool(data)

    def take(self) -> bytes:
        if not self._gzip:
            piece, self._input = self._input, b""
            return piece
        while True:
            if self._gzip.eof:
                if not self._input:
                    return b""
                self._gzip = zlib.decompressobj(_GZIP)  # One gzip stream may follow another.
            try:
                piece = self._gzip.decompress(self._input, _PIECE)
            except zlib.error:
                raise BrokenReply from None
            self._input = self._gzip.unused_data if self._gzip.eof else self._gzip.unconsumed_tail
            if piece or not self._input:
                return piece

    @property
    def is_cut_short(self) -> bool:
        """Whether the body cannot end here."""
        return bool(self._gzip and self._has_begun and not self._gzip.eof)
