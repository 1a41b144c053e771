"""What follows from a handler's declaration with no cluster: errors, caches, rights and patches."""

from datetime import timedelta

import pytest
from admission.gatekeeping import Rack
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AnyUrl, ValidationError
from support.api import CONFIG_MAP, POD, WIDGET, manifest
from support.properties import seeded
from wireloom.webhook.handling.mutations import Mutation

from wireloom import HOME, App, Kind, Model, Resource, UsageError
from wireloom.api.controller_registry import ControllerRegistry
from wireloom.client.scope import Scope
from wireloom.fleet.shared_caches import always_on
from wireloom.installation.rbac import rbac_of
from wireloom.loading.operators import load_apps
from wireloom.manifests.crds import crds_of
from wireloom.model.patching.differences import carried, steps_between
from wireloom.model.patching.edits import is_same
from wireloom.model.patching.json_patch import json_patched
from wireloom.model.typed.resources import typed
from wireloom.settings import FleetSettings
from wireloom.store.membership.registry import Member, SecretRef


def handle(ctx, request): ...


def app_with(phase="validate", kind=WIDGET, function=handle, **options):
    getattr(app := App(), phase)(kind, **options)(function)
    return app


def registry_of(app, **scope):
    return ControllerRegistry([app], always_on(FleetSettings()), Scope(**scope))


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"operations": ["create"]}, "takes some of CREATE, UPDATE, DELETE"),
        ({"operations": "CREATE"}, "put its value in brackets"),
        ({"operations": []}, "takes some of"),
        ({"phase": "mutate", "operations": ["DELETE"]}, "stores no object to change"),
        ({"subresources": ["scale"]}, "not 'scale'"),
        ({"failure_policy": "ignore"}, 'must be "Fail" or "Ignore"'),
        ({"timeout": 30}, "at most 29 seconds"),
        ({"timeout": None}, "above 0"),
        ({"namespaces": ["kube-system"]}, "cannot lock the cluster"),
        ({"labels": "size>3"}, "cannot compare labels"),
        ({"clusters": "a b"}, "cannot read 'a b'"),
        ({"clusters": ["edge1"]}, "a selector is on labels"),
        ({"selector": "a=b"}, "has no option selector="),
        ({"function": lambda request: None}, "two arguments"),
        ({"kind": Kind.ANY}, "cannot take Kind.ANY"),
        ({"kind": handle}, "takes a Kind"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(options, error):
    with pytest.raises(UsageError, match=error):
        app_with(**options)


def test_an_operator_whose_own_namespace_is_kube_system_still_loads():
    [app] = load_apps(["pxe"], {"pxe_namespace": "kube-system"})
    assert ("kube-system",) in [one.namespaces for one in app._handlers]


def test_enforce_needs_a_model_and_brings_its_crd():
    with pytest.raises(UsageError, match="takes a Resource"):
        App().enforce(WIDGET)
    (app := App()).enforce(Rack)
    assert [crd["spec"]["names"]["kind"] for crd in crds_of([app])] == ["Rack"]


def test_one_function_serves_two_kinds_but_a_name_serves_a_kind_once():
    app = app_with()
    app.validate(POD)(handle), app.mutate(WIDGET)(handle)
    assert len(registry_of(app).handlers) == 3
    app.validate(WIDGET, name="Handle_")(handle)
    with pytest.raises(UsageError, match="give one a name="):
        registry_of(app)


def test_a_handlers_own_kind_is_cached_only_with_an_index():
    def full_caches(app):
        member = Member("edge1", SecretRef("", "", "", ""))
        return {id for id, cache in registry_of(app).caches(member).items() if cache.full}

    app = app_with(kind=POD, reads=[CONFIG_MAP], clusters=HOME)
    assert full_caches(app) == {"v1/ConfigMap"}
    app.index(POD)(lambda pod: pod["metadata"]["name"])
    assert full_caches(app) == {"v1/ConfigMap", "v1/Pod"}


def test_only_namespace_narrows_a_handler_and_leaves_out_an_optional_one_that_it_cannot():
    [narrowed] = registry_of(app_with(), namespaces=("a", "b")).handlers.values()
    assert narrowed.namespaces == narrowed.kind.namespaces == ("a", "b")
    assert not registry_of(app_with(kind=Kind("v1", "Node"), optional=True), namespaces=("a",)).handlers
    with pytest.raises(UsageError, match="leaves handler handle no object"):
        registry_of(app_with(kind=Kind("v1", "Node")), namespaces=("a",))


def rights(app, *, at_home=True, **settings):
    rules = (
        rule
        for one in rbac_of([app], FleetSettings(**settings), at_home=at_home)
        for rule in one.get("rules", ())
    )
    return {
        (*rule["resources"], *rule.get("resourceNames", ())): rule["verbs"]
        for rule in rules
        if "webhook" in str(rule) or "widgets" in rule["resources"]
    }


def test_rights_are_by_name_and_for_an_optional_handler_only_with_the_url():
    validating, mutating = (
        (f"{one}webhookconfigurations", "wireloom.wireloom.io") for one in ("validating", "mutating")
    )
    assert rights(app_with()) == {
        validating: ["get", "create", "patch", "delete"],
        mutating: ["get", "delete"],
        ("secrets", "wireloom-webhook"): ["create", "delete"],  # Registration has the other verbs there.
        ("widgets",): ["get", "list"],
    }
    assert rights(app_with(clusters=HOME), at_home=False)[validating] == ["get", "delete"]
    assert rights(app_with(optional=True)) == rights(App()) == {}
    assert rights(app_with(optional=True), webhook_url="https://hooks.example.com") == rights(app_with())


@pytest.mark.parametrize(
    "url",
    [
        "http://a",
        "a:9443",
        "https://",
        "https://u:p@a",
        "https://a?b",
        "https://a#b",
        "https://a:0",
        "https://a:65536",
        "https://0.0.0.0",
        "https://a/../b",
        "https://a b",
        "https://[1]",
    ],
)
def test_a_url_that_no_api_server_can_use_is_refused(url):
    with pytest.raises(ValidationError):
        FleetSettings(webhook_url=url)


def test_a_url_is_taken_as_people_type_it():
    assert (
        FleetSettings(webhook_url=" HTTPS://[fd00::1]:9443/hooks/\r\n").webhook_url
        == "https://[fd00::1]:9443/hooks"
    )


JSON = st.recursive(
    st.sampled_from([None, True, 1, 0, False, "", "a"]),
    lambda parts: (
        st.lists(parts, max_size=3) | st.dictionaries(st.sampled_from(["a", "~1", "/", "-", "0", ""]), parts)
    ),
    max_leaves=8,
)


@seeded(200)
@given(JSON, JSON)
def test_a_patch_leads_from_any_object_to_any_other(before, after):
    stored = {"spec": before}
    steps = list(steps_between(stored, carried(stored, stored, {"spec": after})))
    assert is_same(json_patched(stored, steps), {"spec": after})


class Item(Model):
    url: AnyUrl
    n: int = 0


class Shelf(Resource, api_version="example.com/v1"):
    items: list[Item]
    waits: list[timedelta]
    sites: set[AnyUrl]


A, B = {"url": "http://A.com", "odd": None}, {"url": "http://B.com"}
SHELF = manifest(Kind("example.com/v1", "Shelf"), "s", "n", metadata={"labels": {"a": "b"}})
SHELF |= {"items": [A, B], "waits": ["PT90S"], "sites": ["http://Z.com", "http://Y.com"]}


def mutated(edit):
    [handler], shelf = app_with("mutate", Shelf)._handlers, typed(Shelf, SHELF)
    mutation = Mutation(handler, None, SHELF, shelf)
    edit(shelf)
    return json_patched(SHELF, list(steps_between(SHELF, mutation.outcome(shelf))))


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        (lambda shelf: shelf.items.insert(0, Item(url="http://c/")), {"items": [{"url": "http://c/"}, A, B]}),
        (lambda shelf: shelf.items.pop(0), {"items": [B]}),
        (lambda shelf: shelf.items.reverse(), {"items": [B, A]}),
        (lambda shelf: setattr(shelf.items[1], "n", 0), {"items": [A, B | {"n": 0}]}),
        (lambda shelf: shelf.waits.insert(0, timedelta(0)), {"waits": ["PT0S", "PT90S"]}),
        (lambda shelf: shelf.sites.remove(AnyUrl("http://z.com")), {"sites": ["http://y.com/"]}),
        (
            lambda shelf: shelf.metadata.labels.update(a=None),
            {"metadata": SHELF["metadata"] | {"labels": {}}},
        ),
    ],
)
def test_a_typed_mutation_respells_nothing_that_it_has_not_changed(edit, changed):
    assert mutated(edit) == SHELF | changed


def test_a_typed_mutation_cannot_make_its_object_invalid():
    with pytest.raises(UsageError, match="fails its model"):
        mutated(lambda shelf: shelf.waits.append("soon"))
