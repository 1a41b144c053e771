"""Names, marks and shared-cache rules."""

import base64
import re
import subprocess
import sys

import pytest

from wireloom.fleet.registration.secret_finalizer import FINALIZER, MANAGED_BY, patch_for
from wireloom.fleet.secret_formats import cluster_name
from wireloom.fleet.shared_caches import always_on
from wireloom.model.errors import UsageError
from wireloom.settings import CLUSTER_NAME, Settings

CAPI = "cluster.x-k8s.io/cluster-name"
OURS = {MANAGED_BY: "wireloom"}
GOING = {"deletionTimestamp": "2020-01-01T00:00:00Z"}


def secret(name="a-kubeconfig", **metadata):
    return {"metadata": {"namespace": "ns", "name": name, "uid": "u", "resourceVersion": "7", **metadata}}


def argo(name):
    labelled = secret("cluster-1", labels={"argocd.argoproj.io/secret-type": "cluster"})
    return labelled | {"data": {"name": base64.b64encode(name.encode()).decode()}}


@pytest.mark.parametrize(
    ("given", "options", "name"),
    [
        (secret("edge1-kubeconfig"), {}, "edge1"),
        (secret("a-kubeconfig-kubeconfig"), {}, "a-kubeconfig"),
        (secret("kubeconfig-old"), {}, None),
        (secret("kubeconfig"), {}, None),
        (secret("edge1-user-kubeconfig"), {}, None),
        (secret("edge1-user-kubeconfig", labels={CAPI: "edge1"}), {}, None),
        (secret("end-user-kubeconfig", labels={CAPI: "end-user"}), {}, "end-user"),
        (secret("edge1-ca", labels={CAPI: "edge1"}), {}, None),
        (secret("edge1-kubeconfig"), {"qualify_names": True}, "ns.edge1"),
        (secret("edge1", labels={"mine": "true"}), {"kubeconfig_label": "mine"}, "edge1"),
        (secret("edge1", labels={"mine": "false"}), {"kubeconfig_label": "mine"}, None),
        (argo("Prod_1"), {}, "Prod_1"),
        (argo(""), {}, "cluster-1"),
    ],
)
def test_the_name_that_a_secret_gives(given, options, name):
    assert cluster_name(given, Settings(**options)) == name


def test_unfit_names_are_cleaned_and_never_collide():
    given = ["a-b", "a/b", "a:b", "a b", "a\nb", "*", "東京", "x" * 300, "x" * 301]
    names = {cluster_name(argo(name), Settings()) for name in given}
    assert len(names) == len(given)
    assert all(re.fullmatch(CLUSTER_NAME, name) for name in names)


@pytest.mark.parametrize(
    ("given", "options", "changes"),
    [
        (secret(), {}, {"finalizers": [FINALIZER], "annotations": OURS}),
        (secret(finalizers=[FINALIZER], annotations=OURS), {}, None),
        (secret(finalizers=[FINALIZER]), {}, {"annotations": OURS}),
        (secret(finalizers=[FINALIZER], **GOING), {}, {"finalizers": []}),
        (secret(finalizers=[FINALIZER], annotations={MANAGED_BY: "other"}, **GOING), {}, None),
        (secret("unrelated", finalizers=[FINALIZER]), {}, None),
        (secret(), {"secret_finalizer": False}, {"annotations": OURS}),
        (secret(), {"secret_finalizer": False, "clustername_configmap": False}, None),
        (
            secret(finalizers=["x/y", FINALIZER], annotations=OURS),
            {"secret_finalizer": False, "clustername_configmap": False},
            {"finalizers": ["x/y"], "annotations": {MANAGED_BY: None}},
        ),
    ],
)
def test_the_marks_that_a_secret_gets(given, options, changes):
    expected = changes and {"metadata": changes | {"uid": "u", "resourceVersion": "7"}}
    assert patch_for(given, Settings(**options)) == expected


def test_shared_cache_rules_add_up():
    rules = ["pods:namespaces=b, a", "pods:labels=app=web", "pods:labels=!x", "pods:fields=spec.nodeName=n1"]
    kinds = {kind.kind: kind for kind in always_on(Settings(shared_cache=[*rules, "nodes:off"])).shared}
    pods = kinds["Pod"]
    assert (pods.namespaces, pods.labels, pods.fields) == (("a", "b"), "app=web,!x", "spec.nodeName=n1")
    assert set(kinds) == {"Namespace", "Pod", "Service", "EndpointSlice", "Endpoint"}


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ("pod:off", "choose from namespaces, nodes, pods"),
        ("pods", "write off, namespaces="),
        ("pods:labels=", "write off, namespaces="),
        ("pods:labels=a b", "label selector"),
        ("pods:namespaces=A", "not a namespace name"),
        ("nodes:namespaces=a", "in no namespace"),
    ],
)
def test_a_bad_shared_cache_rule_is_quoted_with_advice(rule, advice):
    with pytest.raises(UsageError, match=f"--shared-cache {rule}: .*{advice}"):
        always_on(Settings(shared_cache=[rule]))


def test_the_views_do_not_bring_the_settings_into_import_wireloom():
    check = "import sys; from wireloom import Views; sys.exit('wireloom.settings' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
