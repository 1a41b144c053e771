"""Stopping a long-running command at a signal."""

import asyncio
import signal
import sys


def stop_signal() -> asyncio.Event:
    """Set at SIGINT or SIGTERM."""
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    return stopping


def exit_on_sigterm() -> None:
    """A container's first process ignores SIGTERM unless it has a handler."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
