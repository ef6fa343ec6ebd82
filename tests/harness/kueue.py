"""A second field manager that acts as Kueue does in the traces, on Kueue's real Workload CRD."""

import time

from tests.harness.objects import pod_spec
from watcher.api.times import stamp

QUEUE = {"kueue.x-k8s.io/queue-name": "gpus"}
GROUP_NAME = "kueue.x-k8s.io/pod-group-name"
MANAGED = "kueue.x-k8s.io/managed"  # a label and a finalizer


def now_holds(kind, reason, message="", status="True"):
    entry = {"type": kind, "status": status, "reason": reason, "message": message}
    return entry | {"lastTransitionTime": stamp(time.time())}


class Kueue:
    def __init__(self, space):
        self.space = space
        self.workloads = space.of("kueue.x-k8s.io/v1beta2", "workloads")

    def add_workload(self, name, owners, job_uid=None):
        """A job controls its Workload, which has its uid in a label. A group's has neither."""
        is_group = GROUP_NAME in owners[0]["metadata"].get("labels", {})
        references = [
            {key: owner[key] for key in ("apiVersion", "kind")}
            | {key: owner["metadata"][key] for key in ("name", "uid")}
            | ({} if is_group else {"controller": True})
            for owner in owners
        ]
        labels = {} if is_group else {"kueue.x-k8s.io/job-uid": job_uid or owners[0]["metadata"]["uid"]}
        return self.workloads.create(
            {
                "apiVersion": "kueue.x-k8s.io/v1beta2",
                "kind": "Workload",
                "metadata": {"name": name, "labels": labels, "ownerReferences": references},
                "spec": {"queueName": "gpus", "podSets": [{"count": 1, "template": {"spec": pod_spec()}}]},
            }
        )

    def is_active(self, name):
        return self.workloads.get(name)["spec"]["active"]

    def set_conditions(self, name, *conditions):
        self.workloads.set_status(name, {"conditions": conditions}, manager="kueue")

    def admit(self, jobs, name):
        jobs.patch(name, {"spec": {"suspend": False, "nodeSelector": {"flavor": "a"}}}, manager="kueue")

    def evict(self, jobs, name):
        jobs.patch(name, {"spec": {"suspend": True, "nodeSelector": None}}, manager="kueue")

    def take_pods(self, names):
        """Hold them with a finalizer, and make the group's Workload."""
        taken = {"metadata": {"finalizers": [MANAGED], "labels": {MANAGED: "true"}}}
        pods = [self.space.pods.patch(name, taken, manager="kueue") for name in names]
        group = pods[0]["metadata"]["labels"][GROUP_NAME]
        self.add_workload(group, pods)
        return group

    def admit_pod(self, name):
        self.space.pods.patch(name, {"spec": {"schedulingGates": None}}, manager="kueue")

    def evict_pod(self, name, reason="WorkloadEvictedDueToPreempted"):
        mark = now_holds("TerminationTarget", reason, "Preempted to accommodate a workload")
        path = f"{self.space.pods.path}/{name}/status"
        self.space.admin.request(
            "PATCH", path, {"status": {"conditions": [mark]}}, "application/strategic-merge-patch+json"
        )
        self.space.pods.delete(name)

    def release_pods(self):
        for pod in self.space.pods.list():
            if MANAGED in pod["metadata"].get("finalizers", []):
                self.space.pods.patch(pod["metadata"]["name"], {"metadata": {"finalizers": None}})
