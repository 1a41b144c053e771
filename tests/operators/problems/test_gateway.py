import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.deployed import printed
from support.installation import eventually
from typer.testing import CliRunner
from wireloom.operators.problems.commands import commands
from wireloom.operators.problems.gateway.allocator import Allocator

from wireloom import Client, Forbidden, Kind

from .contest import LAB, NAMESPACE, PROBLEM, WORKER, name, names, state
from .service import TOKEN

AUTHORIZED = f"Authorization: Bearer {TOKEN}"


@pytest.fixture
def gateway(serve):
    return serve("gateway", WIRELOOM_PROBLEMS_TOKEN=TOKEN)


def rush(gateway, threads, callers=50):
    """Futures for requests that all start together."""
    together = threading.Barrier(callers)
    return [threads.submit(lambda: (together.wait(), gateway.acquire())[1]) for _ in range(callers)]


def test_a_lab_is_handed_out_looked_up_and_released(contest, gateway):
    contest.ready_pool(1)
    [lab] = contest.labs()
    path, password = f"/problem/{name(lab)}", lab["status"]["password"]
    login = {"name": name(lab), "host": "192.0.2.7", "port": 2222, "user": f"nc_{name(lab)}"}
    answer = 200, login | {"password": password}
    assert gateway.call("GET", path) == gateway.acquire() == gateway.call("GET", path) == answer
    assert state(contest.fresh(lab), "Assigned") == (True, "Assigned")
    assert gateway.acquire() == (503, "")

    contest.mark(lab, Assigned=False)
    assert gateway.acquire() == answer
    assert "Normal Assigned" in contest.events(lab)
    assert gateway.call("DELETE", path) == (200, "")
    assert (contest.labs(), gateway.call("GET", path), gateway.call("DELETE", path)) == (
        [],
        (404, ""),
        (404, ""),
    )

    gateway.process.stop()
    log = gateway.process.output()
    assert (gateway.process.returncode, name(lab) in log, password in log, TOKEN in log) == (
        0,
        True,
        False,
        False,
    )


def test_bad_requests_are_refused_with_no_body(gateway):
    for body in (
        "",
        "{",
        "[]",
        "{}",
        '{"problemName": 1}',
        '{"problemName": "a", "b": 1}',
        b"\xff",
        "[" * 4000,
    ):
        assert gateway.call("POST", "/problem", body) == (400, "")
    for problem in ("absent", "", "a/b", "..", "a,b", "x" * 300):
        assert gateway.acquire(problem) == (404, "")
    for path in ("/problem/a%2Fstatus", "/problem/%00", "/other"):
        assert gateway.call("GET", path) == (404, "")
    assert gateway.call("PUT", "/problem") == (405, "")


def test_an_oversized_body_is_refused_without_waiting_for_it(gateway):
    assert gateway.first_status(AUTHORIZED, "Content-Length: 1000000") == 413
    assert gateway.first_status(AUTHORIZED, "Content-Length: 1000000", "Expect: 100-continue") == 413
    assert gateway.first_status(AUTHORIZED, "Content-Length: 20", "Expect: 100-continue") == 100
    assert gateway.first_status(AUTHORIZED, "Transfer-Encoding: chunked", body="ffff\r\n" + "x" * 5000) == 413


def test_all_but_the_health_check_needs_the_token_and_it_is_never_logged(contest, serve, tmp_path):
    contest.ready_pool(1)
    [lab] = contest.labs()
    (file := tmp_path / "token").write_text(f"{TOKEN}\r\n", "utf-16")  # as PowerShell saves it
    gateway = serve("gateway", f"--token-file={file}")
    for token in (None, "wrong", TOKEN[:-1], f"{TOKEN}é"):
        assert gateway.acquire(token=token) == (401, "")
        for method in ("GET", "DELETE"):
            assert gateway.call(method, f"/problem/{name(lab)}", token=token) == (401, "")
    assert (gateway.call("GET", "/healthz", token=None), contest.labs()) == ((200, ""), [lab])
    assert gateway.first_status(f"{AUTHORIZED}\x01") == 400
    assert gateway.acquire()[0] == 200
    assert TOKEN not in gateway.process.output()


@pytest.mark.parametrize(
    ("flags", "token", "complaint"),
    [
        ([], "", "needs a token"),
        ([f"--token-file={os.devnull}"], "", "one word"),
        ([f"--token-file={TOKEN}"], "", "cannot read it"),
        (["--no-auth"], TOKEN, "choose one"),
    ],
)
def test_the_gateway_does_not_start_in_doubt_about_its_token(tmp_path, flags, token, complaint):
    argv = ["gateway", "--listen=127.0.0.1:0", f"--kubeconfig={tmp_path}/none", *flags]
    done = CliRunner().invoke(commands, argv, env={"WIRELOOM_PROBLEMS_TOKEN": token})
    assert (done.exit_code, complaint in done.output, TOKEN in done.output) == (2, True, False)


def test_a_gateway_stays_in_the_namespace_that_it_is_given(contest, serve):
    contest.ready_pool(1)
    contest.lab("stranger", metadata={"namespace": "default"}, workerName="w1")
    contest.problem(0, namespace="default")
    gateway = serve("gateway", "--no-auth", "--namespace=default", namespace="default")
    assert gateway.acquire(token=None) == (503, "")
    assert gateway.call("GET", "/problem/stranger", token=None)[0] == 200
    assert gateway.call("GET", f"/problem/{name(contest.labs()[0])}", token=None) == (404, "")


def test_a_lab_that_is_going_unready_in_doubt_or_a_predecessors_is_not_handed_out(contest, gateway):
    problem = contest.ready_pool(4)
    going, unready, in_doubt, _ = contest.labs()
    contest.api.delete(contest.adopt(going))
    contest.mark(unready, Ready=False)
    contest.mark(in_doubt, Assigned=None)
    status, login = gateway.acquire()
    assert (status, login["name"], gateway.acquire()) == (200, name(contest.labs()[3]), (503, ""))

    contest.mark(unready, Ready=True)
    contest.api.delete(problem)
    contest.problem(1)
    assert gateway.acquire() == (503, "")


def test_a_lab_is_not_wasted_on_a_worker_that_is_dead_or_gone(contest, gateway):
    contest.ready_pool(1)
    [lab], [worker] = contest.labs(), contest.api.list(WORKER)
    contest.mark(worker, Ready=False)
    assert gateway.acquire() == (503, "")
    contest.api.delete(worker)
    assert gateway.acquire() == gateway.call("GET", f"/problem/{name(lab)}") == (500, "worker not found")
    assert contest.fresh(lab) == lab


def test_the_last_lab_is_handed_out_even_if_the_agent_writes_it_first(contest, monkeypatch):
    contest.ready_pool(1)
    [lab], patch_status = contest.labs(), Client.patch_status

    def a_moment_late(*args, **options):
        contest.report_containers(lab, True, True)
        return patch_status(*args, **options)

    monkeypatch.setattr(Client, "patch_status", a_moment_late)
    assert Allocator(contest.api, NAMESPACE).acquire("ospf").name == name(lab)


@pytest.mark.system
def test_fifty_requests_at_once_get_twenty_different_labs_and_thirty_refusals(contest, gateway):
    contest.ready_pool(20)
    with ThreadPoolExecutor(50) as threads:
        answers = [future.result() for future in rush(gateway, threads)]
    assert sorted(status for status, _ in answers) == [200] * 20 + [503] * 30
    assert sorted(login["name"] for _, login in answers if login) == names(contest.labs())


@pytest.mark.system
def test_a_scale_down_that_races_with_requests_deletes_no_assigned_lab(contest, gateway):
    problem = contest.ready_pool(20)
    contest.resize(problem, 0)
    with ThreadPoolExecutor(50) as threads:
        futures = rush(gateway, threads)
        eventually(lambda: any(future.done() for future in futures))
        contest.settle()
        answers = [future.result() for future in futures]
    contest.settle()
    assert {status for status, _ in answers} == {200, 503}
    assert sorted(login["name"] for _, login in answers if login) == names(contest.labs())


def test_the_gateways_role_allows_no_more_than_it_needs(contest, tmp_path):
    def is_allowed(call):
        try:
            call()
        except Forbidden:
            return False
        return True

    lab, role = contest.lab(), printed("problems", "rbac", "gateway", f"--namespace={NAMESPACE}")
    with Client(contest.kubeconfig_under(role, tmp_path / "kubeconfig")) as client:
        eventually(lambda: is_allowed(lambda: client.list(LAB, namespace=NAMESPACE)))
        for call in (
            lambda: client.list(LAB, namespace="default"),
            lambda: client.list(PROBLEM, namespace=NAMESPACE),
            lambda: client.list(Kind("v1", "Secret"), namespace=NAMESPACE),
            lambda: client.patch(lab, {"spec": {"workerName": "a"}}),
        ):
            assert not is_allowed(call)
