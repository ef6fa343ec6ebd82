"""The profiles' labels and container names, on the pods that real operators made."""

import json

from tests.harness.traces import events
from tests.harness.world import Case
from watcher.api.trial import JobRef
from watcher.results.pods.state import read_pod
from watcher.results.pods.target import target_of


def recorded(traces, name):
    """The Target of a recorded Trial, and the last state of each of its pods."""
    objects = [found for _, found in events(traces / f"{name}.jsonl.gz")]
    template = next(found for found in objects if found["kind"] == "Trial")["spec"]["runSpec"]
    case = Case(template)
    target = target_of(case.trial, JobRef(template["apiVersion"], template["kind"], "t", "uid"), case.profile)
    pods = {found["metadata"]["uid"]: found for found in objects if found["kind"] == "Pod"}
    return target, [read_pod(json.dumps(found).encode()) for found in pods.values()]


def role(pod):
    return pod.labels["jobset.sigs.k8s.io/replicatedjob-name"]


def test_a_jobsets_leader_comes_before_its_worker_in_each_restart(traces):
    target, pods = recorded(traces, "jobset-restart-by-worker")
    assert sorted((target.restart(pod), target.position(pod), role(pod)) for pod in pods) == [
        (0, (0, 0), "leader"),
        (0, (1, 0), "worker"),
        (1, (0, 0), "leader"),
        (1, (1, 0), "worker"),
    ]


def test_a_train_jobs_initializer_has_no_log_that_counts(traces):
    target, pods = recorded(traces, "trainjob-initializer")
    assert {role(pod): bool(target.logged_run(pod)) for pod in pods} == {
        "dataset-initializer": False,
        "node": True,
    }
