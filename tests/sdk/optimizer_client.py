"""Drives OptimizerClient, and prints what it returned as JSON. Arguments: kubeconfig, namespace."""

import json
import sys

from kubeflow.optimizer import (
    GridSearch,
    KubernetesBackendConfig,
    Objective,
    OptimizerClient,
    Search,
    TrainJobTemplate,
    TrialConfig,
)
from kubeflow.trainer import CustomTrainer

kubeconfig, namespace = sys.argv[1:]
client = OptimizerClient(KubernetesBackendConfig(config_file=kubeconfig, namespace=namespace))


def train(rate):
    print(f"loss={float(rate) * 2}")


name = client.optimize(
    TrainJobTemplate(trainer=CustomTrainer(func=train), runtime="plain"),
    search_space={"rate": Search.choice([0.25, 0.5])},
    trial_config=TrialConfig(num_trials=2, parallel_trials=2),
    objectives=[Objective(metric="loss", direction="minimize")],
    algorithm=GridSearch(),
)
print(name, flush=True)
sys.stdin.readline()  # the test plays the Trainer meanwhile

job, best = client.get_job(name), client.get_best_results(name)
results = {
    "status": job.status,
    "trials": sorted(trial.metrics[0].latest for trial in job.trials),
    "listed": [each.name for each in client.list_jobs()] == [name],
    "best": [best.parameters, best.metrics[0].min],
}
print(json.dumps(results), flush=True)
sys.stdin.readline()  # the test adds an Experiment of `tune` meanwhile

try:
    client.list_jobs()
except RuntimeError as error:
    print(client.get_job(name).status, error)
