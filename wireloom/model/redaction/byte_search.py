"""Finding which of many short byte strings are in a long one, with no Python loop over its bytes."""

from collections import defaultdict
from collections.abc import Collection, Sequence

_FEW = 3  # So many needles are quickest looked for one by one.
_MANY = 128  # So many candidates are worth narrowing down by a look at every position.
_CHUNK = 32 * 1024
_BYTES_PER_STRETCH = 512  # Where stretches are denser, cutting them out costs more than it saves.


class Needles:
    """Byte strings of eight bytes or more, ready to be looked for.

    A match lies within a stretch of the needles' own alphabet, and covers a machine word that starts at a
    multiple of four. Those two tests run in C, and leave few needles to look for one by one.
    """

    def __init__(self, needles: Collection[bytes]) -> None:
        self._missing = set(needles)
        self._shortest, self._longest = min(map(len, needles)), max(map(len, needles))
        alphabet = set(b"".join(needles))
        self._in_alphabet = bytes(byte in alphabet for byte in range(256))
        self._width = 8 if self._shortest >= 11 else 4
        self._by_word: dict[int, list[bytes]] = defaultdict(list)
        self._by_start: dict[int, list[bytes]] = defaultdict(list)
        for needle in needles:
            self._by_start[_words(needle, 8)[0]].append(needle)
            for start in range(4):
                self._by_word[_words(needle[start:], self._width)[0]].append(needle)

    def newly_found(self, data: bytes) -> set[bytes]:
        """The needles that are in `data`, and were in none before it."""
        if len(self._missing) > _FEW:
            data = self._stretches(data)
        found: set[bytes] = set()
        for start in range(0, len(data), _CHUNK):
            chunk = data[start : start + _CHUNK + self._longest]
            found.update(present := [needle for needle in self._candidates(chunk) if needle in chunk])
            self._missing.difference_update(present)
        return found

    def _candidates(self, chunk: bytes) -> set[bytes]:
        if len(self._missing) <= _FEW:
            return self._missing
        words = _words_among(self._by_word, chunk, self._width, step=4)
        if sum(len(self._by_word[word]) for word in words) <= _MANY:
            return {needle for word in words for needle in self._by_word[word]} & self._missing
        starts = _words_among(self._by_start, chunk, 8, step=1)
        return {needle for word in starts for needle in self._by_start[word]} & self._missing

    def _stretches(self, data: bytes) -> bytes:
        """`data` less some parts that can hold no needle. No new match arises where the rest is joined."""
        marks, run, end = data.translate(self._in_alphabet) + b"\0", b"\1" * self._shortest, 0
        stretches: list[bytes] = []
        while (start := marks.find(run, end)) >= 0:
            if len(stretches) * _BYTES_PER_STRETCH > len(data):
                return data
            end = marks.index(0, start) + 1
            stretches.append(data[start:end])
        return b"".join(stretches)


def _words_among(wanted: dict[int, list[bytes]], data: bytes, width: int, *, step: int) -> set[int]:
    """The machine words of `data` that are wanted, of those that start at a multiple of `step`."""
    return {word for start in range(0, width, step) for word in wanted.keys() & _words(data[start:], width)}


def _words(data: bytes, width: int) -> Sequence[int]:
    whole = memoryview(data)[: len(data) - len(data) % width]
    return whole.cast("Q") if width == 8 else whole.cast("I")
