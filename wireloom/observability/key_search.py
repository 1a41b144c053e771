"""Finding keys by state, controller, cluster or words, for `wireloom queue list` and Flower."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cache, cached_property

from ..model.errors import UsageError
from ..store.inspect.run_history import RunHistory
from .situation import Situation

_QUEUE_STATES = ("failing", "terminal", "parked", "running", "waiting", "scheduled")  # most urgent first
STATES = ("looping", *_QUEUE_STATES, "paused", "idle", "gone")
TROUBLED = "troubled"  # stands for the states that need a look
_TROUBLED_STATES = ("looping", "failing", "terminal", "parked")
_AROUND_WORDS = "\"'`\u2018\u2019\u201c\u201d:,;"
_SHORTEST_STATE_WORD = 4  # "fail" finds the failing keys, but "g" is no reason to list those that are gone.


@dataclass(frozen=True)
class KeyQuery:
    """With no text and no state, it finds the keys that are in the queue.

    Each word of the text must be in the key's name or error, begin its state, or be its cluster's label.
    """

    text: str = ""
    state: str = ""
    controller: str = ""
    cluster: str = ""

    def __post_init__(self) -> None:
        if self.state not in ("", TROUBLED, *STATES):
            raise UsageError(f"{self.state!r} is no state of a key: there are {', '.join(STATES)}")


def words_in(text: str) -> list[str]:
    """In lower case, and without the quotes and punctuation that come with pasted text."""
    words = (word.strip(_AROUND_WORDS).removeprefix("state:") for word in text.lower().split())
    return list(filter(None, words))


def find_keys(situation: Situation, query: KeyQuery) -> list[str]:
    """Work items as text: first those that a word names in full, then the most urgent, then by name."""
    known, words = _KnownKeys(situation), words_in(query.text)
    found = known.in_state(query.state) if query.state else known.every if words else known.in_queue
    if query.controller:
        found = {name for name in found if name.partition(":")[0] == query.controller}
    if query.cluster:
        found = {name for name in found if _cluster_of(name) == query.cluster}
    for word in words:
        found = known.matching(word, found)
    endings = tuple(separator + word for word in words for separator in ":/")
    named = {name for name in found if name.lower().endswith(endings)} if words else set()
    order = ("looping", *_QUEUE_STATES) if query.state == TROUBLED or words else _QUEUE_STATES
    return _in_order(found, [named, *map(known.in_state, order)])


def _cluster_of(name: str) -> str:
    return name.partition("/")[0].partition(":")[2]


def _in_order(names: Set[str], groups: Iterable[Set[str]]) -> list[str]:
    ordered, rest = [], set(names)
    for group in groups:
        ordered += sorted(first := rest & group)
        rest -= first
    return ordered + sorted(rest)


class _KnownKeys:
    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        self._queue = situation.queue
        self._history = RunHistory(situation.store.connection)

    @cached_property
    def in_queue(self) -> Set[str]:
        return set[str]().union(*self._queue.by_state.values())

    @cached_property
    def every(self) -> Set[str]:
        found = self._history.have_run()
        found.update(*self._queue.by_state.values())  # A union would copy each of these large sets.
        return found

    def in_state(self, state: str) -> Set[str]:
        match state:
            case "troubled":
                return set[str]().union(*map(self.in_state, _TROUBLED_STATES))
            case "looping":
                return set(map(str, self._situation.loops))
            case "paused":
                is_paused = cache(lambda place: self._situation.is_paused(*place.split(":", 1)))
                return {name for name in self._queue.queued if is_paused(name.partition("/")[0])}
            case "idle":
                return self.every - self.in_queue
            case "gone":
                return self._history.orphans()
        return self._queue.by_state[state]

    def matching(self, word: str, among: Set[str]) -> Set[str]:
        found = {name for name in among if word in name.lower()}
        if len(found) == len(among):
            return among
        found |= self._queue.with_error(word)
        if clusters := {one.name for one in self._situation.members if word in one.label_words}:
            found.update(name for name in among if _cluster_of(name) in clusters)
        if len(word) >= _SHORTEST_STATE_WORD:
            found.update(*(self.in_state(state) for state in STATES if state.startswith(word)))
        return found & among
