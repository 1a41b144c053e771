"""Admission handlers under the pytest plugin."""

import subprocess
import sys
from contextlib import closing

import pytest
from support.api import CONFIG_MAP, POD, WIDGET, WIDGET_CRD, manifest

from wireloom import ApiError, App, Client, Denied, Forbidden, UsageError
from wireloom.testing import plugin


def widget(name, size=1):
    return manifest(WIDGET, name, "default", spec={"size": size})


def refuse(ctx, request):
    raise Denied("not here")


@pytest.fixture
def servers(_wireloom_servers):
    return _wireloom_servers


@pytest.fixture
def fixture(servers, request, tmp_path_factory):
    """The generator behind `wireloom_fleet`, so that a test can see its teardown."""
    with closing(plugin.wireloom_fleet.__wrapped__(servers, request, tmp_path_factory)) as generator:
        yield generator


def test_a_member_calls_the_handlers_that_select_it_as_soon_as_it_is_registered(wireloom_fleet):
    app = App()
    app.validate(WIDGET, clusters="tier=strict")(refuse)
    fleet = wireloom_fleet(app, members={"edge": {"tier": "strict"}}, crds=[WIDGET_CRD])
    with pytest.raises(Forbidden, match="not here"):
        fleet.cluster("edge").create(widget("a"))
    fleet.home.create(widget("a"))
    fleet.register("edge").create(widget("a"))
    with pytest.raises(Forbidden, match="not here"):
        fleet.register("edge", labels={"tier": "strict"}).create(widget("b"))


@pytest.mark.parametrize(("webhooks", "called"), [(True, "ab"), (None, "a"), (False, "")])
def test_optional_handlers_are_served_only_on_request(wireloom_fleet, webhooks, called):
    app = App()
    app.mutate(CONFIG_MAP, name="a")(lambda ctx, request: request.warn("a"))
    app.validate(CONFIG_MAP, name="b", optional=True)(lambda ctx, request: request.warn("b"))
    fleet = wireloom_fleet(app, webhooks=webhooks, crds=[WIDGET_CRD])
    fleet.home.create(manifest(CONFIG_MAP, "one", "default"))
    assert fleet.warnings == list(called)


def test_a_lookup_sees_what_was_just_written_and_a_cluster_that_is_down_is_answered_for(wireloom_fleet):
    app = App()
    by_size = app.index(WIDGET)(lambda obj: str(obj["spec"]["size"]))

    @app.validate(WIDGET, operations=["CREATE"])
    def unique(ctx, request):
        for key in ctx.lookup(by_size, str(request.object["spec"]["size"])):
            raise Denied(f"taken by {key}")

    fleet = wireloom_fleet(app, members=["edge"], crds=[WIDGET_CRD])
    fleet.cluster("edge").create(widget("remote", 1))
    with fleet.outage("edge"), pytest.raises(Forbidden, match="taken by edge/default/remote"):
        fleet.home.create(widget("other", 1))
    fleet._engine.stop_watcher()  # as if it lagged
    fleet.home.create(widget("local", 2))
    with pytest.raises(Forbidden, match="taken by mgmt/default/local"):
        fleet.cluster("edge").create(widget("other", 2))


def test_a_reconcilers_write_meets_a_handler_whose_dependency_is_replaced(wireloom_fleet):
    app = App()

    @app.dependency
    def owner():
        return "the real one"

    @app.mutate(CONFIG_MAP)
    def sign(ctx, request):
        return request.object | {"data": {"owner": ctx.use(owner)}}

    @app.controller(WIDGET, owns=[CONFIG_MAP])
    def make(ctx, key):
        ctx.apply(manifest(CONFIG_MAP, key.name, key.namespace))

    fleet = wireloom_fleet(app, crds=[WIDGET_CRD])
    fleet.replace(owner, "a stand-in")
    fleet.home.create(widget("a"))
    fleet.settle()
    assert fleet.home.get(CONFIG_MAP, "a", namespace="default")["data"] == {"owner": "a stand-in"}


def test_an_undeclared_read_fails_as_in_production_and_the_writer_is_told_why(wireloom_fleet):
    app = App()
    app.validate(WIDGET)(lambda ctx, request: ctx.list(POD))
    with pytest.raises(ApiError, match=r"gave no verdict: .*Pod.*reads="):
        wireloom_fleet(app, crds=[WIDGET_CRD]).home.create(widget("a"))


def test_a_failure_that_the_policy_ignores_is_reported_once(wireloom_fleet):
    app = App()
    app.validate(WIDGET, name="frail", failure_policy="Ignore")(lambda ctx, request: 1 / 0)
    fleet = wireloom_fleet(app, crds=[WIDGET_CRD])
    fleet.home.create(widget("a"))
    with pytest.raises(AssertionError, match=r"CREATE Widget mgmt/default/a: .*frail.*ZeroDivisionError"):
        fleet.settle()
    fleet.settle()
    fleet.home.create(widget("b"))
    fleet.settle(check=False)
    fleet.settle()


def test_it_is_reported_after_a_test_that_never_settles(fixture):
    app = App()
    app.validate(WIDGET, failure_policy="Ignore")(lambda ctx, request: 1 / 0)
    next(fixture)(app, crds=[WIDGET_CRD]).home.create(widget("a"))
    with pytest.raises(AssertionError, match="has hidden a failure"):
        next(fixture)


def test_a_server_that_is_lent_again_calls_no_earlier_handler(fixture, servers):
    app = App()
    app.validate(CONFIG_MAP)(refuse)
    kubeconfig = next(fixture)(app, crds=[WIDGET_CRD]).kubeconfig()
    with Client(kubeconfig) as client:
        with pytest.raises(Forbidden):
            client.create(manifest(CONFIG_MAP, "one", "default"))
        fixture.close()
        servers.give_back(lent := servers.borrow(1))
        assert lent[0].server.kubeconfig == kubeconfig
        client.create(manifest(CONFIG_MAP, "one", "default"))


def test_what_the_webhook_would_not_start_with_is_refused(wireloom_fleet):
    app = App()
    app.validate(WIDGET, namespaces=["wireloom"])(refuse)
    with pytest.raises(UsageError, match="not asked about namespace wireloom"):
        wireloom_fleet(app, crds=[WIDGET_CRD])
    with pytest.raises(UsageError, match="webhooks= takes"):
        wireloom_fleet(app, webhooks=["refuse"])


def test_the_webhook_is_not_imported_for_a_fleet_with_no_handler():
    code = "import sys, wireloom.testing.fleet; assert 'wireloom.webhook' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
