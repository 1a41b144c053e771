"""The `wireloom` command. Each command imports Celery, aiohttp or the Kubernetes client only if it runs."""

import gc
import sys


def main() -> None:
    gc.disable()  # imports leave no garbage, and looking for it slows every start
    from ..failures import print_bug, reported
    from .app import app

    gc.freeze()
    gc.enable()
    try:
        sys.exit(reported(lambda: app(prog_name="wireloom")))
    except Exception:
        print_bug()
        sys.exit(1)
