"""Rolling upgrades, with the processes of two revisions alive."""

from support.api import WIDGET
from support.installation import eventually
from support.rig import requests_served
from support.runs import is_idle
from support.stamps import STAMPING, stamps, wait_stamped

SMALL = {"concurrency": 1, "pool": "threads"}
# Another index, another cache of children, and one more controller.
NEW = {"test_stamp": "new", "test_children": "child=yes", "test_extra": "yes"}


def start_pair(installation, **options):
    pair = [installation.start(role, STAMPING, **SMALL, **options) for role in ("watcher", "worker")]
    installation.wait_alive(*pair)
    return pair


def test_an_upgrade_and_a_roll_back_each_reach_every_object(installation):
    apis = [installation["mgmt"], installation["edge1"]]
    installation.register("edge1")
    installation.start("scheduler")
    running = start_pair(installation)
    for api in apis:
        api.widget("a")
        wait_stamped(api, "old", "a")

    # The first time the worker is the first to go, and the second time the watcher.
    for stamp, options, order in (("new", NEW, reversed), ("old", {}, iter)):
        lists = [requests_served(api, ["LIST"], ["widgets"]) for api in apis]
        leaving, running = running, start_pair(installation, **options)
        eventually(
            lambda: len({one.watcher for one in installation.store.locks.exchange().locks.values()}) == 2
        )
        for api in apis:
            api.widget(f"during-{stamp}")
        installation.wait_ready("mgmt", "edge1")
        eventually(lambda: is_idle(installation))
        for process in order(leaving):
            process.stop()
        for api, before in zip(apis, lists, strict=True):
            wait_stamped(api, stamp, "a", f"during-{stamp}")
            assert (
                requests_served(api, ["LIST"], ["widgets"]) - before <= 2
            )  # a probe for a rewind, and a list
        eventually(lambda: stamps(installation).count("extra a new") >= 2)
    assert not [line for line in stamps(installation) if line.startswith("clean")]


def test_old_workers_do_not_clean_up_what_only_the_new_revision_selects(installation, home):
    installation.start("scheduler")
    _, new = start_pair(installation, test_stamp="new", test_on_deselection="yes")
    home.widget("w")
    wait_stamped(home, "new", "w")
    narrower = {"test_labels": "tier=gold", "test_on_deselection": "yes", "removal_grace": 0}
    installation.wait_alive(installation.start("worker", STAMPING, **narrower, **SMALL))
    eventually(lambda: len(installation.store.queue.revisions("stamping")) == 2)

    def met_the_old_worker():
        home.patch(WIDGET, "w", {"spec": {"size": next(sizes)}})
        return "another revision" in installation.redis_dump() or "clean w old" in stamps(installation)

    sizes = iter(range(2, 10**6))
    eventually(met_the_old_worker)
    assert "clean w old" not in stamps(installation)

    new.stop()  # a roll-back, after which the object is nobody's
    eventually(lambda: "finalizers" not in home.get(WIDGET, "w")["metadata"])
    assert "clean w old" in stamps(installation)


USES_A_HELPER = """
import os
import helpers
from wireloom import App, Kind

WIDGET = Kind("example.com/v1", "Widget", namespaces=[os.environ["TEST_NAMESPACE"]])
app = App()

@app.index(WIDGET)
def by_grade(obj):
    return helpers.grade(obj)

@app.controller(WIDGET)
def grading(ctx, key):
    if obj := ctx.get(WIDGET, key):
        peers = ctx.list(WIDGET, index=(by_grade, helpers.grade(obj)))
        ctx.patch(obj, {"metadata": {"annotations": {"peers": f"{len(peers)} {helpers.grade(obj)}"}}})
"""


def test_a_change_to_a_helper_module_alone_reaches_the_index_and_every_object(installation, home, tmp_path):
    (app := tmp_path / "grading.py").write_text(USES_A_HELPER)
    home.widget("w")
    installation.start("scheduler")
    for grade in ("small", "enormous"):
        (tmp_path / "helpers.py").write_text(f"def grade(obj): return {grade!r}")
        pair = [installation.start(role, app, concurrency=1) for role in ("watcher", "worker")]
        wanted = {"peers": f"1 {grade}"}
        eventually(lambda wanted=wanted: home.get(WIDGET, "w")["metadata"].get("annotations") == wanted)
        for process in pair:
            process.stop()
