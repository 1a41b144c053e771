"""An account's permissions against the derived roles."""

import pytest
from support.api import EXAMPLE
from support.deployed import printed
from support.fleet import Fleet
from support.installation import eventually

from wireloom.model.kinds import kind_of
from wireloom.testing.accounts import install_account

NARROW = """
from wireloom import App, Kind, Write

here = ["{namespace}"]
app = App(rules=[{{"nonResourceURLs": ["/metrics"], "verbs": ["get"], "clusters": "members"}}])

@app.controller(
    Kind("example.com/v1", "Widget", namespaces=here),
    writes=[Write(Kind("v1", "ConfigMap", namespaces=here), verbs=["patch"], names=["{name}"])],
)
def narrow(ctx, key):
    pass
"""


@pytest.fixture
def account(installation):
    """Gives a cluster the roles that `wireloom rbac` prints, and returns their account's kubeconfig."""
    made = set()

    def account(cluster, *words):
        name, side = installation.name, "home" if cluster == "mgmt" else "member"
        flags = f"--installation={name}", f"--secret-namespace={name}", f"--service-account={name}/{name}"
        manifests = list(printed("rbac", *map(str, words), *flags, f"--for={side}"))
        if all(one["kind"] != "ServiceAccount" for one in manifests):
            metadata = {"name": name, "namespace": name}
            manifests.append({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
        wide = (one for one in manifests if one["kind"].startswith("Cluster"))
        made.update((cluster, kind_of(one), one["metadata"]["name"]) for one in wide)
        path = installation.folder / f"{cluster}.yaml"
        path.write_text(install_account(installation.servers[cluster], manifests))
        return path

    yield account
    for cluster, kind, name in made:
        installation[cluster].delete(kind, name)


def test_a_verb_of_another_platform_is_not_missed(installation, doctor, account, tmp_path):
    rules = [
        {"apiGroups": ["management.cattle.io"], "resources": ["projects"], "verbs": ["updatepsa"]},
        {"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["roles"], "verbs": ["bind"]},
    ]
    (app := tmp_path / "special.py").write_text(f"from wireloom import App\napp = App(rules={rules})")
    home = account("mgmt")
    eventually(lambda: "fault: 1 of" in doctor(app, kubeconfig=home)["mgmt permissions"])
    assert "bind on roles" in doctor(app, kubeconfig=home)["mgmt permissions"]


def test_the_derived_roles_pass_and_each_lack_is_named(installation, doctor, account):
    name = installation.name

    def app(config_map):
        path = installation.folder / f"{config_map}.py"
        path.write_text(NARROW.format(namespace=name, name=config_map))
        return path

    home = account("mgmt", app("first"))
    Fleet(installation).add("edge1", account("edge1", app("first")).read_text())
    eventually(lambda: not doctor(app("first"), kubeconfig=home).having("fault"), "the roles to pass")

    report = doctor(app("second"), kubeconfig=home)
    assert report.having("fault") == ["mgmt permissions", "edge1 permissions"]
    lack = f"service account {name}/{name}. get, patch on configmaps named second in namespace {name} Apply"
    assert lack in report["mgmt permissions"]
    assert lack in report["edge1 permissions"]
    assert (
        f"`wireloom rbac APP... --for=member --service-account={name}/{name}`" in report["edge1 permissions"]
    )

    wider = doctor(EXAMPLE, kubeconfig=home)["edge1 permissions"]
    assert "get, list, patch, watch on widgets.example.com " in wider
    assert "patch on widgets.example.com/status " in wider
    read_only = doctor(app("second"), "--read-only", kubeconfig=home)
    assert f". get on configmaps named second in namespace {name} Apply" in read_only["mgmt permissions"]

    # An administrator's own rights say nothing of the account's, so the report says whose it has.
    assert "ok: All" in (own := doctor(app("second"))["mgmt permissions"])
    assert "you, admin (if the roles run as another, give --service-account)" in own
    named = doctor(app("second"), service_account=f"{name}/{name}")["mgmt permissions"]
    assert f"{name}/{name} (asked as admin). get, patch on configmaps named second" in named
    assert "does not exist" in doctor(service_account=f"{name}/other")["mgmt permissions"]
    as_another = doctor(service_account=f"{name}/other", kubeconfig=home)["mgmt permissions"]
    assert as_another.startswith(f"unchecked: Those of the service account {name}/other")


def test_with_only_namespace_a_role_is_enough(installation, doctor, account):
    only = f"--only-namespace={installation.namespace}"
    home = account("mgmt", EXAMPLE, only)
    assert doctor(EXAMPLE, only, kubeconfig=home).having("fault") == []
    assert "list, watch on pods " in doctor(EXAMPLE, kubeconfig=home)["mgmt permissions"]
    # The account is where `wireloom rbac` puts it by default, so an administrator need not name it.
    assert (
        f"account {installation.name}/{installation.name} (asked" in doctor(EXAMPLE, only)["mgmt permissions"]
    )


def test_the_webhooks_rights_are_needed_only_if_it_is(installation, doctor, account, tmp_path):
    def app(optional):
        (path := tmp_path / f"optional_{optional}.py").write_text(
            "from wireloom import App, Kind\napp = App()\n"
            f"app.validate(Kind('v1', 'ConfigMap'), name='it', optional={optional})(lambda *_: None)"
        )
        return path

    home = account("mgmt", app(True))
    eventually(lambda: not doctor(app(True), kubeconfig=home).having("fault"), "the roles to pass")
    assert doctor(app(True), kubeconfig=home).texts("mgmt admission") == []
    name = f"validatingwebhookconfigurations.admissionregistration.k8s.io named {installation.name}."
    assert f"create, delete, get, patch on {name}" in doctor(app(False), kubeconfig=home)["mgmt permissions"]
    home = account("mgmt", app(False))
    eventually(lambda: not doctor(app(False), kubeconfig=home).having("fault"), "the named rights to pass")
