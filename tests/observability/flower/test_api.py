"""Real Flower, beside real workers."""

import html
import json
import re
import socket
from itertools import product

import pytest
from flower import urls
from support.api import ROOT
from support.flower_site import Flower
from support.installation import Installation, eventually

from wireloom import Key
from wireloom.observability.flower.server import ROUTES
from wireloom.store.work_items import WorkItem

APP = ROOT / "tests/apps/cli_widgets.py"
RECKLESS = """
import os, time
from wireloom import App, Kind

app = App()

@app.controller(Kind("example.com/v1", "Widget", namespaces=["ns"]), timeout=1)
def reckless(ctx, key):
    if key.name == "crash":
        os._exit(7)
    if key.name.endswith("stuck"):
        time.sleep(60)
"""


@pytest.fixture(scope="module")
def fleet(servers_with_crds, redis_server, tmp_path_factory):
    with Installation(servers_with_crds, redis_server.url, tmp_path_factory.mktemp("fleet")) as fleet:
        fleet.start_all(APP, concurrency=1)
        yield fleet


@pytest.fixture(scope="module")
def flower(fleet):
    flower = Flower(fleet)
    flower.wait_for_a_worker()
    return flower


def test_a_reconcile_is_found_by_its_key(fleet, flower):
    fleet["mgmt"].widget("blue")
    task, *_ = eventually(lambda: flower.finished_tasks(f"mgmt/{fleet.namespace}/blue"))
    assert (task["name"], task["state"]) == ("reconcile.widget", "SUCCESS")


def test_a_key_late_in_a_long_batch_is_found(fleet, flower):
    fleet.wait_ready("mgmt")
    keys = [Key("mgmt", fleet.namespace, f"bulk-{number:03}-{'x' * 200}") for number in range(200)]
    fleet.store.queue.wake((WorkItem("widget", key) for key in keys), "backlog", cause="test")

    def long_batch():
        return next((task for task in flower.finished_tasks("bulk-") if len(task["args"]) > 2048), None)

    task = eventually(long_batch)
    last = task["args"].split()[-1]
    assert Key.parse(last) in keys
    assert task["uuid"] in [found["uuid"] for found in flower.finished_tasks(last)]


def test_a_failure_is_shown_as_failed_with_its_error(fleet, flower):
    fleet["mgmt"].widget("hopeless")
    task, *_ = eventually(lambda: flower.finished_tasks(f"mgmt/{fleet.namespace}/hopeless"))
    assert task["state"] == "FAILURE"
    assert "it will never fit" in task["exception"]


def test_a_request_without_the_login_is_refused(flower):
    patterns = [one[0] if isinstance(one, tuple) else one.regex.pattern for one in [*ROUTES, *urls.handlers]]
    paths = {re.sub(r"\(\.[*+]\)|^\.\*", "/x", one).strip("$?").replace("//", "/") for one in patterns}
    assert {"/", "/metrics", "/api/tasks", "/fleet/why", "/x"} < paths
    for path in paths - {"/healthcheck", "/static/x"}:
        for method, login in product(["GET", "POST", "OPTIONS"], ["", "wireloom:wrong", "wireloom:pässword"]):
            assert flower.ask(path, method=method, login=login).status == 401, (method, path, login)
    assert flower.ask("/healthcheck", login="").status == 200


def test_the_documented_routes_answer(fleet, flower):
    fleet["mgmt"].widget("green")
    task, *_ = eventually(lambda: flower.finished_tasks(f"mgmt/{fleet.namespace}/green"))
    pages = ["/", "/fleet", "/fleet/", f"/fleet/why?key={task['args']}", "/workers?json=1", "/metrics"]
    api = ["tasks", "task/types", f"task/info/{task['uuid']}", "workers", "queues/length"]
    for path in [*pages, *(f"/api/{one}" for one in api)]:
        assert flower.ask(path).status == 200, path


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/fleet/why?key=<b>", 400, "'<b>' is not a key"),
        ("/fleet/why", 400, "is not a key"),
        ("/fleet/why?key=mgmt/a/b", 404, "no controller has the key mgmt/a/b"),
        ("/fleet/why?key=typo/a/b", 404, "no cluster named 'typo' is registered"),
        ("/fleet/keys?state=stuck", 400, "'stuck' is no state of a key"),
        ("/fleet/keys?controller=typo", 404, "no controller is named 'typo'"),
        ("/task/<b>", 404, "Flower has no task <b>"),
        ("/worker/<b>", 404, "No worker <b> is running"),
    ],
)
def test_a_mistake_in_an_address_is_explained_as_text(flower, path, status, cause):
    answer = flower.ask(path)
    assert (answer.status, html.escape(cause) in answer.data.decode()) == (status, True)


def test_flower_is_on_loopback_and_cannot_stop_a_worker(flower):
    (worker,) = flower.ask("/api/workers", refresh="true").json()
    assert flower.url.startswith("http://127.0.0.1:")
    assert flower.ask(f"/api/worker/shutdown/{worker}", method="POST").status == 403


def test_no_page_has_the_redis_password(flower, redis_server):
    workers = flower.ask("/api/workers", refresh="true").json()
    pages = [flower.ask(path) for path in ("/broker", "/api/queues/length", f"/worker/{min(workers)}")]
    assert [page.status for page in pages] == [200] * 3
    shown = [json.dumps(workers), flower.process.output(), *(page.data.decode() for page in pages)]
    assert redis_server.password not in "".join(shown)


def test_a_given_login_is_used_and_not_printed(installation):
    flower = Flower(installation, basic_auth="ada:päss,word")
    assert flower.ask("/api/tasks").status == 200
    flower.process.stop()
    assert flower.process.returncode == 0
    assert "ss,word" not in flower.process.output()


def test_a_port_that_is_taken_is_one_message(installation):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = installation.cli("flower", port=taken.getsockname()[1])
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "choose another --port" in done.stderr


@pytest.mark.system
def test_a_key_keeps_its_result_when_its_process_ends_later(installation, tmp_path):
    app = tmp_path / "reckless.py"
    app.write_text(RECKLESS)
    flower = Flower(installation)
    installation.start_all(app, concurrency=1, threads=1)
    flower.wait_for_a_worker()
    installation.wait_ready("mgmt")

    def result_of(name):
        task, *_ = eventually(lambda: flower.finished_tasks(f"mgmt/ns/{name}"))
        return task["state"], task["result"]

    def wake(*names):
        items = [WorkItem("reckless", Key("mgmt", "ns", name)) for name in names]
        installation.store.queue.wake(items, "fresh", cause="test")

    installation.store.connection.command("HSET", installation.store.connection.keys.paces, "reckless", 0.001)
    wake("a-fine", "b-stuck")  # At that pace they share a batch.
    assert result_of("b-stuck") == ("FAILURE", "1 failing\nmgmt/ns/b-stuck: timed out after 1 s")
    assert result_of("a-fine") == ("SUCCESS", "1 reconciled")
    assert flower.finished_tasks("args:a-fine args:b-stuck")

    wake("crash")
    state, result = result_of("crash")
    assert (state, result.partition("\n")[0]) == ("FAILURE", "1 interrupted")
    assert "status 7" in result
