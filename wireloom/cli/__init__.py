"""The `wireloom` command. Each command imports Celery, aiohttp or the Kubernetes client only if it runs."""

import sys

from .app import app
from .failures import reported


def main() -> None:
    sys.exit(reported(lambda: app(prog_name="wireloom")))
