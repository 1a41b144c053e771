"""What must hold for any key, name and kubeconfig."""

import copy
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.kube.configs import PLANTED, SERVER, Authority, b64, document, everything_in
from support.properties import NAMES, seeded

from wireloom import Key, Kind, WireloomError
from wireloom.api.cache_specs import cache_id
from wireloom.kube.config.kubeconfig import KubeconfigError, Trust, parse_argocd, parse_untrusted
from wireloom.model.names import shorten
from wireloom.store.reads import object_topic
from wireloom.store.work_items import WorkItem

KEYS = st.builds(
    Key, st.sampled_from(["a", "a.b", "A_b-c", "c" * 253]), st.sampled_from(["", "a", "a-b"]), NAMES
)


@seeded(200)
@given(controller=st.sampled_from(["a", "a-b", "a_b"]), key=KEYS)
def test_a_key_and_its_work_item_are_read_back_from_their_text(controller, key):
    assert Key.parse(str(key)) == key
    assert WorkItem.parse(str(WorkItem(controller, key)).encode()) == WorkItem(controller, key)


@seeded(200)
@given(st.tuples(*[st.text("a/:\0", max_size=2)] * 3))
def test_parts_that_would_read_back_as_others_make_no_key(parts):
    if parts[0] and parts[2] and not {"/", "\0"} & {*"".join(parts)}:
        assert Key.parse(str(Key(*parts))) == Key(*parts)
    else:
        with pytest.raises(WireloomError):
            Key(*parts)


@seeded(100)
@given(
    st.sets(
        st.tuples(
            st.sampled_from(["v1", "a/v1", "a.b/v1", "a/v2"]),
            st.sampled_from(["A", "A-b", "v1"]),
            st.sampled_from(["", "a", "a=b", "a,b"]),
            st.sampled_from(["", "a=b"]),
            st.sampled_from(["", "a", "b"]),
            KEYS,
        ),
        min_size=10,
    )
)
def test_no_two_scopes_share_a_cache_and_no_two_objects_a_topic(places):
    caches, topics = set(), set()
    for version, kind, labels, fields, namespace, key in places:
        caches.add(cache := cache_id(Kind(version, kind, labels=labels, fields=fields), namespace))
        topics.add(topic := object_topic(cache, key.cluster, f"{key.namespace}/{key.name}"))
        assert topic.split("|", 3)[:2] == [cache, key.cluster]  # as the Lua takes it apart
    assert (len(caches), len(topics)) == (len({place[:-1] for place in places}), len(places))


@seeded(100)
@given(st.text("a-._", max_size=250), st.sets(st.text("ab", min_size=1, max_size=2), min_size=2))
def test_shortened_names_fit_a_label_and_stay_apart(middle, endings):
    names = {shorten(f"a{middle}{ending}") for ending in endings}
    assert len(names) == len(endings)
    assert all(len(name) <= 63 and name[0].isalnum() and name[-1].isalnum() for name in names)


AUTHORITY = Authority()
PAIR = AUTHORITY.issue("alice")
TRUST = Trust(
    exec_commands=(f"{SERVER} proxy-url=http://127.0.0.1:3128 tls-server-name={PLANTED} A=b login *",)
)
KUBECONFIG = document(
    {
        "certificate-authority-data": b64(AUTHORITY.pem),
        "proxy-url": f"http://me:{PLANTED}@127.0.0.1:3128",
        "tls-server-name": PLANTED,
        "extensions": [{"name": PLANTED, "extension": {PLANTED: PLANTED}}],
    },
    {
        **PAIR.user,
        "token": PLANTED,
        "exec": {
            "command": "login",
            "args": [PLANTED],
            "env": [{"name": "A", "value": "b"}],
            "provideClusterInfo": True,
        },
    },
    name=PLANTED,
)
ARGO_CD = {
    "bearerToken": PLANTED,
    "proxyUrl": f"http://me:{PLANTED}@127.0.0.1:3128",
    "tlsClientConfig": {"certData": b64(PAIR.certificate), "keyData": b64(PAIR.key), "insecure": False},
    "execProviderConfig": {"command": "login", "args": [PLANTED], "env": {"A": "b"}},
}
FORMATS = [
    (KUBECONFIG, lambda data: parse_untrusted(data, TRUST)),
    (ARGO_CD, lambda data: parse_argocd("https://127.0.0.1:6443", data, TRUST)),
]
in_each_format = pytest.mark.parametrize(("valid", "parse"), FORMATS, ids=["kubeconfig", "Argo CD"])
PIECES = [
    *"\t\n \"'[]{},:#%&*!|>?@\\\0é",
    PLANTED,
    "- ",
    ": ",
    "<<: ",
    "&a ",
    "*a",
    "!!map ",
    "!!str ",
    "---\n",
    "\\ud800",
]
TEXTS = st.lists(st.sampled_from([*PIECES, "https://"]), max_size=3).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=3,
)


def check_outcome(parse, data):
    try:
        access = parse(data)
    except KubeconfigError as error:
        shown = everything_in(error)
    else:
        shown = repr(access).replace(access.server, "")
        assert access.server.startswith("https://")
        assert not any([access.skip_tls_verify, access.token_file, access.auth_provider])
    assert PLANTED not in shown
    assert b64(PAIR.key)[60:80] not in shown


def slots(value):
    for place in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, place
        yield from slots(value[place])


@in_each_format
@seeded(300)
@given(choose=st.data(), value=VALUES)
def test_any_value_anywhere_gives_an_access_or_an_error_that_quotes_nothing(valid, parse, choose, value):
    changed = copy.deepcopy(valid)
    parent, place = choose.draw(st.sampled_from(list(slots(changed))))
    parent[place] = value
    check_outcome(parse, json.dumps(changed).encode())


@in_each_format
@seeded(300)
@given(
    edits=st.lists(st.tuples(st.integers(0, 99), st.integers(0, 40), st.integers(0, 9), TEXTS), max_size=3)
)
def test_any_damaged_text_gives_an_access_or_an_error_that_quotes_nothing(valid, parse, edits):
    lines = yaml.dump(valid, Dumper=yaml.CSafeDumper).splitlines()
    assert parse("\n".join(lines).encode()).key == PAIR.key
    for row, column, length, text in edits:
        line = lines[row % len(lines)]
        lines[row % len(lines)] = line[:column] + text + line[column + length :]
    check_outcome(parse, "\n".join(lines).encode())


@in_each_format
@seeded(100)
@given(data=st.binary())
def test_any_bytes_give_an_access_or_an_error_that_quotes_nothing(valid, parse, data):
    check_outcome(parse, data + PLANTED.encode())
