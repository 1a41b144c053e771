import pytest
from admission.harness import Guarded


@pytest.fixture
def guarded(servers_with_crds, redis_server, tmp_path):
    """Home and one registered member, with no process yet."""
    servers = {name: servers_with_crds[name] for name in ("mgmt", "edge1")}
    with Guarded(servers, redis_server.url, tmp_path) as fleet:
        fleet.register("edge1")
        yield fleet
