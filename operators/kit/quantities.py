"""Kubernetes' amounts of CPU and memory."""

import re

_SUFFIXES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0}
_SUFFIXES |= {letter: 1000.0**power for power, letter in enumerate("kMGTPE", 1)}
_SUFFIXES |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTPE", 1)}
_QUANTITY = re.compile(
    r"\+?(?P<number>[0-9]+\.?[0-9]*|\.[0-9]+)((?P<power>[eE][-+]?[0-9]{1,2})|(?P<suffix>\w*))"
)


def amount(text: str) -> float | None:
    """In cores or bytes. None if it is malformed or negative."""
    found = _QUANTITY.fullmatch(text)
    if not found or (suffix := found["suffix"] or "") not in _SUFFIXES:
        return None
    return float(found["number"] + (found["power"] or "")) * _SUFFIXES[suffix]
