"""Early stopping. A running Trial is judged by where it stands now, so a restart changes no verdict."""

from bisect import bisect_left
from typing import NamedTuple

from watcher.api.results import Point as Step
from watcher.experiments.history import History
from watcher.experiments.indexes.curves import Medians, Rungs, at_or_before, best_loss
from watcher.experiments.result import as_loss
from watcher.experiments.row import Curve
from watcher.experiments.schedulers import Places, Stop
from watcher.experiments.spec.algorithms import StoppingRule


class _Comparison(NamedTuple):
    step: int
    standing: Step
    threshold: float  # a loss
    meaning: str


def stop_early(history: History, places: Places) -> list[Stop]:
    """A Trial that is ahead of the Experiment's best result is spared."""
    search, best = history.search, history.results.best
    if search is None or (rule := search.stopping) is None:
        return []
    objective, stops = search.objective, []
    for row in history.outcomes.active.values():
        curve = () if row.trial.spec.stop or row.trial.terminating else row.curve(objective)
        if not curve or (best and best_loss(objective, curve[-1]) < best.loss):
            continue
        found = None
        if history.medians:
            found = _with_median(curve, rule, history.medians)
        elif history.rungs:
            found = _with_rung(curve, rule, history.rungs)
        if found and (loss := best_loss(objective, found.standing)) > found.threshold:
            why = (
                f"The rule {rule.name} stopped it at step {found.step}: its best "
                f"{objective.objective_metric_name} by then, {as_loss(objective, loss):.6g}, was worse than "
                f"{as_loss(objective, found.threshold):.6g}, {found.meaning}."
            )
            stops.append(Stop(row.name, why))
    return sorted(stops)


def _with_median(curve: Curve, rule: StoppingRule, medians: Medians) -> _Comparison | None:
    newest = curve[-1]
    median = medians.at(newest.step) if newest.step >= rule.start_step else None
    if median is None:
        return None
    return _Comparison(newest.step, newest, median, "the median of the succeeded Trials' running means")


def _with_rung(curve: Curve, rule: StoppingRule, rungs: Rungs) -> _Comparison | None:
    """At the highest rung that this Trial and enough others have reached."""
    for rung in sorted(rungs.reached_by(curve), reverse=True):
        losses = rungs.losses_at(rung)
        if len(losses) >= rule.min_trials_required:
            kept = max(len(losses) // rule.reduction_factor, 1)
            meaning = f"the cut-off for the best {kept} of {len(losses)} Trials"
            return _Comparison(rung, _standing_at(curve, rung), losses[kept - 1], meaning)
    return None


def _standing_at(curve: Curve, step: int) -> Step:
    """The newest value up to `step`. If it may have been thinned out, the next, in the Trial's favour."""
    before, after = at_or_before(curve, step), curve[bisect_left(curve, step, key=lambda each: each.step)]
    return before if before and before.ordinal + 1 == after.ordinal else after
