import pytest
from support.deployed import printed

from wireloom import ApiError

from . import upstream
from .contest import TOPOLOGY, Contest

BAR = {"matchLabels": {"class": "bar"}}


@pytest.fixture
def contest(wireloom_fleet):
    """The API server alone: admission needs no operator."""
    return Contest(wireloom_fleet(crds=printed("crds", "problems")))


def facts(crds):
    def fields(schema, path):
        assert "default" not in schema
        yield f"{path}: {schema['type']}"
        yield from (f"{path}.{name} is required" for name in schema.get("required", ()))
        for name, part in schema.get("properties", {}).items():
            if "." in path or name in ("spec", "status"):
                yield from fields(part, f"{path}.{name}")
        for inner in filter(None, map(schema.get, ("items", "additionalProperties"))):
            yield from fields(inner, f"{path}[]")

    found = set()
    for crd in crds:
        names, [version] = crd["spec"]["names"], crd["spec"]["versions"]
        naming = crd["metadata"]["name"], version["name"], crd["spec"]["scope"], names.get("shortNames", [])
        found |= {
            repr([naming, version["subresources"]]),
            *fields(version["schema"]["openAPIV3Schema"], names["kind"]),
        }
    return found


def term(operator, *values, key="class"):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


@pytest.mark.parametrize("source", upstream.CRDS)
def test_our_crds_have_the_originals_fields(source):
    ours, theirs = facts(printed("crds", "problems")), facts(upstream.CRDS[source])
    assert theirs == facts(upstream.CRDS["stated"])
    assert theirs - ours == set()
    assert ours - theirs == {
        "Problem.spec is required",
        "Problem.spec.template.spec is required",
        "ProblemEnvironment.spec is required",
        "Problem.spec.template.metadata.labels: object",
        "Problem.spec.template.metadata.labels[]: string",
        "Problem.spec.template.metadata.annotations: object",
        "Problem.spec.template.metadata.annotations[]: string",
    }


@pytest.mark.parametrize("source", upstream.SAMPLES)
def test_our_crds_accept_the_originals_samples_as_they_are(contest, source):
    assert {sample["kind"] for sample in upstream.SAMPLES[source]} == set(upstream.FIELDS)
    for sample in upstream.SAMPLES[source]:
        assert contest.api.create(sample).get("spec") == sample.get("spec")


def test_a_negative_size_and_a_name_too_long_for_a_label_are_refused(contest):
    with pytest.raises(ApiError, match=r"spec\.assignableReplicas"):
        contest.problem(-1)
    with pytest.raises(ApiError, match=r"metadata\.name becomes a label"):
        contest.problem(0, "x" * 64)
    contest.problem(0, "x" * 63)


def test_malformed_selectors_are_refused_in_labs_and_in_templates(contest):
    for selector in (
        term("Near", "a"),
        term("In"),
        {"matchExpressions": [{"key": "class", "operator": "NotIn"}]},
        term("Exists", "a"),
        term("Exists", key="no key"),
        term("In", "no value"),
        {"matchLabels": {"no key": "a"}},
        {"matchLabels": {"class": "no value"}},
    ):
        with pytest.raises(ApiError, match=r"spec\.workerSelectors\[0\]"):
            contest.lab(workerSelectors=[selector])
        with pytest.raises(ApiError, match=r"spec\.template\.spec\.workerSelectors\[0\]"):
            contest.problem(0, template={"spec": TOPOLOGY | {"workerSelectors": [selector]}})


def test_a_labs_placement_is_final_and_each_refusal_names_the_real_field(contest):
    changes = [
        ("workerName", "a", "b"),
        ("workerName", "a", ""),
        ("workerName", "a", None),
        ("topologyFile", TOPOLOGY["topologyFile"], {"configMapRef": {"key": "other.yml"}}),
        ("workerSelectors", None, [BAR]),
        ("workerSelectors", None, [{}]),
        ("workerSelectors", [BAR], None),
        ("workerSelectors", [BAR], []),
        ("workerSelectors", [BAR], [{"matchLabels": {"class": "foo"}}]),
        ("workerSelectors", [term("In", "a")], [term("In", "b")]),
        ("workerSelectors", [term("In", "a")], [term("NotIn", "a")]),
        ("workerSelectors", [term("Exists")], [term("Exists", key="zone")]),
    ]
    for number, (field, before, after) in enumerate(changes):
        lab = contest.lab(f"lab{number}", **{field: before})
        with pytest.raises(ApiError, match=rf"spec\.{field}: .*{field} cannot be changed"):
            contest.api.patch(lab, {"spec": {field: after}})
    with pytest.raises(ApiError, match="spec: Required"):
        contest.api.patch(lab, {"spec": None})


def test_what_is_not_final_can_be_edited(contest):
    edit = {"workerName": "a", "configFiles": [TOPOLOGY["topologyFile"]]}
    for lab in (contest.lab("absent"), contest.lab("empty", workerName="")):
        assert contest.api.patch(lab, {"spec": edit})["spec"] == TOPOLOGY | edit
    problem = contest.problem(0, template={"spec": TOPOLOGY | edit})
    other = {"workerName": "b", "workerSelectors": [BAR], "topologyFile": {"configMapRef": {"key": "b.yml"}}}
    contest.api.patch(problem, {"spec": {"template": {"spec": other}}})


def test_the_agent_may_write_a_lab_back_without_its_empty_fields(contest):
    hollow = [{"matchLabels": {}, "matchExpressions": []}, term("Exists")]
    for number, selectors in enumerate(([], hollow)):
        lab = contest.lab(f"lab{number}", workerName="", workerSelectors=selectors)
        assert contest.adopt(lab)["spec"] != lab["spec"]


def test_the_largest_selectors_stay_within_the_servers_budget_for_rules(contest):
    key, value = f"{'d' * 253}/{'k' * 61}", "v" * 63
    selector = {
        "matchLabels": {f"{key}{n}": value for n in range(16)},
        "matchExpressions": [{"key": key, "operator": "In", "values": ["v"] * 64}] * 16,
    }
    lab = contest.lab(workerSelectors=[selector] * 32)
    assert contest.api.patch(lab, {"spec": {"workerName": "a"}})["spec"]["workerName"] == "a"
