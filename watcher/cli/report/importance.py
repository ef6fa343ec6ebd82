"""How much of the objective's variance each parameter explains, by Optuna's random forest."""

import math

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from watcher.cli.report.study import Axis, Study

FEWEST_RESULTS = 8
_MOST_RESULTS = 2000


def importances(study: Study) -> dict[str, float]:
    """Shares that add up to 1, the largest first. Empty if the results cannot tell."""
    axes = [axis for axis in study.axes if len(axis.choices) > 1 or axis.low < axis.high]
    losses = sorted({result.loss for result in study.results})
    if len(study.results) < FEWEST_RESULTS or len(losses) < 2 or not axes:
        return {}
    # Ranks stand in for values, or one Trial that diverged would be all there is to explain.
    ranks = {loss: rank for rank, loss in enumerate(losses)}
    distributions = {axis.name: _distribution(axis) for axis in axes}
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    replay = optuna.create_study(sampler=optuna.samplers.RandomSampler())
    for result in study.ranked[:: math.ceil(len(study.results) / _MOST_RESULTS)]:
        values = {axis.name: _value(axis, result.record["parameters"].get(axis.name, "")) for axis in axes}
        replay.add_trial(
            optuna.trial.create_trial(params=values, distributions=distributions, value=ranks[result.loss])
        )
    evaluator = optuna.importance.MeanDecreaseImpurityImportanceEvaluator(seed=0)
    return optuna.importance.get_param_importances(replay, evaluator=evaluator)


def _distribution(axis: Axis) -> BaseDistribution:
    return CategoricalDistribution(axis.choices) if axis.choices else FloatDistribution(0, 1)


def _value(axis: Axis, text: str) -> str | float:
    return text if axis.choices else axis.place(text)
