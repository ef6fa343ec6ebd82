"""Katib's two Python clients, unmodified, against our CRDs and service."""

import json
import subprocess

import pytest

from tests.harness.objects import condition, crd
from tests.harness.operators import conditions
from tests.harness.upstream import installed
from tests.harness.waiting import eventually
from tests.sdk.environment import FOLDER, sdk_python

TRAINER = "trainer.kubeflow.org"


@pytest.fixture
def program(admin, space):
    def command(name, *arguments):
        return [sdk_python(), "-P", FOLDER / name, admin.cluster.kubeconfig, space.name, *arguments]

    return command


def test_katib_client(service, space, program, tmp_path):
    command = program("katib_client.py", tmp_path / "gate")
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=200, check=True)

    assert json.loads(done.stdout.splitlines()[-1]) == {
        "tune": {
            "best": {"depth": "2", "optimizer": "adam"},
            "best_score": "8",
            "trials": 4,
            "scores": ["3", "4", "6", "8"],
            "log": ["score=8"],
        },
        "edit": {"best_so_far": None, "succeeded": 3},
    }
    assert space.experiments.names() == ["tuned"]


@pytest.fixture
def train_jobs(admin, space, upstream):
    """The real TrainJob CRD, and a runtime for the client to read."""
    node = {"spec": {"containers": [{"name": "node", "image": "python:3.12-slim"}]}}
    labels = {f"{TRAINER}/trainjob-ancestor-step": "trainer"}
    job = {"name": "node", "template": {"metadata": {"labels": labels}, "spec": {"template": node}}}
    runtime = {
        "apiVersion": f"{TRAINER}/v1alpha1",
        "kind": "TrainingRuntime",
        "metadata": {"name": "plain", "labels": {f"{TRAINER}/framework": "custom"}},
        "spec": {"mlPolicy": {"numNodes": 1}, "template": {"spec": {"replicatedJobs": [job]}}},
    }
    admin.install_crd(crd(TRAINER, "TrainingRuntime", ["v1alpha1"]))
    space.of(f"{TRAINER}/v1alpha1", "trainingruntimes").create(runtime)
    with installed(admin, upstream / "crds" / "trainer" / f"{TRAINER}_trainjobs.yaml"):
        yield space.of(f"{TRAINER}/v1alpha1", "trainjobs")
    admin.remove_crd(f"trainingruntimes.{TRAINER}")


def run_as_the_trainer_would(space, train_jobs, job):
    name = job["metadata"]["name"]
    labels = {
        "jobset.sigs.k8s.io/jobset-name": name,
        "jobset.sigs.k8s.io/replicatedjob-name": "node",
        "batch.kubernetes.io/job-completion-index": "0",
    }
    owner = {
        "apiVersion": job["apiVersion"],
        "kind": job["kind"],
        "name": name,
        "uid": job["metadata"]["uid"],
    }
    container = {"name": "node", "image": "python:3.12-slim", "command": job["spec"]["trainer"]["command"]}
    space.pods.create(
        {
            "metadata": {"name": name, "labels": labels, "ownerReferences": [{**owner, "controller": True}]},
            "spec": {"restartPolicy": "Never", "containers": [container]},
        }
    )
    eventually(lambda: space.pods.get(name)["status"]["phase"] == "Succeeded")
    train_jobs.set_status(name, conditions("Complete"))


def test_optimizer_client(train_jobs, service, space, program, tune):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(program("optimizer_client.py"), **pipes) as client:
        name = client.stdout.readline().strip()
        assert name
        eventually(lambda: len(train_jobs.list()) == 2)
        for job in train_jobs.list():
            run_as_the_trainer_would(space, train_jobs, job)
        eventually(lambda: condition(space.experiments.get(name))["type"] == "Succeeded")
        print(file=client.stdin, flush=True)
        output = client.stdout.readline()
        tune("--minimize loss --trials 1", ["--x", "{1,2}"], "print('loss=1')")
        beside_tune, _ = client.communicate("\n", timeout=60)

    assert beside_tune.startswith("Complete Failed to list OptimizationJobs")  # as docs/katib.md says
    assert json.loads(output) == {
        "status": "Complete",
        "trials": ["0.5", "1.0"],
        "listed": True,
        "best": [{"rate": "0.25"}, "0.5"],
    }
