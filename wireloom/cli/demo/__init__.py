"""`wireloom demo`: the example operator on a local fleet of real API servers.

The `runner` takes a `Demo`, which owns the servers and processes, through the `steps` or those of `wiring`.
"""

from typing import Annotated

import typer


def demo(
    once: Annotated[
        bool, typer.Option("--once", help="Stop after the last step, instead of staying up.")
    ] = False,
    wiring: Annotated[
        bool, typer.Option("--wiring", help="Wire real Pods across two clusters instead. It needs root.")
    ] = False,
) -> None:
    """Run the example operator on three real API servers on this machine.

    It needs no cluster and no Docker, and uses neither your kubeconfig nor your WIRELOOM_* variables.
    """
    from . import runner  # Slow to import, and no other command needs it.

    (runner.run_wiring if wiring else runner.run)(once=once)
