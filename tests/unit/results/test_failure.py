"""Which container is blamed for a job's failure, and what is kept of its log."""

import pytest

from tests.harness.traces import COPIES
from tests.unit.results.test_pods import pods_in
from watcher.results.pods.failure import is_likelier, suspects_in, tail_of
from watcher.results.pods.state import Container, Exit, Pod
from watcher.results.pods.target import Target

TARGET = Target("ns", None, preferred_labels=({"role": "master"},))


def pod(name, started, finished, reason="Error", stopped_by="", **container):
    main = Container("main", False, exit=Exit(1, reason, started, finished, stopped_by), **container)
    return Pod(("ns", name), name, 1, {"role": name}, None, (main,), signs=None)


def blamed(pods):
    likeliest = None
    for suspect in (suspect for each in pods for suspect in suspects_in(each, TARGET)):
        if likeliest is None or is_likelier(suspect, likeliest):
            likeliest = suspect
    return likeliest


@pytest.mark.parametrize(
    ("cause", "other"),
    [
        pytest.param(pod("retry", 30, 40), pod("first", 10, 20), id="the last try"),
        pytest.param(pod("worker", 10, 20), pod("master", 10, 25), id="the first of replicas"),
        pytest.param(pod("worker", 10, 20, "OOMKilled"), pod("master", 10, 20), id="out of memory"),
        pytest.param(pod("master", 10, 20), pod("worker", 10, 20), id="the primary pod"),
        pytest.param(pod("worker", 10, 25), pod("master", 10, 20, stopped_by="PodDeleted"), id="not a stop"),
        pytest.param(pod("worker", 10, 25), pod("master", 10, 20, is_sidecar=True), id="not a sidecar"),
    ],
)
def test_the_cause_is_the_same_in_whichever_order_pods_are_seen(cause, other):
    assert blamed([cause, other]).pod == blamed([other, cause]).pod == cause


@pytest.mark.parametrize("name", ["trainjob-failure", "pytorchjob-onfailure"])
def test_under_a_real_operator_the_scripts_own_exit_is_blamed(name):
    suspect = blamed(judged for _, judged in pods_in(COPIES / f"{name}.jsonl.gz"))
    assert suspect.exit.failure == "exit code 3"


@pytest.mark.parametrize(
    ("log", "lines", "expected"),
    [
        (b"one\ntwo\r\n\x1b[31mthree\x1b[0m\n", 2, "two\nthree"),
        (b"\r 10%\r 90%\nKeyError: 1", 20, " 90%\nKeyError: 1"),
        (b"secret\n", 0, ""),
        ("é".encode() * 5000 + b"!\n", 20, "é" * 1023 + "!"),
        (b"a\0b\x07c\n", 20, "ab c"),
    ],
)
def test_the_tail_is_plain_text_of_at_most_two_kibibytes(log, lines, expected):
    assert tail_of(log, lines) == expected
