"""The Pod's shape and hardware, against containerlab's, and what an upgrade does to a running node."""

import json
from pathlib import Path

import pytest
import yaml
from support.api import CONFIG_MAP, POD
from support.deployed import manifest
from wireloom.operators.srlinux.decisions import config_maps

from .nodes import SRLINUX, create_node, phase

TYPES = """
    ixs-a1 ixr-d1 ixr-d2 ixr-d3 ixr-d2l ixr-d3l ixr-d4 ixr-d5 ixr-h2 ixr-h3 ixr-h4 ixr-h4-32d
    ixr-h5-32d ixr-h5-64d ixr-h5-64o ixr-h6 ixr-6 ixr-6e ixr-10 ixr-10e ixr-18e ixr-x1b ixr-x3b ixr-x4
    sxr-1x-44s sxr-1d-32d sxr-1-32d
"""
RELEASED = json.loads((Path(__file__).parent / "released.json").read_text())  # What 1efba38 made of a node.


def numbers(template):
    hardware = yaml.safe_load(template)
    chassis, slot = hardware["chassis_configuration"], hardware["slot_configuration"][1]
    return chassis["chassis_type"], chassis["cpm_card_type"], slot["card_type"], slot["mda_type"]


def variants(bench):
    return bench.home.get(CONFIG_MAP, "srlinux-variants", namespace="default")


def template(bench, name):
    [volume] = (one for one in bench.pod(name)["spec"]["volumes"] if one["name"] == "variants")
    return variants(bench)["data"][volume["configMap"]["items"][0]["key"]]


def mode(bench, name):
    env = bench.pod(name)["spec"]["containers"][0]["env"]
    return next((one["value"] for one in env if one["name"] == "SRL_CHASSIS_MODE"), None)


def test_every_type_has_both_spellings():
    known = config_maps.CONTENTS[config_maps.VARIANTS]
    assert len({known[name] for name in TYPES.split()}) == 27
    assert all(known[name] == known[name.replace("-", "")] for name in TYPES.split())


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("ixrd2l", (72, 187, 187, 208)),
        ("ixr-d5", (71, 190, 190, 201)),
        ("ixr-h4", (79, 191, 191, 211)),
        ("ixr6e", (68, 184, 182, 199)),
        ("ixr-10e", (69, 184, 182, 199)),
    ],
)
def test_the_hardware_is_containerlabs(model, expected):
    assert numbers(config_maps.CONTENTS[config_maps.VARIANTS][model]) == expected


def test_a_modular_chassis_gets_its_mode_unless_the_node_has_one(bench):
    create_node(bench.home, "fixed", model="ixr-d5")
    create_node(bench.home, "modular", model="ixr-6e")
    create_node(bench.home, "chosen", model="ixr10e", config={"env": {"SRL_CHASSIS_MODE": "GEN3_ONLY"}})
    bench.fleet.settle()
    modes = [mode(bench, name) for name in ("fixed", "modular", "chosen")]
    assert modes == [None, "GEN2CP_ONLY", "GEN3_ONLY"]


def test_the_constraints_that_the_annotation_names_are_limits(bench):
    for name, limited in ("capped", "memory"), ("misspelt", "cpu, memroy"):
        marks = {"srlinux.wireloom.io/limits": limited}
        bench.home.create(manifest(SRLINUX, name, annotations=marks, spec={}))
    bench.fleet.settle()
    assert bench.pod("capped")["spec"]["containers"][0]["resources"]["limits"] == {"memory": "2Gi"}
    assert bench.pod("misspelt") is None


def test_an_upgrade_changes_only_new_pods(bench):
    home = bench.home
    for config_map in RELEASED["ConfigMaps"]:
        home.create(config_map)
    home.patch(variants(bench), {"data": {"ixrd5": "a user's own"}})
    home.create(RELEASED["Pod"], owner=create_node(home, "old", file="config.cli"))
    node, before = bench.run("old"), bench.pod("old")
    create_node(home, "new")
    create_node(home, "own", model="ixrd5")
    bench.fleet.assert_idempotent()
    assert (bench.pod("old"), phase(home, "old"), node.heard) == (before, "loaded", [])
    assert (numbers(template(bench, "old"))[3], numbers(template(bench, "new"))[3]) == (200, 208)
    assert template(bench, "own") == "a user's own"
    assert bench.pod("new")["spec"]["containers"][0]["args"][:3] == ["sudo", "-E", "bash"]
    assert numbers(variants(bench)["data"]["ixr6e"])[0] == 68

    home.delete(home.get(POD, "old", namespace="default"))
    bench.fleet.settle()
    assert numbers(template(bench, "old"))[3] == numbers(variants(bench)["data"]["ixrd2l"])[3] == 208


def test_the_originals_variants_are_left_alone_and_serve_either_spelling(bench):
    theirs = bench.home.create(manifest(CONFIG_MAP, "srlinux-variants", data={"ixr6e": "the original's"}))
    create_node(bench.home, "srl", model="ixr-6e")
    bench.fleet.settle()
    assert (variants(bench), template(bench, "srl"), mode(bench, "srl")) == (theirs, "the original's", None)
