"""From a CSV file's bytes to its header and the records under it."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import webencodings

from wireloom import WireloomError

from .cells import holds_addresses, is_mac

_DELIMITERS = ",;\t|"
_COMMENT = re.compile(r'\s*"?#(?!N/A|[A-Z/0]+[!?])')  # "#N/A" and "#REF!" are a spreadsheet's errors.
_MARKED_AS_TEXT = re.compile(r'="(.*)"|\'(.*)')
_PADDING = re.compile(r"\A[\s\ufeff\u200b]+|[\s\ufeff\u200b]+\Z")


@dataclass(frozen=True)
class Record:
    line: int
    cells: list[str]
    marked_as_text: frozenset[int]  # A spreadsheet has not changed these cells.
    is_comment: bool

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    header: list[str]
    records: list[Record]
    comments: list[Record]
    titles: list[Record]


def read(content: bytes, score: Callable[[Sequence[str]], int]) -> Table:
    """The header is the line above the first machine with the best `score`. Other lines there are titles."""
    text, _ = webencodings.decode(content, "utf-8", errors="replace")
    lines = io.StringIO(text, newline="").readlines()
    candidates = [
        (record, delimiter)
        for delimiter in _DELIMITERS
        for record in takewhile(_precedes_machines, _from_each_line(lines, delimiter))
    ]

    def merit(candidate: tuple[Record, str]) -> tuple[int, bool, int]:
        record, _ = candidate
        return score(record.cells), not record.is_comment, sum(map(bool, record.cells))

    header, delimiter = max(candidates, key=merit, default=(None, ""))
    if "\0" in text and not (header and score(header.cells)):
        raise WireloomError("this is not a text file that can be read: save it as CSV, in UTF-8")
    if not header or sum(map(bool, header.cells)) < 2:
        raise WireloomError(
            "no line above the machines is a header: it needs the columns name, mac and address"
        )
    header, *records = _records(lines, delimiter, header.line)
    records = [one for one in records if not _is_empty(one) and _folded(one) != _folded(header)]
    comments = [one for one in records if one.is_comment]
    titles = [one for one, by in candidates if by == delimiter and one.line < header.line and any(one.cells)]
    return Table(header.cells, [one for one in records if not one.is_comment], comments, titles)


def _from_each_line(lines: list[str], delimiter: str) -> Iterator[Record]:
    """A record from each line, so that a title's stray quote hides nothing. A heading may be wrapped."""
    for number, line in enumerate(lines, 1):
        try:
            yield next(_records(lines, delimiter, number))
        except WireloomError:  # Should this line be the header, reading on from it raises the error again.
            yield _record(number, line, line.split(delimiter))


def _precedes_machines(record: Record) -> bool:
    return record.is_comment or not (
        any(map(is_mac, record.cells)) and any(map(holds_addresses, record.cells))
    )


def _records(lines: list[str], delimiter: str, number: int) -> Iterator[Record]:
    """From the line `number` on. A comment ends with its line, whatever quotes it has."""
    while number <= len(lines):
        first, taken = lines[number - 1], list[str]()
        source = [first] if _COMMENT.match(first) else _following(lines, number, taken)
        cells = _split(source, delimiter, number)
        if len(taken) > 1:
            # Only a record of several lines is held to strict CSV, since only such a one can hide a row.
            _split(taken, delimiter, number, strict=True)
            if any(_swallows_a_row(cell, delimiter) for cell in cells):
                raise _open_quote(number)
        yield _record(number, first, cells)
        number += len(taken) or 1


def _following(lines: list[str], number: int, taken: list[str]) -> Iterator[str]:
    """Adds each line to `taken` as it is read. An empty line follows the last, to expose an open quote."""
    for index in range(number - 1, len(lines) + 1):
        taken.append(lines[index] if index < len(lines) else "\n")
        yield taken[-1]


def _split(lines: Iterable[str], delimiter: str, number: int, *, strict: bool = False) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), [])
    except csv.Error:
        raise _open_quote(number) from None


def _open_quote(number: int) -> WireloomError:
    return WireloomError(
        f"nothing was applied: line {number} opens a quote, and does not close it with its cell"
    )


def _swallows_a_row(cell: str, delimiter: str) -> bool:
    """A stray quote further down closes an open one, and the rows between become one valid cell."""
    pieces = [piece for one in re.split(f"[\r\n{delimiter}]", cell) if (piece := one.strip(' "'))]
    addresses = [piece for piece in pieces if is_mac(piece) or holds_addresses(piece)]
    return bool(re.search("[\r\n]", cell)) and cell.count(delimiter) > 1 and 0 < len(addresses) < len(pieces)


def _record(number: int, line: str, raw: Sequence[str]) -> Record:
    cells, marked = [], set()
    for column, cell in enumerate(_PADDING.sub("", one) for one in raw):
        if found := _MARKED_AS_TEXT.fullmatch(cell):
            marked.add(column)
        cells.append((found[1] or found[2] or "").strip() if found else cell)
    return Record(number, cells, frozenset(marked), bool(_COMMENT.match(line)))


def _is_empty(record: Record) -> bool:
    """A ruled line, as under a table's header, counts as empty too."""
    return not "".join(record.cells).strip("-=+:| ")


def _folded(record: Record) -> list[str]:
    return [cell.casefold() for cell in record.cells if cell]
