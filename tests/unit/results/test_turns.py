import asyncio

from watcher.results.logs.turns import Turns


def test_busy_logs_take_turns_and_let_other_work_run_in_between():
    order = []

    async def log(turns, name):
        for _ in range(3):
            async with turns.turn():
                order.append(name)

    async def main():
        turns = Turns()
        logs = asyncio.gather(*(log(turns, name) for name in "abc"))
        while not logs.done():
            order.append(" ")
            await asyncio.sleep(0)

    asyncio.run(main())
    assert "".join(order).split() == list("abcabcabc")
