"""Labs that the first release has deployed, under today's operator."""

from support.api import POD, SECRET
from support.deployed import deployed, printed
from support.installation import eventually
from support.system.programs import needs
from wireloom.operators.labs.resources import LINK, SERVICE, SRLINUX, Lab

from .files import SRL, lab, topology
from .test_placement import host

pytestmark = needs("git")

NODES = {
    "same": {"env": {"A": "$PLAIN"}, "cmd": "login $PLAIN", "exec": ["echo $PLAIN"], "binds": ["e:/e"]},
    "misread": {"ports": ["22"], "env": {"A": "$CUT"}, "env-files": ["e"]},
    "refused": {"user": "nobody", "network-mode": "none", "privilged": False},
    "router": SRL | {"env": {"A": "$PLAIN"}, "startup-config": "c"},
}
GIVEN = {
    "variables": {"PLAIN": "hunter2", "CUT": "abc #def"},
    "files": {"e": "B=1 # one", "c": "name {{ .ShortName }}"},
}


def test_an_upgrade_replaces_no_node_and_still_repairs_a_lab_that_would_be_refused(release, tmp_path):
    def uids():
        found = (one for kind in (POD, SRLINUX) for one in home.list(kind, namespace="clab-t"))
        return {one["metadata"]["name"]: one["metadata"]["uid"] for one in found}

    def stored():
        return home.get(Lab, "t", namespace="default")

    def published_as():
        return (home.get(SERVICE, "ports--misread", namespace="clab-t") or {}).get("spec", {}).get("type")

    def deploy(nodes):
        home.apply(lab(topology(nodes, "same:e1 misread:e1"), **GIVEN), force=True)
        eventually(lambda: stored().readiness.reason != "Unseen", timeout=90)

    with deployed(tmp_path, "labs", crds=printed("crds", "wiring", "srlinux")) as fleet:
        home = fleet.home
        home.patch(home.create(host("h", 8)), {"spec": {"taints": None}})
        old = release.start(fleet.installation, "run", "labs", workers=1)
        deploy(NODES)
        before = eventually(lambda: len(uids()) == 4 and uids())
        [link] = eventually(lambda: home.list(LINK))
        old.stop()

        fleet.start(workers=1)
        eventually(lambda: "privilged: is an unknown key" in str(stored().status.warnings), timeout=90)
        eventually(lambda: len(home.list(SECRET, namespace="clab-t")) == 3)
        eventually(lambda: len(home.list(SERVICE, namespace="clab-t")) == 9)
        assert published_as() == "ClusterIP"
        assert (uids(), home.list(LINK)) == (before, [link])

        # No member has a host, so the nodes are made again at home.
        for name in "misread", "refused":
            home.delete(home.get(POD, name, namespace="clab-t"))
        after = eventually(lambda: len(uids()) == 4 and uids())
        assert {name for name in before if before[name] == after[name]} == {"same", "router"}
        eventually(lambda: published_as() == "NodePort")
        [container] = home.get(POD, "misread", namespace="clab-t")["spec"]["containers"]
        secret = home.get(SECRET, container["envFrom"][0]["secretRef"]["name"], namespace="clab-t")
        assert secret["data"] == {"A": "YWJjICNkZWY=", "B": "MQ=="}

        deploy(NODES | {"new": {}})
        assert (stored().readiness.reason, uids()) == ("Invalid", after)

        # An edit shows that the digest of a node that is read as before is still the release's.
        deploy({"same": NODES["same"], "misread": NODES["misread"]})
        eventually(lambda: len(uids()) == 2)
        assert uids() == {name: after[name] for name in ("same", "misread")}
