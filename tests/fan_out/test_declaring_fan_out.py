"""What `fan_out=` and `Kind.ANY` accept, and the CRDs and roles that follow from them."""

import pytest
from kubernetes.client import V1LabelSelector
from support.api import CONFIG_MAP, ROOT, WIDGET
from support.manual import blocks
from support.parcels import PARCEL, parcel_operator

from wireloom import App, Kind, Model, Resource, UsageError
from wireloom.api.cache_plan import AlwaysOn
from wireloom.api.controller_registry import ControllerRegistry
from wireloom.manifests.crds import crds_of
from wireloom.manifests.permissions import of_operators
from wireloom.model.selectors import labels_match

FLEET = {"eu": {"region": "eu", "tier": "edge"}, "us": {"region": "us"}, "bare": {}}


class Selector(Model):
    match_labels: dict[str, str] | None = None


def selected(selector):
    text = parcel_operator()._controllers[0].fan_out.selector_of({"spec": {"clusters": selector}})
    return [name for name, labels in FLEET.items() if text is not None and labels_match(text, labels)]


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        (None, []),
        ("", []),
        (" \n", []),
        ("region in (eu, us), !tier", ["us"]),
        ({}, ["eu", "us", "bare"]),
        ({"region": "eu"}, ["eu"]),
        ({"matchLabels": {"region": "us"}, "matchExpressions": None}, ["us"]),
        ({"matchLabels": {"region": "eu"}} | expression("tier", "DoesNotExist"), []),
        (expression("region", "NotIn", "eu"), ["us", "bare"]),
        (expression("tier", "Exists"), ["eu"]),
        (V1LabelSelector(match_labels={"region": "eu"}), ["eu"]),
        (Selector(match_labels={"region": "us"}), ["us"]),
    ],
)
def test_what_a_selector_selects(selector, names):
    assert selected(selector) == names


@pytest.mark.parametrize(
    ("selector", "words"),
    [
        (["eu"], "not list"),
        (True, "not bool"),
        ({"matchlabels": {"region": "eu"}}, "and not 'matchlabels'"),
        ({"matchLabels": ["region=eu"]}, "a dict in matchLabels"),
        ({"region": None}, "None cannot be a value"),
        ({"matchLabels": {"canary": True}}, "put it in quotes"),
        ({"matchLabels": {"region": "eu,us"}}, "'eu,us' cannot be a value"),
        (expression("!region", "Exists"), "is not the key"),
        (expression("region", "in", "eu"), "choose from In, NotIn"),
        (expression("region", "NotIn"), "need a list of values"),
    ],
)
def test_a_bad_selector_is_an_error_and_never_another_selector(selector, words):
    with pytest.raises(UsageError, match=words):
        selected(selector)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kind": WIDGET, "fan_out": "region=eu"}, "takes a function"),
        ({"kind": WIDGET, "fan_out": str, "clusters": "a=b"}, "clusters= does not apply"),
        ({"singleton": "fleet", "fan_out": str}, "a singleton has none"),
        ({"kind": WIDGET, "withdraw": False}, "only with fan_out="),
        ({"kind": WIDGET, "reads": [Kind.ANY]}, "only for owns="),
        ({"kind": Kind.ANY}, "only for owns="),
        ({"singleton": "cluster", "owns": [Kind.ANY]}, "name their kinds"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(options, words):
    with pytest.raises(UsageError, match=words):
        App().controller(**options, name="c")(lambda ctx, key: None)


def test_two_fan_outs_cannot_share_a_status():
    with pytest.raises(UsageError, match="deliver and other both fan out Parcel"):
        ControllerRegistry([parcel_operator(), parcel_operator(name="other")], AlwaysOn())


def test_the_crd_gets_the_status_beside_the_authors_own():
    class Status(Model):
        note: str = ""

    class Crate(Resource, api_version="example.com/v1"):
        status: Status | None = None

    app = App()
    app.controller(Crate, name="c", fan_out=str)(lambda ctx, key: None)
    [version] = crds_of([app])[0]["spec"]["versions"]
    status = version["schema"]["openAPIV3Schema"]["properties"]["status"]
    assert set(status["properties"]) == {"conditions", "fanOut", "note"}
    columns = [one["name"] for one in version["additionalPrinterColumns"]]
    assert columns == ["Ready", "Selected", "Current", "Failing", "Age"]


def test_any_kind_grants_only_its_inventory_and_members_get_nothing_of_the_home_kind():
    def granted(app, at_home):
        permissions = of_operators([app], at_home=at_home, installation="wireloom")
        return {(one.namespace, one.resource) for one in permissions if one.resource != "events"}

    assert granted(parcel_operator(), False) == {("default", "controllerrevisions")}
    assert granted(parcel_operator(owns=[CONFIG_MAP]), False) == {("", "configmaps")}
    assert ("", f"{PARCEL.kind.lower()}s/status") in granted(parcel_operator(), True)


def test_the_manual_shows_the_whole_example_which_has_under_30_lines():
    example, [shown] = (ROOT / "examples/bundle/bundle.py").read_text(), blocks("fan-out.md", "python")
    assert shown == example.partition('"""\n\n')[2]
    assert len(example.splitlines()) < 30
