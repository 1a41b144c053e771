"""A release that would delete every child, in real processes, and what its users see."""

from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.api import CONFIG_MAP, WIDGET
from support.installation import eventually

from wireloom.fleet.latches import LatchLease
from wireloom.observability.flower.overview import notices_of
from wireloom.observability.metrics import Exporter
from wireloom.observability.situation import Situation

APP = Path(__file__).with_name("shedding.py")
CLUSTERS = ("mgmt", "edge1", "edge2")
WIDGETS, CHILDREN = 20, 5  # in each cluster, and of each Widget


@pytest.mark.system
def test_it_loses_no_more_than_the_limit_until_the_rest_is_approved(installation):
    def left():
        return sum("widget" in one["metadata"].get("labels", ()) for one in config_maps())

    def config_maps():
        return (one for cluster in CLUSTERS for one in installation[cluster].list(CONFIG_MAP))

    def held():
        return sum(map(len, installation.store.deletions.held().values()))

    for cluster in CLUSTERS:
        for name in (f"w{number}" for number in range(WIDGETS)):
            installation[cluster].widget(name)
            for child in range(CHILDREN):
                installation[cluster].create(
                    CONFIG_MAP, f"{name}-{child}", metadata={"labels": {"widget": name}}
                )
    for member in CLUSTERS[1:]:
        installation.register(member)
    installation.start_all(APP, workers=2, concurrency=1, max_deletes=100)
    eventually(lambda: (held(), left()) == (200, 200), "the rest to be held")

    rows = installation.cli_json("deletes", "list")
    row = rows[0]
    cluster, _, name = row["key"].split("/")
    assert (len(rows), row["controller"], row["action"], row["kind"]) == (
        200,
        "shedding",
        "delete",
        "ConfigMap",
    )
    assert list(row) == ["controller", "key", "action", "kind", "object"]
    assert row["object"] in installation.cli("deletes", "list", "--cluster", cluster).stdout
    assert row["object"] in installation.cli("why", row["key"]).stdout
    [note] = (one for one in installation.cli_json("status") if one.get("reason") == "deletions-held")
    assert "`wireloom deletes approve --controller shedding`" in note["message"]
    assert note["message"] in notices_of(Situation(installation.store))
    families = {one.name: one for one in text_string_to_metric_families(Exporter(installation.settings())())}
    assert sum(one.value for one in families["wireloom_deletions_held"].samples) == 200

    installation[cluster].patch(WIDGET, name, {"spec": {"size": 7}})
    eventually(lambda: installation[cluster].get(WIDGET, name)["metadata"]["annotations"] == {"seen": "7"})

    with installation.store.connection.commands() as redis:
        redis.unlink(*redis.scan_iter(f"{installation.name}:*", count=1000))
    installation.store.queue.open_now()
    eventually(lambda: held() == 200, "the list to fill again")
    assert left() == 200

    of_key = sum(one["key"] == row["key"] for one in rows)
    assert installation.cli("deletes", "approve", row["key"]).stdout.startswith(f"Approved {of_key} deletion")
    eventually(lambda: left() == held() == 200 - of_key)
    assert installation.cli("deletes", "approve", "--all").returncode == 0
    eventually(lambda: left() == held() == 0)
    lease = LatchLease(installation["mgmt"].client, installation.settings())
    eventually(lambda: not lease.read()[0], "the brake to open")


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (
            ["watcher", APP, "--max-deletes", "sheding=5"],
            "names 'sheding', which is no controller: there are shedding",
        ),
        (["worker", APP, "--max-deletes", "-1"], "a whole number from 0 up"),
        (["deletes", "approve"], "say what to approve"),
        (["deletes", "approve", "mgmt/default/none"], "has no deletion that is held"),
        (["deletes", "list", "--controller", "sheding"], "no controller is named 'sheding'"),
    ],
)
def test_bad_input_is_refused(installation, words, error):
    done = installation.cli(*words)
    assert done.returncode != 0
    assert error in done.stderr
