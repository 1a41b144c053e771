"""Installations that have only what `wireloom rbac` printed."""

import subprocess

import pytest
import yaml
from support.api import CONFIG_MAP, NAMESPACE, ROOT, Api
from support.fleet import kubeconfig, unnamed_fleet
from support.installation import Installation, eventually

from wireloom import HOME, App, Condition, Kind, Write
from wireloom.installation.rbac import rbac_of
from wireloom.loading.operators import load_apps
from wireloom.local import LocalFleet, find
from wireloom.manifests.crds import crds_of
from wireloom.model.builtin_kinds import plural_of
from wireloom.model.events import EVENT
from wireloom.settings import FleetSettings

pytestmark = pytest.mark.servers

RACKS = str(ROOT / "tests/apps/typed_racks.py")
RACK = Kind("racks.wireloom.test/v1", "Rack")
REVIEW = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}}
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}


def kubectl(server, *args, given=None):
    command = [find("kubectl"), "--kubeconfig", server.kubeconfig, *args]
    return subprocess.check_output(command, input=given, text=True, timeout=60)


@pytest.fixture(scope="module")
def audit_log(tmp_path_factory):
    return tmp_path_factory.mktemp("audit") / "requests.log"


@pytest.fixture(scope="module")
def strict_servers(audit_log):
    """They check who may set owner references, as OpenShift does, and log what service accounts ask."""
    (policy := audit_log.with_name("policy.yaml")).write_text(yaml.safe_dump(AUDIT_POLICY))
    flags = [
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        f"--audit-policy-file={policy}",
        f"--audit-log-path={audit_log}",
    ]
    audit_log.touch()  # so that both append to it
    with LocalFleet(["mgmt", "edge1"], flags) as fleet:
        yield fleet


@pytest.fixture(scope="module")
def api(strict_servers):
    api = Api(strict_servers["mgmt"])
    for namespace in ("lab", "shared"):
        api.create(NAMESPACE, namespace)
    yield api
    api.clean()


def test_an_installation_lives_its_whole_life_on_the_printed_roles(
    strict_servers, audit_log, redis_server, tmp_path
):
    with Installation(strict_servers, redis_server.url, tmp_path) as site, unnamed_fleet(site) as fleet:
        app, logins = (RACKS, "--namespace", site.namespace, "--note", "from a flag"), {}
        for cluster, side in (("mgmt", "home"), ("edge1", "member")):
            server = strict_servers[cluster]
            site[cluster].install(*crds_of(load_apps([RACKS])))
            kubectl(server, "apply", "-f-", given=site.cli("rbac", *app, "--for", side).stdout)
            token = kubectl(server, "-nwireloom", "create", "token", site.name)
            logins[cluster] = kubeconfig(server, token=token.strip())
        (home_config := tmp_path / "home.yaml").write_text(logins["mgmt"])
        site.start("run", *app, kubeconfig=home_config)

        fleet.add("edge1", logins["edge1"])
        fleet.add("broken", "not a kubeconfig")
        site.wait_ready("mgmt", "edge1")
        for api in (site["mgmt"], site["edge1"]):
            api.create(RACK, "a", spec={"size": 1})
            eventually(lambda api=api: Condition.of(api.get(RACK, "a"), "Ready").status)
            assert api.get(RACK, "a")["status"]["note"] == "from a flag"
            assert api.get(CONFIG_MAP, "a")
            assert "Mounted" in [event["reason"] for event in api.list(EVENT)]
            api.delete(RACK, "a")
            eventually(lambda api=api: not api.get(RACK, "a") and not api.get(CONFIG_MAP, "a"))
        eventually(lambda: fleet.called("edge1") == "edge1")
        assert fleet.member("edge1").identity
        fleet.event("broken-kubeconfig", "UnusableKubeconfig")
        assert fleet.metadata("edge1")["finalizers"]
        fleet.remove("edge1")
        assert fleet.names() == {"mgmt"}

    requests = audit_log.read_text().splitlines()
    for side in ("home", "member"):
        assert any(f"{site.name}-{side}" in line for line in requests)  # as the reason for allowing one
    assert [line for line in requests if '"code":403' in line] == []


def operator():
    app = App()
    app.controller(
        Kind("example.com/v1", "Widget"),
        name="central",
        clusters=HOME,
        namespaces=["lab"],
        reads=[Kind("example.com/v1", "Mouse", plural="mice", namespaces=["lab"])],
        owns=[Kind("networking.k8s.io/v1", "NetworkPolicy", namespaces=["lab"])],
        writes=[
            Write(Kind("v1", "Secret", namespaces=["lab"]), verbs=["create", "patch"], names=["ours"]),
            Write(Kind("v1", "Pod", namespaces=["lab"]), verbs=[], subresources=["exec", "log"]),
            Write(Kind("v1", "Node"), verbs=["patch"]),
        ],
    )(lambda ctx, key: None)
    return app


# Each is VERB RESOURCE[.GROUP][/SUBRESOURCE] NAMESPACE[/NAME], with "-" for all namespaces or none.
BOTH = [
    "watch mice.example.com lab",
    "delete networkpolicies.networking.k8s.io lab/any",
    *("get secrets lab/ours", "patch secrets lab/ours", "create secrets lab"),
    *("get pods/exec lab/any", "create pods/exec lab/any", "get pods/log lab/any"),
    *("patch nodes -/any", "patch events lab/any", "create events default"),
    *("get namespaces -/kube-system", "watch services -", "list pods shared"),
]
ONLY_HOME = [
    *("watch widgets.example.com lab", "patch widgets.example.com/status lab/any"),
    "update widgets.example.com/finalizers lab/any",
    *("watch secrets wireloom", "patch secrets wireloom/any", "list clusters.cluster.x-k8s.io wireloom"),
]
ONLY_MEMBER = ["patch configmaps default/clustername", "create configmaps default"]
NEITHER = [
    *("list widgets.example.com -", "create widgets.example.com lab", "delete widgets.example.com lab/any"),
    *("patch mice.example.com lab/any", "get secrets lab/theirs", "list secrets lab", "list secrets -"),
    *("delete secrets lab/ours", "delete pods lab/any", "get pods/portforward lab/any", "list pods -"),
    *("create pods/exec shared/any", "create events shared", "delete nodes -/any", "list namespaces -"),
    "get configmaps default/other",
]


@pytest.mark.parametrize(("at_home", "expected"), [(True, BOTH + ONLY_HOME), (False, BOTH + ONLY_MEMBER)])
def test_only_what_is_declared_is_allowed(api, at_home, expected):
    name = f"rbac-{at_home}".lower()
    settings = FleetSettings(shared_cache=["pods:namespaces=shared", "namespaces:off"])
    for manifest in rbac_of([operator()], settings, at_home=at_home, installation=name):
        api.client.apply(manifest, manager="test")

    def is_allowed(request):
        verb, what, where = request.split()
        (resource, _, subresource), (namespace, _, object_name) = what.partition("/"), where.partition("/")
        resource, _, group = resource.partition(".")
        attributes = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
        spec = {
            "user": f"system:serviceaccount:wireloom:{name}",
            "resourceAttributes": attributes | {"namespace": namespace.strip("-"), "name": object_name},
        }
        return api.client.create(REVIEW | {"spec": spec}, manager="test")["status"]["allowed"]

    eventually(lambda: all(map(is_allowed, expected)))  # the authoriser has a cache of its own
    assert list(filter(is_allowed, BOTH + ONLY_HOME + ONLY_MEMBER + NEITHER)) == expected


@pytest.mark.parametrize(("at_home", "resource"), [(True, "secrets"), (False, "configmaps")])
def test_what_is_switched_off_is_not_granted(at_home, resource):
    def may_patch(**options):
        roles = rbac_of([], FleetSettings(**options), at_home=at_home)
        rules = [rule for role in roles for rule in role.get("rules", ())]
        return any(rule["resources"] == [resource] and "patch" in rule["verbs"] for rule in rules)

    assert may_patch()
    assert not may_patch(secret_finalizer=False, clustername_configmap=False)


def test_the_plural_of_every_built_in_kind_is_guessed_right(api):
    rows = [line.split() for line in kubectl(api.server, "api-resources", "--no-headers").splitlines()]
    assert len(rows) > 50
    assert [plural_of(Kind(row[-3], row[-1])) for row in rows] == [row[0] for row in rows]
