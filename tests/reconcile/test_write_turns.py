"""Many patches to one object at once would keep its API server busy with working them out again."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from support.api import CONFIG_MAP, WIDGET
from wireloom.workers.batch import BatchRun

from wireloom import App, Key
from wireloom.kube.client import KubeClient
from wireloom.store.work_items import WorkItem

KEYS = 6


def test_writes_to_one_object_take_turns_and_those_to_others_do_not(start_rig, home, monkeypatch):
    app, patch, at_once, most = App(), KubeClient.patch, Counter(), Counter()
    together, done = threading.Barrier(KEYS, timeout=30), []

    @app.controller(WIDGET, reads=[CONFIG_MAP], writes=[CONFIG_MAP])
    def c(ctx, key):
        if key.namespace == home.namespace and (obj := ctx.get(WIDGET, key)):
            shared = ctx.get(CONFIG_MAP, "shared")
            ctx.patch(obj, {"metadata": {"labels": {"seen": "yes"}}})
            ctx.patch(shared, {"data": {key.name: "yes"}})
            done.append(key.name)

    def counting(client, kind, namespace, name, *args, **options):
        if name != "shared":
            together.wait()
        at_once[name] += 1
        most[name] = max(most[name], at_once[name])
        try:
            return patch(client, kind, namespace, name, *args, **options)
        finally:
            at_once[name] -= 1

    home.create(CONFIG_MAP, "shared")
    names = [home.widget(f"w{number}")["metadata"]["name"] for number in range(KEYS)]
    rig = start_rig(app)
    rig.catch_up()
    rig.stop_watcher()
    rig.take_due()
    monkeypatch.setattr(KubeClient, "patch", counting)
    batches = [rig._claim_alone(rig.controller("c"), wake(rig, home, name)) for name in names]
    with ThreadPoolExecutor(KEYS) as pool:
        list(pool.map(lambda batch: BatchRun(rig.runtime, rig.controller("c"), batch).run(), batches))
    assert sorted(done) == names
    assert most["shared"] == 1


def wake(rig, home, name):
    rig.store.queue.wake([item := WorkItem("c", Key("mgmt", home.namespace, name))], "fresh", cause="asked")
    return item
