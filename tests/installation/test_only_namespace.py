"""`--only-namespace`."""

import base64

import pytest
import yaml
from support.api import CONFIG_MAP, EXAMPLE, GADGET, NAMESPACE, POD, SECRET, WIDGET, manifest
from support.installation import eventually
from support.rig import widget_operator

from wireloom import App, Forbidden, Kind, Resource, UsageError, Views, WireloomError
from wireloom.installation.guard import InstallationGuard
from wireloom.installation.lease_lock import LeaseLock
from wireloom.installation.rbac import rbac_of
from wireloom.installation.startup import open_installation
from wireloom.installation.uninstall import Uninstaller
from wireloom.kube.client import KubeClient
from wireloom.kube.config.kubeconfig import Trust, parse_untrusted
from wireloom.settings import FleetSettings
from wireloom.testing.accounts import install_account

NODE = Kind("v1", "Node")
CLUSTER_ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole")
CLEAN = "example.com/clean"


@pytest.fixture
def dev(installation):
    """The namespace to work in. The installation has no other flag that names one."""
    del installation.options["secret_namespace"]
    return installation.namespace


@pytest.fixture
def prod(home):
    return home.create(NAMESPACE, f"{home.namespace}-prod")["metadata"]["name"]


def finalizers(api, name, namespace=None):
    return api.get(WIDGET, name, namespace=namespace)["metadata"].get("finalizers", [])


@pytest.mark.system
def test_the_printed_role_is_enough_for_the_readmes_operator(installation, home, dev, prod, tmp_path):
    flag = f"--only-namespace={dev}"
    roles = list(yaml.safe_load_all(installation.cli("rbac", EXAMPLE, flag).stdout))
    assert [(one["kind"], one["metadata"]["namespace"]) for one in roles] == [
        ("Role", dev),
        ("RoleBinding", dev),
    ]
    account = manifest(Kind("v1", "ServiceAccount"), installation.name, dev)
    (login := tmp_path / "login").write_text(install_account(home.server, [account, *roles]))
    installation.options["kubeconfig"] = login
    home.widget("blue", 3)
    home.create(WIDGET, "red", namespace=prod, spec={"size": 1})

    plan = installation.cli("plan", EXAMPLE, flag)
    assert plan.stdout.endswith("Plan for 1 key: 1 to create, 1 to change.\n"), plan.stderr
    run = installation.start("run", EXAMPLE, flag)
    eventually(lambda: home.get(WIDGET, "blue").get("status"))
    assert home.get(CONFIG_MAP, "blue")["data"] == {"size": "3"}
    installation.wait_ready("mgmt")
    rows = installation.cli_json("status")
    assert [row["reason"] for row in rows if row["type"] == "hold"] == ["only-namespace"]
    assert [row for row in rows if row.get("error")] == []
    assert f"leaves out all but {dev}" in installation.cli("why", f"mgmt/{prod}/red").stderr
    wider = installation.cli("worker", EXAMPLE)
    assert f"on this Redis with --only-namespace {dev}, and this process has no" in wider.stderr
    assert installation.cli("pause", "--all").returncode == 0
    run.stop()

    assert [line for line in run.output().splitlines() if '"level":"info"' not in line.replace(" ", "")] == []
    assert installation.cli("uninstall", flag).returncode == 0
    assert home.list(Kind("coordination.k8s.io/v1", "Lease")) == []


@pytest.mark.system
def test_a_members_account_is_narrowed_to_a_role_that_is_enough(installation, home, edge, dev, start_rig):
    app, seen = widget_operator(lambda ctx, obj: ctx.name, lambda ctx, obj: None)
    role, ours = f"{installation.name}-member", {"labels": {"wireloom.io/member-account": "true"}}
    edge.create(CLUSTER_ROLE, role, metadata=ours)  # as an earlier `cluster add` without the flag has left it
    source = f"--from-kubeconfig={edge.server.kubeconfig}"
    done = installation.cli(
        "cluster", "add", "edge1", EXAMPLE, source, "--create-account", only_namespace=dev
    )
    assert done.returncode == 0, done.stderr
    assert edge.get(CLUSTER_ROLE, role) is None
    login = base64.b64decode(home.get(SECRET, "edge1-kubeconfig")["data"]["value"])
    with KubeClient(parse_untrusted(login, Trust())) as account, pytest.raises(Forbidden):
        account.list(WIDGET)

    edge.widget("blue")
    rig = start_rig(app, only_namespace=dev)
    installation.wait_ready("edge1")
    assert (rig.errors(), seen) == ([], ["edge1"])
    assert finalizers(edge, "blue") == [CLEAN]


def test_what_lies_outside_parks_the_run_and_never_looks_absent(home, dev, prod, start_rig):
    app = App()
    by_name = app.index(CONFIG_MAP)(lambda obj: obj["metadata"]["name"])
    parked = {
        "get": lambda ctx: ctx.get(CONFIG_MAP, "there", namespace=prod),
        "get-live": lambda ctx: ctx.get(CONFIG_MAP, "there", namespace=prod, live=True),
        "list": lambda ctx: ctx.list(CONFIG_MAP, namespace=prod),
        "list-all": lambda ctx: ctx.list(CONFIG_MAP),
        "lookup": lambda ctx: ctx.lookup(by_name, "there", partial=True),
        "view": lambda ctx: Views(ctx).service("mgmt", prod),
        "view-node": lambda ctx: Views(ctx).node("mgmt", "n"),
        "create": lambda ctx: ctx.create(manifest(CONFIG_MAP, "new", prod)),
        "delete": lambda ctx: ctx.delete(there),
        "cluster-scoped": lambda ctx: ctx.create(manifest(GADGET, dev, dev)),
    }
    answered = {
        "own": lambda ctx: [one["metadata"]["name"] for one in ctx.list(CONFIG_MAP, namespace=dev)],
        "narrowed": lambda ctx: len(ctx.list(Kind("v1", "ConfigMap", namespaces=[dev]))),
        "namespace": lambda ctx: ctx.get(NAMESPACE, prod)["metadata"]["name"],
        "undeclared": lambda ctx: ctx.get(POD, "p", namespace=prod),
    }
    results = {}

    @app.controller(WIDGET, owns=[CONFIG_MAP], reads=[NAMESPACE], writes=[GADGET])
    def widget(ctx, key):
        try:
            results[key.name] = (parked | answered)[key.name](ctx)
        except Exception as error:
            results[key.name] = type(error)

    home.create(CONFIG_MAP, "here")
    there = home.create(CONFIG_MAP, "there", namespace=prod)
    home.create(WIDGET, "outside", namespace=prod, spec={"size": 1})
    for name in parked | answered:
        home.widget(name)
    outcomes = start_rig(app, only_namespace=dev).settle()

    assert results == {"own": ["here"], "narrowed": 1, "namespace": prod, "undeclared": UsageError}
    reasons = {one.item.key.name: one.last_failure.error for one in outcomes if one.last_failure}
    assert {name for name in reasons if "--only-namespace leaves out" in reasons[name]} == parked.keys()
    assert (home.list(CONFIG_MAP, namespace=prod), home.get(GADGET, dev)) == ([there], None)


def test_nothing_that_a_wider_run_has_left_outside_is_cleaned_up(installation, home, dev, prod, start_rig):
    def copy(ctx, obj):
        ctx.apply(manifest(CONFIG_MAP, f"{dev}-{obj['metadata']['name']}", prod), owner=obj)

    cleaned = []
    app, _ = widget_operator(
        copy, lambda ctx, obj: cleaned.append(obj["metadata"]["name"]), owns=[CONFIG_MAP]
    )
    for name, namespace in ("parent", dev), ("doomed", prod):
        home.create(WIDGET, name, namespace=namespace, spec={"size": 1})
    wide = start_rig(app, secret_namespace=dev)
    assert wide.errors() == []
    wide.close()
    with installation.store.connection.commands() as redis:  # This saves waiting for the old scope to expire.
        redis.hset(f"{installation.name}:v1:meta", "scope_ends", 0)
    home.delete(WIDGET, "parent")
    home.delete(WIDGET, "doomed", namespace=prod)

    limited = start_rig(app, only_namespace=dev)
    with_child = f"it has the child ConfigMap mgmt/{prod}/{dev}-parent, which --only-namespace leaves out"
    assert (set(limited.errors()), cleaned) == ({with_child}, ["parent"])
    assert len(home.list(CONFIG_MAP, namespace=prod)) == 2
    assert finalizers(home, "parent")
    assert finalizers(home, "doomed", prod) == [CLEAN]


@pytest.fixture
def lead(installation):
    """Takes an app's Leases as a process would, and frees them at the end."""
    guards = []

    def lead(app, **options):
        settings = installation.settings(**options)
        store, registry = open_installation(settings, [app])
        guards.append(InstallationGuard("worker", settings, store, registry))
        guards[-1].obtain()
        return guards[-1]

    yield lead
    for guard in guards:
        guard.give_up()


def test_uninstall_leaves_the_finalizers_outside_and_the_lease_that_records_them(
    installation, home, dev, prod, lead
):
    app, _ = widget_operator(lambda ctx, obj: None, lambda ctx, obj: None)
    for namespace in dev, prod:
        home.create(WIDGET, "w", namespace=namespace, metadata={"finalizers": [CLEAN]}, spec={"size": 1})
    lead(app, secret_namespace=dev).give_up()
    settings, told = installation.settings(only_namespace=dev), []
    assert Uninstaller(settings, [], dry_run=False, tell=told.append).run() == []
    assert (finalizers(home, "w"), finalizers(home, "w", prod)) == ([], [CLEAN])
    assert len(LeaseLock(home.client, settings).read()) == 1
    assert "outside --only-namespace" in told[-1]


def test_it_does_not_start_beside_an_installation_that_has_every_namespace(installation, dev, lead):
    app = App()
    app.controller(WIDGET, name=dev)(lambda ctx, key: None)
    lead(app, installation=f"{dev}-wide")
    with pytest.raises(WireloomError, match=f"is run by installation {dev}-wide .* may work in {dev} too"):
        lead(app, only_namespace=dev)
    lead(app, only_namespace=dev, lease_namespace=dev)


class Pool(Resource, api_version="example.com/v1", scope="Cluster"):
    pass


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        (NODE, "cluster-scoped"),
        (Pool, "cluster-scoped"),
        (Kind("v1", "Pod", namespaces=["lab"]), "declared for lab"),
    ],
)
def test_a_controller_with_no_object_there_is_refused(kind, cause):
    app = App()
    app.controller(kind, name="far")(lambda ctx, key: None)
    with pytest.raises(UsageError, match=f"leaves controller far no object, since .* is {cause}"):
        rbac_of([app], FleetSettings(only_namespace=["dev"]), at_home=True)


def test_outside_the_namespaces_the_roles_only_read_what_is_declared_to_be_there():
    app = App(rules=[{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["update"]}])
    elsewhere, partly = Kind("v1", "Secret", namespaces=["lab"]), Kind("v1", "Pod", namespaces=["a", "prod"])
    app.controller(WIDGET, name="w", owns=[elsewhere, partly], reads=[NODE], writes=[NODE])(
        lambda ctx, key: None
    )
    manifests = rbac_of([app], FleetSettings(only_namespace=["b", "a"]), at_home=True)
    granted = {
        (one["metadata"].get("namespace", ""), *rule["resources"], verb)
        for one in manifests
        for rule in one.get("rules", ())
        for verb in rule["verbs"]
    }
    assert {one for one in granted if one[0] not in ("a", "b")} == {
        (*place, verb) for place in [("", "nodes"), ("lab", "secrets")] for verb in ("get", "list", "watch")
    }
    assert {("a", "configmaps", "update"), ("b", "configmaps", "update"), ("a", "pods", "delete")} <= granted
    assert {place for place, resource, _ in granted if resource in ("leases", "secrets")} == {"b", "lab"}


def test_it_changes_only_defaults(monkeypatch):
    monkeypatch.setenv("WIRELOOM_ONLY_NAMESPACE", "b,a")
    assert (FleetSettings().secret_namespace, FleetSettings().clustername_configmap) == (("b",), False)
    monkeypatch.setenv("WIRELOOM_SECRET_NAMESPACE", "wireloom")
    given = FleetSettings(clustername_configmap=True)
    assert (given.secret_namespace, given.clustername_configmap) == (("wireloom",), True)
