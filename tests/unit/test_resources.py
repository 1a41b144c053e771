import base64

import pytest
from pydantic import BaseModel, SecretStr

from wireloom import Kind, Model, Resource, WireloomError
from wireloom.api.sensitive import secrets_in
from wireloom.engine.plans import change_of
from wireloom.model.models import to_json
from wireloom.model.patches import changes_nothing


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
