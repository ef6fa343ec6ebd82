"""An Experiment's best Trial, in the forms in which people reuse it."""

import re
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from watcher.api import fields
from watcher.api.experiment import Experiment
from watcher.api.meta import Key
from watcher.api.model import Json, decode
from watcher.api.reasons import State
from watcher.api.text import finite, quoted
from watcher.api.trial import read_trial
from watcher.api.view import TrialView, view_of
from watcher.client.cluster import Cluster
from watcher.client.command_line import unescape, words_of
from watcher.client.discovery import Discovery
from watcher.client.errors import ClientError, ClusterError
from watcher.client.folders import why_folder_is_gone
from watcher.client.jobs import arguments_for, containers_in, tuned_container
from watcher.client.lookup import trials_of
from watcher.client.study import Study
from watcher.client.tune.files import settings_of
from watcher.client.wording import values_in_words
from watcher.experiments.spec.prepare import Surroundings
from watcher.function import MODULE, SHIPPED
from watcher.kube.resource import TRIALS
from watcher.search.registry import ALGORITHMS


class Best(NamedTuple):
    study: Study
    trial: TrialView
    exists: bool  # False if the Trial is deleted, or the user may not read it
    args: list[str]  # only the words that pass the parameters
    command: list[str] | None  # None without the Trial, for a function, or if the job has no command
    set_in: dict[str, dict[str, str]]  # by file and key, the values of `--set-in`

    @property
    def has_earlier_code(self) -> bool:
        return self.trial.code != (self.study.experiment.workspace.code or None)

    @property
    def can_be_rerun_to_its_end(self) -> bool:
        """A rerun has the same time limit, and cannot repeat a member of a population."""
        template = self.study.experiment.spec.trial_template
        algorithm = ALGORITHMS.get(self.study.algorithm)
        return not (
            (template and template.active_deadline_seconds)
            or (algorithm and algorithm.scheduler.needs_parents)
        )

    @property
    def why_folder_is_gone(self) -> str:
        return why_folder_is_gone(self.trial.stored.folder)

    @property
    def command_line(self) -> str:
        return shlex.join(self.command or self.args)

    @property
    def doubts(self) -> Iterator[str]:
        """Sentences on why the saved model may not be the one that has the result."""
        trial, metric = self.trial, self.study.metric
        saved = "If the script saves only its last model, use `tune --result last`."
        if trial.diverged:
            yield f"It diverged later: its last {metric} is NaN or infinite. {saved}"
        elif trial.latest_value and finite(trial.latest_value) != finite(trial.objective_value or ""):
            yield f"Its last {metric} is {trial.latest_value}. {saved}"
        if self.has_earlier_code:
            yield "It ran earlier code than the search's last Trials, so their results may not be comparable."

    def before_running(self, other_way: str) -> Iterator[str]:
        """Sentences to put above `command_line`. `other_way` to train it to its end may be empty."""
        for file, values in self.set_in.items():
            yield f"For the command below, set these in {file}: {values_in_words(values)}"
        if self.trial.state == State.EARLY_STOPPED:
            yield f"It was stopped early. To train it to its end, run the command below{other_way}"

    @property
    def variables(self) -> list[str]:
        return _variables_for(self.trial.point)


def best_in(study: Study) -> TrialView:
    if study.best is None:
        constrained = " that meets its constraints" * bool(study.objective.constraints)
        raise ClientError(
            f"Experiment {study.name} has no result{constrained}{'' if study.completion_time else ' yet'}: "
            "the command `status` shows why"
        )
    return study.best


def best_of(cluster: Cluster, experiment: Experiment, *, with_baseline: bool = True) -> Best:
    """`with_baseline` lists the Trials if there is a baseline, so that `study` knows its result."""
    kept, around = best_in(Study(experiment)), Discovery(cluster).surroundings
    raw = _read_trial(cluster, kept.stored.key)
    needs_trials = with_baseline and raw and experiment.spec.baseline
    study = Study(experiment, trials_of(cluster, experiment) if needs_trials else ())
    container = _container_of(raw, around) if raw else {}
    set_in: dict[str, dict[str, str]] = {}
    for file, key, value in settings_of(container):
        set_in.setdefault(file, {})[key] = value
    words = [unescape(word, kept.name) for word in words_of(container)]
    return Best(
        study,
        view_of(read_trial(raw))._replace(result=kept.result) if raw else kept,
        raw is not None,
        arguments_for(experiment, tuned_container(experiment, around), kept.point),
        words if words and not {MODULE, SHIPPED} & set(words) else None,
        set_in,
    )


def _variables_for(parameters: dict[str, str]) -> list[str]:
    """Returns NAME=VALUE lines for a shell to source. Characters that a name cannot have become `_`."""
    owners: dict[str, str] = {}
    for name in parameters:
        variable = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
        if owners.setdefault(variable, name) != name:
            raise ClientError(
                f"{quoted(owners[variable])} and {quoted(name)} would both be {variable}: use -o json"
            )
    return [f"{variable}={shlex.quote(parameters[name])}" for variable, name in owners.items()]


def _read_trial(cluster: Cluster, key: Key) -> bytes | None:
    """None if the Trial is deleted, or the user may not read it."""
    try:
        return cluster.get(TRIALS, key)
    except ClusterError as error:
        if not error.is_forbidden:
            raise
        return None


def _container_of(raw_trial: bytes, around: Surroundings) -> Json:
    """The primary container with the longest command. Empty if none has one."""
    job = next(fields.find_all(decode(raw_trial, Any), "spec.runSpec"), None)
    containers = containers_in(job, read_trial(raw_trial).spec.primary_container_name, around)
    return max(
        (each for each in containers if each.get("command")), key=lambda each: len(words_of(each)), default={}
    )
