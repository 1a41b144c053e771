import base64
from datetime import datetime
from typing import Any

import pytest
from pydantic import BaseModel, SecretStr, ValidationError

from wireloom import Kind, Model, Resource, WireloomError
from wireloom.inprocess.diffs import change_of
from wireloom.model.patching.patches import changes_nothing
from wireloom.model.sensitive import secrets_in
from wireloom.model.typed.models import to_json
from wireloom.model.typed.resources import as_object, typed


class Spec(Model):
    api_key: str = ""
    keep_days: int | None = 7
    note: str | None = None


def test_a_null_is_sent_only_where_it_overrides_a_default():
    assert to_json(Spec(keep_days=None, note=None), keep_nulls=False) == {"keepDays": None}
    assert to_json(Spec(), keep_nulls=False) == {}


def test_a_null_inside_a_list_is_no_change():
    assert changes_nothing({"items": [{"name": "a"}]}, {"items": [{"name": "a", "error": None}]})
    assert not changes_nothing(
        {"items": [{"name": "a", "error": "x"}]}, {"items": [{"name": "a", "error": None}]}
    )


def test_a_type_that_would_be_written_back_as_asterisks_is_refused():
    with pytest.raises(WireloomError, match=r"Login\.password would be written back as asterisks"):

        class Login(Model):
            password: SecretStr | None


def test_a_secret_field_must_exist():
    class Right(Resource, api_version="example.com/v1", secret_fields=["spec.apiKey"]):
        spec: Spec | None

    with pytest.raises(WireloomError, match=r"Wrong has no field 'spec\.api_key'"):

        class Wrong(Resource, api_version="example.com/v1", secret_fields=["spec.api_key"]):
            spec: Spec


def test_class_keywords_are_not_silently_ignored():
    with pytest.raises(WireloomError, match="not inherited: add api_version="):

        class Base(Resource, sensitive=True):
            pass


def planned(kind, spec, secrets=()):
    obj = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": "a"}, "spec": spec}
    return "\n".join(change_of("mgmt", None, obj, kind=kind, secrets=secrets).diff)


def test_a_plan_masks_secret_settings_also_inside_base64():
    class Settings(BaseModel):
        tokens: dict[str, SecretStr]

    secrets = list(secrets_in([Settings(tokens={"a": "hunter22"})]))
    spec = {"plain": "hunter22", "auth": base64.b64encode(b"user:hunter22").decode(), "size": "large"}
    diff = planned(Kind("example.com/v1", "Thing"), spec, secrets)
    assert (diff.count("(masked)"), "size: large" in diff) == (2, True)


def test_a_plan_masks_only_the_secret_fields_of_a_kind_that_names_them():
    diff = planned(
        Kind("example.com/v1", "Thing", secret_fields=["spec.pin"]), {"pin": "12", "size": "large"}
    )
    assert ("pin: (masked)" in diff, "size: large" in diff) == (True, True)


class Reading(Model):
    taken: datetime | None = None
    counts: dict[str, list[int]] | None = None
    ratio: float = 0
    blob: bytes = b""
    zones: set[int] = set()  # noqa: RUF012 - pydantic copies it
    anything: Any = None


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"taken": datetime(2020, 1, 2)}, "taken has no time zone"),
        ({"counts": {"a": [2**63]}}, "counts is beyond the 64-bit integers"),
        ({"ratio": float("inf")}, "ratio is infinite or not a number"),
        ({"blob": b"\xff"}, "blob has bytes that are not UTF-8"),
        ({"anything": [float("nan")]}, "anything is infinite or not a number"),
        ({"unknown": 2**63 + 1}, "unknown is beyond the 64-bit integers"),
    ],
)
def test_a_model_refuses_what_no_server_can_store(fields, message):
    with pytest.raises(ValidationError, match=message):
        Reading(**fields)


def test_what_a_server_has_stored_is_read_and_written_back():
    class Meter(Resource, api_version="example.com/v1", crd=False):
        spec: Reading

    spec = {"taken": "2020-01-02T03:04:05", "anything": 10**19}
    obj = {"apiVersion": "example.com/v1", "kind": "Meter", "metadata": {"name": "a"}, "spec": spec}
    meter = typed(Meter, obj)
    assert as_object(meter) == obj
    assert as_object(Meter(metadata=meter.metadata, spec=Reading(anything=meter.spec.anything)))


def test_pydantics_own_dump_has_sorted_sets_too():
    reading = Reading(zones={8, 1, 10}, anything={"a": {8, 1}})
    text = reading.model_dump_json(exclude_unset=True)
    assert text == '{"zones":[1,8,10],"anything":{"a":[1,8]}}'
