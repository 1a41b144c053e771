"""The manual's rules, against kubeconfigs as the clouds' tools write them. No address is called."""

import json
import re
import shlex

import pytest
from support.kube.clouds import AKS, ARGO_CD, KUBECONFIGS, manual_rules
from support.kube.configs import PLANTED, SERVER, everything_in, kubeconfig

from wireloom.kube.config.kubeconfig import KubeconfigError, Trust, parse_argocd, parse_untrusted
from wireloom.model.errors import UsageError

RULES = manual_rules()


def test_each_rule_of_the_manual_is_tried():
    assert set(RULES) == {*KUBECONFIGS, *ARGO_CD}


@pytest.mark.parametrize("tool", KUBECONFIGS)
def test_a_tools_kubeconfig_fits_its_rule_and_only_for_that_server(tool):
    (server, variants), trust = KUBECONFIGS[tool], Trust(exec_commands=[RULES[tool]])
    for written in variants:
        plugin = parse_untrusted(kubeconfig({"server": server}, {"exec": written}), trust).plugin
        assert [plugin.command, *plugin.args] == [written["command"], *(written["args"] or ())]
        assert dict(plugin.env) == {one["name"]: one["value"] for one in written["env"] or ()}
        with pytest.raises(KubeconfigError, match=r"^cluster\.server is not one"):
            parse_untrusted(kubeconfig(user={"exec": written}), trust)


@pytest.mark.parametrize("case", ARGO_CD)
def test_an_argocd_secret_fits_its_rule(case):
    server, config, command = ARGO_CD[case]
    plugin = parse_argocd(server, json.dumps(config).encode(), Trust(exec_commands=[RULES[case]])).plugin
    assert shlex.join([plugin.command, *plugin.args]) == command
    assert dict(plugin.env) == config.get("execProviderConfig", {}).get("env", {})


def permitted(rules, *args, env=(), command="login"):
    entries = [{"name": name, "value": value} for name, value in env]
    data = kubeconfig(user={"exec": {"command": command, "args": list(args), "env": entries}})
    return parse_untrusted(data, Trust(exec_commands=rules)).plugin


@pytest.mark.parametrize(
    ("words", "given", "expected"),
    [
        ("A=*", [("A", "-@ x=y")], {"A": "-@ x=y"}),
        ("A=*", [], {}),
        ("A=* A=usual", [], {"A": "usual"}),
        ("A=* A=usual B=b", [("A", "one"), ("A", "two")], {"A": "two", "B": "b"}),
        ("A=x*", [], {"A": "x*"}),
    ],
)
def test_a_secret_gives_the_value_of_an_open_variable(words, given, expected):
    assert dict(permitted([f"{SERVER} {words} login"], env=given).env) == expected


@pytest.mark.parametrize(
    "name",
    [
        *("PATH", "HOME", "LD_PRELOAD", "PYTHONWARNINGS", "BASH_ENV", "NODE_OPTIONS", "https_proxy"),
        *("NO_PROXY", "KUBECONFIG", "AWS_CONFIG_FILE", "AWS_ENDPOINT_URL_STS", "AWS_CA_BUNDLE"),
        *("AZURE_AUTHORITY_HOST", "AZURE_FEDERATED_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS"),
    ],
)
def test_a_variable_that_steers_the_command_cannot_be_left_to_a_secret(name):
    with pytest.raises(UsageError, match=rf"^rule 1 of --allow-exec has {name}=\*, which would let"):
        Trust(exec_commands=[f"{SERVER} {name}=* login"])
    assert permitted([f"{SERVER} {name}=fixed login"]).env == ((name, "fixed"),)


@pytest.mark.parametrize(
    ("args", "env", "difference"),
    [
        (["get", "edge", PLANTED], [], "the number of arguments is 3, and the rule's is 2"),
        ([PLANTED, "edge"], [], "argument 1 is not the rule's"),
        *(
            (["get", start + PLANTED], [], "argument 2 begins like a flag, a file or a URL")
            for start in ("--", "@", "file:///", "fileb://", "http://", "HTTPS://")
        ),
        (["get", "edge"], [("ID", "x"), (PLANTED, PLANTED)], "variable 2 of its env is not in the rule"),
        (["get", "edge"], [("KEY", PLANTED)], "KEY has another value than the rule's"),
    ],
)
def test_a_refusal_says_how_the_secret_differs_from_the_nearest_rule(args, env, difference):
    rules = [
        f"{AKS} KEY=* login get *",
        f"{SERVER} login far from all of them",
        f"{SERVER} ID=* KEY=rules-own login get *",
    ]
    with pytest.raises(KubeconfigError, match=f"nearest is rule 3, but {re.escape(difference)}") as caught:
        permitted(rules, *args, env=env)
    assert not any(value in everything_in(caught.value) for value in (PLANTED, "rules-own", "edge"))


def test_a_refusal_says_if_the_program_or_also_the_server_is_unknown():
    with pytest.raises(KubeconfigError, match="no rule has its program"):
        permitted([f"{SERVER} login"], command="/usr/bin/login")
    with pytest.raises(KubeconfigError, match=r"argument 1 is not the rule's; its server is not the rule's$"):
        permitted([f"{AKS} login get"], "put")
