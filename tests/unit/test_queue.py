import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from watcher.kube import backoff
from watcher.kube.queue import Requeue, WorkQueue


def drive(reconcile, prepare, done, **options):
    """Run a queue until `done` holds."""

    async def scenario():
        queue = WorkQueue("test", lambda key: reconcile(queue, key), **options)
        prepare(queue)
        task = asyncio.create_task(queue.run())
        async with asyncio.timeout(20):
            while not done():  # noqa: ASYNC110
                await asyncio.sleep(0)
        for _ in range(20):  # anything more that it would do
            await asyncio.sleep(0)
        task.cancel()

    asyncio.run(scenario())


def order_of(adds, count, **options):
    seen = []

    async def reconcile(queue, key):
        seen.append("/".join(key))

    def prepare(queue):
        for name, urgent in adds:
            queue.add(tuple(name.split("/")), urgent)

    drive(reconcile, prepare, lambda: len(seen) >= count, workers=1, **options)
    return seen


def test_duplicates_merge():
    assert order_of([("a/1", False), ("a/1", True), ("a/1", True), ("a/2", True)], 2) == ["a/1", "a/2"]


def test_namespaces_take_turns():
    crowd = [(f"big/{number}", True) for number in range(10_000)]
    order = order_of([*crowd, ("small/1", True)], 2, lane_of=lambda key: "one kind")
    assert order[:2] == ["big/0", "small/1"]


def test_the_lines_of_one_namespace_take_turns():
    burst = [(f"a/new-{number}", True) for number in range(100)]
    order = order_of([*burst, ("a/old", True)], 2, line_of=lambda key: key[1].startswith("new"))
    assert order[:2] == ["a/new-0", "a/old"]


def test_only_a_change_after_catching_up_brings_a_key_back():
    scripts = [["add", "caught_up", "add"], ["add", "caught_up"], ["not reached"]]

    async def reconcile(queue, key):
        for step in scripts.pop(0):
            getattr(queue, step)(key)

    drive(reconcile, lambda queue: queue.add(("ns", "a")), lambda: len(scripts) < 2)
    assert scripts == [["not reached"]]


def test_fresh_work_goes_first_but_does_not_starve_the_rest():
    order = order_of([("a/old", False), *[(f"a/{number}", True) for number in range(20)]], 21)
    assert order.index("a/old") == 8


@pytest.mark.parametrize(
    ("hanging", "fine", "most_held"),
    [
        ([("a", "job")], ("b", "job"), 12),  # one namespace's webhook
        ([("a", "job"), ("a", "pod"), ("a", "ray")], ("b", "job"), 16),  # for each of its kinds
        ([("a", "job"), ("b", "job"), ("c", "job")], ("d", "job"), 18),
        ([(str(number), "ray") for number in range(40)], ("a", "job"), 24),  # one kind's, everywhere
    ],
)
def test_work_that_hangs_leaves_workers_for_the_others(hanging, fine, most_held):
    started = []

    async def reconcile(queue, key):
        started.append(key)
        if key != fine:
            asyncio.get_running_loop().call_soon(queue.add, fine)
            await asyncio.Event().wait()

    def prepare(queue):
        for namespace, kind in hanging:
            for number in range(40):
                queue.add((namespace, f"{kind}-{number}"))

    drive(reconcile, prepare, lambda: fine in started, workers=32, lane_of=lambda key: key[1][:3])
    assert len(started) - started.count(fine) == most_held


@given(st.lists(st.tuples(st.sampled_from("abc"), st.booleans(), st.integers(0, 3)), min_size=1, max_size=30))
def test_no_key_is_worked_on_twice_at_once_and_no_add_is_lost(script):
    script, working, owed, overlaps = list(script), set(), set(), []

    def add_next(queue):
        name, urgent, turns = script.pop()
        owed.add(name)
        queue.add(("ns", name), urgent)
        return turns

    async def reconcile(queue, key):
        overlaps.append(key in working)
        working.add(key)
        owed.discard(key[1])
        for _ in range(min(2, len(script))):
            for _ in range(add_next(queue) if script else 0):
                await asyncio.sleep(0)
        working.discard(key)

    drive(reconcile, add_next, lambda: not (script or owed or working))
    assert not any(overlaps)


def test_errors_and_timers_bring_a_key_back():
    answers = [RuntimeError("a bug"), Requeue(back_off=True), Requeue(after=0.01), None]

    async def reconcile(queue, key):
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    drive(reconcile, lambda queue: queue.add(("ns", "a")), lambda: not answers)
    assert answers == []


def test_back_off_grows_with_jitter_up_to_ten_seconds():
    assert backoff.delay(1) <= 0.1 < backoff.delay(3)
    late = {backoff.delay(failures) for failures in (10, 100, 10_000)}
    assert len(late) == 3
    assert all(5 < delay <= 10 for delay in late)
