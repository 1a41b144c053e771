import pytest

from wireloom import Key, Kind, WireloomError
from wireloom.model import selectors
from wireloom.model.names import shorten
from wireloom.model.objects import is_finished
from wireloom.model.patching import patches
from wireloom.model.versions import is_older
from wireloom.store.work_items import WorkItem, retry_delay


@pytest.mark.parametrize("key", [Key("a", "b", "c"), Key("a", "", "system:node:x"), Key("a", "b", "n" * 253)])
def test_keys_and_work_items_survive_as_text(key):
    assert Key.parse(str(key)) == key
    assert WorkItem.parse(str(WorkItem("c", key))) == WorkItem("c", key)


@pytest.mark.parametrize("text", ["name", "a/b/c/d", "/b/c", "a/b/"])
def test_what_is_no_key_is_refused(text):
    with pytest.raises(WireloomError):
        Key.parse(text)


def test_secrets_are_always_sensitive():
    assert Kind("v1", "Secret", sensitive=False).sensitive
    assert not Kind("example.com/v1", "Secret").sensitive


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ("", True),
        ("a=1, b.io/c == 2", True),
        ("a in (0, 1),d notin (1),d!=1,!d,a", True),
        ("empty=", True),
        ("a=2", False),
        ("d=", False),
        ("a notin (1)", False),
        ("!empty", False),
    ],
)
def test_label_selectors(selector, matches):
    assert selectors.labels_match(selector, {"a": "1", "b.io/c": "2", "empty": ""}) == matches


@pytest.mark.parametrize("selector", ["a=1,", "a in 1", "a=b=c", "a b"])
def test_a_bad_selector_is_quoted_in_its_error(selector):
    with pytest.raises(WireloomError, match=f"label selector '{selector}'"):
        Kind("v1", "Pod", labels=selector)


def test_field_selectors_see_omitted_zero_values():
    assert selectors.fields_match("spec.nodeName=,spec.hostNetwork=false,status.phase!=Failed", {"spec": {}})
    assert not selectors.fields_match("spec.nodeName=", {"spec": {"nodeName": "n"}})


def test_only_decimal_versions_have_an_order():
    assert is_older("9", "10")
    assert not any(is_older(*pair) for pair in [("10", "9"), ("9", "9"), ("a", "b"), ("", "1")])


def test_long_names_that_differ_at_the_end_stay_apart():
    one, other = (shorten("n" * 252 + last) for last in "ab")
    assert one != other
    assert len(one) == 63


def test_retries_start_soon_and_are_capped():
    assert 0.375 <= retry_delay(1) <= 0.5
    assert 225 <= retry_delay(10_000) <= 300


OBJECT = {"metadata": {"resourceVersion": "1"}, "spec": {"count": 1, "items": [1]}}


@pytest.mark.parametrize(
    ("patch", "needless"),
    [
        ({"spec": {"count": 1, "items": [1], "unset": None}}, True),
        ({"status": {"unset": None}}, True),
        ({"spec": {"count": True}}, False),
        ({"spec": {"items": []}}, False),
        ({"spec": {"count": None}}, False),
        ({"spec": {"emptyDir": {}}}, False),
        ({"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": None}}}, False),
    ],
)
def test_which_patches_change_nothing(patch, needless):
    assert patches.changes_nothing(OBJECT, patch) == needless


@pytest.mark.parametrize(
    ("spec", "all_ours"),
    [
        ({"count": 2, "items": [1]}, True),
        ({"count": 2, "items": [1, 2]}, False),
        ({"count": 2}, False),
        ({"count": 3, "items": [1]}, False),
    ],
)
def test_a_reply_is_all_ours_only_if_the_write_explains_each_difference(spec, all_ours):
    after = {"metadata": {"resourceVersion": "5", "generation": 2}, "spec": spec}
    assert patches.explains({"spec": {"count": 2}}, OBJECT, after) == all_ours


@pytest.mark.parametrize(
    ("metadata", "finished"),
    [({}, True), ({"finalizers": ["a/b"]}, False), ({"deletionGracePeriodSeconds": 30}, False)],
)
def test_a_terminating_object_is_finished_once_nothing_holds_it(metadata, finished):
    assert is_finished({"kind": "Pod", "metadata": {"deletionTimestamp": "now", **metadata}}) == finished
