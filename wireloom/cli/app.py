"""The commands, and the examples in their help."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from . import roles
from .demo import demo
from .flags import with_flags


def _examples(*lines: str) -> str:
    return "\n".join(["\b", "Examples:", *(f"  wireloom {line}" for line in lines)])  # \b stops rewrapping


def _group() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        rich_markup_mode=None,  # Rich's boxes would cut variables' names short, and fold error messages
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


def _add(group: typer.Typer, name: str, function: Callable[..., None], *examples: str) -> None:
    group.command(name, epilog=_examples(*examples))(with_flags(function))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"wireloom {version('wireloom')}")
        raise typer.Exit


app = _group()


@app.callback(no_args_is_help=True, epilog=_examples("run operator.py", "get pods", "queue list --help"))
def _wireloom(
    _version: Annotated[
        bool,
        typer.Option("--version", help="Show the version and exit.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Run Kubernetes operators, written in Python, over a fleet of clusters.

    Every flag has a WIRELOOM_* variable, which its help names. The flag wins.
    """


_add(app, "watcher", roles.watcher, "watcher operator.py --redis redis://localhost:6379")
_add(app, "scheduler", roles.scheduler, "scheduler --redis redis://localhost:6379")
_add(app, "worker", roles.worker, "worker operator.py --redis redis://localhost:6379 --concurrency 8")
_add(app, "demo", demo, "demo", "demo --once")
