"""Names, signatures, flags, kinds and routes that programs are written against."""

import dataclasses
import re
import shlex

import pytest
from support.deployed import printed
from support.manual import PAGES, blocks
from wireloom.operators.labs.client import nodes
from wireloom.operators.problems import gauges
from wireloom.operators.problems.gateway import allocator
from wireloom.operators.problems.gateway.server import Gateway

import wireloom
import wireloom.testing
from wireloom.doctor.findings import Finding
from wireloom.observability import http_server
from wireloom.observability.flower.server import ROUTES
from wireloom.settings import Settings

from . import interface, promises
from .promises import keep


def test_python():
    keep("python", [*interface.of_module(wireloom), *interface.of_module(wireloom.testing)])


def test_commands_and_flags():
    settings = {name: interface.operator_options(name) for name in interface.OPERATORS}
    lines = (line for owner, options in settings.items() for line in interface.of_settings(owner, options))
    keep("commands", [*interface.of_commands(), *lines])


def test_the_doctors_json():
    keep("doctor", (f"doctor[].{field.name}" for field in dataclasses.fields(Finding)))


def test_custom_resources():
    keep("kinds", (line for crd in printed("crds", *interface.OPERATORS) for line in interface.of_crd(crd)))


def test_routes_and_the_answers_of_running_labs(monkeypatch):
    servers = {
        "problems gateway": Gateway(None, None).application(),
        "problems gauges": gauges.application(None),
    }
    monkeypatch.setattr(http_server, "HttpServer", lambda *given: given[-1])  # which would open a port
    pages = http_server.wanted_servers(
        Settings(health_probe_bind_address=":1", metrics_bind_address=":2"), []
    )
    keep(
        "routes",
        [
            *(
                f"{name} {one.method} {one.resource.canonical}"
                for name, app in servers.items()
                for one in app.router.routes()
            ),
            *(f"flower GET {path}" for path, _ in ROUTES if path.startswith("/fleet")),
            *(f"roles GET {path}" for paths in pages for path in paths),
            *(f"problems gateway answers .{field.name}" for field in dataclasses.fields(allocator.Login)),
            *(f"lab exec answers [].{field.name}" for field in dataclasses.fields(nodes.Result)),
        ],
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setattr(wireloom, "__all__", [one for one in wireloom.__all__ if one != "Write"]),
        lambda patch: patch.delattr(wireloom.Context, "clusters"),
        lambda patch: patch.setattr(wireloom.Context, "cluster", lambda self, cluster_name: None),
        lambda patch: patch.setattr(wireloom.Context, "cluster", lambda self, name, *, region: None),
    ],
    ids=["a class goes", "a method goes", "a parameter is renamed", "a parameter is demanded"],
)
def test_a_break_is_noticed(monkeypatch, change):
    monkeypatch.setattr(promises, "IS_RECORDING", False)
    change(monkeypatch)
    with pytest.raises(AssertionError, match="A release has promised these"):
        test_python()


def test_each_command_in_the_manual_exists_with_its_flags():
    commands = dict(interface.commands())
    settings = {
        flag
        for name in interface.OPERATORS
        for one in interface.operator_options(name)
        for flag in one.spellings
    }
    text = "".join(block for page in PAGES if page.name != "tutorial.md" for block in blocks(page, "sh"))
    lines = re.findall(r"^\s*(?:sudo )?(wireloom [^|#&>\n]*)", text.replace("\\\n", ""), re.MULTILINE)
    assert len(lines) > 50
    for line in lines:
        command = commands[max((path for path in commands if f"{line} ".startswith(f"{path} ")), key=len)]
        known = interface.flags_of(command) | (
            settings if any(one.name == "apps" for one in command.params) else set()
        )
        assert command is not commands["wireloom"], line
        assert {word.partition("=")[0] for word in shlex.split(line) if word.startswith("-")} <= known, line
