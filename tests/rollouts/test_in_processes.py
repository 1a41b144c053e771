"""Staged rollouts with real watchers, schedulers, workers and Flower."""

import json
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.api import CONFIG_MAP, ROOT, WIDGET, crd, manifest
from support.flower_site import Flower
from support.installation import eventually
from support.parcels import EU, PARCEL, leaving_no_inventory
from support.system.programs import needs

from wireloom import Condition
from wireloom.observability.metrics import Exporter

APP = Path(__file__).with_name("releasing.py")
SMALL = {"concurrency": 1, "pool": "threads"}
STAGED = SMALL | {"rollout_stage": "ring=canary", "rollout_bake": 1}


@pytest.mark.system
def test_a_bad_release_and_a_bad_edit_harm_only_the_canary_and_good_ones_reach_all(installation, home):
    def put(data):
        manifests = [manifest(CONFIG_MAP, "a", installation.namespace, data=data)]
        home.patch(PARCEL, "p", {"spec": {"manifests": manifests}})

    def delivered():
        found = (installation[name].get(CONFIG_MAP, "a") for name in ("edge1", "edge2"))
        return [one and (one["data"]["stamp"], one["data"]["n"]) for one in found]

    def release(stamp):
        installation.start("worker", APP, test_stamp=stamp, rollout_revision=stamp, **STAGED)
        return installation.cli("rollout", "status", stamp, "--wait", "--wait-timeout=120")

    def shown(text, key):
        views = (
            installation.cli("status").stderr,
            installation.cli("why", f"{key}/{installation.namespace}/p").stdout,
            flower.ask("/").data.decode(),
        )
        return [text in view for view in views]

    def halted(type):
        families = text_string_to_metric_families(Exporter(installation.settings())())
        samples = next(one.samples for one in families if one.name == "wireloom_rollouts")
        return next(
            one.value for one in samples if (one.labels["type"], one.labels["state"]) == (type, "halted")
        )

    def seen():
        return installation["edge2"].get(WIDGET, "w")["metadata"].get("labels", {}).get("seen")

    home.install(crd(PARCEL))
    installation.register("edge1", labels=EU | {"ring": "canary"})
    installation.register("edge2", labels=EU)
    home.create(PARCEL, "p", spec={"clusters": "region=eu", "manifests": []})
    put({"n": "1"})
    with leaving_no_inventory(installation):
        installation.start_all(APP, rollout_revision="old", **STAGED)
        flower = Flower(installation)
        eventually(lambda: delivered() == [("old", "1")] * 2)

        waited = release("bad")
        assert waited.returncode == 1
        assert "revision bad is halted at stage 1 of 2 (ring=canary)" in waited.stderr
        assert shown("fails: ValueError: a wrong default", "edge2") == [True] * 3
        assert (halted("revision"), halted("edit")) == (1, 0)
        installation["edge2"].widget("w")
        installation["edge2"].patch(WIDGET, "w", {"spec": {"size": 7}})
        eventually(lambda: seen() == "old-7", "the old revision to handle an edit")

        with installation.store.connection.commands() as redis:
            redis.unlink(*redis.scan_iter(f"{installation.name}:*"))
        installation.store.queue.open_now()
        installation["edge2"].delete(CONFIG_MAP, "a")
        eventually(lambda: delivered() == [("old", "1")] * 2, "a repair after a loss of Redis")
        assert [row["state"] for row in installation.cli_json("rollout", "status")] == ["halted"]

        assert release("good").returncode == 0
        eventually(lambda: delivered() == [("good", "1")] * 2 and seen() == "good-7")
        assert "bad edge2" not in (installation.folder / "runs").read_text()

        put({"n": "2", "not a valid key": ""})
        eventually(lambda: Condition.of(home.get(PARCEL, "p"), "Ready").reason == "Halted")
        assert shown("is halted at stage 1 of 2 (ring=canary): it fails in edge1", "edge2") == [True] * 3
        assert (halted("revision"), halted("edit")) == (0, 1)
        put({"n": "3"})
        eventually(lambda: delivered() == [("good", "3")] * 2)


@pytest.mark.system
@needs("git")
def test_stages_hold_once_no_worker_of_the_first_release_is_left(installation, home, release):
    def reasons():
        rows = json.loads(installation.cli("status", "-o", "json").stdout)
        return [row["reason"] for row in rows if row["type"] == "hold"]

    app = ROOT / "tests/apps/two_releases.py"
    installation.register("edge1")
    earlier = release.start(installation, "worker", app, **SMALL)
    installation.wait_alive(earlier, *installation.start_all(app, rollout_revision="v1", **STAGED))
    home.widget("w")
    eventually(lambda: home.get(CONFIG_MAP, "w"))
    assert "unstaged-worker" in reasons()
    earlier.stop()
    eventually(lambda: installation.store.rollout_reports.read().stable == ("v1",))
    assert "unstaged-worker" not in reasons()
