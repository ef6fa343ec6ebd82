"""The local node's logs and environment."""

import asyncio
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from watcher.local.node import logs
from watcher.local.node.environment import declared_variables, expand
from watcher.local.node.logs import ContainerLog, LogOptions


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$(A)-$(A)", "1-1"),
        ("$(UNKNOWN)", "$(UNKNOWN)"),
        ("$$(A)", "$(A)"),
        ("$$$(A)", "$1"),
        ("$$ $A ${A} $", "$ $A ${A} $"),
        ("$(A", "$(A"),
        ("$()", "$()"),
        ("$(REFERENCE)", "$(A)"),
        ("$(echo $(A))", "$(echo $(A))"),
    ],
)
def test_expansion(text, expected):
    assert expand(text, {"A": "1", "REFERENCE": "$(A)"}) == expected


def test_a_variable_sees_fields_and_only_the_variables_before_it():
    def field(path):
        return {"valueFrom": {"fieldRef": {"fieldPath": path}}}

    pod = {"metadata": {"annotations": {"example.com/index": "3"}}}
    env = [
        {"name": "INDEX", **field("metadata.annotations['example.com/index']")},
        {"name": "BOTH", "value": "$(INDEX) $(IP)"},
        {"name": "IP", **field("status.podIP")},
        {"name": "ABSENT", **field("metadata.labels['absent']")},
    ]
    expected = {"INDEX": "3", "BOTH": "3 $(IP)", "IP": "127.0.0.1", "ABSENT": ""}
    assert declared_variables(pod, {"env": env}) == expected


def read_back(writes, **options):
    async def read(log):
        return b"".join([chunk async for chunk in log.read(LogOptions(**options))])

    with tempfile.TemporaryDirectory() as folder:
        log = ContainerLog(Path(folder) / "log")
        unfinished = b""
        for data in writes:
            unfinished = log.append(unfinished + data)
        log.append(unfinished, last=True)
        log.close()
        return asyncio.run(read(log))


LONG = [b"x" * (logs.MAX_RECORD_BYTES + extra) for extra in (-1, 0, 1, 300_000)]


@given(
    st.lists(st.binary() | st.sampled_from([b"\n", *LONG]), max_size=8), st.none() | st.integers(1, 40_000)
)
def test_any_output_comes_back_as_written(writes, limit):
    assert read_back(writes, limit_bytes=limit) == b"".join(writes)[:limit]


@pytest.mark.parametrize("count", [0, 1, 2, 253, 254, 255, 599, 600, 601])
def test_the_tail_can_span_blocks(count):
    lines = [b"%0999d\n" % number for number in range(600)]
    assert read_back(lines, tail_lines=count) == b"".join(lines[max(600 - count, 0) :])


def test_since_includes_the_lines_of_that_instant(monkeypatch):
    clock = iter([10**9 - 1, 10**9, 5])
    monkeypatch.setattr(logs.time, "time_ns", lambda: next(clock))
    assert read_back([b"a\nb\nc\n"], since_ns=10**9, timestamps=True) == (
        b"1970-01-01T00:00:01.000000000Z b\n1970-01-01T00:00:01.000000000Z c\n"
    )
