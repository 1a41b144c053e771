"""The recipes of the kopf guide, and the code of outside.md and client.md, do what those pages say."""

import os
from pathlib import Path
from unittest.mock import AsyncMock, Mock

import pytest
from prometheus_client import REGISTRY
from support.api import CONFIG_MAP, SECRET, WIDGET, WIDGET_CRD
from support.deployed import events, manifest
from support.manual import blocks

from wireloom import App, Kind, Requeue
from wireloom.local import find

pytestmark = pytest.mark.system


def run_page(page):
    names = {"__name__": "operator_of_the_manual"}
    for text in blocks(page, "python"):
        exec(text, names)
    return names


def test_the_recipes_for_kopfs_habits(wireloom_fleet, monkeypatch, tmp_path, request):
    monkeypatch.setenv("PATH", str(Path(find("kubectl")).parent), prepend=os.pathsep)
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path))
    names = run_page("from-kopf.md")
    request.addfinalizer(lambda: REGISTRY.unregister(names["CLASHES"]))
    fleet = wireloom_fleet(names["app"], names["tools"], crds=[WIDGET_CRD])
    for kind in ("ResourceQuota", "LimitRange"):
        fleet.home.create(manifest(Kind("v1", kind), "limits", spec={}))
    blue = fleet.home.create(manifest(WIDGET, "blue", spec={"size": 3}))
    fleet.home.create(manifest(WIDGET, "red", spec={"size": 4}))
    fleet.assert_idempotent()

    account = fleet.home.get(Kind("v1", "ServiceAccount"), "blue", namespace="default")
    assert account["metadata"]["annotations"]["example.com/limits"] == "2"
    assert fleet.reconcile("mgmt/default/blue", controller="probe") == Requeue(after=10)
    assert not events(fleet.home, "Resized")
    assert REGISTRY.get_sample_value("widget_size_clashes_total") == 0

    [password, _] = fleet.home.list(SECRET, namespace="default")

    fleet.home.patch(blue, {"spec": {"size": 4}})
    fleet.settle()
    assert events(fleet.home, "Resized") == ["from 3 to 4"]
    assert REGISTRY.get_sample_value("widget_size_clashes_total") > 0
    assert fleet.home.get(SECRET, "blue", namespace="default") == password
    blue_labels, red_labels = (one["metadata"]["labels"] for one in fleet.home.list(WIDGET))
    assert blue_labels == red_labels
    assert blue_labels.keys() == {"example.com/fits", "example.com/colour"}


def test_the_async_operator_registers_a_widget_and_is_woken_by_a_message(wireloom_fleet):
    names = run_page("outside.md")
    fleet = wireloom_fleet(names["app"], crds=[WIDGET_CRD])
    fleet.replace(names["inventory"], session := AsyncMock())
    fleet.home.create(manifest(CONFIG_MAP, "site", data={"city": "Oslo"}))
    fleet.home.create(manifest(WIDGET, "blue", spec={"size": 3}))
    fleet.settle()
    session.put.assert_awaited_once_with(
        "/widgets/blue", json={"city": "Oslo", "size": 3}, raise_for_status=True
    )
    names["on_message"]({"cluster": "mgmt", "namespace": "default", "name": "blue"})
    fleet.settle()
    assert session.put.await_count == 2


def test_the_code_for_other_tools_runs_in_a_reconciler(wireloom_fleet):
    app, helm = App(rules=[{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["delete"]}]), Mock()

    @app.controller(WIDGET, owns=[CONFIG_MAP])
    def widget(ctx, key):
        if obj := ctx.get(WIDGET, key):
            for text in blocks("client.md", "python")[2:-2]:
                exec(text, {"ctx": ctx, "key": key, "widget": obj, "subprocess": helm})

    fleet = wireloom_fleet(app, crds=[WIDGET_CRD])
    fleet.home.create(manifest(CONFIG_MAP, "old"))
    fleet.home.create(manifest(WIDGET, "blue", spec={"size": 3}))
    fleet.settle()
    assert fleet.home.get(CONFIG_MAP, "old", namespace="default") is None
    assert fleet.home.get(CONFIG_MAP, "blue", namespace="default")["data"] == {"size": "3"}
    assert helm.run.call_args.args[0][:2] == ["helm", "--kubeconfig"]
