"""The next step for a Trial, as a pure function: no I/O and no clock."""

from enum import Enum, auto

from watcher.api.errors import InvalidSpecError
from watcher.api.reasons import Reason, State
from watcher.api.trial import Trial
from watcher.trials import attempts
from watcher.trials.actions import Action, Request, Settled, Wait
from watcher.trials.cleanup import clean_up
from watcher.trials.facts import Facts
from watcher.trials.pod_group import PodGroup
from watcher.trials.refusals import answer_refusal
from watcher.trials.single_job import SingleJob
from watcher.trials.status import Draft
from watcher.trials.validation import check_trial


class Phase(Enum):
    """Where a Trial's current attempt stands. It follows from the status and the facts, and is not stored."""

    NEW = auto()  # the Trial has had no job yet
    UNRECORDED = auto()  # a job exists that the status lacks: the controller crashed, or Katib made the job
    RUNNING = auto()  # the status records a job, which may be waiting, or may just have ended
    OVER = auto()  # the attempt has ended, and its job must be gone before the next one starts
    RESTORED = auto()  # the status records a job, but comes from a backup that lacks the job


def decide(trial: Trial, facts: Facts, now: float) -> Action:
    if trial.terminating:
        return Settled()  # the garbage collector takes its job
    if trial.outcome:
        return clean_up(trial, facts, now)
    if trial.status_expected_until > now:
        return Wait(trial.status_expected_until - now)
    try:
        action = _advance(Draft(trial, now), facts)
    except InvalidSpecError as error:
        return Draft(trial, now).finished(State.FAILED, Reason.INVALID_SPEC, f"{error}.")
    if isinstance(action, Request) and (refusal := facts.live.refusal_of(action)):
        return answer_refusal(Draft(trial, now), facts, action, refusal)
    # No event tells of a job without our label, or that a late stop has waited long enough.
    must_poll = trial.internal.late_stop_at or not all(job.labelled for job in facts.jobs.values())
    if isinstance(action, Wait) and must_poll:
        return Wait(action.seconds, back_off=True)
    return action


def _advance(draft: Draft, facts: Facts) -> Action:
    trial, access = draft.trial, facts.access
    for period in facts.downtime:
        draft.skip(period)
    if access.profile.warning:
        draft.notes.append(f"Warning: {access.profile.warning}")
    if trial.status.job is None and not attempts.was_checked(trial):
        check_trial(trial, access.profile)
    # A new Trial need not wait for a long list of jobs: if its job exists after all, the server says so.
    is_new = not (trial.status.conditions or trial.spec.pod_group)
    if not (access.synced or access.cannot_watch or (is_new and access.has_long_list)):
        return Wait()  # the informer has just started, and wakes us either way
    is_group = trial.status.pod_group if trial.status.job else trial.spec.pod_group
    return _step(draft, facts, PodGroup(draft, facts) if is_group else SingleJob(draft, facts))


def _phase(draft: Draft, facts: Facts, jobs: SingleJob | PodGroup) -> Phase:
    if draft.job:
        is_lost = draft.trial.is_from_backup and not facts.jobs and not facts.departed
        return Phase.RESTORED if is_lost else Phase.RUNNING
    if jobs.unrecorded:
        return Phase.UNRECORDED
    return Phase.OVER if draft.attempt else Phase.NEW


def _step(draft: Draft, facts: Facts, jobs: SingleJob | PodGroup) -> Action:
    match _phase(draft, facts, jobs):
        case Phase.NEW:
            first = jobs.look_for_katibs() or attempts.cut_short(draft)
            return first or attempts.wait_if_blocked(draft, facts) or jobs.create()
        case Phase.UNRECORDED:
            jobs.record()
            return jobs.follow()
        case Phase.RUNNING:
            return jobs.follow()
        case Phase.OVER:
            first = attempts.cut_short(draft) or attempts.prepare_next_attempt(draft, facts, jobs.last_names)
            return first or attempts.wait_if_blocked(draft, facts) or jobs.create()
        case Phase.RESTORED:
            return attempts.after_restore(draft)
