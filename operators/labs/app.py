"""The controllers, and what each may touch. `wireloom rbac labs` follows from this."""

from functools import partial

from wireloom import HOME, App, Write

from ..apis.netcon.heartbeat import Lease
from ..apis.netcon.kinds import ProblemEnvironment, Worker
from ..kit import platforms
from . import admission
from .controllers import environment, lab, startup, worker
from .resources import (
    CLUSTER_LABEL,
    CONFIG_MAP,
    LINK,
    NAMESPACE,
    PARTS,
    POD,
    SECRET,
    SRLINUX,
    Lab,
)
from .settings import Settings


def app(settings: Settings) -> App:
    """Run each Lab across the fleet, and the ProblemEnvironments of clusters that are Workers."""
    leases = Lease.narrowed(namespaces=[settings.problems_heartbeat_namespace])
    parts = [SRLINUX, *PARTS]

    app = App(rules=[platforms.use_constraint("privileged"), platforms.SET_POD_SECURITY])
    admission.declare(app)
    labs = app.controller(
        Lab,
        name="lab-topology",
        clusters=HOME,
        generation_only=True,
        owns=[NAMESPACE, LINK],
        reads=parts,
        writes=parts,
        timeout=600,
    )(partial(lab.reconcile, settings))
    labs.finalizer(lab.FINALIZER)(lab.clean)
    app.controller(
        POD,
        name="lab-startup",
        reads=[LINK, SECRET, SRLINUX],
        # The gateway reaches a member with the operator's kubeconfig, and forwards logins by SSH.
        writes=[Write(POD, verbs=[], subresources=["exec", "portforward"])],
        timeout=startup.TIMEOUT,
    )(partial(startup.reconcile, settings))

    app.controller(
        singleton="cluster",
        name="lab-worker",
        clusters=worker.CLASS_LABEL,
        reads=[Worker, leases],
        writes=[
            Write(Worker, verbs=["create", "patch"], subresources=["status"]),
            Write(leases, verbs=["create", "patch"]),
        ],
    )(partial(worker.reconcile, settings))
    app.controller(ProblemEnvironment, name="lab-claim", clusters=HOME, reads=[Worker])(environment.claim)
    environments = app.controller(
        ProblemEnvironment,
        name="lab-environment",
        clusters=HOME,
        labels=CLUSTER_LABEL,
        owns=[Lab, CONFIG_MAP],
    )(environment.reconcile)
    environments.finalizer(environment.FINALIZER)(environment.clean)
    return app
