"""Replaces a job that was made before its operator's webhook was installed.

Helm installs a CRD seconds before the webhook that gives its objects their defaults. A waiting Trial makes
its job in between, and the operator may then fail on that job for ever. The sign is a job with no status and
no pod, whose dry run now has fields that the job lacks.
"""

from itertools import zip_longest
from typing import Any

from watcher.api.meta import Envelope
from watcher.api.model import decode
from watcher.api.reasons import Cause, Reason
from watcher.api.text import shorten
from watcher.diagnosis.evidence import job_made_at
from watcher.diagnosis.findings import PATIENCE_SECONDS
from watcher.kinds.job import Job
from watcher.trials import attempts
from watcher.trials.actions import Action, CompareWithDryRun, Wait
from watcher.trials.facts import Facts
from watcher.trials.manifest import job_manifest, template_text, with_helpers
from watcher.trials.names import fallback_name
from watcher.trials.status import Draft
from watcher.trials.waits import is_of_new_kind

_LONGEST_PAUSE_SECONDS = 300


def retry_if_defaults_missing(draft: Draft, facts: Facts, job: Job, wait: Wait) -> Action:
    """Starts a new attempt if a dry run shows that the job lacks defaults.

    Otherwise returns `wait`, or less.
    """
    if not _may_lack_defaults(draft, facts, job):
        return wait
    trial, profile = draft.trial, facts.access.profile
    if facts.live.missed_default is None:
        manifest = job_manifest(trial, profile, fallback_name(trial, draft.next_attempt_number))
        request = CompareWithDryRun(job, with_helpers(manifest, trial, profile, facts.relay_image))
        if facts.live.refusal_of(request) is None:
            return request
    if missed := facts.live.missed_default:
        message = f"Job {job.name} was made before its operator's webhook was there, so it lacks {missed}."
        return attempts.retry_for_free(draft, Reason.MISSED_DEFAULTS, message)
    pause = min(max((draft.now - job_made_at(trial)) / 4, PATIENCE_SECONDS), _LONGEST_PAUSE_SECONDS)
    return Wait(min(wait.seconds or pause, pause), wait.back_off)


def first_missing_field(stored: bytes, fresh: bytes) -> str:
    """The path of a spec field that the dry-run job `fresh` has and `stored` lacks. Empty if there is none.

    Values are not compared, since they can contain the job's name.
    """
    old, new = (bytes(decode(raw, Envelope).spec) for raw in (stored, fresh))
    steps = None if old == new else _steps_to_missing(decode(old, Any), decode(new, Any))
    return "" if steps is None else shorten("spec" + "".join(steps), 200)


def _steps_to_missing(stored: Any, fresh: Any) -> list[str] | None:
    """The path to the first missing value, in parts. Building a path for every value would be costly."""
    if isinstance(fresh, dict) and isinstance(stored, dict):
        for name, value in fresh.items():
            if (below := _steps_to_missing(stored.get(name), value)) is not None:
                return [f".{name}", *below]
    elif isinstance(fresh, list) and isinstance(stored, list):
        for index, (old, new) in enumerate(zip_longest(stored, fresh)):
            if (below := _steps_to_missing(old, new)) is not None:
                return [f"[{index}]", *below]
    return [] if stored is None and fresh is not None else None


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
