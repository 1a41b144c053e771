"""The models, enforced on a real API server that has the original's CRDs."""

from wireloom.operators.problems.app import app
from wireloom.operators.problems.settings import Settings

from . import upstream
from .contest import LAB, Contest


def test_what_the_originals_crds_let_in_is_refused(wireloom_fleet, admitted, refused):
    contest = Contest(wireloom_fleet(app(Settings()), crds=upstream.CRDS["stated"], webhooks=True))
    with admitted():
        problem = contest.ready_pool(1)
    assert contest.replicas(problem)["assignable"] == 1
    with refused("assignableReplicas"):
        contest.resize(problem, -1)
    with refused(r"metadata\.name"):
        contest.problem(1, "p" * 64)
    with refused("spec"):
        contest.create(LAB, "empty")
