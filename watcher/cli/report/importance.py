"""Which parameters set the best Trials apart, by Optuna's PED-ANOVA."""

import warnings

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from watcher.cli.report.study import Axis, Study

FEWEST_RESULTS = 8
_FEWEST_BEST = 4
_BEST_SHARE = 0.1


def importances(study: Study) -> dict[str, float]:
    """Shares that add up to 1, the largest first. Empty if the results cannot tell."""
    axes = [axis for axis in study.axes if len(axis.choices) > 1 or axis.low < axis.high]
    if len(study.results) < FEWEST_RESULTS or len({result.loss for result in study.results}) < 2 or not axes:
        return {}
    distributions = {axis.name: _distribution(axis) for axis in axes}
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    replay = optuna.create_study(sampler=optuna.samplers.RandomSampler())
    for result in study.results:
        values = {axis.name: _value(axis, result.record["parameters"].get(axis.name, "")) for axis in axes}
        replay.add_trial(
            optuna.trial.create_trial(params=values, distributions=distributions, value=result.loss)
        )
    with warnings.catch_warnings(action="ignore"):
        # Against the whole space: a sampler crowds its Trials where the important parameters are good,
        # which would hide them from a comparison with the other Trials.
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(
            target_quantile=max(_BEST_SHARE, _FEWEST_BEST / len(study.results)), evaluate_on_local=False
        )
        return optuna.importance.get_param_importances(replay, evaluator=evaluator)


def _distribution(axis: Axis) -> BaseDistribution:
    return CategoricalDistribution(axis.choices) if axis.choices else FloatDistribution(0, 1)


def _value(axis: Axis, text: str) -> str | float:
    return text if axis.choices else axis.place(text)
