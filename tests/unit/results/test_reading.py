"""Reading one log across breaks: the cursor, and the state machine that says what to ask for next."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.results.logs import objective_of, progress_of, recorder_of, restarted
from watcher.api.results import Position
from watcher.api.times import precise_stamp
from watcher.results.logs.cursor import Cursor, LogAnswer
from watcher.results.logs.machine import Event, ReadingMachine, Stage, State

START = 1_800_000_000


def served(lines):
    """What a kubelet answers."""
    return "".join(f"{precise_stamp(time)} {text}\n" for time, text in lines).encode()


def texts(answer, log):
    return [piece.text for piece in answer.feed(log)]


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0, 0.001, 0.6, 3, -0.002, -5, -3600]), st.booleans()), max_size=40
    ),
    st.lists(st.tuples(st.floats(0, 1), st.integers(1, 12)), max_size=6),
)
def test_breaks_restarts_and_a_clock_that_is_set_back_neither_repeat_nor_skip_a_value(shapes, breaks):
    lines, clock, count = [], START + 0.999, 0
    for pause, is_bar in shapes:
        clock += pause
        printed = range(count, count + (3 if is_bar else 1))
        lines.append((clock, "\r".join(f"loss={value}" for value in printed)))
        count += len(printed)
    recorder = recorder_of(objective_of("loss"))
    for share, tail_lines in [*breaks, (1, 3)]:
        recorder = restarted(recorder)
        cursor = recorder.open("a")
        for is_tail in [True, False] if cursor.pieces else [False]:
            answer, log = LogAnswer(cursor, is_tail), served(lines[-tail_lines:] if is_tail else lines)
            recorder.record("a", answer.feed(log[: int(len(log) * share)]))
            if answer.has_caught_up:
                break
    history = progress_of(recorder).history.get("loss", ())
    assert [(point.step, point.value) for point in history] == [(value + 1, value) for value in range(count)]
    assert answer.has_caught_up and not answer.starts_too_late


def test_a_position_that_rotation_removed_is_noticed():
    answer = LogAnswer(Cursor(Position(START, 2)))
    assert texts(answer, served([(START + 5, "later")])) == [b"later"]
    assert answer.starts_too_late


def test_so_it_is_when_the_clock_was_set_back_too():
    answer = LogAnswer(Cursor(Position(START, 2)))
    assert texts(answer, served([(START - 5, "later")])) == []
    assert answer.has_only_earlier_lines and not answer.has_caught_up


@pytest.mark.parametrize("first", [START, START + 1])
def test_a_tail_that_may_start_after_the_position_gives_nothing(first):
    cursor = Cursor(Position(START, 1))
    answer = LogAnswer(cursor, is_tail=True)
    assert texts(answer, served([(first, "one"), (START + 2, "two")])) == []
    assert answer.starts_too_late and cursor.position == Position(START, 1)


def test_a_node_in_another_time_zone():
    cursor = Cursor(Position())
    log = b"2027-01-15T16:00:00.123456789+08:00 one\n"
    assert texts(LogAnswer(cursor), log) == [b"one"]
    assert texts(LogAnswer(cursor), log + b"2027-01-15T08:00:01Z two\n") == [b"two"]


def test_what_has_no_timestamp_is_not_the_containers():
    cursor = Cursor(Position())
    assert texts(LogAnswer(cursor), b"unable to retrieve container logs loss=1\rloss=2\n") == []
    assert cursor.position == Position()


def played(script):
    """Words in capitals move the stage, and the others are events. Returns the machine and its states."""
    machine, states = ReadingMachine(), []
    for word in script.split():
        if word.isupper():
            machine.stage = Stage[word]
        else:
            machine.step(Event[word.upper()])
            states += [] if word == "opened" else [machine.state.name.lower()]
    return machine, " ".join(states)


FOLLOWED = "resumed opened ended"


@pytest.mark.parametrize(
    ("script", "states", "has_read_all"),
    [
        pytest.param("ENDED resumed opened ended", "draining done", True, id="a short job takes one request"),
        pytest.param(
            f"{FOLLOWED} {FOLLOWED} ENDED resumed opened ended",
            "following paused following paused draining done",
            True,
            id="the end of a stream is not the end of the log",
        ),
        pytest.param(f"{FOLLOWED} GONE resumed", "following paused done", True, id="a deleted pod"),
        pytest.param("resumed opened GONE silent", "following done", False, id="deleted in mid-stream"),
        pytest.param(
            f"{FOLLOWED} ENDED resumed no_log",
            "following paused draining done",
            True,
            id="the node forgot it",
        ),
        pytest.param(
            f"{FOLLOWED} ENDED resumed opened empty",
            "following paused draining done",
            True,
            id="it was emptied",
        ),
        pytest.param("ENDED resumed opened empty", "draining done", False, id="emptied while we were down"),
        pytest.param(
            "ENDED resumed failed resumed pod_found opened ended",
            "draining paused checking_pod draining done",
            True,
            id="after an error the name may be another pod's",
        ),
        pytest.param(
            "resumed opened failed resumed pod_gone ENDED resumed pod_gone",
            "following paused checking_pod paused checking_pod done",
            False,
            id="a namesake is never read",
        ),
        pytest.param("resumed opened silent resumed", "following paused following", False, id="a quiet log"),
        pytest.param("ENDED resumed silent resumed", "draining paused checking_pod", False, id="a dead node"),
        pytest.param(
            "resumed opened OUTSTAYED silent resumed opened ended",
            "following paused draining done",
            True,
            id="a container that outlives its job",
        ),
        pytest.param(
            "ENDED resumed opened not_in_tail opened ended", "draining draining done", True, id="a short tail"
        ),
    ],
)
def test_the_way_through_the_states(script, states, has_read_all):
    machine, seen = played(script)
    assert (seen, machine.has_read_all) == (states, has_read_all)


def test_the_whole_log_is_asked_for_until_the_node_has_answered():
    assert played("resumed opened not_in_tail failed resumed pod_found")[0].needs_whole_log
    assert not played("resumed opened not_in_tail opened ended")[0].needs_whole_log


@pytest.mark.parametrize("event", [event for event in Event if event is not Event.OPENED])
@pytest.mark.parametrize("state", [state for state in State if state is not State.DONE])
def test_no_request_is_made_for_a_pod_that_is_gone(state, event):
    machine = ReadingMachine(Stage.GONE, state)
    machine.step(event)
    assert machine.state is State.DONE
