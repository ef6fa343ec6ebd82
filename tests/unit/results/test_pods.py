"""Reading a pod's status as kubelets write it, and finding the primary container."""

import json

import pytest

from tests.harness.traces import COPIES, events
from watcher.api.errors import InvalidSpecError
from watcher.api.meta import KindRef
from watcher.config.loading import parse_config
from watcher.kinds.primary import check_primary_container
from watcher.kinds.profiles import profile_of
from watcher.results.pods.state import Life, read_pod

RUNNING = {"running": {}}
WAITING = {"waiting": {"reason": "CrashLoopBackOff"}}
DELETED_AT_NOON = {"deletionTimestamp": "2027-01-01T12:00:30Z", "deletionGracePeriodSeconds": 30}
CONFIRMED = {"deletionTimestamp": "2027-01-01T12:00:03Z", "deletionGracePeriodSeconds": 0}


def told(kind, holds="True"):
    return {"conditions": [{"type": kind, "status": holds}]}


def pod_of(pod_status, metadata):
    pod = {"metadata": metadata, "spec": {"containers": [{"name": "main"}]}, "status": pod_status}
    return read_pod(json.dumps(pod).encode())


def ended(code, reason="Error", at="12:00:01"):
    return {"terminated": {"exitCode": code, "reason": reason, "finishedAt": f"2027-01-01T{at}Z"}}


def status(state, last=None):
    return {"containerStatuses": [{"name": "main", "state": state, "lastState": last or {}}]}


@pytest.mark.parametrize(
    ("pod_status", "metadata", "expected"),
    [
        ({}, {}, (Life.WAITING, "", "")),
        (status(RUNNING), DELETED_AT_NOON, (Life.RUNNING, "", "")),
        (status(ended(0)), {}, (Life.ENDED, "", "")),
        (status(ended(137, "OOMKilled")), {}, (Life.ENDED, "exit code 137, OOMKilled", "")),
        (status(WAITING, ended(1)), {}, (Life.ENDED, "exit code 1", "")),
        (status(RUNNING, ended(1)), {}, (Life.RUNNING, "", "exit code 1")),
        (status(ended(143)), DELETED_AT_NOON, (Life.ENDED, "", "")),
        (status(ended(1, at="11:59:58")), DELETED_AT_NOON, (Life.ENDED, "exit code 1", "")),
        (status(ended(137, "ContainerStatusUnknown")), DELETED_AT_NOON, (Life.WAITING, "", "")),
        ({"phase": "Failed", "reason": "Evicted"}, {}, (Life.ENDED, "Evicted", "")),
        (status(ended(143)), CONFIRMED, (Life.ENDED, "", "")),
        (status(ended(137, "OOMKilled")), CONFIRMED, (Life.ENDED, "exit code 137, OOMKilled", "")),
        (status(ended(143, at="11:00:00")), CONFIRMED, (Life.ENDED, "exit code 143", "")),
        (status(ended(1)), CONFIRMED, (Life.ENDED, "exit code 1", "")),
        (status(ended(1)) | told("TerminationTarget"), CONFIRMED, (Life.ENDED, "", "")),
        (status(ended(1)) | told("DisruptionTarget"), {}, (Life.ENDED, "", "")),
        (status(ended(1)) | told("DisruptionTarget", "False"), {}, (Life.ENDED, "exit code 1", "")),
        (status(WAITING, ended(1)) | told("DisruptionTarget"), {}, (Life.ENDED, "exit code 1", "")),
        (status(ended(137)) | {"reason": "Evicted"}, {}, (Life.ENDED, "exit code 137, Evicted", "")),
        ({"phase": "Succeeded"}, {}, (Life.ENDED, "", "")),
    ],
)
def test_how_a_run_is_doing(pod_status, metadata, expected):
    container = pod_of(pod_status, metadata).container("main")
    assert (container.life, container.failure, container.previous_failure) == expected


@pytest.mark.parametrize(
    ("states", "was_stopping", "has_failed"),
    [
        ([(RUNNING, DELETED_AT_NOON), (ended(1), CONFIRMED)], False, False),
        ([(ended(1), DELETED_AT_NOON), (ended(1), CONFIRMED)], False, False),
        ([(ended(1), CONFIRMED)], True, False),
        ([(ended(143), {}), (ended(143), CONFIRMED)], False, True),
        ([(ended(1, at="11:59:58"), DELETED_AT_NOON), (ended(1, at="11:59:58"), CONFIRMED)], False, True),
    ],
)
def test_what_was_seen_before_decides_between_a_failure_and_a_stop(states, was_stopping, has_failed):
    pod = None
    for state, metadata in states:
        pod = pod_of(status(state), metadata).judged(pod, was_stopping)
    assert bool(pod.container("main").failure) == has_failed


def pods_in(trace):
    """Each state of each pod: by itself, and judged by the states before it."""
    judged = {}
    for _, found in events(trace):
        if found["kind"] == "Pod":
            pod = read_pod(json.dumps(found).encode())
            judged[pod.uid] = pod.judged(judged.get(pod.uid))
            yield pod, judged[pod.uid]


@pytest.mark.parametrize("name", ["job-kueue-preempt", "podgroup-kueue-suspend"])
def test_no_state_of_a_pod_that_kueue_stopped_is_a_failure(name):
    states = [pod for both in pods_in(COPIES / f"{name}.jsonl.gz") for pod in both]
    exits = [container.exit for pod in states for container in pod.containers if container.exit]
    assert exits and not any(each.failure for each in exits)


def test_under_every_recorded_operator_only_an_exit_before_the_deletion_is_a_failure(traces):
    stops = failures = 0
    for trace in traces.glob("*.jsonl.gz"):
        exited_first = set()
        for _, pod in pods_in(trace):
            for container in (each for each in pod.containers if each.exit and each.exit.code):
                run = (pod.uid, container.name, container.restarts)
                if not pod.terminating:
                    exited_first.add(run)
                if container.exit.code == 143 or run in exited_first:
                    assert bool(container.failure) == (run in exited_first), trace.name
                    stops, failures = stops + (not container.failure), failures + bool(container.failure)
    assert stops > 100 and failures > 100


def check(api_version, kind, spec, name):
    profile = profile_of(KindRef.of(api_version, kind), parse_config(b"{}"))
    return check_primary_container(name, {"spec": spec}, profile, "name")


def template(container):
    return {"template": {"spec": {"containers": [{"name": container}]}}}


def test_a_missing_container_is_refused_with_the_names_of_all_templates():
    spec = {"tfReplicaSpecs": {"Chief": template("tensorflow"), "Evaluator": template("judge")}}
    check("kubeflow.org/v1", "TFJob", spec, "judge")
    with pytest.raises(InvalidSpecError, match=r"did you mean tensorflow.*found: judge, tensorflow"):
        check("kubeflow.org/v1", "TFJob", spec, "tensorflo")


@pytest.mark.parametrize(
    ("api_version", "kind", "spec", "name"),
    [
        ("argoproj.io/v1alpha1", "Workflow", {"templates": [{"container": {"name": "train"}}]}, "main"),
        ("trainer.kubeflow.org/v1alpha1", "TrainJob", {}, "node"),
        ("ray.io/v1", "RayJob", {"rayClusterSpec": {"headGroupSpec": template("head")}}, "ray-job-submitter"),
        ("example.com/v1", "Widget", template("a"), "b"),
        ("batch/v1", "Job", {"template": {"spec": {"containers": [{"name": []}, 3]}}}, "main"),
    ],
)
def test_pods_that_the_template_does_not_show_are_not_judged(api_version, kind, spec, name):
    assert check(api_version, kind, spec, name) is None
