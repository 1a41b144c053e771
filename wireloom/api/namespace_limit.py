"""What `--only-namespace` makes of an operator's declarations."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from ..model.errors import UsageError
from ..model.kinds import Kind
from .admission.handlers import HandlerSpec
from .app import App
from .controllers import ControllerSpec, Watch
from .declarations import Write


def within(declared: Sequence[str], only: Sequence[str]) -> tuple[str, ...]:
    """Those of the `declared` namespaces that are among `only`. An empty argument stands for all."""
    return tuple(one for one in declared if not only or one in only) if declared else tuple(only)


class NamespaceLimit:
    """Narrows kinds to some namespaces, so that caches, finalizers and roles all follow.

    A kind with no object there, being cluster-scoped or declared for other namespaces, stays as it is
    declared. It can then be read, and `DeclaredAccess` stops its writes.
    """

    def __init__(self, apps: Iterable[App], namespaces: Sequence[str]) -> None:
        self._namespaces = namespaces
        self._cluster_scoped = {kind for app in apps for kind in app._cluster_scoped}

    def controller(self, spec: ControllerSpec) -> ControllerSpec:
        """Raises if the controller would have no object to reconcile."""
        if not self._namespaces:
            return spec
        if kind := spec.owner_kind:
            self._require_objects(f"controller {spec.name}", kind)
        narrowed = dataclasses.replace(
            spec,
            kind=spec.kind and self._kind(spec.kind),
            fan_out=spec.fan_out and dataclasses.replace(spec.fan_out, kind=self._kind(spec.fan_out.kind)),
            owns=tuple(map(self._kind, spec.owns)),
            reads=tuple(map(self._kind, spec.reads)),
            writes=tuple(map(self._write, spec.writes)),
            watches=tuple(map(self._watch, spec.watches)),
        )
        vars(narrowed)["revision"] = spec.revision  # An outline has no code to work it out from.
        return narrowed

    def handlers(self, specs: Iterable[HandlerSpec]) -> Iterator[HandlerSpec]:
        """Raises if one would be asked about no object, unless it is optional and can be left out."""
        for spec in specs:
            asked = dataclasses.replace(spec.kind, namespaces=spec.namespaces)
            if not self._namespaces:
                yield spec
            elif self._overlap(asked) or not spec.optional:
                self._require_objects(str(spec), asked)
                kind, reads = self._kind(spec.kind), tuple(map(self._kind, spec.reads))
                yield dataclasses.replace(spec, kind=kind, namespaces=self._overlap(asked), reads=reads)

    def _require_objects(self, who: str, kind: Kind) -> None:
        if not self._overlap(kind):
            declared = f"declared for {', '.join(kind.namespaces)}"
            raise UsageError(
                f"--only-namespace leaves {who} no object, since {kind} is "
                f"{declared if kind.namespaces else 'cluster-scoped'}: run its APP without that flag"
            )

    def _overlap(self, kind: Kind) -> tuple[str, ...]:
        is_cluster_scoped = (kind.group, kind.kind) in self._cluster_scoped
        return () if is_cluster_scoped else within(kind.namespaces, self._namespaces)

    def _kind(self, kind: Kind) -> Kind:
        return dataclasses.replace(kind, namespaces=self._overlap(kind) or kind.namespaces)

    def _write(self, write: Write) -> Write:
        kind = self._kind(write.kind)
        return Write(kind, verbs=write.verbs, subresources=write.subresources, names=write.names)

    def _watch(self, watch: Watch) -> Watch:
        narrowed = dataclasses.replace(watch, kind=self._kind(watch.kind))
        vars(narrowed)["fingerprint"] = watch.fingerprint  # Its file may have changed since the start.
        return narrowed
