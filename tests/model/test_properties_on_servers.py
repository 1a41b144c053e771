"""Our selectors, versions and keys, judged by a real API server and a real Redis."""

import itertools
from importlib import resources

import pytest
import redis
from hypothesis import example, given
from hypothesis import strategies as st
from support.api import CONFIG_MAP, NAMESPACE, Api
from support.properties import NAMES, seeded

from wireloom import App, Key, Kind
from wireloom.api import terms
from wireloom.model import selectors
from wireloom.model.errors import ApiError, UsageError
from wireloom.model.versions import is_older

CLUSTER_ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole")

LABELS = st.sampled_from(["a", "x.io/b", "in"])
VALUES = st.sampled_from(["", "1", "2", "10", "B.c", "in"])
GAPS = st.sampled_from(["", " "])
REQUIREMENTS = st.one_of(
    st.tuples(st.sampled_from(["", "!"]), GAPS, LABELS),
    st.tuples(LABELS, GAPS, st.sampled_from(["=", "==", "!="]), GAPS, VALUES),
    st.tuples(LABELS, GAPS, st.sampled_from("<>"), GAPS, st.sampled_from(["1", "2", "010"])),
    st.tuples(
        LABELS,
        st.sampled_from([" in", " notin"]),
        GAPS,
        st.lists(VALUES, max_size=2).map(lambda values: f"({', '.join(values)})"),
    ),
).map("".join)
FIELDS = st.tuples(
    st.sampled_from(["metadata.name", "metadata.namespace"]),
    st.sampled_from(["=", "==", "!="]),
    st.sampled_from(["", "c1", "c2", "selectors", r"c1\,c2", r"a\=b"]),
).map("".join)


@pytest.fixture(scope="module")
def api(servers):
    api = Api(servers["edge2"], "selectors")
    api.create(NAMESPACE, api.namespace)
    for number, values in enumerate(itertools.product([None, "", "1", "10", "B.c"], [None, "2", "in"])):
        labels = {key: value for key, value in zip(["a", "x.io/b"], values, strict=True) if value is not None}
        api.create(CONFIG_MAP, f"c{number}", metadata={"labels": labels})
    yield api
    api.clean()


def listed(api, **selector):
    return api.client.list(CONFIG_MAP, api.namespace, **selector)


def labels_of(obj):
    return obj["metadata"].get("labels", {})


@seeded(150)
@given(st.lists(REQUIREMENTS, max_size=3))
def test_a_label_selector_picks_what_the_server_picks(api, requirements):
    selector = selectors.both(",".join(requirements[:1]), ", ".join(requirements[1:]))
    picked = listed(api, labels=selector)
    assert [obj for obj in listed(api) if selectors.labels_match(selector, labels_of(obj))] == picked
    for obj in picked:  # and the cache's index passes them all
        found_by = {terms.label_term(*label) for label in labels_of(obj).items()}
        assert all(found_by & {*clause} for clause in terms.label_clauses(selector))


@seeded(300)
@given(st.lists(st.sampled_from([*"a1,=!()<-/_ ", " in ", "A", "a" * 64]), max_size=6).map("".join))
@example("A/a")
@example("a_a/a")
@example(f"a={'a' * 64}")
@example(f"a>{2**63}")
def test_a_label_selector_is_refused_here_if_the_server_refuses_it(api, selector):
    try:
        listed(api, labels=selector)
    except ApiError:
        with pytest.raises(UsageError):
            selectors.parse_labels(selector)
    else:
        selectors.parse_labels(selector)


@seeded(60)
@given(st.lists(FIELDS, max_size=2).map(",".join))
def test_a_field_selector_picks_what_the_server_picks(api, selector):
    assert [obj for obj in listed(api) if selectors.fields_match(selector, obj)] == listed(
        api, fields=selector
    )


@pytest.fixture(scope="module")
def is_older_in_lua(redis_server):
    source = resources.files("wireloom.store.lua").joinpath("lib/versions.lua").read_text()
    with redis.Redis.from_url(redis_server.url) as client:
        script = client.register_script(f"{source}\nreturn is_older(ARGV[1], ARGV[2])")
        yield lambda *versions: bool(script(args=versions))


NUMBERS = st.builds(sum, st.tuples(st.sampled_from([0, 2**53, 2**63, 10**19, 10**30]), st.integers(0, 12)))
ODD_VERSIONS = st.text("019a-. \n٣", max_size=3)


@seeded(200)
@given(NUMBERS, NUMBERS)
@example(9, 10)
@example(10**19 + 1, 10**19 + 2)
def test_decimal_versions_are_ordered_as_numbers_in_python_and_lua(is_older_in_lua, one, other):
    assert is_older(str(one), str(other)) == is_older_in_lua(str(one), str(other)) == (one < other)


@seeded(200)
@given(ODD_VERSIONS, ODD_VERSIONS)
@example("1", "٣")
def test_python_and_lua_agree_on_any_versions(is_older_in_lua, one, other):
    assert is_older(one, other) == is_older_in_lua(one, other)


def test_objects_of_any_name_are_each_reconciled_read_and_woken(start_rig, home):
    names = {"n" * 252 + "a", "n" * 252 + "b", "system:node:x", "a|o|b@1"}
    seeded(30)(given(NAMES)(lambda name: names.add(name)))()
    roles, app, seen = Kind(CLUSTER_ROLE.api_version, "ClusterRole", labels=home.namespace), App(), {}

    @app.controller(roles, reads=[CONFIG_MAP])
    def role(ctx, key):
        wanted = ctx.get(CONFIG_MAP, "wanted", namespace=home.namespace)
        seen[key] = ctx.get(roles, key)["metadata"]["name"], wanted is not None

    rig = start_rig(app)
    for name in names:
        home.create(CLUSTER_ROLE, name, metadata={"labels": {home.namespace: ""}})
    assert rig.ran() == sorted(names)
    home.create(CONFIG_MAP, "wanted")
    assert rig.ran() == sorted(names)
    assert seen == {Key("mgmt", "", name): (name, True) for name in names}
