"""A Secret's value and a kubeconfig's tokens reach nothing that Wireloom stores, logs or shows."""

import base64
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import redis
from support.api import ROOT, SECRET, crd
from support.fleet import kubeconfig, token_of, unnamed_fleet
from support.flower_site import Flower
from support.installation import Installation, eventually

from wireloom import Kind
from wireloom.local import RedisServer
from wireloom.model.events import EVENT

APP = ROOT / "tests/apps/indiscreet.py"
LOGIN = Kind("secrecy.example.com/v1", "Login")
FAILING = ("patches", "raises", "gives-up", "control")
WRITING_STATUS = ("patches", "reports", "lists-conditions")
CLUSTERS = ("mgmt", "edge1")
COMMANDS = ("status", "queue list", "cluster list", "get secrets", "get logins")


def in_base64(text):
    """At each alignment, the characters that do not depend on what surrounds the text."""
    for shift, skipped in enumerate((0, 2, 3)):
        yield base64.b64encode(b"\0" * shift + text.encode()).decode().rstrip("=")[skipped:-1]


def places_with(value, places):
    """Twice encoded too, as a Secret's data would be in a Celery message."""
    once = list(in_base64(value))
    spellings = [value, *once, *(twice for one in once for twice in in_base64(one))]
    return {name for name, text in places.items() if any(one in text for one in spellings)}


@contextmanager
def commands_sent_to(server):
    """All that passes through Redis: a dump would miss Celery's messages and events, which do not stay."""
    commands, end = [], "the end of the recording"

    def record(monitor):
        while end not in (command := monitor.next_command()["command"]):
            commands.append(command)

    with (
        redis.Redis.from_url(server.url, encoding_errors="replace", socket_timeout=60) as client,
        client.monitor() as monitor,
        ThreadPoolExecutor(1) as pool,
    ):
        recording = pool.submit(record, monitor)
        try:
            yield commands
        finally:
            client.echo(end)
            recording.result()


def as_kubectl_applies(fleet, name, data):
    applied = json.dumps({"apiVersion": "v1", "kind": "Secret", "stringData": data})
    fleet.secret(name, data, annotations={"kubectl.kubernetes.io/last-applied-configuration": applied})


def flower_pages(flower):
    """Once it has heard of each failure."""

    def page(path):
        reply = flower.ask(path)
        assert reply.status == 200, path
        return reply.data.decode()

    def failures():
        tasks = json.loads(page("/api/tasks?state=FAILURE"))
        return all(any(f"/{name}" in task["args"] for task in tasks.values()) for name in FAILING) and tasks

    tasks, workers = eventually(failures), json.loads(page("/api/workers?refresh=true"))
    paths = ["/", "/tasks", "/broker", "/metrics", "/api/tasks", "/api/workers"]
    paths += [f"/worker/{name}" for name in workers]
    paths += [f"{view}/{task}" for task in tasks for view in ("/task", "/api/task/info")]
    return {f"Flower {path}": page(path) for path in paths}


def command_output(installation):
    """In JSON, which has all that a table has."""

    def output(command):
        done = installation.cli(*command.split(), "-o", "json")
        assert done.stdout, done.stderr
        return done.stdout + done.stderr

    with ThreadPoolExecutor(2) as pool:
        return dict(zip(COMMANDS, pool.map(output, COMMANDS), strict=True))


@pytest.fixture
def own_redis():
    with RedisServer() as server:
        yield server


@pytest.fixture
def fleet(servers_with_crds, own_redis, tmp_path):
    with Installation(servers_with_crds, own_redis.url, tmp_path) as ours, unnamed_fleet(ours) as fleet:
        ours.options["log_level"] = "debug"
        for cluster in CLUSTERS:
            ours[cluster].install(crd(LOGIN))
        yield fleet


def test_planted_values_appear_nowhere_even_after_errors(fleet, own_redis):
    installation, home, edge1 = fleet.installation, fleet.home, fleet.servers["edge1"]
    planted = {name: secrets.token_hex(16) for name in ("value", "rejected token", "malformed token")}
    planted["accepted token"] = token_of(edge1)

    with commands_sent_to(own_redis) as commands:
        flower = Flower(installation, basic_auth="a:b")
        *_, worker = installation.start_all(APP, concurrency=1)
        as_kubectl_applies(fleet, "planted", {"password": planted["value"]})
        for name, text in {
            "edge1": kubeconfig(edge1),
            "rejected": kubeconfig(fleet.servers["edge2"], token=planted["rejected token"]),
            "malformed": f"users:\n- user: {{token: {planted['malformed token']}: [",
        }.items():
            as_kubectl_applies(fleet, f"{name}-kubeconfig", {"value": text})
        installation["edge1"].create(SECRET, "planted", stringData={"password": planted["value"]})
        installation["edge1"].create(LOGIN, "copies")  # so that a worker uses the accepted token
        flower.wait_for_a_worker()
        for name in {*FAILING, *WRITING_STATUS, "idle"}:
            home.create(LOGIN, name)

        eventually(lambda: '"level":"debug"' in worker.output())
        fleet.error("rejected", "401")
        fleet.event("malformed-kubeconfig", "UnusableKubeconfig")
        fleet.event("reports", "LoginFailed")
        eventually(lambda: installation["edge1"].get(SECRET, "copy"))
        eventually(lambda: all("status" in home.get(LOGIN, name) for name in WRITING_STATUS))
        places = flower_pages(flower) | command_output(installation)

    places |= {process.name: process.output() for process in installation.processes}
    places |= {"Redis traffic": "\n".join(commands), "Redis": installation.redis_dump()}
    for cluster in CLUSTERS:
        for kind in (EVENT, LOGIN):
            places[f"{kind.kind}s in {cluster}"] = json.dumps(installation[cluster].list(kind))
    places["the Secrets"] = json.dumps(home.list(SECRET))

    found = {name: places_with(value, places) for name, value in planted.items()}
    assert found == {name: {"the Secrets"} for name in planted}

    # The search does find what is let through, and the careless texts did arrive.
    reached = {"Redis", "Redis traffic", worker.name, "Flower /api/tasks", "queue list"}
    assert places_with(planted["value"][::-1], places) >= reached
    assert places_with("log in with [redacted]", places) >= reached | {"Events in mgmt", "Logins in mgmt"}
    assert places_with("rejected-kubeconfig", places) >= {"Redis", "cluster list"}
