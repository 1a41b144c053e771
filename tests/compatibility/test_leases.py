"""Who holds each controller, and what is paused, as a release has noted it in the home cluster."""

import dataclasses
import json

import pytest

from wireloom.fleet.lease_book import LEASE, Claim, Holder, LeaseBook, Trace
from wireloom.fleet.pauses import Pauses

from .promises import IS_RECORDING, RECORDED

FIRST = RECORDED / "leases-1.json"
CLAIM = Claim(
    "wireloom-widget-1c0e64a2",
    "widget",
    frozenset([Trace("example.com/v1", "Widget", "shop", "ours", True, "example.com/clean")]),
    Holder("wireloom", "redis:6379/0", "token"),
    released=False,
    displaced=(Holder("laptop", "localhost:6379/0", "other"),),
)
PAUSED = {"cluster/edge1": "maintenance"}


@pytest.mark.parametrize("file", sorted({FIRST, *RECORDED.glob("leases-*.json")}), ids=lambda path: path.name)
def test_stored_claims_and_pauses_still_hold(installation, home, file):
    book = LeaseBook(home.client, installation.settings())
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


def record(home, file):
    leases = {}
    for lease in home.list(LEASE):
        metadata = lease["metadata"]
        marks = {part: metadata.get(part, {}) for part in ("labels", "annotations")}
        leases[metadata["name"]] = {"metadata": marks, "spec": lease["spec"]}
        home.delete(LEASE, metadata["name"])
    file.write_text(json.dumps(leases, indent=1) + "\n")
