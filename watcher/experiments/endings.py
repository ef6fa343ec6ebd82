"""When an Experiment ends, and when an edit lets it go on. Pure."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from watcher.api import katib, limits
from watcher.api.conditions import Words
from watcher.api.experiment import Experiment, ExperimentSpec
from watcher.api.reasons import ExperimentReason as Reason
from watcher.api.reasons import State
from watcher.experiments.clocks import experiment_clock, trial_clock
from watcher.search.history import History

_RESUME = "set resumePolicy to LongRunning"


class Ending(NamedTuple):
    state: str
    reason: str
    words: Words


def budget(spec: ExperimentSpec) -> int:
    return min(spec.max_trial_count or limits.EXPERIMENT_TRIALS, limits.EXPERIMENT_TRIALS)


def trials_left(spec: ExperimentSpec, history: History) -> int:
    """How many more Trials may start now. One that has not finished may yet need a whole training."""
    outcomes = history.outcomes
    left = budget(spec) - outcomes.total
    if spec.max_trainings:
        return min(left, math.floor(spec.max_trainings - outcomes.trainings) - len(outcomes.active))
    return left


def cut_off(experiment: Experiment, history: History, now: float, is_draining: bool = False) -> str:
    """Why running Trials must be stopped now: spec.stop, a time budget or patience.

    Empty if there is no reason.
    """
    spec = experiment.spec
    if spec.stop:
        return Reason.STOPPED
    if (
        spec.active_deadline_seconds
        and experiment_clock(experiment, now, is_draining).seconds >= spec.active_deadline_seconds
    ):
        return Reason.DEADLINE_REACHED
    if spec.max_trial_seconds and trial_clock(history, now).seconds >= spec.max_trial_seconds:
        return Reason.TRIAL_SECONDS_REACHED
    if spec.patience and max(history.results.since_best, experiment.internal.spent_patience) >= spec.patience:
        return Reason.PATIENCE_EXHAUSTED
    return ""


def seconds_to_cut_off(
    experiment: Experiment, history: History, now: float, is_draining: bool
) -> list[float]:
    """The seconds until each time budget runs out, if nothing else happens."""
    spec, waits = experiment.spec, []
    if spec.active_deadline_seconds:
        clock = experiment_clock(experiment, now, is_draining)
        waits.append(clock.seconds_until(spec.active_deadline_seconds))
    if spec.max_trial_seconds:
        waits.append(trial_clock(history, now).seconds_until(spec.max_trial_seconds))
    return [wait for wait in waits if wait is not None]


def cut_off_words(spec: ExperimentSpec, reason: str) -> tuple[str, str]:
    """What has happened, and the edit that undoes it."""
    words: dict[str, tuple[str, str]] = {
        Reason.DEADLINE_REACHED: (
            f"The Experiment has run for its activeDeadlineSeconds, {spec.active_deadline_seconds}",
            "raise activeDeadlineSeconds",
        ),
        Reason.TRIAL_SECONDS_REACHED: (
            f"The Trials have run for the Experiment's maxTrialSeconds, {spec.max_trial_seconds}",
            "raise maxTrialSeconds",
        ),
        Reason.PATIENCE_EXHAUSTED: (
            f"The Experiment's patience is used up: {spec.patience} results brought no new best",
            "raise patience",
        ),
    }
    return words.get(reason, ("The Experiment was stopped through spec.stop", "clear spec.stop"))


def after_cut_off(spec: ExperimentSpec, history: History, reason: str) -> Ending:
    return _by_result(spec, history, reason, *cut_off_words(spec, reason), reason_of_failure=reason)


def by_the_trials(experiment: Experiment, history: History) -> Ending | None:
    """The ending that the Trials' outcomes call for, if any."""
    spec, outcomes, best = experiment.spec, history.outcomes, history.results.best
    if history.search is None:
        return None
    objective = history.search.objective
    if objective.goal is not None and best and best.loss <= objective.loss(objective.goal):
        return Ending(
            State.SUCCEEDED, Reason.GOAL_REACHED, Words(f"The goal of {objective.goal:g} is reached")
        )

    if (question := history.results.question).time > experiment.internal.asked_at:
        what = "The objective is ambiguous, so no more Trials start"
        resume = f"correct metricsCollectorSpec, and {_RESUME}" * (spec.resume_policy == "Never")
        return Ending(State.FAILED, Reason.AMBIGUOUS_METRIC, Words(what, resume, question.message))

    finished, failures = _counts(experiment, history)
    failed = f"{failures} of {outcomes.total} Trials failed or reported no objective"
    if spec.max_failed_trial_count is not None:
        if failures >= max(1, spec.max_failed_trial_count):
            what = f"{failed}, and maxFailedTrialCount is {spec.max_failed_trial_count}"
            return _failure(spec, history, Reason.FAILED, what, "raise maxFailedTrialCount")
    elif not spec.counts_trials and not best and failures >= limits.FAILURES_WITHOUT_BUDGET:
        what = f"{failed}, none has a result, and there is no maxTrialCount"
        return _failure(spec, history, Reason.FAILED, what, "give it a maxTrialCount")

    if outcomes.active:
        return None
    if finished >= budget(spec):
        what = f"{finished} Trials have finished" if finished > 1 else "Its one Trial has finished"
        return _by_result(spec, history, Reason.MAX_TRIALS_REACHED, what, "raise maxTrialCount")
    if spec.max_trainings and trials_left(spec, history) <= 0:
        what = f"The compute of {spec.max_trainings} full training{'s' * (spec.max_trainings > 1)} is used up"
        return _by_result(spec, history, Reason.MAX_TRIALS_REACHED, what, "raise maxTrainings")
    if history.search.scheduler.is_exhausted(history):
        what = f"The search is complete after {finished} Trials"
        return _by_result(spec, history, Reason.SEARCH_ENDED, what, "add initialPoints or widen the space")
    return None


def recorded_ending(experiment: Experiment, history: History, now: float) -> Ending | None:
    """The ending that the status records, or None if there is none or an edit lets the Experiment go on."""
    status, spec = experiment.status, experiment.spec
    if status.ending is None or status.ending.reason == Reason.INVALID_SPEC:
        return None
    recorded = Ending(status.ending.type, status.ending.reason, experiment.words)
    if experiment.generation == status.observed_generation or not _can_be_lifted(experiment, history):
        return recorded
    reason = cut_off(experiment, history, now)
    current = by_the_trials(experiment, history) or (after_cut_off(spec, history, reason) if reason else None)
    if spec.resume_policy != "Never":
        return current if current is None or recorded.state == State.FAILED else recorded
    if current is None and not recorded.words.remedy:
        return recorded._replace(words=replace(recorded.words, remedy=_RESUME))
    return recorded


def _can_be_lifted(experiment: Experiment, history: History) -> bool:
    ending = experiment.status.ending
    if history.search is None or ending is None or ending.reason == Reason.GOAL_REACHED:
        return False
    if experiment.status.internal is not None:
        return True
    return ending.reason == Reason.MAX_TRIALS_REACHED or katib.has_ended_for_failures(ending.message)


def _counts(experiment: Experiment, history: History) -> tuple[int, int]:
    """The numbers of finished and of failed Trials.

    Katib's stored counts may include Trials that are gone.
    """
    status, outcomes = experiment.status, history.outcomes
    if status.ending is None or experiment.internal.outcomes:
        return outcomes.finished, outcomes.failures
    failures = status.trials_failed + status.trial_metrics_unavailable
    return max(outcomes.finished, status.trials), max(outcomes.failures, failures)


def _by_result(
    spec: ExperimentSpec,
    history: History,
    reason: str,
    what: str,
    remedy: str,
    reason_of_failure: str = Reason.FAILED,
) -> Ending:
    if history.results.best:
        return Ending(State.SUCCEEDED, reason, Words(what))
    lack = "no result meets the constraints" if history.results.infeasible else "no Trial has a result"
    if history.results.out_of_time and not history.results.infeasible:
        lack = "the time limit of a Trial came before any value"
        remedy = f"raise the trialTemplate's activeDeadlineSeconds, and {remedy}"
    return _failure(spec, history, reason_of_failure, f"{what}, but {lack}", remedy)


def _failure(spec: ExperimentSpec, history: History, reason: str, what: str, remedy: str) -> Ending:
    remedy += f", and {_RESUME}" if spec.resume_policy == "Never" else ""
    return Ending(State.FAILED, reason, Words(what, remedy, history.results.last_failure))
