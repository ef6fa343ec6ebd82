"""The settings of `pbt`. Each Trial index has a fixed generation, so parallelism changes only the timing."""

import posixpath
from typing import NamedTuple

from watcher.api.collectors import files_of
from watcher.api.errors import InvalidSpecError
from watcher.api.experiment import Experiment
from watcher.api.text import quoted
from watcher.experiments.spec.algorithms import SETTINGS_PATH, Algorithm
from watcher.experiments.spec.problems import Problem

_REQUIRED = {
    "n_population": "the number of Trials in a generation",
    "truncation_threshold": "the share of them to replace, such as 0.2",
}
_RESAMPLE_PROBABILITY = 0.25  # as in Ray Tune


class Volume(NamedTuple):
    """Where checkpoints are copied from a parent to its child."""

    claim: str
    mount_path: str


class Population(NamedTuple):
    size: int
    truncation: float
    resample_probability: float
    volume: Volume | None

    def indexes(self, generation: int) -> range:
        return range(generation * self.size, (generation + 1) * self.size)


def read_population(experiment: Experiment, algorithm: Algorithm, warnings: list[Problem]) -> Population:
    settings, spec = algorithm.settings, experiment.spec
    for name, meaning in _REQUIRED.items():
        if name not in settings:
            raise InvalidSpecError(f"{SETTINGS_PATH} lacks {name}: pbt needs {meaning}")
    if spec.early_stopping:
        raise InvalidSpecError(
            "spec.earlyStopping cannot be used with pbt, which replaces poor Trials by itself: remove it"
        )
    size = settings["n_population"]
    if spec.max_trial_count is not None and spec.max_trial_count <= size:
        words = (
            f"leaves no room for a second generation of {size} Trials, so pbt is a random search: raise it"
        )
        warnings.append(Problem.at("spec.maxTrialCount", words))
    return Population(
        size,
        settings["truncation_threshold"],
        settings.get("resample_probability", _RESAMPLE_PROBABILITY),
        _read_volume(experiment, algorithm, warnings),
    )


def _read_volume(experiment: Experiment, algorithm: Algorithm, warnings: list[Problem]) -> Volume | None:
    folder, claim = map(algorithm.settings.get, ("suggestion_trial_dir", "checkpoint_claim"))
    if folder is None:
        if claim:
            raise InvalidSpecError(
                f"{SETTINGS_PATH} has checkpoint_claim but no suggestion_trial_dir: add the folder in which "
                "the job loads and saves its checkpoint"
            )
        return None
    files = files_of(experiment.spec.metrics_collector_spec, "spec.metricsCollectorSpec")
    if files and f"{files.folder}/".startswith(f"{posixpath.normpath(folder)}/"):
        raise InvalidSpecError(
            "spec.metricsCollectorSpec reads in suggestion_trial_dir, where a Trial would find its parent's "
            "metrics: write them to another folder"
        )
    if claim is None:
        claim = f"{experiment.name}-pbt"  # Katib's name for it
        words = (
            f"has no checkpoint_claim, so pods wait for the PersistentVolumeClaim {quoted(claim)}, which is "
            "not made for you: create it, or delete the Experiment and apply it with that setting"
        )
        warnings.append(Problem.at(SETTINGS_PATH, words))
    return Volume(claim, posixpath.normpath(folder))
