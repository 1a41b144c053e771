"""The `wireloom` command, which only parses, calls and prints.

`app` lists the `commands`, and `flags` gives each the flags of its settings. Operators add flags and commands
of their own. A command imports Celery, aiohttp or the Kubernetes client only if it runs.
"""

import gc
import sys


def main() -> None:
    gc.disable()  # imports leave no garbage, and looking for it slows every start
    from ..exit_status import print_bug, reported
    from .app import app

    gc.freeze()
    gc.enable()
    try:
        sys.exit(reported(lambda: app(prog_name="wireloom")))
    except Exception:
        print_bug()
        sys.exit(1)
