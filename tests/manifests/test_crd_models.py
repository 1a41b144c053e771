"""Which Resources get a CRD, and which models cannot have one."""

import enum
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, Literal

import pytest
from pydantic import AliasChoices, Field, Json, PlainSerializer, create_model

from wireloom import App, Column, Kind, Model, Resource, Rule, WireloomError, Write
from wireloom.manifests.crds import crd_of, crds_of

V1 = "example.com/v1"


class Tree(Model):
    branches: list["Tree"] = Field(default_factory=list)


class Size(enum.Enum):
    BIG = "big"
    SMALL = "small"


class Cat(Model):
    sort: Literal["cat"]


class Dog(Model):
    sort: Literal["dog"]


def thing(annotation, **options):
    part = create_model("Spec", __base__=Model, the_field=(annotation, ...))

    class Thing(Resource, api_version=V1, **options):
        spec: part

    return Thing


def version_of(resource):
    return crd_of(resource)["spec"]["versions"][0]


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        (Tree, ".branches[*] cannot be expressed in a CRD: it contains itself"),
        (Cat | Dog, "the only unions"),
        (Annotated[Cat | Dog, Field(discriminator="sort")], "a union of models"),
        (list[str | bool], "[*] cannot be expressed in a CRD: the only unions"),
        (Decimal, "a Decimal is a number or a string"),
        (Decimal | int, "a Decimal is a number or a string"),
        (Json[list[int]], "Json is read as a string"),
        (Literal[1] | str, "the only unions"),
        (Annotated[list[str], PlainSerializer(",".join, return_type=str)], "the only unions"),
        (Annotated[int, Field(validation_alias="other")], "one name of its own"),
        (Annotated[int, Field(validation_alias=AliasChoices("theField", "old"))], "one name of its own"),
        *(
            (Annotated[str, Field(pattern=pattern)], f"Go's patterns cannot have {lacking}")
            for pattern, lacking in [
                (re.compile("^(?!kube-)"), "(?!"),
                (re.compile("(?<=a)b"), "(?<="),
                (re.compile(r"(a)\1"), r"\1"),
                (re.compile("a++"), "++"),
                (re.compile("a # b", re.VERBOSE), "(?x"),
                ("^a{1,1001}$", "more than 1000 repeats"),
                (r"^([a-z]{1,63}\.){1,127}$", "more than 1000 repeats"),
                ("[a-z&&[^b]]", "operations on character classes"),
                (r"\p{Alphabetic}", r"\p{Alphabetic}"),
            ]
        ),
        (tuple[int, str], "it is a tuple"),
        (dict[int, str], "its keys are not strings"),
        (Literal[1, "one"], "its choices are not all"),
        (Callable[[], None], "no form in JSON"),
        (set[tuple[int, ...]], "a set can hold only"),
        (Annotated[str, Field(json_schema_extra={"colour": "red"})], "has no 'colour'"),
    ],
)
def test_what_a_crd_cannot_say_is_refused_by_field(annotation, message):
    with pytest.raises(WireloomError, match=rf"^Thing\.spec\.theField.*{re.escape(message)}"):
        crd_of(thing(annotation))


@pytest.mark.parametrize(
    ("annotation", "schema"),
    [
        (Literal["only"], {"type": "string", "enum": ["only"]}),
        (Annotated[str, Field(json_schema_extra={"format": "uri"})], {"type": "string", "format": "uri"}),
        (
            Annotated[str, Field(json_schema_extra={"pattern": r"^\d$"})],
            {"type": "string", "pattern": r"^\d$"},
        ),
        (int | float, {"type": "number"}),
        (Annotated[float, Field(gt=0)], {"type": "number", "minimum": 0, "exclusiveMinimum": True}),
        (list[int | None], {"type": "array", "items": {"type": "integer", "nullable": True}}),
        (dict[Literal["a", "b"], bool], {"type": "object", "additionalProperties": {"type": "boolean"}}),
        (
            Annotated[Annotated[int, Rule("inner")] | None, Rule("outer")],
            {
                "type": "integer",
                "nullable": True,
                "x-kubernetes-validations": [{"rule": "inner"}, {"rule": "outer"}],
            },
        ),
    ],
)
def test_a_type_becomes_its_schema(annotation, schema):
    root = version_of(thing(annotation))["schema"]["openAPIV3Schema"]
    assert root["properties"]["spec"]["properties"]["theField"] == schema


@pytest.mark.parametrize(
    ("annotation", "path", "shown_as"),
    [
        (list[bool], ".spec.theField[0]", "boolean"),
        (dict[str, float], r".spec.theField.example\.com/x", "number"),
        (dict[str, Any], ".spec.theField.any.depth", "string"),
        (int, ".metadata.labels.app", "string"),
    ],
)
def test_a_column_has_the_type_of_its_field(annotation, path, shown_as):
    columns = version_of(thing(annotation, columns=[Column("It", path)]))["additionalPrinterColumns"]
    assert [(one["name"], one["type"]) for one in columns] == [("It", shown_as), ("Age", "date")]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (".spec.the_field", ".spec.the_field, which the model does not have: choose from theField"),
        (".spec.theField[0]", "which the model does not have"),
        ("spec.theField", "write a JSONPath"),
    ],
)
def test_a_column_must_lead_to_a_field(path, message):
    with pytest.raises(WireloomError, match=f"the column It of Thing.*{re.escape(message)}"):
        crd_of(thing(int, columns=[Column("It", path)]))


def test_each_declared_resource_has_one_crd_unless_it_is_someone_elses():
    class Policy(Resource, api_version=V1): ...

    class Box(Resource, api_version=V1): ...

    class Gateway(Resource, api_version=V1): ...

    class Mouse(Resource, api_version=V1, plural="mice"): ...

    class Theirs(Resource, api_version=V1, crd=False): ...

    class Ingress(Resource, api_version="networking.k8s.io/v1"): ...

    class Deployment(Resource, api_version="apps/v1"): ...

    app = App()
    reads = [Policy.narrowed(labels="a=b"), Box, Theirs, Ingress, Deployment, Kind(V1, "Plain")]
    app.controller(Policy, name="c", reads=reads, writes=[Write(Gateway)])(lambda ctx, key: None)
    app.index(Mouse)(lambda mouse: None)
    plurals = [crd["spec"]["names"]["plural"] for crd in crds_of([app])]
    assert plurals == ["policies", "boxes", "gateways", "mice"]


def test_a_rule_holds_only_where_it_is_written():
    class Pair(Model):
        ruled: Annotated[Size, Rule("self == oldSelf")]
        plain: Size

    root = version_of(thing(Pair))["schema"]["openAPIV3Schema"]
    fields = root["properties"]["spec"]["properties"]["theField"]["properties"]
    assert fields["ruled"] == fields["plain"] | {"x-kubernetes-validations": [{"rule": "self == oldSelf"}]}
    assert "x-kubernetes-validations" not in fields["plain"]


def test_a_resource_inside_another_keeps_its_kind():
    root = version_of(thing(thing(int)))["schema"]["openAPIV3Schema"]
    inner = root["properties"]["spec"]["properties"]["theField"]["properties"]
    assert list(inner) == ["apiVersion", "kind", "metadata", "spec"]


def test_two_models_of_one_kind_are_refused():
    app = App()
    app.controller(thing(int), name="c", reads=[thing(str)])(lambda ctx, key: None)
    with pytest.raises(WireloomError, match=r"two Resources define Thing\.example\.com differently"):
        crds_of([app])
