"""Finding the bodies of many sensitive objects: in the worker's memory, or with one list for many GETs."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import orjson

from ..api import terms
from ..model import nesting, selectors
from ..model.errors import ApiError
from ..model.kinds import Kind
from ..model.objects import Object, name_of, trimmed, version_of
from ..model.versions import is_older
from ..store.reads import Parked, Reader, Source, Unwatched, object_topic
from .run import Run

_FEWEST_FOR_A_LIST = 10
_LISTED_PER_GET = 50  # A list of so many objects costs about as much as one GET.
# Single gets must first read the cache's names, which only a key with this many of them is likely to repay.
_MANY_GETS = 32
_FIRST_LOOK = 4  # After so many misses, a key that made many gets in its last run is taken to be cold.


class _Narrowing(NamedTuple):
    """The narrowest list that has some objects."""

    namespace: str
    name: str
    labels: dict[str, str]

    @classmethod
    def around(cls, stubs: Sequence[Object]) -> "_Narrowing":
        def shared(field: str) -> str:
            values = {stub["metadata"].get(field) or "" for stub in stubs}
            return values.pop() if len(values) == 1 else ""

        labels = set.intersection(*(set((stub["metadata"].get("labels") or {}).items()) for stub in stubs))
        return cls(shared("namespace"), shared("name"), dict(sorted(labels)))

    def has(self, stub: Object) -> bool:
        metadata = stub["metadata"]
        return (
            self.namespace in ("", metadata.get("namespace"))
            and self.name in ("", metadata["name"])
            and self.labels.items() <= (metadata.get("labels") or {}).items()
        )


class SensitiveReads:
    """One run's way to the bodies of one cache's objects. None stands for a body that needs a GET."""

    def __init__(self, run: Run, kind: Kind, source: Source) -> None:
        self._run = run
        self._kind = kind
        self._source = source
        self._listing = run.listing(source.cluster, kind)
        self._listed = run.listed_bodies.setdefault((source.cluster, source.cache), {})

    def bodies(self, stubs: Sequence[Object], whole_list_of: str | None = None) -> list[bytes | None]:
        """`whole_list_of` is a label selector, if the stubs are all that it selects in their namespaces."""
        bodies = list(map(self._known, stubs))
        missing = [stub for stub, body in zip(stubs, bodies, strict=True) if not body]
        if len(missing) < _FEWEST_FOR_A_LIST:
            return bodies
        around = self._cached_stubs(_Narrowing.around(missing)) if whole_list_of is None else stubs
        self._list_if_cheaper(missing, around, whole_list_of or "")
        return [body or self._known(stub) for stub, body in zip(stubs, bodies, strict=True)]

    def body(self, stub: Object) -> bytes | None:
        """For a single get. Each time that the misses have doubled, it weighs a list for the gets to come."""
        if body := self._known(stub):
            return body
        missed = self._run.missed_stubs.setdefault((self._source.cluster, self._source.cache), [])
        missed.append(stub)
        if len(missed) < _FIRST_LOOK or len(missed).bit_count() > 1:
            return None
        start = object_topic(self._source.cache, self._source.cluster, "")
        earlier = {read[len(start) : -1] for read in self._run.assignment.reads if read.startswith(start)}
        if max(len(missed), len(earlier)) >= _MANY_GETS:
            namespaces = {name.partition("/")[0] for name in (*earlier, *map(name_of, missed))}
            around = self._cached_stubs(_Narrowing(namespaces.pop() if len(namespaces) == 1 else "", "", {}))
            expected = [one for one in around if name_of(one) in earlier and not self._known(one)]
            if len(wanted := max(missed, [stub, *expected], key=len)) >= _FEWEST_FOR_A_LIST:
                self._list_if_cheaper(wanted, around, "")
        return self._known(stub)

    def _known(self, stub: Object) -> bytes | None:
        run, version = self._run, version_of(stub)
        if not version:
            return None
        if body := run.runtime.bodies.get(self._listing, stub):
            return body
        listed_version, body = self._listed.get(stub["metadata"].get("uid", ""), ("", None))
        if body and listed_version == version:
            run.runtime.bodies.put(self._listing, stub, body)
        elif body and is_older(version, listed_version):  # The watch lags, and no later run may know less.
            run.learn(self._source.cluster, self._kind, [orjson.loads(body)])
        else:
            return None
        return body

    def _cached_stubs(self, narrowing: _Narrowing) -> list[Object]:
        """They only tell what a list would cost, so the read is not tracked."""
        clauses = [[terms.label_term(*label)] for label in narrowing.labels.items()]
        term = terms.namespace_term(narrowing.namespace) if narrowing.namespace else None
        with suppress(Parked, Unwatched):
            reader = Reader(self._run.runtime.store.connection)
            return list(map(orjson.loads, reader.select(self._source, clauses, namespace_term=term)))
        return []

    def _list_if_cheaper(self, wanted: Sequence[Object], around: Sequence[Object], labels: str) -> None:
        kind, narrowing = self._kind, _Narrowing.around(wanted)
        if not 0 < sum(map(narrowing.has, around)) <= len(wanted) * _LISTED_PER_GET:
            return
        labels = selectors.both(
            selectors.both(kind.labels, labels), selectors.selector_text(narrowing.labels)
        )
        fields = kind.fields or (narrowing.name and f"metadata.name={narrowing.name}")
        with suppress(ApiError):  # GETs may succeed where a list is refused.
            listed = self._run.call(
                self._source.cluster,
                lambda api, timeout: api.list(
                    kind, narrowing.namespace, labels=labels, fields=fields, timeout=timeout
                ),
            )
            while listed:  # Each object is freed as its body is made.
                obj = trimmed(listed.pop())
                self._listed[obj["metadata"].get("uid", "")] = version_of(obj), nesting.dump(obj)
