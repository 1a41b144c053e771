"""Who holds each controller, and what is paused, as a release has noted it in the home cluster."""

import dataclasses
import json
import time

import pytest

from wireloom.fleet.lease_notes import LEASE
from wireloom.fleet.registration.graces import Grace, Graces
from wireloom.installation.lease_lock import FinalizerScope, Holder, LeaseLock, LeaseRecord
from wireloom.installation.pauses import Pauses
from wireloom.store.membership.registry import Member

from .later import VALUE
from .promises import IS_RECORDING, RECORDED

FIRST = RECORDED / "leases-1.json"
CLAIM = LeaseRecord(
    "wireloom-widget-1c0e64a2",
    "widget",
    frozenset([FinalizerScope("example.com/v1", "Widget", "shop", "ours", True, "example.com/clean")]),
    Holder("wireloom", "redis:6379/0", "token"),
    released=False,
    displaced=(Holder("laptop", "localhost:6379/0", "other"),),
)
PAUSED = {"cluster/edge1": "maintenance"}


@pytest.mark.parametrize("file", sorted({FIRST, *RECORDED.glob("leases-*.json")}), ids=lambda path: path.name)
def test_stored_claims_and_pauses_still_hold(installation, home, file):
    book = LeaseLock(home.client, installation.settings())
    pauses = Pauses(home.client, installation.settings(), "wireloom")
    if IS_RECORDING and not file.exists():
        book.write(CLAIM)
        pauses.change(lambda _: PAUSED)
        record(home, file)

    for name, lease in json.loads(file.read_text()).items():
        home.create(LEASE, name, **lease)
    stored = book.read()[CLAIM.name]
    assert dataclasses.replace(stored, renewed=CLAIM.renewed, version="") == CLAIM
    assert pauses.read()[0] == PAUSED


def test_what_is_written_has_the_recorded_annotations(installation, home):
    """The first release refuses a holder or a trace with one more item. New annotations are allowed."""
    LeaseLock(home.client, installation.settings()).write(CLAIM)
    Pauses(home.client, installation.settings(), "wireloom").change(lambda _: PAUSED)
    for name, lease in json.loads(FIRST.read_text()).items():
        written = home.get(LEASE, name)["metadata"]["annotations"]
        for annotation, text in lease["metadata"]["annotations"].items():
            assert json.loads(written[annotation]) == json.loads(text)


def annotate(home, name, annotation, edit):
    stored = annotation_of(home, name, annotation)
    edit(stored)
    home.patch(LEASE, name, {"metadata": {"annotations": {f"wireloom.io/{annotation}": json.dumps(stored)}}})
    return stored


def annotation_of(home, name, annotation):
    return json.loads(home.get(LEASE, name)["metadata"]["annotations"][f"wireloom.io/{annotation}"])


def test_a_claim_keeps_what_a_later_release_has_added(installation, home):
    def extend(details):
        details["later"] = VALUE
        [trace] = details["traces"]
        details["traces"] = [[*trace, "one"], [*trace, "other"]]
        for holder in details["holder"], *details["displaced"]:
            holder.append(VALUE)

    book = LeaseLock(home.client, installation.settings())
    book.write(CLAIM)
    extended = annotate(home, CLAIM.name, "claim", extend)
    read = book.read()[CLAIM.name]
    assert dataclasses.replace(read, renewed=CLAIM.renewed, version="") == CLAIM
    renewed = book.write(book.write(read))
    assert annotation_of(home, CLAIM.name, "claim") == extended

    successor = Holder("wireloom", "elsewhere:6379/0", "new")
    book.write(dataclasses.replace(renewed, holder=successor))
    assert annotation_of(home, CLAIM.name, "claim") == extended | {"holder": list(successor)}


def test_pauses_keep_what_a_later_release_has_added(installation, home):
    pauses = Pauses(home.client, installation.settings(), "wireloom")
    pauses.change(lambda _: PAUSED)
    extended = annotate(home, pauses.name, "paused", lambda notes: notes.update({"stage/two": VALUE}))
    pauses.change(lambda notes: notes | {"all": "why not"})
    assert annotation_of(home, pauses.name, "paused") == extended | {"all": "why not"}


def test_graces_keep_what_a_later_release_has_added(installation, home):
    def extend(notes):
        note = json.loads(notes["a"])
        member = json.dumps(json.loads(note["member"]) | {"later": VALUE})
        notes["a"] = json.dumps(note | {"member": member, "later": VALUE})

    graces = Graces(home.client, installation.settings())
    first, second = (Grace(Member(name), time.time() + 600) for name in "ab")
    graces.add([first])
    annotate(home, graces.name, "graces", extend)
    assert graces.running() == [first]
    for added in second, first._replace(ends=first.ends + 1):
        graces.add([added])
        note = json.loads(annotation_of(home, graces.name, "graces")["a"])
        assert note["later"] == json.loads(note["member"])["later"] == VALUE


def record(home, file):
    leases = {}
    for lease in home.list(LEASE):
        metadata = lease["metadata"]
        marks = {part: metadata.get(part, {}) for part in ("labels", "annotations")}
        leases[metadata["name"]] = {"metadata": marks, "spec": lease["spec"]}
        home.delete(LEASE, metadata["name"])
    file.write_text(json.dumps(leases, indent=1) + "\n")
