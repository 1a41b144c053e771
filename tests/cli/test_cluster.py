"""`wireloom cluster add`, `list` and `remove`."""

import base64
import json

import yaml
from support.api import SECRET
from support.installation import eventually


def add(installation, name, kubeconfig, *args, **options):
    path = installation.folder / "member.yaml"
    path.write_text(kubeconfig)
    return installation.cli("cluster", "add", name, "--from-kubeconfig", path, *args, redis="", **options)


def token_in(kubeconfig):
    return yaml.safe_load(kubeconfig)["users"][0]["user"]["token"]


def test_an_added_cluster_is_listed_until_it_is_removed(installation):
    watcher = installation.start("watcher")
    kubeconfig = installation.servers["edge1"].kubeconfig_for("admin")
    assert add(installation, "edge1", kubeconfig, "--label", "region=eu").returncode == 0
    installation.wait_ready("mgmt", "edge1")
    edge, home = eventually(lambda: (rows := installation.cli_json("cluster", "list"))[0]["ready"] and rows)
    assert (edge["name"], edge["error"], home["name"]) == ("edge1", "", "mgmt")
    assert edge["labels"] == {"region": "eu"}

    assert installation.cli("cluster", "remove", "edge1").returncode == 0
    eventually(lambda: installation["mgmt"].get(SECRET, "edge1-kubeconfig") is None)
    eventually(lambda: list(installation.store.registry.members()) == ["mgmt"])

    watcher.stop()
    (home,) = installation.cli_json("cluster", "list")
    assert not home["ready"]
    assert "no live watcher" in home["error"]


def test_adding_makes_the_namespace_and_adding_again_rotates(installation):
    edge, namespace = installation.servers["edge1"], f"{installation.namespace}-new"
    add(
        installation,
        "edge1",
        edge.kubeconfig_for("admin"),
        "-l",
        "a=1",
        "-l",
        "b=2",
        secret_namespace=namespace,
    )
    add(installation, "edge1", edge.kubeconfig_for("admin2"), "-l", "b-", secret_namespace=namespace)
    secret = installation["mgmt"].get(SECRET, "edge1-kubeconfig", namespace=namespace)
    installation["mgmt"].delete(SECRET, "edge1-kubeconfig", namespace=namespace)
    assert token_in(base64.b64decode(secret["data"]["value"])) == token_in(edge.kubeconfig_for("admin2"))
    assert secret["metadata"]["labels"] == {"a": "1"}


def test_what_would_be_refused_is_not_added(installation):
    kubeconfig = installation.servers["edge1"].kubeconfig_for("admin")
    insecure = add(installation, "edge1", kubeconfig.replace("https://", "http://"))
    assert (insecure.returncode, insecure.stderr.count("\n")) == (1, 1)
    assert "watchers would refuse it" in insecure.stderr
    assert "home cluster" in add(installation, "mgmt", kubeconfig).stderr
    assert installation["mgmt"].list(SECRET) == []


def test_a_malformed_secret_is_listed_without_its_content_and_can_be_removed(installation):
    installation["mgmt"].create(SECRET, "bad-kubeconfig", stringData={"value": "token: [hunter2"})
    installation.register("edge1")
    installation.start("watcher")
    installation.wait_ready("edge1")

    def rows_with_an_error():
        rows = installation.cli_json("cluster", "list")
        return rows[0]["error"] and rows

    bad, edge, _ = rows = eventually(rows_with_an_error)
    assert (bad["name"], bad["ready"], edge["ready"]) == ("bad", False, True)
    table = installation.cli("cluster", "list").stdout
    assert bad["error"] in table
    assert "hunter2" not in table + json.dumps(rows)

    installation.cli("cluster", "remove", "bad")
    eventually(lambda: installation["mgmt"].get(SECRET, "bad-kubeconfig") is None)


def test_remove_finds_the_secret_of_any_convention_and_never_guesses(installation):
    home, argo = installation["mgmt"], {"labels": {"argocd.argoproj.io/secret-type": "cluster"}}
    home.create(SECRET, "from-argo", metadata=argo, stringData={"name": "edge1"})
    installation.register("edge1")
    assert "several Secrets" in installation.cli("cluster", "remove", "edge1").stderr
    assert installation.cli("cluster", "remove", "mgmt").returncode == 2
    assert len(home.list(SECRET)) == 2

    installation.cli("cluster", "remove", f"{installation.namespace}/edge1-kubeconfig")
    assert installation.cli("cluster", "remove", "edge1").returncode == 0
    assert home.list(SECRET) == []
