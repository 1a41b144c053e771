import pytest
from wireloom.operators.bgp.app import app
from wireloom.operators.bgp.settings import Settings

from .racks import CALICO, UPSTREAM_CRDS, node


@pytest.fixture
def start(wireloom_fleet):
    """Run the operator, on the original's CRDs if they are at hand."""

    def start(*nodes, crds=UPSTREAM_CRDS, calico=CALICO, bgp_remote_as=65001, **settings):
        given = {"bgp_remote_as": bgp_remote_as} if bgp_remote_as else {}
        fleet = wireloom_fleet(app(Settings(**given, **settings)), crds=[*crds, *calico])
        for one in nodes or [node("n1", "r1")]:
            fleet.home.create(one)
        return fleet, fleet.home

    return start
