"""The `wireloom` command, which only parses, calls and prints.

`app` lists the `commands`, and `flags` gives each the flags of its settings. Operators add flags and commands
of their own. A command imports Celery, aiohttp or the Kubernetes client only if it runs.
"""

import gc
import importlib
import sys


def _import_structlog_alone() -> None:
    """If structlog finds rich, it loads 4 MB of that for a kind of traceback which we never show."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("structlog")
        finally:
            del sys.modules["rich"]


def main() -> None:
    gc.disable()  # imports leave no garbage, and looking for it slows every start
    _import_structlog_alone()
    from ..exit_status import print_bug, reported
    from .app import app

    gc.freeze()
    gc.enable()
    try:
        sys.exit(reported(lambda: app(prog_name="wireloom")))
    except Exception:
        print_bug()
        sys.exit(1)
