import base64

import pytest
from pull_secret import Settings, app

from wireloom import Kind

SECRET = Kind("v1", "Secret")
SELECTED = {"pull-secret": "yes"}


def login(namespace, password):
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "login", "namespace": namespace},
        "stringData": {"password": password},
    }


@pytest.fixture
def start(wireloom_fleet):
    def start(**members):
        fleet = wireloom_fleet(app(Settings(source="login")), members=members)
        fleet.home.apply(login("registry", "first"))
        fleet.settle()
        return fleet

    return start


def password_in(fleet, cluster):
    copy = fleet.cluster(cluster).get(SECRET, "login", namespace="default")
    return copy and base64.b64decode(copy["data"]["password"]).decode()


def test_copies_follow_a_rotation_and_go_with_their_source(start):
    fleet = start(edge1=SELECTED, edge2={})
    assert [password_in(fleet, name) for name in ("mgmt", "edge1", "edge2")] == [None, "first", None]
    source = fleet.home.apply(login("registry", "second"))
    fleet.assert_idempotent()
    assert password_in(fleet, "edge1") == "second"

    fleet.home.delete(source)
    fleet.settle()
    assert password_in(fleet, "edge1") is None


def test_a_new_cluster_gets_a_copy_and_a_relabelled_one_loses_it(start):
    fleet = start(edge1=SELECTED)
    fleet.register("edge2", labels=SELECTED)
    fleet.register("edge1", labels={})
    fleet.settle()
    assert (password_in(fleet, "edge1"), password_in(fleet, "edge2")) == (None, "first")


def test_a_secret_that_is_not_a_copy_is_left_alone(start):
    fleet = start(edge1={})
    fleet.cluster("edge1").create(login("default", "theirs"))
    fleet.settle()
    fleet.register("edge1", labels=SELECTED)
    with pytest.raises(AssertionError, match="someone else's"):
        fleet.settle()
    assert password_in(fleet, "edge1") == "theirs"


def test_a_dead_cluster_holds_up_no_other_and_catches_up_later(start):
    fleet = start(edge1=SELECTED, edge2=SELECTED)
    with fleet.outage("edge1"):
        fleet.home.apply(login("registry", "second"))
        fleet.settle(check=False)
        assert password_in(fleet, "edge2") == "second"
    assert password_in(fleet, "edge1") == "first"
    fleet.settle()
    assert password_in(fleet, "edge1") == "second"
