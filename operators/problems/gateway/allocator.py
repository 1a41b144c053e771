"""Handing labs out, and taking them back."""

import functools
from dataclasses import dataclass, field

from wireloom import Client, Condition, Conflict, NotFound, WireloomError

from ...apis.netcon.kinds import ASSIGNED, POOL_LABEL, Problem, ProblemEnvironment, Worker
from ...kit.names import is_subdomain
from ...kit.unreadable import Unreadable, body_of, find, list_partitioned
from ..decisions import health, sizing
from ..revisions import Revision

_ROUNDS = 10
_HANDED_OUT = Condition(type=ASSIGNED, status=True, reason="Assigned", message="Handed out by the gateway")


class UnknownName(WireloomError):
    """There is no Problem, or lab, of that name."""


class PoolEmpty(WireloomError):
    """The pool has no lab to give."""


class WorkerNotFound(WireloomError):
    """The lab's Worker is missing or invalid, so the lab has no address to give out."""


@dataclass(frozen=True, kw_only=True)
class Login:
    name: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class Allocator:
    """Assigns the spare labs of one namespace's pools.

    An assignment is a status write with the version that was read, so any number of allocators can serve one
    pool and no lab is given out twice.
    """

    client: Client
    namespace: str

    def acquire(self, problem_name: str) -> Login:
        for _ in range(_ROUNDS):
            # Losing every race does not prove the pool empty: the winner may have been the agent.
            if login := self._take_one_of(self._assignable(problem_name)):
                return login
        raise WireloomError(f"the labs of {problem_name} keep changing")

    def look_up(self, name: str) -> Login:
        if isinstance(lab := self._lab(name), Unreadable):
            raise WireloomError(lab.problem)
        if (worker := self._worker(lab.spec.worker_name)) is None:
            raise WorkerNotFound
        return _login(lab, worker)

    def release(self, name: str) -> None:
        self.client.delete(body_of(self._lab(name)))

    def _assignable(self, name: str) -> list[ProblemEnvironment]:
        """Staleness is judged here too, since the controller may not have seen an edit yet."""
        problem = self.client.get(Problem, name, namespace=self.namespace) if is_subdomain(name) else None
        if problem is None:
            raise UnknownName
        revision = Revision.current(self.client, problem)
        labelled, _ = list_partitioned(
            self.client, ProblemEnvironment, namespace=self.namespace, labels={POOL_LABEL: name}
        )
        ready = filter(sizing.is_assignable, sizing.labs_of(problem, labelled))
        return [lab for lab in ready if revision.has_made(self.client, lab)]

    def _take_one_of(self, labs: list[ProblemEnvironment]) -> Login | None:
        """Assigns the first lab that it can. None if every usable lab has changed since it was listed."""
        refusal: type[WireloomError] = PoolEmpty
        contended = False
        worker_named = functools.cache(self._worker)
        for lab in labs:
            worker = worker_named(lab.spec.worker_name)  # Before assigning, or a failure would waste the lab.
            if worker is None:
                refusal = WorkerNotFound
            elif not health.is_down(worker):
                if self._assign(lab):
                    return _login(lab, worker)
                contended = True
        if contended:
            return None
        raise refusal

    def _assign(self, lab: ProblemEnvironment) -> bool:
        try:
            self.client.patch_status(lab, conditions=[_HANDED_OUT], version=lab.metadata.resource_version)
        except (Conflict, NotFound):
            return False
        self.client.event(lab, "Assigned", _HANDED_OUT.message)
        return True

    def _lab(self, name: str) -> ProblemEnvironment | Unreadable:
        is_valid = is_subdomain(name)
        lab = find(self.client, ProblemEnvironment, name, namespace=self.namespace) if is_valid else None
        if lab is None:
            raise UnknownName
        return lab

    def _worker(self, name: str | None) -> Worker | None:
        """An invalid Worker has no address that could be given out."""
        found = find(self.client, Worker, name) if name else None
        return None if isinstance(found, Unreadable) else found


def _login(lab: ProblemEnvironment, worker: Worker) -> Login:
    return Login(
        name=lab.metadata.name,
        host=worker.info.external_ip_address,
        port=worker.info.external_port,
        user=f"nc_{lab.metadata.name}",
        password=lab.status.password or "",
    )
