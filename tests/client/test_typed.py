import subprocess
import threading

import pytest
import structlog
from pydantic import BaseModel, Field
from support.api import CONFIG_MAP, GADGET, WIDGET, manifest
from support.installation import eventually
from support.rig import writes_served

from wireloom import App, Client, Condition, Conflict, Key, Kind, Metadata, Model, Resource, WireloomError
from wireloom.local import find

EVENT = Kind("v1", "Event")


class Port(Model):
    number: int


class GadgetSpec(Model):
    max_size: int = 10
    topology_label: str = Field("", alias="topology_label")
    startup_config: str | None = Field(None, alias="startup-config")
    ports: list[Port] = Field(default_factory=list)


class GadgetStatus(Model):
    phase: str | None = None
    conditions: list[Condition] = Field(default_factory=list)


class Gadget(Resource, api_version="example.com/v1", scope="Cluster"):
    spec: GadgetSpec = GadgetSpec()
    status: GadgetStatus = GadgetStatus()


@pytest.fixture
def client(home):
    with Client(home.server.kubeconfig) as opened:
        yield opened


def events_about(home, obj):
    events = home.list(EVENT, namespace=obj["metadata"].get("namespace", "default"))
    return [event for event in events if event["involvedObject"].get("uid") == obj["metadata"]["uid"]]


def test_every_spelling_and_every_unknown_field_survives_being_written_back(home, client):
    spec = {
        "maxSize": 3,
        "topology_label": "rack",
        "startup-config": "a.cfg",
        "ports": [{"number": 1, "new-field": {"deep": []}}],
        "max_size": "another field altogether",
    }
    home.create(GADGET, "g", spec=spec, extra={"top": True})
    gadget = client.get(Gadget, "g")
    assert (gadget.spec.max_size, gadget.spec.topology_label, gadget.spec.startup_config) == (
        3,
        "rack",
        "a.cfg",
    )
    gadget.spec.ports.append(Port(number=2))
    gadget.spec.startup_config = None
    assert client.patch(gadget, {"spec": gadget.spec}).spec.ports[1].number == 2
    del spec["startup-config"]
    spec["ports"].append({"number": 2})
    assert home.get(GADGET, "g")["spec"] == spec

    client.apply(client.get(Gadget, "g"))
    stored = home.get(GADGET, "g")
    assert (stored["spec"], stored["extra"]) == (spec, {"top": True})


def test_a_new_object_says_only_what_was_set(client):
    gadget = Gadget(metadata=Metadata(name="new"))
    gadget.spec.ports.append(Port(number=1))
    assert client.dry_run(gadget).model_dump(exclude_unset=True)["spec"] == {"ports": [{"number": 1}]}


def test_a_part_that_would_drop_fields_is_refused():
    class Plain(BaseModel):
        size: int

    with pytest.raises(WireloomError, match=r"Holder\.parts would drop the fields that Plain does not know"):

        class Holder(Model):
            parts: dict[str, list[Plain]] | None


def test_indexes_mappings_and_reads_are_typed(start_rig, home):
    app, seen = App(), []
    ours = Gadget.narrowed(labels={"test": home.namespace})

    @app.index(ours)
    def by_size(gadget):
        return str(gadget.spec.max_size)

    def named(key, gadget):
        return [Key(key.cluster, home.namespace, gadget.spec.topology_label)]

    @app.controller(WIDGET, watches=[(ours, named)])
    def widget(ctx, key):
        seen.append((key.name, ctx.list(ours)[0].spec.max_size, ctx.lookup(by_size, "4")))

    rig = start_rig(app)
    home.create(
        GADGET, "g", metadata={"labels": {"test": home.namespace}}, spec={"maxSize": 4, "topology_label": "w"}
    )
    rig.settle()
    [(name, size, found)] = seen
    assert (name, size, found[Key("mgmt", "", "g")].metadata.name) == ("w", 4, "g")


def test_a_conditions_time_moves_only_with_its_status_and_kubectl_can_wait_for_it(home, client):
    old = {"type": "Ready", "status": "False", "reason": "A", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    home.create(GADGET, "g")
    home.patch(GADGET, "g", {"status": {"conditions": [old]}}, subresource="status")
    gadget = client.get(Gadget, "g")
    assert Condition.of(gadget, "Other").status is None

    still = [Condition(type="Ready", status=False, reason="B", message="why")]
    ready = Condition.of(client.patch_status(gadget, conditions=still), "Ready")
    assert (ready.status, ready.reason, ready.observed_generation) == (False, "B", 1)
    assert ready.last_transition_time.year == 2020
    before = writes_served(home, ["gadgets"])
    client.patch_status(gadget, conditions=still)
    assert writes_served(home, ["gadgets"]) == before

    gadget = client.patch_status(
        gadget, GadgetStatus(phase="Up"), conditions=[Condition(type="Ready", status=True)]
    )
    assert (gadget.status.phase, gadget.status.conditions[0].last_transition_time.year > 2020) == ("Up", True)
    wait = [
        "wait",
        "--for=condition=Ready",
        "gadget/g",
        "--timeout=20s",
        f"--cache-dir={home.server.folder}/kubectl",
    ]
    subprocess.run([find("kubectl"), f"--kubeconfig={home.server.kubeconfig}", *wait], check=True)


def test_an_unknown_condition_can_be_read_from_a_typed_object(home, client):
    home.create(GADGET, "g")
    unknown = Condition(type="Ready", status=None, reason="Lost")
    ready = Condition.of(client.patch_status(client.get(Gadget, "g"), conditions=[unknown]), "Ready")
    assert (ready.status, ready.reason) == (None, "Lost")


def test_writers_that_share_the_conditions_lose_none_of_each_others(home, client):
    stale = home.create(GADGET, "g")
    writers = [
        threading.Thread(
            target=client.patch_status,
            args=[stale],
            kwargs={"conditions": [Condition(type=name, status=True)]},
        )
        for name in "ABCDEF"
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert sorted(one["type"] for one in home.get(GADGET, "g")["status"]["conditions"]) == list("ABCDEF")
    with pytest.raises(Conflict):
        client.patch_status(
            stale, conditions=[Condition(type="G", status=True)], version=stale["metadata"]["resourceVersion"]
        )


def test_a_run_on_a_lagging_cache_keeps_anothers_condition(start_rig, home, client):
    app = App()

    @app.controller(Gadget)
    def gadget(ctx, key):
        ctx.patch_status(ctx.get(Gadget, key), conditions=[Condition(type="Ours", status=True)])

    rig = start_rig(app)
    created = home.create(GADGET, "g")
    rig.catch_up()
    rig.stop_watcher()
    client.patch_status(created, conditions=[Condition(type="Theirs", status=False)])
    assert rig.errors() == []
    assert [one.type for one in client.get(Gadget, "g").status.conditions] == ["Theirs", "Ours"]


def test_a_recurring_event_is_counted_and_a_flood_is_cut_off(start_rig, home):
    app = App()

    @app.controller(WIDGET)
    def widget(ctx, key):
        obj = ctx.get(WIDGET, key)
        if obj["spec"]["size"] % 2:
            ctx.event(obj, "Odd", "the size is odd", warning=True)
        for number in range(40 if obj["spec"]["size"] == 3 else 0):
            ctx.event(obj, "Chatter", str(number))

    rig = start_rig(app)
    obj = home.widget("w", 1)
    for size in (2, 3):
        rig.settle()
        home.patch(WIDGET, "w", {"spec": {"size": size}})
    rig.settle()
    events = events_about(home, obj)
    assert [event["count"] for event in events if event["reason"] == "Odd"] == [2]
    assert sum(event["reason"] == "Chatter" for event in events) == 25


def test_a_client_has_the_operators_calls_with_no_redis(home, client):
    owner = home.widget("w")
    child = manifest(CONFIG_MAP, "c", home.namespace, metadata={"labels": {"a": "b"}}, data={"a": "1"})
    applied, before = client.apply(child, owner=owner), writes_served(home)
    assert (
        client.apply(child, owner=owner) == applied == client.get(CONFIG_MAP, "c", namespace=home.namespace)
    )
    assert writes_served(home) == before
    assert client.list(CONFIG_MAP, namespace=home.namespace, labels={"a": "b"}) == [applied]
    assert (client.has(WIDGET), client.has(Kind("example.com/v1", "Nothing"))) == (True, False)
    for _ in range(2):
        client.event(owner, "Seen", "once")
    assert [event["count"] for event in events_about(home, owner)] == [1]
    with pytest.raises(WireloomError, match="an owner in another namespace"):
        client.apply(manifest(CONFIG_MAP, "c", "default"), owner=owner)
    client.delete(applied)
    eventually(lambda: client.get(CONFIG_MAP, "c", namespace=home.namespace) is None)


def test_a_whole_list_of_conditions_is_completed_and_never_erases_a_newer_one(home, client):
    home.create(GADGET, "g")
    gadget = client.get(Gadget, "g")
    gadget.status.conditions.append(Condition(type="example.com/Ours", status=True))
    written = client.patch_status(gadget, gadget.status)
    [ours] = written.status.conditions
    assert (ours.reason, ours.observed_generation, bool(ours.last_transition_time)) == ("True", 1, True)

    client.patch_status(written, conditions=[Condition(type="Theirs", status=True)])
    written.status.phase = "Up"
    with pytest.raises(Conflict):
        client.patch_status(written, written.status)
    assert len(client.get(Gadget, "g").status.conditions) == 2


def test_a_status_write_with_nothing_or_the_whole_object_is_refused(home, client):
    home.create(GADGET, "g")
    gadget = client.get(Gadget, "g")
    for status in (None, gadget):
        with pytest.raises(WireloomError, match=r"as in patch_status\(obj, obj.status\)"):
            client.patch_status(gadget, status)


def test_a_field_whose_loss_is_allowed_is_logged(home, client):
    with structlog.testing.capture_logs() as logs:
        client.patch(home.widget("w"), {"spec": {"misspelt": 1}}, allow_loss=True)
    assert [log["warning"] for log in logs] == ['unknown field "spec.misspelt"']
