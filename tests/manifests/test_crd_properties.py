"""What a model accepts, its CRD stores without loss, and every process writes it the same."""

import os
import pickle
import subprocess
import sys

import pytest
from hypothesis import given
from pydantic import ValidationError
from support.api import ROOT, Api, manifest
from support.field_types import CASES, MODELS, resource_of, sent
from support.properties import seeded

from wireloom import ApiError, Client, Metadata, UsageError
from wireloom.manifests.crds import crd_of
from wireloom.model.typed.resources import as_kind
from wireloom.testing.crds import CRD

Sample = resource_of(CASES)
KIND = as_kind(Sample)


def accepted(name):
    """The arguments, of those drawn for a case, that its model takes."""
    drawn, kept = [{}], []

    @seeded(25)
    @given(CASES[name][1])
    def draw(value):
        drawn.append({"it": value})

    draw()
    for fields in drawn:
        try:
            MODELS[name](**fields)
        except ValidationError:
            continue
        kept.append(fields)
    assert any(kept), f"the model of {name!r} takes none of its values"
    return kept


@pytest.fixture(scope="module")
def examples():
    return {name: accepted(name) for name in CASES}


@pytest.fixture(scope="module")
def api(servers):
    api, crd = Api(servers["mgmt"]), crd_of(Sample)
    api.install(crd)
    api.create(KIND, "first", spec={})
    yield api
    api.client.delete(CRD, "", crd["metadata"]["name"])
    api.clean()


@pytest.fixture(scope="module")
def client(api):
    with Client(api.server.kubeconfig) as client:
        yield client


@pytest.mark.parametrize("name", CASES)
def test_the_server_stores_what_the_model_accepts(client, examples, name):
    def values(sample):
        return {key: one.it for key, one in getattr(sample.spec, f"case{list(CASES).index(name)}").items()}

    spec = {name: {str(n): MODELS[name](**fields) for n, fields in enumerate(examples[name])}}
    sample = Sample(metadata=Metadata(name=f"case{list(CASES).index(name)}", namespace="default"), spec=spec)
    stored = client.apply(sample)
    assert values(stored) == values(sample)
    copy = Sample(metadata=Metadata(generate_name="copy", namespace="default"), spec=stored.spec)
    assert values(client.create(copy)) == values(sample)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("literal or None", "c"),
        ("enums or None", [2]),
        ("int or word", "other"),
        ("int or words", "a-b"),
        ("float within fractions", 0.5),
        ("float within fractions", -1.5),
        ("int range", 48),
        ("uint64", -1),
        ("datetime", "2020-01-02T03:04:05"),
        ("naive datetime", "2020-01-02T03:04:05Z"),
        ("ipv6", "10.0.0.1"),
        ("any network", "10.0.0.0/33"),
        ("url", "no url"),
        ("base64", "a"),
        ("set", ["a", "a"]),
        ("pattern of words", "a\N{EM DASH}b"),
        ("pattern of digits", "a"),
        ("pattern of letters", "a1"),
    ],
    ids=str,
)
def test_the_server_still_refuses_what_is_outside_the_type(api, name, value):
    with pytest.raises(ApiError, match=rf"spec\.{name}\Wa\W+it"):
        api.client.create(manifest(KIND, "a", "default", spec={name: {"a": {"it": value}}}), manager="test")


def test_a_value_that_was_assigned_is_not_lost_on_its_way(api, client):
    sample = client.apply(
        Sample(metadata=Metadata(name="b", namespace="default"), spec={"any": {"a": {"it": 1}}})
    )
    [part] = getattr(sample.spec, f"case{list(CASES).index('any')}").values()
    for part.it, why in [
        (float("nan"), "is infinite or not a number"),
        ([2**63 + 1], "is beyond the 64-bit"),
    ]:
        with pytest.raises(UsageError, match=rf"^Case\.it {why}"):
            client.apply(sample)
        with pytest.raises(UsageError):
            client.patch(sample, {"spec": sample.spec})
    assert api.get(KIND, "b")["spec"] == {"any": {"a": {"it": 1}}}


@pytest.mark.system
def test_every_process_writes_the_same_values_and_prints_the_same_crd(examples):
    here = sent(examples).splitlines()
    for seed, zone in [("1", "UTC"), ("2", "XYZ-5:45")]:
        env = os.environ | {"PYTHONHASHSEED": seed, "TZ": zone, "PYTHONPATH": str(ROOT / "tests")}
        command = [sys.executable, "-c", "from support.field_types import main; main()"]
        there = subprocess.check_output(command, input=pickle.dumps(examples), env=env)
        assert there.decode().splitlines() == here
