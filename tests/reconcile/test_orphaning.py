"""The children that an owner has in other namespaces and clusters, with a real garbage collector."""

import subprocess
from contextlib import closing

import pytest
from support.api import CONFIG_MAP, GADGET, WIDGET, manifest
from support.installation import Installation, eventually
from support.kube.collector import collecting_server
from support.rig import Rig

from wireloom import HOME, App, Kind
from wireloom.local import find
from wireloom.reconcile.finalizers.orphaning import WITNESS

CHILDREN = "wireloom.io/spread-children"


def operator(namespace, kind=WIDGET, child=CONFIG_MAP):
    app = App()

    @app.controller(kind, owns=[child], clusters=HOME)
    def spread(ctx, key):
        if obj := ctx.get(kind, key):
            labels = {"labels": {"child": "yes"}}
            ctx.apply(manifest(CONFIG_MAP, f"{namespace}-{key.name}", "default", metadata=labels), owner=obj)
            ctx.cluster("edge1").apply(manifest(CONFIG_MAP, key.name, namespace, metadata=labels), owner=obj)

    return app


def children(installation, name):
    near = installation["mgmt"].get(CONFIG_MAP, f"{installation.namespace}-{name}", namespace="default")
    return [one["metadata"] for one in (near, installation["edge1"].get(CONFIG_MAP, name)) if one]


def are_released(found):
    marks = [(one["labels"], "wireloom.io/owner" in one.get("annotations", {})) for one in found]
    return marks == [({"child": "yes"}, False)] * 2


@pytest.fixture(scope="module")
def collecting_home(tmp_path_factory):
    with collecting_server(tmp_path_factory.mktemp("collector")) as home:
        yield home


@pytest.mark.parametrize("kind", [WIDGET, GADGET])
def test_the_cascade_is_obeyed_also_if_the_collector_was_done_before_we_looked(
    collecting_home, servers_with_crds, redis_server, tmp_path, kind
):
    servers = {"mgmt": collecting_home, "edge1": servers_with_crds["edge1"]}
    with (
        Installation(servers, redis_server.url, tmp_path) as site,
        closing(Rig(site, operator(site.namespace, kind), members=["edge1"])) as rig,
    ):
        home, cascades = site["mgmt"], ["orphan", "background", "foreground"]
        for cascade in cascades:
            home.create(kind, cascade, spec={"size": 1})
        assert rig.errors() == []
        rig.stop_watcher()
        kubectl = [find("kubectl"), f"--kubeconfig={home.server.kubeconfig}", f"--cache-dir={tmp_path}"]
        for cascade in cascades:
            words = [
                "delete",
                kind.kind,
                cascade,
                f"-n{site.namespace}",
                f"--cascade={cascade}",
                "--wait=false",
            ]
            subprocess.run([*kubectl, *words], check=True)
        eventually(
            lambda: all(home.get(kind, one)["metadata"]["finalizers"] == [CHILDREN] for one in cascades)
        )

        rig.start_watcher()
        assert rig.errors() == []
        assert are_released(children(site, "orphan"))
        assert children(site, "background") == children(site, "foreground") == []
        assert home.list(kind) == home.client.list(WITNESS) == []


def test_an_owner_with_no_witness_spares_its_children_while_it_has_the_orphan_finalizer(
    start_rig, installation, home
):
    rig = start_rig(operator(home.namespace), members=["edge1"])
    home.widget("w")
    rig.settle()
    [witness] = home.list(WITNESS)
    home.delete(WITNESS, witness["metadata"]["name"])
    home.client.delete(WIDGET, home.namespace, "w", propagation="Orphan")
    assert rig.errors() == []
    assert are_released(children(installation, "w"))
    assert home.get(WIDGET, "w")["metadata"]["finalizers"] == ["orphan"]


def test_a_witness_that_was_deleted_is_replaced_at_the_owners_next_change(start_rig, home):
    rig = start_rig(operator(home.namespace), members=["edge1"])
    home.widget("w")
    rig.settle()
    home.delete(WITNESS, home.list(WITNESS)[0]["metadata"]["name"])
    home.patch(WIDGET, "w", {"spec": {"size": 2}})
    rig.settle()
    assert len(home.list(WITNESS)) == 1


def test_a_child_that_has_left_its_narrowed_kind_still_goes_with_its_owner(start_rig, installation, home):
    rig = start_rig(
        operator(home.namespace, child=Kind("v1", "ConfigMap", labels="child")), members=["edge1"]
    )
    home.widget("w")
    rig.settle()
    installation["edge1"].patch(CONFIG_MAP, "w", {"metadata": {"labels": {"child": None}}})
    home.delete(WIDGET, "w")
    assert rig.errors() == []
    assert (home.get(WIDGET, "w"), children(installation, "w")) == (None, [])
