"""The `wireloom` command. Each command imports Celery, aiohttp or the Kubernetes client only if it runs."""

import gc
import sys


def main() -> None:
    gc.disable()  # imports leave no garbage, and looking for it slows every start
    from .app import app
    from .failures import reported

    gc.freeze()
    gc.enable()
    sys.exit(reported(lambda: app(prog_name="wireloom")))
