"""`wireloom crds --apply`."""

import os
import re
from contextlib import suppress

import pytest
import yaml
from support.api import SECRET
from support.fleet import kubeconfig
from support.racks import Racks

from wireloom import Kind, NotFound
from wireloom.model.kinds import CRD


@pytest.fixture
def racks(installation):
    yield (made := Racks(installation))
    for name in installation.servers:
        with suppress(NotFound):
            installation[name].delete(CRD, made.crd_name)


@pytest.fixture
def apply(installation):
    def apply(app, *flags):
        """By cluster, the result and its note."""
        done = installation.cli("crds", app, "--apply", *flags, redis="")
        rows = [re.split(r" {3,}", line) for line in done.stdout.splitlines()[1:]]
        assert done.returncode == any(row[2] == "failed" for row in rows), done.stderr
        assert len({row[0] for row in rows}) == len(rows) > 0
        return {cluster: f"{result}: {note}".removesuffix(": -") for cluster, _, result, note in rows}

    return apply


def test_it_installs_and_upgrades_everywhere_and_a_downgrade_loses_nothing(installation, racks, apply):
    edge, kind = installation["edge1"], Kind(f"{racks.group}/v1", "Rack")
    installation.register("edge1")
    old, new = racks.release("size"), racks.release("size", "depth")
    assert apply(old, "--dry-run") == {"mgmt": "created", "edge1": "created"}
    assert edge.get(CRD, racks.crd_name) is installation["mgmt"].get(CRD, racks.crd_name) is None

    assert apply(old, "--cluster=edge1") == {"edge1": "created"}
    assert edge.list(kind) == []  # It is served as soon as the command has ended.
    assert apply(new) == {"mgmt": "created", "edge1": "upgraded"}
    stored = edge.get(CRD, racks.crd_name)
    assert apply(new) == {"mgmt": "unchanged", "edge1": "unchanged"}

    assert apply(old)["edge1"].startswith("failed: objects would lose spec.depth: ")
    assert apply(old, "--allow-removals", "--dry-run")["edge1"] == "upgraded: removes spec.depth"
    renamed = racks.release("size", "depth", version="v2")
    assert "may be stored as v1" in apply(renamed, "--allow-removals")["edge1"]
    assert "scope is Namespaced" in apply(racks.release("size", options='scope="Cluster"'))["edge1"]
    assert "as racks: give" in apply(racks.release("size", options='plural="rackz"'))["edge1"]
    assert edge.get(CRD, racks.crd_name) == stored

    both = racks.release("size", version="v2", options='previous_versions=["v1"]')
    assert apply(both, "--allow-removals", "--cluster=edge1") == {"edge1": "upgraded: removes spec.depth"}
    assert edge.list(Kind(f"{racks.group}/v2", "Rack")) == []
    assert "may be stored as v2" in apply(new, "--allow-removals", "--cluster=edge1")["edge1"]


def test_another_tools_crd_is_taken_only_on_request(installation, racks, apply):
    home, crd = installation["mgmt"], racks.crd("size")
    crd["metadata"]["annotations"] = {"meta.helm.sh/release-name": "ours"}
    home.client.apply(crd, manager="helm")
    installation["edge1"].install(racks.crd("size"))
    installation.register("edge1")
    assert apply(racks.release("size")) == {"mgmt": "unchanged", "edge1": "unchanged"}

    results = apply(new := racks.release("size", "depth"))
    assert results["mgmt"].startswith("failed: it belongs to the Helm release ours: ")
    assert results["edge1"].startswith("failed: it belongs to test: ")
    assert "depth" not in str(home.get(CRD, racks.crd_name)["spec"])

    assert apply(new, "--take-ownership")["mgmt"] == "upgraded: taken from the Helm release ours"
    assert apply(racks.release("size", "depth", "width")) == {"mgmt": "upgraded", "edge1": "upgraded"}


def test_a_least_privilege_member_takes_an_administrators_context(installation, racks, apply):
    servers, app = installation.servers, racks.release("size")
    installation.register("edge1", user="limited")
    installation.register("edge2")
    installation["mgmt"].create(SECRET, "broken-kubeconfig", stringData={"value": "{"})

    def admins(**contexts):
        paths = []
        for name, cluster in contexts.items():
            config = yaml.safe_load(kubeconfig(servers[cluster]))
            config["contexts"][0]["name"] = config["current-context"] = name
            paths.append(installation.folder / f"{name}.yaml")
            paths[-1].write_text(yaml.safe_dump(config))
        return f"--from-kubeconfig={os.pathsep.join(map(str, paths))}"

    results = apply(app, admins(edge2="edge1"), "--cluster=edge2")
    assert "the context edge2 leads to another cluster" in results["edge2"]
    results = apply(app)
    assert results.pop("edge1").startswith("failed: its stored credentials may not write CRDs: give")
    assert results.pop("broken").startswith(f"failed: Secret {installation.namespace}/broken-kubeconfig")
    assert results == {"mgmt": "created", "edge2": "created"}

    assert "all have its server" in apply(app, admins(a="edge1", b="edge1"), "--cluster=edge1")["edge1"]
    assert "cannot be compared" in apply(app, admins(edge1="edge2"), "--cluster=edge1")["edge1"]
    assert installation["edge1"].get(CRD, racks.crd_name) is None
    assert apply(app, admins(a="edge1", b="edge2"), "--cluster=edge1") == {"edge1": "created"}
    chosen = admins(a="edge1", b="edge1"), "--cluster=edge1", "--from-context=b"
    assert apply(app, *chosen) == {"edge1": "unchanged"}


def test_a_crd_that_is_never_established_fails(installation, racks, apply):
    rival = racks.crd("size", options='kind="Shelf", short_names=["rk"]')
    installation["mgmt"].create(CRD, rival["metadata"]["name"], spec=rival["spec"])
    installation["mgmt"].install(rival)
    results = apply(racks.release("size", options='short_names=["rk"]'))
    assert results["mgmt"].startswith('failed: the server does not accept its names ("rk" is already in use')


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--apply", "--cluster=nowhere"], 2, "no cluster is named 'nowhere': choose from mgmt"),
        (["--apply", "--from-context=edge1"], 2, "name it with --cluster"),
        (["--apply", "--from-kubeconfig=/nowhere"], 1, "correct --from-kubeconfig"),
        (["--dry-run"], 0, "--dry-run has no effect without --apply"),
    ],
)
def test_bad_usage_is_named_and_writes_nothing(installation, racks, flags, status, message):
    done = installation.cli("crds", racks.release("size"), *flags)
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr
    assert installation["mgmt"].get(CRD, racks.crd_name) is None
