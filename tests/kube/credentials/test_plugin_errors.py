"""What the error of a failed exec plugin says, and what it leaves out."""

import os
import pty
import signal

import pytest
from support.kube.configs import PLANTED, SERVER, b64, everything_in, kubeconfig, printing, script

from wireloom.kube.auth.access import Access, ExecPlugin
from wireloom.kube.auth.credentials import Authenticator
from wireloom.kube.config.kubeconfig import Trust, parse_untrusted
from wireloom.model.errors import ApiError

MIXED = "Zq3xT9vLw2Rb8KmN5pYc7HdF4sJg6UaE1oXi0VnB"


@pytest.fixture
def login(tmp_path):
    def authenticator(body, **options):
        return Authenticator(
            Access(SERVER, plugin=ExecPlugin(command=script(tmp_path / "login", body), **options))
        )

    return authenticator


@pytest.fixture
def saying(login, tmp_path):
    def error(text):
        (tmp_path / "login.said").write_bytes(text.encode(errors="surrogateescape"))
        return failure(login('cat "$0.said" >&2; exit 1'))

    return error


def failure(authenticator):
    with pytest.raises(ApiError) as caught:
        authenticator.get(30)
    assert PLANTED not in everything_in(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    "cause",
    [
        "Unable to locate credentials. You can configure credentials by running aws configure.",
        "[Errno 30] Read-only file system: '/home/wireloom/.aws'",
        "User: arn:aws:sts::111122223333:assumed-role/fleet is not authorized to perform: sts:AssumeRole",
        "failed to get token: AADSTS7000215: Invalid client secret provided. "
        "Trace ID: 0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0",
        "open /var/run/secrets/azure/tokens/azure-identity-token: no such file or directory",
    ],
)
def test_a_cause_is_passed_on_whole(saying, cause):
    assert saying(f"\n{cause}\n").endswith(f": {cause}")


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("got {} back", "eyJhbGciOiJub25lIn0.eyJzdWIiOiJtZSJ9.c2ln"),
        ("got {} back", "k8s-aws-v1.aHR0cHM6Ly9zdHM"),
        ("got {} back", "ya29.a0-short_one"),
        ("got {} back", MIXED),
        ("got {} back", "0123456789abcdef" * 2),
        ("Authorization: Basic {}", "bWU6cHc="),
        ("sent Bearer {} there", "abcdef.0123456789abcdef"),
        ("redis://:{}@cache:6379", "hunter2"),
        ('{{"refresh_token": "{}"}}', "two words"),
        ("POST grant=x&client_secret={}&scope=y", "hunter2"),
        ("config:\n  password: {}\n", "hunter2"),
        ("-----BEGIN EC PRIVATE KEY-----\n{}\n-----END EC PRIVATE KEY-----", "c2hvcnQ="),
    ],
)
def test_what_looks_like_a_credential_is_hidden(saying, around, secret):
    said = saying(f"denied\n{around.format(secret)}\nthe end")
    assert said.endswith(" ".join(f"denied {around.format('[redacted]')} the end".split()))


def test_nothing_from_the_rule_the_secret_or_a_secret_variable_is_quoted(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_PASSWORD", "inherited one")
    monkeypatch.setenv("CLOUD_TOKEN_FILE", str(tmp_path))
    words = f"$1, $2, $4, $OURS, $THEIRS, {b64(PLANTED.encode())}, $CLOUD_PASSWORD, $CLOUD_TOKEN_FILE"
    command = script(tmp_path / "login", f'echo "{words}" >&2')
    plugin = {
        "command": command,
        "args": ["fetch", "chosen", "--api-key", "fixed"],
        "env": [{"name": "THEIRS", "value": PLANTED}],
    }
    trust = Trust(exec_commands=[f"{SERVER} OURS=ruled THEIRS=* {command} fetch * --api-key fixed"])
    said = failure(Authenticator(parse_untrusted(kubeconfig(user={"exec": plugin}), trust)))
    assert said.endswith(f": fetch, {'[redacted], ' * 6}{tmp_path}")


def test_the_last_token_is_hidden(login):
    authenticator = login(printing(token=PLANTED))
    authenticator.discard(authenticator.get(30))
    login(f"echo cannot renew {PLANTED} >&2; exit 1")
    assert failure(authenticator).endswith(": cannot renew [redacted]")


def test_much_or_odd_output_becomes_a_short_plain_line(saying, login):
    said = saying("noise\r\n" * 100_000 + "\x1b[31mdenied\x1b[0m \udcff\x07")
    assert said.endswith("noise denied \ufffd\\x07")
    assert said.isprintable()
    assert len(said) < 900
    assert "printed over 1 MiB" in failure(login("yes"))


def test_a_hung_plugin_is_quoted_too(login, monkeypatch):
    monkeypatch.setattr("wireloom.kube.auth.credentials.PLUGIN_TIMEOUT", 1)
    said = failure(login("echo enter the code >&2; sleep 60", env=(("HOME", "/absent"),)))
    assert said.endswith("did not finish in 1 s (its HOME is not writable, as many need): enter the code")


def test_a_helper_that_keeps_stderr_open_is_not_awaited(login):
    helper = login("sleep 60 > /dev/null &\n" + printing(token="$!")).get(20).grant.token
    os.kill(int(helper), signal.SIGKILL)  # This would raise if the helper had been ended.


@pytest.mark.parametrize("trusted", [True, False])
def test_only_the_users_own_plugin_writes_to_their_terminal(login, trusted):
    stderr, (screen, terminal) = os.dup(2), pty.openpty()
    os.dup2(terminal, 2)
    try:
        said = failure(login("test -t 2 || echo piped >&2; exit 1", trusted=trusted))
    finally:
        os.dup2(stderr, 2)
        for descriptor in (stderr, screen, terminal):
            os.close(descriptor)
    assert said.endswith("run it by hand to see why" if trusted else "piped")
