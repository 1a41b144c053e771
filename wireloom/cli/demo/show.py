"""Playing the demo's steps, and telling the user about them."""

import contextlib
import signal
import time
from collections.abc import Callable

from rich.console import Console
from rich.text import Text

from ...model.errors import WireloomError
from . import steps
from .invitation import invite
from .stage import Stage


def run(*, once: bool) -> None:
    # Wrapping is left to the terminal, so that a long command can still be pasted.
    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
    with Stage() as stage:
        for title, step in steps.STORY.items():
            _play(title, step, stage, console)
        if not once:
            _play("Start a worker in its place", steps.replace_worker, stage, console)
        console.print("\nEvery step passed.", style="bold green")
        if not once:
            _stay_up(stage, console)


def _play(title: str, step: Callable[[Stage], str], stage: Stage, console: Console) -> None:
    console.print(title, style="bold")
    began = time.monotonic()
    try:
        outcome = step(stage)
    except WireloomError as error:
        _show_logs(stage)
        raise WireloomError(f'the step "{title}" failed: {error}') from None
    console.print(Text.assemble(("  ok", "green"), (f" {time.monotonic() - began:5.2f} s  ", "dim"), outcome))


def _show_logs(stage: Stage) -> None:
    console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
    for name, lines in stage.log_tails().items():
        console.print(f"\nThe log of {name} ends:", style="bold")
        for line in lines or ["(empty)"]:
            console.print(f"  {line}")
    console.print()


def _stay_up(stage: Stage, console: Console) -> None:
    invite(stage, console)
    with contextlib.suppress(KeyboardInterrupt):  # Here it is the ordinary way out.
        console.print("\nCtrl-C stops everything and removes its files.")
        while True:
            signal.pause()
