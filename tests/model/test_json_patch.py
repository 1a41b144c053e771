"""A JSON Patch has the same outcome in a plan and a read-only run as on a server."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.api import CONFIG_MAP, WIDGET, Api, crd, manifest
from support.properties import seeded

from wireloom import ApiError
from wireloom.client.read_only import ReadOnlyClient
from wireloom.inprocess.diffs import change_of
from wireloom.inprocess.dry_run import DryRunClient, ServerDryRunClient
from wireloom.kube.config.kubeconfig import load_home
from wireloom.model.kinds import Kind
from wireloom.model.patching.edits import difference, patched

SPEC = {"one": 1, "yes": True, "list": [1, [2], {"a": 3}], "map": {"a": "b", "-1": 0}, "a~b": "x", "a/b": 0.5}
KIND = Kind("patches.wireloom.test/v1", "Thing")
REFUSED = "refused"


@pytest.fixture(scope="module")
def api(servers):
    api = Api(servers["mgmt"])
    api.install(crd(KIND))
    api.create(KIND, "a", spec=SPEC)
    yield api
    api.clean()
    api.client.delete(Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition"), "", f"things.{KIND.group}")


def outcome(client, patch, **options):
    """As text, in which 1 is not True."""
    try:
        spec = client.patch(KIND, "default", "a", patch, manager="test", **options).get("spec")
    except ApiError:
        return REFUSED
    return json.dumps(spec, sort_keys=True)


def read_only(api):
    obj = api.get(KIND, "a")
    return ReadOnlyClient("mgmt", KIND, lambda *_: obj)


def step(op, path, value=None):
    return {"op": op, "path": f"/spec/{path}", "value": value}


@pytest.mark.parametrize(
    ("step", "is_refused"),
    [
        (step("test", "one", True), True),
        (step("test", "yes", 1), True),
        (step("test", "list", [True, [2], {"a": 3}]), True),
        (step("test", "one", 1.0), True),
        (step("test", "absent/a", None), True),
        (step("add", "list/4", 0), True),
        (step("add", "list/-5", 0), True),
        (step("add", "list/ 1", 0), True),
        (step("replace", "list/3", 0), True),
        (step("replace", "absent/a", 0), True),
        (step("remove", "absent"), True),
        ({"op": "replace", "path": "/metadata/name", "value": "b"}, True),
        ({"op": "remove", "path": "/metadata"}, True),
        ({"op": "remove", "path": ""}, True),
        ({"path": "/spec"}, True),
        ("remove", True),
        # RFC 6902 refuses these, and a server does not.
        (step("replace", "absent", 0), False),
        (step("replace", "list/-1", 0), False),
        (step("add", "list/-1", 0), False),
        (step("remove", "list/-1"), False),
        (step("add", "list/01", 0), False),
        (step("test", "absent", None), False),
        (step("remove", "a~b"), False),
        ({"op": "add", "path": "/spec/new"}, False),
    ],
    ids=str,
)
def test_a_plan_and_a_read_only_run_do_as_the_server_does(api, step, is_refused):
    expected = outcome(api.client, [step], dry_run=True)
    assert (expected == REFUSED) == is_refused
    assert outcome(read_only(api), [step]) == expected
    with ServerDryRunClient(load_home(str(api.server.kubeconfig), None)) as dry:
        plan = DryRunClient(dry, lambda kind: kind, set())
        outcome(plan, {"metadata": {"labels": {"a": "b"}}})  # The server is asked only about a first change.
        # The plan asks about the sum as a merge patch, which cannot store a null.
        assert outcome(plan, [step]) == expected.replace('"new": null, ', "")


_WORDS = ["one", "list", "map", "a", "a~0b", "a~1b", "new", "0", "1", "2", "3", "-", "-1", "-3", "-4", "+1"]
_PLACES = ["", "", "/list", "/list", "/map", "/list/1", "/list/-1", "/one"]
_PATHS = st.builds("/spec{}/{}".format, st.sampled_from(_PLACES), st.sampled_from(_WORDS))
_VALUES = st.sampled_from([0, 1, True, 0.5, "x", "b", None, [2], [], {"a": 3}, {}])
_STEPS = st.fixed_dictionaries(
    {"op": st.sampled_from(["add", "replace", "remove", "test"]), "path": _PATHS, "value": _VALUES}
) | st.fixed_dictionaries({"op": st.sampled_from(["copy", "move"]), "path": _PATHS, "from": _PATHS})


def test_any_patch_has_the_servers_outcome(api):
    here, outcomes = read_only(api), set()

    @seeded(500)
    @given(st.lists(_STEPS, min_size=1, max_size=2))
    def check(patch):
        outcomes.add(expected := outcome(api.client, patch, dry_run=True))
        assert outcome(here, patch) == expected

    check()
    assert len(outcomes) > 30


def test_a_refusal_quotes_no_value_and_changes_nothing():
    obj = manifest(CONFIG_MAP, "a", data={"a": "planted"})
    with pytest.raises(ApiError, match=r"^the JSON Patch cannot test /data/a$") as caught:
        patched(
            obj, [{"op": "add", "path": "/b", "value": 1}, {"op": "test", "path": "/data/a", "value": ""}]
        )
    assert (caught.value.__context__, "b" in obj) == (None, False)


def test_true_in_place_of_1_is_a_change():
    before, after = (manifest(WIDGET, "a", spec={"on": [value]}) for value in (1, True))
    assert difference(before, after) == {"spec": {"on": [True]}}
    assert "+  - true" in change_of("mgmt", before, after, kind=WIDGET, secrets=()).diff
