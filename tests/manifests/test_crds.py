"""What an API server makes of the CRD that `wireloom crds` prints."""

import subprocess

import pytest
from support.api import ROOT, Api
from support.installation import WIRELOOM, eventually

from wireloom import ApiError, Client, Condition, Kind
from wireloom.local import find

RACK = Kind("racks.wireloom.test/v1", "Rack")


def kubectl(server, *args, given=None):
    command = [find("kubectl"), "--kubeconfig", server.kubeconfig, "--cache-dir=", *args]
    done = subprocess.run(command, input=given, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")  # so the server had no warning either
    return done.stdout


@pytest.fixture(scope="module")
def server(servers):
    server = next(iter(servers))
    printed = subprocess.check_output([*WIRELOOM, "crds", ROOT / "tests/apps/typed_racks.py"], text=True)
    kubectl(server, "apply", "-f-", given=printed)
    with Client(server.kubeconfig) as client:
        eventually(lambda: client.has(RACK))
    yield server
    kubectl(server, "delete", "-f-", given=printed)


@pytest.fixture
def api(server):
    api = Api(server)
    yield api
    api.clean()


def test_the_server_fills_in_defaults_but_not_none_or_a_factory(api):
    spec = api.create(RACK, "a", spec={"size": 1, "slots": [{"name": "top"}]})["spec"]
    assert spec == {
        "size": 1,
        "colour": "red",
        "slots": [{"name": "top", "watts": 100}],
        "span": {"low": 0, "high": 5},
        "timeout": 30,
    }


def test_unknown_fields_are_pruned_except_where_the_model_is_free_form(api):
    kept = {
        "config": {"a": {"b": [1, None]}},
        "anything": [1, {"two": 2}],
        "limits": {"cpu": 0.5},
        "template": {"metadata": {"labels": {"app": "web"}}},
        "port": "http",
        "serial-number": "AB",
        "anySpan": {"low": 9, "high": 1},  # the rule on `span` is not on its type
        "timeout": None,
    }
    api.create(RACK, "a", spec={"size": 1})
    spec = api.client.patch(
        RACK,
        "default",
        "a",
        [{"op": "replace", "path": "/spec", "value": {"size": 1, "unknown": 1, "site": None, **kept}}],
        manager="test",
    )["spec"]
    assert {name: spec[name] for name in kept} == kept
    assert not {"unknown", "site"} & set(spec)
    assert api.patch(RACK, "a", {"spec": {"port": 80}})["spec"]["port"] == 80


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"size": None}, "spec.size: Required value"),
        ({"size": 0}, "greater than or equal to 1"),
        ({"size": 50}, "less than 50"),
        ({"colour": "green"}, 'supported values: "red", "blue"'),
        ({"mode": "slow"}, 'supported values: "fast", "safe"'),
        ({"serial-number": "ab"}, "should match"),
        ({"tags": ["good", "bad"]}, r"spec.tags\[1\].*no bad tags"),
        ({"tags": list("abcd")}, "at most 3 items"),
        ({"zones": ["a", "a"]}, "Duplicate value"),
        ({"slots": [{"name": "a"}, {"name": "a", "watts": 1}]}, "Duplicate value"),
        ({"span": {"low": 11}}, "low is above high"),
        ({"limits": {"cpu": "much"}}, "must be of type number"),
        ({"port": True}, "spec.port"),
        ({"built": "yesterday"}, "date-time"),
    ],
)
def test_the_server_refuses_what_the_model_would(api, spec, message):
    with pytest.raises(ApiError, match=message):
        api.create(RACK, "a", spec={"size": 1} | spec)


def test_rules_see_the_old_value_and_the_whole_object(api):
    api.create(RACK, "a", spec={"size": 1, "site": "north"})
    with pytest.raises(ApiError, match="site is immutable"):
        api.patch(RACK, "a", {"spec": {"site": "south"}})
    with pytest.raises(ApiError, match="that name is reserved"):
        api.create(RACK, "reserved", spec={"size": 1})


def test_conditions_are_whole_and_one_of_each_type(api, server):
    with Client(server.kubeconfig) as client:
        rack = client.patch_status(
            api.create(RACK, "a", spec={"size": 1}), conditions=[Condition(type="Ready", status=None)]
        )
    [ready] = rack["status"]["conditions"]
    for conditions, message in [
        ([ready, ready | {"status": "True"}], "Duplicate value"),
        ([{"type": "Ready", "status": "True"}], "lastTransitionTime: Required value"),
        ([ready | {"reason": "two words"}], "should match"),
    ]:
        with pytest.raises(ApiError, match=message):
            api.patch(RACK, "a", {"status": {"conditions": conditions}}, subresource="status")


def test_kubectl_prints_the_columns_by_short_name_and_by_category(api, server):
    with Client(server.kubeconfig) as client:
        rack = api.create(RACK, "a", spec={"size": 7})
        client.patch_status(rack, conditions=[Condition(type="Ready", status=True)])
    assert kubectl(server, "get", "rk").split()[:7] == ["NAME", "SIZE", "READY", "AGE", "a", "7", "True"]
    assert "red" in kubectl(server, "get", "hardware", "-o", "wide").split()
