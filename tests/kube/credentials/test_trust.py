"""Which servers a rule of --allow-exec lends its credential to. Every address here is only parsed."""

import json

import pytest
from support.kube.configs import PLANTED, Authority, b64, everything_in, kubeconfig

from wireloom.kube.config.kubeconfig import KubeconfigError, Trust, parse_argocd, parse_untrusted
from wireloom.model.errors import UsageError

PROD = "https://prod.example.com"
PROXY = "http://proxy.example.com:3128"
LOGIN = {"exec": {"command": "login"}}


def access(rules, cluster, user=LOGIN, **allowed):
    return parse_untrusted(
        kubeconfig({"server": PROD, **cluster}, user), Trust(exec_commands=rules, **allowed)
    )


def refusal(*args, **allowed):
    with pytest.raises(KubeconfigError) as caught:
        access(*args, **allowed)
    assert PLANTED not in everything_in(caught.value)
    assert "example" not in everything_in(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("rule", "server"),
    [
        (PROD, PROD),
        (PROD, f"{PROD}/"),
        (PROD, f"{PROD}:443"),
        (PROD, f" {PROD}\n"),
        (PROD, "prod.example.com"),
        (PROD, "HTTPS://Prod.Example.COM"),
        ("HTTPS://PROD.example.com:443/", PROD),
        (f"https://other.example.com {PROD}", PROD),
        (f"{PROD}.", f"{PROD}."),
        (f"{PROD}/k8s/clusters/c-1", f"{PROD}/k8s/clusters/c-1/"),
        ("https://*.example.com", PROD),
        ("https://api.*.*.example.com:6443", "https://API.0A1B.eu-west-1.example.com:6443"),
        ("https://192.0.2.1:6443", "192.0.2.1:6443"),
        ("https://[2001:db8::a]:6443", "https://[2001:DB8:0:0::A]:6443"),
    ],
)
def test_another_spelling_of_a_rules_server_matches(rule, server):
    assert access([f"{rule} login"], {"server": server}).plugin


@pytest.mark.parametrize(
    ("rule", "server"),
    [
        (PROD, f"https://{PLANTED}.test"),
        (PROD, f"{PROD}.evil.test"),
        (PROD, "https://evil.prod.example.com"),
        (PROD, "https://prod-example.com"),
        (PROD, f"{PROD}:8443"),
        (PROD, f"{PROD}."),
        (f"{PROD}.", PROD),
        (PROD, "http://prod.example.com"),
        (PROD, "http://prod.example.com:443"),
        (PROD, f"{PROD}@evil.test"),
        (PROD, f"{PROD}:443@evil.test"),
        (PROD, "https://me@prod.example.com"),
        (PROD, "https://evil.test/prod.example.com"),
        (PROD, "https://evil.test#prod.example.com"),
        (PROD, "https://evil.test\\@prod.example.com"),
        (PROD, "https://evil.test[prod.example.com]"),
        (PROD, "https://prod.example.com%2eevil.test"),
        (PROD, "https://pr\N{CYRILLIC SMALL LETTER O}d.example.com"),
        (PROD, f"{PROD}/api/v1/namespaces/mine/services/mine/proxy"),
        (f"{PROD}/c-1", PROD),
        (f"{PROD}/c-1", f"{PROD}/C-1"),
        (f"{PROD}/c-1", f"{PROD}/c-12"),
        (f"{PROD}/c-1", f"{PROD}/c-1/../c-2"),
        ("https://*.example.com", "https://example.com"),
        ("https://*.example.com", "https://a.b.example.com"),
        ("https://*.example.com", "https://evilexample.com"),
        ("https://*.example.com", "https://*.example.com"),
        ("https://*.example.com", "https://evil.test/.example.com"),
        ("https://192.0.2.1", "https://192.0.2.10"),
        ("https://[2001:db8::a]", "https://[2001:db8::a]evil.test"),
    ],
)
def test_a_look_alike_of_a_rules_server_is_refused(rule, server):
    assert refusal([f"{rule} login"], {"server": server}, allow_insecure=True).startswith("cluster.server ")


@pytest.mark.parametrize(
    ("options", "cluster", "refused"),
    [
        ("", {"certificate-authority-data": b64(Authority().pem)}, None),
        ("", {"proxy-url": PROXY}, "proxy-url"),
        ("", {"proxy-url": PROD}, "proxy-url"),
        (f"proxy-url={PROXY}", {"proxy-url": f"{PROXY.upper()}/"}, None),
        (f"proxy-url={PROXY}", {"proxy-url": f"http://me:{PLANTED}@proxy.example.com:3128"}, None),
        (f"proxy-url=http://other.test proxy-url={PROXY}", {"proxy-url": PROXY}, None),
        (f"proxy-url={PROXY}", {"proxy-url": f"{PROXY}@{PLANTED}.test"}, "proxy-url"),
        (f"proxy-url={PROXY}", {"proxy-url": "http://evil.test/@proxy.example.com:3128"}, "proxy-url"),
        (f"proxy-url={PROXY}", {"proxy-url": "http://proxy.example.com"}, "proxy-url"),
        (f"proxy-url={PROXY}", {}, "proxy-url"),
        ("", {"tls-server-name": PLANTED}, "tls-server-name"),
        ("", {"tls-server-name": "Prod.example.com"}, None),
        ("tls-server-name=api.test", {"tls-server-name": "API.test"}, None),
        ("tls-server-name=api.test", {}, None),
        ("tls-server-name=api.test", {"tls-server-name": "api.test.evil.test"}, "tls-server-name"),
        ("tls-server-name=*.kube.test", {"tls-server-name": "one.kube.test"}, None),
        ("", {"insecure-skip-tls-verify": True}, "insecure-skip-tls-verify"),
    ],
)
def test_a_secret_brings_its_ca_but_only_the_proxy_and_server_name_of_its_rule(options, cluster, refused):
    rules = [f"{PROD} {options} login"]
    if refused:
        assert refusal(rules, cluster).startswith(f"cluster.{refused} ")
    else:
        assert access(rules, cluster).plugin


def test_plain_http_needs_both_a_rule_that_names_it_and_allow_insecure():
    rules, cluster = ["http://prod.example.com:80 login"], {"server": "http://prod.example.com"}
    assert "plain HTTP" in refusal(rules, cluster)
    assert access(rules, cluster, allow_insecure=True).plugin


def test_rules_do_not_lend_each_other_their_parts():
    other = "https://other.example.com"
    rules = [f"{other} proxy-url={PROXY} ZONE=b login", f"{PROD} ZONE=a login", f"{other} admin-login"]
    assert access(rules, {}).plugin.env == (("ZONE", "a"),)
    assert access(rules, {"server": other, "proxy-url": PROXY}).plugin.env == (("ZONE", "b"),)
    assert refusal(rules, {"proxy-url": PROXY}).startswith("cluster.proxy-url ")
    assert refusal(rules, {}, {"exec": {"command": "admin-login"}}).startswith("cluster.server ")


@pytest.mark.parametrize(
    ("server", "more", "named"),
    [
        ("https://evil.test", {}, "server"),
        (PROD, {"proxyUrl": PROXY}, "config.proxyUrl"),
        (PROD, {"tlsClientConfig": {"serverName": "evil.test"}}, "config.tlsClientConfig.serverName"),
    ],
)
def test_an_argocd_secret_is_held_to_the_same_rule(server, more, named):
    trust = Trust(exec_commands=(f"{PROD} aws eks get-token --cluster-name prod",))
    config = {"awsAuthConfig": {"clusterName": "prod"}}
    assert parse_argocd(PROD, json.dumps(config).encode(), trust).plugin
    with pytest.raises(KubeconfigError, match=f"^{named} is not one that --allow-exec names"):
        parse_argocd(server, json.dumps(config | more).encode(), trust)


@pytest.mark.parametrize("field", ["tokenFile", "client-certificate", "client-key"])
def test_a_credential_file_goes_only_where_a_rule_names_it(tmp_path, field):
    pair, file = Authority().issue("alice"), tmp_path / PLANTED
    file.write_bytes(b"abc" if field == "tokenFile" else pair.certificate + pair.key)
    user = {field: str(file)} | ({"client-certificate-data": b64(pair.certificate)} if "key" in field else {})
    rules = [f"{PROD} credential-file={file}"]

    assert access(rules, {}, user, allow_files=True)
    assert refusal(rules, {}, user).startswith(f"user.{field} names a local file")
    for others in ([], [f"{PROD} login"], [f"{PROD} credential-file={tmp_path}"]):
        assert refusal(others, {}, user, allow_files=True).startswith(
            f"user.{field} names a file that is not"
        )
    for name, value in (("server", "https://evil.test"), ("proxy-url", PROXY)):
        assert refusal(rules, {name: value}, user, allow_files=True).startswith(f"cluster.{name} ")
    assert "command that is not allowed" in refusal(rules, {}, {"exec": {"command": "", "args": ["a"]}})


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ("aws eks get-token --cluster-name *", f"names no server.*'{PROD} aws eks get-token"),
        ("", "names no server"),
        ("prod.example.com login", "names no server"),
        (f"KEY={PLANTED} {PROD} login", "names no server"),
        (f"login --server {PROD}", "names no server"),
        ("* login", "names no server"),
        (PROD, "names no program"),
        (f"{PROD} *", "names no program"),
        (f"{PROD} KEY={PLANTED}", "names no program"),
        (f"{PROD} login 'unclosed", "quote it"),
        (f"https://me:{PLANTED}@prod.example.com login", "no login"),
        (f"{PROD},https://other.example.com login", "spaces between"),
        (f"{PROD}:99999 login", "not an HTTP or HTTPS address"),
        ("ftp://prod.example.com login", "not an HTTP or HTTPS address"),
        *(
            (f"https://{wild} login", "whole label")
            for wild in ("*", "*.com", "example.*", "prod-*.example.com", "192.*.2.1", "a.test:*", "a.test/*")
        ),
        (f"{PROD} proxy-url=socks5://proxy.test login", "has a proxy-url"),
        (f"{PROD} tls-server-name=* login", "has a tls-server-name"),
        (f"{PROD} credential-file=token", "absolute path"),
        (f"{PROD} credential-file=/tokens/*", "absolute path"),
        (f"{PROD} KEY=a proxy-url={PROXY} login", "out of place"),
        (f"{PROD} server-name=a login", "unknown"),
    ],
)
def test_a_rule_that_cannot_be_used_says_how_to_write_it(rule, advice):
    with pytest.raises(UsageError, match=f"^rule 2 of --allow-exec .*{advice}") as caught:
        Trust(exec_commands=(f"{PROD} login", rule))
    assert PLANTED not in str(caught.value)
