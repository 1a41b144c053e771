"""Flags, variables and help. Nothing here needs a server."""

import inspect
import os
import re
import subprocess
import sys

import pytest
import typer
from support.api import ROOT

from wireloom import cli, output
from wireloom.cli import flags
from wireloom.cli.app import app
from wireloom.loading.options import read_group, settings_of
from wireloom.model.errors import WireloomError
from wireloom.observability.kind_names import resolve
from wireloom.settings import Settings
from wireloom.store.cache.caches import CacheState


def commands(group=None, path=()):
    for name, command in getattr(group or typer.main.get_command(app), "commands", {}).items():
        yield " ".join((*path, name)), command
        yield from commands(command, (*path, name))


COMMANDS = {name: command for name, command in commands() if name != "demo"}  # which takes no settings


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("WIRELOOM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))


@pytest.fixture
def wireloom(monkeypatch, capsys):
    def call(line):
        monkeypatch.setattr(sys, "argv", ["wireloom", *line.split()])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # which Typer replaces
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, *capsys.readouterr()

    return call


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_and_names_the_variable_of_each_flag(wireloom, name):
    status, text, _ = wireloom(f"{name} --help")
    assert status == 0
    assert f"wireloom {name}" in text.partition("Examples:")[2]
    for flag in (one.opts[0] for one in COMMANDS[name].params if one.opts[0].startswith("--")):
        assert "WIRELOOM_" + flag[2:].upper().replace("-", "_") in text


def test_the_version_is_printed(wireloom):
    assert re.fullmatch(r"wireloom \d+\.\d+\S*\n", wireloom("--version")[1])


def test_a_flag_beats_its_variable_even_a_bad_one(monkeypatch):
    monkeypatch.setenv("WIRELOOM_CONCURRENCY", "many")
    monkeypatch.setenv("WIRELOOM_SECRET_FINALIZER", "true")
    monkeypatch.setenv("WIRELOOM_SECRET_NAMESPACE", "a, b")
    settings = read_group(Settings, {"concurrency": "7", "secret_finalizer": False, "secret_namespace": None})
    assert (settings.concurrency, settings.secret_finalizer) == (7, False)
    assert settings.secret_namespace == ("a", "b")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --workers two", "'two' for --workers: give a whole number"),
        ("worker --concurrency 0", "--concurrency: give 1 or more"),
        ("watcher --watch-timeout nan", "--watch-timeout: give a finite number"),
        ("watcher --secret-namespace a --secret-namespace B", "'B' for --secret-namespace: give up to 63"),
        ("status --installation a:b", "--installation: give up to 63 lower-case"),
        ("status -o xml", "--output: give 'table' or 'json'"),
        ("status --colour", "No such option: --colour"),
        ("status --redis redis://:hunter2@localhost:port", "write redis://:PASSWORD@HOST:PORT/DB"),
        ("status --redis unix://:hunter2@/nowhere?colour=red", "--redis is not a Redis URL"),
        ("flower --basic-auth hunter2", "--basic-auth: give USER:PASSWORD"),
        ("get pods -l a=b=c", "write key=value"),
        ("queue retry", "give a KEY, --controller"),
        ("queue retry blue", "write cluster/namespace/name"),
        ("queue --installation other retry --all", "put the flags after the command"),
        ("cluster add Edge --from-context x", "use lower-case letters"),
        ("cluster add edge", "give --from-kubeconfig"),
        ("cluster add edge --from-context x --label eu", "--label: give KEY=VALUE"),
    ],
)
def test_bad_usage_names_the_cause_and_the_fix(wireloom, line, message):
    status, printed, errors = wireloom(line)
    assert (status, printed) == (2, "")
    assert message in errors
    assert "hunter2" not in errors


def test_a_bad_variable_is_named_with_its_flag(wireloom, monkeypatch):
    monkeypatch.setenv("WIRELOOM_ALLOW_FILES", "perhaps")
    status, _, errors = wireloom("watcher")
    assert status == 2
    assert "WIRELOOM_ALLOW_FILES (the variable of --allow-files): give true or false" in errors


def test_with_no_redis_a_listing_says_how_to_get_one(wireloom):
    status, _, errors = wireloom("status")
    assert status == 1
    assert "start `wireloom run`, or give --redis" in errors


@pytest.mark.parametrize(
    ("statement", "unneeded"),
    [
        ("import wireloom.cli.app", "wireloom.local"),
        ("from wireloom import App", "urllib3"),
        ("import wireloom.scheduler", "kombu"),
    ],
)
def test_loading_the_commands_or_an_app_imports_no_heavy_library(statement, unneeded):
    script = f"import sys; {statement}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"aiohttp", "celery", "flower", "kubernetes", "rattler", unneeded} & set(loaded)


def test_text_from_clusters_cannot_steer_the_terminal(capsys):
    text = "[red]a[/red]\x1b[2J\x9b\n"
    output.print_table(["name"], [[text]])
    assert capsys.readouterr().out == "NAME\n[red]a[/red]\\x1b[2J\\x9b\\n\n"
    output.print_json([text])
    assert r'"[red]a[/red]\u001b[2J\u009b\n"' in capsys.readouterr().out


CACHED = [
    CacheState("mgmt", kind, kind, "synced", "", "", 0, names)
    for kind, names in {
        "v1/Pod": ("pods", "po"),
        "metrics.example.com/v1/Pod": ("pods",),
        "example.com/v1/Widget": ("widgets",),
        "example.org/v1/Widget": ("widgets",),
        "example.com/v1/Policy": (),
    }.items()
]


@pytest.mark.parametrize(
    ("typed", "kind"),
    [
        *((typed, "Pod") for typed in ("pods", "pod", "Pod", "po", "pods.v1")),
        ("pods.metrics.example.com", "Pod.metrics.example.com"),
        ("widgets.example.com", "Widget.example.com"),
        ("Widget.v1.example.org", "Widget.example.org"),
        ("policies", "Policy.example.com"),
    ],
)
def test_a_kind_is_found_by_the_names_that_kubectl_takes(typed, kind):
    assert str(resolve(typed, CACHED)) == kind


def test_an_ambiguous_kind_lists_the_choices():
    with pytest.raises(WireloomError, match=r"write Widget\.example\.com or Widget\.example\.org"):
        resolve("widgets", CACHED)


def settings_table():
    users = {}
    for name, command in COMMANDS.items():
        for group in flags.groups_of(inspect.unwrap(command.callback or (lambda: None))).values():
            for one in settings_of(group):
                default = one.default and f"`{one.default}`"
                meaning = one.description.replace("*", r"\*")
                users.setdefault(f"| `{one.flag}` | `{one.variable}` | {default} | {meaning} |", []).append(
                    name
                )
    rows = [f"{row} {', '.join(dict.fromkeys(names))} |" for row, names in users.items()]
    return "\n".join(rows).replace("run, watcher, scheduler, worker, webhook", "roles")


def test_the_documented_settings_are_the_real_ones():
    page = (ROOT / "docs/cli-reference.md").read_text()
    documented = "\n".join(line for line in page.splitlines() if line.startswith("| `--"))
    assert "`WIRELOOM_REDIS`" in documented
    assert documented == settings_table(), (
        f"docs/cli-reference.md should have these rows:\n{settings_table()}"
    )
