"""The controllers, and what each may touch. `wireloom rbac problems` follows from this."""

from functools import partial

from wireloom import App, Write

from ..apis.netcon.heartbeat import Lease
from ..apis.netcon.kinds import Problem, ProblemEnvironment, Worker
from ..kit.admission import BEST_EFFORT
from .controllers import environment, pool, worker
from .revisions import CONFIG_MAP, LAB
from .settings import Settings


def app(settings: Settings) -> App:
    """Keep a pool of ready labs for each Problem."""
    leases = Lease.narrowed(namespaces=[settings.problems_heartbeat_namespace])

    app = App()
    # The original's CRDs let in what fails these models. Statuses are the agents', and are not held up.
    for kind in Problem, ProblemEnvironment:
        app.enforce(kind, name="problems-model", subresources=[], **BEST_EFFORT)
    app.controller(
        Problem,
        name="problems-pool",
        owns=[ProblemEnvironment],
        reads=[CONFIG_MAP, LAB],
        writes=[Write(ProblemEnvironment, verbs=[], subresources=["status"])],
    )(partial(pool.reconcile, settings))
    app.controller(ProblemEnvironment, name="problems-environment", reads=[Worker])(
        partial(environment.reconcile, settings)
    )
    app.controller(Worker, name="problems-worker", reads=[leases])(partial(worker.reconcile, settings))
    return app
