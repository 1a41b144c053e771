"""What to try while the demo stays up.

The commands go through two scripts in the demo's folder. So they work in any shell, whatever its PATH
and variables, change nothing in it, and cannot reach the user's own clusters once the demo has ended.
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.console import Console

from ...local import find
from ...model.errors import WireloomError
from .environment import APP, WIRELOOM, Demo

_WIRELOOM_COMMANDS = ("cluster list", "status", "get widgets --cluster edge1", "queue list", "rollout status")
_KUBECTL_COMMANDS = (
    """--context edge1 patch widget widget-01 --type merge -p '{"spec": {"size": 42}}'""",
    "--context edge1 get configmap widget-01 -o yaml",
    "--context edge2 delete configmap widget-02 --wait=false",
    "--context edge2 get configmaps",
)
_FORGET_SETTINGS = r"for name in $(env | sed -n 's/^\(WIRELOOM_[A-Z0-9_]*\)=.*/\1/p'); do unset $name; done"


def print_suggestions(demo: Demo, console: Console) -> None:
    wireloom = _write_script(demo.folder / "wireloom", WIRELOOM, demo.settings)
    commands = [
        f"cd {shlex.quote(str(demo.folder))}",
        *(f"{wireloom} {args}" for args in _WIRELOOM_COMMANDS),
        f"{wireloom} doctor {shlex.quote(str(APP))}",
    ]
    try:
        kubectl = _write_kubectl(demo)
        commands += (f"{kubectl} {args}" for args in _KUBECTL_COMMANDS)
    except WireloomError as error:
        console.print(f"\nThere is no kubectl to try: {error}", style="yellow")

    flower = demo.flower
    places = {
        "Flower": f"{flower.url}  (user {flower.user}, password {flower.password})",
        "Logs": str(demo.folder / "*.log"),
    }
    kubeconfigs = {name: str(cluster.kubeconfig) for name, cluster in demo.clusters.items()}
    for title, rows in (("Look around", places), ("Kubeconfigs", kubeconfigs)):
        console.print(f"\n{title}", style="bold")
        for label, text in rows.items():
            console.print(f"  {label:8}{text}")
    console.print("\nTry these in another shell", style="bold")
    for command in commands:
        console.print(f"  {command}", style="cyan")


def _write_kubectl(demo: Demo) -> str:
    variables = {
        "KUBECONFIG": os.pathsep.join(str(cluster.kubeconfig) for cluster in demo.clusters.values()),
        "KUBECACHEDIR": str(demo.folder / "kubectl-cache"),
    }
    return _write_script(demo.folder / "kubectl", [str(find("kubectl"))], variables)


def _write_script(path: Path, program: Sequence[str], variables: Mapping[str, str]) -> str:
    """Returns the words that run it from its folder."""
    exports = (f"export {name}={shlex.quote(value)}" for name, value in variables.items())
    lines = ["#!/bin/sh", _FORGET_SETTINGS, *exports, f'exec {shlex.join(program)} "$@"']
    path.write_text("\n".join(lines) + "\n")
    path.chmod(0o700)
    # Some systems mount the temporary folder with noexec.
    return f"./{path.name}" if os.access(path, os.X_OK) else f"sh {path.name}"
