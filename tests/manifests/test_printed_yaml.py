"""What kubectl and an API server read in the YAML that we print."""

import itertools
import json
import subprocess

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import forked
from support.api import CONFIG_MAP, WIDGET, Api, manifest
from support.properties import seeded

from wireloom import App, Model, Resource, UsageError, output, to_yaml
from wireloom.inprocess.diffs import change_of
from wireloom.installation.members.account import with_token
from wireloom.kube.config.kubeconfig import self_contained
from wireloom.local import find
from wireloom.manifests.crds import crds_of
from wireloom.testing.crds import read_crds

WORDS = [
    *("y", "n", "yes", "no", "on", "off", "true", "false", "null", "~", "", "<<", "=", "-", "---", "..."),
    *("08154711", "1234e5", "08", "0755", "0o17", "0x1f", "0b11", "0b-1", "-0b1", "1_000", "0_x1", "1e_3"),
    *("12:30", "1:20:30.5", "2024-01-02", "2024-1-2", "2024-1-2t3:4:5Z", "2024-01-02 03:04:05", "1e999"),
    *(".inf", "-.inf", "+.inf", ".nan", ".5", "-.5e3", "+1", "1.", "9" * 30, "10.0.0.1", "1.2.3", "_1"),
]
SPELLINGS = [spelling for word in WORDS for spelling in {word, word.upper(), word.title()}]
SHORT = ["".join(one) for size in (1, 2, 3, 4) for one in itertools.product("018_.-+ebox:", repeat=size)]
_PIECES = [*WORDS, *" \t\n\r\0\x1b\x7f\x85\xa0\u2028\u2029\ufeff\u202eé東😀#:,?[]{}&*!|>'\"%@`\\", "a " * 70]
TEXTS = st.lists(st.sampled_from(_PIECES), max_size=6).map("".join) | st.text(max_size=5)
DATA = st.recursive(
    TEXTS | st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e15, 1e15),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
)


def kubectl(*args, given):
    done = subprocess.run([find("kubectl"), *args], input=given, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def read_by_kubectl(text):
    """Each document's spec. `--local` reads as `apply` does, and asks no server."""
    args = ["--kubeconfig=/dev/null", "label", "--local", "-f-", "a=b", "-o", "jsonpath={.spec}{'\\n'}"]
    return [json.loads(line) for line in kubectl(*args, given=text).split("\n")[:-1]]


def widget(spec):
    return manifest(WIDGET, "a", spec=spec)


@pytest.mark.servers
def test_what_looks_like_another_type_stays_a_string_as_a_value_and_as_a_key(capsys):
    specs = [{word: word for word in words} for words in (sorted(SPELLINGS), SHORT)]
    output.print_manifests(map(widget, specs))
    assert read_by_kubectl(text := capsys.readouterr().out) == specs
    assert [one["spec"] for one in yaml.load_all(text, yaml.CSafeLoader)] == specs


@pytest.mark.servers
@pytest.mark.parametrize("allow_unicode", [False, True])
def test_any_data_comes_back_the_same(allow_unicode):
    specs = []

    @seeded(400)
    @given(DATA)
    def collect(data):
        specs.append({"data": data})

    collect()
    text = "".join(f"---\n{to_yaml(widget(spec), allow_unicode=allow_unicode)}" for spec in specs)
    assert read_by_kubectl(text) == specs
    assert [one["spec"] for one in yaml.safe_load_all(text)] == specs
    assert allow_unicode or text.isascii()


def test_a_model_with_x_and_y_is_stored_with_x_and_y(servers, capsys):
    class Point(Model):
        x: int = 0
        y: int = 0
        part: str = "1234e5"

    class Dot(Resource, api_version="yaml.wireloom.test/v1"):
        spec: Point

    app, api = App(), Api(servers["mgmt"])
    app.controller(Dot, name="dot")(lambda ctx, key: None)
    output.print_manifests(crds_of([app]))
    flags, printed = ["--kubeconfig", api.server.kubeconfig, "--cache-dir=", "-f-"], capsys.readouterr().out
    kubectl("apply", *flags, given=printed)
    api.install(yaml.safe_load(printed))
    assert api.create(Dot.__wireloom_kind__, "a", spec={"x": 3})["spec"] == {"x": 3, "y": 0, "part": "1234e5"}
    api.clean()
    kubectl("delete", "--wait=false", *flags, given=printed)


@pytest.mark.servers
@pytest.mark.parametrize(
    ("command", "content"),
    [
        (
            "pxe import --print",
            "name,mac,address,activation code\n08,02:00:00:00:00:01,10.0.0.5,08154711\n",
        ),
        ("lab render", "name: y\ntopology: {nodes: {'08': {kind: linux, image: '1234e5', env: {A: y}}}}"),
    ],
    ids=["pxe", "lab"],
)
def test_kubectl_reads_what_an_operators_command_prints(tmp_path, command, content):
    (path := tmp_path / "given.clab.yml").write_text(content)
    done = forked.run(*command.split(), str(path))
    assert (done.returncode, "'08'" in done.stdout) == (0, True), done.stderr
    args = [
        "--kubeconfig=/dev/null",
        "patch",
        "--local",
        "-f-",
        "--type=merge",
        "-p={}",
        "-o=jsonpath={@}{'\\n'}",
    ]
    read = [json.loads(line) for line in kubectl(*args, given=done.stdout).splitlines()]
    assert read == list(yaml.safe_load_all(done.stdout))


@pytest.mark.servers
def test_a_kubeconfig_keeps_a_token_that_looks_like_a_number(tmp_path):
    config = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": "https://a.invalid"}}],
        "users": [{"name": "a", "user": {"token": "1234e5"}}],
    }
    (path := tmp_path / "kubeconfig").write_text(json.dumps(config))
    own = self_contained(str(path), None)
    for text, token in [(own, "1234e5"), (with_token(own, "0815"), "0815")]:
        path.write_text(text)
        view = ["config", "view", "--raw", "-o", "jsonpath={.users[0].user.token}"]
        assert kubectl("--kubeconfig", path, *view, given="") == token


def test_a_plan_and_a_listing_show_strings_as_strings(capsys):
    obj = manifest(CONFIG_MAP, "a", data={"y": "08", "city": "Zürich", "file": "one\ntwo\n"})
    diff = change_of("mgmt", None, obj, kind=CONFIG_MAP, secrets=()).diff
    assert {"+  'y': '08'", "+  city: Zürich", "+  file: |", "+    two"} <= set(diff)
    output.print_yaml([obj])
    assert "'y': '08'" in capsys.readouterr().out


def test_what_json_cannot_hold_is_refused():
    with pytest.raises(UsageError, match=r"cannot be written as YAML for Kubernetes: .*bytes"):
        to_yaml({"data": b"x"})


@pytest.mark.servers
def test_the_test_plugin_reads_a_crd_file_as_kubectl_does(tmp_path):
    odd = {"", "-", "---", "...", "<<", "0b-1", "1e999", "9" * 30, ".inf", "-.inf", "+.inf", ".nan"}
    values = "".join(f"  - {word}\n" for word in sorted(SPELLINGS) if word.lower() not in odd)
    head = "apiVersion: a.test/v1\nkind: CustomResourceDefinition\nmetadata: {name: a}\n"
    text = f"{head}spec:\n  y: 1\n  404: 2\n  enum:\n{values}"
    (tmp_path / "crd.yaml").write_text(text)
    assert [crd["spec"] for crd in read_crds("crd.yaml", tmp_path)] == read_by_kubectl(text)
