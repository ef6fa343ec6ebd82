"""Manifests for tests, and ways to read a Trial's state."""

from tests.harness.admin import Collection
from tests.harness.waiting import eventually

TRIAL_UID = "trial-watcher/trial-uid"
FINAL = ("Succeeded", "Failed", "MetricsUnavailable", "EarlyStopped", "Killed")


def pod_spec(script="pass", **more):
    container = {"name": "main", "image": "python:3.12-slim", "command": ["python3", "-S", "-c", script]}
    return {"restartPolicy": "Never", "containers": [container], **more}


def batch_job(script="pass", **spec):
    template = {"spec": pod_spec(script)}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "spec": {"backoffLimit": 0, "template": template, **spec},
    }


def pod(script="pass", **spec):
    return {"apiVersion": "v1", "kind": "Pod", "spec": pod_spec(script, **spec)}


def until_exists(path, then="pass"):
    """A script that runs until the test creates `path`."""
    return f"import os, sys, time\nwhile not os.path.exists({str(path)!r}): time.sleep(0.05)\n{then}"


def trial(name, run_spec, **spec):
    return {
        "apiVersion": "kubeflow.org/v1beta1",
        "kind": "Trial",
        "metadata": {"name": name},
        "spec": {"runSpec": run_spec, **spec},
    }


def crd(group, kind="Widget", versions=("v1",), scope="Namespaced"):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"served": True, "schema": schema, "subresources": {"status": {}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": name, "storage": name == versions[0], **served} for name in versions],
        },
    }


def condition(found):
    """The current condition of a Trial or Experiment."""
    return (found.get("status", {}).get("conditions") or [{}])[-1]


def message(found):
    return condition(found).get("message", "")


class Trials(Collection):
    def add(self, name, run_spec, **spec):
        return self.create(trial(name, run_spec, **spec))

    def edit(self, name, **spec):
        return self.patch(name, {"spec": spec})

    def reach(self, name, reason, saying=""):
        """The Trial, once its current condition has this reason and its message these words."""

        def reached():
            found = self.get(name)
            current = condition(found)
            if current.get("type") in FINAL and current["reason"] != reason:
                raise RuntimeError(f"{name} ended otherwise than {reason}: {current}")
            assert current.get("reason") == reason and saying in current["message"], current
            assert current["status"] == "True" or reason not in ("TrialRunning", "TrialSuspended"), current
            return found

        return eventually(reached)


class Space:
    """A namespace, with the collections that most tests use."""

    def __init__(self, admin, name):
        self.admin = admin
        self.name = name
        self.trials = Trials(admin, self.of("kubeflow.org/v1beta1", "trials").path)
        self.experiments = self.of("kubeflow.org/v1beta1", "experiments")
        self.jobs = self.of("batch/v1", "jobs")
        self.pods = self.of("v1", "pods")
        self.events = self.of("v1", "events")

    def of(self, api_version, plural):
        return self.admin.collection(api_version, plural, self.name)


class Widgets(Collection):
    """A job kind with no operator, in a group of its own. The test plays the operator."""

    def __init__(self, space, group, version="v1"):
        super().__init__(space.admin, space.of(f"{group}/{version}", "widgets").path)
        self.group = group
        self.api_version = f"{group}/{version}"
        self.kind = f"Widget.{group}"
        self.crd_name = f"widgets.{group}"

    def install(self, **options):
        self._admin.install_crd(crd(self.group, **options))

    def template(self, **spec):
        return {"apiVersion": self.api_version, "kind": "Widget", "spec": spec}

    def finish(self, name, phase="Succeeded"):
        self.wait(name)
        return self.set_status(name, {"phase": phase})
