"""`wireloom plan`, on clusters that the plugin sets up and can then really reconcile."""

import sys

import pytest
from apps.planned import app
from support.api import CONFIG_MAP, NAMESPACE, ROOT, SECRET, WIDGET, crd, manifest

from wireloom import Kind, cli
from wireloom.fleet.registration.secret_finalizer import FINALIZER, MANAGED_BY
from wireloom.installation.webhooks import configurations
from wireloom.local import free_port

KINDS = [WIDGET, CONFIG_MAP, SECRET, NAMESPACE, Kind("v1", "Event"), *configurations.KINDS.values()]


def widget(name, size=1):
    return manifest(WIDGET, name, "default", spec={"size": size})


@pytest.fixture
def fleet(wireloom_fleet):
    return wireloom_fleet(app, members=["edge1"], crds=[crd(WIDGET)], rbac=False)


@pytest.fixture
def plan(fleet, monkeypatch, capsys):
    monkeypatch.setattr("wireloom.logs.configure", lambda *_, **__: None)  # it would outlast the test

    def plan(*flags, app=ROOT / "tests/apps/planned.py"):
        words = ["plan", str(app), f"--kubeconfig={fleet.kubeconfig()}", *flags]
        monkeypatch.setattr(sys, "argv", ["wireloom", *words])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # which Typer replaces
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, "".join(capsys.readouterr())

    return plan


def diff_of(text, title):
    [found] = [part for part in text.split("\n\n") if f"--- {title}\n" in part or f"+++ {title}\n" in part]
    return found.splitlines()


def everything(fleet):
    return [fleet.cluster(name).list(kind) for name in ("mgmt", "edge1") for kind in KINDS]


def test_writes_that_build_on_each_other_are_shown_and_nothing_is_stored(fleet, plan):
    edge = fleet.cluster("edge1")
    edge.create(widget("w", 7))
    edge.create(manifest(CONFIG_MAP, "old", "default", metadata={"labels": {"stale": "w"}}))
    marks = {"finalizers": [FINALIZER], "annotations": {MANAGED_BY: "wireloom"}}
    fleet.home.patch(manifest(SECRET, "edge1-kubeconfig", "wireloom"), {"metadata": marks})
    before = everything(fleet)

    status, text = plan()
    assert everything(fleet) == before
    assert (status, text.splitlines()[-1]) == (0, "Plan for 1 key: 4 to create, 1 to change, 1 to delete.")
    made = diff_of(text, "ConfigMap edge1/default/w")
    assert {"--- /dev/null", "+  made: 'yes'", "+  patched: 'yes'", "+  size: '7'"} <= set(made)
    changed = diff_of(text, "Widget edge1/default/w")
    assert {"+  - example.com/clean", "+  size: 7", "+    type: Ready"} <= set(changed)
    assert "+    kind: ConfigMap" in diff_of(text, "Secret edge1/default/w")
    assert "+++ /dev/null" in diff_of(text, "ConfigMap edge1/default/old")


def test_a_settled_fleet_has_no_changes_and_a_changed_secret_shows_only_that_it_changed(fleet, plan):
    created, leaving = fleet.home.create(widget("w")), fleet.home.create(widget("leaving"))
    fleet.settle()
    assert plan()[1].splitlines()[-1] == "Plan for 2 keys: no changes."

    fleet.home.patch(created, {"spec": {"size": 2}})
    fleet.home.delete(leaving)
    _, text = plan()
    secret = diff_of(text, "Secret mgmt/default/w")
    assert {"-  password: (masked)", "+  password: (masked, changed)", "   user: (masked)"} <= set(secret)
    assert "+  url: (masked, changed)" in diff_of(text, "ConfigMap mgmt/for-w/inside")
    assert "planted" not in text
    assert "cGxhbnRl" not in text
    assert "+++ /dev/null" in diff_of(text, "Widget mgmt/default/leaving")


def test_keys_that_would_fail_or_park_are_named_and_filters_leave_them_out(fleet, plan):
    fleet.home.create(widget("bad", -1))
    fleet.home.create(widget("exec"))
    fleet.home.create(widget("forward"))
    fleet.cluster("edge1").create(widget("early", 0))
    status, text = plan()
    assert status == 1
    assert "Would fail: planned mgmt/default/bad: TerminalError: the size is negative" in text
    for name in ("exec", "forward"):
        assert f"Would fail: planned mgmt/default/{name}: UsageError: a plan cannot exec or forward" in text
    assert "Would park: planned edge1/default/early: cluster edge1 does not serve Nothing" in text
    for flags in (["--cluster=edge1"], ["--key=edge1/default/early", "--controller=planned"]):
        status, text = plan(*flags)
        assert (status, text.splitlines()[-1]) == (0, "Plan for 1 key: 1 to change, 1 would park.")
    assert plan("--controller=other")[0] == 2
    assert "no cluster named 'edge9'" in plan("--cluster=edge9")[1]


def test_a_cluster_that_cannot_be_read_is_not_taken_for_unchanged(fleet, plan):
    fleet.home.create(manifest(SECRET, "broken-kubeconfig", "wireloom", stringData={"value": "nonsense"}))
    with fleet.outage("edge1"):
        status, text = plan()
    assert status == 1
    assert "Not planned: cluster edge1: " in text
    assert "broken" in "".join(line for line in text.splitlines() if line.startswith("Not planned"))
    sources = {event["source"]["component"] for event in fleet.home.list(KINDS[-1], namespace="wireloom")}
    assert all(source.startswith("test-") for source in sources), "the plan has recorded an Event"


def test_it_registers_no_handler_even_with_the_webhooks_url(fleet, plan, tmp_path, monkeypatch):
    handler = "app.validate(Kind('v1', 'ConfigMap'))(lambda ctx, request: 1 / 0)"
    (gated := tmp_path / "gated.py").write_text(f"{(ROOT / 'tests/apps/planned.py').read_text()}\n{handler}")
    monkeypatch.setenv("WIRELOOM_WEBHOOK_URL", f"https://127.0.0.1:{free_port()}")
    fleet.home.create(widget("w"))
    before = everything(fleet)
    status, text = plan(app=gated)
    assert (status, "+++ ConfigMap mgmt/default/w" in text) == (0, True)
    assert everything(fleet) == before
