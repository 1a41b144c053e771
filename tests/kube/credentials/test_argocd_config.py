"""The `config` of an Argo CD cluster Secret means what it does to Argo CD."""

import json

import pytest
from support.kube.configs import PLANTED, SERVER, Authority, b64, everything_in

from wireloom.kube.auth.access import Access
from wireloom.kube.config.kubeconfig import KubeconfigError, Trust, parse_argocd

AWS = "aws eks get-token --cluster-name *"
TRUST = Trust(
    exec_commands=[f"{SERVER} {one}" for one in (AWS, f"{AWS} --role-arn * --profile *", "A=* login")]
)
PAIR = Authority().issue("alice")
EVERY_LOGIN = {
    "awsAuthConfig": {"clusterName": "edge"},
    "execProviderConfig": {"command": "login"},
    "bearerToken": "abc",
    "username": "me",
    "password": "pw",
}


def access(config):
    return parse_argocd(SERVER, json.dumps(config).encode(), TRUST)


@pytest.mark.parametrize(
    ("nulls", "expected"),
    [(0, ("aws", "", "")), (1, ("login", "", "")), (2, (None, "abc", "")), (3, (None, "", "me"))],
)
def test_aws_outranks_exec_which_outranks_a_token_and_a_password(nulls, expected):
    found = access(EVERY_LOGIN | dict.fromkeys(list(EVERY_LOGIN)[:nulls]))
    assert (found.plugin and found.plugin.command, found.token, found.username) == expected


def test_a_certificate_takes_the_place_of_a_command():
    tls = {"certData": b64(PAIR.certificate), "keyData": b64(PAIR.key)}
    assert access(EVERY_LOGIN | {"tlsClientConfig": tls}) == Access(
        SERVER, certificate=PAIR.certificate, key=PAIR.key
    )


def test_names_may_be_in_any_case_except_those_of_variables():
    aws = access({"AWSAuthConfig": {"clustername": "edge", "roleArn": "role", "Profile": "fleet"}}).plugin
    assert aws.args[3:] == ("edge", "--role-arn", "role", "--profile", "fleet")
    found = access(
        {"ExecProviderConfig": {"Command": "login", "ENV": {"A": "b"}}, "DisableCompression": True}
    )
    assert (found.plugin.env, found.compression) == ((("A", "b"),), False)
    assert access({"bearertoken": "abc", "TLSClientConfig": {"servername": "api.test"}}) == Access(
        SERVER, token="abc", tls_server_name="api.test"
    )


def test_unknown_fields_are_ignored_beside_credentials():
    aws = {"clusterName": "edge", "region": "north"}
    config = {"awsAuthConfig": aws, "tlsClientConfig": {"caFile": "/ca"}, "tokenFile": "/token"}
    assert access(config) == access({"awsAuthConfig": {"clusterName": "edge"}})


@pytest.mark.parametrize("config", [b"", b"null", b"{}", b'{"tlsClientConfig": {"Insecure": false}}'])
def test_no_config_means_no_credentials(config):
    assert parse_argocd(f"{SERVER}//", config, TRUST) == Access(SERVER)


@pytest.mark.parametrize(
    ("config", "start"),
    [
        ({"bearer_token": PLANTED}, "config has an unknown field"),
        ({"awsAuthConfig": {}, "bearerToken": PLANTED}, "config.awsAuthConfig.clusterName is missing"),
        ({"execProviderConfig": {}, "bearerToken": PLANTED}, "config.execProviderConfig runs a command"),
        (
            {"awsauthconfig": {"clusterName": "edge", "rolearn": PLANTED}},
            "config.awsAuthConfig runs a command",
        ),
        ({"bearerToken": PLANTED, "TLSCLIENTCONFIG": {"INSECURE": True}}, "config.tlsClientConfig.insecure "),
        (
            {"execProviderConfig": {"command": "login", "env": {"a": PLANTED}}},
            "config.execProviderConfig runs",
        ),
        (
            {
                "execProviderConfig": {
                    "command": "login",
                    "provideClusterInfo": True,
                    "config": {"a": PLANTED},
                }
            },
            "config.execProviderConfig.config may not",
        ),
    ],
)
def test_a_refusal_names_the_field(config, start):
    with pytest.raises(KubeconfigError, match=f"^{start}") as caught:
        access(config)
    assert PLANTED not in everything_in(caught.value)
