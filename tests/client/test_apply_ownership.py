"""Which fields an apply takes, keeps and removes."""

import base64
import subprocess

import pytest
from support.api import CONFIG_MAP, SECRET, crd, manifest

from wireloom import ApiError, Client, Conflict, Kind, NotFound, UsageError
from wireloom.client import write_limits
from wireloom.inprocess.dry_run import DryRunClient, ServerDryRunClient
from wireloom.local import find

DEPLOYMENT = Kind("apps/v1", "Deployment")


@pytest.fixture
def client(home):
    with Client(home.server.kubeconfig, manager="ours") as opened:
        yield opened


@pytest.fixture
def named(home):
    return lambda kind, **parts: manifest(kind, "x", home.namespace, **parts)


def texts(secret):
    return {name: base64.b64decode(value).decode() for name, value in secret.get("data", {}).items()}


def deployment(named, *env, **spec):
    container = {"name": "main", "image": "app", "env": [{"name": name, "value": "1"} for name in env]}
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}}
    return named(DEPLOYMENT, spec={"selector": {"matchLabels": {"a": "b"}}, "template": template, **spec})


def env_of(obj):
    return [one["name"] for one in obj["spec"]["template"]["spec"]["containers"][0]["env"]]


def test_a_key_that_leaves_string_data_goes(client, named, home):
    client.apply(named(SECRET, stringData={"a": "ä", "b": "2"}, data={"a": "eA==", "c": "Mw=="}))
    assert texts(home.get(SECRET, "x")) == {"a": "ä", "b": "2", "c": "3"}
    assert texts(client.apply(named(SECRET, stringData={"a": "1"}))) == {"a": "1"}
    assert texts(client.apply(named(SECRET, stringData={}))) == {}


def test_a_key_that_was_applied_as_string_data_by_the_first_release_goes_too(client, named, home):
    home.client.apply(named(SECRET, stringData={"a": "1", "b": "2"}), manager="ours")
    home.patch(SECRET, "x", {"stringData": {"theirs": "3"}})
    assert texts(client.apply(named(SECRET, stringData={"a": "1"}))) == {"a": "1", "theirs": "3"}


def test_a_null_in_string_data_removes_its_key_and_a_number_is_refused(client, named):
    secret = client.create(named(SECRET, stringData={"a": "1", "b": "2"}))
    assert texts(client.patch(secret, {"stringData": {"b": None}})) == {"a": "1"}
    with pytest.raises(UsageError, match=r"stringData\.port must be a string, not int$"):
        client.apply(named(SECRET, stringData={"port": 5432}))


@pytest.mark.parametrize("value", ["1", "new"])
def test_an_apply_takes_the_place_of_our_create(client, named, home, value):
    client.create(named(CONFIG_MAP, data={"a": "1", "b": "2"}))
    home.patch(CONFIG_MAP, "x", {"data": {"theirs": "3"}})
    wanted = {"a": value, "theirs": "3"}
    assert client.dry_run(named(CONFIG_MAP, data={"a": value}))["data"] == wanted
    assert home.get(CONFIG_MAP, "x")["data"] == {"a": "1", "b": "2", "theirs": "3"}
    assert client.apply(named(CONFIG_MAP, data={"a": value}))["data"] == wanted


def test_defaults_and_list_items_follow_when_an_apply_replaces_a_create(client, named):
    client.create(deployment(named, "A", "B"))
    changed = deployment(named, "A", strategy={"type": "Recreate"})
    planned, stored = client.dry_run(deployment(named, "A")), client.apply(changed)
    assert env_of(planned) == env_of(stored) == ["A"]
    assert planned["spec"]["revisionHistoryLimit"] == stored["spec"]["revisionHistoryLimit"] == 10
    assert stored["spec"]["strategy"] == {"type": "Recreate"}


@pytest.mark.parametrize("emptied", [{}, {"inner": {}}])
def test_an_apply_can_empty_an_object_of_a_custom_kind(client, home, emptied):
    kind, made = Kind("example.com/v1", "Box"), crd(Kind("example.com/v1", "Box"))
    inner = {"type": "object", "properties": {"a": {"type": "string"}}}
    spec = {"type": "object", "properties": {"inner": inner}}
    schema = {"type": "object", "required": ["spec"], "properties": {"spec": spec}}
    made["spec"]["names"]["plural"], made["metadata"]["name"] = "boxes", "boxes.example.com"
    made["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema
    home.install(made)
    client.apply(manifest(kind, "x", home.namespace, spec={"inner": {"a": "1"}}))
    assert client.dry_run(manifest(kind, "x", home.namespace, spec=emptied))["spec"] == emptied
    assert client.apply(manifest(kind, "x", home.namespace, spec=emptied))["spec"] == emptied


def test_an_apply_that_only_adds_to_our_create_removes_nothing(client, named):
    client.create(named(SECRET, type="Opaque", stringData={"password": "generated"}))
    stored = client.apply(named(SECRET, type="Opaque", stringData={"user": "me"}))
    assert texts(stored) == {"password": "generated", "user": "me"}


def test_an_apply_overrides_our_patch_and_keeps_the_rest_of_it(client, named):
    client.patch(client.apply(named(CONFIG_MAP, data={"a": "1"})), {"data": {"a": "2", "note": "3"}})
    assert client.apply(named(CONFIG_MAP, data={"a": "1"}))["data"] == {"a": "1", "note": "3"}


def test_a_conflict_with_ourselves_forces_nobody_elses_field(client, named, home):
    client.create(named(CONFIG_MAP, data={"a": "1", "b": "1"}))
    home.patch(CONFIG_MAP, "x", {"data": {"b": "theirs"}})
    with pytest.raises(Conflict, match='conflict with "test"'):
        client.apply(named(CONFIG_MAP, data={"a": "2", "b": "2"}))
    assert home.get(CONFIG_MAP, "x")["data"] == {"a": "1", "b": "theirs"}


def test_a_stale_version_still_fails_an_apply_that_takes_fields_over(client, named, home):
    version = client.create(named(CONFIG_MAP, data={"a": "1"}))["metadata"]["resourceVersion"]
    home.patch(CONFIG_MAP, "x", {"data": {"b": "theirs"}})
    with pytest.raises(Conflict, match="has changed"):
        client.apply(named(CONFIG_MAP, metadata={"resourceVersion": version}, data={"a": "2"}))


@pytest.fixture
def made_by_kubectl(home, tmp_path):
    kubectl = [find("kubectl"), f"--kubeconfig={home.server.kubeconfig}", f"--cache-dir={tmp_path}"]
    literals = ["--from-literal=kept=1", "--from-literal=revoked=2"]
    subprocess.run(
        [*kubectl, f"-n{home.namespace}", "create", "secret", "generic", "x", *literals], check=True
    )
    finalizer = {"metadata": {"finalizers": ["example.com/theirs"]}}
    home.client.patch(SECRET, home.namespace, "x", finalizer, manager="kubectl-create")
    home.patch(SECRET, "x", {"stringData": {"third": "3"}})


@pytest.mark.parametrize("kept", ["1", "new"])
@pytest.mark.usefixtures("made_by_kubectl")
def test_supersede_removes_what_that_manager_set_but_for_its_finalizer(client, named, home, kept):
    assert "revoked" in texts(client.apply(named(SECRET, stringData={"kept": "1"})))
    stored = client.apply(named(SECRET, stringData={"kept": kept}), supersede=["kubectl-create"])
    assert texts(stored) == texts(home.get(SECRET, "x")) == {"kept": kept, "third": "3"}
    assert stored["metadata"]["finalizers"] == ["example.com/theirs"]


@pytest.mark.parametrize("kept", ["1", "new"])
@pytest.mark.usefixtures("made_by_kubectl")
def test_a_plan_shows_what_supersede_would_remove(client, named, home, kept, monkeypatch):
    before = home.get(SECRET, "x")
    dry_run = DryRunClient(ServerDryRunClient(home.client.access), lambda kind: kind, set())
    limits = write_limits.ClientLimits(dry_run_client=lambda _: dry_run)
    monkeypatch.setattr(write_limits, "current", lambda: limits)
    client.apply(named(SECRET, stringData={"kept": kept}), supersede=["kubectl-create"])
    [(_, planned)] = dry_run.changes()
    assert texts(planned) == {"kept": kept, "third": "3"}
    assert home.get(SECRET, "x") == before


def test_a_secret_for_a_missing_namespace_says_so(client):
    with pytest.raises(NotFound, match="its namespace does not exist"):
        client.apply(manifest(SECRET, "x", "nowhere"))


@pytest.mark.parametrize(
    ("parts", "named_as"),
    [
        ({"type": "example.com/hunter2"}, "type is immutable"),
        ({"stringData": {"hunter2!": "swapped"}}, "data[...] may have only letters"),
        ({"data": {"a": "hunter2!"}}, "not in base64"),
        ({"data": {"a": ["hunter2"]}}, "data.a must be of type string"),
        ({"dta": {"a": "hunter2"}}, "dta is not in the schema"),
        ({"stringData": {"theirs": "hunter2"}}, 'data.theirs belongs to the field manager "test"'),
    ],
)
def test_a_refused_secret_is_named_by_field_and_reason_with_no_value(client, named, home, parts, named_as):
    home.client.apply(named(SECRET, type="Opaque"), manager="ours")
    home.patch(SECRET, "x", {"stringData": {"theirs": "1"}})
    with pytest.raises(ApiError) as refused:
        client.apply(named(SECRET, **parts))
    assert named_as in str(refused.value)
    assert "hunter2" not in str(refused.value)
    assert "aHVudGVyMg" not in str(refused.value)
