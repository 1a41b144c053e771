"""Namespaces that are deleted, and our Roles with them, by the real controllers."""

from contextlib import closing

import pytest
from support.api import CONFIG_MAP, EXAMPLE, NAMESPACE, SECRET, WIDGET, manifest
from support.fleet import kubeconfig
from support.installation import Installation, eventually
from support.kube.collector import collecting_server
from support.rig import Rig, requests_served

from wireloom import HOME, App, Forbidden, Kind
from wireloom.fleet.registration.secret_finalizer import FINALIZER
from wireloom.installation.rbac import rbac_of
from wireloom.installation.uninstall import Uninstaller
from wireloom.kube.client import KubeClient
from wireloom.kube.config.kubeconfig import load_home
from wireloom.loading.operators import load_apps
from wireloom.reconcile.finalizers.clean_up_binding import ROLE_BINDING
from wireloom.testing.accounts import install_account

pytestmark = pytest.mark.system

ROLE = Kind(ROLE_BINDING.api_version, "Role")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with collecting_server(tmp_path_factory.mktemp("collector")) as started:
        yield started


@pytest.fixture
def site(server, servers_with_crds, redis_server, tmp_path):
    with Installation(
        {"mgmt": server, "edge1": servers_with_crds["edge1"]}, redis_server.url, tmp_path
    ) as one:
        yield one


def on_printed_roles(site, app):
    roles = rbac_of([app], site.settings(), at_home=True, installation=site.name)
    (login := site.folder / "login").write_text(install_account(site["mgmt"].server, roles))
    site.options |= {"kubeconfig": str(login), "lease_namespace": site.namespace}
    return closing(Rig(site, app))


def operator(lab, other):
    app, cleaned = App(), []
    notes = Kind("v1", "ConfigMap", namespaces=[other])

    @app.controller(WIDGET, namespaces=[lab], owns=[notes], clusters=HOME)
    def widget(ctx, key):
        if obj := ctx.get(WIDGET, key):
            ctx.apply(manifest(notes, key.name, other), owner=obj)

    widget.finalizer("example.com/clean")(lambda ctx, key: cleaned.append(key.name))
    return app, cleaned


def held_by(site, namespace):
    binding = site["mgmt"].get(ROLE_BINDING, f"{site.name}-home-clean-up", namespace=namespace)
    return binding["metadata"].get("finalizers", [])


def test_the_namespace_goes_though_our_role_went_first(site):
    home, lab, other = site["mgmt"], f"{site.name}-lab", f"{site.name}-other"
    app, cleaned = operator(lab, other)
    with on_printed_roles(site, app) as rig:
        for name in ("a", "b"):
            home.create(WIDGET, name, namespace=lab, spec={"size": 1})
        assert rig.errors() == []
        with KubeClient(load_home(site.options["kubeconfig"], None)) as ours, pytest.raises(Forbidden):
            ours.patch(WIDGET, "default", "w", {}, manager="test")

        for namespace in (other, lab):
            home.delete(NAMESPACE, namespace)
        eventually(lambda: not home.get(NAMESPACE, other) and not home.list(ROLE, namespace=lab), timeout=60)
        rig.run_until(lambda: not home.get(NAMESPACE, lab), timeout=90)
        assert set(cleaned) == {"a", "b"}


def test_a_deleted_namespace_reads_as_empty_and_holds_up_neither_the_others_nor_uninstall(site):
    home, (gone, left) = site["mgmt"], (f"{site.name}-{one}" for one in ("gone", "left"))
    app, seen, notes = App(), [], Kind("v1", "ConfigMap", namespaces=[gone, left])

    @app.controller(WIDGET, namespaces=[gone, left], reads=[notes])
    def widget(ctx, key):
        lists = (ctx.list(notes, live=live) for live in (False, True))
        seen.append([*lists, ctx.get(notes, "x", namespace=gone, live=True)])

    widget.finalizer("example.com/clean")(lambda ctx, key: None)
    with on_printed_roles(site, app) as rig:
        rig.empty_redis()
        home.delete(NAMESPACE, gone)
        eventually(lambda: not home.get(NAMESPACE, gone), timeout=60)
        home.create(WIDGET, "a", namespace=left, spec={"size": 1})
        rig.start_watcher()
        rig.run_until(lambda: seen, timeout=30)
        assert seen[0] == [[], [], None]
        errors = {state.error.partition(",")[0] for state in site.store.caches.states("mgmt")}
        assert errors == {"", f"namespace {gone} does not exist"}
    assert Uninstaller(site.settings(), [app], dry_run=False, tell=print).run() == []
    assert "finalizers" not in home.get(WIDGET, "a", namespace=left)["metadata"]


def test_the_binding_is_protected_only_while_an_object_has_our_finalizer(site):
    home, lab = site["mgmt"], f"{site.name}-lab"
    app, _ = operator(lab, lab)
    with on_printed_roles(site, app) as rig:
        assert held_by(site, lab) == []
        for name in ("a", "b"):
            home.create(WIDGET, name, namespace=lab, spec={"size": 1})
        assert rig.errors() == []
        for name, left in (("a", ["wireloom.io/widget-clean-up"]), ("b", [])):
            home.delete(WIDGET, name, namespace=lab)
            rig.run_until(lambda name=name: not home.get(WIDGET, name, namespace=lab), timeout=30)
            assert held_by(site, lab) == left

        home.create(WIDGET, "c", namespace=lab, spec={"size": 1})
        rig.run_until(lambda: held_by(site, lab), timeout=30)
    assert Uninstaller(site.settings(), [app], dry_run=False, tell=print).run() == []
    assert held_by(site, lab) == []


def test_the_namespace_of_the_kubeconfig_secrets_goes_too(site):
    home = site["mgmt"]
    with on_printed_roles(site, App()):
        home.create(SECRET, "edge1-kubeconfig", stringData={"value": kubeconfig(site["edge1"].server)})
        eventually(lambda: held_by(site, site.namespace) == ["wireloom.io/kubeconfig-secrets-clean-up"])
        assert home.get(SECRET, "edge1-kubeconfig")["metadata"]["finalizers"] == [FINALIZER]
        role = f"{site.name}-home"
        home.delete(ROLE, role)  # as the namespace controller may, before it gets to the Secrets
        home.delete(NAMESPACE, site.namespace)
        eventually(lambda: not home.get(NAMESPACE, site.namespace), "the namespace to go", timeout=90)


def test_the_example_makes_its_child_once_when_the_owner_is_deleted_in_the_foreground(site):
    home = site["mgmt"]
    with closing(Rig(site, *load_apps([str(EXAMPLE)]))) as rig:
        home.widget("w", finalizers=["example.com/slow"])
        assert rig.errors() == []
        applied = requests_served(home, ["APPLY"], ["configmaps"])
        home.client.delete(WIDGET, home.namespace, "w", propagation="Foreground")
        eventually(
            lambda: (
                not rig.errors() and home.get(WIDGET, "w")["metadata"]["finalizers"] == ["example.com/slow"]
            )
        )
        assert rig.errors() == []
        assert (home.get(CONFIG_MAP, "w"), requests_served(home, ["APPLY"], ["configmaps"])) == (
            None,
            applied,
        )
