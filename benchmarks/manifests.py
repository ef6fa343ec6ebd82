"""The objects that the measurements create."""

from datetime import UTC, datetime

from benchmarks.api import EXPERIMENT, JOB, POD, TRIAL, Json, Kind

OBJECTIVE = {"type": "minimize", "objectiveMetricName": "loss"}


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def manifest(kind: Kind, spec: Json, name: str = "") -> Json:
    metadata = {"metadata": {"name": name}} if name else {}
    return {"apiVersion": kind.api_version, "kind": kind.kind, **metadata, "spec": spec}


def _pod_spec(command: list[str]) -> Json:
    container = {"name": "training", "image": "python:3.12-slim", "command": command}
    return {"restartPolicy": "Never", "containers": [container]}


def job(kind: Kind = JOB, name: str = "") -> Json:
    command = ["python3", "/opt/train.py", "--epochs=1", "--batch-size=16", "--lr=0.0153", "--momentum=0.72"]
    return manifest(kind, {"template": {"spec": _pod_spec(command)}}, name)


def pod(script: str) -> Json:
    return manifest(POD, _pod_spec(["sh", "-c", script]))


def trial(name: str, run_spec: Json, **spec: object) -> Json:
    return manifest(TRIAL, {"runSpec": run_spec, **spec}, name)


def experiment(name: str, trials: int, parallel: int) -> Json:
    """A random search whose Trials are pods that print their parameter as the loss."""
    spec = {
        "objective": OBJECTIVE,
        "algorithm": {"algorithmName": "random"},
        "maxTrialCount": trials,
        "parallelTrialCount": parallel,
        "parameters": [{"name": "x", "parameterType": "double", "feasibleSpace": {"min": "0", "max": "1"}}],
        "trialTemplate": {
            "trialParameters": [{"name": "x", "reference": "x"}],
            "trialSpec": pod("echo loss=${trialParameters.x}"),
        },
    }
    return manifest(EXPERIMENT, spec, name)


def custom_kind(number: int) -> Kind:
    return Kind(f"group-{number}.example.com/v1", "Widget")


def crd(kind: Kind) -> Json:
    group, _, version = kind.api_version.partition("/")
    plural = f"{kind.kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    return {
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind.kind, "plural": plural},
            "versions": [{"name": version, **served}],
        },
    }


def active_status() -> Json:
    return {"startTime": now(), "active": 1, "ready": 1}


def complete_status() -> Json:
    """What the Job controller writes, less a start time that it may have written before."""
    stamp = now()
    conditions = [
        {"type": name, "status": "True", "lastProbeTime": stamp, "lastTransitionTime": stamp}
        for name in ("SuccessCriteriaMet", "Complete")
    ]
    return {"completionTime": stamp, "succeeded": 1, "active": 0, "ready": 0, "conditions": conditions}
