"""The demo's second act: an Experiment tunes a real training script."""

import time
from importlib.resources import files

import click
import yaml
from rich.live import Live
from rich.padding import Padding
from rich.table import Table

from watcher.api.labels import KATIB_EXPERIMENT
from watcher.api.model import Json
from watcher.cli.demo.stage import Stage

_API = "/apis/kubeflow.org/v1beta1/namespaces/default"
_LEAST_ACCURACY = 0.8
_POLL_SECONDS = 0.25
_STYLES = {"Succeeded": "green", "Running": "cyan", "EarlyStopped": "yellow"}


def play(stage: Stage) -> None:
    manifest = yaml.safe_load(files(__package__).joinpath("experiment.yaml").read_text())
    name, budget = manifest["metadata"]["name"], manifest["spec"]["maxTrialCount"]
    stage.scene("An Experiment tunes a small neural network: examples/experiment-tpe.yaml.")
    stage.say("TPE picks the learning rate and the width. The values come from the logs while the jobs run.")
    stage.request("POST", f"{_API}/experiments", manifest)
    status = _follow(stage, name)

    ending = status["conditions"][-1]
    if ending["type"] != "Succeeded" or status["trials"] != budget or "currentOptimalTrial" not in status:
        raise click.ClickException(f"The Experiment went wrong: {ending['message']}")
    best = status["currentOptimalTrial"]
    accuracy = _metric(best, "accuracy", "max")
    if float(accuracy) < _LEAST_ACCURACY:
        raise click.ClickException(f"The best Trial learnt too little: its accuracy is {accuracy}.")
    stage.scene("The Experiment has its result.")
    stage.say(f"Experiment {name}: Succeeded=True ({ending['reason']})", "green")
    stage.say(f"Best Trial: {best['bestTrialName']}", "bold")
    stage.say(" ".join(f"{entry['name']}={entry['value']}" for entry in best["parameterAssignments"]), "bold")
    stage.say(f"loss={best['objectiveValue']} accuracy={accuracy}", "bold")


def _follow(stage: Stage, name: str) -> Json:
    """Show the Trials until the Experiment ends, and return its status."""
    trials: dict[str, Json] = {}  # in the order first seen

    def ended() -> Json | None:
        time.sleep(_POLL_SECONDS)
        status: Json = stage.request("GET", f"{_API}/experiments/{name}").get("status", {})
        listed = stage.request("GET", f"{_API}/trials?labelSelector={KATIB_EXPERIMENT}%3D{name}")["items"]
        trials.update((trial["metadata"]["name"], trial) for trial in listed)
        live.update(Padding(_table(trials), (0, 0, 0, 3), expand=False), refresh=True)
        return status if "completionTime" in status else None

    with Live(console=stage.console, auto_refresh=False) as live:
        return stage.wait_for("the Experiment to end", ended)


def _table(trials: dict[str, Json]) -> Table:
    table = Table("Trial", "State", "rate", "units", "loss", "accuracy", box=None, pad_edge=False)
    for name, trial in trials.items():
        status = trial.get("status", {})
        state = status.get("conditions", [{"type": "Created"}])[-1]["type"]
        values = [f"{float(entry['value']):.3g}" for entry in trial["spec"]["parameterAssignments"]]
        metrics = _metric(status, "loss", "min"), _metric(status, "accuracy", "max")
        table.add_row(name, state, *values, *metrics, style=_STYLES.get(state))
    return table


def _metric(holder: Json, name: str, strategy: str) -> str:
    metrics = holder.get("observation", {}).get("metrics", [])
    return next((str(metric[strategy]) for metric in metrics if metric["name"] == name), "")
