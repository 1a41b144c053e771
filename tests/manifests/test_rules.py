"""`App(rules=)`: what it refuses, and what a real API server then allows."""

import base64
import json
import pickle
import re

import pytest
import yaml
from deploy.helm import Helm
from kubernetes import client, config
from support.api import CONFIG_MAP, SECRET, WIDGET, WIDGET_CRD, manifest
from support.deployed import printed
from support.installation import eventually

from wireloom import HOME, App, Forbidden, Kind, UsageError
from wireloom.installation.rbac import rbac_of
from wireloom.loading.operators import Operator
from wireloom.loading.outlines import Outline, Program, pickled
from wireloom.settings import FleetSettings

RBAC = "rbac.authorization.k8s.io"
ROLE, BINDING = Kind(f"{RBAC}/v1", "Role"), Kind(f"{RBAC}/v1", "RoleBinding")
UPDATE = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["update"]}
METRICS = {"nonResourceURLs": ["/metrics"], "verbs": ["get"]}
NO_CACHES = FleetSettings(shared_cache=["pods:off"])


def without(key):
    return {other: value for other, value in UPDATE.items() if other != key}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("update", "a rule is a dict"),
        (without("verbs"), "it has no verbs"),
        (without("apiGroups"), "it has no apiGroups"),
        (without("verbs") | {"verb": ["update"]}, "unknown key 'verb': write 'verbs'"),
        (UPDATE | {"resource_names": ["a"]}, "write 'resourceNames'"),
        (UPDATE | {"verbs": "update"}, "verbs takes a list: write ['update']"),
        (UPDATE | {"verbs": ["updaet"]}, "'updaet' is not a verb: write 'update'"),
        (UPDATE | {"verbs": ["apply"]}, "'apply' is not a verb: choose from get"),
        (UPDATE | {"apiGroups": ["example.com"], "verbs": ["lsit"]}, "write 'list'"),
        (UPDATE | {"apiGroups": ["apps/v1"]}, "a group with no version"),
        (UPDATE | {"apiGroups": ["v1"]}, "a group with no version"),
        (UPDATE | {"resources": ["ConfigMap"]}, "a plural in lower case"),
        (UPDATE | {"resourceNames": []}, "resourceNames is empty"),
        (UPDATE | {"resourceNames": [""]}, "leave resourceNames out"),
        (UPDATE | {"namespaces": []}, "namespaces is empty"),
        (UPDATE | {"namespaces": ["Dev"]}, "'Dev' is not a namespace name"),
        (UPDATE | {"clusters": "edge1"}, 'clusters is "home" or "members"'),
        (METRICS | {"namespaces": ["dev"]}, "nonResourceURLs cannot go with namespaces"),
    ],
)
def test_a_bad_rule_is_refused_with_its_place_and_cause(rule, message):
    with pytest.raises(UsageError, match=r"^rules\[1\] of the App") as refusal:
        App(rules=[UPDATE, rule])
    assert message in str(refusal.value)


def test_one_rule_is_not_taken_for_a_list():
    with pytest.raises(UsageError, match="takes a list of dicts"):
        App(rules=UPDATE)


def rules_by_namespace(manifests):
    return [
        (one["metadata"].get("namespace", ""), rule) for one in manifests for rule in one.get("rules", ())
    ]


@pytest.mark.parametrize("outlined", [False, True])
def test_a_rule_is_granted_just_where_it_says(outlined):
    custom = {
        "apiGroups": ["example.com"],
        "resources": ["pools"],
        "resourceNames": ["a"],
        "verbs": ["borrow"],
    }
    at_home, in_members = UPDATE | {"resources": ["pods"]}, UPDATE | {"resources": ["pods/resize"]}
    limited = [at_home | {"clusters": HOME}, in_members | {"clusters": "members", "namespaces": ["a", "b"]}]
    app = App(rules=[METRICS, custom, *limited])
    if outlined:
        app = pickle.loads(pickled(Outline(Operator("op", app), {}, app, Program.of([]))))

    def added(**side):
        usual = rules_by_namespace(rbac_of([], NO_CACHES, **side))
        return [one for one in rules_by_namespace(rbac_of([app], NO_CACHES, **side)) if one not in usual]

    assert added(at_home=True) == [("", at_home), ("", METRICS), ("", custom)]
    assert added(at_home=False) == [("", METRICS), ("", custom), ("a", in_members), ("b", in_members)]


def role_maker(*rules):
    app = App(rules=rules)

    @app.controller(WIDGET, owns=[ROLE, BINDING])
    def widget(ctx, key):
        if obj := ctx.get(WIDGET, key):
            needs = [{"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["delete"]}]
            ctx.apply(manifest(ROLE, key.name, key.namespace, rules=needs), owner=obj)
            link = {
                "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": key.name},
                "subjects": [{"kind": "ServiceAccount", "name": "workload", "namespace": key.namespace}],
            }
            ctx.apply(manifest(BINDING, key.name, key.namespace, **link), owner=obj)

    return app


@pytest.mark.system
def test_the_rules_that_the_403s_name_let_an_operator_make_a_role_for_its_workload(wireloom_fleet):
    escalate, bind = (
        {"apiGroups": [RBAC], "resources": ["roles"], "verbs": [v]} for v in ("escalate", "bind")
    )
    app = role_maker(escalate | {"namespaces": ["half", "whole"]}, bind | {"namespaces": ["whole"]})
    fleet = wireloom_fleet(app, crds=[WIDGET_CRD])
    for namespace in "default", "half", "whole":
        fleet.home.create(manifest(WIDGET, "blue", namespace, spec={"size": 1}))
    for namespace, missing in ("default", escalate), ("half", bind):
        with pytest.raises(Forbidden, match=re.escape(f"App(rules=), or else {json.dumps(missing)}")):
            fleet.reconcile(f"mgmt/{namespace}/blue")
    fleet.reconcile("mgmt/whole/blue")
    assert fleet.home.get(BINDING, "blue", namespace="whole")["roleRef"]["name"] == "blue"


@pytest.fixture
def updater(installation, tmp_path):
    rules = [UPDATE | {"namespaces": [installation.namespace]}, METRICS]
    (path := tmp_path / "updater.py").write_text(f"import wireloom\napp = wireloom.App(rules={rules})")
    return path


@pytest.mark.system
def test_a_members_account_may_update_with_the_official_client(installation, home, edge, updater):
    admin, account = edge.server.kubeconfig, f"--service-account={installation.namespace}/ours"
    done = installation.cli(
        "cluster", "add", "edge1", updater, f"--from-kubeconfig={admin}", "--create-account", account
    )
    assert done.returncode == 0, done.stderr
    login = yaml.safe_load(base64.b64decode(home.get(SECRET, "edge1-kubeconfig")["data"]["value"]))
    here, elsewhere = (edge.create(CONFIG_MAP, edge.namespace, namespace=one) for one in (None, "default"))

    def update(obj):
        name, namespace = obj["metadata"]["name"], obj["metadata"]["namespace"]
        try:
            return core.replace_namespaced_config_map(name, namespace, obj | {"data": {"a": "b"}}).data
        except client.ApiException as error:
            return error.status

    with config.new_client_from_config_dict(login) as api:
        core = client.CoreV1Api(api)
        eventually(lambda: update(here) == {"a": "b"})
        assert update(elsewhere) == 403


@pytest.mark.servers
def test_the_chart_binds_the_rules_that_rbac_prints(installation, updater, tmp_path):
    values = {"app": {"names": ["updater:app"], "rbac": yaml.safe_dump_all(printed("rbac", updater))}}
    granted = rules_by_namespace(Helm(tmp_path).render(values))
    assert (installation.namespace, UPDATE) in granted
    assert ("", METRICS) in granted
    assert ("", UPDATE) not in granted
