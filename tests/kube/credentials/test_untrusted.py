"""Kubeconfigs and Argo CD configs from Secrets."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.kube.configs import PLANTED, SERVER, Authority, b64, document, everything_in, kubeconfig, script
from support.kube.mock import MockServer
from support.properties import seeded

from wireloom.kube.auth.access import Access
from wireloom.kube.config.kubeconfig import KubeconfigError, Trust, parse_argocd, parse_untrusted

AUTHORITY = Authority()
PAIR = AUTHORITY.issue("alice")
DEFAULT = Trust()


def refusal(parse, *args):
    with pytest.raises(KubeconfigError) as caught:
        parse(*args)
    assert PLANTED not in everything_in(caught.value)
    return str(caught.value)


def argocd(config, trust=DEFAULT, server=SERVER):
    return parse_argocd(server, json.dumps(config).encode(), trust)


def test_inline_fields_are_accepted_and_never_shown():
    cluster = {
        "server": f"{SERVER}/prefix/",
        "certificate-authority-data": b64(AUTHORITY.pem),
        "tls-server-name": "api.test",
        "proxy-url": f"http://me:{PLANTED}@127.0.0.1:3128",
        "disable-compression": True,
    }
    access = parse_untrusted(kubeconfig(cluster, {"token": f"{PLANTED}\n", **PAIR.user}), DEFAULT)
    assert access == Access(
        f"{SERVER}/prefix",
        authority=AUTHORITY.pem,
        tls_server_name="api.test",
        proxy_url=cluster["proxy-url"],
        compression=False,
        certificate=PAIR.certificate,
        key=PAIR.key,
        token=PLANTED,
    )
    assert PLANTED not in repr(access)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_and_what_windows_writes_are_accepted(encoding):
    for text in (json.dumps(document(), indent="\t"), kubeconfig().decode().replace("\n", "\r\n")):
        assert parse_untrusted(text.encode(encoding), DEFAULT) == Access(SERVER)


def test_token_that_looks_like_a_number_stays_text():
    data = kubeconfig(user={"token": "here"}).replace(b"here", b"0123")
    assert parse_untrusted(data, DEFAULT).token == "0123"


@pytest.mark.parametrize(
    ("section", "field", "value"),
    [
        ("cluster", "server", f"http://{PLANTED}.test"),
        ("cluster", "server", f"https://me:{PLANTED}@127.0.0.1"),
        ("cluster", "server", f"ftp://{PLANTED}.test"),
        ("cluster", "server", f"https://127.0.0.1:{PLANTED}"),
        ("cluster", "server", f"https://127.0.0.1/?{PLANTED}"),
        ("cluster", "server", ""),
        ("cluster", "insecure-skip-tls-verify", True),
        ("cluster", "insecure-skip-tls-verify", PLANTED),
        ("cluster", "certificate-authority-data", f"{PLANTED}!"),
        ("cluster", "certificate-authority-data", b64(PLANTED.encode())),
        ("cluster", "tls-server-name", f"{PLANTED}/"),
        ("cluster", "proxy-url", f"socks5://me:{PLANTED}@127.0.0.1"),
        ("user", "auth-provider", {"name": "oidc", "config": {"id-token": PLANTED}}),
        ("user", "as", PLANTED),
        ("user", "as-uid", PLANTED),
        ("user", "as-groups", [PLANTED]),
        ("user", "as-user-extra", {PLANTED: [PLANTED]}),
        ("user", "token", f"{PLANTED}\r\nX: y"),
        ("user", "token", [PLANTED]),
        ("user", "client-certificate-data", b64(PLANTED.encode())),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refused_field_is_named_and_not_quoted(section, field, value):
    data = kubeconfig(**{section: {field: value}})
    assert refusal(parse_untrusted, data, DEFAULT).startswith(f"{section}.{field} ")


@pytest.mark.parametrize("section", ["cluster", "user"])
def test_unknown_field_is_refused_without_its_name(section):
    data = kubeconfig(**{section: {PLANTED: PLANTED}})
    assert refusal(parse_untrusted, data, DEFAULT).startswith(f"{section} has an unknown field")


@pytest.mark.parametrize(
    ("section", "field", "content", "beside"),
    [
        ("cluster", "certificate-authority", AUTHORITY.pem, {}),
        ("user", "client-certificate", PAIR.certificate, {"client-key-data": b64(PAIR.key)}),
        ("user", "client-key", PAIR.key, {"client-certificate-data": b64(PAIR.certificate)}),
        ("user", "tokenFile", b"abc", {}),
    ],
    ids=["authority", "certificate", "key", "token"],
)
def test_local_file_is_used_only_if_allowed(tmp_path, section, field, content, beside):
    (tmp_path / PLANTED).write_bytes(content)
    data = kubeconfig(**{section: {field: str(tmp_path / PLANTED), **beside}})
    assert refusal(parse_untrusted, data, DEFAULT).startswith(f"{section}.{field} names a local file")
    rules = (f"{SERVER} credential-file={tmp_path / PLANTED}",) if section == "user" else ()
    assert parse_untrusted(data, Trust(allow_files=True, exec_commands=rules)) != Access(SERVER)


def test_insecure_settings_can_be_allowed_and_parsing_connects_to_nothing():
    with MockServer() as mock:
        data = kubeconfig({"server": mock.url, "insecure-skip-tls-verify": True})
        assert parse_untrusted(data, Trust(allow_insecure=True)) == Access(mock.url, skip_tls_verify=True)
    assert mock.seen == []


def test_key_must_match_its_certificate_and_have_no_password():
    mismatched = {**PAIR.user, "client-key-data": b64(AUTHORITY.issue("bob").key)}
    for user in (mismatched, AUTHORITY.issue("bob", password=b"pw").user):
        assert "unencrypted key" in refusal(parse_untrusted, kubeconfig(user=user), DEFAULT)


@pytest.mark.parametrize("beside", [{}, {"token": "abc"}])
def test_exec_plugin_is_refused_and_parsing_never_runs_one(tmp_path, beside):
    command = script(tmp_path / PLANTED, f"touch {tmp_path}/ran")
    data = kubeconfig(user={"exec": {"command": command}, **beside})
    lenient = Trust(allow_insecure=True, allow_files=True)
    assert refusal(parse_untrusted, data, lenient).startswith("user.exec runs a command that is not allowed")
    parse_untrusted(data, Trust(exec_commands=(f"{SERVER} {command}",)))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "allowed"),
    [
        ({}, True),
        ({"env": [{"name": "ZONE", "value": "a"}]}, True),
        ({"env": [{"name": "ZONE", "value": "b"}]}, False),
        ({"env": [{"name": "PATH", "value": "a"}]}, False),
        ({"command": "./login"}, False),
        ({"args": ["get", "--flag"]}, False),
        ({"args": ["put", "edge"]}, False),
        ({"args": ["get"]}, False),
        ({"args": ["get", "edge", "more"]}, False),
    ],
)
def test_allowed_command_fixes_program_arguments_and_environment(change, allowed):
    data = kubeconfig(user={"exec": {"command": "login", "args": ["get", "edge"], **change}})
    trust = Trust(exec_commands=(f"{SERVER} other", f"{SERVER} ZONE=a login get *"))
    if allowed:
        plugin = parse_untrusted(data, trust).plugin
        assert (plugin.args, plugin.env, plugin.trusted) == (("get", "edge"), (("ZONE", "a"),), False)
    else:
        assert "not allowed" in refusal(parse_untrusted, data, trust)


MALFORMED = {
    "empty": ("", "contexts is empty"),
    "encoded twice": (b64(kubeconfig()), "base64-encoded twice"),
    "syntax": (f"a: b\nc: [{PLANTED}: : ]", "not valid YAML or JSON (line 2)"),
    "escape": (f'{PLANTED}: "\\UFFFFFFFF"', "not valid YAML"),
    "tag": (f"a: !!python/name:{PLANTED} ''", "YAML tag"),
    "deep JSON": ("[" * 500 + "]" * 500, "nested"),
    "deep YAML": ("a: " + "[" * 500, "nested"),
    "context": (json.dumps({**document(), "current-context": PLANTED}), "names none of the contexts"),
    "cluster": (json.dumps({**document(name=PLANTED), "clusters": []}), "names none of the clusters"),
    "user": (json.dumps({**document(name=PLANTED), "users": []}), "names none of the users"),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_malformed_document_is_explained(case):
    text, advice = MALFORMED[case]
    assert advice in refusal(parse_untrusted, text.encode(), DEFAULT)


FIELDS = st.sampled_from(
    [
        *("server", "proxy-url", "tls-server-name", "certificate-authority-data", "client-key-data", "token"),
        *("username", "password", "exec", "command", "args", "env", "name", "value", "extensions"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("a:/@[.=\0\né", max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=2),
    max_leaves=4,
)


@seeded(100)
@given(section=st.sampled_from(["cluster", "user"]), field=FIELDS, value=VALUES)
def test_any_value_gives_an_access_or_a_kubeconfig_error(section, field, value):
    with suppress(KubeconfigError):
        assert parse_untrusted(kubeconfig(**{section: {field: value}}), DEFAULT).server.startswith("https://")


def test_argocd_config_means_the_same_as_a_kubeconfig():
    tls = {"caData": b64(AUTHORITY.pem), "certData": b64(PAIR.certificate), "keyData": b64(PAIR.key)}
    config = {"bearerToken": "abc", "tlsClientConfig": {**tls, "insecure": False, "serverName": "api.test"}}
    cluster = {"certificate-authority-data": tls["caData"], "tls-server-name": "api.test"}
    assert argocd(config) == parse_untrusted(kubeconfig(cluster, {"token": "abc", **PAIR.user}), DEFAULT)


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"tlsClientConfig": {"insecure": True}}, "config.tlsClientConfig.insecure "),
        ({"tlsClientConfig": {"caData": PLANTED}}, "config.tlsClientConfig.caData "),
        ({"tlsClientConfig": {"keyData": PLANTED}}, "config.tlsClientConfig.keyData "),
        ({"tlsClientConfig": {"keyData": b64(PAIR.key)}}, "config.tlsClientConfig.certData and keyData "),
        ({"tlsClientConfig": {"caFile": PLANTED}}, "config.tlsClientConfig has an unknown field"),
        ({"execProviderConfig": {"command": PLANTED}}, "config.execProviderConfig runs a command"),
        ({"awsAuthConfig": {"clusterName": PLANTED}}, "config.awsAuthConfig runs a command"),
        ({"bearerToken": f"{PLANTED}\nx"}, "config.bearerToken "),
        ({"password": PLANTED}, "config.username is missing"),
        ({"proxyUrl": f"ftp://{PLANTED}"}, "config.proxyUrl "),
    ],
)
def test_argocd_refusal_uses_argocds_field_names(config, named):
    assert re.match(named, refusal(argocd, config))


def test_argocd_server_must_be_https():
    assert refusal(argocd, {}, DEFAULT, "http://127.0.0.1").startswith("server is plain HTTP")


def test_argocd_plugins_can_be_allowed():
    trust = Trust(
        exec_commands=(f"{SERVER} aws eks get-token --cluster-name * --role-arn *", f"{SERVER} A=b login")
    )
    aws = argocd({"awsAuthConfig": {"clusterName": "edge", "roleARN": "role"}}, trust).plugin
    assert aws.args == ("eks", "get-token", "--cluster-name", "edge", "--role-arn", "role")
    login = argocd({"execProviderConfig": {"command": "login", "env": {"A": "b"}}}, trust).plugin
    assert (login.command, login.env) == ("login", (("A", "b"),))
