"""The home objects of the fan-out `deliver`: how they are edited, and which children they call for.

A child is named CLUSTER/KIND/NAME, and an inventory CLUSTER/inventory/PARCEL.
"""

import itertools
from typing import NamedTuple

from support.api import CONFIG_MAP, GADGET, SECRET, manifest

from wireloom import Condition, Kind
from wireloom.model.apply_sets.inventory import inventory_kind
from wireloom.model.ownership import OWNER

PARCEL = Kind("example.com/v1", "Parcel")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount")
ROLE = Kind("rbac.authorization.k8s.io/v1", "Role")
MEMBERS = ["edge1", "edge2"]
NAMES = ["p0", "p1", "p2"]
# Only ConfigMaps come twice, so most drops also take a kind out of the inventory.
_PARTS = {
    "a": CONFIG_MAP,
    "b": CONFIG_MAP,
    "c": SECRET,
    "d": SERVICE_ACCOUNT,
    "e": ROLE,
    "f": GADGET,
}
_SELECTORS = {
    "site": MEMBERS,
    "guarded": MEMBERS,
    "site=edge1": ["edge1"],
    "site=edge2": ["edge2"],
    "site=nowhere": [],
}
_PREFIX = "parcel-"
_VALUE = "example.com/value"


class Child(NamedTuple):
    uid: str
    value: str


class Findings(NamedTuple):
    lost: set[str]
    leaked: set[str]


class Parcels:
    """Edits the Parcels, and knows which children have been wanted ever since the fleet last converged.

    Any other child may be deleted and made again by a run that is only late, so those are the ones to judge.
    """

    def __init__(self, apis, dice):
        self._apis, self._home, self._dice = apis, apis["mgmt"], dice
        self._values = itertools.count(1)
        self._steady = {}  # the UID of each such child
        self._edits, self._loose_parts, self._selectors = [], [], []  # of this round
        for name in NAMES:
            self._home.create(PARCEL, name, spec=self._spec(name, "site", _PARTS))

    def begin_round(self):
        """Each Parcel gets one sort of edit for a round, or no child would stay wanted throughout."""
        sorts = [self._edit_manifests, self._edit_selector, self._delete]
        self._edits = list(zip(NAMES, self._dice.sample(sorts, len(sorts)), strict=True))
        self._loose_parts = self._dice.sample(list(_PARTS), 3)
        self._selectors = self._dice.sample(list(_SELECTORS), 2)

    def edit(self):
        name, edit = self._dice.choice(self._edits)
        if not (parcel := self._home.get(PARCEL, name)):
            selector = self._dice.choice(list(_SELECTORS))
            parts = self._dice.sample(list(_PARTS), self._dice.randint(3, len(_PARTS)))
            self._home.create(PARCEL, name, spec=self._spec(name, selector, parts))
        elif not _is_deleted(parcel):
            parts = {one["metadata"]["name"].rpartition("-")[2] for one in parcel["spec"]["manifests"]}
            edit(parcel, parcel["spec"]["clusters"], parts)

    def _edit_manifests(self, parcel, selector, parts):
        self._revise(parcel, selector, (parts ^ {self._dice.choice(self._loose_parts)}) or parts)

    def _edit_selector(self, parcel, _selector, parts):
        self._revise(parcel, self._dice.choice(self._selectors), parts)

    def _delete(self, parcel, _selector, _parts):
        self._excuse(_children_of(parcel))
        self._home.delete(PARCEL, parcel["metadata"]["name"])

    def _revise(self, parcel, selector, parts):
        name = parcel["metadata"]["name"]
        revision = {"spec": self._spec(name, selector, parts)}
        # This comes first, since a write that gets no answer may have landed.
        self._excuse(_children_of(parcel).keys() - _children_of(parcel | revision).keys())
        self._home.patch(PARCEL, name, revision)

    def _spec(self, name, selector, parts):
        """Every edit changes every manifest, so a cluster with the last value has no earlier run to come."""
        marks = {"annotations": {_VALUE: str(next(self._values))}}
        manifests = [
            manifest(
                kind,
                f"{_PREFIX}{name}-{part}",
                "" if kind == GADGET else self._home.namespace,
                metadata=marks,
                **({"data": {"part": part}} if kind == CONFIG_MAP else {}),
            )
            for part, kind in _PARTS.items()
            if part in parts
        ]
        return {"clusters": selector, "manifests": manifests}

    def excuse_guarded_in(self, cluster):
        """The cluster is to lose the label by which any Parcel may select it in this round."""
        names = [one["metadata"]["name"] for one in self._home.list(PARCEL) if self._may_go_by_guarded(one)]
        self._excuse(
            child
            for child in list(self._steady)
            if child.startswith(f"{cluster}/") and any(name in child for name in names)
        )

    def _may_go_by_guarded(self, parcel):
        may_change = (parcel["metadata"]["name"], self._edit_selector) in self._edits
        return "guarded" in [parcel["spec"]["clusters"], *(self._selectors if may_change else ())]

    def _excuse(self, children):
        for child in children:
            self._steady.pop(child, None)

    def inspect(self, *, with_status):
        parcels, found = self._home.list(PARCEL), self._found()
        wanted = {child: value for parcel in parcels for child, value in _children_of(parcel).items()}
        lost = {child for child, value in wanted.items() if child not in found or found[child].value != value}
        for parcel in parcels:
            if _is_deleted(parcel):
                lost.add(f"the deletion of {parcel['metadata']['name']}")
            elif with_status and not _has_final_status(parcel):
                lost.add(f"the status of {parcel['metadata']['name']}")
        return Findings(lost, found.keys() - wanted.keys())

    def end_round(self):
        """The children that were wanted throughout, and those of them that were deleted all the same."""
        parcels, found, steady = self._home.list(PARCEL), self._found(), self._steady
        self._steady = {
            child: found[child].uid for parcel in parcels for child in _children_of(parcel) if child in found
        }
        return list(steady), [child for child, uid in steady.items() if self._steady.get(child) != uid]

    def _found(self):
        found = {}
        for cluster, api in self._apis.items():
            for kind in set(_PARTS.values()):
                for metadata in (one["metadata"] for one in api.list(kind)):
                    if metadata["name"].startswith(_PREFIX):
                        value = metadata["annotations"][_VALUE]
                        found[f"{cluster}/{kind.kind}/{metadata['name']}"] = Child(metadata["uid"], value)
            for metadata in (one["metadata"] for one in api.list(inventory_kind([]), namespace="default")):
                parcel = metadata["annotations"][OWNER].rpartition("/")[2]
                found[f"{cluster}/inventory/{parcel}"] = Child(metadata["uid"], "")
        return found


def _is_deleted(parcel):
    return "deletionTimestamp" in parcel["metadata"]


def _children_of(parcel):
    """The value that each should have."""
    children = {}
    for cluster in [] if _is_deleted(parcel) else _SELECTORS[parcel["spec"]["clusters"]]:
        children[f"{cluster}/inventory/{parcel['metadata']['name']}"] = ""
        for one in parcel["spec"]["manifests"]:
            metadata = one["metadata"]
            children[f"{cluster}/{one['kind']}/{metadata['name']}"] = metadata["annotations"][_VALUE]
    return children


def _has_final_status(parcel):
    count, ready = len(_SELECTORS[parcel["spec"]["clusters"]]), Condition.of(parcel, "Ready")
    counts = {"selected": count, "current": count, "failing": 0, "removing": 0, "problems": []}
    is_of_last_edit = ready.observed_generation == parcel["metadata"]["generation"]
    return is_of_last_edit and ready.status == bool(count) and parcel["status"].get("fanOut") == counts
