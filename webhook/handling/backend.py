"""One cluster, as a handler's `ctx` has it: it can be read, and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn, TypeVar

from ...client.backend import Memo
from ...client.dependency import Dependency
from ...kube.resources import ApiResource
from ...model.errors import UsageError
from ...model.keys import Key
from ...model.kinds import Kind
from ...reconcile.dependencies import Dependencies
from .reads import HandlerReader, Reading

T = TypeVar("T")


def _only_reads(*_: object, **__: object) -> NoReturn:
    raise UsageError(
        "a handler's ctx only reads, since its request may yet be refused: write in a controller"
    )


class HandlerBackend(HandlerReader):
    """The backend of a handler's `Context`. Each write, stream and Event makes a call that it refuses."""

    manager = "wireloom-webhook"
    previous_managers = ()
    limits_deletions = False

    permit = write = current = origin = apply_all = require_namespace = require_real_writes = _only_reads
    may_add_child = is_first_miss = may_delete = can_refer = claim_remote_child = _only_reads

    def __init__(self, reading: Reading, cluster: str) -> None:
        super().__init__(reading, cluster)
        self.home = reading.sources.home
        self.namespace = reading.namespace
        self.identity = f"{reading.sources.store.connection.installation}/{cluster}"

    @property
    def memo(self) -> Memo:
        return {}

    def in_cluster(self, cluster: str) -> "HandlerBackend":
        return HandlerBackend(self._reading, cluster)

    def over_shared_caches(self) -> "HandlerBackend":
        return HandlerBackend(replace(self._reading, declared_access=self._sources.view_access), self.name)

    def place_of(self, kind: Kind, key: Key) -> Key:
        return key

    def resource(self, kind: Kind) -> ApiResource:
        return self.call(lambda api, timeout: api.resource(kind, timeout=timeout))

    def kind_at(self, api_version: str, plural: str) -> Kind:
        kind = self.call(lambda api, timeout: api.kind_at(api_version, plural, timeout=timeout))
        return self._sources.registry.guarded(kind)

    def hide(self, values: Sequence[str]) -> None:
        self._reading.secrets.add(values)

    def redact(self, text: str, *, longest: int | None = None) -> str:
        return self._reading.secrets.redact(text, longest=longest)

    def may_report(self, subject: str) -> bool:
        """A read that meets an invalid object records no Event."""
        return False


@dataclass(frozen=True)
class HandlerServices:
    """The `RunServices` of a handler's `Context`."""

    dependencies: Dependencies
    deadline: float
    read_only: bool

    def use(self, dependency: Dependency[T]) -> T:
        return self.dependencies.get(dependency, self.deadline)

    def await_turn(self, name: str, per_second: float) -> float:
        raise UsageError(
            "a handler cannot wait for a turn, since its request waits for it: drop ctx.throttle"
        )
