"""Topologies are read as containerlab reads them, and what cannot be is named."""

import os
import re
from xml.etree import ElementTree

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import forked
from support.deployed import public
from wireloom.operators.kit import names
from wireloom.operators.labs.client.local_sources import LocalSources
from wireloom.operators.labs.resources import LabSpec
from wireloom.operators.labs.topology.findings import BadTopology
from wireloom.operators.labs.topology.naming import lab_name
from wireloom.operators.labs.topology.nodes import pod_names
from wireloom.operators.labs.topology.reader import read_lab

from .files import SRL, container, env_of, errors, files_in, lab, read, rendered, topology


@pytest.mark.parametrize(
    ("image", "prefix"),
    [
        ("alpine:3.20", "docker.io/library/"),
        ("team/router@sha256:0a", "docker.io/"),
        ("registry.example/router", ""),
        ("registry:5000/router", ""),
        ("localhost/router", ""),
    ],
)
def test_an_image_gets_its_full_name_unless_it_is_never_pulled(image, prefix):
    assert container({"image": image})["image"] == prefix + image
    router = rendered(topology({"a": SRL | {"image": image}}))["Srlinux/a"]
    assert router["spec"]["config"]["image"] == prefix + image
    assert container({"image": image, "image-pull-policy": "Never"})["image"] == image


def lab_command(*words, cwd=None):
    return forked.run("lab", *words, cwd=cwd)


def test_a_node_wins_over_its_group_its_kind_and_the_defaults():
    def layer(name, *variables, **more):
        return {"image": name, "env": dict.fromkeys(variables, name), "exec": [f"echo {name}"], **more}

    text = topology(
        {"own": layer("node", "A", group="g"), "grouped": {"group": "g"}, "empty": None},
        defaults=layer("defaults", *"ABCD", kind="linux", cpu=2),
        kinds={"linux": layer("kind", *"ABC")},
        groups={"g": layer("group", *"AB")},
    )
    nodes = {name: node.settings for name, node in read(text).nodes.items()}
    assert [one.image for one in nodes.values()] == ["node", "group", "kind"]
    assert nodes["own"].env == {"A": "node", "B": "group", "C": "kind", "D": "defaults"}
    assert [line[1] for line in nodes["own"].exec] == ["defaults", "kind", "group", "node"]
    assert nodes["empty"].cpu == 2


def test_a_group_can_give_the_kind_and_a_kind_the_group():
    text = topology(
        {"a": {"group": "routers"}, "b": None},
        kinds={"linux": {"group": "hosts"}},
        groups={"routers": SRL, "hosts": {"image": "host"}},
    )
    assert [(one.settings.kind, one.settings.image) for one in read(text).nodes.values()] == [
        tuple(SRL.values()),
        ("linux", "host"),
    ]


@pytest.mark.parametrize(
    ("written", "expanded"),
    [
        ("$SET ${SET}", "v v"),
        ("$UNSET ${UNSET}", "$UNSET ${UNSET}"),
        ("${UNSET:=d} ${EMPTY:-d} ${SET:-d}", "d d v"),
        ("${UNSET-d} [${EMPTY-d}] [${EMPTY=d}]", "d [] []"),
        ("${SET:+y} [${EMPTY:+y}] ${EMPTY+y} [${UNSET+y}]", "y [] y []"),
        ("${UNSET:-${SET}} ${UNSET:-$SET}", "v v"),
        ("$$SET $1 $(date)", "$SET $1 $(date)"),
    ],
)
def test_variables(written, expanded):
    text = topology({"a": {"env": {"X": f"={written}"}}})
    assert read(text, variables={"SET": "v", "EMPTY": ""}).nodes["a"].settings.env["X"] == f"={expanded}"


@pytest.mark.parametrize(("kind", "model"), [("srl", "ixrd3l"), ("nokia_srlinux", "ixr-d3l")])
def test_old_and_new_spellings(kind, model):
    node = {"kind": kind, "type": model, "startup-config": '{"a":\n1}'}
    text = topology({"a": node}, "a:ethernet-1/3/1 a:e1-2", kinds={"srl": {"image": "host:5000/srl:24.10"}})
    objects = rendered(text)
    spec, [link] = objects["Srlinux/a"]["spec"], [one for one in objects.values() if one["kind"] == "Link"]
    assert (spec["model"], spec["version"], spec["num-interfaces"]) == ("ixrd3l", "24.10", 2)
    assert objects["ConfigMap/a-config"]["data"] == {spec["config"]["config_file"]: '{"a":\n1}'}
    assert spec["config"]["config_file"] == "config.json"
    assert [end["interfaceName"] for end in link["spec"]["endpoints"]] == ["e1-2", "e1-3-1"]


def test_srlinux_is_limited_to_the_amounts_that_the_topology_gives():
    objects = rendered(topology({"a": SRL | {"memory": "3GiB"}, "b": SRL}))
    marks = [objects[f"Srlinux/{name}"]["metadata"]["annotations"] for name in "ab"]
    assert [one.get("srlinux.wireloom.io/limits") for one in marks] == ["memory", None]


def test_yaml_makes_no_numbers_or_booleans_of_names_and_follows_merges():
    found = read("""
        x-base: &base {kind: linux, image: 3.10, env: {OCTAL: 010, FLAG: yes, NOTHING: }}
        topology:
          nodes: {no: {<<: *base}, 1: {<<: *base, image: other}}
          links:
            - {type: veth, mtu: 2000, endpoints: [{node: no, interface: 1, mac: 12:34:56:01:02:03}, "1:e1"]}
    """)
    assert [(name, node.settings.image) for name, node in found.nodes.items()] == [
        ("no", "3.10"),
        ("1", "other"),
    ]
    assert found.nodes["no"].settings.env == {"OCTAL": "010", "FLAG": "yes", "NOTHING": ""}
    assert (found.links[0].mtu, found.links[0].ends[1].mac) == (2000, "12:34:56:01:02:03")


def test_a_linux_node_becomes_a_container():
    settings = {
        "entrypoint": "sh -c",
        "cmd": "'echo $(date) and more'",
        "env": {"A": "1"},
        "env-files": ["vars.env"],
        "cpu": 1.5,
        "memory": "1Gb",
        "user": "1000:20",
        "privileged": False,
        "cap-add": ["CAP_SYS_ADMIN"],
        "healthcheck": {"test": ["CMD-SHELL", "cat /ok"], "start-period": 3, "interval": 5},
    }
    made = container(settings, files={"vars.env": "A=0"})
    assert (made["command"], made["args"]) == (["sh", "-c"], ["echo $$(date) and more"])
    assert env_of(made)["A"] == "1"
    assert made["resources"]["limits"] == {"cpu": "1500m", "memory": "1000000000"}
    assert made["securityContext"] == {
        "capabilities": {"add": ["NET_ADMIN", "NET_RAW", "SYS_ADMIN"]},
        "runAsUser": 1000,
        "runAsGroup": 20,
    }
    probe = made["readinessProbe"]
    assert (probe["exec"]["command"][-1], probe["initialDelaySeconds"], probe["periodSeconds"]) == (
        "cat /ok",
        3,
        5,
    )


def test_comments_magic_names_and_the_count_of_interfaces():
    node = {"exec": ["echo a#b '#c' __clabLabName__ # it's a comment", "# only that"]}
    text = topology(
        {"a": node, "s": SRL | {"startup-config": "name __clabNodeName__\n"}}, "a:e1 s:e1-1", name="x"
    )
    nodes = read(text).nodes
    assert (nodes["a"].settings.exec, nodes["s"].startup_config) == (
        [["echo", "a#b", "#c", "clab-t"]],
        "name s\n",
    )
    assert env_of(rendered(text)["Pod/a"]["spec"]["containers"][0])["CLAB_INTFS"] == "1"


def test_a_more_specific_bind_replaces_one_for_the_same_place():
    text = topology(
        {"a": {"binds": ["./__clabNodeName__/x.conf:/etc/x.conf:ro", "a:/opt/all"]}},
        kinds={"linux": {"binds": ["absent.conf:/etc/x.conf", "/scratch"]}},
    )
    objects = rendered(text, files={"a/x.conf": "mine", "a/deep/y": "more", "ab": "not a's"})
    assert files_in(objects) == {
        "/etc/x.conf": "mine",
        "/opt/all/x.conf": "mine",
        "/opt/all/deep/y": "more",
        "/scratch": None,
    }


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (topology("a", "a:e1 b:e1"), "topology.links[0].endpoints[1]: there is no node b"),
        (topology("a b", "a:e1 b:e1", "b:e2 a:e1"), "links[1].endpoints[1]: port a:e1 is already used by"),
        (topology({"a": SRL}, "a:e1-1 a:ethernet-1/1"), "port a:e1-1 is already used"),
        (topology({"a": SRL, "b": None}, "a:eth1 b:eth1"), "eth1 is no port of SR Linux"),
        (topology("a b", "a:eth0 b:e1"), "eth0 is in use"),
        (topology("a b", "a:a-name-that-is-too-long b:e1"), "1 to 15 ASCII characters"),
        (topology("a b", "a b:e1"), "endpoints[0]: write a as NODE:INTERFACE"),
        (topology("a b", "a:e1 b:e1 b:e2"), "a link has two, and this has 3"),
        (topology("a b", {"endpoints": ["a:e1", "b:e1"], "mtu": 5}), "topology.links[0].mtu: "),
        (topology("a b", {"type": "vet"}), "topology.links[0].type: "),
        (topology("a", kinds={"linux": {"binds": ["x:/x"]}}), "kinds.linux.binds[0]: x is not among"),
        (topology({"a": {"binds": ["x:y"]}}), "nodes.a.binds[0]: write it as SOURCE:/PATH"),
        (topology({"a": SRL | {"startup-config": "a.cfg"}}), "nodes.a.startup-config: a.cfg is not among"),
        (topology({"a": SRL | {"startup-config": "http://localhost/a"}}), "nothing is downloaded"),
        (topology({"a": SRL | {"type": "ixr-x9"}}), "nodes.a.type: ixr-x9 is not supported"),
        (topology("a", defaults={"kind": "vyos"}), "topology.defaults.kind: vyos is not supported"),
        (topology("a", defaults={"kind": "linux"}), "topology.nodes.a.image: is missing"),
        (topology("a", defaults={}), "topology.nodes.a.kind: is missing"),
        (topology({"a": {"memory": "lots"}}), "nodes.a.memory: give a size"),
        (topology({"a": {"dns": {"servers": ["foo"]}}}), "nodes.a.dns.servers[0]: "),
        (topology({"a": {"cpu": "nan"}}), "nodes.a.cpu: "),
        (topology({"a": {"exec": ["echo 'open"]}}), "nodes.a.exec[0]: No closing quotation"),
        (topology({"a": {"healthcheck": {"test": ["ls"]}}}), "nodes.a.healthcheck: its test starts with CMD"),
        (topology({"a": "linux"}), "topology.nodes.a: should be a mapping"),
        (topology({}), "topology.nodes: "),
        (topology(" ".join(f"n{number}" for number in range(501))), "a lab may have 500"),
        ("topology:\n  nodes:\n    a:\n    a:\n", "line 3: this mapping has the key a twice"),
        ("topology:\n\tnodes:", "line 2: is indented with a tab"),
        ("topology:\n  nodes:\n  {{ range .leaves }}", "line 3: {{ templates }} are not supported"),
        ("```yaml\nname: a\n```", "line 1: is a Markdown fence"),
        ("name:\xa0a\n\ntopology:\n  nodes:", "line 1: has a no-break space"),
        ("a: 1\n---\nb: 2", "2 YAML documents"),
        ("", "this is no containerlab file"),
        ("a: \0", "control characters"),
        ("a: &a [*a]", "the alias *a has no anchor before it"),
        ("[" * 21, "nested more than 20 deep"),
        ("[" * 100_000, "nest"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "aliases written",
        ),
        ("#" * 600_000, "512 KiB together"),
        ("a: " + "${A:-" * 50_000, "topology: is missing"),
        (
            topology(" ".join(map(str, range(100))), kinds={"linux": {"env": {"A": "x" * 400_000}}}),
            "over 16 MiB",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_is_refused_with_its_key(text, complaint):
    assert complaint in errors(text)


def test_what_has_no_effect_is_named_once():
    settings = {"license": "x", "wait-for": ["s"], "sysctls": {"vm.swappiness": 1}, "type": "x"}
    settings |= {"env": {"__IMPORT_ENVS": True}, "labels": {"inv.nephio.org/node-name": "b"}}
    text = topology(
        {"a": None, "b": None, "s": SRL | {"binds": ["x:/x"]}},
        {"endpoints": ["a:e1", "b:e1"], "vars": {"x": 1}},
        kinds={"linux": settings},
    )
    warnings = dict(line.split(": ", 1) for line in read("mgmt: {network: x}\n" + text).warnings)
    assert sorted(warnings) == sorted(
        [
            "mgmt",
            *(f"topology.kinds.linux.{key}" for key in settings),
            *("topology.links[0].vars", "topology.nodes.s.binds"),
        ]
    )
    assert warnings["topology.kinds.linux.license"] == "is ignored on a node of kind linux"


@given(st.sets(st.text("aA_.-1é", min_size=1, max_size=3) | st.text(min_size=1, max_size=80), max_size=12))
def test_any_nodes_get_valid_and_distinct_pod_names(nodes):
    nodes |= {names.fitted(name, longest=56) for name in nodes}  # which ask for what the others would get
    pods = list(pod_names(nodes).values())
    assert len(set(pods)) == len(nodes)
    assert all(names.is_valid(pod, longest=56) for pod in pods)


def test_an_accent_gives_one_lab_however_it_is_encoded():
    assert lab_name("caf\xe9") == lab_name("cafe\u0301")


def test_a_topology_in_a_cluster_reads_no_file_or_variable_of_the_process(tmp_path, monkeypatch):
    (tmp_path / "private").write_text("private")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PRIVATE", "private")
    assert container({"env": {"A": "${PRIVATE}"}})["env"][-1] == {"name": "A", "value": "${PRIVATE}"}
    for path in "private", f"{tmp_path}/private", f"../{tmp_path.name}/private", ".", "/", "~":
        for settings in {"binds": [f"{path}:/x"]}, {"env-files": [path]}, SRL | {"startup-config": path}:
            assert "is not among the lab's files" in errors(topology({"a": settings}))


def test_a_lab_carries_just_the_files_and_variables_that_its_file_asks_for(tmp_path, monkeypatch):
    for name, content in {"bin/run": b"\xff\x00", "bin/sub/note": b"text\r\n", "unused": b""}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "bin/run").chmod(0o755)
    (tmp_path / "empty").mkdir()
    monkeypatch.setenv("TAG", "1")
    binds = ["bin:/opt/bin", "empty:/empty", f"{tmp_path}/bin/sub/note:/note"]
    text = "x-note: 1 # not $PATH\n" + topology({"a": {"image": "x:$TAG", "binds": binds}})
    (tmp_path / "t.clab.yml").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    sources = LocalSources(tmp_path / "t.clab.yml")
    from_disk = sources.read()
    assert sources.variables == {"TAG": "1"}
    assert sorted(sources.taken) == [f"{tmp_path}/bin/sub/note", "bin/run", "bin/sub/note", "empty/"]
    assert (sources.taken["bin/run"].base64, sources.taken["bin/run"].executable) == ("/wA=", True)
    held = lab("")
    held.spec = LabSpec(topology=sources.text, files=[*sources.taken.values()], variables=sources.variables)
    assert read_lab(held) == from_disk


def test_a_bind_of_a_pipe_or_of_too_much_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "big").write_bytes(bytes(600_000))
    (tmp_path / "t.clab.yml").write_text(topology({"a": {"binds": ["pipe:/a", "big:/b"]}}))
    with pytest.raises(BadTopology, match=r"binds\[0\]: pipe is a device.*binds\[1\]: .* 512 KiB"):
        LocalSources(tmp_path / "t.clab.yml").read()


def test_render_names_all_that_it_cannot_do_in_the_linux_nodes_sample(tmp_path):
    file = tmp_path / "01.clab.yml"
    file.write_bytes(public("containerlab/01-linux-nodes.clab.yml").read_bytes())
    refused = lab_command("render", file)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert f"{file}: topology.nodes.l1.binds[1]: 01-test.json does not exist" in refused.stderr

    for name in "01-test.txt", "01-test.json":
        (tmp_path / name).write_text("{}")
    refused = lab_command("render", cwd=tmp_path).stderr
    assert re.findall(r"links\[(.)\]: this (\S+) link cannot be wired", refused) == [
        ("3", "host"),
        ("4", "mgmt-net"),
    ]

    document = yaml.safe_load(file.read_text())
    del document["topology"]["links"][3:5]
    file.write_text(yaml.safe_dump(document))
    done = lab_command("render", cwd=tmp_path)
    kinds = [one["kind"] for one in yaml.safe_load_all(done.stdout)]
    assert (done.returncode, kinds.count("Pod"), kinds.count("Link")) == (0, 4, 4)
    assert {line.split(": ")[2].removeprefix("topology.") for line in done.stderr.splitlines()} == {
        *(f"nodes.{node}.mgmt-{family}" for node in ("l1", "l2") for family in ("ipv4", "ipv6")),
        *("nodes", "nodes.l2.dns", "nodes.l3.network-mode"),
    }


def test_graph_draws_a_file_with_no_cluster(tmp_path):
    (tmp_path / "t.clab.yaml").write_text(topology("a b <lone>", "a:e1 b:e2"))
    svg = ElementTree.fromstring(lab_command("graph", "--offline", "-t", tmp_path).stdout)
    assert {"a", "b", "<lone>", "e1", "e2"} <= {element.text for element in svg.iter()}
