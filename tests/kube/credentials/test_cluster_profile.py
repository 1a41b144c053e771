"""A ClusterProfile and the provider file give what cluster-inventory-api's `pkg/access` would build."""

import json

import pytest
from support.kube.configs import PLANTED, SERVER, everything_in

from wireloom import UsageError
from wireloom.kube.config.cluster_profile import NoProvider, load_providers, parse_cluster_profile
from wireloom.kube.config.kubeconfig import KubeconfigError, Trust

ARGS = "clusterprofiles.multicluster.x-k8s.io/exec/additional-args"
ENVS = "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs"
CONFIG = "client.authentication.k8s.io/exec"


def provider(name="cloud", policies=None, **exec_config):
    plain = {"apiVersion": "client.authentication.k8s.io/v1", "command": name, "args": None, "env": None}
    return {"name": name, "execConfig": plain | exec_config, **(policies or {})}


def offer(name="cloud", extensions=None, **cluster):
    listed = [{"name": key, "extension": value} for key, value in (extensions or {}).items()]
    return {"name": name, "cluster": {"server": SERVER, "extensions": listed, **cluster}}


@pytest.fixture
def parse(tmp_path):
    def parse(status, *providers, rules=(f"{SERVER} cloud",), **allowed):
        (file := tmp_path / "providers.json").write_text(json.dumps({"providers": providers or [provider()]}))
        status = status if isinstance(status, dict) else {"accessProviders": status}
        trust = Trust(exec_commands=rules, **allowed)
        return parse_cluster_profile({"status": status}, load_providers(str(file)), trust)

    return parse


def test_the_files_order_chooses_the_provider(parse):
    offers = [offer("other"), offer("second"), offer("cloud")]
    assert parse(offers, provider("unoffered"), provider(), provider("second")).plugin.command == "cloud"


def test_the_older_list_is_read_and_the_newer_one_wins(parse):
    old = [offer(server="https://old.example.com")]
    rules = [f"{SERVER} https://old.example.com cloud"]
    assert parse({"credentialProviders": old}, rules=rules).server == "https://old.example.com"
    assert parse({"credentialProviders": old, "accessProviders": [offer()]}, rules=rules).server == SERVER


@pytest.mark.parametrize(
    ("status", "cause"), [({}, "is empty"), ([offer(PLANTED)], r"none of the provider file's \(cloud\)")]
)
def test_a_profile_with_no_provider_of_ours_is_told_apart(parse, status, cause):
    with pytest.raises(NoProvider, match=cause) as refusal:
        parse(status)
    assert PLANTED not in everything_in(refusal.value)


@pytest.mark.parametrize(
    ("args_policy", "env_policy", "args", "env"),
    [
        (None, None, "", "A=file"),
        ("Ignore", "Ignore", "", "A=file"),
        ("Append", "AppendIfNotExists", "--region eu", "A=file B=profile"),
        ("Append", "Replace", "--region eu", "A=profile B=profile"),
    ],
)
def test_a_profile_adds_what_the_policies_let_it(parse, args_policy, env_policy, args, env):
    policies = {"profileSourcedCLIArgsPolicy": args_policy, "profileSourcedEnvVarsPolicy": env_policy}
    ours = provider(policies=policies, args=["token"], env=[{"name": "A", "value": "file"}])
    offered = [offer(extensions={ARGS: ["--region", "eu"], ENVS: {"A": "profile", "B": "profile"}})]
    plugin = parse(offered, ours, rules=[f"{SERVER} {env} cloud token {args}"]).plugin
    assert plugin.args == ("token", *args.split())
    assert sorted(map("=".join, plugin.env)) == env.split()


def test_only_a_plugin_that_asks_is_given_the_profiles_configuration(parse):
    offered = [offer(extensions={CONFIG: {"clusterName": "edge1"}})]
    assert parse(offered).plugin.cluster_config == b""
    assert (
        parse(offered, provider(provideClusterInfo=True)).plugin.cluster_config == b'{"clusterName":"edge1"}'
    )


@pytest.mark.parametrize(
    ("offered", "field"),
    [
        (offer(server=f"https://{PLANTED}.example.com"), "cluster.server"),
        (offer(**{"proxy-url": f"http://{PLANTED}.example.com"}), "cluster.proxy-url"),
        (offer(**{"tls-server-name": PLANTED}), "cluster.tls-server-name"),
        (offer(**{"insecure-skip-tls-verify": True}), "cluster.insecure-skip-tls-verify"),
        (offer(**{"certificate-authority": f"/etc/{PLANTED}"}), "cluster.certificate-authority"),
        (offer(extensions={ARGS: [f"--endpoint={PLANTED}"]}), "execConfig"),
        (offer(extensions={ENVS: {"LD_PRELOAD": PLANTED}}), "execConfig"),
        (offer(extensions={ARGS: PLANTED}), "must be a list"),
        (offer(extensions={ENVS: {"A": [PLANTED]}}), "must be text"),
    ],
)
def test_a_profile_is_trusted_no_more_than_a_secret(parse, offered, field):
    policies = {"profileSourcedCLIArgsPolicy": "Append", "profileSourcedEnvVarsPolicy": "Replace"}
    with pytest.raises(KubeconfigError, match=field) as refusal:
        parse([offered], provider(policies=policies))
    assert PLANTED not in everything_in(refusal.value)


def test_the_provider_file_alone_lends_nothing(parse):
    with pytest.raises(KubeconfigError, match="--allow-exec"):
        parse([offer()], rules=[])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(tmp_path, encoding):
    text = json.dumps({"providers": [provider()]}, indent=2).replace("\n", "\r\n")
    (file := tmp_path / "providers.json").write_bytes(text.encode(encoding))
    assert [one.name for one in load_providers(str(file))] == ["cloud"]


@pytest.mark.parametrize(
    ("providers", "cause"),
    [
        (None, "cannot be read: No such file"),
        ([], "providers is missing or empty"),
        ([provider(command="")], "execConfig.command is missing"),
        ([provider() | {"name": ""}], "name is missing"),
        ([provider(args="token")], "args must be a list"),
        ([provider(arguments=["token"])], "execConfig.arguments is unknown"),
        ([provider(policies={"profileSourcedCLIArgsPolicy": "Replace"})], "must be one of Ignore, Append"),
        ([provider(policies={"argsPolicy": "Append"})], "argsPolicy is unknown"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, providers, cause):
    file = tmp_path / "providers.json"
    if providers is not None:
        file.write_text(json.dumps({"providers": providers}))
    with pytest.raises(UsageError, match=f"--clusterprofile-provider-file {file}.*{cause}"):
        load_providers(str(file))
