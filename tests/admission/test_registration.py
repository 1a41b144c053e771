"""The webhook configurations: where they are, how they follow, and how they go."""

import json

from admission.harness import APP, is_listening, post, review_of
from support.api import SECRET, WIDGET, manifest
from support.installation import eventually

from wireloom.installation.webhooks.configurations import KINDS, OWNER

SELECTIVE = """
import os
from wireloom import HOME, App, Denied, Kind
app, WIDGET = App(), Kind("example.com/v1", "Widget", namespaces=[os.environ["TEST_NAMESPACE"] + "-work"])

@app.validate(WIDGET, clusters="tier=gold")
def gold(ctx, request):
    raise Denied("not in gold")

@app.validate(WIDGET, clusters="edge1")
def by_name(ctx, request): ...

@app.validate(Kind("example.com/v1", "Wigdet"), clusters=HOME)
def misspelt(ctx, request): ...
"""


def names(guarded, cluster, phase="validate"):
    found = guarded.configuration(cluster, phase)
    return found and [one["name"].removesuffix(".wireloom.io") for one in found["webhooks"]]


def problems(guarded):
    return [one.problems for one in guarded.store.webhook_replicas.alive()][:1] or [{}]


def test_configurations_follow_the_code_that_all_replicas_have_and_the_clusters_labels(guarded):
    (selective := guarded.folder / "selective.py").write_text(SELECTIVE)
    _, older = guarded.start("watcher", APP), guarded.start("webhook", APP)
    guarded.wait_guarded("mgmt", "edge1")

    newer = guarded.start("webhook", str(selective), webhook_bind_address="127.0.0.1:0")
    guarded.wait_replicas(2)
    guarded["mgmt"].patch(SECRET, "edge1-kubeconfig", {"metadata": {"labels": {"tier": "gold"}}})
    eventually(lambda: guarded.store.registry.members()["edge1"].labels)
    eventually(lambda: guarded.store.webhook_replicas.alive()[0].registered == ["edge1", "mgmt"])
    assert "gold.widget" not in names(guarded, "edge1"), "the older replica would let its requests pass"
    assert older.output().count("handlers registered") == 4, "an apply of the same is no change"

    older.stop()
    assert [one.pid for one in guarded.store.webhook_replicas.alive()] == [newer.pid]
    eventually(
        lambda: names(guarded, "mgmt") == ["misspelt.wigdet"] and names(guarded, "edge1") == ["gold.widget"]
    )
    assert not names(guarded, "mgmt", "mutate")
    eventually(lambda: "it does not serve Wigdet (example.com/v1)" in problems(guarded)[0].get("mgmt", ""))
    eventually(lambda: "handler by_name has its name in clusters=" in problems(guarded)[0].get("edge1", ""))

    guarded["mgmt"].patch(SECRET, "edge1-kubeconfig", {"metadata": {"labels": None}})
    eventually(lambda: not names(guarded, "edge1"))


def test_nothing_is_registered_without_the_url_with_read_only_or_outside_only_cluster(guarded):
    refused = guarded.cli("webhook", APP, webhook_url="")
    assert (refused.returncode, "give --webhook-url" in refused.stderr) == (2, True)

    for options, cause in (
        ({"webhook_url": ""}, "without --webhook-url"),
        ({"read_only": 1}, "with --read-only"),
    ):
        role = guarded.start("run", APP, installation=f"{guarded.name}-{len(guarded.processes)}", **options)
        eventually(lambda: "cluster ready" in role.output())  # noqa: B023
        assert f"no handler is registered or served {cause}" in role.output()
        assert not is_listening(guarded.port)
        role.kill()
    assert not [
        one for one in guarded["mgmt"].list(KINDS["validate"]) if guarded.name in one["metadata"]["name"]
    ]

    guarded.start("run", APP, only_cluster="edge1", take_over=1)
    guarded.wait_guarded("edge1")
    assert not names(guarded, "mgmt")


def test_a_cluster_that_only_cluster_has_left_behind_is_reported(guarded):
    marks = {"annotations": {OWNER: f"/{guarded.namespace}"}}
    guarded["edge1"].create(KINDS["mutate"], f"{guarded.name}.wireloom.io", metadata=marks)
    guarded.start("run", APP, only_cluster="mgmt")
    eventually(lambda: "--only-cluster leaves it out" in problems(guarded)[0].get("edge1", ""))
    assert "edge1" not in guarded.store.webhook_replicas.alive()[0].registered, "so no authority is retired"


def test_another_installations_configuration_is_neither_replaced_nor_removed(guarded):
    theirs = {
        "name": "theirs.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": "https://127.0.0.1:1/never-called"},
    }
    marks = {"annotations": {OWNER: f"another/{guarded.namespace}"}}
    guarded["edge1"].create(
        KINDS["validate"], f"{guarded.name}.wireloom.io", metadata=marks, webhooks=[theirs]
    )
    role = guarded.start("run", APP)
    eventually(lambda: "is another installation's" in problems(guarded)[0].get("edge1", ""))
    role.stop()

    assert guarded.cli("uninstall").returncode == 0
    assert names(guarded, "edge1") == ["theirs.example.com"]


def test_an_administrator_uninstalls_what_an_account_with_only_roles_has_registered(guarded):
    marks = {"annotations": {OWNER: f"/{guarded.namespace}"}}  # It could not read kube-system.
    guarded["edge1"].create(KINDS["mutate"], f"{guarded.name}.wireloom.io", metadata=marks)
    assert "Removed the MutatingWebhookConfiguration" in guarded.cli("uninstall", APP).stdout


def test_cluster_remove_and_uninstall_take_the_configurations_away(guarded):
    role = guarded.start("run", APP, removal_grace=60)
    guarded.wait_guarded("mgmt", "edge1")
    url = guarded.url("edge1")

    removed = guarded.cli("cluster", "remove", "edge1")
    assert f"Deleted the ValidatingWebhookConfiguration {guarded.name}.wireloom.io in edge1" in removed.stdout
    assert (names(guarded, "edge1"), names(guarded, "edge1", "mutate")) == (None, None)
    eventually(lambda: guarded.unique("mgmt", "free").ok, "a lookup not to wait for the removed cluster", 5)

    def answer_to_its_token():
        review = review_of(manifest(WIDGET, "w", guarded.work, spec={"size": 49}))
        return json.loads(post(url, review)[1])["response"]["status"]["message"]

    eventually(lambda: "this cluster is no longer in the fleet" in answer_to_its_token(), timeout=5)

    role.stop()
    assert "Would remove the MutatingWebhookConfiguration" in guarded.cli("uninstall", "--dry-run").stdout
    assert names(guarded, "mgmt", "mutate")
    assert guarded.cli("uninstall").returncode == 0
    assert (names(guarded, "mgmt"), names(guarded, "mgmt", "mutate")) == (None, None)
    assert guarded["mgmt"].get(SECRET, f"{guarded.name}-webhook") is None


def test_a_port_in_use_or_a_handler_for_our_own_namespace_stops_the_start(guarded, redis_server):
    taken = guarded.cli("run", APP, webhook_bind_address=f"127.0.0.1:{redis_server.port}")
    assert "cannot serve the webhook at 127.0.0.1" in taken.stderr
    own = guarded.cli("run", APP, lease_namespace=guarded.work)
    assert f"is not asked about namespace {guarded.work}, which must work without it" in own.stderr
    assert (taken.returncode, own.returncode) == (1, 2)
