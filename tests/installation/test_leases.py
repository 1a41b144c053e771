"""Two installations on one home cluster, and the Leases that keep them apart."""

import itertools
import json

import pytest
from support.api import SECRET, WIDGET
from support.fleet import kubeconfig
from support.installation import Installation, eventually
from support.proxy import Proxy
from support.stamps import STAMPING, holders, leases, stamps, wait_stamped

from wireloom import App, Kind
from wireloom.cli.commands.status import status
from wireloom.installation.guard import InstallationGuard, redis_address, this_machine
from wireloom.installation.lease_lock import LeaseLock
from wireloom.installation.startup import open_installation
from wireloom.local import RedisServer
from wireloom.model.errors import Unreachable, WireloomError
from wireloom.observability.http_server import HttpServer
from wireloom.settings import ClusterFilter, ListingSettings, StoreSettings
from wireloom.store import Store
from wireloom.store.membership.heartbeats import ControllerInfo, Heartbeat
from wireloom.store.workqueue.dispatch_gates import DispatchGates

SMALL = {"concurrency": 1, "pool": "threads"}


@pytest.fixture(scope="module")
def other_redis():
    with RedisServer() as server:
        yield server.url


@pytest.fixture(autouse=True)
def _own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def admit(installation, /, kind=WIDGET, name="sync", **options):
    """As a watcher with one controller starts. Nothing renews its Leases."""
    app = App()
    app.controller(kind, name=name)(lambda ctx, key: None)
    settings = installation.settings(**options)
    store, controller_registry = open_installation(settings, [app])
    guard = InstallationGuard("watcher", settings, store, controller_registry)
    guard.obtain()
    return guard


@pytest.mark.system
def test_a_second_controller_is_refused_and_takes_over_only_when_asked(installation, home, other_redis):
    old = installation.start("run", STAMPING, take_over=True, **SMALL)
    home.widget("busy", annotations={"busy": "old"})
    eventually(lambda: "call busy old" in stamps(installation))
    holder = holders(installation)

    refused = installation.cli("run", STAMPING, redis="", installation="laptop")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1), refused.stderr
    assert all(part in refused.stderr for part in ("stamping", *holder, "--take-over"))
    assert holders(installation) == holder
    assert "laptop-registration" not in leases(installation)

    Store(other_redis, installation.name).queue.open_now()
    new = installation.start("run", STAMPING, redis=other_redis, take_over=True, test_stamp="new", **SMALL)
    wait_stamped(home, "new", "busy")
    home.widget("later")
    wait_stamped(home, "new", "later")
    assert [stamp for stamp, _ in itertools.groupby(one[-3:] for one in stamps(installation))] == [
        "old",
        "new",
    ]
    assert "has taken over this controller" in old.output()

    again = installation.cli("worker", STAMPING, take_over=True)
    assert (again.returncode, "takes nothing back" in again.stderr) == (1, True), again.stderr

    home.patch(WIDGET, "busy", {"metadata": {"annotations": None}})  # or it fills the old one's only slot
    new.stop()
    wait_stamped(home, "old", "later")


def test_a_private_run_starts_again_at_once_after_a_kill_and_frees_its_leases(installation, home):
    for stamp, end in (("first", "kill"), ("second", "stop")):
        run = installation.start("run", STAMPING, redis="", test_stamp=stamp, **SMALL)
        home.widget(stamp)
        wait_stamped(home, stamp, stamp)
        getattr(run, end)()
    assert holders(installation) == {""}


def test_one_redis_is_one_holder_when_emptied_or_reached_by_another_address(installation, redis_server):
    admit(installation)
    with Proxy(redis_server.port) as proxy:
        admit(installation, redis=redis_server.url.replace(f":{redis_server.port}", f":{proxy.port}"))
    with installation.store.connection.commands() as redis:
        redis.unlink(installation.store.connection.keys.meta)
    admit(installation)

    assert redis_server.url.split(":")[2].partition("@")[0] not in str(leases(installation))
    with pytest.raises(WireloomError, match="--take-over"):
        admit(installation, installation=f"{installation.name}-twin")


@pytest.mark.system
def test_another_redis_under_the_same_address_is_another_holder(installation, other_redis, monkeypatch):
    """As redis:6379 is, in two Compose projects."""
    first = installation.start("watcher", STAMPING)
    installation.wait_alive(first)
    address = redis_address(installation.store.connection)
    monkeypatch.setattr("wireloom.installation.guard.redis_address", lambda _: address)
    with pytest.raises(WireloomError, match="--take-over"):
        admit(installation, name="stamping", redis=other_redis)
    admit(installation, name="stamping", redis=other_redis, take_over=True)
    eventually(lambda: "has taken over this controller" in first.output())


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("redis://:hunter2@localhost", f"localhost:6379/0 on {this_machine()}"),
        ("redis://[::1]:7000/2", f"::1:7000/2 on {this_machine()}"),
        ("unix:///run/redis.sock?db=1&password=hunter2", f"/run/redis.sock/1 on {this_machine()}"),
        ("redis://user:hunter2@redis.example:6379/3", "redis.example:6379/3"),
    ],
)
def test_an_address_on_loopback_names_its_machine(url, address):
    assert redis_address(Store(url, "x").connection) == address  # which connects to nothing


def test_different_operators_coexist(installation, other_redis):
    admit(installation)
    admit(installation, Kind("example.com/v1", "Gadget"), redis=other_redis)
    assert DispatchGates(Store(other_redis, installation.name).connection).ceded().keys() == {
        "(registration)"
    }
    with pytest.raises(WireloomError, match="--lease-namespace"):
        admit(installation, redis=other_redis)
    admit(installation, redis=other_redis, lease_namespace=f"{installation.name}-made-for-it")


def test_of_two_installations_with_one_name_only_the_first_marks_secrets(
    installation, start_rig, other_redis
):
    admit(installation, Kind("example.com/v1", "Gadget"), redis=other_redis)
    admit(installation)
    start_rig(members=["edge1"])
    assert "finalizers" not in installation["mgmt"].get(SECRET, "edge1-kubeconfig")["metadata"]


def test_an_abandoned_lease_is_taken_once_it_has_been_seen_to_be_quiet(installation, home, other_redis):
    admit(installation, redis=other_redis)
    for name, lease in leases(installation).items():
        home.patch(
            Kind(lease["apiVersion"], "Lease"), name, {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}
        )
    guard, gates = admit(installation), DispatchGates(installation.store.connection)
    assert "sync" in gates.ceded()
    eventually(lambda: guard._keep() or not gates.ceded())


def displace(installation, other_redis):
    """Returns the admission of this installation, which has just noticed a take-over."""
    old = admit(installation)
    admit(installation, redis=other_redis, take_over=True)
    old._keep()
    return old


def test_status_says_who_has_a_controller_and_what_a_take_over_waits_for(installation, other_redis, capsys):
    def shown(url, output="json"):
        store = Store(url, installation.name)
        store.heartbeats.beat(Heartbeat.here("watcher", 0, {"sync": ControllerInfo("1")}))
        where = StoreSettings(redis=url, installation=installation.name)
        status(where=where, only=ClusterFilter(), listing=ListingSettings(output=output))
        return capsys.readouterr()

    displace(installation, other_redis)
    capsys.readouterr()
    holds = [row for row in json.loads(shown(other_redis).out) if row["type"] == "hold"]
    assert [(row["reason"], row["controller"]) for row in holds] == [("handover", "sync")]
    notes = shown(installation.options["redis"], "table").err
    [holder] = holders(installation)
    assert f"Controller sync does not run here while {holder} holds its Lease" in notes
    assert "No worker is running" in notes


def test_an_installation_that_was_replaced_can_look_on(installation, other_redis):
    displace(installation, other_redis)
    with installation.store.connection.commands() as redis:
        redis.hset(installation.store.connection.keys.meta, "scope_ends", 0)  # its processes have ended
    gates = DispatchGates(installation.store.connection)
    assert "sync" in gates.ceded()
    admit(installation, read_only=True)
    assert gates.ceded() == {}


def test_a_lost_controller_stays_stopped_in_an_emptied_redis_while_the_home_is_away(
    installation, other_redis, monkeypatch
):
    def away(_lease_lock):
        raise Unreachable("the home cluster is away")

    old = displace(installation, other_redis)
    monkeypatch.setattr(LeaseLock, "read", away)
    with installation.store.connection.commands() as redis:
        redis.unlink(installation.store.connection.keys.ceded)
    old._keep()
    assert "sync" in DispatchGates(installation.store.connection).ceded()


def test_a_health_address_that_is_no_host_name_is_one_message():
    with pytest.raises(WireloomError, match="--health-probe-bind-address"):
        HttpServer("health checks", "--health-probe-bind-address", "ö..x:0", {})


def test_missing_permissions_are_named(installation, tmp_path):
    (limited := tmp_path / "limited").write_text(kubeconfig(installation.servers["mgmt"], "limited"))
    with pytest.raises(WireloomError, match=rf"Leases in namespace {installation.name}.*`wireloom rbac`"):
        admit(installation, kubeconfig=str(limited))


def test_members_are_reconciled_while_the_home_cluster_is_away(installation, tmp_path):
    server, edge = installation.servers["mgmt"], installation["edge1"]
    with Proxy(server.port) as proxy:
        (config := tmp_path / "home").write_text(kubeconfig(server, port=proxy.port))
        installation.register("edge1")
        run = installation.start("run", STAMPING, kubeconfig=config, **SMALL)
        edge.widget("before")
        wait_stamped(edge, "old", "before")
    eventually(lambda: "the Leases cannot be renewed" in run.output())
    edge.widget("during")
    wait_stamped(edge, "old", "during")


def test_a_second_installation_on_the_same_redis_is_unaffected(installation, redis_server, tmp_path):
    (folder := tmp_path / "second").mkdir()
    with Installation(installation.servers, redis_server.url, folder) as second:
        first = installation.start("run", STAMPING, **SMALL)
        second.start("run", STAMPING, test_stamp="second", **SMALL)
        installation["mgmt"].widget("w")
        second["mgmt"].widget("w")
        wait_stamped(installation["mgmt"], "old", "w")
        wait_stamped(second["mgmt"], "second", "w")
        eventually(lambda: stamps(installation))  # which follows the write
        first.kill()
        second["mgmt"].widget("x")
        wait_stamped(second["mgmt"], "second", "x")
        eventually(lambda: set(stamps(second)) == {"run w second", "run x second"})
        assert set(stamps(installation)) == {"run w old"}


def test_only_a_first_installation_skips_the_wait_for_earlier_runs(installation):
    connection = installation.store.connection

    def wait_after_a_start():
        connection.command("HDEL", connection.keys.meta, "opens_at")
        installation.store.queue.snapshot()  # as a scheduler that starts first
        admit(installation).give_up()
        snapshot = installation.store.queue.snapshot()
        return snapshot.opens_at > 0

    assert [wait_after_a_start(), wait_after_a_start()] == [False, True]
