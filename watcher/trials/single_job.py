"""A Trial that runs as one job."""

from functools import cached_property

from watcher.api import labels
from watcher.api.meta import POD
from watcher.api.reasons import Reason
from watcher.api.trial import JobRef
from watcher.kinds.job import Job
from watcher.trials import attempts, evictions, late_webhook, suspension, waits
from watcher.trials.actions import Action, CreateJobs, PatchJob, ReadJobs, Wait
from watcher.trials.facts import Facts
from watcher.trials.manifest import job_manifest, template_of, with_helpers
from watcher.trials.names import fallback_name, job_name
from watcher.trials.outcome import Judge
from watcher.trials.status import Draft


class SingleJob:
    """The steps of `decide` that differ for one job. `PodGroup` has the same ones."""

    def __init__(self, draft: Draft, facts: Facts) -> None:
        self._draft = draft
        self._facts = facts

    @cached_property
    def _names(self) -> tuple[str, str]:
        """The name of the next attempt's job, and a second one in case the server refuses the first."""
        trial, profile, number = (
            self._draft.trial,
            self._facts.access.profile,
            self._draft.next_attempt_number,
        )
        template = template_of(trial) if profile.name_suffixes else {}
        return job_name(trial, number, profile, template), fallback_name(trial, number)

    @property
    def last_names(self) -> list[str]:
        return [job.name] if (job := self._draft.status.job) else []

    @property
    def unrecorded(self) -> Job | None:
        made = self._facts.last_state(self._names[0]) or self._facts.last_state(self._names[1])
        return made if made or self.last_names else next(iter(self._facts.jobs.values()), None)

    def record(self) -> None:
        made = self.unrecorded
        assert made is not None
        attempts.begin(self._draft, self._facts, made.name, made.uid)
        if self._draft.trial.has_foreign_status or not made.labelled:
            self._draft.set_internal(adopted=made.uid)

    def look_for_katibs(self) -> ReadJobs | None:
        """Katib's job lacks our label, so no cache has it. It always has the Trial's name."""
        trial, facts = self._draft.trial, self._facts
        may_exist = trial.has_foreign_status and not self.last_names and not facts.access.cannot_watch
        return ReadJobs((trial.name,)) if may_exist and trial.name not in facts.live.jobs else None

    def create(self) -> Action:
        return _create(self._draft, self._facts, self._names)

    def follow(self) -> Action:
        assert self._draft.job is not None
        return _follow(self._draft, self._facts, self._draft.job)


def restore_label(draft: Draft, facts: Facts, job: Job) -> PatchJob | None:
    """The patch that puts our label back on a job that has lost it.

    None if the job needs none, or if the API server refused the patch. Such a job is polled, not watched.
    """
    if job.labelled or job.terminating:
        return None
    request = PatchJob(job, {"metadata": {"labels": {labels.TRIAL_UID: job.trial_uid}}})
    if facts.live.refusal_of(request) is None:
        return request
    draft.notes.append(f"{job.name} lacks the label {labels.TRIAL_UID}, which the server refuses to set.")
    return None


def _create(draft: Draft, facts: Facts, names: tuple[str, str]) -> Action:
    trial, profile = draft.trial, facts.access.profile
    attempts.check_before_first_job(trial, profile)
    for name in names:
        if holder := facts.live.jobs.get(name):
            return attempts.name_is_held(draft, holder)
        manifest = job_manifest(trial, profile, name)
        request = CreateJobs((with_helpers(manifest, trial, profile, facts.relay_image),))
        refusal = facts.live.refusal_of(request)
        if refusal is None or "metadata.name: Invalid value" not in refusal.message:
            break
    return request


def _follow(draft: Draft, facts: Facts, recorded: JobRef) -> Action:
    job, is_pod = facts.last_state(recorded.name, recorded.uid), draft.trial.kind == POD
    if job and is_pod:
        evictions.note_kueue(draft, [job])
    attempts.keep_template(draft)
    draft.take_results(facts.report)
    judge = Judge.of(draft.trial.spec, facts.access.profile)
    what = f"{recorded.kind} {recorded.name}"

    ending = job and judge.ending(job)
    exists = job is not None and job is facts.jobs.get(recorded.name)
    if job and exists and (request := restore_label(draft, facts, job)):
        return request
    stop = evictions.stop_of(job) if job and is_pod else None
    if job and stop and stop.by_kueue:
        return evictions.run_again(draft, facts, stop, [job] if exists and not ending else [])
    if ending and ending.succeeded and not stop:
        return attempts.succeed(draft, facts, f"{what} has succeeded.{ending.detail}")
    if ending and not ending.succeeded:
        return attempts.fail(draft, facts, Reason.FAILED, f"{what} has failed.{ending.detail}")
    can_read = facts.access.installed and not facts.access.cannot_watch
    # This comes before the check of the deadline, since an evicted pod's time ended with its eviction.
    if job is None and draft.internal.has_queued_pods and can_read:
        is_gone = recorded.name in facts.live.jobs
        return evictions.run_again(draft, facts, None, []) if is_gone else ReadJobs((recorded.name,))
    present = [job] if job and exists else []
    if action := waits.exclude_from_deadline(draft, facts, present) or attempts.cut_short(draft):
        return action
    if facts.access.installed is None:
        return attempts.fail(
            draft, facts, Reason.JOB_LOST, f"{what} was deleted with its CRD before it ended."
        )
    if facts.access.cannot_watch:
        return draft.waiting(facts.access.cannot_watch)
    if not exists and recorded.name not in facts.live.jobs:
        return ReadJobs((recorded.name,))
    if job is None or not exists or job.terminating or ending:
        return attempts.fail(
            draft,
            facts,
            Reason.JOB_LOST,
            f"{what} was deleted, or taken from the Trial, before it ended. "
            "spec.retryLimit runs such a job again.",
        )
    return _while_it_runs(draft, facts, job, judge, what)


def _while_it_runs(draft: Draft, facts: Facts, job: Job, judge: Judge, what: str) -> Action:
    if action := suspension.follow_spec(draft, facts, [job]):
        return action
    if suspension.is_held(job, facts.access.profile):
        return waits.held(draft, facts, job)
    if facts.report and facts.report.obstacle:
        draft.notes.append(facts.report.obstacle.message)
    draft.notes.append(judge.note(job))
    action = waits.running(draft, facts, job, what)
    return (
        late_webhook.retry_if_defaults_missing(draft, facts, job, action)
        if isinstance(action, Wait)
        else action
    )
