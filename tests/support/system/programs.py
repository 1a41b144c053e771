"""Programs that tests call and Wireloom does not fetch. Only `sh` and the core utilities are assumed."""

import shutil
from pathlib import Path

import pytest


def needs(*programs):
    """The mark of a system test that skips unless the machine has each: a name on PATH, or a file's path."""
    missing = [one for one in programs if not (Path(one).exists() if "/" in one else shutil.which(one))]
    return pytest.mark.system(missing=missing)
