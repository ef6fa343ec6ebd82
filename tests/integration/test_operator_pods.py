"""Whose log counts under the operators that need more than the convention. The test plays the operator.

The CRDs have the real names and no schema, so the built-in profiles and the roles in deploy/ apply.
"""

import pytest

from tests.harness import cli
from tests.harness.objects import batch_job, crd, message, pod, pod_spec
from tests.harness.operators import CUSTOM, conditions, ray
from tests.harness.training import (
    LOSS,
    add_pod,
    history,
    logs_read,
    metric,
    owned_by,
    wait_for_latest,
    wait_for_phase,
)
from tests.harness.waiting import eventually

JOBSET = "jobset.sigs.k8s.io/"
INDEX = "batch.kubernetes.io/job-completion-index"


@pytest.fixture
def install(admin, space):
    names = []

    def install_kind(api_version, kind):
        group, _, version = api_version.partition("/")
        definition = crd(group, kind, (version,))
        admin.install_crd(definition)
        names.append(definition["metadata"]["name"])
        return space.of(api_version, definition["spec"]["names"]["plural"])

    yield install_kind
    for name in names:
        admin.remove_crd(name)


@pytest.fixture
def start(install, space):
    """Installs a kind and adds the Trial t. Returns the kind's jobs, and the Trial's job."""

    def start_trial(name, spec, **trial_spec):
        kind = CUSTOM[name]
        jobs = install(kind.api_version, kind.kind)
        template = {"apiVersion": kind.api_version, "kind": kind.kind, "spec": spec}
        space.trials.add("t", template, objective=LOSS, **trial_spec)
        return jobs, jobs.wait("t")

    return start_trial


def run_pod(space, name, owner, labels, **scripts):
    containers = [
        pod_spec(text)["containers"][0] | {"name": key.replace("_", "-")} for key, text in scripts.items()
    ]
    metadata = {"name": name, "labels": labels, **owned_by(owner)}
    space.pods.create({"metadata": metadata, "spec": pod_spec(containers=containers)})


@pytest.fixture
def jobset(start, space):
    """The JobSets, and a function that runs a pod of the Trial's."""

    def begin():
        jobs, job = start("JobSet", {"replicatedJobs": [{"name": "a", "template": batch_job()}]})
        ours = job["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["metadata"]["labels"]

        def run(name, text, job_index, pod_index=0, restart=0):
            numbers = {
                f"{JOBSET}job-global-index": job_index,
                INDEX: pod_index,
                f"{JOBSET}restart-attempt": restart,
            }
            run_pod(space, name, job, ours | {key: str(value) for key, value in numbers.items()}, main=text)

        return jobs, run

    return begin


def result(space):
    found = space.trials.reach("t", "TrialSucceeded")
    return metric(found), history(found)


def test_only_the_first_pod_of_a_jobset_that_prints_the_objective_counts(service, space, jobset, script, go):
    jobs, run = jobset()
    run("silent", "print('ready')", 0)
    run("leader", script("wait('lead')", "say('loss=0.9')", "wait('end')", "say('loss=0.5')"), 1)
    run("second", script("wait('end')", "say('loss=98')"), 1, pod_index=1)
    run("worker", "print('loss=99')", 10)
    wait_for_latest(space, "99")
    go("lead")
    wait_for_latest(space, "0.9")
    service.kill()
    go("end")
    for name in ("leader", "second"):
        wait_for_phase(space, name)
    jobs.set_status("t", conditions("Completed"))
    service.start()

    assert result(space) == (("0.5", "0.9", "0.5"), [0.9, 0.5])


@pytest.mark.parametrize("while_down", [False, True])
def test_a_jobsets_runs_from_before_its_restart_do_not_count(service, space, jobset, script, while_down):
    jobs, run = jobset()
    run("old", script("say('loss=7')", "wait('never')"), 0)
    wait_for_latest(space, "7")
    if while_down:
        service.kill()
    space.pods.delete("old")
    run("worker", "print('loss=99')", 1, restart=1)
    run("new", "print('loss=0.5')", 0, restart=1)
    for name in ("worker", "new"):
        wait_for_phase(space, name)
    jobs.set_status("t", conditions("Completed"))
    if while_down:
        service.start()

    assert result(space) == (("0.5",) * 3, [0.5])


def test_a_train_jobs_initializer_is_never_read(start_service, proxy, space, start):
    service = start_service(through=proxy)
    jobs, job = start("TrainJob", {})
    labels = {f"{JOBSET}jobset-name": "t", INDEX: "0"}
    run_pod(space, "init", job, labels, dataset_initializer="print('loss=99')")
    wait_for_phase(space, "init")
    service.wait_idle()
    assert message(space.trials.get("t")) == "TrainJob t is running."
    run_pod(space, "node", job, labels | {f"{JOBSET}replicatedjob-name": "node"}, node="print('loss=0.5')")
    wait_for_phase(space, "node")
    jobs.set_status("t", conditions("Complete"))

    assert result(space) == (("0.5",) * 3, [0.5])
    assert logs_read(proxy) == {"node"}


def test_a_ray_job_in_sidecar_mode_is_read_through_its_cluster(service, space, start, install):
    clusters = install("ray.io/v1", "RayCluster")
    spec = {
        "submissionMode": "SidecarMode",
        "rayClusterSpec": {"headGroupSpec": {"template": {"spec": pod_spec()}}},
    }
    jobs, job = start("RayJob", spec, primaryContainerName="ray-job-submitter")
    cluster = clusters.create(
        {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "c", **owned_by(job)}}
    )
    labels = job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["metadata"]["labels"]
    scripts = {"main": "print('loss=99')", "ray_job_submitter": "print('loss=0.5')"}
    run_pod(space, "head", cluster, labels | {"ray.io/node-type": "head"}, **scripts)
    wait_for_phase(space, "head")
    jobs.set_status("t", ray("Complete", "SUCCEEDED"))

    assert result(space) == (("0.5",) * 3, [0.5])


RAY_SPEC = {"rayClusterSpec": {"headGroupSpec": {"template": {"spec": pod_spec()}}}}
SUBMITTER = {"batch.kubernetes.io/job-name": "t"}
# `ray job logs --follow` prints the end of a failed job's log a second time, and exits with 0.
RAY_CRASH = (
    "print('loss=0.1\\nTraceback (most recent call last):\\n  File \"t.py\"\\nValueError: no data\\n' * 2)"
)


@pytest.mark.parametrize("while_down", [False, True])
def test_a_ray_jobs_crashed_run_does_not_count(service, space, start, while_down):
    jobs, job = start("RayJob", RAY_SPEC)
    run_pod(space, "crashed", job, SUBMITTER, ray_job_submitter=RAY_CRASH)
    wait_for_latest(space, "0.1")
    if while_down:
        service.kill()
    jobs.set_status("t", ray("Retrying", "FAILED") | {"failed": 1})
    if not while_down:
        eventually(lambda: metric(space.trials.get("t")) is None)
    run_pod(space, "second", job, SUBMITTER, ray_job_submitter="print('loss=0.4')")
    wait_for_phase(space, "second")
    jobs.set_status("t", ray("Complete", "SUCCEEDED") | {"failed": 1})
    if while_down:
        service.start()

    assert result(space) == (("0.4",) * 3, [0.4])


def test_a_failed_ray_job_has_its_cause_and_its_log(service, space, start):
    jobs, job = start("RayJob", RAY_SPEC)
    run_pod(space, "crashed", job, SUBMITTER, ray_job_submitter=RAY_CRASH)
    wait_for_phase(space, "crashed")
    jobs.set_status("t", ray("Failed", "FAILED") | {"failed": 1})

    failure = space.trials.reach("t", "TrialFailed")["status"]["failure"]
    assert (failure["pod"], failure["error"]) == ("crashed", "ValueError: no data") and "loss" in failure[
        "logTail"
    ]


def test_a_ray_job_names_its_head_pod_if_that_cannot_start(service, space, start, where):
    jobs, job = start("RayJob", RAY_SPEC, activeDeadlineSeconds=7)
    labels = job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["metadata"]["labels"]
    held = pod_spec(schedulingGates=[{"name": "example.com/no-node"}])
    space.pods.create({"metadata": {"name": "head", "labels": labels, **owned_by(job)}, "spec": held})
    jobs.set_status("t", ray("Initializing", ""))

    status = space.trials.reach("t", "TrialRunning", "head")["status"]
    assert "activeSince" not in status
    assert "head" in cli.data("status", "t", *where)["obstacle"]["message"]


@pytest.mark.parametrize("while_down", [False, True])
def test_a_volcano_job_drops_its_values_on_a_restart_and_keeps_them_on_a_resume(
    service, space, start, script, while_down
):
    jobs, job = start("Volcano", {"tasks": [{"name": "a", "template": {"spec": pod_spec()}}]})
    labels = job["spec"]["tasks"][0]["template"]["metadata"]["labels"]

    def run(version, loss, *then):
        jobs.set_status("t", {"state": {"phase": "Running"}})
        metadata = {"labels": labels, "annotations": {"volcano.sh/job-version": str(version)}}
        add_pod(space, f"run-{version}", script(f"say('loss={loss}')", *then), **metadata, **owned_by(job))
        if service.process.poll() is not None:
            service.start()
        wait_for_latest(space, loss)

    run(0, "0.1", "wait('never')")
    run(1, "0.3", "wait('never')")
    if while_down:
        service.kill()
    history = [{"status": "Aborted", "lastTransitionTime": "2027-01-15T08:00:00Z"}]
    jobs.set_status("t", {"state": {"phase": "Aborted"}, "conditions": history})
    space.pods.delete(gracePeriodSeconds=0)
    if not while_down:
        eventually(lambda: space.trials.get("t")["status"]["internal"]["progress"]["wasSuspended"])
        service.restart()
    run(3, "0.5")
    jobs.set_status("t", {"state": {"phase": "Completed"}})

    assert result(space) == (("0.3", "0.5", "0.5"), [0.3, 0.5])


def test_any_step_of_a_tekton_task_may_report_and_its_assistant_is_ignored(service, space, start, where):
    jobs, job = start("PipelineRun", {}, retainRun=True)
    labels = job["metadata"]["labels"]
    stateful_set = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "a", "uid": "u"}}
    assistant = labels | {"app.kubernetes.io/component": "affinity-assistant"}
    run_pod(space, "assistant", stateful_set, assistant, affinity_assistant="pass")
    steps = {
        "step_fetch": "print('got it')",
        "step_train": "print('loss=0.9\\nloss=0.5')",
        "step_push": "print('sent')",
    }
    run_pod(space, "task", job, labels, **steps, sidecar_proxy="print('loss=0')")
    wait_for_phase(space, "task")
    jobs.set_status("t", conditions("Succeeded"))

    assert result(space) == (("0.5", "0.9", "0.5"), [0.9, 0.5])
    assert cli.run("logs", "t", *where).stdout.split("\n") == ["got it", "loss=0.9", "loss=0.5", "sent", ""]


def test_a_workflow_that_refers_to_a_template_is_read_by_argos_own_label(service, space, start):
    jobs, job = start("Workflow", {"workflowTemplateRef": {"name": "w"}})
    run_pod(space, "step", job, {"workflows.argoproj.io/workflow": "t"}, main="print('loss=0.5')")
    wait_for_phase(space, "step")
    jobs.set_status("t", {"phase": "Succeeded"})

    assert result(space) == (("0.5",) * 3, [0.5])


def test_under_multikueue_a_trial_says_at_once_that_it_has_no_log(service, space, widgets):
    space.trials.add("t", widgets.template(), objective=LOSS)
    space.trials.add("pod", pod(schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]), objective=LOSS)
    space.trials.reach("t", "TrialRunning")
    space.trials.reach("pod", "JobSuspended")

    widgets.patch("t", {"spec": {"managedBy": "kueue.x-k8s.io/multikueue"}})
    space.pods.set_status("pod", {"phase": "Running"})

    for name in ("t", "pod"):
        space.trials.reach(name, "TrialRunning", "will end as MetricsUnavailable: MultiKueue runs the")
    widgets.finish("t")
    space.pods.set_status("pod", {"phase": "Succeeded"})
    for name in ("t", "pod"):
        space.trials.reach(name, "MetricsUnavailable", "No log could be read: MultiKueue")
