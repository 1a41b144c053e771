"""TLS, credentials and proxies, on a real API server that also takes client certificates."""

import multiprocessing
import os
import tempfile
from dataclasses import replace

import pytest
from support.kube.cluster import BOTH_CLIENTS, access_to, manifest
from support.kube.configs import PLANTED, Authority, b64, kubeconfig, printing, script
from support.proxy import Proxy

from wireloom.kube.auth.access import ExecPlugin
from wireloom.kube.client import KubeClient
from wireloom.kube.config.kubeconfig import Trust, load_home, parse_untrusted
from wireloom.local import ApiServer, free_port, wait_until
from wireloom.model.errors import ApiError, Unreachable
from wireloom.model.kinds import Kind

AUTHORITY = Authority()
on_both_clients = pytest.mark.parametrize("version", BOTH_CLIENTS)


@pytest.fixture(scope="module")
def server(servers, tmp_path_factory):
    """Answers to the name api.test with a certificate from AUTHORITY, and to nobody without credentials."""
    folder, serving = tmp_path_factory.mktemp("tls"), AUTHORITY.issue("api.test")
    for name, content in (("ca", AUTHORITY.pem), ("crt", serving.certificate), ("key", serving.key)):
        (folder / name).write_bytes(content)
    args = [
        f"--client-ca-file={folder}/ca",
        f"--tls-sni-cert-key={folder}/crt,{folder}/key",
        "--anonymous-auth=false",
    ]
    with ApiServer(servers.etcd, "certificates", args) as server:
        yield server


@pytest.fixture
def access(server):
    return access_to(server)


def configured(access, cluster=None, user=None):
    cluster = {
        "server": access.server,
        "certificate-authority-data": b64(access.authority),
        **(cluster or {}),
    }
    return kubeconfig(cluster, user or {"token": access.token})


def untrusted(access, cluster=None, user=None):
    return parse_untrusted(configured(access, cluster, user), Trust())


def whoami(client):
    review = manifest(Kind("authentication.k8s.io/v1", "SelfSubjectReview"), "", "")
    return client.create(review, manager="test")["status"]["userInfo"]


@on_both_clients
def test_wrong_token_is_unauthorized(access, version):
    assert version(access)["major"] == "1"
    with pytest.raises(ApiError, match="does not accept the credentials") as caught:
        version(replace(access, token="wrong"))
    assert caught.value.code == 401


@on_both_clients
def test_client_certificate_logs_in(access, version):
    assert version(untrusted(access, user=AUTHORITY.issue("alice").user))


@pytest.mark.parametrize("in_memory", [True, False])
def test_client_key_leaves_no_file_and_serves_for_new_connections(access, tmp_path, monkeypatch, in_memory):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    if not in_memory:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    with KubeClient(untrusted(access, user=AUTHORITY.issue("alice").user)) as client:
        assert whoami(client)["username"] == "alice"
        assert list(tmp_path.iterdir()) == []
        client.close()
        assert whoami(client)["username"] == "alice"


@on_both_clients
def test_tls_server_name_is_sent_and_checked(access, version):
    cluster = {"certificate-authority-data": b64(AUTHORITY.pem), "tls-server-name": "api.test"}
    assert version(untrusted(access, cluster))
    with pytest.raises(Unreachable, match=r"not trusted.*mismatch"):
        version(untrusted(access, {"tls-server-name": "other.test"}))


@on_both_clients
def test_system_roots_count_only_if_the_kubeconfig_has_no_ca(access, version, tmp_path, monkeypatch):
    (tmp_path / "roots").write_bytes(access.authority)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots"))
    assert version(replace(access, authority=b""))
    with pytest.raises(Unreachable, match="certificate is not trusted"):
        version(replace(access, authority=AUTHORITY.pem))


@on_both_clients
@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
def test_tls_checks_can_be_skipped(access, version):
    assert version(replace(access, authority=AUTHORITY.pem, skip_tls_verify=True))


@on_both_clients
def test_proxy_url_is_used_with_its_login_and_the_server_name(server, access, version):
    with Proxy(server.port, tunnel=True) as proxy:
        cluster = {
            "proxy-url": f"http://me:p%40ss@127.0.0.1:{proxy.port}",
            "certificate-authority-data": b64(AUTHORITY.pem),
            "tls-server-name": "api.test",
        }
        assert version(untrusted(access, cluster))
    [request] = proxy.requests
    assert request.startswith(f"CONNECT 127.0.0.1:{server.port} ")
    assert f"Proxy-Authorization: Basic {b64(b'me:p@ss')}" in request
    assert access.token not in request


@on_both_clients
def test_proxys_refusal_is_named_without_its_password(server, access, version):
    with Proxy(server.port, tunnel=True) as proxy:
        proxy.refusing = True
        with pytest.raises(Unreachable, match=r"through its proxy.*407") as caught:
            version(replace(access, proxy_url=f"http://me:{PLANTED}@127.0.0.1:{proxy.port}"))
    assert PLANTED not in str(caught.value)


@on_both_clients
def test_proxy_variables_are_ignored(server, access, version, monkeypatch):
    with Proxy(server.port, tunnel=True) as proxy:
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.port}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert version(access)
        assert proxy.accepted == 0


@on_both_clients
def test_closed_port_is_unreachable(access, version):
    with pytest.raises(Unreachable, match="connection refused"):
        version(replace(access, server=f"https://127.0.0.1:{free_port()}"))


def test_rotated_token_file_is_read_again_after_a_401(server, access, tmp_path):
    token = tmp_path / "token"
    token.write_text("revoked")
    with KubeClient(replace(access, token="", token_file=str(token))) as client:
        with pytest.raises(ApiError, match="401"):
            client.version()
        token.write_text(access_to(server, "admin2").token + "\n")
        assert whoami(client)["username"] == "admin2"


@on_both_clients
def test_exec_plugin_may_give_a_certificate(access, version, tmp_path):
    pair = AUTHORITY.issue("bob")
    output = printing(clientCertificateData=pair.certificate.decode(), clientKeyData=pair.key.decode())
    assert version(replace(access, token="", plugin=ExecPlugin(command=script(tmp_path / "login", output))))


def test_home_kubeconfig_may_impersonate(access, tmp_path):
    user = {"token": access.token, "as": "eve", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["1"]}}
    (tmp_path / "config").write_bytes(configured(access, user=user))
    with KubeClient(load_home(str(tmp_path / "config"), None)) as client:
        info = whoami(client)
    assert (info["username"], info["groups"][:2], info["extra"]) == ("eve", ["a", "b"], {"x/y": ["1"]})


@pytest.fixture
def relayed(server, access):
    with (
        Proxy(server.port) as proxy,
        KubeClient(replace(access, server=f"https://127.0.0.1:{proxy.port}")) as c,
    ):
        whoami(c)
        yield proxy, c


def test_connection_is_kept_until_the_client_closes(relayed):
    proxy, client = relayed
    whoami(client)
    assert proxy.accepted == 1
    client.close()
    wait_until(lambda: proxy.open_connections == 0, timeout=5, what="the connection to close")


def test_write_succeeds_after_an_idle_connection_was_dropped(relayed):
    proxy, client = relayed
    proxy.drop()
    wait_until(lambda: proxy.open_connections == 0, timeout=5, what="the connection to close")
    assert whoami(client)["username"] == "admin"


@pytest.mark.filterwarnings("ignore:This process.*is multi-threaded")
def test_forked_process_opens_its_own_connection(relayed):
    proxy, client = relayed
    child = multiprocessing.get_context("fork").Process(target=whoami, args=(client,), daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == 0
    assert whoami(client)["username"] == "admin"
    assert proxy.accepted == 2
