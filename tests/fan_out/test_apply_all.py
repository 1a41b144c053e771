"""What `apply_all` applies, refuses and prunes."""

import itertools

import pytest
from support.api import CONFIG_MAP, NAMESPACE, SECRET, WIDGET, crd, manifest
from support.installation import eventually
from support.parcels import ACCOUNT, PARCEL, apply_all, parcel_operator
from support.rig import widget_operator

from wireloom import ApiError, Key, Kind
from wireloom.api.cache_plan import AlwaysOn
from wireloom.api.controller_registry import ControllerRegistry
from wireloom.local.ports import free_port
from wireloom.model.kinds import CRD
from wireloom.reconcile.run import Run, RunEnded
from wireloom.store.work_items import WorkItem

WEBHOOK = Kind("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")


@pytest.fixture
def rig(start):
    return start(members=["edge1"])


def problem(rig, name="p"):
    rig.settle()
    return rig.status(name)["problems"][0]["message"]


def test_a_mistake_in_the_set_is_named_and_nothing_is_written_or_pruned(rig):
    rig.put(rig.config("a"))
    rig.settle()
    new = rig.config("new")
    mistakes = {
        "no manifest": [],
        "manifest 2, a ConfigMap, needs": [new, {"apiVersion": "v1", "kind": "ConfigMap"}],
        "a manifest is a dict": [new, "kind: ConfigMap"],
        f"ConfigMap {rig.namespace}/new more than once": [new, new],
        "b is namespaced": [new, manifest(CONFIG_MAP, "b")],
        "put values in quotes": [new, manifest(CONFIG_MAP, "b", "x", metadata={"labels": {"on": True}})],
    }
    for words, manifests in mistakes.items():
        rig.put(*manifests)
        assert words in problem(rig)
        assert rig.names("edge1") == ["a"]
    rig.put(allow_empty=True)
    assert (rig.errors(), rig.names("edge1")) == ([], [])


def test_after_a_partial_failure_the_rest_is_applied_and_nothing_is_pruned(rig):
    rig.put(rig.account("old"))
    rig.settle()
    misspelt = manifest(Kind("v1", "ConfigMpa"), "b", rig.namespace)
    secret = manifest(SECRET, "s", rig.namespace, stringdata={"a": "b"})
    rig.put(rig.config("Not_A_Name"), misspelt, secret, rig.config("good"))
    message = problem(rig)
    assert all(words in message for words in ("3 of 4 objects failed", "ConfigMpa", "Not_A_Name"))
    assert rig.names("edge1") == ["good", "old"]


def test_manifests_are_taken_as_kubectl_and_yaml_give_them(rig, edge):
    owners = [{"apiVersion": "v1", "kind": "Pod", "name": "gone", "uid": "1"}]
    metadata = {"ownerReferences": owners, "finalizers": ["example.com/theirs"]}
    exported = rig.home.create(CONFIG_MAP, "exported", metadata=metadata, data={"a": "b"})
    listed = {"apiVersion": "v1", "kind": "List", "items": [exported, rig.account("listed")]}
    parcel = rig.put(listed)
    rig.settle()
    stored = edge.get(CONFIG_MAP, "exported")
    assert (rig.names("edge1"), stored["data"]) == (["exported", "listed"], {"a": "b"})
    assert stored["metadata"].keys().isdisjoint(metadata)
    assert stored["metadata"]["labels"]["wireloom.io/owner-uid"] == parcel["metadata"]["uid"]


def test_a_placeholder_is_left_for_the_controller_that_fills_it_in(rig, edge):
    role = Kind("rbac.authorization.k8s.io/v1", "ClusterRole")
    aggregated = {"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"a": "b"}}]}, "rules": []}
    hook = unanswered_webhook(rig.namespace)
    hook["clientConfig"]["caBundle"] = "Cg=="
    rig.put(manifest(role, rig.namespace, **aggregated), manifest(WEBHOOK, rig.namespace, webhooks=[hook]))
    rig.settle()
    filled = [
        edge.patch(role, rig.namespace, {"rules": [{"nonResourceURLs": ["/a"], "verbs": ["get"]}]}),
        edge.patch(
            WEBHOOK,
            rig.namespace,
            [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "eA=="}],
        ),
    ]
    assert (rig.errors(), [edge.get(kind, rig.namespace) for kind in (role, WEBHOOK)]) == ([], filled)
    rig.home.delete(PARCEL, "p")
    assert (rig.errors(), edge.get(WEBHOOK, rig.namespace)) == ([], None)


def test_it_takes_and_prunes_only_what_is_its_own(rig, edge):
    edge.create(CONFIG_MAP, "theirs", data={"a": "b"})
    rig.put(rig.config("theirs"), rig.config("mine"))
    assert "is someone else's" in problem(rig)
    rig.put(rig.config("mine"), name="rival")
    assert f"belongs to Parcel mgmt/{rig.namespace}/p" in problem(rig, "rival")

    marks = {part: edge.get(CONFIG_MAP, "mine")["metadata"][part] for part in ("labels", "annotations")}
    edge.create(CONFIG_MAP, "copy", metadata=marks)
    edge.patch(CONFIG_MAP, "mine", {"metadata": {"labels": None, "annotations": None}})
    rig.put(rig.config("theirs"), rig.config("mine"), adopt=True)
    rig.settle()
    assert (rig.names("edge1"), rig.counts()) == (["copy", "mine", "theirs"], (1, 1, 0, 0))
    rig.home.delete(PARCEL, "rival")
    rig.home.delete(PARCEL, "p")
    rig.settle()
    assert rig.names("edge1") == ["copy"]


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [
        (CONFIG_MAP, {"immutable": True, "data": {"a": "1"}}, {"immutable": True, "data": {"a": "2"}}),
        (SECRET, {"type": "Opaque"}, {"type": "example.com/other"}),
    ],
)
def test_an_immutable_field_names_the_way_out_which_works(rig, edge, kind, before, after):
    rig.put(manifest(kind, "a", rig.namespace, **before))
    rig.settle()
    rig.put(manifest(kind, "a", rig.namespace, **after))
    assert "delete it in the cluster to have it made anew" in problem(rig)
    edge.delete(kind, "a")
    rig.settle()
    assert after.items() <= edge.get(kind, "a").items()


def test_two_owners_share_a_namespace_which_goes_only_with_the_last_and_if_told(rig, edge):
    name = f"{rig.namespace}-shared"

    def shared(**labels):
        metadata = {"labels": labels, "annotations": {"wireloom.io/keep": "false"}}
        return manifest(NAMESPACE, name, metadata=metadata)

    rig.put(manifest(CONFIG_MAP, "a", name), shared(a="1"), name="a")
    rig.put(shared(b="1"), name="b")
    assert rig.errors() == []
    edge.patch(NAMESPACE, name, {"metadata": {"labels": {"a": "edited", "b": None}}})
    assert rig.errors() == []
    assert {"a": "1", "b": "1"}.items() <= edge.get(NAMESPACE, name)["metadata"]["labels"].items()
    rig.put(shared(a="2"), name="b")
    assert f"shared with mgmt/{rig.namespace}/a" in problem(rig, "b")

    rig.home.delete(PARCEL, "a")
    rig.settle()
    metadata = edge.get(NAMESPACE, name)["metadata"]
    assert (metadata.get("deletionTimestamp"), metadata["labels"]["a"]) == (None, "2")
    rig.home.delete(PARCEL, "b")
    rig.settle()
    assert edge.get(NAMESPACE, name)["metadata"]["deletionTimestamp"]


def test_a_namespace_that_was_there_before_is_never_deleted(rig, edge):
    rig.put(manifest(NAMESPACE, rig.namespace), {})
    rig.settle()
    rig.put(manifest(NAMESPACE, rig.namespace, metadata={"annotations": {"wireloom.io/keep": "false"}}))
    rig.settle()
    rig.home.delete(PARCEL, "p")
    assert (rig.errors(), rig.home.get(PARCEL, "p")) == ([], None)
    assert "deletionTimestamp" not in edge.get(NAMESPACE, rig.namespace)["metadata"]


@pytest.fixture
def gizmo(rig, edge):
    """A kind that only this test has."""
    yield (kind := Kind(f"{rig.namespace}.example.com/v1", "Gizmo"))
    edge.delete(CRD, crd(kind)["metadata"]["name"])


def test_a_crd_is_waited_for_with_no_thread_and_its_versions_do_not_matter(rig, edge, gizmo):
    def definition(**served):
        one = crd(gizmo)
        versions = [one["spec"]["versions"][0] | {"name": name, "served": on} for name, on in served.items()]
        return one | {
            "spec": one["spec"] | {"versions": [versions[0], *(v | {"storage": False} for v in versions[1:])]}
        }

    rig.runtime.has_timers = True
    gizmos = [manifest(gizmo, name, rig.namespace) for name in "ab"]
    rig.put(*gizmos, definition(v1=False))
    [waiting, *_] = (one for one in rig.settle() if one.last_failure)
    assert (waiting.last_failure.state, waiting.after <= 5) == ("parked", True)
    assert waiting.last_failure.error.endswith(f"waits for the cluster to serve {gizmo}")

    def deliver(*manifests):
        generation = rig.put(*manifests)["metadata"]["generation"]
        rig.run_until(lambda: (rig.ready().status, rig.ready().observed_generation) == (True, generation), 20)

    deliver(*gizmos, definition(v1=True, v2=True))
    uid, newer = edge.get(gizmo, "a")["metadata"]["uid"], Kind(f"{gizmo.group}/v2", "Gizmo")
    deliver(manifest(newer, "a", rig.namespace), definition(v1=False, v2=True))
    assert [one["metadata"]["uid"] for one in edge.list(newer)] == [uid]


def test_custom_resources_are_finalized_before_the_rest_is_deleted(rig, edge):
    held = manifest(WIDGET, "w", rig.namespace, metadata={"finalizers": ["example.com/x"]}, spec={"size": 1})
    rig.put(held, rig.account("operator"))
    rig.settle()
    rig.home.delete(PARCEL, "p")
    assert ("w is being finalized" in problem(rig), rig.names("edge1")) == (True, ["operator"])
    edge.patch(WIDGET, "w", {"metadata": {"finalizers": None}})
    rig.settle()
    assert (rig.names("edge1"), rig.home.get(PARCEL, "p")) == ([], None)


def unanswered_webhook(namespace):
    return {
        "name": "starting.example.com",
        "clientConfig": {"url": f"https://127.0.0.1:{free_port()}"},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["CREATE"]}
        ],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }


def test_what_a_starting_webhook_refuses_is_retried(rig, edge):
    edge.create(WEBHOOK, rig.namespace, webhooks=[unanswered_webhook(rig.namespace)])

    def refuses():
        try:
            edge.client.create(manifest(SECRET, "probe", rig.namespace), manager="test", dry_run=True)
        except ApiError:
            return True
        return False

    eventually(refuses)
    rig.put(manifest(SECRET, "a", rig.namespace), rig.account("b"))
    assert "failed calling webhook" in problem(rig)
    assert (rig.counts(), rig.names("edge1")) == ((1, 0, 0, 0), ["b"])
    edge.delete(WEBHOOK, rig.namespace)
    rig.run_until(lambda: edge.get(SECRET, "a"), 20)


def test_a_crash_after_any_write_leaks_nothing(rig, monkeypatch):
    call, left = Run.call, [0]

    def crashing(run, *args, write=None, **options):
        if left[0] < 0:
            raise RunEnded("crashed")
        reply = call(run, *args, write=write, **options)
        left[0] -= bool(write)
        if left[0] < 0:
            raise RunEnded("crashed")  # The reply is lost too.
        return reply

    for survived in itertools.count():
        rig.put(rig.config("first"), name=(name := f"p{survived}"))
        rig.settle()
        with monkeypatch.context() as patched:
            patched.setattr(Run, "call", crashing)
            left[0] = survived
            rig.put(rig.account("second"), name=name)
            rig.settle()
        with rig.store.connection.commands() as redis:
            redis.unlink(
                *(getattr(rig.store.connection.keys, key) for key in ("memos", "placements", "fulfilled"))
            )
        rig.home.delete(PARCEL, name)
        rig.settle()
        assert (rig.names("edge1"), rig.inventories("edge1"), rig.home.get(PARCEL, name)) == ([], [], None)
        if left[0] >= 0:
            break
    assert survived >= 4  # The inventory grows, one object is made and one pruned, and the inventory shrinks.


def test_only_children_are_watched_and_only_while_an_inventory_names_their_kind(start, edge):
    def body(ctx, parcel):
        for one in parcel["spec"]["manifests"]:
            ctx.apply(one, owner=parcel)

    def cached():
        states = rig.store.caches.states("edge1")
        return {one.kind: one.objects for one in states if one.cache.endswith("~children")}

    rig = start(parcel_operator(body), members=["edge1"])
    before = len(edge.client.list(ACCOUNT, labels="wireloom.io/owner-uid"))
    edge.create(ACCOUNT, "theirs")
    rig.put(rig.account("mine"))
    assert (rig.errors(), cached()) == ([], {"v1/ServiceAccount": before + 1})
    of_others = ControllerRegistry([parcel_operator(name="other")], AlwaysOn()).child_caches
    assert of_others.named_by(rig.inventories("edge1")) == {}
    edge.delete(ACCOUNT, "mine")
    assert (rig.errors(), rig.names("edge1")) == ([], ["mine", "theirs"])
    rig.home.delete(PARCEL, "p")
    assert (rig.errors(), rig.names("edge1")) == ([], ["theirs"])
    eventually(lambda: not cached())


def test_a_second_call_for_one_cluster_is_refused(start):
    rig = start(parcel_operator(lambda *args: (apply_all(*args), apply_all(*args))), members=["edge1"])
    rig.put(rig.config("a"))
    assert "called twice" in problem(rig)


def test_a_renamed_controller_prunes_what_it_applied_under_its_old_name(start):
    old = start(parcel_operator(name="before"), members=["edge1"])
    old.put(old.config("a"), old.account("b"))
    old.settle()
    old.close()
    new = start(parcel_operator(previous_names=["before"]), members=[])
    new.put(new.config("a"))
    new.run_until(lambda: new.names("edge1") == ["a"], 20)
    new.settle()
    assert len(new.inventories("edge1")) == 1
    assert new.home.get(PARCEL, "p")["metadata"]["finalizers"] == ["wireloom.io/deliver-children"]


@pytest.mark.parametrize("owns", [[Kind.ANY], [CONFIG_MAP, ACCOUNT]], ids=["any kind", "declared kinds"])
def test_a_controller_without_fan_out_prunes_and_cleans_up_too(start, home, owns):
    def body(ctx, widget):
        kept = manifest(CONFIG_MAP, "kept", rig.namespace, metadata={"annotations": {"wireloom.io/keep": ""}})
        ctx.apply_all([kept, *map(rig.account, "abc"[: widget["spec"]["size"]])], owner=widget)

    rig = start(widget_operator(body, owns=owns)[0], members=[])
    home.widget("w", size=3)
    assert (rig.errors(), rig.names("mgmt")) == ([], ["a", "b", "c", "kept"])
    assert len(rig.inventories("mgmt")) == (owns == [Kind.ANY])
    home.patch(WIDGET, "w", {"spec": {"size": 1}})
    home.delete(ACCOUNT, "a")
    assert (rig.errors(), rig.names("mgmt")) == ([], ["a", "kept"])
    assert not rig.run(WorkItem("widget", Key("mgmt", rig.namespace, "w"))).wrote
    home.delete(WIDGET, "w")
    assert (rig.errors(), rig.names("mgmt"), rig.inventories("mgmt")) == ([], ["kept"], [])
