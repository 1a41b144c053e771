"""Where an operator declares its controllers and indexes."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from ..model.errors import UsageError
from ..model.kinds import Kind, namespace_names
from ..model.selectors import selector_text
from .controllers import Controller, Declaration, Reconciler
from .declarations import HOME, Home, Index, Indexer, Mapper, Write


class App:
    """A set of controllers and indexes, to be given to `wireloom run`."""

    def __init__(self) -> None:
        self._controllers: list[Declaration] = []
        self._indexes: list[Index] = []

    def controller(
        self,
        kind: Kind | None = None,
        *,
        name: str | None = None,
        owns: Iterable[Kind] = (),
        reads: Iterable[Kind] = (),
        writes: Iterable[Kind | Write] = (),
        watches: Iterable[tuple[Kind, Mapper]] = (),
        clusters: str | Mapping[str, str] | Home | None = None,
        namespaces: Sequence[str] = (),
        labels: str | Mapping[str, str] | None = None,
        generation_only: bool = False,
        concurrency: int | None = None,
        timeout: float = 60,
        resync: float | None = None,
        singleton: Literal["cluster", "fleet"] | None = None,
    ) -> Callable[[Reconciler], Controller]:
        """Declare that a function `(ctx, key)` reconciles each object of `kind`.

        Args:
            name: Names its queue, its tasks and its field manager. The default is the function's name.
            owns: Kinds that it makes with `owner=`. A change to such a child wakes its owner.
            reads: Other kinds that it looks at. Whatever a run has read wakes that key.
            writes: Other kinds that it changes.
            watches: Pairs of a kind and a pure function from an object's key and body to the keys to wake.
            clusters: HOME, or a selector on the labels of kubeconfig Secrets. The default is all.
            namespaces: Watch `kind` only in these.
            labels: Reconcile only the objects that match this selector.
            generation_only: Let changes to its own object's status and metadata pass unnoticed.
            concurrency: The most keys that run at once, on all workers together.
            timeout: Seconds after which a run is abandoned, and retried.
            resync: Run each key at least this often, in seconds.
            singleton: Have no `kind`, and one key for each "cluster" or for the "fleet".
        """
        if kind is not None:
            _checked("its first argument", [kind])
        if singleton and namespaces:
            raise UsageError("a singleton has no object, so namespaces= does not apply: narrow its Kinds")
        if singleton == "fleet" and clusters is not None:
            raise UsageError("a fleet singleton runs in the home cluster, so clusters= does not apply")
        mappers = tuple(watches.items() if isinstance(watches, Mapping) else _listed("watches", watches))
        if not all(isinstance(pair, tuple) and len(pair) == 2 and callable(pair[1]) for pair in mappers):
            raise UsageError("watches= takes pairs, as in watches=[(NODE, keys_for_node)]")
        _checked("watches=", [watched for watched, _ in mappers])

        def register(function: Reconciler) -> Controller:
            declaration = Declaration(
                name=name or str(getattr(function, "__name__", "")),
                function=function,
                kind=kind and _narrowed(kind, namespaces),
                owns=_checked("owns=", _listed("owns", owns)),
                reads=_checked("reads=", _listed("reads", reads)),
                writes=tuple(map(_as_write, _listed("writes", writes))),
                watches=mappers,
                clusters=HOME if clusters is HOME or singleton == "fleet" else selector_text(clusters),
                labels=selector_text(labels),
                generation_only=generation_only,
                concurrency=concurrency,
                timeout=timeout,
                resync=resync,
                singleton=singleton,
            )
            self._controllers.append(declaration)
            return Controller(declaration)

        return register

    def index(self, kind: Kind) -> Callable[[Indexer], Index]:
        """Declare a pure function from an object to the value, or values, that it can be looked up by."""
        _checked("@app.index", [kind])

        def register(function: Indexer) -> Index:
            self._indexes.append(Index(kind, function))
            return self._indexes[-1]

        return register


def _listed(option: str, values: Iterable[Any]) -> tuple[Any, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise UsageError(f"{option}= takes a list: put its value in brackets")
    return tuple(values)


def _checked(where: str, kinds: Iterable[Any]) -> tuple[Kind, ...]:
    for kind in kinds:
        if not isinstance(kind, Kind):
            raise UsageError(f'{where} takes a Kind, such as Kind("v1", "ConfigMap"), not {kind!r}')
    return tuple(kinds)


def _as_write(declared: Kind | Write) -> Write:
    return declared if isinstance(declared, Write) else Write(declared, subresources=["status"])


def _narrowed(kind: Kind, namespaces: Sequence[str]) -> Kind:
    wanted = namespace_names(namespaces)
    if kind.namespaces and (outside := set(wanted) - set(kind.namespaces)):
        raise UsageError(f"namespaces= has {min(outside)!r}, which the Kind {kind} leaves out")
    return dataclasses.replace(kind, namespaces=wanted) if wanted else kind
