"""Reading a pod's status as kubelets write it, and finding the primary container."""

import json

import pytest

from watcher.api.errors import InvalidSpecError
from watcher.api.meta import KindRef
from watcher.config.loading import parse_config
from watcher.kinds.primary import check_primary_container
from watcher.kinds.profiles import profile_of
from watcher.results.pods.state import Life, read_pod

RUNNING = {"running": {}}
WAITING = {"waiting": {"reason": "CrashLoopBackOff"}}
DELETED_AT_NOON = {"deletionTimestamp": "2027-01-01T12:00:30Z", "deletionGracePeriodSeconds": 30}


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
        ({"phase": "Succeeded"}, {}, (Life.ENDED, "", "")),
    ],
)
def test_how_a_run_is_doing(pod_status, metadata, expected):
    pod = {"metadata": metadata, "spec": {"containers": [{"name": "main"}]}, "status": pod_status}
    container = read_pod(json.dumps(pod).encode()).container("main")
    assert (container.life, container.failure, container.previous_failure) == expected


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
