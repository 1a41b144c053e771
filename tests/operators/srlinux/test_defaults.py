"""The default config that an annotation asks for."""

from support.api import CONFIG_MAP
from support.deployed import events, manifest

from .containers import CERTIFICATE, KEY
from .nodes import SRLINUX, phase

OWN = "source /tmp/startup-config/config.cli"


def give(bench, **parts):
    bench.home.apply(manifest(CONFIG_MAP, "base", data=parts))
    marks = {"annotations": {"srlinux.wireloom.io/defaults": "base"}}
    bench.home.patch(bench.home.get(SRLINUX, "srl", namespace="default"), {"metadata": marks})


def rejected(bench):
    return bench.pod("srl")["metadata"]["annotations"].get("srlinux.wireloom.io/defaults-rejected")


def test_the_defaults_come_first_and_a_rejected_part_costs_nothing_else(bench):
    node = bench.boot("srl", file="config.cli")
    parts = {"a": "unknown", "b": "__TLS_KEY__ __TLS_CERTIFICATE__", "c": "unknown __TLS_KEY__", "d": "d"}
    give(bench, **parts)
    node.faults[OWN] = lambda: (137, "", "")
    bench.fleet.settle(check=False)
    bench.fleet.assert_idempotent()
    assert node.saved[:3] == [f"{KEY} {CERTIFICATE}\n", "d\n", OWN]
    assert (phase(bench.home, "srl"), rejected(bench), node.scratch) == ("loaded", "a,c", "")
    first, second = sorted(events(bench.home, "DefaultRejected"))
    assert "Unknown token" in first
    assert "BEGIN" not in second

    # A new part reaches the running node alone, and not along with someone's unfinished edit.
    node.saved, node.candidate = [], ["an edit"]
    give(bench, **parts | {"d": "edited", "e": "e"})
    bench.fleet.settle(check=False)
    assert (node.saved, node.candidate) == ([], ["an edit"])
    assert any("e must wait" in message for message in events(bench.home, "ConfigPending"))
    node.candidate = []
    bench.fleet.settle()
    assert (node.saved, rejected(bench)) == (["e\n"], "a,c")


def test_a_node_that_booted_with_no_defaults_gets_them_only_at_its_next_start(bench):
    node = bench.boot("srl")
    bench.fleet.settle()
    node.heard.clear()
    give(bench, b="b", a="a")
    bench.fleet.assert_idempotent()
    assert node.heard == []

    bench.home.delete(bench.home.get(CONFIG_MAP, "base", namespace="default"))
    bench.run("srl", restarts=1)
    bench.fleet.settle(check=False)
    assert "no ConfigMap base" in events(bench.home, "ConfigPending")[0]
    give(bench, b="b", a="a")
    bench.fleet.settle()
    assert (node.saved, rejected(bench), phase(bench.home, "srl")) == (["a\nb\n"], None, "not-provided")
