"""How much we take from an API server, in inflated bytes. docs/limits.md names each limit."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..model.errors import ApiError, Unreachable

# A server stores objects of 2 MiB at most. JSON's escapes can make one six times as long, and each entry
# takes two bytes or more.
LARGEST_OBJECT = 16 << 20
MOST_ENTRIES = 1_000_000
LONGEST_BODY = 64 << 20  # of a log, or of a reply to the official client

_BYTES_PER_ENTRY = 80
_NOT_SYNTAX = bytes(set(range(256)) - set(b'"{}[],:'))
_NOT_PUNCTUATION = bytes(set(range(256)) - set(b"[{,:"))
_SLICE = 1 << 18


class OverLimit(Exception):
    """Says what a server has sent too much of. Whoever knows the server turns it into an error."""


class Oversized(Unreachable):
    """A reply was refused at a limit. It is no answer, so a write may have landed."""

    retry_after = 0.0  # the seconds for which the request will not be sent again


def oversized(server: str, excess: OverLimit) -> Oversized:
    return Oversized(f"{server} sent {excess}")


def too_much_asked(subject: str, excess: OverLimit, advice: str) -> ApiError:
    """For a read that a sound server can answer at such length. Unreachable would stop all calls to it."""
    return ApiError(f"{subject}: the server sent {excess}: {advice}", code=413, reason="ResponseTooLarge")


@contextmanager
def refusing(server: str) -> Iterator[None]:
    try:
        yield
    except OverLimit as excess:
        raise oversized(server, excess) from None


def too_long(what: str, limit: int) -> OverLimit:
    return OverLimit(f"{what} of more than {in_units(limit)}, which is the limit")


def too_many(what: str, limit: int, things: str) -> OverLimit:
    return OverLimit(f"{what} of more than {limit:,} {things}, which is the limit")


def in_units(size: int) -> str:
    units = ((30, "GiB"), (20, "MiB"), (10, "KiB"), (0, "bytes"))
    return next(f"{size >> shift} {unit}" for shift, unit in units if size >> shift)


def check_entries(text: bytes) -> None:
    """Refuse JSON that is small as text and huge once parsed: `{},` grows from 3 bytes to 72."""
    if len(text) > MOST_ENTRIES and most_entries_in(text) > MOST_ENTRIES and entries_in(text) > MOST_ENTRIES:
        raise too_many("JSON", MOST_ENTRIES, "keys and values")


def parsed_size(text: bytes, entries: int) -> int:
    """Roughly the memory that JSON will take once it is parsed."""
    return len(text) + _BYTES_PER_ENTRY * entries


def most_entries_in(text: bytes | bytearray) -> int:
    """At least `entries_in`, as it counts the punctuation within strings too, and much quicker."""
    return len(text.translate(None, _NOT_PUNCTUATION))


def entries_in(text: bytes) -> int:
    """The keys, values, lists and mappings in JSON, counted without parsing it."""
    # Two quotes in a row can go, since that moves nothing into or out of a string. Few are then left.
    syntax = without_escapes(text).translate(None, _NOT_SYNTAX).replace(b'""', b"")
    entries = quotes = 0
    for start in range(0, len(syntax), _SLICE):
        parts = syntax[start : start + _SLICE].split(b'"')
        outside = b"".join(parts[quotes % 2 :: 2])
        quotes += len(parts) - 1
        separators = outside.count(b",") + outside.count(b":")
        # A list or mapping has one entry more than it has separators, unless it is empty.
        entries += separators + (len(outside) - separators) // 2 - outside.count(b"{}")
    return entries


def without_escapes(text: bytes) -> bytes:
    """JSON of the same length, in which every quote begins or ends a string."""
    return text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else text
