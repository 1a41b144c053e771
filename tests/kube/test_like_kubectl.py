"""Kubeconfigs as people have them. What each should do is what kubectl 1.34 did with it."""

import json

import pytest
import yaml
from support.kube.configs import PLANTED, SERVER, Authority, b64, document, kubeconfig, printing, script
from support.kube.mock import MockServer, reply

from wireloom.kube.auth.access import Access
from wireloom.kube.client import KubeClient
from wireloom.kube.config.kubeconfig import KubeconfigError, Trust, load_home, parse_untrusted, self_contained

AUTHORITY = Authority()
PAIR = AUTHORITY.issue("alice")
TRUST = Trust(exec_commands=(f"{SERVER} login",))
PLAIN = kubeconfig(user={"token": "abc"}).decode()


@pytest.fixture(params=["file", "cluster add", "Secret"])
def read(request, tmp_path):
    def read(data):
        (path := tmp_path / "config").write_bytes(data)
        if request.param == "file":
            return load_home(str(path), None)
        if request.param == "cluster add":
            data = self_contained(str(path), None).encode()
        rule = f"{SERVER} credential-file={tmp_path / 'token'} login"
        return parse_untrusted(data, Trust(allow_files=True, exec_commands=(rule,)))

    return read


def login_of(access):
    with MockServer(reply({})) as mock, KubeClient(Access(**vars(access) | {"server": mock.url})) as client:
        client.version()
    return mock.logins[0]


def sharing_one_cluster():
    whole = document(user={"token": "abc"})
    whole["clusters"] += [{**whole["clusters"][0], "name": f"other-{number}"} for number in range(300)]
    return yaml.safe_dump(whole)


SPELLINGS = {
    "a closing ---": f"{PLAIN}---\n",
    "a second document": f"{PLAIN}---\n{PLAIN.replace('abc', 'other')}",
    "a tab after a colon": PLAIN.replace("token: ", "token:\t"),
    "a tab at a line's end": PLAIN.replace("abc", "abc\t"),
    "a !!str tag": PLAIN.replace("abc", "!!str abc"),
    "an empty list item": PLAIN.replace("users:\n", "users:\n-\n"),
    "a merge key": "base: &base {token: abc}\n" + PLAIN.replace("token: abc", "<<: *base"),
    "hundreds of aliases": sharing_one_cluster(),
    "names that are not ASCII": PLAIN.replace(": one", ": Zürich 東京"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_another_spelling_means_the_same(read, spelling):
    assert read(SPELLINGS[spelling].encode()) == Access(SERVER, token="abc")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (f"```yaml\n{PLAIN}```\n".encode(), "line 1 is a Markdown fence"),
        (PLAIN.replace("    server", "\tserver").encode(), "line 3 is indented with a tab"),
        (f"kind:\N{NO-BREAK SPACE}Config\n{PLAIN}".encode(), "line 1 has a no-break space"),
        (f"# Zürich\n{PLAIN}".encode("cp1252"), "not UTF-8"),
        (kubeconfig({"proxy-url": "socks5://127.0.0.1:1080"}), "SOCKS"),
    ],
    ids=["fence", "tab", "no-break space", "encoding", "socks"],
)
def test_a_refusal_names_its_cause(read, data, cause):
    with pytest.raises(KubeconfigError, match=cause):
        read(data)


@pytest.mark.parametrize(
    ("content", "token"),
    [
        (None, "inline"),
        (b"\n", "inline"),
        *(("filed\r\n".encode(encoding), "filed") for encoding in ("utf-8", "utf-8-sig", "utf-16")),
    ],
)
def test_a_token_stands_in_for_a_token_file_that_is_of_no_use(read, tmp_path, content, token):
    if content:
        (tmp_path / "token").write_bytes(content)
    user = {"token": "inline", "tokenFile": str(tmp_path / "token")}
    assert login_of(read(kubeconfig(user=user))) == f"Bearer {token}"


def test_an_empty_token_file_does_not_become_an_anonymous_user(read, tmp_path):
    (tmp_path / "token").touch()
    with pytest.raises(KubeconfigError, match="tokenFile names an empty file"):
        read(kubeconfig(user={"tokenFile": str(tmp_path / "token")}))


@pytest.mark.parametrize(
    "user", [PAIR.user, {"username": "a", "password": "b"}], ids=["certificate", "password"]
)
def test_a_plugin_gives_way_to_other_credentials(read, user):
    assert read(kubeconfig(user={"exec": {"command": "login"}, **user})) == read(kubeconfig(user=user))


def test_a_broken_certificate_does_not_spoil_its_bundle(read):
    bundle = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n" + AUTHORITY.pem
    assert read(kubeconfig({"certificate-authority-data": b64(bundle)})).authority == bundle


def test_cluster_add_leaves_out_the_fields_that_kubectl_ignores(tmp_path):
    user = {"exec": {"command": "login", "note": PLANTED}, "note": PLANTED}
    (tmp_path / "config").write_bytes(kubeconfig({"api-version": "v1"}, user))
    stored = self_contained(str(tmp_path / "config"), None)
    assert parse_untrusted(stored.encode(), TRUST).plugin.command == "login"
    assert PLANTED not in stored


def test_only_the_users_own_plugin_is_configured_by_the_clusters_extension(tmp_path):
    command = script(
        tmp_path / "login", f'echo "$KUBERNETES_EXEC_INFO" > {tmp_path}/info\n{printing(token="t")}'
    )
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "edge"}}
    user = {"exec": {"command": command, "provideClusterInfo": True}}
    (path := tmp_path / "config").write_bytes(kubeconfig({"extensions": [extension]}, user))

    assert login_of(load_home(str(path), None)) == "Bearer t"
    assert json.loads((tmp_path / "info").read_text())["spec"]["cluster"]["config"] == {"audience": "edge"}
    with pytest.raises(KubeconfigError, match="may not configure a plugin from a Secret"):
        parse_untrusted(
            self_contained(str(path), None).encode(), Trust(exec_commands=(f"{SERVER} {command}",))
        )
