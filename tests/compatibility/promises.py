"""What a release has promised is in recorded/. `make record` adds to it, and never takes away."""

import os
from pathlib import Path

RECORDED = Path(__file__).with_name("recorded")
IS_RECORDING = bool(os.environ.get("WIRELOOM_TEST_RECORD"))


def keep(name, offered):
    """Every recorded line must still be offered, and every line that is offered must be recorded."""
    path, offered = RECORDED / f"{name}.txt", set(offered)
    promised = set(path.read_text().splitlines()) if path.exists() else set()
    if IS_RECORDING:
        promised |= offered
        path.write_text("".join(f"{line}\n" for line in sorted(promised)))
    assert not promised - offered, _listing("A release has promised these", promised - offered)
    assert not offered - promised, _listing(
        "To promise these for good, run `make record`", offered - promised
    )


def fields(value, path):
    """A line for each field of a JSON value."""
    if isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    elif isinstance(value, dict):
        for name, part in value.items():
            yield f"{path}.{name}"
            yield from fields(part, f"{path}.{name}")


def _listing(heading, lines):
    return "\n  ".join([f"{heading}:", *sorted(lines)])
