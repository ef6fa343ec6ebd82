"""Replaces a job that was made before its operator's webhook was installed.

Helm installs a CRD seconds before the webhook that gives its objects their defaults. A waiting Trial makes
its job in between, and the operator may then fail on that job for ever. The sign is a job with no status and
no pod, whose dry run now has fields that the job lacks.
"""

from typing import Any

from watcher.api.reasons import Cause, Reason
from watcher.diagnosis.evidence import job_made_at
from watcher.diagnosis.findings import PATIENCE_SECONDS
from watcher.kinds.job import Job
from watcher.trials import attempts
from watcher.trials.actions import Action, CompareWithDryRun, Wait
from watcher.trials.facts import Facts
from watcher.trials.manifest import job_manifest, template_text, with_relay
from watcher.trials.names import plainest_name
from watcher.trials.status import Draft
from watcher.trials.waits import is_of_new_kind

_LONGEST_PAUSE_SECONDS = 300


def heal(draft: Draft, facts: Facts, job: Job, wait: Wait) -> Action:
    """`wait` is what the Trial would do otherwise."""
    if not _may_lack_defaults(draft, facts, job):
        return wait
    trial, profile = draft.trial, facts.access.profile
    manifest = job_manifest(trial, profile, plainest_name(trial, draft.next_attempt_number))
    request = CompareWithDryRun(job, with_relay(manifest, trial, profile, facts.relay_image))
    refusal = facts.learnt.refusal_of(request)
    if refusal is None and facts.learnt.missed_default is None:
        return request
    if missed := facts.learnt.missed_default:
        message = f"Job {job.name} was made before its operator's webhook was there, so it lacks {missed}."
        return attempts.retry_for_free(draft, Reason.MISSED_DEFAULTS, message)
    pause = min(max((draft.now - job_made_at(trial)) / 4, PATIENCE_SECONDS), _LONGEST_PAUSE_SECONDS)
    return Wait(min(wait.seconds or pause, pause), wait.back_off)


def first_missing_field(stored: Any, fresh: Any, path: str = "spec") -> str:
    """The path of a field that only `fresh` has. Values are not compared: they may hold the job's name."""
    if isinstance(fresh, dict) and isinstance(stored, dict):
        pairs = [(f"{path}.{name}", stored.get(name), value) for name, value in fresh.items()]
    elif isinstance(fresh, list) and isinstance(stored, list):
        padded = [*stored, *[None] * len(fresh)]
        pairs = [(f"{path}[{index}]", padded[index], value) for index, value in enumerate(fresh)]
    else:
        return path if stored is None and fresh is not None else ""
    return next(filter(None, (first_missing_field(old, new, below) for below, old, new in pairs)), "")


def _may_lack_defaults(draft: Draft, facts: Facts, job: Job) -> bool:
    trial, evidence = draft.trial, facts.evidence
    obstacle = trial.status.obstacle
    return (
        obstacle is not None
        and obstacle.reason in (Cause.NO_OPERATOR, Cause.PODS_NOT_CREATED)
        and not job.has_status
        and evidence is not None
        and evidence.is_complete
        and is_of_new_kind(trial, facts)
        and not facts.access.cannot_create
        # Once only, or a webhook that adds another field each time would have us go on for ever.
        and all(each.reason != Reason.MISSED_DEFAULTS for each in trial.status.attempts)
        and bool(template_text(trial))
    )
