"""What each kind gives its nodes, and kinds that a topology declares."""

import json
import re

import pytest
import yaml
from support.api import ROOT
from support.deployed import public
from wireloom.operators.labs.client.local_sources import LocalSources
from wireloom.operators.labs.render.renderer import Renderer, is_made_from
from wireloom.operators.labs.render.startup import Plan
from wireloom.operators.labs.topology.findings import BadTopology
from wireloom.operators.labs.topology.kinds.catalog import built_in

from .files import container, env_of, errors, files_in, read, rendered, topology

VJUNOS = {"kind": "juniper_vjunosswitch"}


def declaring(kinds, nodes, *links):
    return yaml.safe_dump({"x-wireloom-kinds": kinds}, sort_keys=False) + topology(nodes, *links)


def test_most_of_containerlabs_examples_render_and_the_rest_say_why_not():
    files, refusals = sorted(public("lab-examples").rglob("*.clab.y*ml")), {}
    for file in files:
        try:
            assert list(Renderer(LocalSources(file).read(), "default", "t").manifests())
        except BadTopology as bad:
            refusals[file] = bad.errors
    assert (len(files), len(files) - len(refusals)) == (48, 29)
    causes = (
        r"\.kind: (cumulus_cvx|nokia_srsim|arrcus_arcos|veesix_osvbng) is not supported: declare it"
        r"|\.kind: (k8s-kind|ext-container) is not supported: .* Docker engine"
        r"|\.license: \S+ does not exist|this host link cannot be wired"
    )
    assert [one for found in refusals.values() for one in found if not re.search(causes, one)] == []


@pytest.mark.parametrize("name", sorted({kind.name for kind in built_in().values()} - {"nokia_srlinux"}))
def test_a_kind_leaves_no_variable_unfilled_and_is_in_the_manual(name):
    kind = built_in()[name]
    port = re.sub("[{}]", "", [*kind.port_aliases, *kind.interfaces, "eth1"][0])
    node = {"kind": name} | ({"type": "5132"} if name == "ciena_saos" else {})
    objects = rendered(topology({"a": node, "b": None}, f"a:{port} b:e1"))
    made = json.dumps([objects["Pod/a"]["spec"]["containers"], files_in(objects)])
    assert not re.findall(r"\$\((?!MGMT_)[A-Z_]+[:)]", made)
    assert kind.model_extra == {}
    assert f"`{name}`" in (ROOT / "docs/lab-kinds.md").read_text()


def test_a_virtual_machine_gets_its_launchers_arguments_its_memory_and_its_config():
    text = topology(
        {"Sw 1": VJUNOS | {"startup-config": "c", "cmd": "x"}, "b": None},
        {"endpoints": ["Sw 1:ge-0/0/2", "b:e1"]},
    )
    found = read(text, files={"c": "host-name {{ .Kind }};"})
    objects, pod = rendered(text, files={"c": "host-name {{ .Kind }};"}), found.nodes["Sw 1"].pod
    [made] = objects[f"Pod/{pod}"]["spec"]["containers"]
    assert made["args"] == [
        *("--username", "admin", "--password", "admin@123", "--hostname", "Sw 1"),
        *("--connection-mode", "tc", "--trace"),
    ]
    assert (made["resources"], env_of(made)["CLAB_INTFS"]) == (
        {"requests": {"cpu": "1000m", "memory": "5376Mi"}},
        "1",
    )
    assert files_in(objects, pod) == {"/config/startup-config.cfg": "host-name juniper_vjunosswitch;"}
    assert str(found.links[0].ends[0]) == "Sw 1:eth3"
    assert "topology.nodes.Sw 1.cmd: is ignored on a node of kind juniper_vjunosswitch" in found.warnings


@pytest.mark.parametrize(
    ("node", "memory"),
    [
        (VJUNOS | {"env": {"QEMU_MEMORY": 1024}}, "1280Mi"),
        (VJUNOS | {"memory": "8GiB"}, "8192Mi"),
        ({"kind": "vr-xrv9k"}, "16640Mi"),
        ({"kind": "cisco_xrv9k", "env": {"RAM": 10240}}, "10496Mi"),
        ({"kind": "Nokia_SROS", "type": "SR-14s"}, "10496Mi"),
    ],
)
def test_the_request_follows_the_size_of_the_virtual_machine(node, memory):
    assert container(node)["resources"]["requests"]["memory"] == memory


@pytest.mark.parametrize("node", [{"env": {"PASSWORD": "$P"}}, {"credentials": {"password": "$P"}}])
def test_a_password_reaches_the_launcher_by_the_secret_alone(node):
    objects = rendered(topology({"a": VJUNOS | node}), variables={"P": "a b$(X)"})
    [secret] = (one["stringData"] for one in objects.values() if one["kind"] == "Secret")
    reference = objects["Pod/a"]["spec"]["containers"][0]["args"][3]
    assert (secret[reference.strip("$()")], secret["PASSWORD"]) == ("a b$(X)", "a b$(X)")
    assert "a b" not in json.dumps(objects["Pod/a"])


def test_only_its_lab_reaches_a_virtual_machines_consoles():
    def rules(nodes, **options):
        manifests = Renderer(read(topology(nodes)), "default", "t", **options).manifests()
        return [one["spec"]["ingress"] for one in manifests if one["kind"] == "NetworkPolicy"]

    nodes, own = (
        {"a": VJUNOS, "b": VJUNOS | {"ports": ["2222:22"]}, "c": None},
        {"from": [{"podSelector": {}}]},
    )
    assert rules(nodes) == [[own], [own, {"ports": [{"port": 22, "protocol": "TCP"}]}]]
    assert rules(nodes, isolated=True) == []


def test_sros_gets_its_variant_as_one_word_and_its_licence():
    node = {"kind": "nokia_sros", "type": "cpu=2 ram=4", "license": "l", "startup-config": "c"}
    objects = rendered(topology({"a": node}), files={"l": "key", "c": "configure"})
    assert objects["Pod/a"]["spec"]["containers"][0]["args"][-2:] == ["--variant", "cpu=2 ram=4"]
    assert files_in(objects) == {
        "/config": None,
        "/tftpboot/license.txt": "key",
        "/tftpboot/config.txt": "configure",
    }
    assert "license: is missing" in read(topology({"a": {"kind": "nokia_sros"}})).warnings[0]


def test_ceos_gets_its_variables_as_arguments_too_and_a_writable_flash():
    node = {"kind": "ceos", "env": {"INTFTYPE": "et", "OWN": "a b"}, "binds": ["m:/mnt/flash/map.json:ro"]}
    objects = rendered(topology({"a": node}), files={"m": "{}"})
    [made], files = objects["Pod/a"]["spec"]["containers"], files_in(objects)
    assert made["args"][0] == "/sbin/init"
    assert {f"systemd.setenv={one}" for one in ("CEOS=1", "INTFTYPE=et", "OWN=a b")} <= set(made["args"])
    assert files["/mnt/flash/startup-config"].startswith(
        "hostname a\nusername admin privilege 15 secret admin\n"
    )
    assert re.fullmatch("00:1c:73(:[0-9a-f]{2}){3}", files["/mnt/flash/system_mac_address"])
    assert [(one["mountPath"], one["name"] == "copies") for one in made["volumeMounts"]] == [
        ("/mnt/flash", True),
        ("/mnt/flash/map.json", False),
    ]


def test_iol_gets_a_netmap_of_its_ports_and_a_partial_config_inside_the_default():
    nodes = {
        "b": {"kind": "cisco_iol", "type": "L2", "startup-config": "x.partial"},
        "a": {"kind": "cisco_iol"},
    }
    objects = rendered(
        topology(nodes, "a:e0/1 b:Ethernet1/2", "a:eth2 b:eth1"), files={"x.partial": "vlan 7"}
    )
    files = files_in(objects, "b")
    assert files["/iol/NETMAP"] == "2:0/0 513:0/0\n2:0/1 513:0/1\n2:1/2 513:1/2\n"
    assert files["/iol/iouyap.ini"].endswith("[513:0/1]\neth_dev = eth1\n[513:1/2]\neth_dev = eth6\n")
    assert (files["/iol/nvram_00002"], env_of(objects["Pod/b"]["spec"]["containers"][0])["IOL_PID"]) == (
        "",
        "2",
    )
    assert files["/iol/config.txt"].endswith("!\nvlan 7\nend\n")
    assert "interface Ethernet1/2\n no shutdown\n" in files["/iol/config.txt"]
    assert ["no switchport" in files_in(objects, one)["/iol/config.txt"] for one in "ab"] == [False, True]


@pytest.mark.parametrize(
    ("kind", "written", "interface"),
    [
        ("juniper_vmx", "xe-0/0/0", "eth1"),
        ("cisco_xrv9k", "GigabitEthernet 0/0/0/10", "eth11"),
        ("cisco_csr1000v", "Gi2", "eth1"),
        ("cisco_iol", "e2/0", "eth8"),
        ("f5_bigip-ve", "1.2", "eth2"),
        ("arista_ceos", "eth1_1", "eth1_1"),
        ("frr", "uplink", "uplink"),
    ],
)
def test_port_aliases(kind, written, interface):
    [link] = read(topology({"a": {"kind": kind}, "b": None}, {"endpoints": [f"a:{written}", "b:e1"]})).links
    assert link.ends[0].interface == interface


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (topology({"a": {"kind": "cisco_csr1000v"}}, "a:Gi1 a:Gi3"), "the first is eth1 or GigabitEthernet2"),
        (topology({"a": {"kind": "cisco_iol"}}, "a:e0/0 a:e1/0"), "e0/0 is no data port of cisco_iol"),
        (topology({"a": {"kind": "cisco_iol"}}, "a:e0/4 a:e1/1"), "and a slot has 4"),
        (topology({"a": VJUNOS}, "a:ge-0/0/0 a:eth1"), "port a:eth1 is already used"),
        (topology({"a": VJUNOS}, "a:e1 a:eth1"), "e1 is no data port"),
        (topology({"a": VJUNOS | {"env": {"QEMU_MEMORY": "4G"}}}), "env: give the virtual machine's memory"),
        (
            topology({"a": {"kind": "cisco_iol", "type": "l3"}}),
            "l3 is not supported: cisco_iol takes iol, l2",
        ),
        (topology({"a": {"kind": "ciena_saos"}}), "nodes.a.type: is missing"),
        (topology({"a": {"kind": "nokia_sros", "startup-config": "a\nb"}}), "takes only a whole config"),
        (topology({"a": {"kind": "arista_coes"}}), "did you mean arista_ceos?"),
        (topology({"a": {"kind": "k8s-kind"}}), "in the Docker engine of the lab's host"),
        (declaring({"x": {"extends": "vrnetlb"}}, "a"), "x.extends: there is no kind vrnetlb: did you mean"),
        (declaring({"x": {"extends": "srl"}}, "a"), "SR Linux is run by its own operator"),
        (declaring({"x": {"hotplug": False}}, "a"), "x.hotplug: is an unknown key: did you mean hot-plug?"),
        (declaring({"x": {"port-aliases": ["swp"]}}, "a"), "x.port-aliases[0]: write it as swp{1}"),
        (declaring({"x": {"port-aliases": ["Gi{0}/{1}"]}}, "a"), "x.port-aliases: an alias has one number"),
        (declaring({"x": {"partial-configs": "merged"}}, "a"), "x.default-config: needs $(PARTIAL)"),
        (declaring({"x": {"startup-config-path": "/c/"}}, "a"), "x.startup-config-path: is a folder"),
        (declaring({"x": {"types": {"y": {"memory-request": 512}}}}, "a"), "x.memory-request: is too little"),
        (declaring({"x": {"vm-memory": "2GB"}}, "a"), "x.vm-memory: give a number of MiB"),
        (topology({"a": VJUNOS | {"credentials": {"password": "${P}"}}}), "has a variable with no value"),
        (declaring({"x": {"files": {"a": ""}}}, "a"), "give a path that begins with /"),
        (
            declaring({"linux": {"env": {"A": "x" * 9000, "B": "$(A)" * 99}}}, "a"),
            "the variables of kind linux add over 512 KiB",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_what_a_kind_cannot_do_is_refused(text, complaint):
    assert complaint in errors(text)


def test_a_topology_declares_a_kind_of_its_own_or_changes_one_of_ours():
    [example] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/lab-kinds.md").read_text(), re.DOTALL)
    objects = rendered(example)
    [made] = objects["Pod/fw"]["spec"]["containers"]
    assert (made["args"][:4], made["resources"]["requests"]["memory"]) == (
        ["--username", "root", "--password", "start"],
        "2304Mi",
    )
    assert files_in(objects, "sw") == {"/etc/switch/ports": "eth1\neth2\n"}

    smaller = declaring(
        {"nokia_sros": {"extends": "nokia_sros", "cpu-request": 3}}, {"a": {"kind": "vr-sros"}}
    )
    assert read(smaller).nodes["a"].needs.cpu == 3


def test_a_dummy_link_changes_no_nodes_number():
    dummy = {"type": "dummy", "endpoint": {"node": "r", "interface": "eth1"}}
    assert read(topology({"r": {"kind": "cisco_iol"}}, dummy)).nodes["r"].settings.env["IOL_PID"] == "1"


def test_no_variable_goes_into_a_kinds_script():
    text = declaring({"linux": {"prepare": "echo $V"}}, "a")
    assert "linux.prepare: has a variable of the topology" in errors(text, variables={"V": "; reboot"})


def test_a_bridge_is_unprivileged_and_takes_only_labels_from_the_defaults():
    defaults = {"kind": "linux", "image": "router", "exec": ["x"], "binds": ["/x"], "labels": {"a": "b"}}
    objects = rendered(topology({"a": {"kind": "bridge"}}, defaults=defaults))
    pod = objects["Pod/a"]
    containers = [*pod["spec"]["initContainers"], *pod["spec"]["containers"]]
    assert {(one["image"], "privileged" in one["securityContext"]) for one in containers} == {
        ("docker.io/library/busybox:1.37", False)
    }
    assert (pod["metadata"]["labels"]["a"], Plan.of(pod).steps, files_in(objects)) == ("b", [], {})
    assert list(objects) == ["Namespace/clab-t", "Pod/a"]


@pytest.mark.parametrize(
    ("kind", "stays"), [("linux", True), ("frr", True), ("ceos", False), ("generic_vm", False)]
)
def test_only_a_node_that_counts_its_wires_once_is_replaced_when_they_change(kind, stays):
    def pod(*links):
        return rendered(topology({"a": {"kind": kind}, "b": None}, *links))["Pod/a"]

    first = pod("a:eth1 b:e1")
    assert is_made_from(first, pod({"endpoints": ["b:e1", "a:eth1"], "mtu": 1500}))
    assert is_made_from(first, pod("a:eth1 b:e1", "a:eth2 b:e2")) == stays
    assert is_made_from(first, pod("a:eth1 b:e2")) == stays
