"""What a process that forks knows of an operator."""

import pickle
import subprocess
import sys

OPERATOR = """
import enum
from wireloom import App, Kind, Resource, Write

class Name(enum.StrEnum):
    RACK = "rack"

class Rack(Resource, api_version="example.com/v1"):
    pass

app = App()

@app.controller(Rack, name=Name.RACK, writes=[Write(Rack)], watches=[(Rack, lambda key, obj: [])])
def rack(ctx, key):
    pass

rack.finalizer("example.com/clean")(lambda ctx, key: None)
"""
OUTLINING = """
import sys
from wireloom.loading.operators import find_operators
from wireloom.loading.outlines import Outline, Program, pickled
[operator] = find_operators(sys.argv[1:])
app = operator.app({})
sys.stdout.buffer.write(pickled((Outline(operator, {}, app, Program.of([])), app._controllers[0].revision)))
"""


def test_an_outline_has_the_revision_and_needs_none_of_the_operators_classes(tmp_path):
    (tmp_path / "op.py").write_text(OPERATOR)
    outline, revision = pickle.loads(
        subprocess.check_output([sys.executable, "-c", OUTLINING, tmp_path / "op.py"])
    )
    [controller] = outline._controllers
    assert (controller.name, controller.kind.kind, controller.revision) == ("rack", "Rack", revision)
    assert controller.finalizer.name == "example.com/clean"
