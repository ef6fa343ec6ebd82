"""Training scripts that a test steers, and ways to read what a Trial made of their output."""

import pytest

from tests.harness.objects import pod_spec
from tests.harness.waiting import eventually

LOSS = {"type": "minimize", "objectiveMetricName": "loss"}
PRELUDE = """
import os, sys, time
os.chdir({folder!r})
def say(text): print(text, flush=True)
def mark(name): open(name, "w").close()
def wait(name):
    while not os.path.exists(name): time.sleep(0.05)
def is_first():
    first = not os.path.exists("ran")
    mark("ran")
    return first
"""


@pytest.fixture
def script(tmp_path):
    """A training script that the test steers through files."""
    return lambda *lines: PRELUDE.format(folder=str(tmp_path)) + "\n".join(lines)


@pytest.fixture
def go(tmp_path):
    return lambda name: (tmp_path / name).touch()


def metric(found, name="loss"):
    metrics = found.get("status", {}).get("observation", {}).get("metrics", [])
    return next(((one["min"], one["max"], one["latest"]) for one in metrics if one["name"] == name), None)


def history(found):
    return [point[1] for point in found["status"]["internal"]["progress"]["history"]["loss"]]


def wait_for_latest(space, value):
    eventually(lambda: (metric(space.trials.get("t")) or ())[2:] == (value,), what=f"for loss={value}")


def logs_read(proxy):
    return {seen.path.split("/")[-2] for seen in proxy.requests if seen.resource == "pods/log"}


def owned_by(owner):
    metadata = owner["metadata"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
    return {"ownerReferences": [{**reference, "name": metadata["name"], "uid": metadata["uid"]}]}


def add_pod(space, name, text, **metadata):
    space.pods.create({"metadata": {"name": name, **metadata}, "spec": pod_spec(text)})


def wait_for_phase(space, name, phase="Succeeded"):
    eventually(lambda: space.pods.get(name)["status"]["phase"] == phase)
