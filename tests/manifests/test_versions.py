"""Moving a Resource to a new version, and retiring the old one as the manual says."""

from contextlib import closing

import pytest
from support.api import CONFIG_MAP, manifest
from support.installation import Installation, eventually
from support.manual import blocks
from support.rig import Rig

from wireloom import ApiError, App, Kind, Metadata, Model, Resource, UsageError
from wireloom.local import LocalFleet, Process, find
from wireloom.manifests.crds import crds_of
from wireloom.reconcile.finalizers.orphaning import WITNESS
from wireloom.testing.crds import InstalledCrds

OLD, NEW = "example.com/v1alpha1", "example.com/v1"


class Fields(Model):
    size: int | None = None
    early: bool | None = None


def operator(api_version, **versions):
    """Each Rack gets a Slot and a ConfigMap by apply, a ConfigMap by create, and one in another namespace."""

    class Rack(Resource, api_version=api_version, **versions):
        spec: Fields
        status: Fields = Fields()

    class Slot(Resource, api_version=api_version, **versions):
        spec: Fields

    app = App()

    @app.controller(Rack, owns=[Slot, CONFIG_MAP])
    def rack(ctx, key):
        if (obj := ctx.get(Rack, key)) and not obj.metadata.deletion_timestamp:
            spec = Fields(size=obj.spec.size, early=api_version == OLD or None)
            ctx.apply(Slot(metadata=Metadata(name=key.name, namespace=key.namespace), spec=spec), owner=obj)
            ctx.apply(manifest(CONFIG_MAP, "applied", key.namespace), owner=obj)
            ctx.apply(manifest(CONFIG_MAP, "remote", "default"), owner=obj)
            if not ctx.get(CONFIG_MAP, "created"):
                ctx.create(manifest(CONFIG_MAP, "created", key.namespace), owner=obj)
            ctx.patch_status(obj, Fields(size=obj.spec.size))

    return app


def test_previous_versions_are_served_with_the_same_schema_and_not_stored():
    [crd, _] = crds_of([operator(NEW, previous_versions=["v1beta1", "v1alpha1"])])
    current, *previous = crd["spec"]["versions"]
    assert (current["name"], current["storage"], "deprecated" in current) == ("v1", True, False)
    assert previous == [
        current | {"name": name, "storage": False, "deprecated": True} for name in ("v1beta1", "v1alpha1")
    ]


@pytest.mark.parametrize("version", ["v1", OLD, "", 1])
def test_a_previous_version_is_another_versions_bare_name(version):
    with pytest.raises(UsageError, match=f"Rack: previous_versions= has {version!r}"):
        operator(NEW, previous_versions=[version])


@pytest.mark.system
def test_an_upgrade_and_then_the_manuals_retirement(redis_server, tmp_path, monkeypatch):
    with LocalFleet(["mgmt"]) as servers, Installation(servers, redis_server.url, tmp_path) as installation:
        home = installation["mgmt"]
        rack, slot = Kind(NEW, "Rack"), Kind(NEW, "Slot")

        def install(app):
            for crd in crds_of([app]):
                home.client.apply(crd, manager="kubectl", force=True)
            return app

        def run(app):
            with closing(Rig(installation, app)) as rig:
                assert rig.errors() == []

        def resize(api_version, size, app):
            body = manifest(Kind(api_version, "Rack"), "r", home.namespace, spec={"size": size})
            home.client.apply(body, manager="kubectl")
            run(app)

        old = operator(OLD)
        InstalledCrds(home.server).serve_only({one["metadata"]["name"]: one for one in crds_of([old])})
        resize(OLD, 1, old)
        home.create(Kind(OLD, "Slot"), "by-hand", metadata={"ownerReferences": reference_to(home)}, spec={})
        uid = home.get(Kind(OLD, "Slot"), "r")["metadata"]["uid"]
        with pytest.raises(ApiError, match="storedVersions"):
            install(operator(NEW))

        both = install(operator(NEW, previous_versions=["v1alpha1"]))
        eventually(lambda: not any(is_refused(home, kind) for kind in (rack, slot)))
        resize(OLD, 2, both)
        child = home.get(slot, "r")
        assert (child["spec"], child["metadata"]["uid"]) == ({"size": 2}, uid)
        assert home.get(Kind(OLD, "Rack"), "r")["status"] == {"size": 2}
        assert naming_old(home) == {
            "Rack r",
            "Slot by-hand",
            "ConfigMap created",
            "ControllerRevision wireloom",
        }

        monkeypatch.setenv("KUBECONFIG", str(home.server.kubeconfig))
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
        [script] = (one for one in blocks("resources.md", "python") if "storedVersions" in one)
        exec(script, {})
        assert naming_old(home) == set()

        new = install(operator(NEW))
        eventually(lambda: all(is_refused(home, Kind(OLD, kind)) for kind in ("Rack", "Slot")))
        resize(NEW, 3, new)
        assert home.get(slot, "r")["spec"] == {"size": 3}
        home.client.apply(manifest(slot, "by-hand", home.namespace, spec={"size": 1}), manager="kubectl")

        flags = ["--controllers=garbagecollector", "--leader-elect=false", "--secure-port=0"]
        command = [find("kube-controller-manager"), f"--kubeconfig={home.server.kubeconfig}", *flags]
        with Process("collector", command, log=tmp_path / "collector.log"):
            home.delete(rack, "r")
            run(new)
            eventually(lambda: not any(home.list(kind) for kind in (rack, slot, CONFIG_MAP, WITNESS)))
        assert home.get(CONFIG_MAP, "remote", namespace="default") is None


def is_refused(api, kind):
    try:
        api.client.list(kind)
    except ApiError:
        return True
    return False


def reference_to(api):
    return [
        {
            "apiVersion": OLD,
            "kind": "Rack",
            "name": "r",
            "uid": api.get(Kind(OLD, "Rack"), "r")["metadata"]["uid"],
        }
    ]


def naming_old(api):
    objects = (
        obj for kind in (Kind(NEW, "Rack"), Kind(NEW, "Slot"), CONFIG_MAP, WITNESS) for obj in api.list(kind)
    )
    return {
        f"{obj['kind']} {obj['metadata']['name'].partition('-witness')[0]}"
        for obj in objects
        if OLD in str(obj["metadata"])
    }
