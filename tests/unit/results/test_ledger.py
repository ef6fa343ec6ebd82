"""Resuming a log, thinning a history, and combining runs."""

import statistics

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from watcher.results.cursor import Cursor
from watcher.results.ledger import Ledger

from tests.unit.results.logs import objective_of
from watcher.api.results import Metric, OpenLog, Point, Position, Progress, Summary
from watcher.api.times import precise_stamp, seconds_of
from watcher.results.curve import Curve
from watcher.results.parsing.formats import format_of
from watcher.results.parsing.lines import Piece, Splitter

LOSS = objective_of("loss")
START = 1_800_000_000


def ledger_of(saved=None):
    return Ledger(LOSS, format_of(LOSS, None, "spec"), saved)


def restarted(ledger):
    return ledger_of(msgspec.json.decode(msgspec.json.encode(ledger.progress()), type=Progress))


def say(ledger, run, *timed_values):
    ledger.open(run)
    ledger.record(run, [Piece(f"loss={value}".encode(), time=time) for time, value in timed_values])


def history(ledger):
    return [(point.step, point.value) for point in ledger.progress().history.get("loss", ())]


def served(lines, cursor):
    """What a kubelet answers."""
    since = seconds_of(cursor.since, default=0)
    return "".join(f"{precise_stamp(time)} {text}\n" for time, text in lines if time >= since).encode()


def texts(cursor, log):
    return [piece.text for piece in cursor.unread(Splitter().feed(log))]


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0, 0.001, 0.6, 3]), st.sampled_from([0, 0, 0.002]), st.booleans())
    ),
    st.lists(st.floats(0, 1), max_size=6),
)
def test_breaks_and_restarts_neither_repeat_nor_skip_a_value(shapes, breaks):
    lines, clock, count = [], START + 0.999, 0
    for pause, lateness, is_bar in shapes[:40]:
        clock += pause
        printed = range(count, count + (3 if is_bar else 1))
        lines.append((clock - lateness, "\r".join(f"loss={value}" for value in printed)))
        count += len(printed)
    ledger = ledger_of()
    for share in [*breaks, 1]:
        ledger = restarted(ledger)
        cursor = ledger.open("a")
        log = served(lines, cursor)
        ledger.record("a", cursor.unread(Splitter().feed(log[: int(len(log) * share)])))
    assert history(ledger) == [(value + 1, value) for value in range(count)]
    assert cursor.has_caught_up and not cursor.lost_place


def test_a_position_that_rotation_removed_is_noticed():
    cursor = Cursor(Position(START, 2))
    assert texts(cursor, served([(START + 5, "later")], cursor)) == [b"later"]
    assert cursor.lost_place


def test_a_node_in_another_time_zone():
    cursor = Cursor(Position())
    log = b"2027-01-15T16:00:00.123456789+08:00 one\n"
    assert texts(cursor, log) == [b"one"]
    assert cursor.since == "2027-01-15T07:59:59Z"
    cursor.rewind()
    assert texts(cursor, log + b"2027-01-15T08:00:01Z two\n") == [b"two"]


def test_what_has_no_timestamp_is_not_the_containers():
    cursor = Cursor(Position())
    assert texts(cursor, b"end of an earlier line loss=1\rloss=2\nunable to retrieve container logs\n") == []
    assert cursor.position == Position()


def curve_of(steps, capacity=128):
    curve = Curve(capacity)
    for step in range(1, steps + 1):
        curve.add(step * 7919 % 1000)
    return curve


@pytest.mark.parametrize(("steps", "exact"), [(128, 128), (129, 64), (2000, 32), (100_000, 16)])
def test_a_history_is_bounded_and_keeps_early_steps_and_true_summaries(steps, exact):
    points = curve_of(steps).points
    printed = [step * 7919 % 1000 for step in range(1, steps + 1)]
    assert len(points) <= 128
    assert [point.step for point in points[:exact]] == list(range(1, exact + 1))
    for point in (points[exact // 2], points[-2], points[-1]):
        so_far = printed[: point.step]
        assert (point.value, point.min, point.max) == (so_far[-1], min(so_far), max(so_far))
        assert point.mean == pytest.approx(statistics.mean(so_far))
    assert points[-1].step == steps


@given(st.integers(1, 600), st.integers(0, 600))
def test_a_restart_does_not_change_which_steps_are_kept(before, after):
    curve = Curve(32, curve_of(before, 32).points)
    for step in range(before + 1, before + after + 1):
        curve.add(step * 7919 % 1000)
        assert len(curve.points) <= 32
    assert curve.points == curve_of(before + after, 32).points


def test_replicas_pool_their_values_but_not_their_steps():
    ledger = ledger_of()
    say(ledger, "a", (1, 5), (3, 4))
    say(ledger, "b", (2, 9))
    ledger.close("a")
    ledger = restarted(ledger)
    say(ledger, "b", (4, 6))
    assert ledger.observation().metrics == (Metric("loss", "4", "9", "6"),)
    assert history(ledger) == [(1, 5), (2, 4)]


def test_a_resumed_run_carries_on_and_a_failed_one_leaves_no_trace():
    ledger = ledger_of()
    say(ledger, "suspended", (1, 5), (2, 4))
    ledger.close("suspended")
    before = ledger.observation(), history(ledger)
    say(ledger, "fails", *((3 + step, 0.001) for step in range(50)))
    assert history(ledger)[2] == (3, 0.001)
    ledger = restarted(ledger)
    ledger.discard("fails")
    assert (ledger.observation(), history(ledger)) == before
    say(ledger, "retry", (99, 3))
    assert ledger.progress().history["loss"][-1] == Point(3, 3, 3, 5, 4)


def test_a_published_progress_is_not_changed_by_later_values():
    ledger = ledger_of()
    say(ledger, "a", (1, 5))
    published = ledger.progress()
    encoded = msgspec.json.encode(published)
    say(ledger, "a", (2, 1))
    assert msgspec.json.encode(published) == encoded


@pytest.mark.parametrize(
    "saved",
    [
        Progress(settled={"loss": Summary("x", "1", "1", 0, 0)}),
        Progress(history={"loss": (Point(-1, 1, 1, 1, 1),)}),
        Progress(open_logs=(OpenLog("a", Position(1e30, 1)),)),
    ],
)
def test_a_spoilt_status_means_reading_again(saved):
    assert ledger_of(saved).progress() == Progress()
