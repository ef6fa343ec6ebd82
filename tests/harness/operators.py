"""What each operator writes in a job's status: states to pass through, to succeed with, and to fail with."""

from typing import NamedTuple

TIME = "2026-01-01T00:00:00Z"


class Kind(NamedTuple):
    api_version: str
    kind: str
    plural: str
    crd: str  # under the upstream folder's crds/; empty for a built-in kind
    example: str  # under its jobs/
    passing: list
    success: list
    failure: list
    suspend: str = ""


def conditions(*entries, **more):
    """From entries such as "Running", "Failed=False" or "Failed=True/Evicted"."""
    listed = []
    for entry in entries:
        entry, _, reason = entry.partition("/")
        kind, _, status = entry.partition("=")
        listed.append(
            {
                "type": kind,
                "status": status or "True",
                "reason": reason or kind,
                "message": "",
                "lastTransitionTime": TIME,
            }
        )
    return {"conditions": listed, **more}


def phases(*names):
    return [{"phase": name} for name in names]


def ray(deployment, job="RUNNING"):
    return {"jobDeploymentStatus": deployment, "jobStatus": job}


def spark(*states):
    return [{"applicationState": {"state": state}, "driverInfo": {}} for state in states]


def volcano(*names):
    return [{"state": {"phase": name}, "conditions": [{"status": name}]} for name in names]


def training(kind, crd_folder="training-operator", example=""):
    plural = f"{kind.lower()}s"
    return Kind(
        "kubeflow.org/v1",
        kind,
        plural,
        f"{crd_folder}/kubeflow.org_{plural}.yaml",
        example or f"{kind.lower()}.yaml",
        [
            conditions("Running"),  # an elastic PyTorchJob may never get Created
            conditions("Created", "Running=False", "Suspended=False"),
            conditions("Created", "Restarting"),
        ],
        [conditions("Created", "Running=False", "Succeeded", completionTime=TIME)],
        [conditions("Created", "Running=False", f"Failed=True/{kind}Failed", completionTime=TIME)],
        "spec.runPolicy.suspend",
    )


def tekton(kind):
    return Kind(
        "tekton.dev/v1",
        kind,
        f"{kind.lower()}s",
        f"tekton/300-{kind.lower()}.yaml",
        f"{kind.lower()}.yaml",
        [conditions(f"Succeeded=Unknown/{why}") for why in ("Running", "PipelineRunStopping", "ToBeRetried")],
        [conditions("Succeeded"), conditions("Succeeded=True/Completed")],
        [conditions("Succeeded=False/Failed"), conditions("Succeeded=False/Cancelled")],
    )


BUILT_IN = {
    "Job": Kind(
        *("batch/v1", "Job", "jobs", "", "job.yaml"),
        [{"failed": 3}, conditions("SuccessCriteriaMet"), conditions("FailureTarget")],
        [conditions("SuccessCriteriaMet", "Complete")],
        [conditions("FailureTarget", "Failed")],
        "spec.suspend",
    ),
    "Pod": Kind(
        "v1",
        "Pod",
        "pods",
        "",
        "pod.yaml",
        phases("Pending", "Running"),
        phases("Succeeded"),
        phases("Failed"),
    ),
}

CUSTOM = {
    **{kind: training(kind) for kind in ("PyTorchJob", "TFJob", "XGBoostJob", "PaddleJob", "JAXJob")},
    "MPIJob-v1": training("MPIJob", "training-operator-mpi-v1", "mpijob-v1.yaml"),
    "MPIJob-v2beta1": Kind(
        *("kubeflow.org/v2beta1", "MPIJob", "mpijobs", "mpi-operator/kubeflow.org_mpijobs.yaml"),
        "mpijob-v2beta1.yaml",
        [conditions("Created", "Running"), conditions("Running=False", "Failed=True/MPIJobEvicted")],
        [conditions("Failed=False/MPIJobEvicted", "Succeeded", completionTime=TIME)],
        [
            conditions("Failed=True/BackoffLimitExceeded/", completionTime=TIME),
            conditions("Failed=True/MPIJobEvicted", completionTime=TIME),
        ],
        "spec.runPolicy.suspend",
    ),
    "TrainJob": Kind(
        *("trainer.kubeflow.org/v1alpha1", "TrainJob", "trainjobs"),
        *("trainer/trainer.kubeflow.org_trainjobs.yaml", "trainjob.yaml"),
        [
            {
                "jobsStatus": [
                    {"name": "node", "failed": 1}
                    | dict.fromkeys(("active", "ready", "succeeded", "suspended"), 0)
                ]
            },
            conditions("Suspended=False"),
        ],
        [conditions("Complete")],
        [conditions("Failed"), conditions("Failed=True/DeadlineExceeded")],
        "spec.suspend",
    ),
    "JobSet": Kind(
        *(
            "jobset.x-k8s.io/v1alpha2",
            "JobSet",
            "jobsets",
            "jobset/jobset.x-k8s.io_jobsets.yaml",
            "jobset.yaml",
        ),
        [conditions("StartupPolicyCompleted"), conditions("RestartingJobSet")],
        [conditions("RestartingJobSet=False", "Completed", terminalState="Completed")],
        [conditions("Failed", terminalState="Failed")],
        "spec.suspend",
    ),
    "RayJob": Kind(
        *("ray.io/v1", "RayJob", "rayjobs", "kuberay/ray.io_rayjobs.yaml", "rayjob.yaml"),
        [
            ray("Initializing"),
            ray("Running", "FAILED"),
            ray("Retrying", "FAILED"),
            ray("Running", "SUCCEEDED"),
        ],
        [ray("Complete", "SUCCEEDED")],
        [ray("Failed", "FAILED"), ray("ValidationFailed", ""), ray("Complete", "STOPPED")],
        "spec.suspend",
    ),
    "SparkApplication": Kind(
        *("sparkoperator.k8s.io/v1beta2", "SparkApplication", "sparkapplications"),
        *("spark-operator/sparkoperator.k8s.io_sparkapplications.yaml", "sparkapplication.yaml"),
        spark("SUBMITTED", "SUBMISSION_FAILED", "FAILING", "SUCCEEDING", "PENDING_RERUN", "UNKNOWN"),
        spark("COMPLETED"),
        spark("FAILED"),
        "spec.suspend",
    ),
    "Workflow": Kind(
        *("argoproj.io/v1alpha1", "Workflow", "workflows"),
        *("argo-workflows/argoproj.io_workflows.yaml", "workflow.yaml"),
        [*phases("Pending"), conditions("Completed", phase="Running")],
        [conditions("Completed", phase="Succeeded")],
        [conditions("Completed", phase="Failed"), conditions("Completed", phase="Error")],
        "spec.suspend",
    ),
    "PipelineRun": tekton("PipelineRun"),
    "TaskRun": tekton("TaskRun"),
    "Volcano": Kind(
        *(
            "batch.volcano.sh/v1alpha1",
            "Job",
            "jobs",
            "volcano/batch.volcano.sh_jobs.yaml",
            "volcano-job.yaml",
        ),
        volcano("Pending", "Restarting", "Completing", "Terminating", "Aborting", "Aborted", "Running"),
        volcano("Completed"),
        volcano("Failed", "Terminated"),
    ),
    "AppWrapper": Kind(
        *("workload.codeflare.dev/v1beta2", "AppWrapper", "appwrappers"),
        *("appwrapper/workload.codeflare.dev_appwrappers.yaml", "appwrapper.yaml"),
        [
            *phases("Suspending", "Suspended", "Resuming", "Resetting", "Terminating"),
            conditions("Unhealthy", phase="Running"),
        ],
        phases("Succeeded"),
        phases("Failed"),
        "spec.suspend",
    ),
}
