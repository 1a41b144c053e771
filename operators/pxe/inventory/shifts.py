"""A row with a cell too many or too few. Its later cells shift, which free text and codes would not show."""

import difflib
from collections import Counter
from collections.abc import Collection

from ..decisions.inputs import Invalid
from . import cells
from .columns import ColumnMapping
from .table import Record, Table


class Shifts:
    """Refuses records whose cells may have shifted, and keeps a shifted activation code out of errors."""

    def __init__(self, table: Table, mapping: ColumnMapping, clusters: Collection[str]) -> None:
        self._mapping, self._width = mapping, len(table.header)
        self._narrowest = min((len(one.cells) for one in table.records), default=0)
        # A value that recurs in the cluster column cannot be an activation code, which is unique.
        named = Counter(mapping.text(one, "cluster").lower() for one in table.records)
        self._clusters = {*map(str.lower, clusters), *(name for name in named if named[name] > 1)}

    def check(self, record: Record) -> None:
        if any(record.cells[self._width :]):
            raise Invalid("it has more cells than the header: put quotes around a cell that has a comma")
        if (codes := self._mapping.fields.get("code")) and self._may_have_shifted(record, codes[0].index):
            raise Invalid(
                f"it has {len(record.cells)} cells under {self._width} headings, so its code may have shifted"
            )

    def without_codes(self, record: Record, message: str) -> str:
        """A row whose code is not in its place may have it in any cell, so the message then quotes none."""
        code = self._mapping.text(record, "code")
        is_in_place = code and not cells.holds_addresses(code) and len(record.cells) >= self._width
        if "code" in self._mapping.fields and not is_in_place:
            for cell in record.cells:
                for text in cell, cells.name(cell), *cells.items(cell):
                    message = message.replace(f" {text!r}", "")
        return message

    def _may_have_shifted(self, record: Record, code_index: int) -> bool:
        width, last = len(record.cells), record.cells[-1]
        free_text = {one.index for one in self._mapping.unused if one.index < code_index}
        if width > self._width:
            return bool(free_text) and width > self._narrowest
        if width > code_index or not last:
            return False
        if last == self._mapping.text(record, "cluster"):
            # A misspelt cluster passes here, and is refused by its name when the rows are applied.
            return not difflib.get_close_matches(last.lower(), self._clusters, cutoff=0.8)
        return width - 1 in free_text
