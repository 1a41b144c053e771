"""Text from an object stays text in each way that we print or log."""

import json
import logging
import threading
import warnings

import orjson
import pytest
import structlog
import yaml
from prometheus_client.parser import text_string_to_metric_families
from support.hostile import FORGED, SPELLED, TEXT, assert_is_text
from wireloom.operators.kit import drawing
from wireloom.operators.kit.drawing import Side, Wire

from wireloom import WireloomError, exit_status, logs, output
from wireloom.cli import app, main
from wireloom.cli.demo import runner
from wireloom.observability import exposition

WORST = f"{TEXT}\ud800"


class Raw:
    def __repr__(self):
        return WORST


def fail(*_, **__):
    raise ValueError(WORST)


def caught(logger):
    try:
        fail()
    except ValueError:
        logger.exception("failed")


def in_a_thread(_):
    thread = threading.Thread(target=fail)
    thread.start()
    thread.join()


RECORDS = {
    "event": lambda log: log.info(WORST),
    "value": lambda log: log.info("seen", value=WORST),
    "value without spaces": lambda log: log.info("seen", value="forged\x1b[2J\x9b\u202e"),
    "field's name": lambda log: log.info("seen", **{WORST: 1}),
    "nested": lambda log: log.info("seen", value={WORST: [WORST], 1: 2**70, (1, 2): 3}),
    "repr": lambda log: log.info("seen", value=Raw()),
    "logger": lambda log: log.info("seen", logger=WORST),
    "traceback": caught,
    "traceback as text": lambda log: log.error("failed", exception=WORST),
    "stack": lambda log: log.error("failed", stack=WORST),
    "library's message": lambda _: logging.getLogger("library").warning("seen %s", WORST),
    "library's traceback": lambda _: caught(logging.getLogger("library")),
    "warning": lambda _: warnings.showwarning(WORST, UserWarning, "file.py", 1),
    "thread": in_a_thread,
    "finalizer": lambda _: type("Doomed", (), {"__del__": fail})(),
}


@pytest.fixture
def logged(capsys):
    def logged(style, write):
        logging.captureWarnings(False)  # pytest has replaced the hook that an earlier test set.
        logs.configure("info", style, role="test")
        write(structlog.get_logger())
        return capsys.readouterr().err

    return logged


@pytest.mark.parametrize("style", ["text", "json"])
@pytest.mark.parametrize("record", RECORDS)
def test_a_record_is_one_entry_of_the_log(logged, style, record):
    text = logged(style, RECORDS[record])
    assert_is_text(text)
    if style == "json":
        assert orjson.loads(text)["role"] == "test"
    assert len([line for line in text.splitlines() if not line.startswith("  | ")]) == 1


def test_a_traceback_keeps_its_lines_behind_a_margin(logged):
    _, *lines = logged("text", caught).splitlines()
    assert lines[0] == "  | Traceback (most recent call last):"
    assert {"  |     raise ValueError(WORST)", f"  | {FORGED}"} <= set(lines)


def test_a_json_log_gives_back_the_very_text(logged):
    text = logged("json", lambda log: log.info(TEXT))
    assert json.loads(text)["event"] == TEXT
    assert "Zürich" in text


@pytest.mark.parametrize(
    ("write", "read"),
    [
        (output.print_json, json.loads),
        (output.print_yaml, yaml.safe_load),
        (output.print_manifests, lambda text: list(yaml.safe_load_all(text))),
    ],
)
def test_a_document_is_text_and_gives_back_the_very_object(capsys, write, read):
    rows = [{TEXT: TEXT, "lines": f"a\n{FORGED}\n", "next line": "a\n\x85", "bidi": "\u202e"}]
    write(rows)
    assert_is_text(text := capsys.readouterr().out)
    assert read(text) == rows


def test_a_tables_cell_is_spelled_out(capsys):
    output.print_table(["name"], [[WORST]])
    assert capsys.readouterr().out == f"NAME\n{SPELLED}\\ud800\n"


def test_an_error_cannot_forge_another_message(capsys):
    def refuse():
        raise WireloomError(WORST)

    assert exit_status.reported(refuse) == 1
    assert_is_text(capsys.readouterr().err)


def test_the_traceback_of_a_commands_bug_is_text(capsys, monkeypatch):
    monkeypatch.setattr(app, "app", fail)
    monkeypatch.setattr("gc.freeze", lambda: None)
    with pytest.raises(SystemExit, match="1"):
        main()
    assert_is_text(text := capsys.readouterr().err)
    assert "raise ValueError(WORST)" in text


def test_a_metrics_label_is_spelled_out():
    text = exposition.render([exposition.Family("gauge", "up", "Up.", ["cluster"], {(f'"{TEXT}',): 1})])
    assert_is_text(text)
    [family] = text_string_to_metric_families(text)
    assert [sample.labels for sample in family.samples] == [{"cluster": f'"{SPELLED}'}]


def test_a_drawing_is_text():
    side = Side(TEXT, TEXT, TEXT, TEXT, TEXT, "", "")
    svg = drawing.draw([Wire("lab", "link", None, False, TEXT, [side, side])])
    assert_is_text(svg)
    assert "<b>" not in svg


def test_the_demo_shows_outcomes_and_logs_as_text(capsys):
    class Demo:
        def log_tails(self):
            return {"worker": [TEXT]}

    runner._run_step("Step", lambda _: TEXT, Demo(), runner.Console(markup=False, soft_wrap=True))
    runner._show_logs(Demo())
    for text in capsys.readouterr():
        assert_is_text(text)
        assert SPELLED in text
