"""`get`, `status` and `queue`, on a running installation."""

import re

import pytest
import yaml
from support.api import ROOT, WIDGET
from support.installation import Installation, eventually

from wireloom import Key
from wireloom.store.inspect.queue_scan import scan_queue
from wireloom.store.work_items import WorkItem

APP = ROOT / "tests/apps/cli_widgets.py"


def states(installation):
    queue = scan_queue(installation.store.connection)
    return {one.item.key.name: one.state for one in map(queue.report, set().union(*queue.by_state.values()))}


def is_refused(installation, cluster, kind):
    return any(state.kind == kind and state.error for state in installation.store.caches.states(cluster))


@pytest.fixture(scope="module")
def fleet(servers_with_crds, redis_server, tmp_path_factory):
    """For tests that only look. The credentials of edge2 may list nothing."""
    with Installation(servers_with_crds, redis_server.url, tmp_path_factory.mktemp("fleet")) as fleet:
        fleet.register("edge1")
        fleet.register("edge2", user="limited")
        fleet["edge1"].widget("red", size=3, labels={"red": fleet.namespace})
        expected = {"broken": "failing", "hopeless": "terminal", "parked": "parked", "periodic": "scheduled"}
        for name in expected:
            fleet["mgmt"].widget(name)
        fleet.start_all(APP, concurrency=1)
        fleet.wait_ready("mgmt", "edge1")
        eventually(lambda: states(fleet) == expected)
        eventually(lambda: is_refused(fleet, "edge2", "v1/Pod"))
        yield fleet


def test_get_spans_the_fleet_and_names_the_clusters_that_cannot_answer(fleet):
    done = fleet.cli("get", "widgets.example.com", "-n", fleet.namespace, "-o", "name")
    at_home = [f"mgmt/{fleet.namespace}/{name}" for name in ("broken", "hopeless", "parked", "periodic")]
    assert done.stdout.split() == [f"edge1/{fleet.namespace}/red", *at_home]  # red is in two caches
    assert "in edge2, Widget.example.com has not synced" in done.stderr
    assert "edge1" not in done.stderr


def test_get_prints_whole_objects_with_their_cluster(fleet):
    (red,) = fleet.cli_json("get", "Widget", "-l", "red")
    assert (red["cluster"], red["spec"]) == ("edge1", {"size": 3})
    assert yaml.safe_load(fleet.cli("get", "widget", "red", "-o", "yaml").stdout) == [red]


def test_get_takes_short_names_and_prints_a_table(fleet):
    heading, row = fleet.cli("get", "ns", "default", "--cluster", "edge1", "-o", "wide").stdout.splitlines()
    assert heading.split() == ["CLUSTER", "NAME", "STATUS", "AGE", "LABELS"]
    assert row.split()[:3] == ["edge1", "default", "Active"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("get pods --cluster edge2 -o json", "no cache of Pod can answer"),
        ("get widgets green", "named 'green' was found in the caches that can answer"),
        ("get gizmos", "Pod, Policy.example.com, Secret"),
        ("get pods --cluster edge9", "there are edge1, edge2, mgmt"),
        ("queue list --controller gizmo", "there are widget"),
        ("queue retry mgmt/default/green", "is not failing"),
    ],
)
def test_what_is_unknown_is_an_error_and_not_an_empty_list(fleet, line, message):
    done = fleet.cli(*line.split())
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_status_shows_processes_and_each_cache(fleet):
    def listing():
        """A process that stalls for a few seconds is missing from one."""
        rows = fleet.cli_json("status")
        pids = {row["pid"] for row in rows if row["type"] == "process"}
        return pids == {one.pid for one in fleet.processes} and rows

    rows = eventually(listing)
    caches = {(row["cluster"], row["kind"]): row for row in rows if row["type"] == "cache"}
    assert caches["edge1", "example.com/v1/Widget"]["objects"] == 1
    assert caches["edge1", "example.com/v1/Policy"]["status"] == "absent"
    refused = caches["edge2", "v1/Pod"]
    assert (refused["status"], refused["objects"]) == ("syncing", None)
    eventually(lambda: refused["error"] in fleet.cli("status", "--cluster", "edge2").stdout)


def test_a_raising_reconciler_has_its_error_in_the_queue_list(fleet):
    (row,) = fleet.cli_json("queue", "list", "--state", "failing")
    assert row["key"] == f"mgmt/{fleet.namespace}/broken"
    assert row["error"] == "ValueError: no [bold]size[/bold] \x1b[31mfits"
    assert row["failures"] >= 1
    table = fleet.cli("queue", "list").stdout.splitlines()
    assert table[1].endswith(r"ValueError: no [bold]size[/bold] \x1b[31mfits")
    assert re.search(r"periodic +scheduled +0 +in \d+m", table[4])


def test_the_queue_is_counted_by_controller(fleet):
    (row,) = fleet.cli_json("queue")
    expected = {
        "controller": "widget",
        "workers": 1,
        "scheduled": 1,
        "failing": 1,
        "terminal": 1,
        "parked": 1,
    }
    assert expected.items() <= row.items()


def test_retry_runs_one_key_or_all_that_fail(installation):
    for name in ("hopeless-1", "hopeless-2", "slow"):
        installation["mgmt"].widget(name)
    installation.start_all(APP, concurrency=2)
    expected = {"hopeless-1": "terminal", "hopeless-2": "terminal", "slow": "running"}
    eventually(lambda: states(installation) == expected)
    (installation.folder / "mended").touch()

    installation.cli("queue", "retry", f"mgmt/{installation.namespace}/hopeless-1")
    eventually(lambda: states(installation) == {"hopeless-2": "terminal"})
    assert installation.cli("queue", "retry", "--all").stdout == "Queued 1 key.\n"
    eventually(lambda: "status" in installation["mgmt"].get(WIDGET, "hopeless-2"))


def test_a_long_queue_with_no_worker_is_counted_and_listed_in_part(installation):
    installation.store.registry.register_home("mgmt", "")
    work_items = (WorkItem("idle", Key("mgmt", "default", f"w{number}")) for number in range(5000))
    installation.store.queue.wake(work_items, "backlog", cause="test")
    counted = installation.cli("queue")
    assert counted.stdout.splitlines()[1].split()[:3] == ["idle", "0", "5000"]
    assert "No worker runs the controller idle" in counted.stderr
    listed = installation.cli("queue", "list", "--limit", "3")
    assert len(listed.stdout.splitlines()) == 4
    assert "3 of 5000 keys" in listed.stderr


def test_a_removed_controller_is_forgotten_and_starts_afresh_if_it_returns(installation, home):
    def start():
        return installation.start_all(ROOT / "tests/apps/troubled.py", concurrency=1)

    def failing():
        return [row["key"] for row in installation.cli_json("queue", "list", "--state=failing")]

    home.create(WIDGET, "broken", metadata={"annotations": {"error": "oh"}}, spec={"size": 1})
    roles = start()
    eventually(failing)
    assert "still has the controller widget" in installation.cli("queue", "forget", "widget").stderr
    for role in roles:
        role.stop()
    eventually(lambda: not installation.store.heartbeats.alive())
    assert installation.cli("queue", "forget", "widget").returncode == 0
    assert installation.cli_json("queue") == installation.cli_json("queue", "list") == []
    start()
    assert eventually(failing) == [f"mgmt/{home.namespace}/broken"]
