"""A text with one layer of escapes undone, so that a secret is also found in JSON, a URL or XML."""

import html
import json
import re
from collections.abc import Callable, Iterator
from urllib.parse import unquote_plus

from .text import utf8

_BACKSLASH = re.compile(
    rb"""\\(?: u(?i:d[89ab][\da-f]{2}) \\u(?i:d[c-f][\da-f]{2}) | ["'/\\abfnrtv]
             | x(?i:[\da-f]{2}) | u(?i:[\da-f]{4}) | U000(?i:[\da-f]{5}) )""",
    re.VERBOSE,
)
_PERCENT = re.compile(rb"(?i)%[c-f][\da-f](?:%[89ab][\da-f]){1,3}|%[\da-f]{2}|\+")
_ENTITY = re.compile(rb"&(?:[a-zA-Z]{2,8}|#\d{1,7}|#x[\da-fA-F]{1,6});")
# Base64 is full of "+", which stands for a space only in a URL's query or a form.
_SIGN_OF_URL = re.compile(rb"(?i)%[\da-f]{2}|=[^\s=]*\+")


class Unescaped:
    """A text whose escapes of one kind are undone, and where each of them stood."""

    def __init__(self, data: bytes, pattern: re.Pattern[bytes], undo: Callable[[str], str]) -> None:
        self._escapes: list[tuple[int, int, int]] = []  # each one's start, its end, and its meaning's size

        def replace(escape: re.Match[bytes]) -> bytes:
            meaning = utf8(undo(escape[0].decode()))
            self._escapes.append((*escape.span(), len(meaning)))
            return meaning

        self.data = pattern.sub(replace, data)

    def mask_of_original(self, mask: bytes) -> bytes:
        """`mask` has a 1 for each byte of `data` to hide. An escape is hidden whole, or not at all."""
        original, position = bytearray(), 0
        for start, end, size in self._escapes:
            meaning = position + start - len(original)
            original += mask[position:meaning]
            position = meaning + size
            original += bytes([any(mask[meaning:position])]) * (end - start)
        return bytes(original + mask[position:])


def unescaped(data: bytes) -> Iterator[Unescaped]:
    """One reading for each kind of escape in `data`, since a secret may itself look like another kind."""
    if _BACKSLASH.search(data):
        yield Unescaped(data, _BACKSLASH, _undo_backslash)
    if _SIGN_OF_URL.search(data):
        yield Unescaped(data, _PERCENT, unquote_plus)
    if _ENTITY.search(data):
        yield Unescaped(data, _ENTITY, html.unescape)


def _undo_backslash(escape: str) -> str:
    return str(json.loads(f'"{escape}"')) if escape[1] in "u/" else escape.encode().decode("unicode_escape")
