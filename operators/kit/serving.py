"""What the operators' servers have in common."""

import asyncio
import signal


def stop_signal() -> asyncio.Event:
    """Set at SIGINT or SIGTERM."""
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    return stopping
