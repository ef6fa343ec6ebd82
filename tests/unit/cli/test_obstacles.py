"""States that the local node cannot produce, in a kubelet's and Kueue's words."""

import pytest

from tests.harness.kueue import QUEUE
from tests.harness.world import NOW, Case
from watcher.api.times import stamp
from watcher.cli.status.chain import Chain
from watcher.cli.status.obstacles import obstacle_of


def metadata(age=60, **more):
    return {"name": "x", "namespace": "ns", "uid": "u", "creationTimestamp": stamp(NOW - age), **more}


def job(**more):
    return {"apiVersion": "a.b/v1", "kind": "Widget", "metadata": metadata(), **more}


def pod(state, phase="Pending", key="containerStatuses", **more):
    status = {"phase": phase, key: [{"name": "c", "image": "nope:1", "state": state, **more}]}
    return {"metadata": metadata(), "spec": {"nodeName": "n"}, "status": status}


def waiting(reason, **more):
    return pod({"waiting": {"reason": reason, "message": "why"}}, **more)


def event(reason):
    return {"u": {"reason": reason, "message": "said so"}}


OUT_OF_MEMORY = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
RUNNING = pod({"running": {}}, "Running")


@pytest.mark.parametrize(
    ("pods", "events", "reason", "says"),
    [
        ([RUNNING, waiting("ImagePullBackOff")], {}, "ImagePull", "nope:1: why"),
        ([waiting("ErrImagePull", key="initContainerStatuses")], {}, "ImagePull", "imagePullSecret"),
        ([waiting("CrashLoopBackOff", lastState=OUT_OF_MEMORY)], {}, "CrashLoop", "memory limit"),
        ([pod({"terminated": {"exitCode": 2}}, "Failed")], {}, "CrashLoop", "kubectl logs x -n ns -c c"),
        ([waiting("CreateContainerConfigError")], {}, "ContainerNotStarted", "why"),
        ([waiting("ContainerCreating")], event("FailedMount"), "ContainerNotStarted", "said so"),
        ([{"metadata": metadata(), "spec": {"schedulerName": "volcano"}}], {}, "Unschedulable", "volcano"),
        ([{"metadata": metadata(), "spec": {"schedulingGates": [{"name": "g"}]}}], {}, "Queued", "gate g"),
        ([], event("FailedCreate"), "PodsNotCreated", "said so"),
        ([], {}, "NoOperator", "a.b/v1"),
    ],
)
def test_the_obstacle_behind_a_running_trial(pods, events, reason, says):
    found = obstacle_of(Case().running().trial, Chain(job(), pods, None, events), NOW)
    assert found.reason == reason and says in found.message + found.remedy


@pytest.mark.parametrize(
    "chain",
    [
        Chain(job(), [RUNNING, pod(OUT_OF_MEMORY, "Failed")]),
        Chain(job(), [waiting("ContainerCreating")], None, event("FailedScheduling")),
        Chain(job(), [{"metadata": metadata(age=1), "spec": {}}]),
        Chain(job(metadata=metadata(age=1)), []),
        Chain(job(status={"phase": "Starting"}), []),
    ],
)
def test_what_is_past_or_only_starting_is_no_obstacle(chain):
    assert obstacle_of(Case().running().trial, chain, NOW) is None


def test_a_queued_job_quotes_its_workload():
    case = Case()
    case.settle(case.facts(case.job(spec={"suspend": True})))
    workload = {
        "status": {"conditions": [{"type": "QuotaReserved", "status": "False", "message": "2 more GPUs"}]}
    }
    queued = job(metadata=metadata(labels=QUEUE))

    assert (
        "gpus. Kueue says: 2 more GPUs" in obstacle_of(case.trial, Chain(queued, [], workload), NOW).message
    )
    assert "no Workload" in obstacle_of(case.trial, Chain(queued, []), NOW).message
    assert obstacle_of(case.trial, Chain(job(), []), NOW).reason == "JobSuspended"
