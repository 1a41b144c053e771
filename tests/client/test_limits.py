"""The limits on objects and reads in docs/limits.md, each just under and just over."""

import re

import pytest
from support.api import CONFIG_MAP, GADGET, WIDGET
from support.installation import eventually

from wireloom import App

MIB = 1 << 20


def operator(body, **options):
    app = App()
    app.controller(WIDGET, name="widget", **options)(body)
    return app


def test_reads_of_one_run(start_rig, home):
    def body(ctx, key):
        size = ctx.get(WIDGET, key)["spec"]["size"]
        # Each value of a set is one read, as each get is.
        for first in range(0, 19_990, 1000):
            values = map(str, range(first, min(first + 1000, 19_990)))
            ctx.list(CONFIG_MAP, labels=f"a in ({','.join(values)})")
        for number in [*range(size), *range(size)]:
            ctx.get(CONFIG_MAP, f"c{number}")

    rig = start_rig(operator(body, reads=[CONFIG_MAP]))
    home.widget("w", size=10)
    assert [outcome.last_failure for outcome in rig.settle()] == [None]
    home.create(CONFIG_MAP, "c9")
    assert rig.ran() == ["w"]
    home.create(CONFIG_MAP, "outside", metadata={"labels": {"a": "19990"}})
    assert rig.ran() == []
    home.create(CONFIG_MAP, "inside", metadata={"labels": {"a": "19989"}})
    assert rig.ran() == ["w"]

    home.patch(WIDGET, "w", {"spec": {"size": 11}})
    assert "at most 20,000 different reads" in rig.errors()[0]


@pytest.mark.system
def test_a_selector_with_very_many_values_finds_only_what_it_selects(start_rig, home):
    seen, selector = [], f"a in ({','.join(map(str, range(30_000)))})"
    home.create(CONFIG_MAP, "outside", metadata={"labels": {"a": "30000"}})
    rig = start_rig(
        operator(lambda ctx, key: seen.append(ctx.list(CONFIG_MAP, labels=selector)), reads=[CONFIG_MAP])
    )
    home.widget("w")
    rig.settle()
    home.create(CONFIG_MAP, "inside", metadata={"labels": {"a": "29999"}})
    rig.settle()
    assert [[obj["metadata"]["name"] for obj in found] for found in seen] == [[], ["inside"]]


def test_the_largest_objects_that_a_server_keeps_are_listed_watched_and_read_whole(start_rig, home):
    part, seen = "\1" * (MIB // 4), {}  # six times as large in JSON, and so too large for one request

    def create_large(name):
        home.create(CONFIG_MAP, name)
        for entry in "abcd":
            home.patch(CONFIG_MAP, name, {"data": {entry: part}})

    def body(ctx, key):
        seen.update(
            {
                obj["metadata"]["name"]: obj.get("data")
                for obj in ctx.list(CONFIG_MAP, namespace=key.namespace)
            }
        )

    create_large("listed")
    rig = start_rig(operator(body, reads=[CONFIG_MAP]))
    create_large("watched")
    home.create(CONFIG_MAP, "later")
    home.widget("w")
    rig.settle()
    whole = dict.fromkeys("abcd", part)
    assert seen == {"listed": whole, "watched": whole, "later": None}


def test_size_of_a_write(start_rig, home):
    def body(ctx, key):
        if obj := ctx.get(WIDGET, key):
            ctx.patch(ctx.get(GADGET, key.namespace), {"spec": {"a": "x" * obj["spec"]["size"]}})

    home.create(GADGET, home.namespace)
    rig = start_rig(operator(body, owns=[GADGET]))
    home.widget("w")
    # Refused by us, twice; by the server's client of etcd; and by etcd.
    for size, limit in {40 * MIB: 3, 3 * MIB: 3, 3 * MIB - 1000: 1.5, 1_600_000: 1.5}.items():
        home.patch(WIDGET, "w", {"spec": {"size": size}})
        rig.catch_up()
        (outcome,) = eventually(rig.step)
        error = outcome.last_failure.error
        stated = re.search(rf"Gadget \S+ is too large: the write has (\S+) bytes, .*\({limit} MiB", error)
        assert stated, error
        assert size < int(stated[1].replace(",", "")) < size + 1000

    home.patch(WIDGET, "w", {"spec": {"size": 1_500_000}})
    rig.settle()
    assert len(home.get(GADGET, home.namespace)["spec"]["a"]) == 1_500_000
