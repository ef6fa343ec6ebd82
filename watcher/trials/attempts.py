"""How an attempt starts and ends, for one job and for a pod group alike."""

from watcher.api import labels, limits
from watcher.api.conditions import Obstacle
from watcher.api.meta import POD
from watcher.api.packing import pack
from watcher.api.reasons import Reason, State
from watcher.api.results import Flag
from watcher.api.times import seconds_of
from watcher.api.trial import JobRef, Trial
from watcher.diagnosis.findings import sentence
from watcher.kinds.job import Job
from watcher.kinds.profiles import Profile
from watcher.trials.actions import (
    Action,
    DeleteJobs,
    FindFailure,
    FinishReading,
    ReadJobs,
    Wait,
    WriteStatus,
)
from watcher.trials.cleanup import read_pods, release_group
from watcher.trials.facts import Facts
from watcher.trials.manifest import held_back_ttl, may_delete_failed_pods, needs_own_image, template_text
from watcher.trials.status import Draft
from watcher.trials.suspension import BY_THE_TRIAL
from watcher.trials.validation import check_trial

_LONGEST_RETRY_PAUSE = 300
_LATE_STOP_SECONDS = 30
_FREE_REASONS = (Reason.RESTORED, Reason.EVICTED, Reason.INTERRUPTED, Reason.MISSED_DEFAULTS)
_NO_RELAY_IMAGE = Obstacle(
    Reason.JOB_NOT_CREATED,
    "The job needs a container of ours, whose image is not known: start the controller with --relay-image.",
)


def begin(draft: Draft, facts: Facts, name: str, uid: str = "") -> None:
    """Records in status that a job exists, and starts its attempt. That job is never created again."""
    trial = draft.trial
    assert trial.kind is not None
    if draft.status.job is None:
        profile = facts.access.profile
        draft.set_internal(
            template_hash=trial.template_hash,
            ttl=held_back_ttl(trial, profile),
            watch_pods=may_delete_failed_pods(trial, profile),
        )
    draft.set(failure=None)
    draft.begin_attempt(JobRef(trial.kind.api_version, trial.kind.kind, name, uid))


def was_checked(trial: Trial) -> bool:
    """True if we have stored a status for this very spec, which was therefore valid then."""
    return 0 < trial.generation == trial.status.observed_generation and not trial.has_foreign_status


def check_before_first_job(trial: Trial, profile: Profile) -> None:
    """Validates the Trial again just before its first job is created.

    A waiting Trial is not validated at each reconcile, and its kind's profile may have changed meanwhile.
    """
    if trial.status.job is None and was_checked(trial):
        check_trial(trial, profile)


def keep_template(draft: Draft) -> None:
    """Copies the template into status if more jobs or pods may be made from it.

    Later edits must not count.
    """
    trial = draft.trial
    may_be_needed = trial.spec.retry_limit or draft.status.pod_group or draft.internal.has_queued_pods
    if may_be_needed and not trial.internal.template and (text := template_text(trial)):
        draft.set_internal(template=pack(text))


def cut_short(draft: Draft) -> Action | None:
    """The final status for a Trial that must end before its job does. None for any other."""
    is_running = draft.job is not None and draft.trial.experiment is not None
    write = _end_early(draft)
    if write and is_running:
        draft.set_internal(is_stopping=True)
        return WriteStatus(draft.status)
    return write


def _end_early(draft: Draft) -> Action | None:
    spec, why = draft.trial.spec, draft.trial.stop_message
    if draft.report.ambiguity:
        return _ambiguous(draft)
    if spec.stop == "Killed":
        return draft.finished(
            State.KILLED, Reason.KILLED, f"The Trial was stopped through spec.stop. {why}".strip()
        )
    if spec.stop == "EarlyStopped" and not _rule_came_too_late(draft):
        return draft.finished(
            State.EARLY_STOPPED, Reason.EARLY_STOPPED, f"The Trial was stopped early. {why}".strip()
        )
    if draft.is_out_of_time:
        message = (
            f"The Trial ran for its activeDeadlineSeconds, {spec.active_deadline_seconds}, and was stopped."
        )
        if spec.objective and not (draft.has_result or draft.has_diverged):
            message = (
                f"The Trial's time limit of {spec.active_deadline_seconds} s came before any value "
                "that counts. "
                "Raise activeDeadlineSeconds (--max-trial-time), or have the script report after each epoch."
            )
        elif spec.on_deadline == "Keep" and (draft.has_result or not spec.objective):
            message += " Its values so far are its result."
        if spec.on_deadline == "Keep":
            return draft.finished(State.EARLY_STOPPED, Reason.DEADLINE_EXCEEDED, message)
        draft.show_failure()
        return draft.finished(State.FAILED, Reason.DEADLINE_EXCEEDED, message)
    return None


def _rule_came_too_late(draft: Draft) -> bool:
    """True if a stopping rule has stopped a Trial that was at its last step, or whose script had ended.

    The job's own end then counts, if it comes soon. A sidecar or a further step could put it off for ever.
    """
    report, progress = draft.report, draft.report.progress
    cut_off, objective = draft.trial.cut_off, draft.trial.spec.objective
    if not (cut_off and objective and progress):
        return False
    curve = progress.history.get(objective.objective_metric_name)
    is_at_last_step = curve and curve[-1].step == cut_off.last_step
    if not (is_at_last_step or (progress.closed_runs and not progress.open_logs)):
        return False
    if report.disruption or report.failure or Flag.CUT_SHORT in progress.flags:
        return False
    draft.set_internal(late_stop_at=draft.internal.late_stop_at or int(draft.now))
    return draft.now - draft.internal.late_stop_at < _LATE_STOP_SECONDS


def succeed(draft: Draft, facts: Facts, message: str) -> Action:
    """The next action once the job has succeeded. The Trial succeeds when its logs are read to the end."""
    objective, report = draft.trial.spec.objective, facts.report
    if objective is None or report is None:
        return draft.finished(State.SUCCEEDED, Reason.SUCCEEDED, message)
    if not report.complete:
        stop = draft.trial.spec.stop
        is_too_late = stop == "EarlyStopped" and draft.trial.cut_off and not report.obstacle
        if stop and not is_too_late and (stopped := cut_short(draft)):
            return stopped
        if report.following:
            return FinishReading()
        if report.obstacle:
            return draft.waiting(report.obstacle)
        # The end of the log wakes us. Until then, write only to record a new job or to show a note.
        if draft.job == draft.trial.status.job and not draft.notes:
            return Wait()
        return draft.running(f"{message} Reading its log.")
    if report.disruption and report.disruption.has_succeeded and (again := _after_interruption(draft)):
        return again
    if report.ambiguity:
        return _ambiguous(draft)
    if draft.has_result:
        return draft.finished(State.SUCCEEDED, Reason.SUCCEEDED, message)
    return draft.finished(State.METRICS_UNAVAILABLE, Reason.METRICS_UNAVAILABLE, report.why_missing)


def _ambiguous(draft: Draft) -> Action:
    return draft.finished(State.METRICS_UNAVAILABLE, Reason.AMBIGUOUS_METRIC, draft.report.ambiguity)


def fail(draft: Draft, facts: Facts, reason: Reason, message: str) -> Action:
    """The next action once the job has failed or is lost: find the cause, then retry or fail the Trial."""
    report = facts.report
    if reason == Reason.FAILED and report and not report.failure_is_final:
        return (
            Wait() if report.failure_is_sought else FindFailure()
        )  # before the job and its pods are deleted
    if reason == Reason.FAILED and (again := _after_interruption(draft)):
        return again
    draft.show_failure()
    if draft.next_attempt_number > draft.attempts_allowed:
        return draft.finished(State.FAILED, reason, message)
    if not template_text(draft.trial):
        draft.notes.append("It is not retried, since spec.runSpec was edited before spec.retryLimit was set.")
        return draft.finished(State.FAILED, reason, message)
    return _retry(draft, reason, message)


def _after_interruption(draft: Draft) -> Action | None:
    """The next action if the machine has ended the job, which then runs again at no cost. Else None."""
    trial, report, internal = draft.trial, draft.report, draft.internal
    limit = trial.spec.interruption_limit
    if report.disruption:
        why = sentence(report.disruption.message or report.disruption.reason)
        limit = limit or limits.INTERRUPTIONS * (report.disruption.reason == labels.LOCAL_DISRUPTION)
    elif report.failure is None and report.progress and Flag.CUT_SHORT in report.progress.flags:
        why = "Its pod went while the controller was not watching."
    else:
        return None
    if not limit or not (internal.template or internal.template_hash == trial.template_hash):
        return None
    if trial.spec.stop:
        return cut_short(draft)
    if internal.interruptions >= limit:
        message = f"The job was interrupted {limit + 1} times, and is not run again. {why}"
        return draft.finished(State.FAILED, Reason.JOB_LOST, message)
    draft.set_internal(interruptions=internal.interruptions + 1)
    draft.set(
        active_seconds=0, active_since=None
    )  # the new attempt has the whole time, and the search pays once
    return retry_for_free(draft, Reason.INTERRUPTED, f"The job was interrupted. {why}")


def after_restore(draft: Draft) -> Action:
    """The next action for a Trial that was restored from a backup without its job. A rerun costs no retry."""
    trial, job = draft.trial, draft.job
    assert job is not None
    draft.set(active_since=None)  # when the job stopped is not known
    if action := cut_short(draft):
        return action
    message = f"The Trial was restored from a backup while {job.kind} {job.name} ran."
    if not trial.internal.template and trial.internal.template_hash != trial.template_hash:
        message += " It is not run again, since spec.runSpec was edited."
        return draft.finished(State.FAILED, Reason.JOB_LOST, message)
    return retry_for_free(draft, Reason.RESTORED, message)


def retry_for_free(draft: Draft, reason: Reason, message: str) -> Action:
    """Ends an attempt that is not the job's fault, without counting it against spec.retryLimit."""
    draft.set_internal(free_attempts=draft.internal.free_attempts + 1)
    return _retry(draft, reason, message)


def evicted(draft: Draft, what_happened: str, wait: Wait | None = None) -> Action:
    """Shows the Trial as suspended from Kueue's eviction of its bare pods until new pods are created."""
    if draft.trial.spec.suspend:
        return draft.suspended(Reason.TRIAL_SUSPENDED, BY_THE_TRIAL, wait)
    return draft.suspended(Reason.JOB_SUSPENDED, f"{what_happened} New ones will be queued.", wait)


def _retry(draft: Draft, reason: Reason, message: str) -> Action:
    draft.end_attempt(reason, message)
    # A job may go on from its checkpoint, unless the new attempt gets a new folder.
    if not (reason == Reason.EVICTED or (reason == Reason.INTERRUPTED and not draft.trial.folder)):
        draft.drop_results()
    draft.notes.clear()
    return _between_attempts(draft)


def prepare_next_attempt(draft: Draft, facts: Facts, last_names: list[str]) -> Action | None:
    """The next step between two attempts: delete the last job, back off, and confirm that its pods are gone.

    Returns None once the next attempt may start. `last_names` are the names of the last attempt's jobs.
    """
    attempt, leftovers = draft.attempt, list(facts.jobs.values())
    assert attempt is not None
    if attempt.number >= draft.attempts_allowed and attempt.reason not in _FREE_REASONS:
        message = f"{attempt.message} spec.retryLimit was lowered, so it is not retried."
        lost = attempt.reason == Reason.JOB_LOST
        return draft.finished(State.FAILED, Reason.JOB_LOST if lost else Reason.FAILED, message)
    if facts.access.installed and facts.access.cannot_watch:
        return draft.waiting(facts.access.cannot_watch)
    if release := release_group(leftovers, facts):
        return release
    if alive := tuple(job for job in leftovers if not job.terminating):
        # In the foreground, the job outlives its pods, so two attempts never overlap.
        return DeleteJobs(alive, "Foreground")

    failures = attempt.number - draft.internal.free_attempts
    pause = min(2 ** min(max(failures, 1), 16), _LONGEST_RETRY_PAUSE)
    seconds = seconds_of(attempt.completion_time, default=0) + pause - draft.now
    if seconds > 0:
        return _between_attempts(draft, Wait(seconds))
    if leftovers:
        draft.notes.append(
            f"{leftovers[0].name} is still terminating; if that lasts, look at its finalizers."
        )
        return _between_attempts(draft)
    unsure = tuple(name for name in last_names if not facts.is_gone(name))
    return ReadJobs(unsure) if unsure else _wait_for_old_pods(draft, facts, attempt.job_name)


def _wait_for_old_pods(draft: Draft, facts: Facts, job_name: str) -> Action | None:
    """Waits for the last job's pods, which live on for a while if someone else deleted the job.

    None if gone.
    """
    profile = facts.access.profile
    if facts.access.resource is None or draft.trial.kind == POD or not profile.marks_pods:
        return None
    if facts.live.unfinished_pods is None:
        return read_pods(draft.trial, profile, job_name)
    if not facts.live.unfinished_pods:
        return None
    draft.notes.append(
        f"Its pod {min(facts.live.unfinished_pods)} has not stopped; if that lasts, delete it."
    )
    return _between_attempts(draft, Wait(back_off=True))


def name_is_held(draft: Draft, holder: Job) -> Action:
    """Waits, or fails the Trial, because an object that it does not own has the name that its job needs."""
    what = f"The name {holder.name} is held by"
    if holder.terminating:
        obstacle = f"{what} an object that is being deleted. If that lasts, look at its finalizers."
    elif holder.trial_name == draft.trial.name:
        obstacle = f"{what} the job of an earlier Trial of this name, which is about to be deleted."
    else:
        message = f"{what} an object that this Trial does not own, and that is left alone. Rename the Trial."
        return draft.finished(State.FAILED, Reason.JOB_NAME_TAKEN, message)
    return draft.waiting(Obstacle(Reason.JOB_NOT_CREATED, obstacle), Wait(back_off=True))


def wait_if_blocked(draft: Draft, facts: Facts) -> Action | None:
    """The waiting or suspended status if no job may be created now. None if one may."""
    if draft.trial.spec.suspend:
        return draft.suspended(Reason.TRIAL_SUSPENDED, "No job is made until spec.suspend is cleared.")
    if obstacle := facts.access.cannot_create or facts.access.cannot_watch:
        discovery_failed = obstacle.reason == Reason.KIND_UNAVAILABLE and facts.access.resource is None
        return draft.waiting(obstacle, Wait(back_off=discovery_failed))
    if not facts.relay_image and needs_own_image(draft.trial):
        return draft.waiting(_NO_RELAY_IMAGE)
    return None


def _between_attempts(draft: Draft, wait: Wait | None = None) -> Action:
    attempt = draft.attempt
    assert attempt is not None
    if attempt.reason == Reason.EVICTED:
        return evicted(draft, attempt.message, wait)
    message = (
        f"Attempt {attempt.number} of {draft.attempts_allowed} ended: {attempt.message} "
        "The next starts after a back-off, once the last job is gone."
    )
    return draft.waiting(Obstacle(Reason.RETRY_PENDING, message), wait)
