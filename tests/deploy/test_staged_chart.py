"""What the chart renders when it has stages."""

import pytest

from wireloom.settings import Settings

from .helm import CHART, Helm
from .test_chart import allowed, named, variables

pytestmark = pytest.mark.servers

STAGES = {"rollout-stage": ["ring=canary", "tier in (a,b)"]}
RULES = [{"rules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}]}]
APP = {"names": ["a.py"], "files": {"a.py": "one"}, "rbac": RULES}
STAGED = {"app": APP, "settings": STAGES}


@pytest.fixture(scope="module")
def helm(tmp_path_factory):
    return Helm(tmp_path_factory.mktemp("helm"))


@pytest.fixture(scope="module")
def staged(helm):
    return helm.render(STAGED | {"autoscaling": {"enabled": True}})


def revision_of(rendered):
    [wanted] = (one for name, one in named(rendered, "ConfigMap").items() if name.endswith("-rollout"))
    return wanted["data"]["revision"]


def workers_of(rendered):
    [workers] = (one for name, one in named(rendered, "Deployment").items() if "-worker" in name)
    return workers


def pod_of(deployment):
    return deployment["spec"]["template"]["spec"]


def test_only_the_workers_and_their_files_are_named_by_revision_and_kept(staged, monkeypatch):
    revision, workers = revision_of(staged), workers_of(staged)
    name = f"wireloom-worker-{revision}"
    kept = [one for one in staged if "helm.sh/resource-policy" in one["metadata"].get("annotations", ())]
    assert [(one["kind"], one["metadata"]["name"]) for one in kept] == [
        ("ConfigMap", name),
        ("Deployment", name),
    ]
    for one in kept:
        assert one["metadata"]["annotations"]["argocd.argoproj.io/sync-options"] == "Prune=false"
        assert one["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/prune"] == "disabled"
    assert [one for one in named(staged, "Deployment").values() if name in str(pod_of(one))] == [workers]
    assert pod_of(workers)["containers"][0]["args"][-2:] == [
        "--rollout-configmap=wireloom/wireloom-rollout",
        f"--rollout-revision={revision}",
    ]
    monkeypatch.setenv("WIRELOOM_ROLLOUT_STAGE", variables(workers)["WIRELOOM_ROLLOUT_STAGE"])
    assert list(Settings().rollout_stage) == STAGES["rollout-stage"]


def test_the_autoscaler_follows_the_revision_and_the_budget_and_policy_cover_every_one(staged):
    workers = workers_of(staged)
    [scaler] = named(staged, "HorizontalPodAutoscaler").values()
    assert scaler["spec"]["scaleTargetRef"]["name"] == workers["metadata"]["name"]
    all_workers = named(staged, "PodDisruptionBudget")["wireloom-worker"]["spec"]["selector"]["matchLabels"]
    own = all_workers | {"wireloom.io/revision": revision_of(staged)}
    assert workers["spec"]["selector"]["matchLabels"] == own
    [rule] = named(staged, "NetworkPolicy")["wireloom-redis"]["spec"]["ingress"]
    assert {"podSelector": {"matchLabels": all_workers}} in rule["from"]


def test_stages_add_only_the_rights_to_retire_workers_and_none_if_read_only(helm, staged):
    unstaged = helm.render({"app": APP, "settings": STAGES | {"read-only": True}})
    assert workers_of(unstaged)["metadata"]["name"] == "wireloom-worker"
    assert allowed(staged, "wireloom") - allowed(unstaged, "wireloom") == {
        ("wireloom", "", "configmaps", "wireloom-rollout", "get"),
        *(("wireloom", "apps", "deployments", None, verb) for verb in ("list", "patch", "delete")),
        *(
            ("wireloom", "", "configmaps", f"wireloom-worker-{revision_of(staged)}", verb)
            for verb in ("patch", "delete")
        ),
    }


@pytest.mark.parametrize(
    "change",
    [
        {"image": {"tag": "2"}},
        {"app": APP | {"files": {"a.py": "two"}}},
        {"settings": STAGES | {"rollout-revision": "again"}},
        {"volumes": [{"name": "ca", "secret": {"secretName": "ca"}}]},
        {"worker": {"pod": {"annotations": {"a": "b"}}}},
    ],
)
def test_what_shapes_the_workers_makes_a_new_revision(helm, staged, change):
    assert revision_of(helm.render(STAGED | change)) != revision_of(staged)


def test_replicas_stages_redis_and_other_parts_do_not(helm, staged):
    changes = {
        "settings": {"rollout-stage": ["ring=other"], "rollout-bake": 5},
        "worker": {"replicas": 9},
        "watcher": {"pod": {"annotations": {"a": "b"}}},
        "redis": {"url": "redis://:hunter2@redis.example"},
    }
    rendered = helm.render(STAGED | changes)
    assert revision_of(rendered) == revision_of(staged)
    assert "checksum/redis-url" in workers_of(rendered)["spec"]["template"]["metadata"]["annotations"]


def test_each_revision_has_a_port_of_its_own_on_the_hosts_network_and_the_longest_name_fits(helm):
    rendered = helm.render(STAGED | {"hostNetwork": True, "fullnameOverride": "a" * 40})
    port, workers = 9783 + int(revision_of(rendered), 16) % 100, workers_of(rendered)
    [container] = pod_of(workers)["containers"]
    assert container["ports"] == [{"name": "health", "containerPort": port}]
    assert f"--health-probe-bind-address=:{port}" in container["args"]
    assert len(workers["metadata"]["name"]) <= 63


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"env": [{"name": "WIRELOOM_ROLLOUT_STAGE", "value": "a=b"}]}, "give settings.rollout-stage"),
        (
            STAGED | {"hostNetwork": True, "worker": {"healthPort": 9700}},
            "9700 to 9799, which cannot include",
        ),
    ],
)
def test_a_bad_value_is_named(helm, values, message):
    assert message in helm.attempt("template", CHART, values=values).stderr
