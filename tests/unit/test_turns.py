"""What the namespaces share: the event loop, requests in flight, open logs and status writes."""

import asyncio
import heapq
import threading
import time
from contextlib import ExitStack
from functools import partial

import pytest

from watcher.kube import slots
from watcher.kube.slots import Slots
from watcher.kube.turns import LARGE_BYTES, Turns
from watcher.results.pacing import PUBLISH_SECONDS, Pacer
from watcher.results.streams import Streams


def use_processor(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def test_a_namespace_with_much_work_gets_no_more_turns_than_one_with_little():
    order = []

    def work(name):
        use_processor(0.003)
        order.append(name)

    async def main():
        turns = Turns()
        every = asyncio.gather(*(turns.run(name, partial(work, name)) for name in "aaaaaabbc"))
        while not every.done():
            order.append(" ")  # other work on the loop
            await asyncio.sleep(0)

    asyncio.run(main())
    assert "".join(order).split() == list("aabcabaaa")


def test_large_work_leaves_the_loop_free_and_takes_one_thread_for_each_namespace():
    started, release = [], threading.Event()

    def work(name):
        started.append(name)
        release.wait(20)

    async def main():
        turns = Turns()
        every = asyncio.gather(*(turns.run("busy", partial(work, n), LARGE_BYTES) for n in range(20)))
        await asyncio.sleep(0)
        assert await turns.run("other", lambda: "done", LARGE_BYTES) == "done"
        assert started in ([], [0])
        release.set()
        await every

    asyncio.run(main())
    assert started == list(range(20))


def test_a_cancelled_turn_holds_up_nobody():
    async def main():
        turns = Turns()
        first = [asyncio.ensure_future(turns.run("a", partial(use_processor, 0.003))) for _ in range(3)]
        await asyncio.sleep(0)
        first[1].cancel()
        await asyncio.wait_for(first[2], 20)

    asyncio.run(main())


def test_rejections_lower_the_requests_in_flight_to_what_the_server_admits_until_they_stop(monkeypatch):
    monkeypatch.setattr(slots, "_GROWTH_SECONDS", 0.001)

    async def main():
        shared = Slots(32)
        async with shared, shared:
            shared.rejected()
            assert shared.limit == 2
            async with asyncio.timeout(20), shared:  # as soon as the limit has grown
                assert shared.limit > 2
        async with asyncio.timeout(20):
            while shared.limit < 32:  # noqa: ASYNC110
                await asyncio.sleep(0)
        assert shared.limit == 32

    asyncio.run(main())


def test_one_namespace_leaves_open_files_for_others_and_for_last_reads():
    streams = Streams(open_files=1024)

    def fill(stack, namespace, is_followed):
        count = 0
        while streams.has_room(namespace, is_followed):
            stack.enter_context(streams.held(namespace))
            count += 1
        return count

    with ExitStack() as stack:
        assert [fill(stack, name, is_followed=True) for name in "abc"] == [576, 48, 24]
        assert fill(stack, "a", is_followed=False) == 120
    assert streams.has_room("a", is_followed=True)


def test_a_namespace_with_many_trials_delays_no_other_and_all_together_keep_the_rate():
    pacer = Pacer()
    crowd = [pacer.book("big", 5, now=0) for _ in range(1001)]
    assert round(crowd[-1] - crowd[0]) == 40
    assert pacer.book("small", 5, now=0) == PUBLISH_SECONDS

    pacer = Pacer()
    booked = [pacer.book(str(number % 10), 5, now=0) for number in range(1000)]
    assert 39 < max(booked) < 43


def kilobytes_written(trials, seconds):
    """By namespace. `trials` are namespaces and sizes, and each always has a new value."""
    pacer, written = Pacer(), dict.fromkeys(dict(trials), 0)
    turns = sorted((pacer.book(*trial, now=0), trial) for trial in trials)
    while turns[0][0] < seconds:
        now, trial = turns[0]
        written[trial[0]] += trial[1]
        heapq.heapreplace(turns, (pacer.book(*trial, now), trial))
    return written


@pytest.mark.parametrize("namespaces", [1, 5, 50])
@pytest.mark.parametrize(("count", "kilobytes"), [(50, 150), (50, 1500), (2000, 20)])
def test_old_copies_of_large_trials_take_a_small_part_of_etcd(namespaces, count, kilobytes):
    trials = [(str(number % namespaces), kilobytes) for number in range(count)]
    # Each Trial's first write may come at once, and replaces a copy that was there anyway.
    assert 200_000 < sum(kilobytes_written(trials, 600).values()) < 245_000 + count * kilobytes


def test_large_trials_take_no_more_than_their_namespaces_share():
    written = kilobytes_written([("large", 150)] * 50 + [("small", 5)] * 10, 600)
    assert written["small"] > 0.95 * 10 * 5 * 600 / PUBLISH_SECONDS
