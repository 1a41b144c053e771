"""`wireloom uninstall`."""

import pytest
from support.api import CONFIG_MAP, SECRET, WIDGET
from support.fleet import kubeconfig
from support.rig import writes_served
from support.stamps import STAMPING, leases, stamps, wait_stamped

from wireloom import App, Kind
from wireloom.fleet.registration.secret_finalizer import FINALIZER, MANAGED_BY
from wireloom.installation.guard import InstallationGuard
from wireloom.installation.startup import open_installation
from wireloom.installation.uninstall import Uninstaller
from wireloom.local import free_port

THEIRS = "example.org/theirs"


def finalizers(api, kind, name):
    return api.get(kind, name)["metadata"].get("finalizers", [])


def app_with_finalizer(installation, kind=WIDGET, **options):
    app = App()
    controller = app.controller(kind, name="kept", namespaces=[installation.namespace], **options)(
        lambda ctx, key: None
    )
    controller.finalizer("example.com/kept")(lambda ctx, key: None)
    return app


def test_uninstall_takes_off_only_what_is_ours_and_can_be_run_again(installation, home):
    def uninstall(*args):
        return installation.cli("uninstall", *args, redis="")

    edge1, edge2 = installation["edge1"], installation["edge2"]
    for cluster in ("edge1", "edge2"):
        installation.register(cluster)
    home.widget("owner", annotations={"child-in": "edge1"}, finalizers=[THEIRS])
    edge1.widget("leaving")
    edge2.widget("far")
    run = installation.start("run", STAMPING, concurrency=1, pool="threads")
    wait_stamped(edge1, "old", "owner", "leaving")
    wait_stamped(edge2, "old", "far")
    assert len(finalizers(home, WIDGET, "owner")) == 3

    refused = uninstall(STAMPING)
    assert (refused.returncode, refused.stdout, "still running" in refused.stderr) == (1, "", True)
    run.stop()
    edge1.delete(WIDGET, "leaving")

    before = writes_served(home)
    listed = uninstall(STAMPING, "--dry-run")
    assert f"Would remove example.com/stamp from Widget edge2/{installation.namespace}/far" in listed.stdout
    assert (listed.returncode, writes_served(home), len(leases(installation))) == (0, before, 2)

    def point_edge2_at(port):
        home.patch(SECRET, "edge2-kubeconfig", {"stringData": {"value": kubeconfig(edge2.server, port=port)}})

    point_edge2_at(free_port())
    partly = uninstall(STAMPING)
    assert (partly.returncode, "cluster edge2" in partly.stderr, "edge1" in partly.stderr) == (1, True, False)
    owner = home.get(WIDGET, "owner")["metadata"]
    assert (owner["finalizers"], owner["annotations"]) == ([THEIRS], {"child-in": "edge1"})
    assert (edge1.get(WIDGET, "leaving"), bool(edge1.get(CONFIG_MAP, "owner"))) == (None, True)
    assert [finalizers(home, SECRET, f"edge{n}-kubeconfig") for n in (1, 2)] == [[], [FINALIZER]]

    point_edge2_at(None)
    done = uninstall()  # with no APP, since the Leases know the finalizers
    assert (done.returncode, "Looked for finalizers in edge1, " in done.stderr) == (0, True)
    assert (finalizers(edge2, WIDGET, "far"), finalizers(home, SECRET, "edge2-kubeconfig")) == ([], [])
    assert leases(installation) == {}
    assert "nothing to remove" in uninstall(STAMPING).stdout
    assert not [line for line in stamps(installation) if line.startswith("clean")]


def test_what_another_installation_uses_stays(installation, home):
    app = app_with_finalizer(installation)
    successor = installation.settings(installation=f"{installation.name}-next")
    InstallationGuard("worker", successor, *open_installation(successor, [app])).obtain()
    home.widget("w", finalizers=["example.com/kept"])
    marks = {"finalizers": [FINALIZER], "annotations": {MANAGED_BY: successor.installation}}
    home.create(SECRET, "edge1-kubeconfig", metadata=marks)

    told = []
    assert Uninstaller(installation.settings(), [app], dry_run=False, tell=told.append).run() == []

    assert [line.partition(" with ")[0] for line in told] == [
        f"Left the finalizers of controller kept to installation {successor.installation}"
    ]
    assert finalizers(home, WIDGET, "w") == ["example.com/kept"]
    assert (finalizers(home, SECRET, "edge1-kubeconfig"), len(leases(installation))) == ([FINALIZER], 1)


@pytest.mark.parametrize(
    ("options", "scope"),
    [
        ({"clusters": "site=a"}, {}),
        ({"kind": Kind(WIDGET.api_version, WIDGET.kind, fields="metadata.name=ours")}, {}),
        ({}, {"only_cluster": "edge1"}),
    ],
    ids=["clusters", "fields", "only-cluster"],
)
def test_the_same_finalizer_stays_where_this_installation_did_not_work(installation, home, options, scope):
    app, edge = app_with_finalizer(installation, **options), installation["edge1"]
    settings = installation.settings(**scope)
    guard = InstallationGuard("worker", settings, *open_installation(settings, [app]))
    guard.obtain()
    guard.give_up()
    installation.register("edge1", labels={"site": "a"})
    edge.widget("ours", finalizers=["example.com/kept"])
    home.widget("theirs", finalizers=["example.com/kept"])

    assert Uninstaller(installation.settings(), [app], dry_run=False, tell=print).run() == []

    assert (finalizers(edge, WIDGET, "ours"), finalizers(home, WIDGET, "theirs")) == (
        [],
        ["example.com/kept"],
    )


def test_deleting_the_secret_of_a_lost_cluster_lets_uninstall_finish(installation, home):
    app = app_with_finalizer(installation)
    marks = {"finalizers": [FINALIZER], "annotations": {MANAGED_BY: installation.name}}
    home.create(SECRET, "lost-kubeconfig", metadata=marks, stringData={"value": "not a kubeconfig"})

    def failures():
        return Uninstaller(installation.settings(), [app], dry_run=False, tell=print).run()

    assert [one.partition(":")[0] for one in failures()] == ["cluster lost"]
    home.delete(SECRET, "lost-kubeconfig")
    assert (failures(), home.get(SECRET, "lost-kubeconfig")) == ([], None)
