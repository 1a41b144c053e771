"""The bundle example with a published bundle, under the roles that `wireloom rbac` gives it."""

import pytest
import yaml
from bundle import Bundle, app
from support.api import CONFIG_MAP, NAMESPACE, SECRET, manifest
from support.deployed import public

from wireloom import App, Condition, Kind
from wireloom.inprocess.plan import make_plan
from wireloom.model.kinds import CRD, kind_of
from wireloom.settings import PlanSettings
from wireloom.store.cache.compression import unpack

POOL = Kind("metallb.io/v1beta1", "IPAddressPool")
DAEMON_SET = Kind("apps/v1", "DaemonSet")
THERE = "metallb-system"
PASSWORD = "correct-horse-battery-staple"


def bundle(manifests):
    spec = {"clusters": "region=eu", "manifests": manifests}
    return Bundle(metadata={"name": "metallb", "namespace": "default"}, spec=spec)


def ready(fleet):
    return Condition.of(fleet.home.get(Bundle, "metallb", namespace="default"), "Ready")


def planned(fleet, **only):
    plan = make_plan(
        fleet._engine.settings.model_copy(update={"installation": "wireloom"}), [app], PlanSettings(**only)
    )
    assert (plan.last_failures, plan.gaps) == ({}, [])
    return plan.changes


def lose_redis(fleet):
    engine = fleet._engine
    engine.stop_watcher()
    with engine.store.connection.commands() as redis:
        redis.unlink(*redis.scan_iter(f"{engine.settings.installation}:*"))
    engine.store.queue.open_now()
    engine.start_watcher()


@pytest.mark.system
def test_it_is_planned_delivered_repaired_pruned_and_removed(wireloom_fleet):
    published = yaml.load_all(public("bundles/metallb-native.yaml").read_text(), yaml.CSafeLoader)
    manifests = [
        manifest(POOL, "first", THERE, spec={"addresses": ["192.0.2.0/24"]}),
        manifest(SECRET, "bgp", THERE, stringData={"password": PASSWORD}),
        # An API server would dial the webhook's Service, which is on no machine of the test's.
        *(one for one in published if one["kind"] != "ValidatingWebhookConfiguration"),
    ]
    fleet = wireloom_fleet(app, members={"edge1": {"region": "eu"}})
    edge = fleet.cluster("edge1")

    def present():
        places = ((kind_of(one), one["metadata"]) for one in manifests)
        return [
            kind.kind for kind, at in places if edge.get(kind, at["name"], namespace=at.get("namespace", ""))
        ]

    fleet.home.apply(bundle(manifests))
    there = [one for one in planned(fleet, key="edge1/default/metallb") if " edge1/" in one.diff[1]]
    assert {one.action for one in there} == {"create"}
    assert (len(there), edge.get(NAMESPACE, THERE)) == (len(manifests) + 1, None)  # with the inventory

    fleet.assert_idempotent()
    assert (len(present()), ready(fleet).status, planned(fleet)) == (len(manifests), True, [])
    with fleet._engine.store.connection.commands() as redis:
        hashes = (key for key in redis.scan_iter(f"{fleet._engine.settings.installation}:*", _type="hash"))
        assert not any(PASSWORD.encode() in unpack(text) for key in hashes for text in redis.hvals(key))

    edge.delete(edge.get(POOL, "first", namespace=THERE))
    edge.delete(edge.get(CONFIG_MAP, "metallb-excludel2", namespace=THERE))
    fleet.settle()
    assert len(present()) == len(manifests)

    lose_redis(fleet)
    edited = fleet.home.apply(bundle([one for one in manifests if one["kind"] != "DaemonSet"]))
    fleet.settle()
    assert (edge.list(DAEMON_SET), len(present())) == ([], len(manifests) - 1)

    fleet.home.delete(edited)
    fleet.settle()
    assert (sorted(present()), fleet.home.list(Bundle)) == ([CRD.kind] * 9 + ["Namespace"], [])


def test_narrow_rules_are_enough_and_a_kind_beyond_them_fails_only_while_it_is_in_the_set(wireloom_fleet):
    def rule(resource, *verbs):
        return {"apiGroups": [""], "resources": [resource], "verbs": verbs, "namespaces": ["apps"]}

    limited = App(
        rules=[rule("configmaps", "*"), rule("serviceaccounts", "get", "list", "create", "patch", "delete")]
    )
    limited.controller(Bundle, name="deliver", fan_out=lambda one: one.spec.clusters, owns=[Kind.ANY])(
        app._controllers[0].function
    )
    fleet, config = (
        wireloom_fleet(limited, members={"edge1": {"region": "eu"}}),
        manifest(CONFIG_MAP, "a", "apps"),
    )
    edge = fleet.cluster("edge1")
    for kind, words in (
        (SECRET, "may not list Secret"),
        (Kind("v1", "ServiceAccount"), "cannot be watched"),
    ):
        fleet.home.apply(bundle([config, manifest(kind, "b", "apps")]))
        with pytest.raises(AssertionError, match=words):
            fleet.settle()

    fleet.home.apply(bundle([config]))
    fleet.reconcile("edge1/default/metallb")
    edge.delete(edge.get(CONFIG_MAP, "a", namespace="apps"))
    fleet.settle()
    assert (len(edge.list(CONFIG_MAP, namespace="apps")), ready(fleet).status) == (1, True)
