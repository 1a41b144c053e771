"""Loads that ask much of Redis at once. Each call to it must still be short."""

import base64
import random
import time
from typing import TYPE_CHECKING

from wireloom import HOME, Context, Key

from ..manifests import POD, pod
from .journal import note
from .load import CONFIG_MAP, EDGE, config_map, load

if TYPE_CHECKING:
    from .harness import Rig

_LARGEST_CLUSTER = "Kubernetes supports no larger cluster"


@load("{} keys read one ConfigMap, which changes 10 times a second", 20_000)
def hot_object(rig: "Rig") -> None:
    rig.put(config_map("settings", edit="first"))
    rig.put(config_map("reader-{n}"), rig.size)
    rig.start()
    rig.join(EDGE)
    rig.wait_for("first", rig.size)
    rig.put_at_home(config_map("long", seconds=rig.seconds(10)))
    began = time.monotonic()
    for edit in range(round(rig.seconds(10) * 10)):
        time.sleep(max(0, began + edit / 10 - time.monotonic()))
        rig.put(config_map("settings", edit=edit))
    rig.put(config_map("settings", edit="last"))
    rig.expect("all saw the last change after (s)", rig.wait_for("last", rig.size))
    rig.expect("starts of a long run", rig.journal.count("long"), at_most=1)


@hot_object.app.controller(CONFIG_MAP)
def read_settings(ctx: Context, key: Key) -> None:
    settings = key.name.startswith("reader") and ctx.get(CONFIG_MAP, "settings")
    if settings and settings["data"]["edit"] in ("first", "last"):
        note(settings["data"]["edit"], key)


@hot_object.app.controller(CONFIG_MAP, clusters=HOME)
def run_long(ctx: Context, key: Key) -> None:
    if obj := ctx.get(CONFIG_MAP, key):
        note("long", key)
        time.sleep(float(obj["data"]["seconds"]))


def _join_with_pods(rig: "Rig") -> float:
    template = pod(0)
    template["metadata"]["name"] = "app-{n}"
    rig.put(template, rig.size)
    rig.start()
    rig.join(EDGE)
    return rig.wait_for_cache(POD, rig.size)


@load("A cluster of {} Pods joins; four Pod controllers", 150_000, no_tenfold=_LARGEST_CLUSTER)
def large_cluster(rig: "Rig") -> None:
    rig.expect("synced after (s)", _join_with_pods(rig))
    rig.go_on(rig.seconds(10))
    rig.wait_for("ran")
    rig.expect("runs by the end", rig.journal.count("ran"))


def read_pod(ctx: Context, key: Key) -> None:
    if ctx.get(POD, key):
        note("ran", key)


for _number in range(4):
    large_cluster.app.controller(POD, name=f"pods_{_number}")(read_pod)


@load("One `ctx.list` of {} Pods", 150_000, no_tenfold=_LARGEST_CLUSTER)
def large_list(rig: "Rig") -> None:
    _join_with_pods(rig)
    rig.put(config_map("lister"))
    rig.expect("took (s)", rig.wait_for("listed"))
    rig.expect("Pods missing", rig.size - rig.journal.entries("listed")[0].value, at_most=0)


@large_list.app.controller(CONFIG_MAP, reads=[POD])
def list_pods(ctx: Context, key: Key) -> None:
    note("listed", key, len(ctx.list(POD)))


@load("{} ConfigMaps of 1 MB are listed, and then all change", 300)
def large_objects(rig: "Rig") -> None:
    payload = base64.b64encode(random.randbytes(750_000)).decode()  # which hardly compresses
    rig.put(config_map("large-{n}", edit="first", payload=payload), rig.size)
    rig.start()
    rig.join(EDGE)
    rig.expect("all ran after (s)", rig.wait_for("first", rig.size))
    rig.put(config_map("large-{n}", edit="last", payload=payload), rig.size)
    rig.expect("again after (s)", rig.wait_for("last", rig.size))


@large_objects.app.controller(CONFIG_MAP)
def read_large(ctx: Context, key: Key) -> None:
    if obj := ctx.get(CONFIG_MAP, key):
        note(obj["data"]["edit"], key)
