"""When a replica counts a handler as hung for good."""

import asyncio
import threading

from wireloom.webhook.handling.lanes import WIDTH, Lane


def test_a_lane_is_clogged_only_while_all_its_threads_are_overdue():
    async def scenario():
        lane, released, loop = Lane(), threading.Event(), asyncio.get_running_loop()

        async def hang(count):
            calls = (lane.run(released.wait, loop.time() + 0.1) for _ in range(count))
            return set(map(type, await asyncio.gather(*calls, return_exceptions=True)))

        assert await hang(WIDTH - 1) == {TimeoutError}
        assert not lane.is_clogged
        assert await lane.run(lambda: "answered", loop.time() + 60) == "answered"
        while not lane.is_clogged:
            assert await hang(1) == {TimeoutError}
        released.set()
        assert await lane.run(lambda: "answered", loop.time() + 60) == "answered"
        assert not lane.is_clogged

    asyncio.run(asyncio.wait_for(scenario(), 60))
