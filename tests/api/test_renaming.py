"""A controller that gets another name."""

import pytest
from support.api import CONFIG_MAP, WIDGET, manifest
from support.installation import eventually
from support.rig import child_of, widget_operator

from wireloom import HOME, App, Key, UsageError
from wireloom.api.cache_plan import AlwaysOn
from wireloom.api.controller_registry import ControllerRegistry
from wireloom.reconcile.finalizers.orphaning import WITNESS
from wireloom.store.membership.heartbeats import ControllerInfo, Heartbeat
from wireloom.store.work_items import WorkItem

ADVICE = 'If new was called old, give it previous_names=["old"]'


def operator(name, **options):
    def body(ctx, obj):
        data = {"size": str(obj["spec"]["size"]), f"by-{name}": "yes"}
        ctx.apply(child_of(obj, data=data), owner=obj)
        ctx.apply(manifest(CONFIG_MAP, obj["metadata"]["namespace"], "default", data=data), owner=obj)

    return widget_operator(body, name=name, owns=[CONFIG_MAP], clusters=HOME, **options)[0]


def children(home):
    found = home.get(CONFIG_MAP, "w"), home.get(CONFIG_MAP, home.namespace, namespace="default")
    return [one and one["data"] for one in found]


@pytest.fixture
def renamed(start_rig, home):
    """Starts the controller under its new name, once it has run under the old one."""
    rigs = [start_rig(operator("old"))]
    home.widget("w")
    assert rigs[0].errors() == []

    def start(**options):
        rigs[-1].close()
        rigs.append(start_rig(operator("new", **options)))
        return rigs[-1]

    return start


def test_previous_names_takes_over_the_fields_the_finalizer_and_the_witness(renamed, home):
    [old_witness] = home.list(WITNESS)
    home.patch(WIDGET, "w", {"spec": {"size": 2}})
    rig = renamed(previous_names=["older", "old"])
    assert rig.errors() == []
    assert children(home) == [{"size": "2", "by-new": "yes"}] * 2
    metadata = home.get(WIDGET, "w")["metadata"]
    assert metadata["finalizers"] == ["wireloom.io/new-children"]
    assert metadata["annotations"] == {"wireloom.io/new-children": "mgmt"}
    [witness] = home.list(WITNESS)
    assert witness != old_witness


def test_an_owner_that_was_deleted_before_the_rename_is_cleaned_up(renamed, home):
    home.delete(WIDGET, "w")
    assert renamed(previous_names=["old"]).errors() == []
    assert (home.get(WIDGET, "w"), children(home)[1]) == (None, None)


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.system
def test_without_it_the_error_and_status_name_the_option_which_then_mends_all(
    renamed, installation, home, deleted
):
    rig = renamed()
    assert rig.errors() == []
    home.delete(WIDGET, "w") if deleted else home.patch(WIDGET, "w", {"spec": {"size": 2}})
    error = eventually(lambda: next((one for one in rig.errors() if ADVICE in one), None))
    assert "no process has the controller old" in error
    assert ADVICE in installation.cli("status").stderr

    rig = renamed(previous_names=["old"])
    rig.store.queue.wake([WorkItem("new", Key("mgmt", home.namespace, "w"))], "backlog", cause="revision")
    assert rig.errors() == []
    assert children(home)[1] == (None if deleted else {"size": "2", "by-new": "yes"})
    assert (home.get(WIDGET, "w") is None) == deleted
    assert ADVICE not in installation.cli("status").stderr


def test_the_new_name_waits_for_the_last_worker_of_the_old_one(renamed, installation, home):
    rig, old_worker = (
        renamed(previous_names=["old"]),
        Heartbeat.here("worker", 1, {"old": ControllerInfo("")}),
    )
    rig.store.heartbeats.beat(old_worker)
    assert rig.errors() == ["a worker still runs this controller as old, and it starts once that has stopped"]
    assert children(home)[0] == {"size": "1", "by-old": "yes"}
    assert "Keys of new wait: a worker still runs" in installation.cli("status").stderr
    rig.store.heartbeats.leave(old_worker)
    eventually(lambda: not rig.errors() and children(home)[0] == {"size": "1", "by-new": "yes"})


def test_previous_names_cannot_be_those_of_a_running_controller():
    with pytest.raises(UsageError, match="a controller of that name still exists"):
        ControllerRegistry([operator("old"), operator("new", previous_names=["old"])], AlwaysOn())
    with pytest.raises(UsageError, match="previous_names= takes a list"):
        App().controller(WIDGET, previous_names="old")
    with pytest.raises(UsageError, match="'new' cannot be one"):
        operator("new", previous_names=["new"])
