"""The controllers on a real API server, under the printed roles."""

import json
import re

import pytest
import yaml
from support import forked
from support.api import CONFIG_MAP, SECRET, crd
from support.deployed import manifest, printed, public
from wireloom.operators.pxe.app import app
from wireloom.operators.pxe.decisions import booting, inputs
from wireloom.operators.pxe.dhcp_server import config_lines
from wireloom.operators.pxe.dnsmasq import DhcpHosts, DhcpOptions, DnsmasqOptions
from wireloom.operators.pxe.resources import IENodeSpec
from wireloom.operators.pxe.settings import Settings

from wireloom import Forbidden
from wireloom.kube.client import KubeClient

from .site import (
    BOOT,
    CODE,
    DEPLOYMENT,
    HOSTS,
    IE_NODE,
    NODE,
    PXE,
    add_machine,
    add_node,
    condition,
    generated,
    get,
    install,
    replicas,
    scripts,
)


@pytest.fixture
def fleet(wireloom_fleet):
    fleet = wireloom_fleet(app(Settings()))
    install(fleet.home)
    return fleet


@pytest.fixture
def home(fleet):
    return fleet.home


def test_a_machines_life(fleet, home):
    add_machine(
        home,
        "node1",
        macAddress="52:54:00:12:34:56",
        gateway="192.0.2.1",
        code=f" {CODE}\n",
        pxe={"kernelArgs": "quiet"},
    )
    add_machine(home, "node2", 22)
    fleet.assert_idempotent()
    tag = "nca12f31b8cbf"
    assert config_lines.of_hosts(get(home, DhcpHosts, "node1")) == [
        f"52:54:00:12:34:56,id:*,set:{tag},192.0.2.21,node1,1h"
    ]
    assert config_lines.of_options(get(home, DhcpOptions, "node1")) == [
        f"tag:{tag},option:router,192.0.2.1",
        f"tag:{tag},option:dns-server",
        f"tag:{tag},tag:ipxe,option:bootfile-name,http://192.0.2.10:8090/ipxe/node1.ipxe",
    ]
    shared = get(home, DnsmasqOptions, "pxe-boot")
    assert config_lines.of_settings(shared)[0] == "dhcp-range=192.0.2.0,static,255.255.255.0,1h"
    assert all(one.values for one in shared.spec.options)
    assert scripts(home)["node1_192.0.2.21.ipxe"].splitlines() == [
        "#!ipxe",
        f"kernel http://192.0.2.10:8090/images/kernel initrd=initrd quiet "
        f"hostname=node1 activation_code={CODE}",
        "initrd --name initrd http://192.0.2.10:8090/images/initrd",
        "boot",
    ]
    assert (replicas(home), condition(home, "node1").reason) == ([1, 1], "ServersStarting")
    assert CODE not in str([home.list(kind) for kind in (CONFIG_MAP, DEPLOYMENT, HOSTS, DhcpOptions, PXE)])
    for one in home.list(DEPLOYMENT):
        home.patch_status(one, {"replicas": 1, "readyReplicas": 1, "availableReplicas": 1})
    fleet.settle()
    assert condition(home, "node1").reason == "ReadyToBoot"

    node = home.create(manifest(NODE, "node1", ""))
    fleet.settle()
    assert not [one for one in generated(home) if "node1" in one]
    assert replicas(home) == [1, 1]
    home.delete(node)
    home.delete(home.get(PXE, "node2"))
    fleet.assert_idempotent()
    assert (generated(home), replicas(home), home.get(PXE, "node2")) == ([], [0, 0], None)
    states = [condition(home, "node1", type) for type in ("Provisioned", "Configured", "Ready")]
    assert [(one.status, one.reason) for one in states] == [
        (True, "NodeJoined"),
        (False, "NodeJoined"),
        (True, "NodeJoined"),
    ]
    assert get(home, SECRET, "node1")

    home.delete(home.get(PXE, "node1"))
    fleet.settle()
    home.create(manifest(PXE, "node1", ""))
    fleet.settle()
    assert list(scripts(home)) == ["node1_192.0.2.21.ipxe"]


def test_each_obstacle_names_its_field_and_holds_up_no_other_machine(fleet, home):
    cases = {
        "suspended": ({"pxe": {"suspend": True}}, "Suspended", "suspend"),
        "mac": ({"macAddress": "52:54:00:12:34:56\ndhcp-script=/bin/sh"}, "InvalidNode", "macAddress"),
        "outside": (
            {"ipAddress": "198.51.100.1"},
            "InvalidNode",
            "ipAddress 198.51.100.1 is outside the subnet 192.0.2.0/24",
        ),
        "server": ({"ipAddress": "192.0.2.10"}, "InvalidNode", "ipAddress"),
        "broadcast": ({"ipAddress": "192.0.2.255"}, "InvalidNode", "ipAddress"),
        "gateway": ({"gateway": "192.0.2.1,set:x"}, "InvalidNode", "gateway"),
        "dns": ({"dnsServers": ["192.0.2.1", "::1"]}, "InvalidNode", "dnsServers"),
        "args": ({"pxe": {"kernelArgs": "quiet\nshell"}}, "InvalidNode", "kernelArgs"),
        "x" * 64: ({}, "InvalidNode", "name"),
        "no-secret": ({"code": None}, "SecretNotFound", "no-secret"),
        "odd-secret": ({"pxe": {"secretName": "../x"}}, "SecretNotFound", "secretName"),
        "code": ({"code": "secret && shell"}, "InvalidSecret", "activation-code"),
    }
    for number, (name, (spec, _, _)) in enumerate(cases.items(), 30):
        add_machine(home, name, number, **spec)
    home.create(manifest(PXE, "alone", ""))
    add_machine(home, "fine")
    fleet.assert_idempotent()
    for name, (_, reason, text) in (cases | {"alone": ({}, "IENodeNotFound", "IENode alone")}).items():
        said = condition(home, name, "Configured")
        assert (said.status, said.reason, condition(home, name).reason) == (False, reason, reason)
        assert text in said.message
        assert "secret &&" not in said.message
    assert list(scripts(home)) == ["fine_192.0.2.21.ipxe"]

    before = generated(home), scripts(home)
    home.patch(get(home, CONFIG_MAP, "boot-options"), {"data": {"http-port": "80; include /etc/passwd"}})
    fleet.settle()
    assert (condition(home, "fine").reason, replicas(home)) == ("InvalidBootOptions", [1, 1])
    assert (generated(home), scripts(home)) == before
    assert condition(home, "fine").message.startswith("ConfigMap pxe/boot-options: http-port")
    home.patch(get(home, CONFIG_MAP, "boot-options"), {"data": {"http-port": None}})
    home.delete(get(home, DEPLOYMENT, "static-file-server"))
    fleet.settle()
    assert condition(home, "fine").reason == "InstallationIncomplete"


@pytest.mark.parametrize(
    "key", [*BOOT, "kernel-args", "http-port", "lease-time", "bios-loader", "uefi-loader"]
)
@pytest.mark.parametrize(
    "tail", ["\nshell", "\rshell", " && shell", " || shell", " ; shell", " #", "${x}", "\\", "\0", "\u2028x"]
)
def test_no_boot_option_can_add_a_line_or_a_command(key, tail):
    good = {
        "kernel-args": "quiet",
        "http-port": "80",
        "lease-time": "1h",
        "bios-loader": "a",
        "uefi-loader": "b",
    } | BOOT
    assert inputs.BootOptions.parse(good)
    with pytest.raises(inputs.Invalid, match=key):
        inputs.BootOptions.parse(good | {key: good[key] + tail})


@pytest.mark.parametrize(
    "text",
    [
        "autoinstall ds=nocloud-net;s=http://192.0.2.10/seed/",
        "url=http://192.0.2.10/ks?a=1&&b=2#top a||b a; ;b ;; & |",
        r"root=live:LABEL=Rocky\x209 a\ b",
        """acpi_osi="Windows 2020" it's $HOME $(id) {x}""",
    ],
)
def test_kernel_args_that_ipxe_passes_on_are_accepted(text):
    assert inputs.BootOptions.parse(BOOT | {"kernel-args": text}).kernel_args == text
    assert inputs.kernel_args("kernelArgs", f"{text}\n") == text  # as a YAML block gives it


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("; shell", "';' as a word"),
        ("quiet ;", "';' as a word"),
        ("a && b", "'&&' as a word"),
        ("||", "'||' as a word"),
        ("a #b", "'#' at the start of a word"),
        ("BOOTIF=${net0/mac}", "'${'"),
        ("a\t;\tb", r"'\t'"),
        ('a="b c', "leaves a quote open"),
    ],
)
def test_kernel_args_that_ipxe_or_linux_would_act_on_are_refused(text, cause):
    with pytest.raises(inputs.Invalid, match=re.escape(cause)):
        inputs.kernel_args("kernelArgs", text)


@pytest.mark.system
def test_a_machine_joins_under_either_form_of_its_name_and_by_no_other_machines_node(fleet, home):
    machines = {  # The last octet of each one's address, and whether it joins.
        "m1.example.com": (21, True),
        "m1.example.org": (22, False),  # Node m1 has another address.
        "m1": (23, False),  # Node m1 is m1.example.com.
        "m1.rival.example": (21, False),  # The address is reserved for m1.example.com.
        "m2": (24, True),
        "m3.example.com": (25, False),  # Its Node reports no address yet.
        "m4.example.com": (26, False),  # A Node has its address, and another name.
        "m8.example.com": (30, True),  # Its Node has another domain.
        "m5.example.com": (27, True),  # Its Node has its whole name, and another interface's address.
        "m6.example.com": (28, True),  # Its IENode has a typo by then.
    }
    for number, (name, (octet, _)) in enumerate(machines.items()):
        add_machine(home, name, number, ipAddress=f"192.0.2.{octet}")
    fleet.settle()
    home.patch(home.get(IE_NODE, "m6.example.com"), {"spec": {"ipAddress": "192.0.2.2B"}})
    add_node(home, "m1", "198.51.100.1", "192.0.2.21")
    add_node(home, "m2.example.com", "192.0.2.24")
    late = add_node(home, "m3")
    add_node(home, "retired", "192.0.2.26")
    add_node(home, "m8.cluster.local", "192.0.2.30")
    add_node(home, "m5.example.com", "198.51.100.5")
    add_node(home, "m6", "192.0.2.28")
    fleet.assert_idempotent()
    assert {name: condition(home, name, "Provisioned").status for name in machines} == {
        name: joins for name, (_, joins) in machines.items()
    }
    assert not [one for one in generated(home) if "m1.example.com" in one]

    home.patch_status(late, {"addresses": [{"type": "InternalIP", "address": "192.0.2.25"}]})
    add_node(home, "m7", "192.0.2.29")
    add_machine(home, "m7.example.com", 29, code=None)  # It was installed before, so it needs no Secret.
    fleet.settle()
    assert {condition(home, f"{name}.example.com").reason for name in ("m3", "m7")} == {"NodeJoined"}


def test_the_message_of_a_withdrawn_machine_is_whole(fleet, home):
    add_machine(home, "boot-machine-of-rack-7")
    fleet.settle()
    home.delete(home.get(IE_NODE, "boot-machine-of-rack-7"))
    fleet.settle()
    assert condition(home, "boot-machine-of-rack-7").message == "There is no IENode boot-machine-of-rack-7"


@pytest.mark.parametrize("server", ["198.51.100.10", "192.0.2.0", "192.0.2.255"])
def test_the_server_must_be_in_the_subnet(server):
    with pytest.raises(inputs.Invalid, match=f"server-ip {server} is not .* subnet 192.0.2.0/24"):
        inputs.BootOptions.parse(BOOT | {"server-ip": server})


@pytest.mark.parametrize(
    ("name", "hostname"), [("a.site.example", "a"), ("1h", None), ("ignore", None), ("infinite.x", None)]
)
def test_a_host_name_that_dnsmasq_would_misread_is_left_out(name, hostname):
    machine = inputs.Machine.parse(name, IENodeSpec(mac_address="52:54:00:12:34:56", ip_address="192.0.2.5"))
    assert (
        booting.reservation("pxe", inputs.BootOptions.parse(BOOT), machine).spec.hosts[0].hostname == hostname
    )


@pytest.mark.system
@pytest.mark.parametrize("shared", [{"macAddress": "52:54:00:12:34:1a"}, {"ipAddress": "192.0.2.26"}])
def test_the_older_of_two_rivals_wins_until_it_goes(fleet, home, shared):
    add_machine(home, "a-long-machine-name", 26)
    add_machine(home, "b", 27, **shared)
    fleet.settle()
    assert condition(home, "b").reason == "AddressConflict"
    assert condition(home, "b").message.endswith("older PXE a-long-machine-name")
    home.delete(home.get(PXE, "a-long-machine-name"))
    fleet.settle()
    assert [one["metadata"]["name"] for one in home.list(HOSTS)] == ["b"]


@pytest.mark.system
@pytest.mark.parametrize(
    ("kind", "typo"),
    [(IE_NODE, {"ipAddress": 21}), (IE_NODE, {"ipAddress": "192.0.2.2l"}), (PXE, {"suspend": "nope"})],
    ids=["an invalid IENode", "a malformed address", "an invalid PXE"],
)
def test_a_typo_leaves_a_machine_its_script_its_servers_and_its_address(wireloom_fleet, kind, typo):
    fleet = wireloom_fleet(app(Settings()), crds=[crd(kind, scope="Cluster")])
    install(home := fleet.home)
    add_machine(home, "a")
    fleet.settle()
    before = generated(home), scripts(home), home.list(HOSTS)
    home.patch(home.get(kind, "a"), {"spec": typo})
    fleet.settle(check=False)
    assert (generated(home), scripts(home), home.list(HOSTS), replicas(home)) == (*before, [1, 1])

    add_machine(home, "b", 22)
    add_machine(home, "c", 23, ipAddress="192.0.2.21")
    home.patch(get(home, SECRET, "ipxe-files"), {"stringData": {"gone_192.0.2.5.ipxe": "x"}})
    fleet.settle(check=False)
    assert sorted(scripts(home)) == ["a_192.0.2.21.ipxe", "b_192.0.2.22.ipxe"]
    listed = forked.run("pxe", "list", "-o", "json", f"--kubeconfig={fleet.kubeconfig()}")
    stages = [one["stage"] for one in json.loads(listed.stdout)]
    assert stages == ["Invalid" if kind == PXE else "InvalidNode", "ServersStarting", "AddressConflict"]


@pytest.mark.system
def test_a_deleted_secret_withdraws_a_machine_whatever_else_is_wrong(fleet, home):
    add_machine(home, "a")
    fleet.settle()
    home.patch(get(home, CONFIG_MAP, "boot-options"), {"data": {"subnet": "typo"}})
    fleet.assert_idempotent()
    assert condition(home, "a", "Configured").reason == "Kept"
    home.delete(get(home, SECRET, "a"))
    fleet.settle()
    assert (condition(home, "a").reason, generated(home)) == ("SecretNotFound", [])


def test_edits_are_followed_and_drift_is_repaired(fleet, home):
    add_machine(home, "node1")
    fleet.settle()
    template = get(home, DEPLOYMENT, "static-file-server")["spec"]["template"]
    home.patch(home.get(IE_NODE, "node1"), {"spec": {"ipAddress": "192.0.2.99"}})
    home.patch(
        get(home, SECRET, "ipxe-files"), {"stringData": {"gone_192.0.2.5.ipxe": "x", "menu.ipxe": "mine"}}
    )
    fleet.settle()
    assert sorted(scripts(home)) == ["menu.ipxe", "node1_192.0.2.99.ipxe"]
    assert get(home, DEPLOYMENT, "static-file-server")["spec"]["template"] == template

    home.patch(get(home, HOSTS, "node1"), {"spec": {"hosts": []}})
    home.delete(get(home, DhcpOptions, "node1"))
    home.patch(get(home, CONFIG_MAP, "boot-options"), {"data": {"http-port": "8091"}})
    fleet.settle()
    assert get(home, DhcpHosts, "node1").spec.hosts[0].ip == "192.0.2.99"
    assert ":8091/" in config_lines.of_options(get(home, DhcpOptions, "node1"))[2]
    assert get(home, DEPLOYMENT, "static-file-server")["spec"]["template"] != template


@pytest.mark.system
def test_a_full_secret_is_reported_on_the_machines_that_do_not_fit(fleet, home):
    home.patch(get(home, SECRET, "ipxe-files"), {"stringData": {"ballast": "x" * (2**20 - 300)}})
    add_machine(home, "a")
    fleet.settle()
    add_machine(home, "b", 22)
    fleet.assert_idempotent()
    assert [condition(home, name, "Configured").reason for name in "ab"] == ["Applied", "ScriptsFull"]
    assert not get(home, HOSTS, "b")
    home.create(manifest(NODE, "a", ""))
    fleet.settle()
    assert condition(home, "b", "Configured").reason == "Applied"


@pytest.mark.system
def test_legacy_objects_go_and_a_failure_there_holds_up_nothing(fleet, home, monkeypatch):
    spec = get(home, DEPLOYMENT, "static-file-server")["spec"]
    home.create(manifest(DEPLOYMENT, "static-file-server-deployment", "pxe", spec=spec))
    home.create(manifest(CONFIG_MAP, "static-file-server-configmap", "pxe"))
    add_machine(home, "node1")

    def refuse(*args, **options):
        raise Forbidden("not now", code=403)

    with monkeypatch.context() as patch:
        patch.setattr(KubeClient, "delete", refuse)
        fleet.settle(check=False)
    assert condition(home, "node1", "Configured").status
    assert len(home.list(DEPLOYMENT)) == 3
    fleet.settle()
    assert len(home.list(DEPLOYMENT)) == 2
    assert not get(home, CONFIG_MAP, "static-file-server-configmap")


def test_the_roles_reach_no_other_namespace_and_cannot_delete_the_installation():
    roles = [one for one in printed("rbac", "pxe", "--for=member", "--pxe-namespace=boot") if "rules" in one]
    everywhere = {
        name
        for one in roles
        if one["kind"] == "ClusterRole"
        for rule in one["rules"]
        for name in rule["resources"]
    }
    assert not everywhere & {"secrets", "configmaps", "deployments", "dnsmasqoptions"}
    [rules] = (one["rules"] for one in roles if one["metadata"].get("namespace") == "boot")
    deletable = {
        (rule["resources"][0], *rule.get("resourceNames", ())) for rule in rules if "delete" in rule["verbs"]
    }
    patchable = [rule for rule in rules if "secrets" in rule["resources"] and "patch" in rule["verbs"]]
    assert [rule["resourceNames"] for rule in patchable] == [["ipxe-files"]]
    assert deletable == {
        ("configmaps", "static-file-server-configmap"),
        ("deployments", "static-file-server-deployment"),
        ("dnsmasqoptions", "pxe-boot"),
        ("dhcphosts",),
        ("dhcpoptions",),
    }


def test_the_crds_accept_dnsmasq_controllers_samples(home):
    for file in public("pxe/samples").iterdir():
        sample = yaml.safe_load(file.read_text())
        sample["metadata"]["namespace"] = "default"
        stored = home.create(sample, allow_loss=True)["spec"]
        for host in sample["spec"].get("hosts", ()):
            host.pop("clientIDs", None)  # which their own CRD does not have either
        assert stored == sample["spec"]
