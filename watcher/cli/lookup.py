"""From the NAME that a person types to a Trial or an Experiment."""

import click

from watcher.api import labels
from watcher.api.experiment import Experiment, read_experiment
from watcher.api.text import did_you_mean, quoted
from watcher.api.trial import Trial, read_trial
from watcher.cli.cluster import Cluster, ClusterError, NotServedError
from watcher.kube.resource import EXPERIMENTS, TRIALS, Resource
from watcher.trials.names import label_value


def find(
    cluster: Cluster, text: str, resources: tuple[Resource, ...] = (EXPERIMENTS, TRIALS)
) -> Experiment | Trial:
    """`text` is NAME or, as kubectl prints it, KIND/NAME. The first resource that has the name wins."""
    kind, slash, name = text.rpartition("/")
    if slash:
        word = kind.lower().partition(".")[0].removesuffix("s")
        choices = " or ".join(f"{each.kind.kind.lower()}/NAME" for each in resources)
        resources = tuple(each for each in resources if each.kind.kind.lower() == word)
        if not resources:
            raise click.UsageError(f"{quoted(text)} must be NAME or {choices}")
    errors = []
    for resource in resources:
        try:
            if found := read(cluster, resource, name):
                return found
        except ClusterError as error:
            if error.code not in (403, 404):
                raise
            errors.append(error)
    if errors and (len(errors) == len(resources) or not isinstance(errors[0], NotServedError)):
        raise errors[0]
    what = " or ".join(each.kind.kind for each in resources)
    hint = did_you_mean(name, names(cluster, resources))
    raise ClusterError(f"namespace {cluster.namespace} has no {what} {quoted(name)}{hint}", 404)


def read(cluster: Cluster, resource: Resource, name: str) -> Experiment | Trial | None:
    raw = cluster.get(resource, (cluster.namespace, name))
    if raw is None:
        return None
    return read_trial(raw) if resource == TRIALS else read_experiment(raw)


def names(cluster: Cluster, resources: tuple[Resource, ...] = (EXPERIMENTS, TRIALS)) -> list[str]:
    """For hints and completion, so what cannot be listed is left out."""
    found = []
    for resource in resources:
        try:
            found += cluster.names(resource, cluster.namespace)
        except ClusterError:
            continue
    return found


def trials_of(cluster: Cluster, experiment: Experiment) -> list[Trial]:
    """Those that it owns, oldest first."""
    selector = f"{labels.KATIB_EXPERIMENT}={label_value(experiment.name)}"
    trials = map(read_trial, cluster.items(TRIALS, experiment.namespace, labelSelector=selector))
    owned = [trial for trial in trials if trial.experiment and trial.experiment.uid == experiment.uid]
    return sorted(
        owned, key=lambda trial: (not trial.status.start_time, trial.status.start_time or "", trial.name)
    )
