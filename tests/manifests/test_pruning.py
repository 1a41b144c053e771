"""What one schema would lose of another's objects, as a real server prunes them."""

import pytest
from support.api import crd, manifest

from wireloom import Kind
from wireloom.manifests.pruning import losses
from wireloom.model.kinds import CRD

FREE = {"x-kubernetes-preserve-unknown-fields": True}
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def fields(**properties):
    return {"type": "object", "properties": properties}


def list_of(items):
    return {"type": "array", "items": items}


def map_of(values):
    return {"type": "object", "additionalProperties": values}


# By field: its schema as it is written and as it is stored, a value, and what is lost.
CASES = {
    "same": (fields(a=TEXT), fields(a=TEXT, b=TEXT), {"a": "x"}, []),
    "nested": (fields(a=TEXT, b=TEXT), fields(a=TEXT), {"a": "x", "b": "x"}, ["nested.b"]),
    "listed": (list_of(fields(a=TEXT)), list_of(fields()), [{"a": "x"}], ["listed[].a"]),
    "freelist": (list_of(fields(a=TEXT)), list_of(fields()) | FREE, [{"a": "x"}], []),
    "mapped": (map_of(fields(a=TEXT)), map_of(fields()), {"k": {"a": "x"}}, ["mapped.*.a"]),
    "intomap": (fields(a=TEXT), map_of(TEXT), {"a": "x"}, []),
    "unmapped": (map_of(TEXT), fields(), {"k": "x"}, ["unmapped.*"]),
    "intofree": (fields(a=fields(b=TEXT)), fields() | FREE, {"a": {"b": "x"}}, []),
    "unfreed": (fields() | FREE, fields(), {"k": "x"}, ["unfreed.*"]),
    "belowfree": (fields(a=fields(b=TEXT)), fields(a=fields()) | FREE, {"a": {"b": "x"}}, ["belowfree.a.b"]),
    "template": (fields(kind=TEXT), fields(), {"kind": "x"}, ["template.kind"]),
    "widened": (WHOLE, {"type": "number"}, 1, []),
    "either": (WHOLE, {"x-kubernetes-int-or-string": True}, 1, []),
}
WRITTEN, STORED, VALUES = ({name: case[part] for name, case in CASES.items()} for part in range(3))


def test_each_loss_is_named():
    found = losses(fields(metadata=fields(name=TEXT), **WRITTEN), fields(**STORED))
    assert [one.path for one in found] == [path for case in CASES.values() for path in case[3]]
    assert [one.path for one in found if not one.is_certain] == ["unmapped.*", "unfreed.*"]


@pytest.mark.parametrize(
    ("written", "stored", "loss"),
    [
        (WHOLE, TEXT, "a (integer to string)"),
        ({"type": "number"}, WHOLE, "a (number to integer)"),
        (fields(b=TEXT), list_of(TEXT), "a (object to array)"),
    ],
)
def test_another_type_is_a_loss(written, stored, loss):
    assert list(map(str, losses(fields(a=written), fields(a=stored)))) == [loss]


def test_a_server_prunes_just_those(home):
    kind = Kind(f"{home.namespace}.example.com/v1", "Case")
    definition = crd(kind)
    definition["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": fields(**STORED)}
    home.create(CRD, definition["metadata"]["name"], spec=definition["spec"])
    home.install(definition)
    stored = home.client.create(manifest(kind, "one", home.namespace, **VALUES), manager="test", dry_run=True)
    assert {name for name in CASES if stored[name] != VALUES[name]} == {
        name for name, case in CASES.items() if case[3]
    }
