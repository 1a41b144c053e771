"""The `extra=` of a call to the standard library's `logging`."""

import json
import logging

import pytest
import structlog

from wireloom import logs

OURS = "event level timestamp role controller key exception stack logger _record _from_structlog"


class Unprintable:
    def __repr__(self):
        raise RuntimeError("no repr")


@pytest.fixture
def logged(capsys):
    def log(style, extra, name="operator"):
        logs.configure("info", style, role="worker")
        with structlog.contextvars.bound_contextvars(controller="widget", key="mgmt/default/blue"):
            logging.getLogger(name).warning("sized %s", "up", extra=extra)
        [line] = capsys.readouterr().err.splitlines()
        return json.loads(line) if style == "json" else line

    return log


def test_fields_are_kept_in_both_formats(logged):
    extra = {"size": 3, "zones": ["a"]}
    record = logged("json", extra)
    assert record.items() >= extra.items()
    assert record.keys() - extra == {"event", "level", "timestamp", "role", "controller", "key"}
    assert logged("text", extra).endswith("role=worker size=3 zones=['a']")


def test_a_field_with_one_of_our_names_is_kept_beside_ours(logged):
    extra, plain = dict.fromkeys(OURS.split(), "theirs"), logged("json", {})
    record = logged("json", extra) | {"timestamp": plain["timestamp"]}
    assert record == plain | {f"extra_{name}": "theirs" for name in extra}
    assert logged("text", extra).count("=theirs") == len(extra)
    assert {1, 2} <= set(logged("json", {"key": 1, "extra_key": 2}).values())


@pytest.mark.parametrize("style", ["json", "text"])
def test_no_name_or_value_costs_the_record_or_begins_a_line(logged, style):
    circle = []
    circle.append(circle)
    odd = {"circle": circle, "bad": Unprintable(), 7: {(1, 2): "pair"}, "a\nb": "c\n\x1b", "big": 10**5000}
    text = str(logged(style, odd | {"fine": "kept"}))
    assert [part for part in ("sized up", "kept", "[[...]]", "Unprintable", "pair") if part not in text] == []
    assert "\x1b" not in text


def test_celerys_copy_of_a_task_is_left_out(logged):
    assert "data" not in logged("json", {"data": {"args": "..."}}, "celery.app.trace")
