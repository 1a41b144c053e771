"""Installs a chart with helm for each Greeter, in whichever cluster of the fleet has that Greeter.

wireloom crds helm_release.py | kubectl apply --server-side -f -
wireloom run helm_release.py
"""

import hashlib
import subprocess
from pathlib import Path
from typing import Any

from pydantic import Field

from wireloom import App, Context, Key, Kind, Model, Resource, TerminalError, to_yaml

CHART = Path(__file__).with_name("chart")
CHART_FILES = b"".join(path.read_bytes() for path in sorted(CHART.rglob("*")) if path.is_file())
REVISIONS = Kind("v1", "Secret", labels="owner=helm")  # Helm keeps each revision of a release in one.
OWNER, DIGEST = "example.com/greeter", "example.com/digest"
# What helm needs for its own records, and for the chart's objects.
RULES = [
    {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "create", "update", "delete"]},
    {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "create", "patch", "delete"]},
]


class GreeterSpec(Model):
    values: dict[str, Any] = Field(default_factory=dict)


class Greeter(Resource, api_version="example.com/v1"):
    spec: GreeterSpec = GreeterSpec()


app = App(rules=RULES)


@app.controller(Greeter, reads=[REVISIONS], timeout=300)
def release(ctx: Context, key: Key) -> None:
    greeter = ctx.get(Greeter, key)
    if greeter is None:
        return
    values, last = to_yaml(greeter.spec.values, sort_keys=True), last_revision(ctx, key)
    digest = hashlib.sha256(CHART_FILES + values.encode()).hexdigest()[:32]
    if last and last.get(OWNER) != greeter.metadata.uid:
        raise TerminalError(f"the release {key.name} is someone else's: uninstall it, or rename the Greeter")
    # Every upgrade makes a revision, also one that changes nothing.
    if (last.get("status"), last.get(DIGEST)) == ("deployed", digest):
        return
    # A helm that was killed leaves its release locked. None is running, since a key runs in one place.
    if last.get("status", "").startswith("pending"):
        helm(ctx, key, "uninstall" if last["version"] == "1" else "rollback")
    labels = f"--labels={OWNER}={greeter.metadata.uid},{DIGEST}={digest}"
    helm(ctx, key, "upgrade", str(CHART), "--install", "--history-max=5", labels, "--values=-", stdin=values)


@release.finalizer("example.com/uninstall")
def uninstall(ctx: Context, key: Key) -> None:
    greeter = ctx.get(Greeter, key)
    if greeter and last_revision(ctx, key).get(OWNER) == greeter.metadata.uid:
        helm(ctx, key, "uninstall")


def last_revision(ctx: Context, key: Key) -> dict[str, str]:
    """Its labels, or none. The read is live, since no cache is told of helm's writes until the watch is."""
    found = ctx.list(REVISIONS, namespace=key.namespace, labels={"name": key.name}, live=True)
    return max((one["metadata"]["labels"] for one in found), key=lambda one: int(one["version"]), default={})


def helm(ctx: Context, key: Key, verb: str, *arguments: str, stdin: str = "") -> None:
    with ctx.kubeconfig() as path:
        command = ["helm", verb, key.name, *arguments, f"--namespace={key.namespace}", f"--kubeconfig={path}"]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"helm {verb} failed: {done.stderr.strip()}")
