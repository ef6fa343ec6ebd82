"""The status that an Experiment should have. Pure."""

from msgspec.structs import replace

from watcher.api.conditions import Conditions, Obstacle, find, holds, with_current
from watcher.api.experiment import INTERNAL_VERSION, Experiment, ExperimentStatus, Internal
from watcher.api.reasons import ExperimentReason as Reason
from watcher.api.reasons import State
from watcher.api.times import stamp
from watcher.experiments.ledger import PENDING, Ledger
from watcher.experiments.plan import Plan

_UNKNOWN_KEYS_SHOWN = 10
_FROM_A_TRIAL = ". Warning from Trial "


def status_of(
    experiment: Experiment, ledger: Ledger, plan: Plan, covered: str, setback: Obstacle | None, now: float
) -> ExperimentStatus:
    """`setback` is why the latest attempt to make a Trial failed."""
    before = experiment.status
    outcomes, adopted = ledger.packed()
    origin = "" if experiment.origin == experiment.uid else experiment.origin
    internal = Internal(
        INTERNAL_VERSION,
        experiment.uid,
        plan.fingerprints,
        outcomes,
        adopted,
        covered,
        ledger.best_loss,
        origin,
    )
    return ExperimentStatus(
        conditions=_conditions(experiment, ledger, plan, setback, now),
        start_time=before.start_time or stamp(now),
        completion_time=(before.completion_time or stamp(now)) if plan.ending else None,
        observed_generation=experiment.generation,
        current_optimal_trial=ledger.best,
        trials=ledger.total,
        trials_pending=ledger.count(PENDING),
        trials_running=ledger.count(State.RUNNING),
        trials_succeeded=ledger.count(State.SUCCEEDED),
        trials_failed=ledger.count(State.FAILED),
        trials_killed=ledger.count(State.KILLED),
        trials_early_stopped=ledger.count(State.EARLY_STOPPED),
        trial_metrics_unavailable=ledger.count(State.METRICS_UNAVAILABLE),
        pending_trial_list=ledger.listed(PENDING),
        running_trial_list=ledger.listed(State.RUNNING),
        succeeded_trial_list=ledger.listed(State.SUCCEEDED),
        failed_trial_list=ledger.listed(State.FAILED),
        killed_trial_list=ledger.listed(State.KILLED),
        early_stopped_trial_list=ledger.listed(State.EARLY_STOPPED),
        metrics_unavailable_trial_list=ledger.listed(State.METRICS_UNAVAILABLE),
        internal=internal,
    )


def status_with(experiment: Experiment, obstacle: Obstacle, now: float) -> ExperimentStatus:
    """The stored status with only its current condition changed, unless the Experiment has ended."""
    status = experiment.status
    if status.ending:
        return status
    conditions = with_current(status.conditions, State.RUNNING, False, *obstacle, now)
    return replace(status, conditions=conditions, observed_generation=experiment.generation)


def _conditions(
    experiment: Experiment, ledger: Ledger, plan: Plan, setback: Obstacle | None, now: float
) -> Conditions:
    before = experiment.status
    of_trials = f"{_FROM_A_TRIAL}{ledger.warning}" if ledger.warning else ""
    ending, warning = plan.ending, _warning(experiment) + of_trials
    lifted = {State.SUCCEEDED, State.FAILED} - {ending and ending.state}
    conditions = tuple(entry for entry in before.conditions if entry.type not in lifted)

    def put(kind: str, true: bool, reason: str, message: str) -> None:
        nonlocal conditions
        conditions = with_current(conditions, kind, true, reason, message, now)

    if not find(conditions, State.CREATED):
        put(State.CREATED, True, Reason.CREATED, "Experiment is created")
    if before.ending and not ending and ledger.total:
        put(State.RESTARTING, True, Reason.RESTARTING, "maxTrialCount was raised")
    if holds(conditions, State.SUSPENDED) and not experiment.spec.suspend:
        put(State.SUSPENDED, False, Reason.RESUMED, "Experiment is resumed")

    if ending:
        for kind in (State.RESTARTING, State.SUSPENDED, State.RUNNING):
            if entry := find(conditions, kind):
                put(kind, False, entry.reason, "Experiment has ended")
        suffix = warning if ending.reason == Reason.INVALID_SPEC else of_trials
        # A recorded ending has the warning already, and keeps it when the Trials are deleted.
        put(
            ending.state,
            True,
            ending.reason,
            ending.message + ("" if _FROM_A_TRIAL in ending.message else suffix),
        )
    elif experiment.spec.suspend:
        put(State.RUNNING, False, Reason.SUSPENDED, "Experiment is suspended")
        put(State.SUSPENDED, True, Reason.SUSPENDED, f"spec.suspend is true; unset it to go on{warning}")
    elif obstacle := plan.obstacle or setback:
        put(State.RUNNING, False, obstacle.reason, obstacle.message + warning)
    elif ledger.waiting:
        name = min(ledger.waiting)
        cause = ledger.waiting[name]
        message = f"{len(ledger.waiting)} of {len(ledger.active)} Trials wait. {name}: {cause.message}"
        running = ledger.count(State.RUNNING) > 0
        put(State.RUNNING, running, Reason.RUNNING if running else cause.reason, message + warning)
    elif ledger.total or find(conditions, State.RUNNING):
        put(State.RUNNING, True, Reason.RUNNING, f"Experiment is running{warning}")
    return conditions


def _warning(experiment: Experiment) -> str:
    keys = experiment.unknown_keys[:_UNKNOWN_KEYS_SHOWN]
    return f". Unknown fields are ignored: {', '.join(keys)}" if keys else ""
