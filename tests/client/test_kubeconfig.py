"""`kubeconfig()`: who can use the file, what it holds, and when it is gone."""

import asyncio
import json
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml
from kubernetes import client as k8s
from kubernetes import config
from kubernetes.aio import client as aio
from kubernetes.aio import config as aio_config
from support.installation import eventually
from support.kube.configs import Authority, b64, kubeconfig, printing, script

from wireloom import Client, UsageError
from wireloom.client.scope import Scope
from wireloom.client.write_limits import ClientLimits, limited
from wireloom.kube.config import private_file
from wireloom.kube.config.kubeconfig import load_home
from wireloom.local import find

WAYS = ["private_file", "_on_disk"]  # this platform's, and that of those with no /proc


def client_of(tmp_path, cluster=None, user=None):
    (tmp_path / "given").write_bytes(kubeconfig(cluster, user))
    return Client(tmp_path / "given")


def plugin(tmp_path, body):
    return {
        "exec": {
            "command": script(tmp_path / "plugin", body),
            "apiVersion": "client.authentication.k8s.io/v1",
        }
    }


def user_in(client):
    with client.kubeconfig() as path:
        return yaml.safe_load(Path(path).read_text())["users"][0]["user"]


def test_kubectl_and_the_official_loaders_can_use_it(home, tmp_path):
    async def read(path):
        async with await aio_config.new_client_from_config(path) as api:
            return await aio.CoreV1Api(api).read_namespace(home.namespace)

    with Client(home.server.kubeconfig) as client, client.kubeconfig() as path:
        command = [find("kubectl"), f"--kubeconfig={path}", "get", "--raw=/version"]
        assert "major" in json.loads(subprocess.check_output(command, env={"HOME": str(tmp_path)}))
        assert k8s.CoreV1Api(config.new_client_from_config(path)).read_namespace(home.namespace)
        assert asyncio.run(read(path))


def test_it_says_all_that_the_given_one_does(tmp_path):
    authority = Authority()
    cluster = {
        "certificate-authority-data": b64(authority.pem),
        "tls-server-name": "api.example.com",
        "proxy-url": "http://me:pass@127.0.0.1:3128",
        "disable-compression": True,
    }
    acting = {"as": "me", "as-uid": "1", "as-groups": ["a", "b"], "as-user-extra": {"a.io/x-y": ["1", "2"]}}
    for given in (
        (cluster, authority.issue("me").user | acting),
        ({"insecure-skip-tls-verify": True}, {"username": "me", "password": "1234e5"}),
        ({}, {"token": "abc"}),
    ):
        with client_of(tmp_path, *given) as client, client.kubeconfig() as path:
            written, wanted = load_home(path, None), load_home(str(tmp_path / "given"), None)
        assert replace(written, impersonation=()) == replace(wanted, impersonation=())
        assert sorted(written.impersonation) == sorted(wanted.impersonation)


def test_it_has_what_a_plugin_or_token_file_gives(tmp_path):
    pair = Authority().issue("me")
    granted = printing(clientCertificateData=pair.certificate.decode(), clientKeyData=pair.key.decode())
    assert user_in(client_of(tmp_path, user=plugin(tmp_path, granted))) == pair.user

    (token := tmp_path / "token").write_text("first")
    client = client_of(tmp_path, user={"tokenFile": str(token)})
    assert user_in(client) == {"token": "first"}
    token.write_text("second")
    assert user_in(client) == {"token": "second"}


@pytest.mark.parametrize(("minutes", "tokens"), [(15, 2), (600, 1)])
def test_a_token_that_could_expire_in_the_block_is_renewed_first(tmp_path, minutes, tokens):
    expiry = (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat()
    client = client_of(tmp_path, user=plugin(tmp_path, printing(token="pid-$$", expirationTimestamp=expiry)))
    assert len({user_in(client)["token"] for _ in range(2)}) == tokens


@pytest.mark.parametrize(
    "limits", [ClientLimits(Scope(read_only=True)), ClientLimits(dry_run_client=lambda api: api)]
)
def test_an_operators_own_client_gives_none_under_read_only_or_plan(tmp_path, limits):
    with limited(limits), pytest.raises(UsageError, match="allow no kubeconfig"):
        user_in(client_of(tmp_path))


@pytest.mark.parametrize("way", WAYS)
def test_the_file_is_private_and_its_path_is_not_used_again(way):
    make = getattr(private_file, way)
    block = make(b"first")
    with ThreadPoolExecutor(1) as elsewhere:
        path = elsewhere.submit(block.__enter__).result()
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
    assert subprocess.check_output(["cat", path]) == b"first"
    block.__exit__(None, None, None)
    assert not os.path.exists(path)
    with make(b"second") as other:
        assert other != path


@pytest.mark.parametrize("way", WAYS)
def test_the_file_goes_with_a_process_that_is_killed(way, tmp_path):
    program = f"""
import runpy
with runpy.run_path({private_file.__file__!r})[{way!r}](b"secret") as path:
    print(path, flush=True)
    input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], env={"TMPDIR": str(tmp_path)}, **pipes) as process:
        path = Path(process.stdout.readline().decode().strip())
        assert path.read_bytes() == b"secret"
        process.kill()
    eventually(lambda: not path.exists() and not any(tmp_path.iterdir()), timeout=3)
