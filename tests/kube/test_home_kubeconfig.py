"""Finding and reading the user's own kubeconfig."""

import os
from dataclasses import replace

import pytest
from support.kube.configs import Authority, kubeconfig

from wireloom.kube.auth.access import Access
from wireloom.kube.config.kubeconfig import KubeconfigError, Trust, load_home, parse_untrusted, self_contained

AUTHORITY = Authority()


@pytest.fixture(autouse=True)
def bare_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("wireloom.kube.config.home.SERVICE_ACCOUNT", tmp_path / "account")


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
        return str(tmp_path / name)

    return write


def test_flag_beats_variable_beats_default_file_beats_service_account(write, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    write("account/ca.crt", AUTHORITY.pem)
    token = write("account/token", b"abc")
    assert load_home(None, None) == Access("https://[::1]:443", authority=AUTHORITY.pem, token_file=token)
    write(".kube/config", kubeconfig(user={"token": "default"}))
    assert load_home(None, None).token == "default"
    monkeypatch.setenv("KUBECONFIG", write("variable", kubeconfig(user={"token": "variable"})))
    assert load_home(None, None).token == "variable"
    assert load_home(write("flag", kubeconfig(user={"token": "flag"})), None).token == "flag"


def test_listed_files_are_merged_and_the_first_wins(write, monkeypatch, tmp_path):
    files = [
        str(tmp_path / "absent"),
        write("a", kubeconfig(user={"token": "a"})),
        write("b", kubeconfig(user={"token": "b"})),
        write("c", kubeconfig(user={"token": "c"}, name="two")),
    ]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
    assert [load_home(None, context).token for context in (None, "two")] == ["a", "c"]
    with pytest.raises(KubeconfigError, match="no context 'three': choose from one, two"):
        load_home(None, "three")


def test_missing_file_does_not_fall_back_to_another_cluster(write, tmp_path):
    write(".kube/config", kubeconfig())
    with pytest.raises(KubeconfigError, match="does not exist: correct --kubeconfig"):
        load_home(str(tmp_path / "absent"), None)


def test_having_no_kubeconfig_says_what_to_do(monkeypatch):
    with pytest.raises(KubeconfigError, match="pass --kubeconfig, set KUBECONFIG"):
        load_home(None, None)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    with pytest.raises(KubeconfigError, match="automountServiceAccountToken"):
        load_home(None, None)


@pytest.mark.parametrize("content", [b"a: [", kubeconfig({"certificate-authority": "absent"})])
def test_mistake_is_reported_with_its_file(write, content):
    path = write("config", content)
    with pytest.raises(KubeconfigError) as caught:
        load_home(path, None)
    assert str(caught.value).startswith(f"{path}: ")


def test_plugin_is_trusted_and_found_beside_its_file_or_on_the_path(write, tmp_path):
    for command, expected in (("./login", str(tmp_path / "sub/login")), ("login", "login")):
        plugin = load_home(write("sub/config", kubeconfig(user={"exec": {"command": command}})), None).plugin
        assert (plugin.command, plugin.trusted) == (expected, True)


def test_self_contained_copy_inlines_relative_files_and_passes_as_untrusted(write):
    pair = AUTHORITY.issue("alice")
    for name, content in (
        ("ca", AUTHORITY.pem),
        ("crt", pair.certificate),
        ("key", pair.key),
        ("t", b"abc\n"),
    ):
        write(f"sub/{name}", content)
    user = {"client-certificate": "crt", "client-key": "key", "tokenFile": "t"}
    path = write("sub/config", kubeconfig({"certificate-authority": "ca"}, user))
    copy = parse_untrusted(self_contained(path, None).encode(), Trust())
    assert copy == replace(load_home(path, None), token="abc", token_file="")
    assert (copy.authority, copy.key) == (AUTHORITY.pem, pair.key)
