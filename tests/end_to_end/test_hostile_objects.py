"""An object whose text would act on a terminal goes through real roles, commands and pages."""

import html
import json

import pytest
import yaml
from support.api import ROOT
from support.flower_site import Flower
from support.hostile import FORGED, SPELLED, TEXT, assert_is_text
from support.installation import Installation, eventually

from wireloom.store.inspect.reports import Reports

APP = ROOT / "tests/apps/troubled.py"


@pytest.fixture(scope="module")
def site(servers_with_crds, redis_server, tmp_path_factory):
    """A Widget's reconciler raises its annotation, which is hostile."""
    with Installation(servers_with_crds, redis_server.url, tmp_path_factory.mktemp("hostile")) as site:
        site.flower, site.key = Flower(site), f"mgmt/{site.namespace}/broken"
        *_, site.worker = site.start_all(APP, concurrency=1, log_format="text")
        eventually(lambda: site.flower.ask("/api/workers", status="true").json(), "Flower to hear the worker")
        site["mgmt"].widget("broken", annotations={"error": TEXT})
        eventually(lambda: Reports(site.store.connection).last_failures())
        yield site


def printed(site, *args):
    done = site.cli(*args)
    assert_is_text(done.stdout + done.stderr)
    return done.stdout


def test_the_workers_log_has_the_traceback_and_no_forged_line(site):
    eventually(lambda: "Traceback" in site.worker.output())
    assert_is_text(log := site.worker.output())
    assert f"\n  | {FORGED}\n" in log


def test_commands_spell_it_out(site):
    for command in (["why", site.key], ["queue", "list"], ["plan", APP]):
        assert SPELLED in printed(site, *command)


def test_json_and_yaml_give_it_back_unchanged(site):
    for style, read in (("json", json.loads), ("yaml", yaml.safe_load)):
        [widget] = read(printed(site, "get", "widgets", "-o", style))
        assert widget["metadata"]["annotations"]["error"] == TEXT
    for command in (["why", site.key], ["queue", "list"]):
        assert json.dumps(TEXT)[1:-1] in json.dumps(json.loads(printed(site, *command, "-o", "json")))


def test_the_fleet_page_and_flower_spell_it_out(site):
    task, *_ = eventually(lambda: site.flower.finished_tasks(site.key))
    for path, fields in (("/fleet", {}), ("/fleet/why", {"key": site.key}), (f"/task/{task['uuid']}", {})):
        page = site.flower.ask(path, **fields).data.decode()
        assert html.escape(SPELLED.rpartition(r"\n")[2]) in page, path
        assert not set(page) & set("\x1b\x9b\u202e"), path
