"""Fan-out with real watchers, schedulers and workers, and under `--read-only`."""

import pytest
from support.api import CONFIG_MAP, ROOT, crd, manifest
from support.installation import eventually
from support.parcels import EU, PARCEL, kubectl, leaving_no_inventory
from support.rig import writes_served

from wireloom import Key, Kind
from wireloom.store.work_items import WorkItem

PARCELS = ROOT / "tests/fan_out/stamping_parcels.py"


@pytest.mark.system
def test_a_hung_cluster_holds_up_no_other_and_new_code_reaches_both(installation, home, tmp_path):
    def stamps():
        found = (installation[name].get(CONFIG_MAP, "a") for name in ("edge1", "edge2"))
        return [one and one["data"]["stamp"] for one in found]

    home.install(crd(PARCEL))
    for name in "edge1", "edge2":
        installation.register(name, labels=EU)
    (tmp_path / "hang").touch()
    spec = {"clusters": "region=eu", "manifests": [manifest(CONFIG_MAP, "a", installation.namespace)]}
    home.create(PARCEL, "p", spec=spec)
    with leaving_no_inventory(installation):
        *_, worker = installation.start_all(PARCELS, concurrency=1)
        eventually(lambda: home.get(PARCEL, "p").get("status", {}).get("fanOut", {}).get("current") == 1)
        assert stamps() == ["old", None]
        told = installation.cli("why", f"mgmt/{installation.namespace}/p").stdout
        assert "It is current in 1 of 2 clusters." in told

        (tmp_path / "hang").unlink()
        kubectl(
            home.server,
            "-n",
            installation.namespace,
            "wait",
            "--for=condition=Ready",
            "parcel/p",
            "--timeout=90s",
        )
        assert stamps() == ["old", "old"]

        installation.wait_alive(installation.start("worker", PARCELS, concurrency=1, test_stamp="new"))
        worker.stop()
        eventually(lambda: stamps() == ["new", "new"])
        home.delete(PARCEL, "p")
        eventually(lambda: not home.get(PARCEL, "p"))
        assert stamps() == [None, None]


def test_a_read_only_run_writes_nothing_and_its_removals_do_not_count(start, installation, edge):
    real = start(members=["edge1"])
    real.put(real.config("a"))
    real.put(real.config("b"), name="deselected")
    real.settle()
    real.close()
    gizmo = Kind(f"{real.namespace}.example.com/v1", "Gizmo")
    real.put(manifest(gizmo, "g", real.namespace), crd(gizmo), name="new")
    real.put(name="deselected", clusters="")
    real.home.delete(PARCEL, "p")

    resources = ("configmaps", "parcels", "controllerrevisions", "events")
    with real.store.connection.commands() as redis:
        redis.hset(real.store.connection.keys.meta, "scope_ends", 0)
    before = [writes_served(api, resources) for api in (real.home, edge)]
    onlooker = start(members=[], read_only=True)
    assert (onlooker.errors(), len(list(onlooker.store.placements.items_of("deliver")))) == ([], 3)
    assert [writes_served(api, resources) for api in (real.home, edge)] == before
    onlooker.close()

    real.home.delete(PARCEL, "new")
    with real.store.connection.commands() as redis:
        redis.hset(real.store.connection.keys.meta, "scope_ends", 0)
    again = start(members=[])
    for name in "p", "deselected":
        again.run(WorkItem("deliver.fan-out", Key("mgmt", real.namespace, name)))
    assert (again.errors(), again.names("edge1"), real.home.get(PARCEL, "p")) == ([], [], None)
