"""Making a key's GETs side by side, in the order in which its last run made them one by one.

No cache in Redis has the body of a Secret, or of a kind that is only in `writes=`. A key that writes those to
many distant clusters would spend each try on reading what the earlier tries wrote, and never get further.
"""

import contextvars
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import NamedTuple

import orjson

from ..model.objects import Object

SLOT = "read-ahead"
_WIDTH = 32  # GETs that may be under way or unused
_STREAK = 3  # So many GETs in the noted order show that the run is making them again.
_WORTH_NOTING = 0.1  # The GETs took this share of the controller's timeout.
_MOST_NOTED = 5000


class Place(NamedTuple):
    kind: str
    cluster: str
    namespace: str
    name: str


class ReadAhead:
    """The GETs of one run that no cache could spare it."""

    def __init__(self, note: str | None, timeout: float) -> None:
        self._expected = [Place(*place) for place in orjson.loads(note)] if note else []
        self._positions = {place: position for position, place in enumerate(self._expected)} if note else {}
        self._patience = timeout * _WORTH_NOTING
        self._made: dict[Place, float] = {}  # with the seconds that each took
        self._spared = 0.0  # seconds that were spent on other threads
        self._begun: set[Place] = set()
        self._answers: dict[Place, Future[Object]] = {}
        self._next = self._streak = 0

    def take(self, place: Place, get: Callable[[Place], Object]) -> Object | None:
        """The object, if it has been read ahead. `get` reads any other of its kind, on another thread."""
        self._begun.add(place)
        if (position := self._positions.get(place)) is None:
            return None
        self._next, self._streak = position + 1, self._streak + 1 if position == self._next else 1
        for later in self._expected[self._next : self._next + _WIDTH] if self._streak >= _STREAK else ():
            if later.kind == place.kind and later not in self._begun:
                self._begun.add(later)
                self._answers[later] = answer = Future[Object]()
                work = (self._answer, answer, get, later)
                threading.Thread(target=contextvars.copy_context().run, args=work, daemon=True).start()
        # After an error the caller asks for itself, and so meets the error in the usual way.
        return None if not (own := self._answers.pop(place, None)) or own.exception() else own.result()

    @contextmanager
    def timing(self, place: Place) -> Iterator[None]:
        """Around a request for an object that the next run may have to GET."""
        began = time.monotonic()
        try:
            yield
        finally:
            self._made[place] = max(time.monotonic() - began, self._made.get(place, 0))

    def spoil(self, place: Place) -> None:
        """The run is about to change the object."""
        self._begun.add(place)
        self._answers.pop(place, None)

    def note(self, *, finished: bool) -> str:
        """Empty if the GETs took too little time to matter."""
        if len(self._made) <= _STREAK:
            return ""
        made = self._made.copy()
        if sum(made.values()) + self._spared < self._patience:
            return ""
        places = [*dict.fromkeys([*made, *(() if finished else self._expected)])]
        return orjson.dumps([*map(tuple, places[:_MOST_NOTED])]).decode()

    def _answer(self, answer: Future[Object], get: Callable[[Place], Object], place: Place) -> None:
        began = time.monotonic()
        try:
            obj = get(place)
        except BaseException as error:  # even Parked, which only the run's own thread may act on
            answer.set_exception(error)
        else:
            self._spared += time.monotonic() - began
            answer.set_result(obj)
