"""The pytest plugin, as its users meet it."""

import itertools
import subprocess
import sys
import traceback

import pytest
from support.api import CONFIG_MAP, GADGET, NAMESPACE, SECRET, WIDGET, WIDGET_CRD, Api, crd, manifest

import wireloom.testing
from wireloom import App, Forbidden, Key, Kind, Requeue, TerminalError, UsageError
from wireloom.kube.client import KubeClient
from wireloom.local import wait_until
from wireloom.testing.servers import Stamps


def widget(name, size=1):
    return manifest(WIDGET, name, "default", spec={"size": size})


@pytest.fixture
def start(wireloom_fleet):
    """A fleet whose one controller calls `body(ctx, widget)`, with the Widgets `names` at home."""

    def start(body, *names, rbac=True, **options):
        app = App()
        app.controller(WIDGET, name="it", **options)(lambda ctx, key: body(ctx, ctx.get(WIDGET, key)))
        fleet = wireloom_fleet(app, crds=[WIDGET_CRD], rbac=rbac)
        for name in names:
            fleet.home.create(widget(name))
        return fleet

    return start


def test_a_project_that_does_not_use_it_imports_nearly_nothing(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_other():\n"
        "    ours = {name for name in sys.modules if name.startswith(('wireloom', 'pydantic', 'redis'))}\n"
        "    assert ours == {'wireloom', 'wireloom.testing', 'wireloom.testing.plugin'}\n"
    )
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_every_public_name_can_be_imported():
    assert all(getattr(module, name) for module in (wireloom, wireloom.testing) for name in module.__all__)


def test_reconcile_runs_that_key_alone_and_raises_the_reconcilers_own_error(start):
    ran, mistake = [], ZeroDivisionError()

    def stumble(ctx, obj):
        ran.append(obj["metadata"]["name"])
        if ran == ["b"]:
            raise mistake

    fleet = start(stumble, "a", "b", "c", resync=100)
    with pytest.raises(ZeroDivisionError) as raised:
        fleet.reconcile(Key("mgmt", "default", "b"))
    assert raised.value is mistake
    assert traceback.extract_tb(raised.tb)[-1].name == "stumble"
    assert fleet.reconcile("mgmt/default/b") is None
    fleet.settle()
    assert (ran[:2], sorted(ran[2:])) == (["b", "b"], ["a", "c"])


def test_reconcile_has_no_timeout_that_a_breakpoint_could_run_into(start):
    fleet = start(
        lambda ctx, obj: ctx.patch_status(obj, {"observedGeneration": 1}) and None, "a", timeout=1e-6
    )
    fleet.reconcile("mgmt/default/a")
    assert fleet.home.get(WIDGET, "a", namespace="default")["status"]


def test_a_parked_key_says_why_and_runs_once_its_kind_is_served(start):
    fleet = start(lambda ctx, obj: ctx.get(GADGET, "g"), "a", reads=[GADGET])
    for action in (lambda: fleet.reconcile("mgmt/default/a"), fleet.settle):
        with pytest.raises(AssertionError, match=r"it mgmt/default/a is parked: .* does not serve Gadget"):
            action()
    fleet.home.create(crd(GADGET, scope="Cluster"))
    wait_until(lambda: fleet.home.has(GADGET), timeout=30, what="the CRD")
    fleet.settle()


def test_settle_names_each_failed_key_and_retries_it_next_time(start):
    errors = {"a": KeyError("size"), "b": TerminalError("hopeless")}

    def fail(ctx, obj):
        if error := errors.get(obj["metadata"]["name"]):
            raise error
        return Requeue(after=3600)

    fleet = start(fail, "a", "b", "c")
    with pytest.raises(AssertionError) as raised:
        fleet.settle()
    assert str(raised.value).splitlines()[1:] == [
        "  it mgmt/default/a fails: KeyError: 'size'",
        "  it mgmt/default/b fails for good: TerminalError: hopeless",
    ]
    assert raised.value.__cause__ is errors["a"]
    errors.clear()
    fleet.home.patch(widget("b"), {"spec": {"size": 2}})
    fleet.settle()


def test_settle_names_the_key_that_never_settles(start):
    fleet = start(lambda ctx, obj: Requeue(after=0), "a")
    with pytest.raises(AssertionError, match=r"not settled in 0.2 s:\n  it mgmt/default/a ran \d+ times"):
        fleet.settle(timeout=0.2)


def test_a_second_run_that_writes_is_listed_without_secret_values(start):
    counter = itertools.count()

    def restless(ctx, obj):
        ctx.patch_status(obj, {"observedGeneration": next(counter)})
        ctx.apply(manifest(SECRET, "s", "default", stringData={"a": f"planted-{next(counter)}"}), owner=obj)

    fleet = start(restless, "a", owns=[SECRET], generation_only=True)
    with pytest.raises(AssertionError, match="a second run wrote again") as raised:
        fleet.assert_idempotent()
    status, secret = str(raised.value).splitlines()[1:]
    assert 'patch status of Widget mgmt/default/a: {"status":{"observedGeneration":' in status
    assert secret == "  it mgmt/default/a: apply Secret mgmt/default/s"


@pytest.mark.parametrize("rbac", [True, False])
def test_the_operator_has_only_its_derived_roles_unless_that_is_switched_off(start, monkeypatch, rbac):
    fleet = start(lambda ctx, obj: ctx.get(WIDGET, "a", live=True) and None, "a", rbac=rbac)
    get = KubeClient.get

    def overreach(api, *args, **options):
        api.list(CONFIG_MAP)
        return get(api, *args, **options)

    fleet.settle()
    monkeypatch.setattr(KubeClient, "get", overreach)
    if rbac:
        with pytest.raises(Forbidden, match="system:serviceaccount:wireloom:"):
            fleet.reconcile("mgmt/default/a")
    else:
        fleet.reconcile("mgmt/default/a")


def test_settle_fails_for_a_kind_that_the_roles_do_not_let_it_watch(wireloom_fleet):
    app, odd = App(), crd(Kind("example.com/v1", "Goose"))  # served as gooses
    app.controller(Kind("example.com/v1", "Goose", plural="geese"), name="it")(lambda ctx, key: None)
    with pytest.raises(AssertionError, match="Goose cannot be watched in cluster mgmt"):
        wireloom_fleet(app, crds=[odd]).settle()


@pytest.mark.parametrize("turn", ["first", "second"])
def test_a_test_finds_nothing_of_the_one_before(wireloom_fleet, monkeypatch, turn):
    monkeypatch.setenv("WIRELOOM_CONTEXT", "the-developers-own")
    home = wireloom_fleet(crds=[WIDGET_CRD]).home
    assert (home.list(WIDGET), home.get(NAMESPACE, "left"), home.has(GADGET)) == ([], None, False)
    assert "left" not in home.get(NAMESPACE, "default")["metadata"]["labels"]

    home.create(manifest(NAMESPACE, "left"))
    home.create(manifest(WIDGET, "w", "left", metadata={"finalizers": ["example.com/x"]}, spec={"size": 1}))
    home.patch(manifest(NAMESPACE, "default"), {"metadata": {"labels": {"left": "over"}}})
    home.create(crd(GADGET))
    wait_until(lambda: home.has(GADGET), timeout=30, what="the CRD")


def test_a_kinds_stamp_changes_with_its_own_objects_and_no_others(_wireloom_servers):  # noqa: PT019
    """A stamp that missed a change would let `settle` run keys on a cache that is behind."""
    pod = {"containers": [{"name": "main", "image": "none"}], "restartPolicy": "Never"}
    template = {"metadata": {"labels": {"a": "b"}}, "spec": pod | {"restartPolicy": "Always"}}
    kinds = {
        WIDGET: {"spec": {"size": 1}},
        CONFIG_MAP: {},
        SECRET: {},
        NAMESPACE: {},
        Kind("v1", "Node"): {},
        Kind("v1", "Pod"): {"spec": pod},
        Kind("v1", "Service"): {"spec": {"ports": [{"port": 80}]}},
        Kind("apps/v1", "Deployment"): {
            "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": template}
        },
        Kind("batch/v1", "Job"): {"spec": {"template": {"spec": pod}}},
        Kind("discovery.k8s.io/v1", "EndpointSlice"): {"addressType": "IPv4"},
        Kind("networking.k8s.io/v1", "NetworkPolicy"): {},
    }
    [borrowed] = _wireloom_servers.borrow(1)
    api = Api(borrowed.server)

    def changed_by(call, *args, **options):
        before = Stamps(borrowed.server)
        call(*args, **options)
        after, resources = Stamps(borrowed.server), {kind: api.client.resource(kind) for kind in kinds}
        return [kind for kind, resource in resources.items() if before(resource) != after(resource)]

    try:
        borrowed.crds.serve_only({WIDGET_CRD["metadata"]["name"]: WIDGET_CRD})
        for kind, parts in kinds.items():
            assert changed_by(api.create, kind, "one", **parts) == [kind]
            assert changed_by(api.patch, kind, "one", {"metadata": {"labels": {"c": "d"}}}) == [kind]
            assert changed_by(api.delete, kind, "one") == [kind]
        assert Stamps(borrowed.server)(api.client.resource(Kind("v1", "Endpoints"))) is None
    finally:
        api.client.close()
        _wireloom_servers.give_back([borrowed])


def test_mistakes_say_what_to_do(wireloom_fleet, start):
    fleet = start(lambda ctx, obj: None)
    mistakes = {
        "call it with its settings": lambda: wireloom_fleet(lambda settings: App()),
        "missing.yaml, which cannot be read": lambda: wireloom_fleet(crds=["missing.yaml"]),
        "holds no CustomResourceDefinition": lambda: wireloom_fleet(crds=[widget("a")]),
        "takes a list or a dict": lambda: wireloom_fleet(members="edge1"),
        "is the home cluster": lambda: fleet.register("mgmt"),
        "no cluster 'edge9', only mgmt": lambda: fleet.cluster("edge9"),
        "no cluster named 'edge9'": lambda: fleet.reconcile("edge9/default/a"),
        "the apps have it": lambda: fleet.reconcile("mgmt/default/a", controller="other"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(UsageError, match=message):
            mistake()
