"""What to do next for an Experiment. Pure: no I/O and no clock, and no look at finished Trials."""

from itertools import islice
from typing import NamedTuple

from watcher.api import limits
from watcher.api.conditions import Obstacle
from watcher.api.experiment import Experiment, ExperimentSpec
from watcher.api.reasons import ExperimentReason as Reason
from watcher.api.reasons import State
from watcher.api.trial import Trial
from watcher.experiments.design import Design
from watcher.experiments.ledger import Ledger
from watcher.experiments.proposals import Proposals
from watcher.experiments.score import as_loss

BATCH = 32  # of each kind of write in one pass, so that status and other Experiments get their turn


class Ending(NamedTuple):
    state: str
    reason: str
    message: str


class Plan(NamedTuple):
    ending: Ending | None = None
    obstacle: Obstacle | None = None  # why no Trial is made
    fingerprints: dict[str, str] = {}
    must_record: bool = False  # status has to be stored before anything else is done
    start: list[int] = []  # indexes of the Trials to make
    kill: list[Trial] = []
    suspend: list[Trial] = []
    resume: list[Trial] = []


def plan(
    experiment: Experiment,
    ledger: Ledger,
    design: Design | None,
    proposals: Proposals | None,
    problem: Obstacle | None,
) -> Plan:
    """`design` is None if the spec is invalid. `problem` says why, or why there is no template."""
    spec, stored = experiment.spec, experiment.internal.fingerprints
    edit = spec_edit(experiment, ledger, design)
    ending = standing_ending(experiment, ledger)
    fingerprints = design.fingerprints if design and not edit and not ending else stored
    if ending is None and problem and problem.reason == Reason.INVALID_SPEC and not ledger.total:
        ending = Ending(State.FAILED, *problem)
    if ending is None and design and not edit:
        ending = _new_ending(spec, design, ledger, exhausted=bool(proposals and proposals.exhausted))

    recorded = experiment.status.ending
    if fingerprints != stored or (ending and ending.reason) != (recorded and recorded.reason):
        return Plan(ending, edit or problem, fingerprints, must_record=True)

    start: list[int] = []
    if proposals and not (ending or edit or problem or spec.suspend):
        room = min(spec.parallel_trial_count - len(ledger.active), budget(spec) - ledger.total, BATCH)
        start = proposals.startable(room, budget(spec)) if room > 0 else []
    kill, suspend, resume = [], [], []
    if ending and design and spec.unfinished_trials == "Kill":
        kill = list(islice((trial for trial in ledger.active.values() if not trial.spec.stop), BATCH))
    elif spec.suspend:
        suspend = list(islice((trial for trial in ledger.active.values() if not trial.spec.suspend), BATCH))
    elif not experiment.errors:  # a `suspend` that cannot be read is no order to resume
        resume = list(islice(ledger.suspended.values(), BATCH))
    return Plan(ending, edit or problem, fingerprints, False, start, kill, suspend, resume)


def budget(spec: ExperimentSpec) -> int:
    return min(spec.max_trial_count or limits.EXPERIMENT_TRIALS, limits.EXPERIMENT_TRIALS)


def spec_edit(experiment: Experiment, ledger: Ledger, design: Design | None) -> Obstacle | None:
    """Whether an edit has made the Trials so far incomparable with those to come."""
    stored = experiment.internal.fingerprints
    if not design or not ledger.total:
        return None
    fields = [f"spec.{name}" for name, now in design.fingerprints.items() if stored.get(name, now) != now]
    if not fields:
        return None
    return Obstacle(
        Reason.SPEC_CHANGED,
        f"{' and '.join(fields)} changed after Trials were made, so no more are: "
        "undo the edit, or apply the new spec under another name",
    )


def standing_ending(experiment: Experiment, ledger: Ledger) -> Ending | None:
    """The ending that status records, unless an edit can lift it."""
    recorded, spec = experiment.status.ending, experiment.spec
    if recorded is None or recorded.reason == Reason.INVALID_SPEC:
        return None
    if recorded.reason == Reason.MAX_TRIALS_REACHED and not experiment.errors:
        # Katib's count may include Trials that are gone.
        made = ledger.total if experiment.internal.outcomes else max(ledger.total, experiment.status.trials)
        if budget(spec) > made and spec.resume_policy != "Never":
            return None
        if budget(spec) > made:
            hint = f"{made} Trials have finished. To run more, set resumePolicy to LongRunning"
            return Ending(recorded.type, recorded.reason, hint)
    return Ending(recorded.type, recorded.reason, recorded.message)


def _new_ending(spec: ExperimentSpec, design: Design, ledger: Ledger, exhausted: bool) -> Ending | None:
    objective = design.objective
    goal = None if objective.goal is None else as_loss(objective, objective.goal)
    if goal is not None and ledger.best_loss is not None and ledger.best_loss <= goal:
        return Ending(State.SUCCEEDED, Reason.GOAL_REACHED, f"The goal of {objective.goal:g} is reached")

    failed = f"{ledger.failures} of {ledger.total} Trials failed or reported no objective"
    if spec.max_failed_trial_count is not None:
        if ledger.failures >= max(1, spec.max_failed_trial_count):
            message = f"{failed}, and maxFailedTrialCount is {spec.max_failed_trial_count}"
            return Ending(State.FAILED, Reason.FAILED, _with_failure(message, ledger))
    elif not spec.max_trial_count and not ledger.best and ledger.failures >= limits.FAILURES_WITHOUT_BUDGET:
        message = f"{failed}, none has a result, and no budget would end this"
        return Ending(State.FAILED, Reason.FAILED, _with_failure(message, ledger))

    if ledger.active:
        return None
    if ledger.finished >= budget(spec):
        reason, message = Reason.MAX_TRIALS_REACHED, f"{ledger.finished} Trials have finished"
    elif exhausted:
        reason, message = Reason.SEARCH_ENDED, f"The search is complete after {ledger.finished} Trials"
    else:
        return None
    if ledger.best is None:
        message = _with_failure(f"{message}, but none has a result", ledger)
    return Ending(State.SUCCEEDED, reason, message)


def _with_failure(message: str, ledger: Ledger) -> str:
    return f"{message}. {ledger.last_failure}" if ledger.last_failure else message
