"""A second field manager that acts as Kueue does, on Kueue's real Workload CRD."""

from tests.harness.objects import pod_spec
from tests.harness.operators import TIME

QUEUE = {"kueue.x-k8s.io/queue-name": "gpus"}
GROUP_NAME = "kueue.x-k8s.io/pod-group-name"
FINALIZER = "kueue.x-k8s.io/managed"


class Kueue:
    def __init__(self, space):
        self.space = space
        self.workloads = space.of("kueue.x-k8s.io/v1beta2", "workloads")

    def add_workload(self, name, owners, job_uid=None):
        references = [
            {key: owner[key] for key in ("apiVersion", "kind")}
            | {key: owner["metadata"][key] for key in ("name", "uid")}
            for owner in owners
        ]
        labels = {"kueue.x-k8s.io/job-uid": job_uid or owners[0]["metadata"]["uid"]}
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

    def admit(self, jobs, name):
        jobs.patch(name, {"spec": {"suspend": False, "nodeSelector": {"flavor": "a"}}}, manager="kueue")

    def evict(self, jobs, name):
        jobs.patch(name, {"spec": {"suspend": True, "nodeSelector": None}}, manager="kueue")

    def take_pods(self, names):
        """Hold them with a finalizer, and make the group's Workload."""
        pods = [
            self.space.pods.patch(name, {"metadata": {"finalizers": [FINALIZER]}}, manager="kueue")
            for name in names
        ]
        group = pods[0]["metadata"]["labels"][GROUP_NAME]
        self.add_workload(group, pods)
        return group

    def admit_pod(self, name):
        self.space.pods.patch(name, {"spec": {"schedulingGates": None}}, manager="kueue")

    def evict_pod(self, name):
        mark = {"type": "TerminationTarget", "status": "True", "lastTransitionTime": TIME}
        self.space.pods.set_status(name, {"conditions": [mark]}, manager="kueue")
        self.space.pods.delete(name)

    def release_pods(self):
        for pod in self.space.pods.list():
            if FINALIZER in pod["metadata"].get("finalizers", []):
                self.space.pods.patch(pod["metadata"]["name"], {"metadata": {"finalizers": None}})
