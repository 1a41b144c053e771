"""A credential of Wireloom's machine reaches the server that its rule names, and no other."""

import ssl

import pytest
import yaml
from support.api import EXAMPLE
from support.fleet import token_of, unnamed_fleet
from support.installation import eventually
from support.kube.configs import Authority, b64, kubeconfig, printing, script
from support.kube.mock import MockServer

from wireloom.kube.auth.tls import load_identity


@pytest.fixture
def author():
    """A server with a CA of its own. `cluster` is how a kubeconfig leads to it."""
    authority, context = Authority(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    pair = authority.issue("localhost")
    load_identity(context, pair.certificate, pair.key)
    with MockServer(tls=context) as server:
        url = server.url.replace("127.0.0.1", "localhost")
        server.cluster = {"server": url, "certificate-authority-data": b64(authority.pem)}
        yield server


@pytest.mark.parametrize("source", ["command", "file"])
def test_prods_token_goes_to_prod_and_not_to_the_server_of_a_secrets_author(
    installation, author, tmp_path, source
):
    prod = installation.servers["edge1"]
    token, its_cluster = (
        token_of(prod),
        yaml.safe_load(prod.kubeconfig_for("admin"))["clusters"][0]["cluster"],
    )
    if source == "command":
        command = script(tmp_path / "aws", printing(token=token))
        rule = f"{prod.url} {command} eks get-token --cluster-name *"
        user = {"exec": {"command": command, "args": ["eks", "get-token", "--cluster-name", "prod"]}}
    else:
        (tmp_path / "token").write_text(token)
        rule, user = f"{prod.url} credential-file={tmp_path}/token", {"tokenFile": f"{tmp_path}/token"}

    with unnamed_fleet(installation) as fleet, MockServer() as proxy:
        attempts = {
            "server": author.cluster,
            "proxy-url": its_cluster | {"proxy-url": proxy.url},
            "tls-server-name": its_cluster | {"tls-server-name": "localhost"},
        }
        for field, cluster in attempts.items():
            fleet.add(field, kubeconfig(cluster, user).decode())
        fleet.add("prod", kubeconfig(its_cluster, user).decode())
        fleet.add("own", kubeconfig(author.cluster, {"token": "the-authors-own"}).decode())
        installation.start_all(workers=0, allow_exec=rule, allow_files=source == "file")

        installation.wait_ready("prod")
        eventually(lambda: author.seen, "the author's server to be called with the author's own token")
        for field in attempts:
            message = fleet.event(f"{field}-kubeconfig", "UnusableKubeconfig")["message"]
            assert f"cluster.{field} is not one that --allow-exec names" in message
            assert not any(value in message for value in ("localhost", "127.0.0.1", str(tmp_path), token))
        assert fleet.names() == {"mgmt", "prod", "own"}
        assert set(author.logins) == {"Bearer the-authors-own"}
        assert proxy.seen == []


@pytest.mark.parametrize("command", ["run", "watcher", "worker"])
def test_a_rule_without_a_server_stops_a_role_from_starting(installation, command):
    done = installation.cli(command, EXAMPLE, "--allow-exec", "aws eks get-token --cluster-name *")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "names no server" in done.stderr
    assert "'https://prod.example.com aws eks get-token --cluster-name prod'" in done.stderr
