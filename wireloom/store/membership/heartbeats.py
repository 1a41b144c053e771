"""The watchers, schedulers and workers that are alive."""

import os
import socket
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

from ...model.names import digest
from ...model.stages import Stages
from .. import records
from ..redis.connection import Repository

if TYPE_CHECKING:  # This keeps pydantic-settings out of `import wireloom`.
    from ...settings import Settings

Role: TypeAlias = Literal["watcher", "scheduler", "worker"]  # those that it takes to run a key
AnyRole: TypeAlias = Role | Literal["webhook"]

BEAT_INTERVAL = 0.5
LIFETIME = 3.0  # how long a process counts as alive after each heartbeat


@dataclass(frozen=True)
class ControllerInfo:
    """What a process says of a controller that it has. Schedulers know no more of it than this."""

    revision: str
    caches: Sequence[str] = ()  # those whose objects are its keys
    singleton: str | None = None
    concurrency: int | None = None


@dataclass(frozen=True)
class Heartbeat:
    """What a process says of itself while it is alive."""

    role: Role
    id: str
    host: str
    pid: int
    slots: int = 0
    controllers: Mapping[str, ControllerInfo] = field(default_factory=dict)

    @classmethod
    def here(
        cls, role: Role, slots: int = 0, controllers: Mapping[str, ControllerInfo] | None = None
    ) -> "Heartbeat":
        host = socket.gethostname()
        return cls(role, f"{role}-{uuid.uuid4().hex[:8]}@{host}", host, os.getpid(), slots, controllers or {})

    def runs(self, controller: str, revision: str = "") -> bool:
        """With no `revision`, any counts."""
        return controller in self.controllers and revision in ("", self.controllers[controller].revision)


@dataclass(frozen=True)
class Width:
    """How many keys a worker runs at once for each of its slots."""

    threads: int
    coroutines: int = 0
    async_controllers: Sequence[str] = ()  # Their keys take coroutines, and no threads.


@dataclass(frozen=True, kw_only=True)
class Profile:
    """What a process says beyond its Heartbeat. One of a release that has no rollouts has none."""

    started: float
    revision_name: str = ""
    stages: Stages = field(default_factory=Stages)
    configmap: str = ""  # the --rollout-configmap
    has_budget: bool = False  # It has a --max-deletes.
    previous_names: Sequence[str] = ()  # of a worker's controllers

    def name_for(self, worker: Heartbeat) -> str:
        """What users know its revision by."""
        return self.revision_name or digest(
            {name: one.revision for name, one in worker.controllers.items()}, 8
        )

    @property
    def has_limits(self) -> bool:
        return bool(self.stages.selectors) or self.has_budget

    @classmethod
    def here(cls, settings: "Settings", previous_names: Sequence[str] = ()) -> "Profile":
        """A read-only installation harms no cluster and may write no Lease, so it has no stages."""
        return cls(
            started=time.time(),
            revision_name=settings.rollout_revision,
            stages=Stages(() if settings.read_only else settings.rollout_stage, settings.rollout_bake),
            configmap=settings.rollout_configmap,
            has_budget=bool(settings.max_deletes),
            previous_names=previous_names,
        )


def unwatched(alive: Sequence[Heartbeat]) -> dict[str, list[str]]:
    """By watcher, the workers' controllers that it was not given. They get no keys from its clusters."""
    run = {name for one in alive if one.role == "worker" for name in one.controllers}
    missing = {one.id: sorted(run - one.controllers.keys()) for one in alive if one.role == "watcher"}
    return {watcher: names for watcher, names in missing.items() if names}


class Heartbeats(Repository):
    def beat(self, me: Heartbeat, width: Width | None = None, profile: Profile | None = None) -> None:
        threads = width and width.threads
        coroutines = records.encode(width) if width and width.async_controllers else None
        self._announce(
            me,
            about=records.encode(me),
            lifetime=LIFETIME,
            threads=threads,
            coroutines=coroutines,
            profile=profile and records.encode(profile),
            has_stages=bool(profile and profile.stages.selectors),
        )

    def leave(self, me: Heartbeat) -> None:
        self._announce(me)

    def _announce(self, me: Heartbeat, **args: object) -> None:
        self._connection.run(
            "membership/heartbeat", {"role": me.role, "id": me.id, **args, **self._connection.failover_args}
        )

    def alive(self) -> list[Heartbeat]:
        now = self._connection.now()
        with self._connection.commands() as client:
            alive = map(self._keys.alive, get_args(Role))
            ids = [id for key in alive for id in client.zrangebyscore(key, now, "+inf")]
            texts = ids and client.hmget(self._keys.processes, ids)
        return [records.decode(Heartbeat, text) for text in texts if text]

    def profiles(self, alive: Sequence[Heartbeat]) -> dict[str, Profile]:
        """By the ids of those processes that have one."""
        keys = [self._keys.profile(one.id) for one in alive]
        texts = self._connection.command("MGET", *keys) if keys else []
        return {one.id: records.decode(Profile, text) for one, text in zip(alive, texts, strict=True) if text}
