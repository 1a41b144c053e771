"""What an operator adds to the command line: flags, variables and commands."""

import json
import logging
import os
import subprocess
import sys

import pytest
import structlog

from wireloom import cli
from wireloom.loading.operators import load_apps

OPERATOR = """
from __future__ import annotations
import json
from typing import Literal
from pydantic import BaseModel, Field, SecretStr, model_validator
from wireloom import App

class Quota(BaseModel):
    cpu: int = 1

class Settings(BaseModel):
    cpu_weight: float = Field(1.0, ge=0, description="How much CPU counts.")
    least: int = 0
    most: int | None = 10
    verbose: bool = False
    spread: bool = True
    level: Literal[1, 2] = 1
    zones: set[str] = {"north", "south", "east", "west"}
    quota: Quota = Quota()
    token: SecretStr = Field(SecretStr("hunter2"), min_length=7)

    @model_validator(mode="after")
    def check(self):
        if self.most is not None and self.least > self.most:
            raise ValueError("least is above most")
        if " " in self.token.get_secret_value():
            raise ValueError(f"{self.token.get_secret_value()} has a space")
        return self

def app(settings: Settings) -> App:
    print(json.dumps(settings.model_dump(mode="json") | {"zones": sorted(settings.zones)}))
    made = App()
    made.controller(singleton="fleet", name="one")(lambda ctx, key: settings and None)
    return made
"""


def operator_with(field):
    return f"""
from pydantic import BaseModel
from wireloom import App
class Settings(BaseModel):
    {field}
def app(settings: Settings) -> App:
    print(settings.model_dump_json())
    return App()
"""


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("WIRELOOM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "op.py").write_text(OPERATOR)
    return tmp_path


@pytest.fixture
def wireloom(monkeypatch, capsys):
    def call(line, *more):
        monkeypatch.setattr(sys, "argv", ["wireloom", *line.split(), *more])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, *capsys.readouterr()

    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # which Typer replaces
    monkeypatch.setattr(logging.root, "handlers", [])
    before = structlog.get_config().copy()
    yield call
    structlog.configure(**before)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("op.py", {"cpu_weight": 1.0, "verbose": False, "most": 10}),
        ("op.py --cpu-weight 2.5 --least=-3 --level 2", {"cpu_weight": 2.5, "least": -3, "level": 2}),
        ("--least -3 op.py --most null", {"least": -3, "most": None}),
        ("op.py --verbose op.py --no-spread", {"verbose": True, "spread": False}),
        ("op.py --verbose --least 2", {"verbose": True, "least": 2}),
        ("op.py --zones a --zones b,c", {"zones": ["a", "b,c"]}),
        ('op.py --zones [] --quota {"cpu":4}', {"zones": [], "quota": {"cpu": 4}}),
    ],
)
def test_fields_are_flags(wireloom, line, expected):
    status, printed, errors = wireloom(f"crds {line}")
    assert status == 0, errors
    assert json.loads(printed).items() >= expected.items()


def test_fields_are_variables_which_a_flag_beats(wireloom, monkeypatch, capsys):
    for name, value in {"LEAST": "2", "VERBOSE": "true", "ZONES": "a\nb", "MOST": "", "LEVEL": "2"}.items():
        monkeypatch.setenv(f"WIRELOOM_{name}", value)
    expected = {"least": 2, "verbose": True, "zones": ["a", "b"], "most": 10, "level": 2}
    load_apps(["op.py"])
    assert json.loads(capsys.readouterr().out).items() >= expected.items()
    printed = wireloom("crds op.py --no-verbose --least 0")[1]
    assert json.loads(printed).items() >= (expected | {"verbose": False, "least": 0}).items()


@pytest.mark.parametrize("command", ["run", "watcher", "scheduler", "worker", "crds", "rbac"])
def test_help_shows_the_flags_but_no_secret(wireloom, command):
    status, printed, _ = wireloom(f"{command} op.py --help")
    text = " ".join(printed.split())
    assert status == 0
    assert "--cpu-weight NUMBER How much CPU counts. [WIRELOOM_CPU_WEIGHT; default: 1.0]" in text
    assert "--spread / --no-spread" in text
    assert "hunter2" not in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--cpu-weight", "-1"], "bad value '-1' for --cpu-weight: Input should be greater"),
        (["--quota", "cpu=1"], "--quota: give a JSON object"),
        (["--quota", '{"cpu": "x"}'], "--quota, at cpu: Input should be a valid integer"),
        (["--least", "11"], "bad settings in --least, --most: least is above most"),
        (["--token", "hunter"], "bad value for --token"),
        (["--token", "hunter two"], "bad settings in --token: *** has a space"),
        (["--cpu-wait", "1"], "--cpu-weight"),
    ],
)
def test_a_bad_setting_stops_the_start_and_names_its_flag(wireloom, words, message):
    status, printed, errors = wireloom("worker op.py", *words)
    assert (status, printed) == (2, "")
    assert message in errors
    assert "hunter" not in errors


def test_a_bad_variable_is_named_with_its_flag(wireloom, monkeypatch):
    monkeypatch.setenv("WIRELOOM_LEAST", "few")
    assert "'few' for WIRELOOM_LEAST (the variable of --least)" in wireloom("run op.py")[2]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (operator_with("image: str"), "--image is required: give it, or set WIRELOOM_IMAGE"),
        (operator_with("redis: str = ''"), "redis of other.py clashes with Wireloom's own --redis"),
        (operator_with("service_account: str = ''"), "clashes with Wireloom's own --service-account"),
        (operator_with("least: bool = False"), "cannot share --least"),
        ("def app(settings): ...", "write def app(settings: MySettings) -> App"),
        ("def app(): ...", "must return an App, not NoneType"),
        ("def app():\n    1 / 0", "ZeroDivisionError: division by zero (at "),
    ],
)
def test_an_operator_that_cannot_work_is_refused(wireloom, folder, source, message):
    (folder / "other.py").write_text(source)
    status, _, errors = wireloom("rbac op.py other.py")
    assert status == 2
    assert message in errors


def test_two_apps_share_a_flag(wireloom, folder):
    (folder / "other.py").write_text(operator_with("least: str = ''"))
    printed = wireloom("crds op.py --least 3 other.py")[1]
    assert [json.loads(line)["least"] for line in printed.splitlines()] == [3, "3"]


def test_the_value_of_an_unknown_flag_is_not_imported(wireloom):
    status, printed, errors = wireloom("crds --verbose op.py")
    assert (status, printed) == (2, "")
    assert "No such option: --verbose. If it is an APP's, name that first" in errors


REVISION = """
from wireloom.loading.operators import load_apps
print(load_apps(["op.py"])[0]._controllers[0].revision)
"""


@pytest.mark.servers
def test_the_revision_follows_the_settings_and_is_alike_in_every_process():
    def revision(**flags):
        return load_apps(["op.py"], flags)[0]._controllers[0].revision

    usual = revision()
    assert revision(least="0") == usual
    assert len({usual, revision(least="1"), revision(token="another-one")}) == 3
    for seed in "12":  # which orders sets
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        assert subprocess.check_output([sys.executable, "-c", REVISION], env=environment, text=True).endswith(
            f"{usual}\n"
        )


COMMANDS = """
import structlog, typer
from wireloom import WireloomError

lab = typer.Typer()

@lab.command()
def up(name: str):
    structlog.get_logger().info("starting")
    print("up", name)

@lab.command()
def down():
    raise WireloomError("no lab is up")

def greet(loud: bool = False):
    print("HELLO" if loud else "hello")
"""


@pytest.fixture
def installed(folder):
    (folder / "lab_commands.py").write_text(COMMANDS)
    (info := folder / "labs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: labs\nVersion: 1\n")
    entries = ["my-lab = lab_commands:lab", "greet = lab_commands:greet", "crds = gone:x", "broken = gone:x"]
    (info / "entry_points.txt").write_text("\n".join(["[wireloom.commands]", *entries]))
    yield
    sys.modules.pop("lab_commands", None)


def test_an_operators_commands_are_listed_without_being_imported(wireloom, installed):
    assert {"my-lab", "greet", "broken", "run"} <= set(wireloom("--help")[1].split())
    assert "lab_commands" not in sys.modules
    assert wireloom("crds op.py")[0] == 0


def test_an_operators_commands_run_and_log_and_fail_like_our_own(wireloom, installed):
    status, printed, logged = wireloom("my-lab up one")
    assert (status, printed, json.loads(logged)["role"]) == (0, "up one\n", "my-lab")
    assert wireloom("greet --loud") == (0, "HELLO\n", "")
    assert wireloom("my-lab down") == (1, "", "Error: no lab is up\n")
    status, _, errors = wireloom("broken")
    assert status == 1
    assert "cannot load the command broken from gone:x: ModuleNotFoundError" in errors
