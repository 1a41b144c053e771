"""A restriction that we cannot honour is refused, as is a key that may have been meant as one."""

import pytest
from wireloom.operators.labs.resources import NodeStatus
from wireloom.operators.labs.topology.findings import BadTopology
from wireloom.operators.labs.topology.reader import read_lab

from wireloom import Condition

from .files import SRL, errors, lab, read, rendered, topology

CANNOT = "is a restriction that cannot be honoured"
UNPRIVILEGED = {"privileged": False}
REFUSED = [
    (topology({"a": {"user": "nobody"}}), f"nodes.a.user: {CANNOT}"),
    (topology({"a": {"user": "1000:staff"}}), f"nodes.a.user: {CANNOT}"),
    (topology({"a": {"network-mode": "none"}}), f"nodes.a.network-mode: {CANNOT}"),
    (topology("a", kinds={"linux": {"network-mode": "None"}}), f"kinds.linux.network-mode: {CANNOT}"),
    (topology({"a": {"runtime": "ignite"}}), f"nodes.a.runtime: {CANNOT}"),
    (topology({"a": {"cpu-set": "0"}}), f"nodes.a.cpu-set: {CANNOT}"),
    (topology({"a": {"cgroupns-mode": "private"}}), f"nodes.a.cgroupns-mode: {CANNOT}"),
    (topology({"a": {"security-opts": ["no-new-privileges"]}}), f"nodes.a.security-opts: {CANNOT}"),
    (topology({"a": UNPRIVILEGED | {"sysctls": {"net.ipv4.ip_forward": 0}}}), f"nodes.a.sysctls: {CANNOT}"),
    (topology({"a": SRL | {"user": "1000"}}), f"nodes.a.user: {CANNOT}"),
    (topology({"a": SRL}, defaults=UNPRIVILEGED), f"defaults.privileged: {CANNOT}"),
    (topology({"a": SRL | {"image-pull-policy": "Never"}}), f"nodes.a.image-pull-policy: {CANNOT}"),
    ("mgmt: {external-access: false}\n" + topology("a"), f"mgmt.external-access: {CANNOT}"),
    ("mgmt: {external_acess: no}\n" + topology("a"), f"mgmt.external_acess: {CANNOT}"),
    (topology({"a": {"privilged": False}}), "nodes.a.privilged: is an unknown key: did you mean privileged?"),
    (topology({"a": {"network_mode": "none"}}), "is an unknown key: did you mean network-mode?"),
    (topology({"a": {"cap-drop": ["ALL"]}}), "nodes.a.cap-drop: is an unknown key"),
    (topology({"a": {"b": None}}), "nodes.a.b: is an unknown key"),
    (
        topology({"a": {"dns": {"server": []}}}),
        "nodes.a.dns.server: is an unknown key: did you mean servers?",
    ),
    (topology("a", default=UNPRIVILEGED), "topology.default: is an unknown key: did you mean defaults?"),
    ("ports: []\n" + topology("a"), "ports: is an unknown key"),
    (topology("a", {"endpoints": ["a:1", "a:2"], "mut": 1}), "links[0].mut: is an unknown key"),
    (topology("a", kinds={"Linux": UNPRIVILEGED}), "kinds.Linux: is an unknown kind: did you mean linux?"),
    (topology({"a": {"group": "gusets"}}, groups={"guests": UNPRIVILEGED}), "did you mean guests?"),
    (topology({"a": {"group": "Jail"}}, groups={"jail": {"network-mode": "none"}}), "did you mean jail?"),
    (topology({"a": {"group": "$G"}}, groups={"guests": UNPRIVILEGED}), "its variable has no value"),
    (topology({"a": {"user": "$UID"}}), "nodes.a.user: has a variable with no value"),
    (topology({"a": {"labels": {"netcon.janog.gr.jp/adminonly": "true"}}}), "adminonly restricts nothing"),
    (topology({"a": {"network-mode": "container:b"}}), "nodes.a.network-mode: cannot be honoured"),
    ("mgmt: [{external-access: false}]\n" + topology("a"), f"mgmt.external-access: {CANNOT}"),
    (topology({"a": UNPRIVILEGED | {"kind": "frr"}}), f"nodes.a.privileged: {CANNOT}"),
    (topology("a", "a:e1 host:tap"), "links[0]: this host link cannot be wired"),
    (topology("a", "macvlan:eno1 a:e1"), "links[0]: this macvlan link cannot be wired"),
    (topology("a", {"type": "VXLAN", "vni": 1}), "links[0]: this vxlan link cannot be wired"),
    (topology({"a": {"ports": ["80:http"]}}), "nodes.a.ports[0]: write 80:http as 8080:80"),
    (topology({"a": {"ports": ["80:1", "80:2"]}}), "nodes.a.ports[1]: port 80 is published twice"),
    (topology({"a": {"ports": ["1-2:1-3"]}}), "nodes.a.ports[0]: its two ranges differ"),
    (topology({"a": {"ports": ["70000"]}}), "70000 is not within the ports"),
    (topology({"a": {"ports": ["1-65535"]}}), "a node may publish 200 ports"),
    (
        topology({"a": {"stages": {"create": {"exec": [{"command": "id", "target": "host"}]}}}}),
        "nodes.a.stages.create.exec[0]: cannot run on the host",
    ),
    (topology({"a": {"memory": 512}}), "nodes.a.memory: is too little"),
]


def running(text, *, reason="Ready", observed=1, nodes="a", **options):
    """A Lab as a release that accepted it has left it."""
    stored = lab(text, **options)
    stored.metadata.generation = 1
    stored.status.conditions = [
        Condition(type="Ready", status=False, reason=reason, observed_generation=observed)
    ]
    stored.status.nodes = [NodeStatus(name=one, kind="", image="", pod=one, state="Ready") for one in nodes]
    return stored


@pytest.mark.parametrize(("text", "complaint"), REFUSED, ids=[complaint[:40] for _, complaint in REFUSED])
def test_it_is_refused_unless_the_lab_already_runs(text, complaint):
    assert complaint in errors(text)
    assert complaint in "\n".join(read_lab(running(text)).warnings)


@pytest.mark.parametrize("status", [{"reason": "Invalid"}, {"observed": 0}, {"nodes": ""}])
def test_a_spec_that_was_never_accepted_does_not_count_as_running(status):
    with pytest.raises(BadTopology, match="unknown key"):
        read_lab(running(topology({"a": {"privilged": False}}), **status))


@pytest.mark.parametrize(
    ("written", "value"), [("nodes: $V", "{a: , b: }"), ("nodes:\n    a: \n      cmd: $V", "x\n    b:")]
)
def test_a_running_lab_keeps_the_nodes_that_its_variables_gave_it(written, value):
    text = f"topology:\n  defaults: {{kind: linux, image: x}}\n  {written}"
    assert [*read_lab(running(text, nodes="ab", variables={"V": value})).nodes] == ["a", "b"]


def test_an_empty_folder_cannot_be_read_only():
    text = topology({"a": {"binds": ["empty:/e:ro", "empty:/w", "full:/f:ro"]}})
    files = {"empty/": "", "full/x": "1"}
    [warning] = read_lab(running(text, files=files)).warnings
    assert warning == errors(text, files=files)
    assert warning.startswith(f"topology.nodes.a.binds[0]: {CANNOT}")


def test_what_restricts_nothing_is_not_refused():
    relaxed = {"network-mode": "host", "runtime": "docker", "security-opts": ["seccomp=unconfined"]}
    text = topology(
        {"a": relaxed | {"x-note": 1, "ports": None, "user": "root:root"}, "s": SRL | {"user": "root"}},
        kinds={"linux": {"network-mode": "none"}, "ceos": {}, "nokia_sros": {}},
    )
    assert read("mgmt: {external-access: true}\n" + text).nodes.keys() == {"a", "s"}
    rights = rendered(text)["Pod/a"]["spec"]["containers"][0]["securityContext"]
    assert rights == {"privileged": True, "runAsUser": 0, "runAsGroup": 0}
