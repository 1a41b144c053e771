"""Three controllers. A Widget's name says how the runs of `widget` end."""

import base64
import os
from pathlib import Path

from wireloom import App, Kind, Requeue, TerminalError
from wireloom.local import wait_until

HERE, FOLDER = [os.environ["TEST_NAMESPACE"]], Path(os.environ["TEST_FOLDER"])
WIDGET = Kind("example.com/v1", "Widget", namespaces=HERE)
CONFIG_MAP = Kind("v1", "ConfigMap", namespaces=HERE)
SECRET = Kind("v1", "Secret", namespaces=HERE)
UNSERVED = Kind("example.com/v1", "Policy")

app = App()


def log_in(password):
    raise PermissionError(f"the rack refuses {password}")


@app.controller(WIDGET, owns=[CONFIG_MAP], reads=[SECRET, UNSERVED], timeout=600)
def widget(ctx, key):
    if (obj := ctx.get(WIDGET, key)) is None:
        return None
    match key.name.split("-"):
        case ["broken", *_]:
            raise ValueError(obj["metadata"]["annotations"]["error"])
        case ["qa", number] if 10 <= int(number) < 20:
            raise TerminalError(f"rack {number} is full")
        case ["indiscreet"]:
            log_in(base64.b64decode(ctx.get(SECRET, "login")["data"]["password"]).decode())
        case ["parked"]:
            ctx.list(UNSERVED)
        case ["hasty"]:
            return Requeue(after=0.1)
        case ["slow", *_]:
            wait_until((FOLDER / "go").exists, timeout=300, what="the test")
        case ["widget", *_]:
            metadata, data = (
                {"name": key.name, "namespace": key.namespace},
                {"size": str(obj["spec"]["size"])},
            )
            ctx.apply(
                {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}, owner=obj
            )
    return None


@app.controller(WIDGET)
def audit(ctx, key):
    ctx.get(WIDGET, key)


@app.controller(Kind("example.com/v1", "Widget", namespaces=HERE, labels="tidy"))
def tidy(ctx, key):
    pass


@tidy.finalizer("example.com/tidy")
def tidy_up(ctx, key):
    pass
