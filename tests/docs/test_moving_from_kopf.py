"""What an operator meets in the objects, CRDs and code that kopf has left."""

import asyncio

import pytest
from support.api import WIDGET, crd

from wireloom import App, Client, Kind, UsageError
from wireloom.inprocess.plan import make_plan
from wireloom.settings import PlanSettings


def test_a_finalizer_with_no_domain_is_taken_over_also_from_an_object_that_is_already_going(start_rig, home):
    app, cleaned = App(), []
    widget = app.controller(WIDGET, name="widget")(lambda ctx, key: None)
    widget.finalizer("widget-operator")(lambda ctx, key: cleaned.append(key.name))
    home.widget("going", finalizers=["widget-operator"])
    home.delete(WIDGET, "going")
    home.widget("new")
    assert start_rig(app).errors() == []
    assert cleaned == ["going"]
    assert [one["metadata"]["finalizers"] for one in home.list(WIDGET)] == [["widget-operator"]]


def test_a_plan_fails_for_a_status_that_is_right_but_could_never_be_written(installation, home):
    app, kind = App(), Kind("example.com/v1", "Statusless")
    home.install(crd(kind, status=False))
    home.create(kind, "old", status={"observedGeneration": 1})

    @app.controller(kind, namespaces=[home.namespace])
    def report(ctx, key):
        ctx.patch_status(ctx.get(kind, key), {"observedGeneration": 1})

    [failure] = make_plan(installation.settings(), [app], PlanSettings()).last_failures.values()
    assert 'no status subresource: add one to its CRD, or use patch(obj, {"status": ...})' in failure.error


@pytest.mark.system
def test_an_async_library_is_refused_the_api_client_before_it_sends(servers):

    from kubernetes.aio.client import CoreV1Api

    with Client(servers["mgmt"].kubeconfig) as client, pytest.raises(UsageError, match="in asyncio"):
        asyncio.run(CoreV1Api(client.api_client()).list_namespace())
