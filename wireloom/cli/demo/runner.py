"""Running the demo's steps, and telling the user about them."""

import contextlib
import signal
import time
from collections.abc import Callable
from typing import TypeVar

from rich.console import Console
from rich.text import Text

from ...model.errors import WireloomError
from ...model.text import printable
from . import steps, wiring
from .environment import Demo
from .suggestions import print_suggestions

D = TypeVar("D", bound=Demo)


def run(*, once: bool) -> None:
    console = _open_console()
    with Demo() as demo:
        for title, step in steps.STEPS.items():
            _run_step(title, step, demo, console)
        if not once:
            _run_step("Start a worker in its place", steps.replace_worker, demo, console)
        console.print("\nEvery step passed.", style="bold green")
        if not once:
            print_suggestions(demo, console)
            _stay_up(console)


def run_wiring(*, once: bool) -> None:
    wiring.check_machine()
    console = _open_console()
    with wiring.WiringDemo() as demo:
        for title, step in wiring.STEPS.items():
            _run_step(title, step, demo, console)
        console.print("\nEvery step passed.", style="bold green")
        if not once:
            console.print(demo.suggestions())
            _stay_up(console)


def _open_console() -> Console:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
    # Wrapping is left to the terminal, so that a long command can still be pasted.
    return Console(highlight=False, markup=False, emoji=False, soft_wrap=True)


def _run_step(title: str, step: Callable[[D], str], demo: D, console: Console) -> None:
    console.print(title, style="bold")
    began = time.monotonic()
    try:
        outcome = printable(step(demo))
    except WireloomError as error:
        _show_logs(demo)
        raise WireloomError(f'the step "{title}" failed: {error}') from None
    console.print(Text.assemble(("  ok", "green"), (f" {time.monotonic() - began:5.2f} s  ", "dim"), outcome))


def _show_logs(demo: Demo) -> None:
    console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
    for name, lines in demo.log_tails().items():
        console.print(f"\nThe log of {name} ends:", style="bold")
        for line in lines or ["(empty)"]:
            console.print(f"  {printable(line)}")
    console.print()


def _stay_up(console: Console) -> None:
    with contextlib.suppress(KeyboardInterrupt):  # Here it is the ordinary way out.
        console.print("\nCtrl-C stops everything and removes its files.")
        while True:
            signal.pause()
