"""Running an async controller's keys: tasks on the process's event loop take the place of runner threads."""

import time
from functools import partial

from ..client.asynchronous.event_loop import shared_loop
from ..reconcile.reconciler import reconcile_on_loop
from .batch import TICK, BatchRun

_LONG_TICK = 0.5


class AsyncBatchRun(BatchRun):
    """Its `threads` are coroutines."""

    time_to_notice = 2.0  # A cancelled task may have to await the closing of what it has opened.

    def _start_runner(self) -> None:
        shared_loop().submit(self._run_keys_on_loop())

    async def _run_keys_on_loop(self) -> None:
        self._cpu.add_this_thread()
        with self._noting_crash():
            while run := self._next_run(runner=None):
                outcome = await reconcile_on_loop(run)
                if self._is_late(run):  # Ending its subprocesses takes a while.
                    await run.batch.helper_threads.call(partial(self._finish, run, outcome, runner=None))
                else:
                    self._finish(run, outcome, runner=None)

    def _tick(self) -> float:
        """A worker may have a thousand batches of one key that waits, and the end of that is signalled."""
        runs = list(self._running)
        if self._progress.is_waiting and len(runs) == 1 and not self._given_up:
            return max(TICK, min(_LONG_TICK, runs[0].deadline - time.monotonic()))
        return TICK
