"""A variable's value stays text, env files are read as godotenv reads them, and both go by a Secret."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wireloom.operators.labs.client.local_sources import LocalSources
from wireloom.operators.labs.render import secrets
from wireloom.operators.labs.render.startup import Plan
from wireloom.operators.labs.resources import File
from wireloom.operators.labs.topology.reader import read_lab

from .files import SRL, errors, lab, read, rendered, topology

NODE = "topology:\n  nodes:\n    a:\n      kind: linux\n      image: x\n"
AWKWARD = [
    "abc #def",
    "x\n      cmd: reboot",
    "it's",
    '"a',
    "a: b",
    "null",
    "*x",
    "[1, 2",
    "\\n",
    " a ",
    "$V",
]
TEXT = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1)


def settings(lines, **variables):
    return read(NODE + f"      {lines}\n", variables=variables).nodes["a"].settings


def env_of(content):
    return read(topology({"a": {"env-files": ["e"]}}), files={"e": content}).nodes["a"].settings.env


@pytest.mark.parametrize(
    "written",
    [
        "\n        P: ${V}",
        "\n        P: '$V'",
        '\n        P: "${V:-x}"',
        "{P: $V}",
        "\n        P: |-\n          $V",
    ],
)
@given(value=TEXT)
def test_a_value_is_text_however_the_yaml_is_written(written, value):
    found = settings(f"env: {written}", V=value)
    assert (found.env, found.cmd) == ({"P": value}, [])


@given(TEXT)
def test_a_value_in_quotes_is_part_of_one_word(value):
    assert settings("cmd: login '$V' \"a ${V}\" z", V=value).cmd == ["login", value, f"a {value}", "z"]


@pytest.mark.parametrize(
    ("line", "value", "words"),
    [
        ("ping $V host", "-c 1", ["ping", "-c", "1", "host"]),
        ("login $V z", "abc #def", ["login", "abc", "#def", "z"]),
        ("login --as=$V", "it's\\", ["login", "--as=it's\\"]),
        ("$V", "sh -c 'sleep 1'", ["sh", "-c", "sleep 1"]),
    ],
)
def test_outside_quotes_only_a_values_spaces_count(line, value, words):
    assert settings(f"cmd: {line}", V=value).cmd == words


def test_a_value_may_be_a_number_or_a_name_but_no_structure():
    assert settings("cpu: $V", V="2").cpu == 2
    assert [*read(topology("$V"), variables={"V": "r1"}).nodes] == ["r1"]
    assert "has the key a twice" in errors(topology("a $V"), variables={"V": "a"})
    assert "binds: Input should be a valid list" in errors(NODE + "      binds: $V", variables={"V": "[/x]"})
    assert "the value of $V is not UTF-8 text" in errors(NODE + "      cmd: $V", variables={"V": "\0"})


@pytest.mark.parametrize(
    ("content", "env"),
    [
        ("A='abc #def'\nB=abc #def\nC=abc#def", {"A": "abc #def", "B": "abc", "C": "abc#def"}),
        ('A="x" # note\n\n  # B=1\nexport C = y \nD=', {"A": "x", "C": "y", "D": ""}),
        ('A="1\\n2 \\"3\\""\nB="4\nC=5"', {"A": '1\n2 "3"', "B": "4\nC=5"}),
        ("A='1\\n\\\\2'", {"A": "1\\n\\\\2"}),
        (
            "A=1\nB=${A}$A\nC=\"$A\"\nD='$A'\nE=\\$A $low",
            {"A": "1", "B": "11", "C": "1", "D": "$A", "E": "$A $low"},
        ),
        ("A: http://x/?a=b\nB:'c'", {"A": "http://x/?a=b", "B": "c"}),
        ("\ufeffA=1\r\nB=2\r\n", {"A": "1", "B": "2"}),
        ("A=1\u20282", {"A": "1\u20282"}),
    ],
)
def test_env_files(content, env):
    assert env_of(content) == env


def test_an_env_file_reads_no_variable_of_the_process_and_says_so(monkeypatch):
    monkeypatch.setenv("SWORD", "leaked")
    refusal = errors(topology({"a": {"env-files": ["e"]}}), files={"e": "\nA=pa$SWORD"})
    assert "env-files[0]: e: line 2 has a variable that no line before it sets" in refusal


@pytest.mark.parametrize("line", ['B="hunter2', "hunter2", "B='hunter2' more", "two words=hunter2"])
def test_a_bad_line_of_an_env_file_is_named_and_not_quoted(line):
    refusal = errors(topology({"a": {"env-files": ["e"]}}), files={"e": f"A=1\n\n{line}\n"})
    assert ("env-files[0]: e: line 3 is not NAME=VALUE" in refusal, "hunter2" in refusal) == (True, False)


def test_an_env_file_cannot_grow_without_bound():
    content = "A=x\n" + "A=$A$A$A$A\n" * 40
    assert "add more than 512 KiB" in errors(topology({"a": {"env-files": ["e"]}}), files={"e": content})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_the_files_that_we_read_may_be_saved_as_windows_saves_them(encoding):
    def saved(path, text):
        return File.of(path, ("\ufeff" * (encoding == "utf-16-be") + text).encode(encoding))

    held = lab(topology({"s": SRL | {"env-files": ["e"], "startup-config": "c"}}))
    held.spec.files = [saved("e", "A=é\r\n"), saved("c", "set é\r\n")]
    node = read_lab(held).nodes["s"]
    assert (node.settings.env, node.startup_config) == ({"A": "é"}, "set é\n")


def config_of(content, node=None, **variables):
    text = topology({"s": SRL | {"startup-config": "c"} | (node or {})})
    return read(text, files={"c": content}, variables=variables).nodes["s"].startup_config


def test_a_startup_config_gets_its_variables_and_fields():
    written = "name {{ .ShortName }} {{.Fqdn}} {{- .Env.AS -}} ; key '${K}' $y$j9T$abc"
    assert config_of(written, {"env": {"AS": "1"}}, K="{{ x }}") == "name s s.t.io1; key '{{ x }}' $y$j9T$abc"
    assert json.loads(config_of('{"a": {"key": "$K"}}', K='a"\n')) == {"a": {"key": 'a"\n'}}
    assert config_of("set a", {"suppress-startup-config": True}) == ""


def inline_and_in_a_file(config):
    return [(topology({"s": SRL | {"startup-config": one}}), {"c": config}) for one in (config, "c")]


@pytest.mark.parametrize(
    ("config", "value", "loaded"),
    [
        ('{"p": "$V"}\n', 'a"b', '{"p": "a\\"b"}\n'),
        ('# Don\'t edit.\nset p "$V"\n', "it's #1\n2", "# Don't edit.\nset p \"it's #1\n2\"\n"),
        ("set p $V\n", "$y$j9T#1", "set p $y$j9T#1\n"),
    ],
)
def test_a_value_stays_text_in_a_startup_config(config, value, loaded):
    for text, files in inline_and_in_a_file(config):
        assert read(text, files=files, variables={"V": value}).nodes["s"].startup_config == loaded


@pytest.mark.parametrize(
    ("line", "value"),
    [('set p "$V"', 'a"\nset x'), ("set p $V", "abc #def"), ("set p $V", "a\nset x"), ("# $V", "\nset x")],
)
def test_a_value_that_would_add_to_a_cli_config_is_refused(line, value):
    for text, files in inline_and_in_a_file(f"set a\n{line}\n"):
        assert "startup-config: line 2 has a value" in errors(text, files=files, variables={"V": value})


def test_a_sysctl_may_name_an_interface_with_a_dot():
    sysctls = {"net.ipv4.conf.e1/10.rp_filter": 1, "net/ipv4/conf/e1.20/rp_filter": 2}
    step = Plan.of(rendered(topology({"a": {"sysctls": sysctls}}))["Pod/a"]).steps[-1]
    assert step.command[-4::2] == ["net/ipv4/conf/e1.10/rp_filter", "net/ipv4/conf/e1.20/rp_filter"]


@pytest.mark.parametrize("action", ["{{ .MgmtIPv4Address }}", "{{- range .Endpoints }}", "{{"])
def test_any_other_template_in_a_startup_config_is_refused(action):
    text = topology({"s": SRL | {"startup-config": "c"}})
    assert f"startup-config: {action} cannot be filled in" in errors(text, files={"c": f"a {action}\n"})


def test_a_lab_carries_the_variables_of_its_startup_configs(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "k")
    (tmp_path / "c").write_text("key $KEY")
    (tmp_path / "t.clab.yml").write_text(topology({"s": SRL | {"startup-config": "c"}}))
    sources = LocalSources(tmp_path / "t.clab.yml")
    assert (sources.read().nodes["s"].startup_config, sources.variables) == ("key k", {"KEY": "k"})


@pytest.mark.parametrize("kind", [{}, SRL], ids=["linux", "srlinux"])
def test_private_values_are_in_the_secret_alone_and_reach_their_places(kind):
    password = "hunter2 $(HOME) '$$"
    node = {
        "env": {"PLAIN": "1", "URL": "db://me:${P}@host"},
        "env-files": ["e"],
        "entrypoint": "$PROGRAM",
        "cmd": "'--key=$$${P}' $(HOME)",
        "exec": ["true $$", "login '$P' $$"],
        "sysctls": {"net.ipv4.tcp_fastopen_key": "$P"},
        "healthcheck": {"test": ["CMD", "check", "$P"]},
    }
    objects = rendered(
        topology({"a": node | kind}),
        variables={"P": password, "PROGRAM": "hunter3"},
        files={"e": "F=hunter4"},
    )
    [secret] = (objects.pop(name) for name in list(objects) if name.startswith("Secret/"))
    assert "hunter" not in json.dumps(objects)

    data, name = secret["stringData"], secret["metadata"]["name"]
    body = objects["Srlinux/a" if kind else "Pod/a"]
    container = body["spec"]["config"] if kind else body["spec"]["containers"][0]
    if kind:
        assert body["metadata"]["annotations"]["srlinux.wireloom.io/env-from"] == name
        assert container["env"].items() >= {"PLAIN": "1", "URL": "$(URL)", "F": "$(F)"}.items()
    else:
        assert container["envFrom"] == [{"secretRef": {"name": name}}]
        assert {one["name"] for one in container["env"]} & {"PLAIN", "URL", "F"} == {"PLAIN"}
    assert (data["URL"], data["F"]) == (f"db://me:{password}@host", "hunter4")
    started = secrets.resolved(container["command"] + container["args"], data)
    assert started == ["hunter3", f"--key=${password}", "$(HOME)"]
    *_, sysctls, plain, login = Plan.of(body).steps
    assert (plain.command, plain.private, Plan.of(body).secret) == (["true", "$"], False, name)
    assert secrets.resolved(login.command, data) == ["login", password, "$"]
    assert secrets.resolved(sysctls.command, data)[-1] == password


@pytest.mark.parametrize(
    ("test", "printed"),
    [
        (["CMD", "printf", "%s|", "a '${P}", "$(x)"], "a '1  $HOME\"|$(x)|"),
        (["CMD-SHELL", "printf '%s|' '${P}'", "b"], '1  $HOME"|b|'),
    ],
)
def test_a_health_check_takes_its_values_from_the_environment(test, printed):
    objects = rendered(topology({"a": {"healthcheck": {"test": test}}}), variables={"P": '1  $HOME"'})
    [data] = (one["stringData"] for one in objects.values() if one["kind"] == "Secret")
    probe = objects["Pod/a"]["spec"]["containers"][0]["readinessProbe"]["exec"]["command"]
    as_the_kubelet_runs_it = secrets.resolved(probe, {})
    assert subprocess.check_output(as_the_kubelet_runs_it, env=data, text=True) == printed
