"""`AsyncContext` is derived from `Context`."""

import subprocess
import sys

import pytest
from support.api import ROOT

from wireloom import AsyncCluster, AsyncContext, Cluster, Context


def public(cls):
    return {name for name in dir(cls) if not name.startswith("_")}


def test_it_has_every_call_of_a_context():
    assert public(AsyncCluster) == public(Cluster)
    assert public(AsyncContext) == public(Context) | {"run_sync"}


@pytest.mark.servers
def test_its_types_are_current():
    made = subprocess.check_output([sys.executable, ROOT / ".ci/async_stubs.py"], text=True)
    assert made == (ROOT / "wireloom/client/asynchronous/calls.pyi").read_text(), "run `make stubs`"
