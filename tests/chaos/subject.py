"""The operators under test.

`subject` keeps one child, with a generated name, in step with two sources. `guarded` has selectors, a
finalizer and a child in another cluster, and so has things to lose. No Widget is ever deleted.
`deliver` fans each Parcel's manifests out to the members that it selects.

CHAOS_SABOTAGE switches off a safeguard of the runtime, to show that the checker notices.
"""

import json
import os
import time
import uuid
from functools import partial
from pathlib import Path

from wireloom import ApiError, App, Kind
from wireloom.api.controllers import ControllerSpec
from wireloom.kube import failures
from wireloom.kube.stream import StreamClient
from wireloom.reconcile.apply_sets import applying, removal
from wireloom.reconcile.finalizers import deselection
from wireloom.reconcile.runtime import Batch
from wireloom.store.redis import scripts

NAMESPACE = os.environ["TEST_NAMESPACE"]
WIDGET = Kind("example.com/v1", "Widget", namespaces=[NAMESPACE])
CONFIG_MAP = Kind("v1", "ConfigMap", namespaces=[NAMESPACE])
GUARDED = Kind("example.com/v1", "Widget", namespaces=[NAMESPACE], labels="guarded")
PARCEL = Kind("example.com/v1", "Parcel", namespaces=[NAMESPACE])
NEIGHBOUR = {"mgmt": "edge1", "edge1": "edge2", "edge2": "mgmt"}
WORK = 0.05  # between reading and writing, so that faults and edits fall inside runs
app = App()


def record(key, run, event, **details):
    line = {"event": event, "key": str(key), "run": run, "at": time.monotonic(), **details}
    with Path(os.environ["TEST_FOLDER"], "runs").open("a") as file:
        file.write(json.dumps(line) + "\n")


@app.controller(GUARDED, owns=[CONFIG_MAP], clusters="guarded")
def guarded(ctx, key):
    there = ctx.cluster(NEIGHBOUR[key.cluster])
    if not there.has(CONFIG_MAP):
        record(key, None, "absent")
    elif widget := ctx.get(GUARDED, key):
        metadata = {"name": f"claim-{key.name}", "namespace": NAMESPACE}
        there.apply(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "b"}}, owner=widget
        )


@guarded.finalizer("example.com/guard")
def clean(ctx, key):
    record(key, None, "clean")


@app.controller(WIDGET, owns=[CONFIG_MAP])
def subject(ctx, key):
    note = partial(record, key, uuid.uuid4().hex)
    note("start")
    try:
        keep_child(ctx, key, note)
    finally:
        note("end")


def keep_child(ctx, key, note):
    widget = ctx.get(WIDGET, key)
    source = ctx.cluster(NEIGHBOUR[key.cluster]).get(CONFIG_MAP, f"source-{key.name}")
    if widget is None or source is None:  # neither is ever deleted
        note("absent")
        return
    children = ctx.list(CONFIG_MAP, namespace=key.namespace, labels={"child-of": key.name})
    data = {"size": str(widget["spec"]["size"]), "source": source["data"]["value"]}
    time.sleep(WORK)
    if children and children[0]["data"] == data:
        return
    began = time.monotonic()
    try:
        write_child(ctx, widget, children, data)
    except ApiError:  # it was sent all the same
        note("wrote", began=began)
        raise
    note("wrote", began=began)


def write_child(ctx, widget, children, data):
    if children:
        ctx.patch(children[0], {"data": data})
    else:
        labels = {"child-of": widget["metadata"]["name"]}
        metadata = {"generateName": "child-", "namespace": NAMESPACE, "labels": labels}
        ctx.create(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}, owner=widget
        )


@app.controller(PARCEL, fan_out=lambda parcel: parcel["spec"]["clusters"], owns=[Kind.ANY])
def deliver(ctx, key):
    if parcel := ctx.get(PARCEL, key):
        time.sleep(WORK)
        ctx.apply_all(parcel["spec"]["manifests"], owner=parcel)


def rewrite_lua(script, old, new):
    sources = scripts._sources
    assert old in "".join(sources(script))
    scripts._sources = lambda name: tuple(text.replace(old, new) for text in sources(name))


if os.environ.get("CHAOS_SABOTAGE") == "lease":  # the worker checks it, and so does Redis
    Batch.lease_end = property(lambda _: time.monotonic() + 4, lambda *_: None)
    rewrite_lua("reads/clusters", "if not may_read()", "if false")
elif os.environ.get("CHAOS_SABOTAGE") == "rerun":
    rewrite_lua("workqueue/settle", "outcome.abandoned and NONE or causes", "NONE")
elif os.environ.get("CHAOS_SABOTAGE") == "deselection":  # It counts as a deletion, at once.
    ControllerSpec.cleans_up_on_deselection = True
    deselection.confirm_deselection = lambda *_: None
elif os.environ.get("CHAOS_SABOTAGE") == "inventory":  # It forgets a kind as soon as that is dropped.
    prune = applying._SetApply._prune

    def forget_and_prune(self):
        self._inventory.narrow(frozenset(self._entries))
        prune(self)

    applying._SetApply._prune = forget_and_prune
elif os.environ.get("CHAOS_SABOTAGE") == "prune":  # A dropped object takes the rest of its set with it.
    remove = removal.remove

    def remove_all(backend, apply_set, candidates, is_due, **options):
        return remove(backend, apply_set, candidates, lambda _: any(map(is_due, candidates)), **options)

    removal.remove = remove_all
elif os.environ.get("CHAOS_SABOTAGE") == "404":  # Watchers believe it.

    async def believe(_client, kind):
        return failures.not_served(kind)

    StreamClient._explain_404 = believe
