import os
from contextlib import ExitStack

import pytest
from support.api import crd
from support.deployed import printed
from support.forked import Forked
from wireloom.operators.problems.app import app
from wireloom.operators.problems.settings import Settings

from . import upstream
from .contest import LAB, NAMESPACE, PROBLEM, WORKER, Contest
from .service import Service

_LAX = [crd(PROBLEM), crd(LAB), crd(WORKER, scope="Cluster")]


@pytest.fixture
def start(wireloom_fleet):
    """Run the operator, under the roles that `wireloom rbac` prints, on our CRDs or on the original's.

    With `crds="lax"` the server lets in objects of any content.
    """

    def start(crds="ours", also=(), **settings):
        installed = printed("crds", "problems") if crds == "ours" else {**upstream.CRDS, "lax": _LAX}[crds]
        return Contest(wireloom_fleet(app(Settings(**settings)), crds=[*installed, *also], rbac=True))

    return start


@pytest.fixture
def contest(start):
    return start()


@pytest.fixture
def serve(contest, tmp_path):
    """Start `wireloom problems gateway` or `gauges`, under the role that is printed for it."""
    with ExitStack() as cleanup:

        def serve(command, *flags, namespace=NAMESPACE, **variables):
            role = printed("problems", "rbac", command, f"--namespace={namespace}")
            kubeconfig = contest.kubeconfig_under(role, tmp_path / f"{command}.kubeconfig")
            argv = ["problems", command, "--listen=127.0.0.1:0", f"--kubeconfig={kubeconfig}"]
            env = os.environ | {"WIRELOOM_LOG_LEVEL": "debug", "WIRELOOM_LOG_FORMAT": "json"} | variables
            process = Forked(command, [*argv, *flags], env=env, log=tmp_path / f"{command}.log")
            return Service(cleanup.enter_context(process))

        yield serve
