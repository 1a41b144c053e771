"""Gathering a whole list for a caller that wants all of its objects at once."""

import zstandard

from ...model import nesting
from ...model.errors import Unreachable
from ...model.objects import Object
from .. import failures
from ..http.allowance import Allowance, is_plentiful
from ..limits import OverLimit, entries_in, parsed_size, refusing, too_long, too_many, too_much_asked
from .guard import ListGuard, token_of
from .splitter import BATCH_BYTES, ListSplitter, as_list, batches, parse_items, take_items

LONGEST_GATHERED = 512 << 20
MOST_GATHERED_ENTRIES = 50_000_000


class GatheredList:
    """The objects of a list so far. Close it after use.

    Once memory is no longer plentiful they are kept compressed, and parsed again only if the list does end.
    So the limits can be far above what a process could afford to lose to an endless list.
    """

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._allowance = Allowance()
        self.start_over()

    def start_over(self) -> None:
        self._batches: list[list[Object] | bytes] = []
        self._size = self._entries = self._held = 0
        self._allowance.hold(0)

    close = start_over

    def add(self, items: list[Object], text: bytes) -> None:
        """`text` is the JSON of a list that has those items."""
        entries = entries_in(text)
        self._entries += entries
        self._size += len(text)
        try:
            if self._size > LONGEST_GATHERED:
                raise too_long("a list", LONGEST_GATHERED)
            if self._entries > MOST_GATHERED_ENTRIES:
                raise too_many("a list", MOST_GATHERED_ENTRIES, "keys and values")
            kept = items if is_plentiful() else zstandard.compress(text, 1)
            self._held += len(kept) if isinstance(kept, bytes) else parsed_size(text, entries)
            self._allowance.hold(self._held)
        except OverLimit as excess:
            raise too_much_asked(self._subject, excess, "narrow it by namespace or selector") from None
        # The copy is of the right size, where zstandard's own result can keep the memory of the whole text.
        self._batches.append(bytes(memoryview(kept)) if isinstance(kept, bytes) else kept)

    def objects(self) -> list[Object]:
        """Take them all."""
        objects: list[Object] = []
        self._batches.reverse()
        while self._batches:
            kept = self._batches.pop()
            objects += (
                kept if isinstance(kept, list) else nesting.load(zstandard.decompress(kept))["items"] or ()
            )
        return objects


class PageSink:
    """The `Sink` for one page of a `GatheredList`. Close it after use."""

    def __init__(self, gathered: GatheredList, guard: ListGuard, server: str) -> None:
        self._guard = guard
        self._gathered = gathered
        self._server = server
        self._splitter = ListSplitter()
        self._allowance = Allowance()

    def write(self, piece: bytes) -> None:
        self._splitter.feed(piece)
        if len(self._splitter) > BATCH_BYTES:
            self._cut()
        self._allowance.hold(len(self._splitter))

    def start_over(self) -> bool:
        self._splitter.clear()
        return not self._splitter.has_cut

    def finish(self) -> str:
        """The token of the next page, if there is one."""
        with refusing(self._server):
            if self._splitter.has_cut:
                self._cut()
            page = failures.decode(text := self._splitter.rest(), self._server)
            if "items" not in page:  # Taking this for an empty list would present every object as absent.
                raise Unreachable(f"{self._server} answered a list with something else")
            self._add(take_items(page, self._server), text)
            if token := token_of(page):
                self._guard.turn_page(token)
        return token

    def close(self) -> None:
        self._splitter.clear()
        self._allowance.hold(0)

    def _cut(self) -> None:
        for batch in batches([item for items in self._splitter.cut() for item in items]):
            text = as_list(batch)
            self._add(parse_items(text, self._server), text)

    def _add(self, items: list[Object], text: bytes) -> None:
        self._guard.add(items, len(text))
        self._gathered.add(items, text)
