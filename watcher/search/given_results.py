"""Turns the results that an Experiment's spec lists into Trials, so that a search learns from both alike."""

from watcher.api.experiment import Experiment, text_of
from watcher.api.reasons import State
from watcher.api.results import TrialResult
from watcher.api.trial import Assignment, Trial, TrialSpec, TrialStatus


def given_trials(experiment: Experiment) -> list[Trial]:
    """The results that the spec's `warmStart` lists, as if another Experiment's Trials had them."""
    trials, spec = [], experiment.spec
    for number, given in enumerate(spec.warm_start.results if spec.warm_start else ()):
        point = tuple(Assignment(name, text_of(value)) for name, value in given.parameters.items())
        result = TrialResult(metrics={name: text_of(value) for name, value in given.metrics.items()})
        key = experiment.namespace, f"warmStart.results[{number}]"  # no real Trial has such a name
        own = TrialSpec(objective=spec.objective, parameter_assignments=point)
        trials.append(Trial(key, "", 0, 0, own, TrialStatus(result=result), State.SUCCEEDED, None, ""))
    return trials
