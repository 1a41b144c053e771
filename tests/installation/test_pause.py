"""`wireloom pause` and `resume`, on real servers and a Redis of their own."""

import pytest
from support.api import CONFIG_MAP, ROOT
from support.fleet import kubeconfig
from support.installation import Installation, eventually
from support.proxy import Proxy
from support.store.bench import Bench, widget

from wireloom import Key
from wireloom.fleet.lease_notes import LEASE
from wireloom.local import RedisServer, free_port
from wireloom.observability.explanations import explain
from wireloom.observability.situation import Situation
from wireloom.store.inspect.reports import Reports
from wireloom.store.reads import Parked
from wireloom.store.workqueue.dispatch_gates import DispatchGates


@pytest.fixture(scope="module")
def redis():
    with RedisServer() as server:
        yield server


@pytest.fixture(scope="module")
def way_home(servers_with_crds):
    with Proxy(servers_with_crds["mgmt"].port) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def running(servers_with_crds, redis, way_home, tmp_path_factory):
    with Installation(servers_with_crds, redis.url, tmp_path_factory.mktemp("pause")) as fleet:
        (fleet.folder / "home").write_text(kubeconfig(servers_with_crds["mgmt"], port=way_home.port))
        fleet.register("edge1")
        fleet.start_all(ROOT / "tests/apps/troubled.py", concurrency=1, kubeconfig=fleet.folder / "home")
        fleet.wait_ready("mgmt", "edge1")
        yield fleet


@pytest.fixture
def fleet(running):
    yield running
    if pauses(running):
        succeed(running, "resume", "--all")


def succeed(fleet, *args, **options):
    done = fleet.cli(*args, **options)
    assert done.returncode == 0, done.stderr
    return done


def pauses(fleet):
    return dict(DispatchGates(fleet.store.connection).status().pauses)


def is_reconciled(fleet, cluster, name):
    return fleet[cluster].get(CONFIG_MAP, name) is not None


def assert_held_back(fleet, cluster, name):
    """It is due, dispatch is open, a worker is free, and still the scheduler is not offered its line."""

    def could_run():
        snapshot, lines = fleet.store.queue.snapshot(), Reports(fleet.store.connection).backlog()
        return (
            snapshot.workers
            and snapshot.now > snapshot.opens_at
            and cluster in {one.cluster for one in lines}
        )

    eventually(could_run, f"{name} to be due", timeout=60)
    assert cluster not in {line.cluster for line in fleet.store.queue.snapshot().sub_queues}
    assert not is_reconciled(fleet, cluster, name)


def test_a_paused_cluster_waits_while_the_others_run(fleet):
    assert (
        succeed(fleet, "pause", "--cluster", "edge1", "--reason", "new switch").stdout
        == "Paused cluster edge1.\n"
    )
    fleet["edge1"].widget("held")
    assert_held_back(fleet, "edge1", "held")
    fleet["mgmt"].widget("free")
    eventually(lambda: is_reconciled(fleet, "mgmt", "free"))
    [told] = explain(Situation(fleet.store), Key("edge1", fleet.namespace, "held"))
    assert (told.state, told.last_run) == ("waiting", None)
    assert "Cluster edge1 is paused (new switch, since " in told.waits_for[0]
    assert {row["name"]: row["paused"] for row in fleet.cli_json("cluster", "list")} == {
        "edge1": True,
        "mgmt": False,
    }

    succeed(fleet, "resume", "--cluster", "edge1")
    eventually(lambda: is_reconciled(fleet, "edge1", "held"))


@pytest.mark.system
def test_a_pause_survives_an_emptied_redis_even_while_the_home_cluster_is_silent(fleet, redis, way_home):
    """The command cannot reach Redis, so the watcher has passed the pause on, and knows it."""
    unheard = succeed(fleet, "pause", "--controller", "widget", redis=f"redis://127.0.0.1:{free_port()}")
    assert "Redis cannot be reached" in unheard.stderr
    paused = eventually(lambda: pauses(fleet))
    fleet["edge1"].widget("patient")

    way_home.freeze()
    try:
        with fleet.store.connection.commands() as client:
            client.flushall()
        eventually(lambda: pauses(fleet) == paused, "the pause to be put back")
    finally:
        way_home.thaw()
    assert_held_back(fleet, "edge1", "patient")

    succeed(fleet, "resume", "--controller", "widget")
    eventually(lambda: is_reconciled(fleet, "edge1", "patient"))


def test_a_pause_survives_the_loss_of_redis_and_every_process(installation):
    succeed(installation, "pause", "--all")
    with installation.store.connection.commands() as client:
        client.delete(*client.scan_iter(f"{installation.name}:*", count=1000))
    installation.store.queue.open_now()
    installation["mgmt"].widget("patient")
    installation.start("run", ROOT / "tests/apps/troubled.py", concurrency=1)
    assert_held_back(installation, "mgmt", "patient")
    assert "Everything is paused" in succeed(installation, "status").stderr

    installation["mgmt"].delete(LEASE, f"{installation.name}.pauses")
    eventually(lambda: is_reconciled(installation, "mgmt", "patient"))


def test_a_run_that_would_call_a_paused_cluster_is_parked(redis_url):
    bench = Bench(redis_url)
    bench.list(1, widget("blue", 1))
    ticket, _ = bench.dispatch("backlog")
    [assignment] = bench.claim(ticket).assignments
    assert bench.store.rate_limits.clearance("mgmt", assignment.item, ticket)
    DispatchGates(bench.store.connection).mirror_pauses({"cluster/mgmt": "why not"}, before="")
    with pytest.raises(Parked, match="cluster mgmt is paused"):
        bench.store.rate_limits.clearance("mgmt", assignment.item, ticket)
    bench.store.connection.close()


@pytest.mark.parametrize(
    ("args", "status", "complaint"),
    [
        (["pause"], 2, "give one of --controller NAME, --cluster NAME and --all"),
        (["pause", "--controller", "gadget"], 1, "no controller is named 'gadget'"),
        (["resume", "--cluster", "edge1"], 1, "cluster edge1 has no pause of its own"),
    ],
)
def test_a_wrong_target_is_one_message(fleet, args, status, complaint):
    done = fleet.cli(*args)
    assert (done.returncode, done.stderr.count("\n"), pauses(fleet)) == (status, 1, {})
    assert complaint in done.stderr


def test_a_pause_is_not_stored_in_another_cluster_than_the_home(fleet):
    done = fleet.cli("pause", "--all", kubeconfig=fleet.servers["edge1"].kubeconfig)
    assert (done.returncode, pauses(fleet), fleet["edge1"].list(LEASE)) == (1, {}, [])
    assert "does not lead to mgmt" in done.stderr


def test_pausing_a_read_only_run_leaves_the_home_cluster_alone(installation):
    gates = DispatchGates(installation.store.connection)
    gates.enter("--read-only", (), token="ours")
    assert installation.cli("pause", "--all").returncode == 0
    assert list(gates.status().pauses) == ["all"]
    assert installation["mgmt"].list(LEASE) == []
