"""Writes of fields that the installed CRD lacks."""

import copy
import uuid

import pytest
from support.api import CONFIG_MAP, WIDGET, crd, manifest
from support.installation import eventually

from wireloom import ApiError, App, Client, Condition, FieldsDropped, Key, Kind, Requeue
from wireloom.store.inspect.queue_scan import scan_queue
from wireloom.store.inspect.reports import Reports
from wireloom.store.work_items import WorkItem

TEXT = {"type": "string"}


def shaped(**fields):
    return {"type": "object", "properties": fields}


def volume_crd(kind, **more):
    made = copy.deepcopy(crd(kind))
    conditions = {"type": "array", "items": shaped(type=TEXT, status=TEXT, message=TEXT)}
    status = shaped(
        phase=TEXT, conditions=conditions, disks={"type": "array", "items": shaped(name=TEXT)}, **more
    )
    made["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = shaped(spec=shaped(size=TEXT), status=status)
    return made


def installed(api):
    kind = Kind(f"g{uuid.uuid4().hex[:8]}.wireloom.test/v1", "Volume")
    api.install(volume_crd(kind))
    eventually(lambda: f"apis/{kind.api_version}" in api.client.openapi("/openapi/v3")["paths"])
    return kind


@pytest.fixture
def kind(home):
    return installed(home)


@pytest.fixture
def client(home):
    with Client(home.server.kubeconfig) as opened:
        yield opened


def test_the_key_fails_and_waits_for_the_object_the_crd_or_a_request(start_rig, installation, home, kind):
    app, made = App(), []

    @app.controller(kind, reads=[CONFIG_MAP])
    def provision(ctx, key):
        ctx.get(CONFIG_MAP, "settings")
        if (obj := ctx.get(kind, key)) and "volumeId" not in obj.get("status", {}):
            made.append(f"vol-{len(made)}")
            ctx.patch_status(obj, {"phase": "Made", "volumeId": made[-1]})
        return Requeue(after=0)

    rig, item = start_rig(app), WorkItem("provision", Key("mgmt", home.namespace, "v"))

    def on_timer():
        rig.store.queue.wake([item], "fresh", cause="timer")
        rig.catch_up()
        return rig.step()[0].last_failure

    home.create(kind, "v", spec={"size": "1"})
    [error] = rig.errors()
    assert error.startswith(f"FieldsDropped: Volume {home.namespace}/v was stored without status.volumeId, ")
    assert home.get(kind, "v")["status"] == {"phase": "Made"}

    home.create(CONFIG_MAP, "settings")
    assert rig.errors() == [error]
    assert (on_timer().state, Reports(rig.store.connection).last_failures()[item].failures) == ("terminal", 1)
    assert len(made) == 1

    home.patch(kind, "v", {"spec": {"size": "2"}})
    assert (rig.errors(), len(made)) == ([error], 2)
    assert installation.cli("queue", "retry", "--all").returncode == 0
    assert (rig.errors(), len(made)) == ([error], 3)

    queue = scan_queue(rig.store.connection)
    [report] = map(queue.report, queue.failures)
    assert report.due_in <= 10
    home.client.apply(volume_crd(kind, volumeId=TEXT), manager="test", force=True)
    eventually(lambda: on_timer() is None)
    assert home.get(kind, "v")["status"]["volumeId"] == made[-1] == "vol-3"


@pytest.mark.parametrize(
    ("write", "fields"),
    [
        (
            lambda c, obj, **o: c.patch_status(obj, {"ready": False, "a": {"b": 1}}, **o),
            ("status.a", "status.ready"),
        ),
        (
            lambda c, obj, **o: c.patch_status(obj, {"disks": [{"id": "1"}, {"id": "2"}]}, **o),
            ("status.disks[].id",),
        ),
        (
            lambda c, obj, **o: c.patch_status(
                obj, conditions=[Condition(type="A", status=True, reason="Mine")], **o
            ),
            ("status.conditions[].reason",),
        ),
        (lambda c, obj, **o: c.patch(obj, {"spec": {"sise": "2"}}, **o), ("spec.sise",)),
        (lambda c, obj, **o: c.patch(obj, [{"op": "add", "path": "/spec/x", "value": 1}], **o), ("spec.x",)),
        (lambda c, obj, **o: c.patch(obj, {"status": {"phase": "Made"}}, **o), ("status",)),
        (lambda c, obj, **o: c.patch(obj, [{"op": "add", "path": "/status", "value": {}}], **o), ("status",)),
    ],
)
@pytest.mark.system
def test_each_way_to_lose_a_field_fails_unless_it_is_allowed(home, client, kind, write, fields):
    with pytest.raises(FieldsDropped) as dropped:
        write(client, home.create(kind, "v", spec={"size": "1"}))
    assert dropped.value.fields == fields
    assert write(client, home.create(kind, "allowed", spec={"size": "1"}), allow_loss=True)["spec"] == {
        "size": "1"
    }


def test_an_apply_of_a_status_alone_fails(home, client, kind):
    home.create(kind, "v", spec={"size": "1"})
    with pytest.raises(FieldsDropped, match="use patch_status"):
        client.apply(manifest(kind, "v", home.namespace, status={"phase": "Made"}))


def test_nulls_and_what_we_fill_in_ourselves_are_no_loss(home, client, kind):
    obj = home.create(kind, "v", spec={"size": "1"})
    obj = client.patch_status(obj, {"old": {"older": None}, "disks": [{"name": "a", "old": None}]})
    obj = client.patch_status(obj, conditions=[Condition(type="A", status=True, message="m")])
    assert obj["status"] == {
        "disks": [{"name": "a"}],
        "conditions": [{"type": "A", "status": "True", "message": "m"}],
    }
    assert client.patch(obj, obj | {"spec": {"size": "2"}})["spec"] == {"size": "2"}


def test_a_built_in_kind_is_checked_too_and_a_create_stores_nothing(home, client):
    with pytest.raises(ApiError, match=r'unknown field "spec\.colour"'):
        client.create(manifest(WIDGET, "w", home.namespace, spec={"size": 1, "colour": "red"}))
    assert home.get(WIDGET, "w") is None
    created = client.create(manifest(CONFIG_MAP, "c", home.namespace, date={}), allow_loss=True)
    with pytest.raises(FieldsDropped, match="without date, "):
        client.patch(created, {"date": {"a": "b"}})
