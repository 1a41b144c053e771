import asyncio
from contextlib import ExitStack

from wireloom.watchers.connect_limiter import ConnectLimiter, _ConnectSlots


def test_one_that_overstays_gives_its_place_up_once():
    async def play():
        slots, entered, leave = _ConnectSlots(1, patience=0.01), asyncio.Queue(), asyncio.Event()

        async def stay():
            async with slots.place():
                entered.put_nowait(asyncio.get_running_loop().time())
                await leave.wait()

        async def wait_of_the_second():
            leave.clear()
            began = asyncio.get_running_loop().time()
            both = asyncio.gather(stay(), stay())
            _, second = await entered.get(), await entered.get()
            leave.set()
            await both
            return second - began

        return [await wait_of_the_second() for _ in range(2)]

    assert (
        min(asyncio.run(play())) >= 0.009
    )  # the second round would pass at once if a place were freed twice


def test_those_that_wait_for_silent_servers_keep_nobody_out():
    async def play():
        slots, forever = _ConnectSlots(1, patience=3600), asyncio.Event()

        async def wait_for_ever():
            async with slots.place():
                await forever.wait()

        silent = asyncio.create_task(wait_for_ever())
        await asyncio.sleep(0)
        async with asyncio.timeout(60), slots.place():
            return silent.done()

    assert asyncio.run(play()) is False


def test_only_a_large_fleets_undeclared_kinds_have_longer_watches():
    connect_limiter = ConnectLimiter()
    with ExitStack() as feeds:
        for _ in range(10_000):
            feeds.enter_context(connect_limiter.joined())
        assert connect_limiter.stretch(declared=True, is_renewal=True) == 1
        assert connect_limiter.stretch(declared=False, is_renewal=True) == 5
        firsts = sorted(connect_limiter.stretch(declared=False, is_renewal=False) for _ in range(100))
        assert 1 <= firsts[0] < 3 < firsts[-1] <= 5
    assert connect_limiter.stretch(declared=False, is_renewal=True) == 1


def test_polls_for_undeclared_kinds_slow_down_and_leave_the_declared_ones_alone():
    connect_limiter = ConnectLimiter()
    pauses = [connect_limiter.pause_before_poll(declared=False) for _ in range(1000)]
    assert pauses[0] == connect_limiter.pause_before_poll(declared=True) == 0
    assert pauses[-1] > 200
