"""The handler on a real API server, beside the controllers."""

from support.api import POD
from support.deployed import events
from wireloom.operators.srlinux.app import app
from wireloom.operators.srlinux.settings import Settings

from .nodes import create_node


def test_only_what_no_other_object_can_mend_is_refused(wireloom_fleet, admitted, refused):
    fleet = wireloom_fleet(app(Settings()), webhooks=True)
    home = fleet.home
    with refused("use no dot"):
        create_node(home, "leaf.1")
    with refused(r"config_file 'config\.txt' must end in"):
        create_node(home, "text", file="config.txt")
    with admitted():
        node = create_node(home, "leaf1", file="config.cli")
        create_node(home, "custom", model="mine")
        create_node(home, "early", config={"config_data_present": True, "config_file": "config.json"})
        fleet.settle()
    assert [pod["metadata"]["name"] for pod in home.list(POD)] == ["leaf1"]
    assert events(home, "UnknownModel", "custom")
    with refused("'lots' is no quantity"):
        home.patch(node, {"spec": {"constraints": {"cpu": "lots"}}})
