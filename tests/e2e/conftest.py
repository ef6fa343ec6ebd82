"""The harness's fixtures, such as `space`, on a real node where the controller runs as a Deployment."""

import os
from pathlib import Path

import pytest

from tests.e2e.cluster import FOLDER_VARIABLE, RealCluster
from tests.e2e.deployment import Deployment
from tests.harness.admin import Admin
from tests.harness.objects import batch_job
from tests.harness.service import ROOT


@pytest.fixture(scope="session")
def cluster():
    if FOLDER_VARIABLE not in os.environ:
        pytest.skip("needs the sandbox that `make e2e` sets up")
    real = RealCluster()
    real.start()
    return real


@pytest.fixture(scope="session")
def admin(cluster):
    """Installs as the manual says to."""
    client = Admin(cluster)
    client.kubectl("apply", "--server-side", "-k", ROOT / "deploy" / "crds")
    applied = client.kubectl("apply", "-k", ROOT / "deploy")
    assert applied.stderr == "", "the manifests draw a warning"
    return client


@pytest.fixture(autouse=True)
def deployment(admin):
    """Ready when a test starts. pytest shows what is printed here if the test fails."""
    installed = Deployment(admin)
    try:
        installed.wait_ready()
        yield installed
    finally:
        print(admin.cluster.log_tails())
        print(admin.kubectl("get", "pods,events", "--all-namespaces").stdout[-6000:])
        logs = [installed.kubectl("logs", pod, check=False).stdout for pod in installed.replicas()]
        print(*(log[-6000:] for log in logs), sep="\n---\n")
    assert not any('"traceback"' in log for log in logs)


class Gate:
    """Holds containers at a line of their script until the test opens it."""

    def __init__(self, folder: Path):
        self._folder = folder

    def wait(self, name="open"):
        """Lines for a script."""
        return f"import os, time\nwhile not os.path.exists('/gate/{name}'): time.sleep(0.1)"

    def job(self, script):
        """A Job whose script may wait."""
        job = batch_job(script)
        pod = job["spec"]["template"]["spec"]
        pod["volumes"] = [{"name": "gate", "hostPath": {"path": str(self._folder)}}]
        pod["containers"][0]["volumeMounts"] = [{"name": "gate", "mountPath": "/gate", "readOnly": True}]
        pod["containers"][0]["env"] = [{"name": "PYTHONUNBUFFERED", "value": "1"}]
        pod["terminationGracePeriodSeconds"] = 1
        return job

    def open(self, name="open"):
        (self._folder / name).touch()


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)
