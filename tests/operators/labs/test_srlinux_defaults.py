"""The default config of a lab's SR Linux nodes."""

import pytest
from wireloom.operators.labs.decisions.status import of_node

from .files import SRL, read, rendered, topology

ALWAYS = {"idle-timeout", "json-rpc", "lldp", "snmp", "tls"}
NEWEST = {"acl", "grpc", "netconf", "eda", "openconfig", "ndk"}


def parts(*links, **settings):
    return rendered(topology({"s": SRL | settings, "h": None}, *links))["ConfigMap/s-defaults"]["data"]


def test_linked_ports_are_enabled():
    sized = [("s:ethernet-1/3/2", 9000), ("s:e1-4", 9500)]
    found = parts("s:e1-1 h:e1-9", *({"endpoints": [end, f"h:m{mtu}"], "mtu": mtu} for end, mtu in sized))
    assert {name: text.splitlines() for name, text in found.items() if name.startswith("e1")} == {
        "e1-1": ["set / interface ethernet-1/1 admin-state enable"],
        "e1-3-2": [
            "set / interface ethernet-1/3 admin-state enable",
            "set / interface ethernet-1/3 breakout-mode num-breakout-ports 4 breakout-port-speed 25G",
            "set / interface ethernet-1/3/2 admin-state enable",
        ],
        "e1-3-2-mtu": ["set / interface ethernet-1/3/2 mtu 9000"],
        "e1-4": ["set / interface ethernet-1/4 admin-state enable"],
    }


@pytest.mark.parametrize(
    ("image", "names", "words"),
    [
        ("srl:22.6.4", {"gnmi"}, "num-channels 4 channel-speed 25G"),
        ("srl:23.7.1", {"gnmi"}, "system snmp community public"),
        ("srl:23.10.1-218", {"gnmi"}, "unix-socket services [ gnmi gnoi ]"),
        ("srl:24.3", {"acl", "grpc"}, "community-entry RO-Community community public"),
        ("srl:v24.7.2@sha256:0", {"acl", "grpc", "netconf"}, "mgmt-netconf port 830"),
        ("srl:24.10.1", NEWEST - {"ndk"}, "tls server-profile clab-profile key"),
        ("srl:26.3.1", NEWEST, "tls profile clab-profile key"),
        ("srl:latest", NEWEST, "tls profile clab-profile key"),
        ("srl:0.0.0-61234", NEWEST, "tls profile clab-profile key"),
        ("10.20.1.1:5000/srl", NEWEST, "tls profile clab-profile key"),
    ],
)
def test_the_lines_fit_the_release(image, names, words):
    found = parts("s:e1-3-1 h:e1", image=image)
    assert set(found) == ALWAYS | names | {"e1-3-1"}
    assert words in "".join(found.values())


@pytest.mark.parametrize(
    ("settings", "has_defaults"),
    [
        ({"startup-config": "set / a\n"}, True),
        ({"startup-config": "{\n}"}, False),
        ({"startup-config": "{\n}", "suppress-startup-config": True}, True),
    ],
)
def test_only_a_config_in_json_takes_their_place(settings, has_defaults):
    objects = rendered(topology({"s": SRL | settings}))
    named = objects["Srlinux/s"]["metadata"]["annotations"].get("srlinux.wireloom.io/defaults")
    assert (named == "s-defaults", "ConfigMap/s-defaults" in objects) == (has_defaults, has_defaults)


@pytest.mark.parametrize("links", [[], ["s:e1-1 s:e1-2"]])
def test_a_node_keeps_the_digest_that_it_had_with_no_defaults(links):
    marks = rendered(topology({"s": SRL}, *links))["Srlinux/s"]["metadata"]["annotations"]
    assert marks["labs.wireloom.io/digest"] == "375499d59d043fc7"


def test_the_status_names_the_parts_that_a_node_rejected():
    pod = {
        "metadata": {"name": "s", "annotations": {"srlinux.wireloom.io/defaults-rejected": "e1-99"}},
        "spec": {"nodeName": "h"},
        "status": {"containerStatuses": [{"name": "s", "ready": True, "state": {"running": {}}}]},
    }
    found = of_node(read(topology({"s": SRL})).nodes["s"], "edge1", pod, None)
    assert (found.state, found.message) == ("Ready", "It rejected these parts of its default config: e1-99")
