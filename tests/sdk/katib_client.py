"""Drives KatibClient, and prints what it returned as JSON. Arguments: kubeconfig, namespace, a free path."""

import json
import sys
import time
from pathlib import Path

from kubeflow import katib
from kubernetes.client import V1ObjectMeta

kubeconfig, namespace, gate = sys.argv[1:]
client = katib.KatibClient(config_file=kubeconfig, namespace=namespace)


def wait(name):
    client.wait_for_experiment_condition(name, timeout=90, polling_interval=1)


def objective(parameters):
    print(f"score={int(parameters['depth']) * len(parameters['optimizer'])}")


def tune():
    client.tune(
        name="tuned",
        objective=objective,
        parameters={
            "depth": katib.search.int(min=1, max=2),
            "optimizer": katib.search.categorical(["sgd", "adam"]),
        },
        base_image="python:3.12-slim",
        objective_metric_name="score",
        max_trial_count=4,
        retain_trials=True,
    )
    wait("tuned")
    best = client.get_optimal_hyperparameters("tuned")
    return {
        "best": {each.name: each.value for each in best.parameter_assignments},
        "best_score": best.observation.metrics[0].latest,
        "trials": len(client.list_trials("tuned")),
        "scores": sorted(each["metrics"][0].max for each in client.get_success_trial_details("tuned")),
        "log": list(client.get_job_logs("tuned", best.best_trial_name)),
    }


def create():
    script = f"until [ -e {gate} ]; do sleep 0.1; done; echo loss=${{trialParameters.rate}}"
    container = {"name": "main", "image": "busybox", "command": ["sh", "-c", script]}
    pod = {"spec": {"containers": [container], "restartPolicy": "Never"}}
    spec = katib.V1beta1ExperimentSpec(
        max_trial_count=1,
        parallel_trial_count=1,
        algorithm=katib.V1beta1AlgorithmSpec(algorithm_name="random"),
        objective=katib.V1beta1ObjectiveSpec(type="minimize", objective_metric_name="loss"),
        parameters=[
            katib.V1beta1ParameterSpec(
                name="rate",
                parameter_type="double",
                feasible_space=katib.V1beta1FeasibleSpace(min="0.1", max="0.2"),
            )
        ],
        trial_template=katib.V1beta1TrialTemplate(
            primary_container_name="main",
            trial_parameters=[katib.V1beta1TrialParameterSpec(name="rate", reference="rate")],
            trial_spec={"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": pod}},
        ),
    )
    head = {"api_version": "kubeflow.org/v1beta1", "kind": "Experiment"}
    client.create_experiment(katib.V1beta1Experiment(**head, metadata=V1ObjectMeta(name="made"), spec=spec))


def raise_the_budget():
    # The SDK's edit fails if status is written meanwhile, so wait until there is nothing more to report.
    while not client.get_experiment("made").status.trials_running:
        time.sleep(0.1)
    best_so_far = client.get_optimal_hyperparameters("made")
    client.edit_experiment_budget("made", max_trial_count=3, parallel_trial_count=2)
    Path(gate).touch()
    wait("made")
    return {"best_so_far": best_so_far, "succeeded": client.get_experiment("made").status.trials_succeeded}


create()
results = {"tune": tune(), "edit": raise_the_budget()}
client.delete_experiment("made")
print(json.dumps(results))
