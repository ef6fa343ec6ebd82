"""The labels and variables that a job's pods get, and the edits that would harm a job under its operator."""

import pytest
from msgspec.structs import replace

from tests.harness.objects import TRIAL_UID, batch_job, pod, pod_spec
from tests.harness.operators import spark
from tests.harness.world import NOW, Case
from watcher.api import fields
from watcher.trials.actions import DeleteJobs, PatchJob, Settled, Wait
from watcher.trials.manifest import job_manifest

OURS = {TRIAL_UID: "trial-uid", "katib.kubeflow.org/trial": "t"}
NO_PARENT = {"name": "TRIAL_PARENT_NAME", "value": ""}
VARIABLES = [{"name": "KATIB_TRIAL_NAME", "value": "t"}, NO_PARENT]


def job_of(api_version, kind, **spec):
    return {"apiVersion": api_version, "kind": kind, "spec": spec}


def made(template, labels=None, **spec):
    case = Case(template, **spec)
    return job_manifest(replace(case.trial, labels=labels), case.profile, "t")


def ray(**spec):
    groups = {"headGroupSpec": {"template": {"spec": pod_spec()}}}
    return job_of("ray.io/v1", "RayJob", rayClusterSpec=groups, **spec)


@pytest.mark.parametrize(
    ("label", "is_inherited"),
    [
        ("team", True),
        ("katib.kubeflow.org/experiment", True),
        ("app.kubernetes.io/name", True),
        ("example.com/cost-centre", True),
        ("notk8s.io/x", True),
        ("kueue.x-k8s.io/queue-name", False),
        ("scheduling.x-k8s.io/pod-group", False),
        ("batch.kubernetes.io/job-name", False),
        ("controller-uid", False),
        ("app.kubernetes.io/managed-by", False),
        ("applyset.kubernetes.io/part-of", False),
        ("training.kubeflow.org/job-role", False),
        ("workflows.argoproj.io/controller-instanceid", False),
        ("volcano.sh/queue-name", False),
        ("velero.io/restore-name", False),
        ("trial-watcher/suspended-by-experiment", False),
        ("picks-the-primary", False),
    ],
)
def test_pods_carry_the_labels_of_their_trial_that_claim_no_pod(label, is_inherited):
    more = {label: "x"} if is_inherited else {}
    job, single = (
        made(each, {label: "x"}, primaryPodLabels={"picks-the-primary": "x"}) for each in (batch_job(), pod())
    )
    assert job["spec"]["template"]["metadata"]["labels"] == single["metadata"]["labels"] == OURS | more


def test_labels_cannot_multiply_the_size_of_a_job():
    experiment = {"katib.kubeflow.org/experiment": "e"}
    many = {f"label-{number}": "x" * 63 for number in range(100)} | experiment
    job = made(job_of("batch.volcano.sh/v1alpha1", "Job", tasks=[{"template": {}}] * 100), many)
    assert list(fields.find_all(job, "spec.tasks.*.template.metadata.labels")) == [OURS | experiment] * 100


def test_the_templates_own_labels_win_except_over_ours():
    template = batch_job()
    template["spec"]["template"]["metadata"] = {"labels": {"team": "own", TRIAL_UID: "other"}}
    assert made(template, {"team": "trial"})["spec"]["template"]["metadata"]["labels"] == OURS | {
        "team": "own"
    }


@pytest.mark.parametrize(
    ("template", "paths"),
    [
        (job_of("trainer.kubeflow.org/v1alpha1", "TrainJob"), ["spec.trainer.env"]),
        (
            job_of("sparkoperator.k8s.io/v1beta2", "SparkApplication"),
            ["spec.driver.env", "spec.executor.env"],
        ),
        (job_of("tekton.dev/v1", "TaskRun"), ["spec.podTemplate.env"]),
        (job_of("tekton.dev/v1", "PipelineRun"), ["spec.taskRunTemplate.podTemplate.env"]),
        (job_of("tekton.dev/v1beta1", "PipelineRun"), ["spec.podTemplate.env"]),
        (
            ray(submissionMode="SidecarMode"),
            ["spec.rayClusterSpec.headGroupSpec.template.spec.containers.*.env"],
        ),
    ],
)
def test_the_variables_are_set_where_the_kind_has_a_place(template, paths):
    assert [list(fields.find_all(made(template), path)) for path in paths] == [[VARIABLES]] * len(paths)


def test_a_workflows_templates_keep_their_types_and_their_own_variables():
    own = {"name": "KATIB_TRIAL_NAME", "value": "mine"}
    templates = [{"dag": {}}, {"container": {}}, {"script": {"env": [own]}}]
    job = made(job_of("argoproj.io/v1alpha1", "Workflow", templates=templates))
    marked = [{"dag": {}}, {"container": {"env": VARIABLES}}, {"script": {"env": [NO_PARENT, own]}}]
    assert job["spec"]["templates"] == marked
    assert job["spec"]["podMetadata"] == {"labels": OURS}


def test_a_workflow_that_refers_to_a_template_gets_nothing_that_strict_referencing_forbids():
    template = job_of("argoproj.io/v1alpha1", "Workflow", workflowTemplateRef={"name": "w"})
    assert made(template)["spec"] == template["spec"]


def test_a_wrapped_job_is_marked_by_its_own_profile():
    service = {"apiVersion": "v1", "kind": "Service", "spec": {}}
    components = [{"template": batch_job()}, {"template": service}, {"template": 3}]
    wrapper = made(
        job_of("workload.codeflare.dev/v1beta2", "AppWrapper", components=components), {"team": "a"}
    )

    job, *others = wrapper["spec"]["components"]
    assert job["template"]["spec"]["template"]["metadata"]["labels"] == OURS | {"team": "a"}
    assert job["template"]["spec"]["template"]["spec"]["containers"][0]["env"] == VARIABLES
    assert others == components[1:]


@pytest.mark.parametrize("selector", [{}, {"ray.io/cluster": "shared"}])
def test_a_ray_job_on_a_shared_cluster_is_never_suspended(selector):
    template = ray(clusterSelector=selector, shutdownAfterJobFinishes=True)
    case = Case(template, suspend=True)
    action = case.settle(case.facts(case.job({"jobStatus": "RUNNING"}, spec=template["spec"])))
    assert isinstance(action, PatchJob) == (not selector)


@pytest.mark.parametrize(
    ("ttl", "age", "expected"),
    [(60, 0, Wait(60)), (60, 45, Wait(15)), (10**18, 0, Wait(86400)), (60, 60, None)],
)
def test_a_spark_application_is_deleted_after_its_ttl_and_never_edited(ttl, age, expected):
    case = Case(
        job_of("sparkoperator.k8s.io/v1beta2", "SparkApplication", timeToLiveSeconds=ttl), retainRun=True
    )
    job = case.job(*spark("COMPLETED"))
    case.settle(case.facts(job))
    assert case.step(case.facts(job), NOW + age) == (expected or DeleteJobs((job,)))


def test_a_stopped_spark_application_outlasts_its_ttl_as_under_its_operator():
    template = job_of("sparkoperator.k8s.io/v1beta2", "SparkApplication", timeToLiveSeconds=0)
    case = Case(template, retainRun=True, stop="Killed")
    job = case.job(*spark("SUSPENDED"), spec={"suspend": True})
    assert case.settle(case.facts(job)) == Settled()
