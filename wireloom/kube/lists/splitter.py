"""Cutting the JSON of a list into its objects, without parsing it and before all of it has come."""

import re
from collections.abc import Iterator

from ...model.errors import Unreachable
from ...model.objects import Object
from .. import failures
from ..limits import LARGEST_OBJECT, most_entries_in, too_long, too_many, without_escapes

BATCH_SIZE = 500
BATCH_BYTES = 1 << 20

_SLICE = 1 << 15
_DEEPEST = 20_000  # A server refuses an object that is half as deep.
_ITEMS_KEY = re.compile(rb'[{,]\s*"items"\s*:\s*\Z')
_QUOTE, _OPENING = ord('"'), b"[{"


def _skipping(levels: int) -> bytes:
    """A pattern for as much JSON as leaves nothing open, and nests no deeper than `levels`."""
    nested = rb"|[\[{]" + _skipping(levels - 1) + rb"[\]}]" if levels else b""
    # The group is atomic, not possessive: before Python 3.11.5 `*+` keeps what a failed round has matched.
    return rb'(?>(?:[^"\[\]{}]++|"[^"]*+"' + nested + rb")*)"


_TO_NEXT_BRACKET = re.compile(_skipping(0))
_OVER_VALUES = re.compile(_skipping(12))  # Python would be slow to visit every bracket.


class ListSplitter:
    """Takes one reply in chunks that are cut anywhere. What `cut` does not take out is left for `rest`."""

    def __init__(self) -> None:
        self.has_cut = False
        self._head = b""  # up to the bracket that opens the items, once that has been found
        self._text = bytearray()
        self._scanned = 0
        self._depth = 0
        self._in_string = self._in_items = False

    def __len__(self) -> int:
        return len(self._head) + len(self._text)

    def feed(self, chunk: bytes) -> None:
        self._text += chunk

    def rest(self) -> bytes:
        """Take the reply, less the objects that were cut out."""
        text = b"".join((self._head, self._text))
        self.clear()
        return text

    def punctuation(self) -> int:
        """At least the number of entries in the text, and quicker to count."""
        return most_entries_in(self._text)

    def clear(self) -> None:
        self._head = b""
        self._text.clear()

    def cut(self) -> Iterator[list[bytes]]:
        """Take out the objects that are complete, in steps that are each brief. Raises OverLimit."""
        self.has_cut = True
        # A backslash at the end waits for the character that it escapes.
        while part := without_escapes(self._next_slice()).removesuffix(b"\\"):
            items = list(self._scan(part))
            if len(self._head) + self._scanned > LARGEST_OBJECT:
                raise too_long("an object in a list", LARGEST_OBJECT)
            if self._depth > _DEEPEST:
                raise too_many("JSON", _DEEPEST, "levels")
            yield items

    def _next_slice(self) -> bytes:
        return bytes(self._text[self._scanned : self._scanned + _SLICE])

    def _scan(self, part: bytes) -> Iterator[bytes]:
        """`part` is the text from `_scanned` on. The list's own brace is at depth 1, and an item's at 3."""
        offset, at = self._scanned, 0
        while True:
            if self._in_string:
                if not (at := part.find(b'"', at) + 1):
                    break
                self._in_string = False
            skip = _OVER_VALUES if self._depth > 1 + self._in_items else _TO_NEXT_BRACKET
            at = skip.match(part, at).end() + 1  # type: ignore[union-attr]  # It can match nothing.
            if at > len(part):
                break
            if part[at - 1] == _QUOTE:
                self._in_string = True
            elif part[at - 1] in _OPENING:
                self._depth += 1
                if self._depth == 2 and not self._head and self._opens_items(offset + at - 1):
                    self._head, self._in_items, offset = self._take(offset + at), True, -at
            else:
                self._depth -= 1
                self._in_items &= self._depth >= 2
                if self._in_items and self._depth == 2:
                    yield self._take(offset + at).lstrip(b", \t\r\n")
                    offset = -at
        self._scanned = offset + len(part)

    def _opens_items(self, at: int) -> bool:
        return self._text[at] == ord("[") and bool(_ITEMS_KEY.search(self._text, max(0, at - 64), at))

    def _take(self, size: int) -> bytes:
        taken = bytes(memoryview(self._text)[:size])
        del self._text[:size]
        return taken


def batches(texts: list[bytes]) -> Iterator[list[bytes]]:
    """Empty `texts` into batches that are each small, or else have a single object."""
    texts.reverse()
    while texts:
        batch = [texts.pop()]
        size = len(batch[0])
        while texts and len(batch) < BATCH_SIZE and (size := size + len(texts[-1])) <= BATCH_BYTES:
            batch.append(texts.pop())
        yield batch


def as_list(batch: list[bytes]) -> bytes:
    """Empty a batch into the JSON of a list that has just those objects."""
    text = b'{"items":[%b]}' % b",".join(batch)
    batch.clear()
    return text


def take_items(page: Object, server: str) -> list[Object]:
    """The page keeps its key for them, which shows that it is a list."""
    items = page.get("items") or []
    if items:
        page["items"] = None
    if isinstance(items, list) and all(isinstance(item, dict) for item in items):
        return items
    raise Unreachable(f"{server} answered a list with something other than objects")


def parse_items(text: bytes, server: str) -> list[Object]:
    return take_items(failures.decode(text, server), server)
