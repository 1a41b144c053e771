"""Cutting lists into objects, and counting entries, against what a parser makes of the same text."""

import json

from hypothesis import given
from hypothesis import strategies as st

from wireloom.kube.limits import entries_in, most_entries_in
from wireloom.kube.lists.splitter import ListSplitter

TEXTS = st.text('"\\[]{},: é\n', max_size=6) | st.just("items")
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(TEXTS, VALUES, max_size=3)


def split(text, size):
    splitter, items = ListSplitter(), []
    for at in range(0, len(text), size):
        splitter.feed(text[at : at + size])
        items += [json.loads(item) for some in splitter.cut() for item in some]
    return items, json.loads(splitter.rest())


@given(VALUES, st.lists(OBJECTS, max_size=4), VALUES, st.integers(1, 200), st.sampled_from([None, 2]))
def test_a_list_may_be_cut_anywhere(before, items, after, size, indent):
    text = json.dumps({"a": before, "items": items, "z": after}, indent=indent).encode()
    assert split(text, size) == (items, {"a": before, "items": [], "z": after})


def test_objects_may_be_deep_and_long():
    deep = json.loads('{"a":[' * 100 + "]}" * 100)
    items = [deep, {"text": '\\"}' * 50_000}, deep]
    assert split(json.dumps({"items": items}).encode(), 1 << 20) == (items, {"items": []})


@given(VALUES)
def test_entries_are_counted_closely_and_not_inside_strings(value):
    def count(one):
        if isinstance(one, dict):
            return sum(2 + count(part) for part in one.values())
        # An empty list cannot be told from one that has a single number.
        return max(1, sum(1 + count(part) for part in one)) if isinstance(one, list) else 0

    text = json.dumps(value).encode()
    assert entries_in(text) == count(value) <= most_entries_in(text)
