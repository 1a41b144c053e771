"""Token files, exec plugins and auth providers, judged by what reaches the server."""

import asyncio
import base64
import json
import os
import select
import time
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from support.installation import eventually
from support.kube.cluster import BOTH_CLIENTS, streaming
from support.kube.configs import PLANTED, b64, everything_in, kubeconfig, printing, script
from support.kube.mock import MockServer, reply, status

from wireloom.kube.auth.access import ExecPlugin
from wireloom.kube.client import KubeClient
from wireloom.kube.config.kubeconfig import Trust, load_home, parse_untrusted
from wireloom.model.errors import ApiError

on_both_clients = pytest.mark.parametrize("version", BOTH_CLIENTS)
REFUSED = status(401, "Unauthorized")


@pytest.fixture
def mock():
    with MockServer(*[reply({})] * 10) as mock:
        yield mock


@pytest.fixture
def clock(monkeypatch):
    """Seconds to add to the time that credentials see."""
    clock = SimpleNamespace(ahead=0)
    shifted = SimpleNamespace(
        time=lambda: time.time() + clock.ahead, monotonic=lambda: time.monotonic() + clock.ahead
    )
    monkeypatch.setattr("wireloom.kube.auth.credentials.time", shifted)
    return clock


@pytest.fixture
def with_plugin(mock, tmp_path):
    return lambda body: replace(mock.access, plugin=ExecPlugin(command=script(tmp_path / "login", body)))


def counting(**status):
    """A plugin whose token is one x longer with each run."""
    return 'printf x >> "$0.runs"\n' + printing(token="$(cat $0.runs)", **status)


def in_seconds(seconds):
    return datetime.fromtimestamp(time.time() + seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@on_both_clients
def test_token_or_password_reaches_the_server(mock, version):
    version(replace(mock.access, token="abc"))
    version(replace(mock.access, username="me", password="pw"))
    assert mock.logins == ["Bearer abc", f"Basic {b64(b'me:pw')}"]


def test_token_file_is_read_again_as_it_ages_and_may_be_missing_for_a_moment(mock, clock, tmp_path):
    token = tmp_path / "token"
    token.write_text("old\n")
    with KubeClient(replace(mock.access, token_file=str(token))) as client:
        client.version()
        token.unlink()
        clock.ahead = 60
        client.version()
        token.write_text("new\r\n", "utf-16")  # as PowerShell saves it
        clock.ahead = 120
        client.version()
    assert mock.logins == ["Bearer old", "Bearer old", "Bearer new"]


@on_both_clients
@pytest.mark.parametrize("content", [None, " \n", "two\nlines"])
def test_unusable_token_file_sends_nothing(mock, version, tmp_path, content):
    if content:
        (tmp_path / "token").write_text(content)
    with pytest.raises(ApiError, match="token") as caught:
        version(replace(mock.access, token_file=str(tmp_path / "token")))
    assert (caught.value.code, mock.seen) == (401, [])


def test_plugin_runs_again_only_shortly_before_its_token_expires(mock, clock, with_plugin):
    with KubeClient(with_plugin(counting(expirationTimestamp=in_seconds(600)))) as client:
        for clock.ahead in (0, 400, 570):
            client.version()
        assert mock.logins == ["Bearer x"] * 3  # No call waits for a renewal while the token is good.
        eventually(lambda: client.authenticator.get(0).grant.token == "xx")


def test_token_outlives_a_broken_plugin_until_it_expires(mock, clock, with_plugin):
    with KubeClient(with_plugin(counting(expirationTimestamp=in_seconds(600)))) as client:
        client.version()
        with_plugin("exit 1")
        clock.ahead = 570
        client.version()
        clock.ahead = 610
        with pytest.raises(ApiError, match="exited with status 1"):
            client.version()
    assert mock.logins == ["Bearer x"] * 2


@on_both_clients
def test_401_renews_the_credentials_once(mock, version, with_plugin):
    mock.script[:] = [REFUSED, reply({}), REFUSED, REFUSED, reply({})]
    access = with_plugin(counting())
    version(access)
    with pytest.raises(ApiError, match="401"):
        version(access)
    assert mock.logins == ["Bearer x", "Bearer xx", "Bearer xxx", "Bearer xxxx"]


def test_concurrent_calls_share_one_run_of_the_plugin(mock, with_plugin):
    streaming(with_plugin(counting()), lambda stream: asyncio.gather(*(stream.version() for _ in range(4))))
    assert mock.logins == ["Bearer x"] * 4


@on_both_clients
@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (f"echo {PLANTED}; echo {PLANTED} >&2; exit 3", "exited with status 3"),
        (f"echo {PLANTED}", "did not print an ExecCredential"),
        (printing(), "did not print an ExecCredential"),
        (printing(token=PLANTED, expirationTimestamp="soon"), "did not print an ExecCredential"),
        (printing(token=f"{PLANTED}\nX: y"), "header cannot carry"),
        (printing(clientCertificateData=PLANTED, clientKeyData=PLANTED), "cannot be loaded"),
    ],
)
def test_failing_plugin_sends_nothing_and_shows_no_output(mock, version, with_plugin, capfd, body, problem):
    with pytest.raises(ApiError, match=problem) as caught:
        version(with_plugin(body))
    assert (caught.value.code, mock.seen) == (401, [])
    assert PLANTED not in everything_in(caught.value) + "".join(capfd.readouterr())


def test_missing_plugin_of_the_users_own_is_named(mock, tmp_path):
    plugin = ExecPlugin(command=str(tmp_path / "absent"), trusted=True)
    with pytest.raises(ApiError, match="absent' cannot start"):
        KubeClient(replace(mock.access, plugin=plugin)).version()
    assert mock.seen == []


@on_both_clients
def test_hanging_plugin_is_ended_with_its_children(mock, version, with_plugin, tmp_path, monkeypatch):
    monkeypatch.setattr("wireloom.kube.auth.credentials.PLUGIN_TIMEOUT", 0.5)
    os.mkfifo(tmp_path / "held")
    with open(os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as held:
        with pytest.raises(ApiError, match="did not finish"):
            version(with_plugin(f"(echo up; sleep 60) > {tmp_path}/held & wait"))
        assert held.read(10) == b"up\n"
        select.select([held], [], [], 5)
        assert held.read(10) == b""  # the child has let go of the pipe
    assert mock.seen == []


def test_broken_plugin_runs_ever_more_rarely(with_plugin, tmp_path, monkeypatch, clock):
    monkeypatch.setattr("wireloom.kube.auth.credentials.FAILURE_PAUSE", 600)
    monkeypatch.setattr("wireloom.kube.auth.credentials.LONGEST_PAUSE", 1200)
    client = KubeClient(with_plugin(counting() + "\nexit 1"))
    for clock.ahead, runs in (0, 1), (0, 1), (600, 2), (1200, 2), (1800, 3), (3000, 4):
        with pytest.raises(ApiError, match="status 1"):
            client.version()
        assert (tmp_path / "login.runs").read_text() == "x" * runs


def test_allowed_plugin_gets_its_arguments_environment_and_cluster(mock, tmp_path):
    body = 'echo "$KUBERNETES_EXEC_INFO" > "$0.info"\n' + printing(token="$1-$REGION")
    command = script(tmp_path / "login", body)
    user = {"exec": {"command": command, "args": ["edge"], "provideClusterInfo": True}}
    trust = Trust(allow_insecure=True, exec_commands=(f"{mock.url} REGION=north {command} *",))
    with KubeClient(parse_untrusted(kubeconfig({"server": mock.url}, user), trust)) as client:
        client.version()
    assert mock.logins == ["Bearer edge-north"]
    info = json.loads((tmp_path / "login.info").read_text())
    assert info["spec"] == {"interactive": False, "cluster": {"server": mock.url}}


def test_home_oidc_provider_gives_its_token_or_nothing_is_sent(mock, tmp_path):
    def call(token):
        user = {"auth-provider": {"name": "oidc", "config": {"id-token": token}}}
        (tmp_path / "config").write_bytes(kubeconfig({"server": mock.url}, user))
        with KubeClient(load_home(str(tmp_path / "config"), None)) as client:
            client.version()

    claims = base64.urlsafe_b64encode(b'{"exp": 9999999999}').decode().rstrip("=")
    call(f"head.{claims}.signature")
    with pytest.raises(ApiError, match=r"auth-provider 'oidc' failed \(it gave no token\)") as caught:
        call(PLANTED)
    assert PLANTED not in everything_in(caught.value)
    assert mock.logins == [f"Bearer head.{claims}.signature"]
