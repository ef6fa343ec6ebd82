"""What an installation of Katib leaves in a cluster, and the file collectors' specs."""

import subprocess
import sys

from tests.harness.service import ROOT

SIDECAR = "metrics-logger-and-collector"
LOSS = {"type": "minimize", "objectiveMetricName": "loss"}
WEBHOOKS = "katib.kubeflow.org"
WEBHOOK_PLURALS = ("validatingwebhookconfigurations", "mutatingwebhookconfigurations")
CONFIG = """
apiVersion: config.kubeflow.org/v1beta1
kind: KatibConfig
init:
  controller:
    trialResources: [Job.v1.batch, MPIJob.v1.kubeflow.org, MPIJob.v2beta1.kubeflow.org]
"""

# Writes scalars as PyTorch does. `folder` and `values`, a list of tags with numbers, are set before it.
WRITE_EVENTS = """
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.event_file_writer import EventFileWriter
writer = EventFileWriter(folder)
for step, (tag, value) in enumerate(values):
    writer.add_event(Event(wall_time=step, summary={'value': [{'tag': tag, 'simple_value': value}]}))
writer.close()
"""


def collector(kind, path="", **more):
    return {"collector": {"kind": kind}, "source": {"fileSystemPath": {"path": str(path), **more}}}


def observed(trial):
    return {
        each["name"]: (each["min"], each["max"], each["latest"])
        for each in trial["status"]["observation"]["metrics"]
    }


def migrate(*arguments, stdin=None):
    command = [sys.executable, "-m", "watcher", "migrate", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, input=stdin, text=True, capture_output=True)


class Installation:
    """Katib's objects without its program: the local cluster makes no pods for a Deployment."""

    def __init__(self, admin, namespace):
        self.namespace = namespace
        self.deployments = admin.collection("apps/v1", "deployments", namespace)
        self._config_maps = admin.collection("v1", "configmaps", namespace)
        self._webhooks = [
            admin.collection("admissionregistration.k8s.io/v1", each) for each in WEBHOOK_PLURALS
        ]

    def add_controller(self):
        labels = {"katib.kubeflow.org/component": "controller"}
        pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "katib", "image": "katib"}]}}
        spec = {"selector": {"matchLabels": labels}, "template": pod}
        self.deployments.create({"metadata": {"name": "katib-controller"}, "spec": spec})
        self._config_maps.create(
            {"metadata": {"name": "katib-config"}, "data": {"katib-config.yaml": CONFIG}}
        )

    def add_webhooks(self):
        """With no rules, so that they are never called."""
        webhook = {
            "name": "validator.experiment.katib.kubeflow.org",
            "clientConfig": {"service": {"namespace": self.namespace, "name": "katib-controller"}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        for configurations in self._webhooks:
            configurations.create({"metadata": {"name": WEBHOOKS}, "webhooks": [webhook]})

    def remove(self):
        self.deployments.delete()
        for configurations in self._webhooks:
            if configurations.get(WEBHOOKS):
                configurations.delete(WEBHOOKS)
