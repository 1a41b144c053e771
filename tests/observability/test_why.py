"""`wireloom why` and shell completion, beside real workers."""

import base64
import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support.api import CONFIG_MAP, ROOT, SECRET, WIDGET
from support.installation import Installation, eventually
from support.system.programs import needs

from wireloom import Key
from wireloom.observability.explanations import explain
from wireloom.observability.situation import Situation


@pytest.fixture(scope="module")
def fleet(servers_with_crds, redis_server, tmp_path_factory):
    with Installation(servers_with_crds, redis_server.url, tmp_path_factory.mktemp("why")) as fleet:
        fleet.start_all(ROOT / "tests/apps/troubled.py", concurrency=2)
        fleet.wait_ready("mgmt")
        yield fleet


def key(fleet, name):
    return f"mgmt/{fleet.namespace}/{name}"


def explained(fleet, name, condition):
    """Without the command, which is too slow to poll."""

    def check():
        return next(filter(condition, explain(Situation(fleet.store), Key.parse(key(fleet, name)))), None)

    return eventually(check, f"{name} to be explained")


def why(fleet, name):
    done = fleet.cli("why", key(fleet, name))
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


@contextmanager
def widgets(fleet, *names, **metadata):
    """For those that would keep the workers busy."""
    for name in names:
        fleet["mgmt"].widget(name, **metadata)
    try:
        yield
    finally:
        for name in names:
            fleet["mgmt"].delete(WIDGET, name)


def test_a_key_at_rest_says_what_woke_it_and_what_it_read_and_wrote(fleet):
    blue = key(fleet, "blue")
    fleet["mgmt"].widget("blue")
    explained(fleet, "blue", lambda one: one.wrote and one.state == "idle")
    [row] = fleet.cli_json("why", blue)
    assert row.pop("task")
    assert row.pop("last_write") <= row.pop("last_run") <= f"{datetime.now(UTC):%FT%TZ}"
    assert row == {
        "controller": "widget",
        "key": blue,
        "state": "idle",
        "paused": False,
        "gone": False,
        "loop": "",
        "woken_by": f"a change to Widget {blue}",
        "queued_by": "",
        "read": [f"Widget {blue}", f"ConfigMap {blue}"],
        "wrote": [f"ConfigMap {blue}"],
        "error": "",
        "failures": 0,
        "waits_for": [],
        "clusters": [],
        "rollout": [],
        "next_run": None,
    }

    fleet["mgmt"].delete(CONFIG_MAP, "blue")
    mended = explained(fleet, "blue", lambda one: one.woken_by == f"the deletion of ConfigMap {blue}")
    fleet.store.queue.wake([f"widget:{blue}"], "backlog", cause="revision")
    quiet = explained(fleet, "blue", lambda one: "new revision" in one.woken_by)
    assert (quiet.wrote, quiet.last_write) == (mended.wrote, mended.last_run)


def test_a_parked_key_says_what_it_waits_for(fleet):
    fleet["mgmt"].widget("parked")
    explained(fleet, "parked", lambda one: one.state == "parked")
    told = why(fleet, "parked")
    assert (
        "State parked Waits for cluster mgmt does not serve Policy (example.com/v1) Next run on change"
        in told
    )
    assert "the state of the Policy cache of mgmt" in told


def test_a_failing_key_has_its_error_as_text_and_its_next_run(fleet):
    with widgets(fleet, "broken", annotations={"error": "no \x1b[31msize fits"}):
        failing = explained(fleet, "broken", lambda one: one.failures > 1 and one.next_run)
        told = why(fleet, "broken")
    assert failing.next_run >= failing.last_run
    assert r"failed runs Error ValueError: no \x1b[31msize fits" in told
    assert "Woken by its timer" in told


def test_a_key_that_wakes_itself_by_writing_is_named_and_its_secret_stays_out_of_redis(fleet):
    with widgets(fleet, "restless"):
        explained(fleet, "restless", lambda one: one.wrote)  # a creation wakes nobody, so it needs a nudge
        fleet["mgmt"].patch(WIDGET, "restless", {"spec": {"size": 2}})
        explained(fleet, "restless", lambda one: one.loop)
        told, stored = why(fleet, "restless"), fleet.redis_dump()
    assert f"Hot loop it keeps waking itself, by writing Secret {key(fleet, 'restless')}" in told
    assert "trail:widget" in stored
    assert "hush" not in stored
    assert base64.b64encode(b"hush").decode()[:5] not in stored


def test_a_key_that_keeps_asking_to_run_at_once_is_named(fleet):
    with widgets(fleet, "hasty"):
        assert "asking to run again" in explained(fleet, "hasty", lambda one: one.loop).loop


def test_two_keys_that_fight_are_named_with_their_object_and_an_onlooker_is_not(fleet):
    def fight_with(rival):
        return f"it fights with widget {key(fleet, rival)} over ConfigMap {key(fleet, 'rope')}"

    def onlooker_is_busy():
        with fleet.store.connection.commands() as redis:
            return redis.zscore(fleet.store.connection.keys.hot, f"widget:{key(fleet, 'onlooker')}")

    with widgets(fleet, "tug-left", "tug-right", "onlooker"):
        eventually(onlooker_is_busy)
        explained(fleet, "tug-right", lambda one: one.loop == fight_with("tug-left"))
        assert f"Hot loop {fight_with('tug-right')}" in why(fleet, "tug-left")
        notes = fleet.cli("queue").stderr
    assert fight_with("tug-left") in notes
    assert "onlooker" not in notes


def test_an_error_that_quotes_a_secret_is_masked(fleet):
    password = base64.b64encode(b"correct horse battery").decode()
    fleet["mgmt"].create(SECRET, "login", data={"password": password})
    with widgets(fleet, "indiscreet"):
        told = explained(fleet, "indiscreet", lambda one: "the login" in one.error)
        assert f"Secret {key(fleet, 'login')}" in told.read
        assert password not in repr(told) + fleet.redis_dump()


@pytest.mark.parametrize(
    ("args", "status", "complaint"),
    [
        (["edge9/default/blue"], 1, "no cluster named 'edge9'"),
        (["mgmt/default/nothing"], 1, "no controller has the key mgmt/default/nothing"),
    ],
)
def test_a_wrong_name_is_one_message(fleet, args, status, complaint):
    done = fleet.cli("why", *args)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert complaint in done.stderr


def completions(environment, *words):
    """What bash is offered for the last word, through the script that a user would install."""
    script = """
        source <(wireloom --show-completion)
        COMP_WORDS=(wireloom "$@") COMP_CWORD=$#
        _wireloom_completion wireloom
        printf '%s\\n' "${COMPREPLY[@]}"
    """
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", script, "bash", *words],
        env=environment | path,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.stderr == ""
    return done.stdout.split()


@needs("bash")
def test_the_shell_completes_commands_and_keys(fleet):
    fleet["mgmt"].widget("tabbed")
    explained(fleet, "tabbed", lambda one: one.last_run)
    environment = fleet.environment()
    assert completions(environment, "resu") == ["resume"]
    assert completions(environment, "why", key(fleet, "tab")) == [key(fleet, "tabbed")]
    assert completions(environment | {"WIRELOOM_REDIS": "nonsense"}, "why", "mgmt/") == []
