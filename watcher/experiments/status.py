"""The status that an Experiment should have. Pure."""

from functools import partial

from msgspec.structs import replace

from watcher.api import limits
from watcher.api.conditions import RUNNING, Conditions, Note, Obstacle, Words, find, holds, with_current
from watcher.api.errors import Problem
from watcher.api.experiment import Experiment, ExperimentStatus
from watcher.api.reasons import ExperimentReason as Reason
from watcher.api.reasons import State
from watcher.api.times import seconds_of, stamp
from watcher.api.view import PENDING
from watcher.experiments.clocks import paused_seconds, trial_clock
from watcher.experiments.endings import cut_off_words
from watcher.experiments.plan import Plan, has_ended
from watcher.search.history import History
from watcher.trials.status import REWORD_SECONDS, same_but_for_quote

CLOCK_SECONDS = 30  # how often the status is written for `trialSeconds` alone

_MOST_SHOWN = 10
_REFUSALS = (Reason.JOB_NOT_CREATED, Reason.TRIAL_NOT_CREATED, Reason.TRIAL_NOT_CHANGED)

_Notes = list[tuple[str, str]]


def status_of(
    experiment: Experiment,
    history: History,
    plan: Plan,
    warnings: tuple[Problem, ...],
    refusal: Obstacle | None,
    now: float,
) -> ExperimentStatus:
    """Builds the status. `refusal` is why the latest try to create or edit a Trial failed."""
    before, outcomes, saved = experiment.status, history.outcomes, history.to_stored()
    notes = _notes(experiment, history, warnings)
    conditions, words = _conditions(experiment, history, plan, notes, refusal, now)
    is_reworded = [each.message for each in before.conditions[-1:]] != [conditions[-1].message]
    was_paused, is_paused = (_pause(each) for each in (before.conditions, conditions))
    paused = (
        paused_seconds(experiment, now) if was_paused != is_paused else experiment.internal.paused_seconds
    )
    # A tried_template of None, from an older release, skips the dry run. The edit that resumes an Experiment
    # may bring a new template, so None becomes "" then.
    tried, is_resumed = experiment.internal.tried_template, has_ended(experiment) and not plan.ending
    has_asked = plan.ending is not None and plan.ending.reason == Reason.AMBIGUOUS_METRIC
    status = ExperimentStatus(
        conditions=conditions,
        start_time=before.start_time or stamp(now),
        completion_time=(before.completion_time or stamp(now)) if plan.ending else None,
        observed_generation=experiment.generation,
        current_optimal_trial=saved.best,
        pareto_trials=saved.front,
        trials=outcomes.total,
        trials_pending=outcomes.count(PENDING),
        trials_running=outcomes.count(State.RUNNING),
        trials_succeeded=outcomes.count(State.SUCCEEDED),
        trials_failed=outcomes.count(State.FAILED),
        trials_killed=outcomes.count(State.KILLED),
        trials_early_stopped=outcomes.count(State.EARLY_STOPPED),
        trial_metrics_unavailable=outcomes.count(State.METRICS_UNAVAILABLE),
        pending_trial_list=outcomes.listed(PENDING),
        running_trial_list=outcomes.listed(State.RUNNING),
        succeeded_trial_list=outcomes.listed(State.SUCCEEDED),
        failed_trial_list=outcomes.listed(State.FAILED),
        killed_trial_list=outcomes.listed(State.KILLED),
        early_stopped_trial_list=outcomes.listed(State.EARLY_STOPPED),
        metrics_unavailable_trial_list=outcomes.listed(State.METRICS_UNAVAILABLE),
        trial_seconds=before.trial_seconds,
        trainings=round(outcomes.trainings, 2) if experiment.spec.max_trainings else None,
        internal=replace(
            saved.internal,
            uid=experiment.uid,
            origin="" if experiment.origin == experiment.uid else experiment.origin,
            tried_template=(tried or "") if is_resumed else tried,
            closing=plan.closing,
            at_creation=experiment.at_creation,
            words=words if is_reworded else experiment.internal.words,
            spent_patience=_spent_patience(experiment, plan),
            paused_seconds=round(paused),
            downtime_until=experiment.internal.downtime_until,
            asked_at=history.results.question.time if has_asked else experiment.internal.asked_at,
        ),
    )
    is_of_older_release = before.internal is not None and before.internal.finished_seconds is None
    if is_of_older_release and before.ending and replace(status, internal=before.internal) == before:
        return before  # an upgrade leaves what has ended as it is
    clock = trial_clock(history, now)
    is_due = abs(round(clock.seconds) - before.trial_seconds) >= clock.speed * CLOCK_SECONDS
    return replace(status, trial_seconds=round(clock.seconds)) if is_due or status != before else status


def status_with(experiment: Experiment, obstacle: Obstacle, now: float) -> ExperimentStatus:
    """The stored status with only its current condition changed, unless the Experiment has ended."""
    status = experiment.status
    if status.ending:
        return status
    conditions = with_current(status.conditions, State.RUNNING, False, obstacle.reason, obstacle.message, now)
    return replace(status, conditions=conditions, observed_generation=experiment.generation)


def _spent_patience(experiment: Experiment, plan: Plan) -> int:
    if (plan.ending.reason if plan.ending else plan.closing) != Reason.PATIENCE_EXHAUSTED:
        return 0
    return experiment.internal.spent_patience or experiment.spec.patience or 0


def _pause(conditions: Conditions) -> str:
    """Why the Experiment's clock stands still. Empty if it runs."""
    if holds(conditions, State.SUSPENDED):
        return "suspended"
    return "ended" if holds(conditions, State.SUCCEEDED) or holds(conditions, State.FAILED) else ""


def _conditions(
    experiment: Experiment, history: History, plan: Plan, notes: _Notes, refusal: Obstacle | None, now: float
) -> tuple[Conditions, Words | None]:
    """Also returns the words of the condition that it has set last."""
    before, ending, total = experiment.status, plan.ending, history.outcomes.total
    lifted = {State.SUCCEEDED, State.FAILED} - {ending and ending.state}
    conditions = tuple(entry for entry in before.conditions if entry.type not in lifted)
    last: Words | None = None

    def put(kind: str, true: bool, reason: str, words: Words) -> None:
        nonlocal conditions, last
        conditions, last = with_current(conditions, kind, true, reason, words.message, now), _bounded(words)

    if not find(conditions, State.CREATED):
        put(State.CREATED, True, Reason.CREATED, Words("Experiment is created"))
    if before.ending and not ending and total:
        put(State.RESTARTING, True, Reason.RESTARTING, Words("An edit lets the Experiment go on"))
    if holds(conditions, State.SUSPENDED) and not experiment.spec.suspend:
        put(State.SUSPENDED, False, Reason.RESUMED, Words("Experiment is resumed"))

    if ending:
        is_edited = 0 < before.observed_generation != experiment.generation
        if is_edited and has_ended(experiment) and plan.obstacle and not history.search:
            notes = [(Note.EDIT, f"The latest edit has no effect: {plan.obstacle.message}"), *notes]
        for kind in (State.RESTARTING, State.SUSPENDED, State.RUNNING):
            if entry := find(conditions, kind):
                put(kind, False, entry.reason, Words("Experiment has ended"))
        put(ending.state, True, ending.reason, _final_words(experiment, ending.words, notes))
        return conditions, last
    saying = partial(Words, cause=_why_no_best(history), notes=tuple(notes))
    if experiment.spec.suspend:
        put(State.RUNNING, False, Reason.SUSPENDED, Words("Experiment is suspended"))
        put(State.SUSPENDED, True, Reason.SUSPENDED, saying("spec.suspend is true; unset it to go on"))
    elif obstacle := plan.obstacle or refusal:
        if not _only_rewords(experiment, obstacle, now):
            put(State.RUNNING, False, obstacle.reason, saying(obstacle.message))
    elif wait := _wait(history):
        views = history.outcomes.active.values()
        runs = any(view.state == State.RUNNING and not view.is_being_deleted for view in views)
        put(State.RUNNING, runs, Reason.RUNNING if runs else wait.reason, saying(wait.message))
    elif plan.closing:
        what = cut_off_words(experiment.spec, plan.closing)[0]
        put(State.RUNNING, True, Reason.RUNNING, saying(f"{what}. Its Trials are being stopped"))
    elif total or find(conditions, State.RUNNING):
        put(State.RUNNING, True, Reason.RUNNING, saying(RUNNING))
    return conditions, last


def _bounded(words: Words) -> Words | None:
    """None for a message that had to be cut, whose parts could be of any size."""
    return words if len(words.message) < limits.MESSAGE_CHARACTERS - 10 else None


def _only_rewords(experiment: Experiment, refusal: Obstacle, now: float) -> bool:
    """True if only the server's error text changed.

    Writing that would trigger another reconcile, and loop.
    """
    status = experiment.status
    if refusal.reason not in _REFUSALS or experiment.generation != status.observed_generation:
        return False
    return any(
        (last.type, last.reason) == (State.RUNNING, refusal.reason)
        and now - seconds_of(last.last_update_time, 0) < REWORD_SECONDS
        and same_but_for_quote(last.message, refusal.message)
        for last in status.conditions[-1:]
    )


def _wait(history: History) -> Obstacle | None:
    """What the unfinished Trials wait for, in the words of the one that says most. None if none waits."""
    views = history.outcomes.active
    if held := min((name for name, view in views.items() if view.is_being_deleted), default=""):
        return Obstacle(
            Reason.TRIAL_BEING_DELETED,
            f"Trial {held} is being deleted, and keeps its place until it is gone. If that lasts, look at "
            f"its finalizers: kubectl get trial {held} -o jsonpath='{{.metadata.finalizers}}'",
        )
    waits = {name: wait for name, view in views.items() if (wait := view.wait)}
    if not waits:
        return None
    # Of several equal jobs in a queue, Kueue explains only one.
    name = min(waits, key=lambda each: (-len(waits[each].message), each))
    return Obstacle(
        waits[name].reason, f"{len(waits)} of {len(views)} Trials wait. {name}: {waits[name].message}"
    )


def _why_no_best(history: History) -> str:
    """Failures before the first result often mean a faulty template. Empty if there is nothing to say."""
    results = history.results
    count = history.outcomes.failures + results.out_of_time
    if results.infeasible and not results.best:
        return f"No result meets the constraints yet, and {results.infeasible} break them"
    if results.best or not results.last_failure:
        return ""
    alike = ", all in the same way" if count > 1 and results.failures_are_alike else ""
    failed = f"{count} failed or reported no objective{alike}"
    return f"No Trial has a result yet, and {failed}. {results.last_failure}"


def _notes(experiment: Experiment, history: History, warnings: tuple[Problem, ...]) -> _Notes:
    notes: _Notes = []
    if defaults := ", ".join(f"{key} {value}" for key, value in experiment.defaults.items()):
        notes.append((Note.CONFIG, f"Defaults from the controller's config: {defaults}"))
    if experiment.spec.warm_start and history.search:
        used, left_out = history.warm_start_results[True], history.warm_start_results[False]
        outside = f", and {left_out} outside the space are left out" if left_out else ""
        notes.append((Note.WARM_START, f"Warm start: {used} earlier results are used{outside}"))
    if keys := experiment.unknown_keys[:_MOST_SHOWN]:
        notes.append((Note.UNKNOWN_KEYS, f"Unknown fields are ignored: {', '.join(map(str, keys))}"))
    notes += [(Note.SPEC, f"Warning: {each}") for each in warnings[:_MOST_SHOWN]]
    if of_trials := history.results.warning or history.results.twins.warning:
        notes.append((Note.TRIAL, f"Warning from Trial {of_trials}"))
    return notes


def _final_words(experiment: Experiment, words: Words, notes: _Notes) -> Words:
    """Stored notes are kept, as their Trials and ConfigMaps may be deleted. The config may have changed."""
    is_edited = experiment.generation != experiment.status.observed_generation
    lasting = {Note.TRIAL, Note.WARM_START} if is_edited else set(Note) - {Note.CONFIG}
    kept = [each for each in words.notes if each[0] in lasting]
    kinds = {kind for kind, _ in kept}
    return replace(words, notes=(*kept, *(each for each in notes if each[0] not in kinds)))
