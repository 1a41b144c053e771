"""The blocking client against a real API server."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from support.kube.cluster import (
    CONFIG_MAP,
    NAMESPACE,
    SECRET,
    access_to,
    installed,
    manifest,
    names,
    new_kind,
    own_namespace,
    unique,
)
from support.kube.configs import PLANTED, everything_in

from wireloom.kube.client import KubeClient
from wireloom.kube.discovery import StrayNotFound
from wireloom.local import wait_until
from wireloom.model.errors import (
    AlreadyExists,
    ApiError,
    Conflict,
    Forbidden,
    NotFound,
    NotServed,
    UsageError,
)
from wireloom.model.kinds import Kind

QUOTA = Kind("v1", "ResourceQuota")  # built in, with a map in both its spec and its status


@pytest.fixture(scope="module")
def client(servers):
    with KubeClient(access_to(servers["edge2"])) as client:
        yield client


@pytest.fixture(scope="module")
def namespace(client):
    with own_namespace(client) as name:
        yield name


@pytest.fixture
def quota_free(client):
    with own_namespace(client) as name:
        yield name


@pytest.fixture(scope="module")
def gadget(client):
    with installed(client, new_kind()) as kind:
        yield kind


class Subject:
    """One object, which does not exist yet."""

    def __init__(self, client, kind, namespace):
        self.client = client
        self.key = (kind, namespace, unique())

    def body(self, metadata=None, **hard):
        return manifest(*self.key, metadata, spec={"hard": hard})

    def create(self):
        return self.client.create(self.body(pods="1", secrets="2"), manager="test")

    def get(self):
        return self.client.get(*self.key)

    def patch(self, patch, **options):
        return self.client.patch(*self.key, patch, manager="test", **options)

    def write(self, verb, part, metadata):
        """Set `pods` to 9 in the spec or the status."""
        change = {part: {"hard": {"pods": "9"}}}
        subresource = "status" if part == "status" else ""
        if verb == "patch":
            return self.patch({"metadata": metadata, **change}, subresource=subresource)
        if verb == "json-patch":
            pins = [{"op": "replace", "path": f"/metadata/{f}", "value": v} for f, v in metadata.items()]
            step = {"op": "add", "path": f"/{part}", "value": change[part]}
            return self.patch([*pins, step], subresource=subresource)
        body = manifest(*self.key, metadata, **change)
        return self.client.apply(body, manager="test", force=True, subresource=subresource)[0]


@pytest.fixture(params=["built-in", "custom"])
def it(request, client, namespace, gadget):
    return Subject(client, QUOTA if request.param == "built-in" else gadget, namespace)


def every_write(test):
    by_verb = pytest.mark.parametrize("verb", ["patch", "json-patch", "apply"])
    return by_verb(pytest.mark.parametrize("part", ["spec", "status"])(test))


def test_created_object_is_read_listed_and_deleted(client, it):
    created = it.create()
    assert it.get() == created
    assert client.list(it.key[0], fields=f"metadata.name={it.key[2]}") == [created]
    with pytest.raises(AlreadyExists):
        it.create()
    client.delete(*it.key)
    for call in (it.get, lambda: it.patch({}), lambda: client.delete(*it.key)):
        with pytest.raises(NotFound, match=it.key[2]):
            call()


def test_apply_creates_then_removes_the_fields_it_leaves_out(client, it):
    assert client.apply(it.body(pods="1", secrets="2"), manager="test")[1] is True
    obj, created = client.apply(it.body(pods="3"), manager="test")
    assert (obj["spec"]["hard"], created) == ({"pods": "3"}, False)
    assert [entry["manager"] for entry in obj["metadata"]["managedFields"]] == ["test"]


def test_apply_takes_another_managers_field_only_by_force(client, it):
    client.apply(it.body(pods="1"), manager="first")
    with pytest.raises(Conflict, match="first"):
        client.apply(it.body(pods="2"), manager="second")
    assert client.apply(it.body(pods="2"), manager="second", force=True)[0]["spec"]["hard"] == {"pods": "2"}


@pytest.mark.parametrize("text", ["a\x7f\x9bb", "a\x85b", "a \u2028 \u2029 b", "\ufeff\uffff", "é😀\t\0\\/"])
def test_apply_keeps_text_that_yaml_treats_specially(client, it, text):
    obj, _ = client.apply(it.body({"annotations": {"text": text}}), manager="test")
    assert obj["metadata"]["annotations"]["text"] == text


def test_merge_patch_sets_and_removes_fields(it):
    it.create()
    patched = it.patch({"spec": {"hard": {"pods": None, "services": "3"}}})
    assert patched["spec"]["hard"] == {"secrets": "2", "services": "3"}


def test_json_patch_applies_only_if_its_tests_hold(it):
    it.create()
    removal = {"op": "remove", "path": "/spec/hard/pods"}
    with pytest.raises(ApiError) as caught:
        it.patch([{"op": "test", "path": "/spec/hard/pods", "value": "5"}, removal])
    assert caught.value.code == 422
    assert it.patch([removal])["spec"]["hard"] == {"secrets": "2"}


def test_a_json_patch_can_test_for_text_that_the_server_escapes(it):
    it.create()
    it.patch({"metadata": {"annotations": {"a": "<a & b>\u2028"}}})
    path = "/metadata/annotations/a"
    patched = it.patch(
        [
            {"op": "test", "path": path, "value": "<a & b>\u2028"},
            {"op": "replace", "path": path, "value": "<"},
        ]
    )
    assert patched["metadata"]["annotations"] == {"a": "<"}


def test_status_changes_only_through_its_subresource(it):
    it.create()
    change = {"status": {"hard": {"pods": "4"}}}
    assert not it.patch(change).get("status")
    assert it.patch(change, subresource="status")["status"] == change["status"]
    assert not it.patch({"status": {"hard": None}}, subresource="status").get("status")


@every_write
def test_write_with_a_uid_lands_on_that_object_and_never_on_a_successor(client, it, verb, part):
    pin = {"uid": it.create()["metadata"]["uid"]}
    assert it.write(verb, part, pin)[part]["hard"]["pods"] == "9"
    client.delete(*it.key)
    with pytest.raises(Conflict):
        it.write(verb, part, pin)
    successor = it.create()
    with pytest.raises(Conflict):
        it.write(verb, part, pin)
    assert it.get() == successor


@every_write
def test_write_with_a_stale_version_conflicts(it, verb, part):
    metadata = it.create()["metadata"]
    pin = {"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]}
    latest = it.patch({"metadata": {"labels": {"a": "b"}}})["metadata"]["resourceVersion"]
    with pytest.raises(Conflict):
        it.write(verb, part, pin)
    assert it.write(verb, part, {**pin, "resourceVersion": latest})[part]["hard"]["pods"] == "9"


def test_status_writes_with_a_uid_do_not_conflict_with_each_other(client, namespace, gadget):
    it = Subject(client, gadget, namespace)
    pin = {"uid": it.create()["metadata"]["uid"]}
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda f: it.patch({"metadata": pin, "status": {f: 1}}, subresource="status"), "abcdef")
        )
    assert it.get()["status"] == dict.fromkeys("abcdef", 1)


def test_status_apply_with_a_uid_still_reports_another_managers_field(client, it):
    pin = {"uid": it.create()["metadata"]["uid"]}
    it.write("apply", "status", pin)
    with pytest.raises(Conflict, match='conflict with "test"'):
        client.apply(
            manifest(*it.key, pin, status={"hard": {"pods": "1"}}), manager="b", subresource="status"
        )


def test_delete_honours_uid_and_version(client, it):
    metadata = it.create()["metadata"]
    for stale in ({"uid": "another"}, {"version": "1"}):
        with pytest.raises(Conflict):
            client.delete(*it.key, **stale)
    client.delete(*it.key, uid=metadata["uid"], version=metadata["resourceVersion"])
    with pytest.raises(NotFound):
        it.get()


def test_delete_returns_an_object_that_a_finalizer_holds(client, it):
    it.create()
    held = client.delete(*it.key, propagation="Orphan")
    it.patch({"metadata": {"finalizers": None}})
    assert held["metadata"]["finalizers"] == ["orphan"]
    assert held["metadata"]["deletionTimestamp"]


def test_dry_runs_change_nothing(client, it):
    client.create(it.body(), manager="test", dry_run=True)
    client.apply(it.body(), manager="test", dry_run=True)
    created = it.create()
    assert it.patch({"spec": {"hard": {"pods": "5"}}}, dry_run=True)["spec"]["hard"]["pods"] == "5"
    client.delete(*it.key, dry_run=True)
    assert it.get() == created


def test_unusual_json_passes_through_unchanged(client, namespace, gadget):
    spec = {"empty": [], "none": {}, "large": 2**63 - 1, "small": 1e-7, "deep": [{"a": [[]]}]}
    client.apply(manifest(gadget, namespace, "json", spec=spec), manager="test")
    assert client.get(gadget, namespace, "json")["spec"] == spec


def test_list_gathers_every_page_of_its_selection(client, namespace, monkeypatch):
    monkeypatch.setattr("wireloom.kube.client.PAGE_SIZE", 2)
    for name in "abcdef":
        client.create(manifest(CONFIG_MAP, namespace, name, {"labels": {"page": name}}), manager="test")
    assert names(client.list(CONFIG_MAP, namespace, labels="page,page notin (c)")) == list("abdef")
    assert client.list(CONFIG_MAP, "kube-public", labels="page") == []


def test_cluster_scoped_name_with_odd_characters_round_trips(client):
    role, name = Kind("rbac.authorization.k8s.io/v1", "ClusterRole"), f"{unique()}:a b?c#d+é"
    client.apply(manifest(role, "", name), manager="test")
    assert client.get(role, "ignored", name)["metadata"]["name"] == name
    assert client.delete(role, "", name) is None


def test_discovery_describes_a_kind(client, gadget):
    found = [client.resource(kind) for kind in (CONFIG_MAP, NAMESPACE, gadget)]
    assert [(r.plural, r.namespaced, r.has_status) for r in found] == [
        ("configmaps", True, False),
        ("namespaces", False, True),
        ("gadgets", True, True),
    ]
    with pytest.raises(NotServed, match="Nothing"):
        client.resource(Kind("v1", "Nothing"))


def test_kind_is_served_only_while_its_crd_is_installed(client, namespace):
    def unserved():
        try:
            client.get(kind, namespace, "absent")
        except (NotServed, NotFound, StrayNotFound) as error:
            return isinstance(error, NotServed)

    kind = new_kind()
    assert unserved()
    with installed(client, kind):
        assert not unserved()
    wait_until(unserved, timeout=30, what="the kind to go")


def test_missing_status_subresource_is_not_taken_for_a_missing_object(client, namespace):
    with installed(client, new_kind(), status=False) as kind:
        it = Subject(client, kind, namespace)
        obj, _ = client.apply(it.body(), manager="test")
        for metadata in ({"uid": obj["metadata"]["uid"]}, {}):
            with pytest.raises(UsageError, match="no status subresource"):
                it.write("patch", "status", metadata)


def test_log_of_a_pod_that_has_not_started_is_empty(client, quota_free):
    namespace = quota_free
    spec = {"containers": [{"name": "main", "image": "none"}]}
    client.create(manifest(Kind("v1", "Pod"), namespace, "pod", spec=spec), manager="test")
    assert client.log(namespace, "pod", container="main", tail_lines=0, previous=True) == ""
    with pytest.raises(ApiError, match="other"):
        client.log(namespace, "pod", container="other")


def test_refusal_gives_the_servers_reason(servers, namespace):
    with KubeClient(access_to(servers["edge2"], "limited")) as limited, pytest.raises(Forbidden) as caught:
        limited.list(CONFIG_MAP, namespace)
    assert 'User "limited" cannot list' in str(caught.value)
    assert (caught.value.code, caught.value.reason) == (403, "Forbidden")


@pytest.mark.parametrize("verb", ["create", "apply", "patch"])
@pytest.mark.parametrize("kind", [SECRET, replace(CONFIG_MAP, sensitive=True), CONFIG_MAP])
def test_errors_quote_the_body_unless_the_kind_is_sensitive(client, namespace, kind, verb):
    key, bad = (kind, namespace, unique()), {"data": {f"{PLANTED}!": "YQ=="}}
    options = {"manager": "test", "sensitive": kind.sensitive and kind != SECRET}
    calls = {
        "create": lambda: client.create(manifest(*key, **bad), **options),
        "apply": lambda: client.apply(manifest(*key, **bad), **options),
        "patch": lambda: client.patch(*key, bad, manager="test"),
    }
    client.create(manifest(*key), manager="test")
    with pytest.raises(ApiError, match=rf"{key[2]}: Invalid \(422\)") as caught:
        calls[verb]()
    assert (PLANTED in everything_in(caught.value)) is not kind.sensitive


@pytest.mark.parametrize(
    ("obj", "advice"),
    [
        (manifest(CONFIG_MAP, "", "a"), "namespaced"),
        (manifest(CONFIG_MAP, "absent", ""), "cannot be a name"),
        (manifest(CONFIG_MAP, "absent", "a/status"), "cannot be a name"),
        (manifest(CONFIG_MAP, "..", "a"), "cannot be a namespace"),
        (manifest(CONFIG_MAP, "absent", "a", data={"a": {1}}), "cannot be sent as JSON"),
        ({"apiVersion": "v1", "kind": "ConfigMap"}, "metadata"),
    ],
)
def test_malformed_object_is_a_usage_error(client, obj, advice):
    with pytest.raises(UsageError, match=advice):
        client.apply(obj, manager="test")
