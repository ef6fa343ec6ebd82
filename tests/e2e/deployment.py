"""The installed controller, seen as an administrator sees it."""

import json

from tests.harness.waiting import eventually

NAME = "trial-watcher"


class Deployment:
    def __init__(self, admin, namespace=NAME):
        self._admin = admin
        self.namespace = namespace
        self.pods = admin.collection("v1", "pods", namespace)
        self._leases = admin.collection("coordination.k8s.io/v1", "leases", namespace)

    def kubectl(self, *arguments, **options):
        return self._admin.kubectl(f"--namespace={self.namespace}", *arguments, **options)

    def wait_ready(self):
        self.kubectl("rollout", "status", f"deployment/{NAME}", "--timeout=120s")
        eventually(lambda: len(self.replicas()) == 2 and self.leader() in self.replicas())

    def replicas(self):
        return self.pods.names(f"app.kubernetes.io/name={NAME}")

    def leader(self):
        """The name of the pod that holds the Lease, or an empty string."""
        lease = self._leases.get(NAME)
        return lease["spec"]["holderIdentity"].partition("_")[0] if lease else ""

    def restarts(self):
        statuses = [self.pods.get(name)["status"]["containerStatuses"][0] for name in self.replicas()]
        return sum(status["restartCount"] for status in statuses)

    def logged(self, pod, event=None):
        records = [json.loads(line) for line in self.kubectl("logs", pod).stdout.splitlines()]
        return [record for record in records if event in (None, record["event"])]

    def reconfigure(self, text):
        """Edits the ConfigMap, and waits until the kubelet has shown it to every replica."""
        reloads = {pod: len(self.logged(pod, "config reloaded")) for pod in self.replicas()}
        self._admin.collection("v1", "configmaps", self.namespace).patch(
            NAME, {"data": {"watcher.yaml": text}}
        )
        eventually(lambda: all(len(self.logged(pod, "config reloaded")) > reloads[pod] for pod in reloads))
