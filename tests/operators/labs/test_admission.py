"""The handler on a real API server, beside the controllers and the handlers of what a lab is made of."""

from support.deployed import printed
from wireloom.operators.labs.app import app
from wireloom.operators.labs.resources import API_VERSION, LINK, SRLINUX, Lab
from wireloom.operators.labs.settings import Settings
from wireloom.operators.srlinux import app as srlinux

from wireloom import Kind

from .files import lab, topology
from .test_labs import Labs

OWNER = {"apiVersion": "example.com/v1", "kind": "Pool", "name": "p", "uid": "1", "controller": True}


def test_a_users_invalid_lab_is_refused_and_a_controllers_is_reported(wireloom_fleet, admitted, refused):
    apps = app(Settings()), srlinux.app(srlinux.Settings())
    labs = Labs(wireloom_fleet(*apps, crds=printed("crds", "wiring"), webhooks=True), ())
    home, bad = labs.home, topology("a", "a:e1 nobody:e1")

    def patch(name, changes):
        home.patch(home.get(Kind(API_VERSION, "Lab"), name, namespace="default"), changes)

    labs.add_host("mgmt", 8)
    with admitted():
        home.create(lab(topology({"a": None, "s": {"kind": "srl"}}, "a:e1 s:e1-1")))
        home.create(lab(topology("a"), "early", cluster_selector="region=later"))
        pooled = lab(bad, "pooled")
        pooled.metadata.owner_references = [OWNER]
        home.create(pooled)
        labs.fleet.settle()
        patch("pooled", {"metadata": {"ownerReferences": None}})
    reasons = {one.metadata.name: one.readiness.reason for one in home.list(Lab)}
    assert reasons == {"t": "Starting", "early": "NoRoom", "pooled": "Invalid"}
    assert (len(home.list(LINK)), len(home.list(SRLINUX))) == (1, 1)

    with refused("nobody"):
        home.create(lab(bad, "new"))
    with refused("is a restriction that cannot be honoured"):  # which a running lab is only warned of
        patch("t", {"spec": {"topology": topology({"a": {"cpu-set": "0"}})}})
    with refused(r"spec\.clusterSelector"):
        patch("t", {"spec": {"clusterSelector": "region in ("}})
    with refused("give a cluster or a clusterSelector"):
        patch("t", {"spec": {"placements": [{"nodes": "a"}]}})
