"""The forms in which a text may quote a secret value, and the scan of the values in each."""

import base64
import binascii
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import orjson

from ..sensitive import strings_in
from .byte_search import Needles
from .text import DECODED_PIECE, PIECE, Text, utf8

_PIECE_IN_BYTES = 4 * PIECE  # at most
_BLOCK = 256 * 1024
_JSON_START = re.compile(rb'\s*["[{]')


class _Block(NamedTuple):
    """Some values in one spelling, with those of their lines and JSON strings that have no long piece."""

    data: bytes
    short_parts: Collection[bytes]


Speller = Callable[[Iterable[str]], _Block]


class Spelling:
    """The values in one of the forms in which a text may quote them.

    The first scan holds one block at a time. A run that redacts more keeps the blocks, and scans them only
    for the pieces that its last text did not have.
    """

    def __init__(self, spell: Speller) -> None:
        self._spell = spell
        self._blocks: list[_Block] = []
        self._kept = 0  # how many values those blocks hold
        self._has_scanned = False
        self._absent: set[bytes] = set()  # from those blocks
        self._present: set[bytes] = set()

    def find(self, values: Sequence[str], text: Text, pieces: set[bytes]) -> set[bytes]:
        """Those of `pieces` that the values have, and the short parts that `text` has."""
        found = pieces & self._present
        found |= _scan(self._blocks, text, pieces - found - self._absent)
        added = values[self._kept :]
        blocks: Iterable[_Block] = map(self._spell, _in_blocks(added))
        if self._has_scanned:
            self._blocks += (blocks := list(blocks))
            self._kept += len(added)
        found |= _scan(blocks, text, pieces - found)
        self._has_scanned, self._present, self._absent = True, found, pieces - found
        return found


def _scan(blocks: Iterable[_Block], text: Text, pieces: set[bytes]) -> set[bytes]:
    # Decoded pieces have a wide alphabet and are short, so they would slow the search for the others.
    groups = [Needles(group) for group in (pieces & text.pieces, pieces - text.pieces) if group]
    found: set[bytes] = set()
    for block in blocks:
        found.update(text.among(block.short_parts), *(group.newly_found(block.data) for group in groups))
    return found


def _in_blocks(values: Iterable[str]) -> Iterator[list[str]]:
    block, size = [], 0
    for value in values:
        block.append(value)
        if (size := size + len(value)) >= _BLOCK:
            yield block
            block, size = [], 0
    if block:
        yield block


def as_decoded(values: Iterable[str]) -> _Block:
    texts: list[bytes] = []
    parts: set[bytes] = set()
    for raw in map(utf8, values):
        texts.append(plain := _from_base64(raw) or raw)
        if len(plain) < DECODED_PIECE + 2:
            parts.update((raw, plain, base64.b64encode(raw)))
        if _JSON_START.match(plain):
            with suppress(orjson.JSONDecodeError, RecursionError):
                strings = list(map(str.encode, strings_in(orjson.loads(plain))))
                parts.update(_short(strings), _short(map(bytes.strip, strings)))
                texts += strings if b"\\" in plain else ()
        parts.update(_short([plain.strip()]), _short(map(bytes.strip, plain.splitlines())))
    return _Block(b"\0".join(texts), parts)


def as_stored(values: Iterable[str]) -> _Block:
    """With the end of each value's own base64, where padding makes a piece too short to be decoded."""
    raws = list(map(utf8, values))
    ends = (base64.b64encode(raw[-(PIECE + len(raw) % 3) :]) for raw in raws)
    return _Block(b"\0".join([*raws, *ends]), ())


def as_quoted(values: Iterable[str]) -> _Block:
    """As Python shows bytes, and text if they are that."""
    return _respelled(values, _quotations)


def as_oddly_quoted(values: Iterable[str]) -> _Block:
    """Also with single quotes escaped, and as text that bytes were forced into. Few texts call for those."""
    return _respelled(values, _odd_quotations)


def _respelled(values: Iterable[str], spell: Callable[[bytes], list[str]]) -> _Block:
    blocks = [as_decoded([value]) for value in values]
    parts = {utf8(one) for block in blocks for part in block.short_parts for one in spell(part)}
    return _Block(b"\0".join(utf8(one) for block in blocks for one in spell(block.data)), parts)


def _quotations(data: bytes) -> list[str]:
    quoted = [repr(data)[2:-1]]
    if not data.isascii():
        with suppress(UnicodeDecodeError):
            quoted.append(repr(data.decode())[1:-1])
    return [one.replace("\\'", "'") for one in quoted]


def _odd_quotations(data: bytes) -> list[str]:
    """Python escapes a single quote only in a text that has a double one too."""
    text = data.decode(errors="replace")
    quoted = {repr(data + b'"')[2:-2], repr(text + '"')[1:-2]}
    return [*{text, *quoted, *(one.replace("\\'", "'") for one in quoted)}]


def _from_base64(raw: bytes) -> bytes | None:
    try:
        return binascii.a2b_base64(raw, strict_mode=True)
    except binascii.Error:
        return None


def _short(parts: Iterable[bytes]) -> list[bytes]:
    """Those that may have fewer characters than a piece."""
    return [one for one in parts if len(one) < PIECE or (len(one) < _PIECE_IN_BYTES and not one.isascii())]
