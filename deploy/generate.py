"""Writes what the chart takes from the code: `make chart`, or `python deploy/generate.py`.

Helm cannot call Python, so each App is made here with marks for settings. Where a mark comes out in a role,
the file has `${flag}`, which the templates fill in. A rule that only a switch brings has it in `when`.
What --webhook-url brings is in files of its own, which the templates read only if the webhook is enabled.
"""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from wireloom.operators.bgp import install as bgp_jobs
from wireloom.operators.wiring import install as wiring

from wireloom import App, to_yaml
from wireloom.installation.rbac import of_profiles, of_webhook, rbac_of
from wireloom.loading.operators import ENTRY_POINTS, Operator, find_operators
from wireloom.loading.options import Option, options_of
from wireloom.manifests import permissions, rbac
from wireloom.manifests.crds import crds_of
from wireloom.manifests.permissions import Permission
from wireloom.model.objects import Object
from wireloom.reconcile.finalizers.clean_up_binding import BOUND_IN
from wireloom.settings import FleetSettings, Settings

CHART = Path(__file__).with_name("chart")

_INSTALLATION = "${installation}"
_ANY_URL = "https://any.example"
_HEADER = "# Written by deploy/generate.py. Run `make chart` instead of editing it.\n"
_SET_BY_THE_CHART = ("health_probe_bind_address", "metrics_bind_address", "rollout_configmap")
# Accounts for the Pods that an operator itself starts, by operator.
_COMPANIONS = {"bgp": bgp_jobs.account("${service-account-name}", "${namespace}")}

Values = Mapping[str, Any]


def files() -> dict[str, str]:
    """By their paths in the chart."""
    operators = find_operators(sorted(entry_points(group=ENTRY_POINTS).names))
    documents = {"runtime": _of_runtime(), "profiles": _of_profiles(), "wiring-agent": _of_wiring_agent()}
    documents["webhook"] = _access(None, lambda _: _roles(_to_admit([], url=_ANY_URL)), {}, {})
    for operator in operators:
        documents[f"operators/{operator.name}"] = _of_operator(operator)
        documents[f"handlers/{operator.name}"] = _of_handlers(operator)
    for crd in crds_of(_app(operator, {}) for operator in operators):
        documents[f"crds/{crd['metadata']['name']}"] = crd
    written = {f"generated/{name}.yaml": _HEADER + to_yaml(one) for name, one in documents.items()}
    return written | {"values.schema.json": json.dumps(_schema(operators), indent=2) + "\n"}


def _of_runtime() -> Object:
    def roles(values: Values) -> list[Object]:
        return rbac_of([], FleetSettings(**values), at_home=True, installation=_INSTALLATION)

    marks = {"secret_namespace": "mark-secrets", "lease_namespace": "mark-leases"}
    switches = {one: True for one in options_of(FleetSettings) if one.shape == "switch"}
    lists = [one for one in options_of(Settings) if one.shape == "list"]
    return _access(FleetSettings, roles, marks, switches) | {
        "separators": {_name(one): _separator(one) for one in lists}
    }


def _of_profiles() -> Object:
    def roles(values: Values) -> list[Object]:
        return _roles(of_profiles(FleetSettings(clusterprofile_provider_file="any", **values)))

    return _access(FleetSettings, roles, {"clusterprofile_namespace": "mark-profiles"}, {})


def _separator(option: Option) -> str:
    """Between the values of a repeatable flag, in its variable."""
    values: Values = {option.name: "1,2"}
    return "," if len(getattr(Settings(**values), option.name)) == 2 else "\n"


def _of_operator(operator: Operator) -> Object:
    def needs(apps: list[App]) -> Iterator[Permission]:
        yield from permissions.of_operators(apps, at_home=True, installation=_INSTALLATION)
        yield from _to_admit(apps, url="")

    companions = _COMPANIONS.get(operator.name, [])
    return _by_settings(operator, needs, companions) | {
        "crds": [crd["metadata"]["name"] for crd in crds_of([_app(operator, {})])],
        "companions": companions,
    }


def _of_handlers(operator: Operator) -> Object:
    return _by_settings(operator, partial(_to_admit, url=_ANY_URL), [])


def _to_admit(apps: list[App], *, url: str) -> Iterator[Permission]:
    fleet = FleetSettings.model_construct(webhook_url=url, lease_namespace=_placeholder("lease_namespace"))
    return of_webhook(apps, fleet, at_home=True, installation=_INSTALLATION)


def _roles(granted: Iterable[Permission]) -> list[Object]:
    return rbac.manifests(granted, role="any", namespace="any", account="any")


def _by_settings(
    operator: Operator, needs: Callable[[list[App]], Iterable[Permission]], companions: list[Object]
) -> Object:
    """What it `needs`, under each of its settings that shows in that or in the `companions`."""

    def roles(values: Values) -> list[Object]:
        return _roles(needs([_app(operator, values)]))

    marks: dict[str, str] = {}
    switches: dict[Option, Any] = {}
    for number, option in enumerate(options_of(operator.settings)):
        mark, default = f"mark-{number}-x", option.field.default
        if option.shape == "switch":
            switches[option] = True
        elif isinstance(default, str):
            with suppress(ValidationError):  # then it is no name
                shown = json.dumps([roles({option.name: mark}), companions])
                if mark in shown or _placeholder(option.name) in shown:
                    marks[option.name] = mark
                elif not default:
                    switches[option] = mark
    return _access(operator.settings, roles, marks, switches)


def _app(operator: Operator, values: Values) -> App:
    if isinstance(operator.source, App):
        return operator.source
    app = operator.source(*([operator.settings(**values)] if operator.settings else []))
    assert isinstance(app, App)
    return app


def _access(
    model: type[BaseModel] | None,
    roles: Callable[[Values], list[Object]],
    marks: Mapping[str, str],
    switches: Mapping[Option, Any],
) -> Object:
    """`switches` has a value that turns each on."""

    def rules(values: Values) -> Iterator[tuple[str, str]]:
        text = json.dumps(roles(values))
        for name, mark in marks.items():
            text = text.replace(mark, _placeholder(name))
        for role in json.loads(text):
            # The chart's templates derive each clean-up role from the Role that it repeats.
            for rule in () if BOUND_IN in role["metadata"].get("labels", ()) else role.get("rules", ()):
                yield role["metadata"].get("namespace", ""), json.dumps(rule)

    all_off = {**marks, **{one.name: type(on)() for one, on in switches.items()}}
    always = list(rules(all_off))
    reasons: dict[tuple[str, str], list[str]] = defaultdict(list, {rule: [] for rule in always})
    for option, on in switches.items():
        for rule in rules(all_off | {option.name: on}):
            if rule not in always:
                reasons[rule].append(_name(option))
    grants = defaultdict(list)
    for (namespace, text), when in reasons.items():
        grants[namespace, tuple(when)].append(json.loads(text))
    used = {name for _, when in grants for name in when}
    return {
        "defaults": {"installation": "", "lease-namespace": ""}
        | {
            _name(one): one.field.default
            for one in options_of(model)
            if one.name in marks or _name(one) in used
        },
        "grants": [
            {"namespace": namespace, **({"when": when} if when else {}), "rules": granted}
            for (namespace, when), granted in grants.items()
        ],
    }


def _of_wiring_agent() -> Object:
    socket = "${socket-folder}/${socket-name}"
    return {"manifests": wiring.agent("${namespace}", "${image}", underlay="", runtime_socket=socket)}


def _schema(operators: list[Operator]) -> Object:
    schema: Object = yaml.safe_load(Path(__file__).with_name("schema.yaml").read_text())
    schema["properties"]["operators"]["items"] = {"enum": [operator.name for operator in operators]}
    meanings: dict[str, list[Object]] = defaultdict(list)
    models: list[type[BaseModel]] = [Settings, *(one.settings for one in operators if one.settings)]
    for model in models:
        fields = model.model_json_schema(by_alias=False)["properties"]
        for option in options_of(model):
            field = {key: value for key, value in fields[option.name].items() if key != "title"}
            if "$ref" in json.dumps(field):  # of a nested model, which the operator itself checks
                field = {"description": option.field.description or ""}
            if not (option.is_secret or option.name in _SET_BY_THE_CHART or field in meanings[_name(option)]):
                meanings[_name(option)].append(field)
    schema["properties"]["settings"]["properties"] = {
        name: fields[0] if len(fields) == 1 else {"anyOf": fields}
        for name, fields in sorted(meanings.items())
    }
    _require(schema, yaml.safe_load((CHART / "values.yaml").read_text()))
    return schema


def _require(schema: Object, defaults: Values) -> None:
    """Helm drops a value that is set to null. This has it named, where a template would stumble over it."""
    if "properties" in schema and defaults:
        needed = [name for name, value in defaults.items() if value or value is False]
        schema["required"] = [name for name in needed if name != "resources"]
        for name in needed:
            _require(schema["properties"][name], defaults[name])


def _name(option: Option) -> str:
    return option.flag.removeprefix("--")


def _placeholder(field: str) -> str:
    return f"${{{field.replace('_', '-')}}}"


def main() -> None:
    for name in [name for name in os.environ if name.startswith("WIRELOOM_")]:
        del os.environ[name]
    wanted = files()
    shutil.rmtree(CHART / "generated", ignore_errors=True)
    for path, text in wanted.items():
        (CHART / path).parent.mkdir(parents=True, exist_ok=True)
        (CHART / path).write_text(text)


if __name__ == "__main__":
    main()
