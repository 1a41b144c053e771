"""What containerlab substitutes, generates and sets for any node."""

import pytest
from wireloom.operators.labs.client.local_sources import LocalSources
from wireloom.operators.labs.render.renderer import Renderer, is_made_from
from wireloom.operators.labs.render.startup import Plan
from wireloom.operators.labs.settings import Settings
from wireloom.operators.labs.topology.naming import lab_name

from .files import SRL, container, env_of, errors, files_in, read, rendered, topology


def services(text, **settings):
    manifests = Renderer(read(text), "default", "t", Settings(**settings)).manifests()
    return {one["metadata"]["name"]: one["spec"] for one in manifests if one["kind"] == "Service"}


@pytest.mark.parametrize(
    ("prefix", "long_name"),
    [
        ("", "clab-t-store"),
        ("prefix: my\n", "my-t-store"),
        ("prefix: __lab-name\n", "t-store"),
        ("prefix: ''\n", "store"),
    ],
)
def test_each_of_a_nodes_names_is_a_headless_service(prefix, long_name):
    text = prefix + topology({"Store": {"aliases": ["db"], "hostname": "pg"}})
    found, labels = services(text), rendered(text)["Pod/store"]["metadata"]["labels"]
    assert found.keys() == {"store", long_name, "db", "pg"}
    assert all(
        one["clusterIP"] == "None" and one["selector"].items() <= labels.items() for one in found.values()
    )


def test_long_names_have_the_labs_name_as_it_is_written():
    text = topology({"a": {"binds": ["__clabNodeDir__/x:/x"]}}, name="MyLab")
    assert (
        read(text, name=lab_name("MyLab"), files={"clab-MyLab/a/x": ""}).nodes["a"].long_name
        == "clab-MyLab-a"
    )


def test_an_alias_takes_no_other_nodes_name():
    text = topology({"a": {"aliases": ["b", "a.example"]}, "b": None})
    assert services(text)["b"]["selector"] == {"labs.wireloom.io/node": "b"}
    assert "a.example, b will not resolve" in read(text).warnings[0]


@pytest.mark.parametrize(
    ("line", "type", "ports"),
    [
        ("8080:80", "NodePort", [(8080, 80, "TCP")]),
        (53, "NodePort", [(53, 53, "TCP")]),
        ("0.0.0.0:1-2:3-4/UDP", "NodePort", [(1, 3, "UDP"), (2, 4, "UDP")]),
        ("8000-8010:80", "NodePort", [(8000, 80, "TCP")]),
        ("127.0.0.1:2222:22", "ClusterIP", [(2222, 22, "TCP")]),
        ("[::1]::22", "ClusterIP", [(22, 22, "TCP")]),
        ("10.0.0.1:80:80", "ClusterIP", [(80, 80, "TCP")]),
    ],
)
@pytest.mark.parametrize("node", [{}, SRL], ids=["linux", "srlinux"])
def test_ports_are_published_no_wider_than_the_topology_says(node, line, type, ports):
    text = topology(
        {"a": node | {"ports": [line]}}, defaults={"kind": "linux", "image": "x", "ports": ["1:1"]}
    )
    [spec] = (one for one in services(text).values() if "ports" in one)
    assert spec["type"] == type
    assert [(one["port"], one["targetPort"], one["protocol"]) for one in spec["ports"]] == ports
    [spec] = (one for one in services(text, lab_service_type="LoadBalancer").values() if "ports" in one)
    assert spec["type"] == type.replace("NodePort", "LoadBalancer")


def test_labels_and_names_become_variables_but_logins_do_not():
    labels = {"my.role-1": "$(spine)", "netcon.janog.gr.jp/sshPassword": "hunter2"}
    env = env_of(
        container({"labels": labels, "env": {"NO_PROXY": "x", "CLAB_INTFS": 9}, "group": "g"}, "a:e1 b:e1")
    )
    assert (
        env.items()
        >= {
            "CLAB_LABEL_MY_ROLE_1": "$$(spine)",
            "CLAB_LABEL_CLAB_NODE_LONGNAME": "clab-t-a",
            "CLAB_LABEL_CLAB_NODE_GROUP": "g",
            "CLAB_LABEL_CONTAINERLAB": "t",
            "CLAB_INTFS": "1",
            "no_proxy": "x,localhost,127.0.0.1,::1,*.local,a,b",
        }.items()
    )
    assert "hunter2" not in env.values()
    assert "hunter2" not in str(container({"env": {"no_proxy": "$V"}}, variables={"V": "hunter2"}))


def test_a_bind_is_a_writable_copy_unless_it_is_read_only_and_a_key_stays_private(tmp_path):
    for name, mode in {"conf": 0o644, "key": 0o600}.items():
        (tmp_path / name).touch(mode)
    binds = ["conf:/rw", "conf:/ro:ro,z", "key:/key:ro", "/lib/modules:/lib/modules:ro"]
    (tmp_path / "t.clab.yml").write_text(topology({"a": {"binds": binds}}))
    found = LocalSources(tmp_path / "t.clab.yml").read()
    spec = Renderer(found, "default", "t").objects_of(found.nodes["a"]).workload["spec"]
    sources = {one.pop("name"): next(iter(one)) for one in spec["volumes"]}
    mounts = {one["mountPath"]: one for one in spec["containers"][0]["volumeMounts"]}
    assert {path: (sources[one["name"]], one.get("readOnly")) for path, one in mounts.items()} == {
        "/rw": ("emptyDir", None),
        "/ro": ("configMap", None),
        "/key": ("emptyDir", True),
        "/lib/modules": ("hostPath", True),
    }
    assert spec["initContainers"][0]["command"][4:] == [mounts["/key"]["subPath"]]


@pytest.mark.parametrize(
    "edit", [{"binds": ["c:/c:ro"]}, {"hostname": "other"}, {"startup-delay": 1}, {"sysctls": {"net.x": 1}}]
)
def test_an_edit_of_what_is_set_up_replaces_the_pod(edit):
    def pod(more):
        return rendered(topology({"a": {"binds": ["c:/c"]} | more}), files={"c": ""})["Pod/a"]

    assert not is_made_from(pod({}), pod(edit))
    assert is_made_from(pod({}), pod({"labels": {"a": "b"}, "ports": ["80"], "aliases": ["c"]}))


def test_the_commands_of_stages_run_in_containerlabs_order():
    def stage(name, **more):
        return {"exec": [{"command": name, **more}]}

    stages = {
        "healthy": stage("healthy", phase="on-exit"),
        "configure": {"exec": {"on-exit": ["configured"], "on-enter": ["configuring"]}},
        "create-links": stage("linked"),
    }
    plan = Plan.of(rendered(topology({"a": {"exec": ["plain"], "stages": stages}}))["Pod/a"])
    assert [(step.command[0], step.healthy) for step in plan.steps[1:]] == [
        *((name, False) for name in ("linked", "configuring", "configured", "plain")),
        ("healthy", True),
    ]


def test_links_prefer_9500_and_a_dummy_ends_on_a_node_that_does_nothing():
    dummy = {"type": "dummy", "endpoint": {"node": "s", "interface": "ethernet-1/1"}, "mtu": 0}
    stitched = {"type": "veth-stitch", "endpoints": ["s:e1-2", "s:e1-3"], "mtu": 1500}
    objects = rendered(topology({"s": SRL}, dummy, stitched))
    assert [
        (
            one["spec"]["endpoints"][0]["nodeName"],
            one["metadata"]["annotations"]["wiring.wireloom.io/preferred-mtu"],
        )
        for one in objects.values()
        if one["kind"] == "Link"
    ] == [("clab-dummy-ends", "9500"), ("s", "1500")]
    assert objects["Pod/clab-dummy-ends"]["spec"]["containers"][0]["command"][0] == "sleep"


def test_a_startup_config_may_use_conditions_and_the_management_address():
    config = (
        "interface {{ .MgmtIntf }}\n"
        "{{ if .MgmtIPv4Address }} ip address {{ .MgmtIPv4Address }}/{{ .MgmtIPv4PrefixLength }}{{ end }}\n"
        "{{- if .MgmtIPv6Address }} ipv6 {{ .Unknown }}{{ else }} no ipv6{{ end }}\n"
        "{{ if .Env.VRF }}vrf {{ .Env.VRF }}{{ end }}{{ .Index }}"
    )
    text = topology({"a": {"kind": "ceos", "startup-config": "c"}})
    assert files_in(rendered(text, files={"c": config}))["/mnt/flash/startup-config"] == (
        "interface Management0\n ip address $(MGMT_ADDRESS)/$(MGMT_LENGTH) no ipv6\n0"
    )
    assert "has no {{ end }}" in errors(text, files={"c": "{{ if .Index }}"})


@pytest.mark.parametrize(
    ("nodes", "warning"),
    [
        ({"a": {"dns": {"servers": ["192.0.2.1"]}}}, "nodes.a.dns: its servers replace the cluster's"),
        ({"a": {"exec": ["ping 172.20.20.3"]}}, "nodes.a: names an address of containerlab's management"),
        ({"a": SRL | {"startup-config": "server clab-t-b\n"}}, "SR Linux does not use the cluster's DNS"),
        ({"a": SRL | {"sysctls": {"net.x": 1}}}, "sysctls: are set once SR Linux has started"),
        ({"a": {"user": "1000", "exec": ["id"]}}, "nodes.a.user: exec lines run as this user too"),
        ({"A": {"privileged": False}}, "nodes.A.hostname: is a, since its Pod cannot be called A"),
        ({"a": {"binds": ["d:/d"]}, "c": {"binds": ["./d:/e"]}}, "each node gets its own copy of d"),
        ({"a": {"binds": ["d:/d:rshared"]}}, "the option rshared has no effect"),
        ({"a": {"binds": ["__clabDir__/topology-data.json:/t"]}}, "its addresses are wrong here"),
        ({"a": {"stages": {"create": {"wait-for": [{"node": "b"}]}}}}, "create.wait-for: is ignored"),
        ({"a": {"kind": "freebsd", "credentials": {"identity-file": "k"}}}, "identity-file: is ignored"),
        ({"a": {"kind": "ovs-bridge", "restart-policy": "always"}}, "is a Linux bridge here"),
    ],
)
def test_what_still_differs_gets_a_warning(nodes, warning):
    [found] = read(topology(nodes | {"b": None}), files={"d/x": "", "clab-t/topology-data.json": ""}).warnings
    assert warning in found


@pytest.mark.parametrize(
    ("bind", "cause"),
    [
        ("/var/run/docker.sock:/d", "is part of the machine that runs containerlab"),
        ("/sys/fs/cgroup:/sys/fs/cgroup:ro", "is part of the machine that runs containerlab"),
        ("__clabDir__/.tls/ca:/ca", "containerlab would generate it"),
        ("C:\\Users\\d:/d", "is a Windows path"),
        ("d:/first/inner", "/first is bound as a file"),
        ("d:/d:readonly", "the option readonly has no effect"),
    ],
)
def test_a_bind_that_cannot_work_names_its_cause(bind, cause):
    assert cause in errors(topology({"a": {"binds": ["d:/first", bind]}}), files={"d": ""})
