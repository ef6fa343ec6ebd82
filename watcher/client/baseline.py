"""How an Experiment's best result compares with its baseline, the point that the user runs today."""

from decimal import Decimal

import msgspec

from watcher.api.errors import InvalidSpecError
from watcher.api.experiment import Experiment
from watcher.api.view import TrialView
from watcher.search.initial_points import read_baseline
from watcher.search.parameters import read_space, with_dependencies


class Baseline(msgspec.Struct, rename="camel", frozen=True):
    name: str | None  # of its Trial. None if that is deleted, or not yet made
    parameters: dict[str, str]
    objective_value: str | None
    gain: float | None  # by how much the best result is better. None unless both count
    summary: str


def baseline_of(experiment: Experiment, trials: list[TrialView], best: TrialView | None) -> Baseline | None:
    spec = experiment.spec
    if not (spec.baseline and spec.objective):
        return None
    try:
        space = with_dependencies(read_space(spec.parameters), spec.conditional_parameters)
        [given] = read_baseline(spec.baseline, space).values()
    except InvalidSpecError:
        return None
    own = (trial for trial in trials if trial.runs(given))
    trial = max(own, key=lambda trial: (trial.result is not None, trial.place), default=None)
    if trial is None or trial.result is None:
        lack = f"Trial {trial.name} ended with none" if trial and trial.outcome else "it has none so far"
        summary = f"No result can be compared with the baseline's, as {lack}."
        return Baseline(trial and trial.name, trial.point if trial else given, None, None, summary)

    value, gain = trial.result.text, None
    if not trial.result.is_feasible or not (best and best.objective_value):
        summary = f"The baseline has {value}" + ", and breaks a constraint" * (not trial.result.is_feasible)
    else:
        difference = Decimal(best.objective_value) - Decimal(value)
        gain = max(0.0, float(difference if spec.objective.type == "maximize" else -difference))
        summary = f"The best result is {gain:.4g} better than the baseline's {value}"
        summary = summary if gain else f"There is no gain over the baseline, which has {value}"
    if sampled := [f"{name}={text}" for name, text in trial.point.items() if name not in given]:
        summary += f". The baseline ran with values that the search chose: {', '.join(sampled)}"
    return Baseline(trial.name, trial.point, value, gain, f"{summary}.")
